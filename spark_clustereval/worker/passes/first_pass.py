"""The first pass over the features: row counts, cluster moments and the priority sample."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.geometry import moments
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.running_moments import RunningMoments
from spark_clustereval.worker.rows.blocks import Block, is_sparse, stored_values
from spark_clustereval.worker.sampling.far_rows import FarRowKeeper, FarRows
from spark_clustereval.worker.sampling.priority_sample import (
    MIN_PER_CLUSTER,
    PrioritySample,
    keep_lowest,
)

# Past these, per-cluster state is too large to send to every task: rows go to their cluster.
MAX_BROADCAST_CLUSTERS = 100_000
MAX_BROADCAST_VALUES = 2**22
# The sample keeps this many rows of each cluster, within these totals of rows and of values.
_PER_CLUSTER, _PER_CLUSTER_ROWS, _PER_CLUSTER_VALUES = 33, 2**16, 2**21
_MAX_WAITING = 8
# Sets differ in size, and every task must keep the same number of them.
_VALUES_A_SET = 64


class FirstPassPlan(NamedTuple):
    capacity: int
    max_clusters: int = MAX_BROADCAST_CLUSTERS
    cosine: bool = False
    dispersion: bool = False
    # If false, the priority sample is kept only while it is the whole table.
    sampling: bool = True
    # Whether to keep the rows farthest from their centroids. It needs a single clustering.
    far_rows: bool = False


class FeatureSummary(NamedTuple):
    rows: int
    values: int
    priority_sample: PrioritySample
    # One for each clustering, in the silhouette's space. None where they would be too large.
    moments: list[Moments] | None
    # Under cosine, the moments before normalisation, if dispersion is wanted. Otherwise empty.
    raw_moments: list[Moments]
    far_rows: FarRows | None = None
    # Those that hold a row.
    partitions: int = 1

    @property
    def clusters(self) -> int | None:
        """The most keys that one clustering has, or None if they were too many to keep."""
        return max(len(each.keys) for each in self.moments) if self.moments else None


def summarise_blocks(blocks: Iterable[Block], plan: FirstPassPlan) -> FeatureSummary | None:
    rows = values = 0
    running: _Clusterings | None = None
    sample: PrioritySample | None = None
    # Merging each block at once would copy the whole sample every time.
    waiting: list[Block] = []
    for block in blocks:
        rows, values = rows + block.rows, values + int(stored_values(block.points).sum())
        running = running or _Clusterings(block, plan)
        running.add_block(block)
        if sample is not None and not sample.cutoff:
            continue
        waiting.append(block if sample is None else block.take(sample.admits(block)))
        due = sample is None or sum(each.rows for each in waiting) > sample.block.rows
        if due or len(waiting) == _MAX_WAITING:
            sample, waiting = _merged_sample(sample, waiting, running, plan), []
    if running is None:
        return None
    return FeatureSummary(
        rows, values, _merged_sample(sample, waiting, running, plan), *running.found()
    )


class SummaryMerger:
    """Merges the summaries of partitions in place, so that only one is held beside the total."""

    def __init__(self, plan: FirstPassPlan) -> None:
        self.plan = plan
        self.rows = self.values = self.partitions = 0
        self.held: tuple[_Clusterings, PrioritySample] | None = None

    def add(self, part: FeatureSummary) -> None:
        new = part.priority_sample
        running, sample = self.held or (_Clusterings(new.block, self.plan), new)
        running.add_summary(part)
        if self.held:
            lowest = sample._replace(cutoff=min(sample.cutoff, new.cutoff))
            sample = _merged_sample(lowest, [new.block], running, self.plan)
        self.held = running, sample
        self.rows, self.values = self.rows + part.rows, self.values + part.values
        self.partitions += part.partitions

    def summary(self) -> FeatureSummary | None:
        if self.held is None:
            return None
        running, sample = self.held
        return FeatureSummary(self.rows, self.values, sample, *running.found(), self.partitions)


def _merged_sample(
    held: PrioritySample | None, more: list[Block], running: _Clusterings, plan: FirstPassPlan
) -> PrioritySample:
    blocks, cutoff = (more, np.inf) if held is None else ([held.block, *more], held.cutoff)
    sample = keep_lowest(blocks, cutoff, plan.capacity, running.rows_a_cluster())
    if plan.sampling or sample.complete:
        return sample
    return PrioritySample(sample.block.take(np.arange(0)).trimmed(), 0.0, 0)


class _Clusterings:
    """Gathers the moments of every clustering, until they grow too large to broadcast."""

    def __init__(self, like: Block, plan: FirstPassPlan) -> None:
        self.plan, self.count, self.width = plan, len(like.keys), like.coordinates.shape[1]
        self.capacity = min(plan.max_clusters, MAX_BROADCAST_VALUES // self.width)
        # One for each clustering, and then one for each clustering's raw moments.
        needed = self.count * (1 + (plan.cosine and plan.dispersion))
        needed = 0 if is_sparse(like.coordinates) else needed
        self.running = [RunningMoments(self.capacity, self.width) for _ in range(needed)]
        self.far = FarRowKeeper(self.width) if plan.far_rows else None
        self.values_a_row = _VALUES_A_SET if like.sparse else like.points.shape[1]

    @property
    def clusters(self) -> int:
        return sum(len(each.slots) for each in self.running[: self.count])

    def add_block(self, block: Block) -> None:
        for start in range(0, len(self.running), self.count):
            rows = block.on_unit_sphere() if self.plan.cosine and not start else block
            if self.count == 1:
                squares = np.zeros(rows.rows) if self.far else None
                self.running[start].add_rows(
                    rows.keys[0], rows.codes[0], rows.coordinates, rows.weights, squares
                )
                if self.far and squares is not None:
                    self.far.add(FarRows(rows, squares))
                continue
            for index, found in enumerate(moments.of_block(rows.grouped())):
                self.running[start + index].add(found)
        self._drop_if_too_large()

    def add_summary(self, part: FeatureSummary) -> None:
        if part.moments is None:
            self.running = []
            return
        for running, found in zip(self.running, part.moments + part.raw_moments, strict=False):
            running.add(found)
        if self.far and part.far_rows:
            self.far.add(part.far_rows)
        self._drop_if_too_large()

    def _drop_if_too_large(self) -> None:
        if self.clusters > self.capacity:
            self.running = []

    def rows_a_cluster(self) -> int:
        """Return how many rows of each cluster the sample keeps: enough to stratify, or none."""
        room = min(_PER_CLUSTER_ROWS, _PER_CLUSTER_VALUES // self.values_a_row)
        rows = min(_PER_CLUSTER, room // self.clusters) if self.running else 0
        return rows if rows >= MIN_PER_CLUSTER else 0

    def found(self) -> tuple[list[Moments] | None, list[Moments], FarRows | None]:
        found = [each.moments() for each in self.running]
        far_rows = self.far.merged() if self.far and found else None
        return found[: self.count] or None, found[self.count :], far_rows
