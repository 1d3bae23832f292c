"""The cluster-by-class cells, with the row policies applied."""

from __future__ import annotations

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.frames.columns import count_if, is_whole
from spark_clustereval.frames.policies import Rows


def cell_keys(df: DataFrame, rows: Rows) -> dict[str, Column]:
    """What identifies a row's cell.

    Under unclustered="singletons", a cell without a cluster stands for many clusters, each of size
    `piece`. A whole weight is that many rows, each alone; a fractional weight is one heavy row.
    """
    cluster = rows.cluster(df)
    keys = {"cluster": cluster, "label": rows.label(df)}
    if rows.unclustered == "singletons":
        weight = rows.weight(df)
        keys["piece"] = F.when(cluster.isNull(), F.when(~is_whole(weight), weight).otherwise(1))
    return keys


def cell_hash(df: DataFrame, cluster: Column, label: Column) -> Column:
    """A first key for a group-by or a join on cells.

    Spark sorts fast only while the first key differs, and a giant cluster's cells share their id.
    """
    kinds = df.select(cluster, label).dtypes
    # Collated texts can be equal and yet hash differently.
    ids = (
        id_ for id_, (_, kind) in zip((cluster, label), kinds, strict=True) if "collate" not in kind
    )
    return F.hash(F.lit(0), *ids)


def count_cells(
    df: DataFrame, rows: Rows, extra: Mapping[str, Column] | None = None, *, hashed: bool = False
) -> DataFrame:
    """One row per cell: its keys, its `rows` and their total weight, `mass`."""
    keys = {**cell_keys(df, rows), **(extra or {})}
    # Optional, because the hash widens the shuffle of every table, skewed or not.
    if hashed:
        keys = {"cell_hash": cell_hash(df, keys["cluster"], keys["label"]), **keys}
    cells = df.groupBy(*(key.alias(name) for name, key in keys.items()))
    if rows.weight_col is None:
        return cells.agg(F.count("*").alias("rows"), F.count("*").alias("mass"))
    weight = rows.weight(df)
    return cells.agg(
        F.count("*").alias("rows"),
        F.coalesce(F.sum(weight), F.lit(0.0)).alias("mass"),
        count_if(weight.isNull()).alias("bad_weight"),
        count_if(weight == 0).alias("zero_weight"),
        count_if(~is_whole(weight)).alias("fractional"),
    )


def checked_cells(
    df: DataFrame, rows: Rows, include_self: bool = True, extra: Mapping[str, Column] | None = None
) -> DataFrame:
    """The cells for a lazy result, after one scan for bad rows."""
    rows.check_before_lazy_work(df)
    if not include_self and rows.weight_col and not df.where(~is_whole(rows.weight(df))).isEmpty():
        raise InputError(
            f"include_self=False counts rows, but column {rows.weight_col!r} holds fractions."
        )
    return apply_policies(count_cells(df, rows, extra, hashed=True).drop("cell_hash"), rows)


def apply_policies(cells: DataFrame, rows: Rows) -> DataFrame:
    """Add the cell's size `n`, and whether it counts `in_cluster`, `in_class`, or is `small`."""
    mass, labelled = F.col("mass"), F.col("label").isNotNull()
    clustered = has_cluster(rows)
    small = F.lit(False)
    if rows.min_class_size > 1:
        small = labelled & (over_class(F.sum(mass)) < rows.min_class_size)
    kept = (mass > 0) & ~small
    return cells.withColumns(
        {
            "n": F.coalesce("piece", mass) if rows.unclustered == "singletons" else mass,
            "small": small,
            "in_cluster": kept & clustered & (labelled | F.lit(rows.unlabelled == "no_credit")),
            "in_class": kept & labelled & (clustered | F.lit(rows.unclustered == "no_credit")),
        }
    )


def has_cluster(rows: Rows) -> Column:
    if rows.unclustered in ("singletons", "one_cluster"):
        return F.lit(True)
    return F.col("cluster").isNotNull()


def over_cluster(aggregate: Column, rows: Rows) -> Column:
    """A cluster's total or maximum, on each of its cells."""
    if rows.unclustered in ("error", "one_cluster"):
        return aggregate.over(Window.partitionBy("cluster"))
    # Cells without a cluster have nothing to do with each other, so they need not share a task.
    spread = F.when(F.col("cluster").isNull(), F.col("label"))
    total = aggregate.over(Window.partitionBy("cluster", spread))
    return F.coalesce("piece", total) if rows.unclustered == "singletons" else total


def cluster_size(rows: Rows) -> Column:
    return over_cluster(F.sum(F.when(F.col("in_cluster"), F.col("mass"))), rows)


def credited() -> Column:
    """The cell has both a cluster and a class, so its items can earn precision and recall."""
    return F.col("in_cluster") & F.col("in_class")


def item_share(n: Column, size: Column, include_self: bool) -> Column:
    """An item's precision, given its cluster's size, or its recall, given its class's."""
    if include_self:
        return n / size
    return F.when(size > 1, (n - 1) / (size - 1)).otherwise(1.0)


def over_class(aggregate: Column, *within: str) -> Column:
    """A class's total, or that of its part `within` more keys, on each of its cells."""
    spread = F.when(F.col("label").isNull(), F.col("cluster"))
    return aggregate.over(Window.partitionBy("label", spread, *within))


def class_size() -> Column:
    return over_class(F.sum(F.when(F.col("in_class"), F.col("mass"))))


def item_precision(rows: Rows, include_self: bool) -> Column:
    """Of each item in the cell. Zero under "no_credit", and null for rows left out."""
    return _earned(item_share(F.col("n"), cluster_size(rows), include_self), "in_cluster")


def item_recall(include_self: bool, size: Column | None = None) -> Column:
    """As `item_precision`. Pass the class's `size` where the cells have it already."""
    size = class_size() if size is None else size
    return _earned(item_share(F.col("n"), size, include_self), "in_class")


def _earned(share: Column, counts_on_this_side: str) -> Column:
    return F.when(credited(), share).when(F.col(counts_on_this_side), 0.0)


def f1_of(precision: Column, recall: Column) -> Column:
    return F.when(precision + recall == 0, 0.0).otherwise(
        2 * precision * recall / (precision + recall)
    )


def largest(size: Column, name: str, among: Column) -> Column:
    """Aggregates to a struct of the `id` with the greatest size, and that size as `-minus`."""
    return F.min(F.when(among, F.struct((-size).alias("minus"), F.col(name).alias("id"))))
