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
    def entry(field: Field) -> Column:
        whole = F.lit(isinstance(field.type, T.IntegralType)).alias("whole")
        return F.struct(
            F.lit(field.name).alias("column"), field.column.cast("double").alias("x"), whole
        )

    return F.array(*map(entry, fields))


def category_entries(fields: Sequence[Field]) -> Column:
    return F.array(
        *(
            F.struct(F.lit(f.name).alias("column"), f.column.cast(T.StringType()).alias("value"))
            for f in fields
        )
    )


def number_scores(items: DataFrame) -> DataFrame:
    """Score each cluster's mean by its distance from the overall one, in standard deviations."""
    values = items.select("cluster", "weight", F.inline("numbers")).where("abs(x) < double('inf')")
    # Rows of one weight share Spark's variance, which loses no digits far from zero.
    parts = values.groupBy("column", "whole", "cluster", "weight").agg(
        *map(
            F.expr,
            (
                "sum(weight) AS mass",
                "count(*) AS rows",
                "avg(x) AS mean",
                "var_pop(x) AS variance",
                "min(x) AS low",
                "max(x) AS high",
            ),
        )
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
    counts_rows = (
        f"whole AND all_rows >= {_MIN_ID_ROWS} AND span + 1 = all_rows AND abs(12 * pow(deviation "
        "/ all_rows, 2) - 1) < 0.003"
    )
    return (
        parts.where(f"span > 0 AND deviation > 0 AND NOT ({counts_rows})")
        .groupBy("cluster", "column", "overall", "deviation")
        .agg(F.expr("sum(mass * mean) / sum(mass) AS in_cluster"))
        .selectExpr("*", "(in_cluster - overall) / deviation AS score")
        .drop("deviation")
    )


def category_scores(items: DataFrame, min_count: int) -> DataFrame:
    """Score each value by its lift: its share of the cluster over its share of the whole table."""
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
