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

# The number of cutoffs among which the floor is sought. That takes five bisections.
_CANDIDATES = 32


class RuledLinks(NamedTuple):
    """Checked links whose connected components obey the rules at every cutoff from `floor` up."""

    linking: DataFrame
    # The lowest cutoff at which the rules fit a task, or None if they fit at all cutoffs.
    floor: float | None


class Partition(NamedTuple):
    """Groups of items that each fit a task, and that no link from `floor` up leaves."""

    links: Links
    # The checked links that the rules leave, or None if there are no rules.
    ruled: RuledLinks | None = None
    # Each linked item's `key` and `group_id`, or None if one task takes them all.
    groups: DataFrame | None = None
    # The lowest cutoff at which every cluster fits a task. It is None if they fit at all cutoffs,
    # and infinite if they fit at none.
    floor: float | None = None
    # For some cutoffs below the floor, the merges from the floor down to each.
    merges_below: dict[float, int] = {}  # noqa: RUF012

    def grid_cutoffs(self) -> list[float]:
        """Return the round cutoffs that have all their scores, and the last that the rules fit."""
        end = None if self.ruled is None else self.ruled.floor
        if end is None or (self.floor is not None and self.floor > end):
            return self.links.round_cutoffs(self.floor)
        return sorted({end, *self.links.round_cutoffs(end)})

    def rows(self, items: DataFrame) -> DataFrame:
        """Return the items and their links as one table, with each group in one task."""
        links = self.links.linking() if self.ruled is None else self.ruled.linking
        if self.groups is None:
            if self.ruled is None and _task_checks_all(self.links):
                links = self.links.pairs()
            return tasks.in_one_task(items, links)
        links = links.where("key != other")
        if self.floor is not None:
            links = links.where(F.col("score") >= self.floor)
        return tasks.by_group(items, links, self.groups)


def partition_of(
    links: Links, size: Size, cutoffs: Sequence[float], lineage: Lineage, ruled: RuledLinks | None
) -> Partition:
    """Check the links, and divide the items into groups that each fit a task.

    `cutoffs` are the caller's thresholds as closeness, and are empty if every score is to be tried.
    `ruled` is as in `Partition`.
    """
    fits_one_task = tasks.FOR_MERGES.holds(*size)
    if ruled is None and not (fits_one_task and _task_checks_all(links)):
        links.check()
    if fits_one_task:
        return Partition(links, ruled)
    linking = links.linking() if ruled is None else ruled.linking
    groups = hinted_groups(links, linking, size, tasks.FOR_MERGES)
    if groups is not None:
        return Partition(links, ruled, groups.dropna())
    groups = _fitting_components(links, linking, size, lineage)
    if groups is not None:
        return Partition(links, ruled, groups)
    rising = sorted(set(cutoffs)) or quantiles_of(linking)
    return _above_the_giant(links, linking, size, rising, lineage)._replace(ruled=ruled)


def _task_checks_all(links: Links) -> bool:
    """Tell whether a task can also take the pairs that do not link, to find their unknown ids."""
    return links.counts.pairs <= tasks.FOR_MERGES.links


def _fitting_components(
    links: Links, pairs: DataFrame, size: Size, lineage: Lineage
) -> DataFrame | None:
    """Return each linked item's `key` and `group_id`, or None if a component outgrows a task."""
    roots = component_roots_of(links.items(), pairs, size, lineage)
    groups = lineage.cut(roots.toDF("key", "group_id"))
    lineage.release(roots)
    if largest_group(groups) <= tasks.FOR_MERGES.items:
        return groups
    lineage.release(groups)
    return None


def quantiles_of(linking: DataFrame) -> list[float]:
    """Return the rising cutoffs among which a floor is sought, from the lowest score up."""
    scores = F.percentile_approx("score", np.linspace(0, 1, _CANDIDATES).tolist())
    (quantiles,) = linking.agg(scores).collect()[0]
    return sorted(set(quantiles))


def _above_the_giant(
    links: Links, pairs: DataFrame, size: Size, cutoffs: list[float], lineage: Lineage
) -> Partition:
    """Return the partition at the lowest of the rising cutoffs at which all clusters fit a task.

    The first cutoff is known to be too low, and bisection finds the floor among the others. For the
    cutoffs below the floor, only the merges are counted.
    """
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
        components = _fitting_components(links, above, size._replace(links=above.count()), lineage)
        if components is None:
            low = middle
        else:
            lineage.release(groups)
            high = middle
            groups = components
    floor = cutoffs[high] if high < len(cutoffs) else np.inf
    rest = lineage.cut(renamed(pairs, groups, "left"))
    scores = merge_scores(rest, size._replace(links=rest.count()), lineage)
    totals = totals_at(scores.withColumn("largest", F.lit(1)), cutoffs[:high])
    merges_below = {cutoff: total.merges for cutoff, total in totals.items()}
    return Partition(links, groups=groups, floor=floor, merges_below=merges_below)
