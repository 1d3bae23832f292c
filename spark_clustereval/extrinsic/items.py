"""The input's own rows, with what their cell says about them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import require_share
from spark_clustereval.extrinsic.cells import (
    cell_hash,
    cell_keys,
    checked_cells,
    cluster_size,
    credited,
    item_precision,
    item_recall,
    largest,
    over_cluster,
)
from spark_clustereval.frames.changes import changed, require_stable, unless_lost
from spark_clustereval.frames.columns import NoiseLabel, free_name, quoted, require_free_names
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled


def per_item(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    weight_col: str | None = None,
    include_self: bool = True,
    min_class_size: float = 1,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> DataFrame:
    """Every input row, with its own `bcubed_precision` and `bcubed_recall`.

    They are null for rows that a policy leaves out. The options are those of `bcubed`.
    """
    rows = Rows.of(locals())
    added = ["bcubed_precision", "bcubed_recall"]
    require_free_names(df, added, "per_item")
    cells = checked_cells(df, rows, include_self)
    cells = cells.withColumn(added[0], item_precision(rows, include_self))
    return _joined(
        df, rows, cells.withColumn(added[1], item_recall(rows, include_self)), added, "left"
    )


def suspect_labels(
    df: DataFrame,
    *,
    min_purity: float = 0.9,
    cluster_col: str = "prediction",
    label_col: str = "label",
    weight_col: str | None = None,
    min_class_size: float = 1,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> DataFrame:
    """The rows whose label disagrees with an otherwise pure cluster.

    Adds `suggested_label`, the cluster's main class; `cluster_purity`, that class's share of the
    cluster's other items, which is at least `min_purity`; and `cluster_size`.
    """
    rows = Rows.of(locals())
    require_share("min_purity", min_purity)
    added = ["suggested_label", "cluster_purity", "cluster_size"]
    require_free_names(df, added, "suspect_labels")
    # A singleton has no others, and the pool of unclustered rows is no evidence.
    cells = checked_cells(df, rows).where("cluster IS NOT NULL")
    named = Rows(cluster_col=cluster_col)
    n, top = F.col("n"), -F.col("main.minus")
    suspects = (
        cells.withColumn("cluster_size", cluster_size(named))
        .withColumn("main", over_cluster(largest(n, "label", credited()), named))
        .where(credited() & (top > n))
        .withColumn("suggested_label", F.col("main.id"))
        .withColumn("cluster_purity", top / (F.col("cluster_size") - F.least(n, F.lit(1))))
        .where(F.col("cluster_purity") >= min_purity)
    )
    return _joined(df, rows, suspects, added, "inner")


def _joined(
    df: DataFrame, rows: Rows, cells: DataFrame, added: Sequence[str], how: str
) -> DataFrame:
    keys = cell_keys(df, rows)
    error = changed(rows.cluster_col, rows.label_col)
    require_stable(df, [*keys.values(), rows.weight(df)], error)
    theirs = {name: free_name(f"_cell_{name}", df) for name in keys}
    # A join that lets nulls match takes longer, and most policies give them nothing to match.
    nulls = not {rows.unclustered, rows.unlabelled} <= {"error", "drop"}
    equal = (
        key.eqNullSafe(F.col(theirs[name])) if nulls else key == F.col(theirs[name])
        for name, key in keys.items()
    )
    found = cells.select(*(F.col(name).alias(theirs[name]) for name in keys), *added)
    cluster, label = F.col(theirs["cluster"]), F.col(theirs["label"])
    same_hash = cell_hash(df, keys["cluster"], keys["label"]) == cell_hash(found, cluster, label)
    condition: Column = reduce(lambda first, second: first & second, equal, same_hash)
    lost = keys["cluster"].isNotNull() & keys["label"].isNotNull() & cluster.isNull()
    values = (unless_lost(lost, F.col(name), error).alias(name) for name in added)
    return df.join(found, condition, how).select(*map(quoted, df.columns), *values)
