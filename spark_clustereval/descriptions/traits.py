"""The numbers and the categories that set a cluster apart."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.descriptions.terms import SEEN
from spark_clustereval.inputs.columns import Field

# A category describes a cluster only if at least this share of the cluster's rows has it.
MIN_SUPPORT = 0.05
# A whole number that takes each value of a range once, over at least so many rows, is a row's id.
_MIN_ID_ROWS = 20
_OVER_COLUMN = "OVER (PARTITION BY `column`)"


def number_entries(fields: Sequence[Field]) -> Column:
    """Return an array with a struct for each of these numeric columns.

    A struct has the name as `column`, the value as `x`, and whether the type is integral as
    `whole`.
    """
    entries = []
    for field in fields:
        name = F.lit(field.name).alias("column")
        value = field.column.cast("double").alias("x")
        whole = F.lit(isinstance(field.type, T.IntegralType)).alias("whole")
        entries.append(F.struct(name, value, whole))
    return F.array(*entries)


def category_entries(fields: Sequence[Field]) -> Column:
    """Return an array of structs with each column's name and its value as text."""
    entries = []
    for field in fields:
        name = F.lit(field.name).alias("column")
        value = field.column.cast(T.StringType()).alias("value")
        entries.append(F.struct(name, value))
    return F.array(*entries)


def number_scores(items: DataFrame) -> DataFrame:
    """Score each cluster's mean of each column by its signed gap to the overall mean.

    The gap is in standard deviations of the whole column. `items` has `cluster`, `weight` and
    `numbers`, from `number_entries`. Constant columns and those that number the rows are left out.
    """
    values = items.select("cluster", "weight", F.inline("numbers")).where("abs(x) < double('inf')")
    # Rows of one weight share Spark's variance, which loses no digits far from zero.
    parts = values.groupBy("column", "whole", "cluster", "weight").agg(
        F.expr("sum(weight) AS mass"),
        F.expr("count(*) AS rows"),
        F.expr("avg(x) AS mean"),
        F.expr("var_pop(x) AS variance"),
        F.expr("min(x) AS low"),
        F.expr("max(x) AS high"),
    )
    parts = parts.selectExpr(
        "*", f"sum(mass * mean) {_OVER_COLUMN} / sum(mass) {_OVER_COLUMN} AS overall"
    )
    squares = "sum(mass * (variance + pow(mean - overall, 2)))"
    parts = parts.selectExpr(
        "*",
        f"sqrt({squares} {_OVER_COLUMN} / sum(mass) {_OVER_COLUMN}) AS deviation",
        f"max(high) {_OVER_COLUMN} - min(low) {_OVER_COLUMN} AS span",
        f"sum(rows) {_OVER_COLUMN} AS all_rows",
    )
    # The variance of n consecutive whole numbers is about n² / 12.
    is_row_number = (
        f"whole AND all_rows >= {_MIN_ID_ROWS} AND span + 1 = all_rows AND abs(12 * pow(deviation "
        "/ all_rows, 2) - 1) < 0.003"
    )
    return (
        parts.where(f"span > 0 AND deviation > 0 AND NOT ({is_row_number})")
        .groupBy("cluster", "column", "overall", "deviation")
        .agg(F.expr("sum(mass * mean) / sum(mass) AS in_cluster"))
        .selectExpr("*", "(in_cluster - overall) / deviation AS score")
        .drop("deviation")
    )


def category_scores(items: DataFrame, min_count: int) -> DataFrame:
    """Score each value by its lift: its share of the cluster over its share of the whole table.

    `items` has `cluster`, `weight` and `categories`, from `category_entries`. A value is kept only
    if its lift is above 1, and it occurs `min_count` times and in 5% of the cluster's rows.
    """
    values = items.select("cluster", "weight", F.inline("categories"))
    counts = values.groupBy("column", "value", "cluster").agg(
        F.sum("weight").alias("count"), F.expr(SEEN)
    )
    counts = counts.selectExpr("*", "sum(count) OVER (PARTITION BY `column`, value) AS total")
    # The rare values count only in their cluster's size, so an id-like column ends here.
    counts = counts.selectExpr(
        "`column`",
        "cluster",
        "count",
        "total",
        f"IF(seen >= {int(min_count)}, struct(value), NULL) AS frequent",
    )
    counts = counts.groupBy("column", "cluster", "frequent").agg(
        F.sum("count").alias("count"), F.max("total").alias("total")
    )
    shares = counts.selectExpr(
        "cluster",
        "`column`",
        "frequent",
        "count / sum(count) OVER (PARTITION BY `column`, cluster) AS in_cluster",
        f"total / sum(count) {_OVER_COLUMN} AS overall",
    )
    kept = shares.where(
        f"frequent IS NOT NULL AND in_cluster >= {MIN_SUPPORT} AND in_cluster > overall"
    )
    return kept.selectExpr("*", "frequent.value", "in_cluster / overall AS score").drop("frequent")
