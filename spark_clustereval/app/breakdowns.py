"""The tables that `evaluate` writes on request."""

from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.app.inputs import Inputs
from spark_clustereval.app.options import call
from spark_clustereval.app.run import Run
from spark_clustereval.extrinsic.items import per_item, suspect_labels
from spark_clustereval.extrinsic.merging import merge_candidates
from spark_clustereval.extrinsic.tables import contingency, per_class, per_cluster, per_slice
from spark_clustereval.frames.columns import find, quoted

_WITH_LABELS = (contingency, per_class, per_cluster, per_item, suspect_labels, merge_candidates)
TABLES = {function.__name__: function for function in _WITH_LABELS}
_OF_ROWS = {"per_item", "suspect_labels"}


def add_breakdown(run: Run, name: str, inputs: Inputs, cluster_col: str) -> None:
    df, options = inputs.labelled.df, run.options
    if name not in _OF_ROWS:
        frame = call(TABLES[name], df, options, cluster_col=cluster_col)
    else:
        # Under fixed names, none of the input's columns can clash with those added or stored.
        sources = {"cluster": cluster_col, "label": options.label_col, "id": options.id_col}
        sources["weight"] = options.weight_col
        columns = [find(df, c, f"{n}_col").column.alias(n) for n, c in sources.items() if c]
        if options.id_col is None:
            columns.append(F.struct(*map(quoted, df.columns)).alias("row"))
        fixed = {f"{n}_col": column and n for n, column in sources.items()}
        frame = call(TABLES[name], df.select(*columns), options, **fixed)
    run.add_table(name, frame, clustering=cluster_col)


def add_slices(run: Run, df: DataFrame, cluster_col: str) -> None:
    slices = call(per_slice, df, run.options, cluster_col=cluster_col)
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
