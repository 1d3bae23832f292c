"""The tables that `evaluate` writes on request."""

from __future__ import annotations

from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.app.inputs import Inputs
from spark_clustereval.app.run import Run
from spark_clustereval.app.tables import columns_of
from spark_clustereval.arguments import call
from spark_clustereval.extrinsic.items import per_item, suspect_labels
from spark_clustereval.extrinsic.merging import merge_candidates
from spark_clustereval.extrinsic.tables import contingency, per_class, per_cluster, per_slice
from spark_clustereval.frames.columns import find, quoted
from spark_clustereval.intrinsic.profiles import cluster_profiles
from spark_clustereval.intrinsic.samples import cluster_examples, silhouette_samples

_WITH_LABELS = (contingency, per_class, per_cluster, per_item, suspect_labels, merge_candidates)
_WITH_FEATURES = (silhouette_samples, cluster_profiles, cluster_examples)
TABLES: dict[str, Callable[..., DataFrame]] = {
    function.__name__: function for function in (*_WITH_LABELS, *_WITH_FEATURES)
}


def needs_labels(name: str) -> bool:
    return TABLES[name] in _WITH_LABELS


def add_breakdown(run: Run, name: str, inputs: Inputs, cluster_col: str) -> None:
    options, labelled = run.options, needs_labels(name)
    df = inputs.labelled.df if labelled else inputs.df
    fixed = {
        "cluster_col": cluster_col,
        "features_col": options.features_col or options.feature_cols,
    }
    if "row" in columns_of(name):
        # Inside a struct, none of the input's columns can clash with those added or stored.
        given = {"cluster": cluster_col, "weight": options.weight_col}
        given["label"] = inputs.labelled.column(options.label_col) if labelled else None
        columns = [find(df, c, f"{key}_col").column.alias(key) for key, c in given.items() if c]
        ids = [find(df, c, "id_col").column.alias(c) for c in options.id_col or ()]
        columns += [(F.struct(*ids) if ids[1:] else each).alias("id") for each in ids[:1]]
        features = [] if labelled else options.feature_cols or [options.features_col]
        columns += [
            find(df, c, "features_col").column.alias(f"x{i}") for i, c in enumerate(features)
        ]
        if not ids or name == "cluster_examples":
            shown = (quoted(c) for c in df.columns if c != options.features_col)
            columns.append(F.struct(*shown).alias("row"))
        df = df.select(*columns)
        fixed = {f"{key}_col": column and key for key, column in given.items()}
        fixed["id_col"] = "id" if ids else None
        fixed["features_col"] = (
            "x0" if options.features_col else [f"x{i}" for i in range(len(features))]
        )
    table = call(TABLES[name], df, inputs.options(run), **fixed)
    run.add_table(name, table, clustering=cluster_col)


def add_slices(run: Run, inputs: Inputs, cluster_col: str) -> None:
    slices = call(per_slice, inputs.labelled.df, inputs.options(run), cluster_col=cluster_col)
    size = "total_weight" if run.options.weight_col else "n_rows"
    columns = {f"bcubed_{name}": name for name in ("precision", "recall", "f1")} | {size: "size"}
    pairs = (
        F.struct(F.lit(metric).alias("metric"), F.col(column).cast("double").alias("value"))
        for metric, column in columns.items()
    )
    long = slices.select("slice", F.inline(F.array(*pairs)))
    why = F.when(F.isnull("value"), "undefined: no row of the slice has a cluster, or none a label")
    constants = {"clustering": cluster_col, "slice_col": run.options.slice_col, "method": "exact"}
    run.add_table("metrics", long.withColumn("note", why), **constants)
