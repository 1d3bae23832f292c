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

    Under "singletons", a cell without a cluster stands for many clusters, and one without a label
    for many classes, each of size `piece`. A whole weight is that many rows, each alone; a
    fractional weight is one heavy row.
    """
    keys = {"cluster": rows.cluster(df), "label": rows.label(df)}
    if rows.has_singletons:
        weight = rows.weight(df)
        alone = (keys["cluster"].isNull() & F.lit(rows.unclustered == "singletons")) | (
            keys["label"].isNull() & F.lit(rows.unlabelled == "singletons")
        )
        keys["piece"] = F.when(alone, F.when(~is_whole(weight), weight).otherwise(1))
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
    if rows.unlabelled == "singletons":
        labelled = F.lit(True)
    clustered = has_cluster(rows)
    small = F.lit(False)
    if rows.min_class_size > 1:
        small = labelled & (
            _or_piece(over_class(F.sum(mass)), "label", rows.unlabelled) < rows.min_class_size
        )
    kept = (mass > 0) & ~small
    return cells.withColumns(
        {
            "n": F.coalesce("piece", mass) if rows.has_singletons else mass,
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
    return _or_piece(total, "cluster", rows.unclustered)


def _or_piece(total: Column, key: str, policy: str) -> Column:
    """A group's total, or the size of one item where the policy leaves each item alone."""
    if policy != "singletons":
        return total
    return F.when(F.isnull(key), F.col("piece")).otherwise(total)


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


def class_size(rows: Rows) -> Column:
    total = over_class(F.sum(F.when(F.col("in_class"), F.col("mass"))))
    return _or_piece(total, "label", rows.unlabelled)


def item_precision(rows: Rows, include_self: bool) -> Column:
    """Of each item in the cell. Zero under "no_credit", and null for rows left out."""
    return _earned(item_share(F.col("n"), cluster_size(rows), include_self), "in_cluster")


def item_recall(rows: Rows, include_self: bool, size: Column | None = None) -> Column:
    """As `item_precision`. Pass the class's `size` where the cells have it already."""
    size = class_size(rows) if size is None else size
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
