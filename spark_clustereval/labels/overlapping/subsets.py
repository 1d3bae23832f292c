"""Overlapping BCubed without comparing pairs: items are counted by the subsets of their ids.

A combination is a set of clusters together with a set of classes, which one or more items have.
"""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.labels.overlapping.pair_terms import subset_coefficients

# The terms alternate in sign. With more members, their sum could lose its ninth digit.
MAX_MEMBERS = 16
SUMS = ("precision", "in_cluster", "recall", "in_class")


def subset_sums(combinations: DataFrame, widest: int, keys: Sequence[str]) -> DataFrame:
    """Return the four `SUMS` of each combination, as `pair_sums` would, by counting subsets.

    The rows also have `keys`, `weight`, `alone`, `n_clusters` and `n_classes`. `widest` is the most
    clusters and classes that any combination has together.
    """
    listed = combinations.select(
        *keys, "weight", "alone", _subsets("clusters").alias("xs"), _subsets("classes").alias("ys")
    )
    all_clusters = F.element_at("xs", -1)
    all_classes = F.element_at("ys", -1)
    # x is a subset of the clusters, of size s, and y is a subset of the classes, of size t.
    x = F.col("x")
    y = F.col("y")
    sizes = [all_clusters["size"].alias("n_clusters"), all_classes["size"].alias("n_classes")]
    carried = (*keys, "whole_high", "whole_low", "weight", "alone", "n_clusters", "n_classes")
    pairs = (
        listed.select("*", *_key("whole", all_clusters, all_classes), *sizes)
        .withColumn("x", F.explode("xs"))
        .withColumn("y", F.explode("ys"))
        .select(
            *carried,
            *_key("subset", x, y),
            x["size"].alias("s"),
            y["size"].alias("t"),
        )
        .where("s + t > 0 OR n_clusters + n_classes = 0")
    )
    s = F.col("s")
    t = F.col("t")
    items = F.col("items")
    table = F.array(*(F.lit(value) for row in subset_coefficients(widest) for value in row))

    def sums(size: Column, other_size: Column) -> list[Column]:
        sign = F.when((other_size == 0) & (size > 0), 2 * (size % 2) - 1).otherwise(0)
        return [F.sum(table[size * (widest + 1) + other_size] * items), F.sum(sign * items)]

    having = F.sum("weight").over(Window.partitionBy("subset_high", "subset_low"))
    return (
        pairs.withColumn("items", having)
        .groupBy(*carried)
        .agg(
            *(total.alias(name) for total, name in zip(sums(s, t) + sums(t, s), SUMS, strict=True))
        )
    )


def _subsets(side: str) -> Column:
    """Return an array of all subsets of a column of sets, with the whole set last.

    Each subset is named by the XOR of its members' 128-bit hashes.
    """

    def subset(high: Column, low: Column, size: Column) -> Column:
        return F.struct(high.alias("high"), low.alias("low"), size.alias("size"))

    def hashed(member: Column) -> Column:
        high, low = (F.xxhash64(F.lit(side + half), member) for half in ("high", "low"))
        return subset(high, low, F.lit(1))

    def doubled(subsets: Column, member: Column) -> Column:
        def with_member(smaller: Column) -> Column:
            high, low = (smaller[half].bitwiseXOR(member[half]) for half in ("high", "low"))
            return subset(high, low, smaller["size"] + 1)

        return F.concat(subsets, F.transform(subsets, with_member))

    zero = F.lit(0).cast("long")
    empty = F.array(subset(zero, zero, F.lit(0))).cast("array<struct<high:long,low:long,size:int>>")
    return F.aggregate(F.transform(side, hashed), empty, doubled)


def _key(name: str, x: Column, y: Column) -> list[Column]:
    """Return a 128-bit hash of the clusters x and the classes y, as two columns of 64 bits."""
    return [x[half].bitwiseXOR(y[half]).alias(f"{name}_{half}") for half in ("high", "low")]
