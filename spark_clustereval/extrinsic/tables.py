"""The contingency table, and BCubed by class, cluster and slice, as lazy DataFrames."""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.extrinsic.cells import (
    checked_cells,
    class_size,
    credited,
    f1_of,
    item_precision,
    item_recall,
    largest,
    over_class,
)
from spark_clustereval.frames.columns import NoiseLabel, find, ratio
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled
from spark_clustereval.frames.sharing import shuffled_once


def contingency(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    weight_col: str | None = None,
    min_class_size: float = 1,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> DataFrame:
    """One row for each cluster and class that share items: `cluster`, `label`, `n`.

    `n` is the count of rows, or their total weight. Rows that a policy keeps without a cluster or
    a label appear under null. The options are those of `bcubed`.
    """
    rows = Rows.of(locals())
    cells = checked_cells(df, rows).where("in_cluster OR in_class")
    return cells.groupBy("cluster", "label").agg(F.sum("mass").alias("n"))


def per_class(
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
    """One row per class, with the mean BCubed values of its items.

    The columns are `label`, `size`, `precision`, `recall`, `f1`, `n_clusters`, `main_cluster`,
    `main_cluster_share`, `lost_recall` and `lost_recall_share`. Over all classes, `lost_recall`
    adds up to 1 - `bcubed_recall`, and its share to 1. The options are those of `bcubed`.
    """
    return _by_group(df, Rows.of(locals()), include_self, _CLASSES)


def per_cluster(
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
    """One row per cluster: the mirror image of `per_class`.

    The columns are `cluster`, `size`, `precision`, `recall`, `f1`, `n_classes`, `main_class`,
    `main_class_share`, `lost_precision` and `lost_precision_share`. The row whose cluster is null
    stands for all that "singletons" or "one_cluster" kept.
    """
    return _by_group(df, Rows.of(locals()), include_self, _CLUSTERS)


def per_slice(
    df: DataFrame,
    *,
    slice_col: str,
    cluster_col: str = "prediction",
    label_col: str = "label",
    weight_col: str | None = None,
    include_self: bool = True,
    min_class_size: float = 1,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> DataFrame:
    """BCubed for each value of `slice_col`: `slice`, `size`, `precision`, `recall`, `f1`.

    Items keep the values that they have in the whole table, so a wrong merge across two slices
    counts against both. Null is a slice like any other.
    """
    rows = Rows.of(locals())
    parts = checked_cells(
        df, rows, include_self, {"slice": find(df, slice_col, "slice_col").column}
    )
    mass = F.col("mass")
    n = over_class(F.sum(mass), "cluster")
    n = F.coalesce("piece", n) if "piece" in parts.columns else n
    # In one step and in this order, the two share a shuffle.
    parts = parts.drop("n").withColumns({"b": class_size(rows), "n": n})
    scored = parts.withColumn("recall", item_recall(rows, include_self, F.col("b"))).withColumn(
        "precision", item_precision(rows, include_self)
    )
    means = (
        ratio(F.sum(mass * F.col(name)), F.sum(F.when(F.col(name).isNotNull(), mass))).alias(name)
        for name in ("precision", "recall")
    )
    return (
        scored.where("in_cluster OR in_class")
        .groupBy("slice")
        .agg(F.sum(mass).alias("size"), *means)
        .withColumn("f1", f1_of(F.col("precision"), F.col("recall")))
    )


class _Side(NamedTuple):
    key: str
    member: str
    # The score that follows from the group's own size, and the one that needs the other side's.
    own: str
    other: str
    other_key: str
    pieces: str
    main: str


_CLASSES = _Side(
    "label", "in_class", "recall", "precision", "cluster", "n_clusters", "main_cluster"
)
_CLUSTERS = _Side(
    "cluster", "in_cluster", "precision", "recall", "label", "n_classes", "main_class"
)


def _by_group(df: DataFrame, rows: Rows, include_self: bool, side: _Side) -> DataFrame:
    mass, n, size = F.col("mass"), F.col("n"), F.col("size")
    by_class = side is _CLASSES
    other = item_precision(rows, include_self) if by_class else item_recall(rows, include_self)
    cells = checked_cells(df, rows, include_self).withColumn("other", other)
    cells = cells.where(side.member)
    earning = F.when(credited(), mass.cast("double")).otherwise(0.0)
    policy = rows.unlabelled if by_class else rows.unclustered
    pooled = F.isnull(side.key) & F.lit(policy == "singletons")
    # In the row that pools all singletons, the items of one cell are one piece.
    piece = F.when(pooled, mass).otherwise(n)
    groups = cells.groupBy(side.key).agg(
        F.sum(mass).alias("size"),
        F.sum(earning).alias("earning"),
        F.sum(earning * (n if include_self else n - 1)).alias("matched"),
        F.sum(earning * F.col("other")).alias("other"),
        F.sum(earning / piece).alias("pieces"),
        largest(piece, side.other_key, credited()).alias("main"),
    )
    alone = pooled if include_self else pooled | (size <= 1)
    peers = size if include_self else size - 1
    own = F.when(alone, F.col("earning")).otherwise(F.col("matched") / peers)
    groups = groups.withColumn("own", F.least(own, size)).drop("earning", "matched")
    groups = shuffled_once(groups, side.key)
    lost = size - F.col("own")
    totals = groups.agg(F.sum(size).alias("all_items"), F.sum(lost).alias("all_lost"))
    means = {side.own: F.col("own") / size, side.other: F.coalesce("other", F.lit(0.0)) / size}
    return groups.crossJoin(totals).select(
        side.key,
        "size",
        means["precision"].alias("precision"),
        means["recall"].alias("recall"),
        f1_of(*means.values()).alias("f1"),
        F.round("pieces").cast("long").alias(side.pieces),
        F.col("main.id").alias(side.main),
        (-F.col("main.minus") / size).alias(f"{side.main}_share"),
        (lost / F.col("all_items")).alias(f"lost_{side.own}"),
        F.coalesce(ratio(lost, F.col("all_lost")), F.lit(0.0)).alias(f"lost_{side.own}_share"),
    )
