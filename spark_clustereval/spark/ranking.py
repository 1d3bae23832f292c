"""Finding the places of rows in an order, without sorting them all in one task."""

from __future__ import annotations

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

# The order is cut into about this many ranges, called steps, and a task sorts one step at a time.
_STEPS = 256


def with_step(df: DataFrame, value: str, most: int) -> DataFrame:
    """Add the column `step`: the index of the highest cutoff that is at most the row's `value`.

    `df` must have a column `cutoffs`, with an ascending array of at most `most` values. `value`
    names the column to look up in that array, by binary search. Below every cutoff, `step` is 0.
    """
    df = df.withColumn("step", F.lit(0))
    for power in reversed(range(most.bit_length())):
        further = f"step + {2**power}"
        df = df.withColumn(
            "step", F.expr(f"IF(get(cutoffs, {further}) <= {value}, {further}, step)")
        )
    return df


def with_rank(df: DataFrame, order: str) -> DataFrame:
    """Add the column `rank`: each row's position, from 1, when sorted by the column `order`.

    No two rows may be equal in `order`. Values that a hash picks cut the order into ranges, called
    steps, and each step is sorted separately. The query reads `df` three times, so `df` should end
    in a shuffle that these reads share.
    """
    picked = df.select(order).orderBy(F.xxhash64(order), order).limit(_STEPS)
    cutoffs = picked.agg(F.sort_array(F.collect_list(order)).alias("cutoffs"))
    stepped = with_step(df.crossJoin(F.broadcast(cutoffs)), order, _STEPS).drop("cutoffs")
    with_starts = stepped.crossJoin(F.broadcast(_step_starts(stepped)))
    with_start = with_starts.selectExpr(*df.columns, "step", "starts[step] AS start")
    rank_in_step = F.row_number().over(Window.partitionBy("step").orderBy(order))
    rank = (F.col("start") + rank_in_step).cast("int")
    return with_start.select(*df.columns, rank.alias("rank"))


def _step_starts(stepped: DataFrame) -> DataFrame:
    """Return one row, whose array `starts` holds for each step the number of rows before it."""
    sizes = stepped.groupBy("step").count()
    listed = sizes.agg(F.expr("collect_list(struct(step, count)) AS sizes"))
    rows_before = (
        "aggregate(sizes, 0L, (total, other) -> total + IF(other.step < target, other.count, 0))"
    )
    return listed.selectExpr(f"transform(sequence(0, {_STEPS}), target -> {rows_before}) AS starts")
