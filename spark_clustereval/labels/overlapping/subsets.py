"""Overlapping BCubed as counting: combinations of sets meet only through their subsets."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.labels.overlapping.pair_terms import subset_coefficients

# The terms alternate in sign. With more members, their sum could lose its ninth digit.
MAX_MEMBERS = 16
SUMS = ("precision", "in_cluster", "recall", "in_class")


def subset_sums(combinations: DataFrame, widest: int, keys: Sequence[str]) -> DataFrame:
    """Return each combination's `keys`, `weight`, `alone`, `n_clusters`, `n_classes` and `SUMS`.

    Those are the sums that `pair_sums` gives, found here by counting subsets.
    """
    listed = combinations.select(
        *keys, "weight", "alone", _subsets("clusters").alias("xs"), _subsets("classes").alias("ys")
    )
    whole = F.element_at("xs", -1), F.element_at("ys", -1)
    x = F.col("x")
    y = F.col("y")
    sizes = whole[0]["size"].alias("n_clusters"), whole[1]["size"].alias("n_classes")
    carried = (*keys, "whole_high", "whole_low", "weight", "alone", "n_clusters", "n_classes")
    pairs = (
        listed.select("*", *_key("whole", *whole), *sizes)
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

    def sums(own: Column, other: Column) -> list[Column]:
        sign = F.when((other == 0) & (own > 0), 2 * (own % 2) - 1).otherwise(0)
        return [F.sum(table[own * (widest + 1) + other] * items), F.sum(sign * items)]

    having = F.sum("weight").over(Window.partitionBy("subset_high", "subset_low"))
    return (
        pairs.withColumn("items", having)
        .groupBy(*carried)
        .agg(*(each.alias(name) for each, name in zip(sums(s, t) + sums(t, s), SUMS, strict=True)))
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

    def doubled(found: Column, member: Column) -> Column:
        def with_member(each: Column) -> Column:
            high, low = (each[half].bitwiseXOR(member[half]) for half in ("high", "low"))
            return subset(high, low, each["size"] + 1)

        return F.concat(found, F.transform(found, with_member))

    zero = F.lit(0).cast("long")
    empty = F.array(subset(zero, zero, F.lit(0))).cast("array<struct<high:long,low:long,size:int>>")
    return F.aggregate(F.transform(side, hashed), empty, doubled)


def _key(name: str, x: Column, y: Column) -> list[Column]:
    return [x[half].bitwiseXOR(y[half]).alias(f"{name}_{half}") for half in ("high", "low")]
