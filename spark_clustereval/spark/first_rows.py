"""The first rows in some order, of a table with any number of partitions."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame

MAX_MERGED_ROWS = 500_000
MIN_TASKS = 64


def first_rows(df: DataFrame, order: Sequence[Column | str], count: int) -> DataFrame:
    """Return `df.orderBy(order).limit(count)`, with a bound on the rows that meet in one place.

    Spark sends `count` rows of every partition to the driver, or to one task. So where there are
    too many partitions, a task reads several. Coalescing takes no shuffle, and leaves a small
    table as it is.
    """
    tasks = max(MIN_TASKS, MAX_MERGED_ROWS // count)
    return df.coalesce(tasks).orderBy(*order).limit(count)
