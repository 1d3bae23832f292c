"""Finding the places of rows in an order, without sorting them all in one task."""

from __future__ import annotations

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

# A task sorts about one row in so many.
_STEPS = 256


def with_step(df: DataFrame, value: str, most: int) -> DataFrame:
    """Add as `step` the position of the highest of the `cutoffs` that the value reaches, or 0.

    `cutoffs` is a column with a rising array of at most so many values, for a binary search.
    """
    df = df.withColumn("step", F.lit(0))
    for power in reversed(range(most.bit_length())):
        further = f"step + {2**power}"
        df = df.withColumn(
            "step", F.expr(f"IF(get(cutoffs, {further}) <= {value}, {further}, step)")
        )
    return df


def with_rank(df: DataFrame, order: str) -> DataFrame:
    """Add as `rank` each row's place, from 1, by a column in which no two rows are equal.

    Some rows that a hash picks cut the order into steps, and each step is sorted on its own. The
    query reads `df` three times, so `df` should end in a shuffle that these reads share.
    """
    picked = df.select(order).orderBy(F.xxhash64(order), order).limit(_STEPS)
    cutoffs = picked.agg(F.sort_array(F.collect_list(order)).alias("cutoffs"))
    placed = with_step(df.crossJoin(F.broadcast(cutoffs)), order, _STEPS).drop("cutoffs")
    sizes = placed.groupBy("step").count()
    listed = sizes.agg(F.expr("collect_list(struct(step, count)) AS sizes"))
    rows_before = (
        "aggregate(sizes, 0L, (total, each) -> total + IF(each.step < own, each.count, 0))"
    )
    starts = listed.selectExpr(f"transform(sequence(0, {_STEPS}), own -> {rows_before}) AS starts")
    started = placed.crossJoin(F.broadcast(starts)).selectExpr(
        *df.columns, "step", "starts[step] AS start"
    )
    within_step = F.row_number().over(Window.partitionBy("step").orderBy(order))
    return started.select(*df.columns, (F.col("start") + within_step).cast("int").alias("rank"))
