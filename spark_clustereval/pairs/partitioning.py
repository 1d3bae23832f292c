"""Dividing a curve's links among tasks, and finding the threshold at which one outgrows them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.features.progress import announce
from spark_clustereval.pairs import tasks
from spark_clustereval.pairs.components import hinted_groups, largest_group
from spark_clustereval.pairs.contraction import Size, component_roots_of, merge_scores, renamed
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.running_totals import totals_at
from spark_clustereval.spark.lineage import Lineage

# The search for the floor halves these five times.
_CANDIDATES = 32


class Partition(NamedTuple):
    """The links from `floor` up keep within the groups, which each fit a task."""

    links: Links
    # Each linked item's `key` and `group_id`, or None if one task takes them all.
    groups: DataFrame | None = None
    # If some cluster outgrows a task below it. It is infinite if one does at every threshold.
    floor: float | None = None
    # For some cutoffs below the floor, the merges from the floor down to each.
    merges_below: dict[float, int] = {}  # noqa: RUF012

    def rows(self, items: DataFrame) -> DataFrame:
        if self.groups is None:
            pairs = self.links.pairs() if _task_checks_all(self.links) else self.links.linking()
            return tasks.in_one_task(items, pairs)
        links = self.links.linking().where("key != other")
        if self.floor is not None:
            links = links.where(F.col("score") >= self.floor)
        return tasks.by_group(items, links, self.groups)


def partition_of(links: Links, items: int, cutoffs: Sequence[float], lineage: Lineage) -> Partition:
    """`cutoffs` are those that were asked for, or none if every score is to be tried."""
    size = Size(items, links.counts.links)
    if tasks.FOR_MERGES.holds(*size):
        if not _task_checks_all(links):
            links.check()
        return Partition(links)
    links.check()
    if (groups := hinted_groups(links, size, tasks.FOR_MERGES)) is not None:
        return Partition(links, groups.dropna())
    if (groups := _fitting_components(links, links.linking(), size, lineage)) is not None:
        return Partition(links, groups)
    return _above_the_giant(links, size, sorted(set(cutoffs)) or _quantiles(links), lineage)


def _task_checks_all(links: Links) -> bool:
    """Tell whether a task can also take the pairs that do not link, to find their unknown ids."""
    return links.counts.pairs <= tasks.FOR_MERGES.links


def _fitting_components(
    links: Links, some: DataFrame, size: Size, lineage: Lineage
) -> DataFrame | None:
    roots = component_roots_of(links.items(), some, size, lineage)
    groups = lineage.cut(roots.toDF("key", "group_id"))
    lineage.release(roots)
    if largest_group(groups) <= tasks.FOR_MERGES.items:
        return groups
    lineage.release(groups)
    return None


def _quantiles(links: Links) -> list[float]:
    scores = F.percentile_approx("score", np.linspace(0, 1, _CANDIDATES).tolist())
    return sorted(set(links.linking().agg(scores).collect()[0][0]))


def _above_the_giant(links: Links, size: Size, cutoffs: list[float], lineage: Lineage) -> Partition:
    """Bisect for the lowest cutoff whose clusters all fit. The first of them is known not to."""
    pairs = links.linking()
    low = 0
    high = len(cutoffs)
    groups = links.items().limit(0).selectExpr("key", "key AS group_id")
    while high - low > 1:
        middle = (low + high) // 2
        announce(
            "A cluster outgrows a task. Trying the threshold "
            f"{links.score.threshold(cutoffs[middle])!r}"
        )
        above = pairs.where(F.col("score") >= cutoffs[middle])
        found = _fitting_components(links, above, size._replace(links=above.count()), lineage)
        if found is None:
            low = middle
        else:
            lineage.release(groups)
            high = middle
            groups = found
    floor = cutoffs[high] if high < len(cutoffs) else np.inf
    rest = lineage.cut(renamed(pairs, groups, "left"))
    scores = merge_scores(rest, size._replace(links=rest.count()), lineage)
    totals = totals_at(scores.withColumn("largest", F.lit(1)), cutoffs[:high])
    return Partition(links, groups, floor, {cutoff: each.merges for cutoff, each in totals.items()})
