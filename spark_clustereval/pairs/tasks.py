"""Sending items and their links to tasks, in the form that `worker.graphs.parts` reads."""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError


class Capacity(NamedTuple):
    """The most items and links that one task takes.

    Memory limits the items, and the time of a single core limits the links.
    """

    items: int
    links: int

    def holds(self, items: int, links: int) -> bool:
        return items <= self.items and links <= self.links


# Each keeps a worker under 1 GB.
FOR_COMPONENTS = Capacity(30_000_000, 100_000_000)
FOR_MERGES = Capacity(5_000_000, 50_000_000)
# This is for one component that breaks a rule. Its decisions come on top of its links.
FOR_RULES = Capacity(1_000_000, 5_000_000)
# Weak links and suspects hold every link of a cluster in memory.
MAX_LINKS_A_CLUSTER = 20_000_000


class TooManyLinks(InputError):
    """A cluster has more links than a task can hold. A report shows this as a remark."""


def in_one_task(items: DataFrame, links: DataFrame) -> DataFrame:
    """Return the items and the links as one table in one partition, all with `group_id` 0.

    `items` has `key`, and `links` has `key` and `other`. Any further columns are kept.
    """
    # A link that lacks either key must not be taken for an item.
    ends = {"key": F.expr("IF(other IS NULL, NULL, key)"), "other": F.expr("coalesce(other, 0)")}
    rows = items.unionByName(links.withColumns(ends), allowMissingColumns=True)
    return rows.repartition(1).withColumn("group_id", F.lit(0))


def by_group(items: DataFrame, links: DataFrame, groups: DataFrame | None = None) -> DataFrame:
    """Return the items and the links as one table, partitioned and sorted by `group_id`.

    An item's `group_id` is in `groups`, or without that table in `items`. A link goes to the group
    of its `key`. Items without a group are left out.
    """
    if groups is None:
        items = items.dropna(subset="group_id")
        groups = items.select("key", "group_id")
    else:
        items = items.join(groups, "key")
    return sorted_by_group(items.unionByName(links.join(groups, "key"), allowMissingColumns=True))


def sorted_by_group(rows: DataFrame) -> DataFrame:
    """Return the rows with each `group_id` in one partition, and in one stretch of it."""
    return rows.repartition("group_id").sortWithinPartitions("group_id")


def require_small_clusters(rows: DataFrame, links: int, column: str) -> None:
    """Raise `TooManyLinks` if a cluster has more links than a task can hold.

    `rows` is the result of `by_group`. `links` is at least its number of links, and saves the scan
    if it is small. `column` names the column of clusters in the message.
    """
    if links <= MAX_LINKS_A_CLUSTER:
        return
    sizes = rows.groupBy("group_id").agg(F.count("other").alias("links"))
    row = sizes.where(F.col("links") > MAX_LINKS_A_CLUSTER).first()
    if row is not None:
        raise TooManyLinks(
            f"Cluster {str(row.group_id).removeprefix('=')} of column {column!r} has {row.links:,} "
            f"pairs, where the limit is {MAX_LINKS_A_CLUSTER:,}. Use a stricter threshold, or "
            "leave that cluster and its pairs out."
        )
