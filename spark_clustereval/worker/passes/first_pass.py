"""The first pass over the features: row counts, cluster moments and the priority sample."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.geometry import moments
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.running_moments import RunningMoments
from spark_clustereval.worker.rows.blocks import Block, is_sparse, stored_values
from spark_clustereval.worker.sampling.far_rows import FarRowKeeper, FarRows
from spark_clustereval.worker.sampling.priority_sample import (
    MAX_SAMPLE_VALUES,
    MIN_PER_CLUSTER,
    Limits,
    PrioritySample,
    SampleKeeper,
    SampleSize,
)

# Past these, per-cluster state is too large to send to every task: rows go to their cluster.
MAX_BROADCAST_CLUSTERS = 100_000
MAX_BROADCAST_VALUES = 2**22
# The sample keeps this many rows of each cluster, within these totals of rows and of values.
_PER_CLUSTER = 33
_PER_CLUSTER_ROWS = 2**16
_PER_CLUSTER_VALUES = 2**21
# A task may hold this many times its even share of the rows, and still send enough of them.
_UNEVENNESS = 2
# A share of very few rows needs some more, because chance decides how many of them belong.
_SPARE_ROWS = 16
# Sets differ in size, and every task must keep the same number of them.
_VALUES_A_SET = 64


class FirstPassPlan(NamedTuple):
    """Says what the first pass keeps.

    `capacity` is the most rows of the random sample, apart from a few extra rows of each cluster.
    Past `max_clusters` clusters, no moments are kept. With `cosine`, the moments are of rows scaled
    to length 1, and `dispersion` then keeps those of the unscaled rows too.
    """

    capacity: int
    max_clusters: int = MAX_BROADCAST_CLUSTERS
    cosine: bool = False
    dispersion: bool = False
    # Whether to keep the rows farthest from their centroids. It needs a single clustering.
    far_rows: bool = False


class FeatureSummary(NamedTuple):
    """What the first pass found in one partition, or in several that were merged.

    `values` counts the numbers that the rows' features store.
    """

    rows: int
    values: int
    priority_sample: PrioritySample
    # One for each clustering, in the silhouette's space. None where they would be too large.
    moments: list[Moments] | None
    # Under cosine, the moments before normalisation, if dispersion is wanted. Otherwise empty.
    raw_moments: list[Moments]
    far_rows: FarRows | None = None
    # The number of partitions that hold a row.
    partitions: int = 1
    # The lowest limits of the tasks that sent only a share of a sample, if there were any.
    sent_up_to: Limits | None = None

    @property
    def clusters(self) -> int | None:
        """The most clusters of any one clustering, or None if their moments were too many to keep.

        Equal rows that count as singletons share an entry, and are counted once.
        """
        return max(len(clustering.keys) for clustering in self.moments) if self.moments else None

    @property
    def lacks_sampled_rows(self) -> bool:
        """Whether the sample is incomplete, because a task sent fewer rows than belong in it.

        Each task sends only a share of the sample, which falls short if its partition is very
        large.
        """
        sent = self.sent_up_to
        return sent is not None and not self.priority_sample.limits().within(sent)


def summarise_blocks(
    blocks: Iterable[Block], plan: FirstPassPlan, partition: int = 0
) -> FeatureSummary | None:
    """Summarise one partition, or return None if it has no rows.

    A task does not know how many partitions there are, but its number, `partition`, gives a lower
    bound. So the higher its number, the smaller the share of a sample that it keeps.
    """
    share = min(1, _UNEVENNESS / (partition + 1))
    rows = 0
    values = 0
    running: _Clusterings | None = None
    keeper = SampleKeeper()
    for block in blocks:
        rows += block.rows
        values += int(stored_values(block.points).sum())
        if running is None:
            running = _Clusterings(block, plan)
        running.add_block(block)
        keeper.add(block, running.sample_size(share))
    if running is None:
        return None
    sample = keeper.settled(running.sample_size(share))
    summary = FeatureSummary(rows, values, sample, *running.results())
    if summary.far_rows is not None:
        summary = summary._replace(far_rows=summary.far_rows.share_of(share))
    if share == 1 or sample.complete:
        return summary
    # The cutoff of a share must not lower that of the whole sample.
    return summary._replace(
        priority_sample=sample._replace(cutoff=np.inf), sent_up_to=sample.limits()
    )


class SummaryMerger:
    """Merges the summaries of partitions in place, so that only one is held beside the total."""

    def __init__(self, plan: FirstPassPlan) -> None:
        self.plan = plan
        self.rows = 0
        self.values = 0
        self.partitions = 0
        self.running: _Clusterings | None = None
        self.keeper = SampleKeeper()
        self.sent_up_to: Limits | None = None

    def add(self, part: FeatureSummary) -> None:
        if self.running is None:
            self.running = _Clusterings(part.priority_sample.block, self.plan)
        self.running.add_summary(part)
        self.keeper.add_sample(part.priority_sample, self.running.sample_size())
        self.rows += part.rows
        self.values += part.values
        self.partitions += part.partitions
        if part.sent_up_to is not None:
            if self.sent_up_to is None:
                self.sent_up_to = part.sent_up_to
            else:
                self.sent_up_to = part.sent_up_to.lowest(self.sent_up_to)

    def summary(self) -> FeatureSummary | None:
        if self.running is None:
            return None
        sample = self.keeper.settled(self.running.sample_size())
        return FeatureSummary(
            self.rows,
            self.values,
            sample,
            *self.running.results(),
            self.partitions,
            self.sent_up_to,
        )


def _with_slack(expected: float) -> int:
    """Return a number that a count with this mean hardly ever exceeds."""
    return math.ceil(expected + 5 * math.sqrt(expected) + 3)


class _Clusterings:
    """Gathers the moments of every clustering, until they grow too large to broadcast.

    The block `like` shows the number of clusterings and the form of the features.
    """

    def __init__(self, like: Block, plan: FirstPassPlan) -> None:
        self.plan = plan
        self.count = len(like.keys)
        self.width = like.coordinates.shape[1]
        self.capacity = min(plan.max_clusters, MAX_BROADCAST_VALUES // self.width)
        # One for each clustering, and then one for each clustering's raw moments.
        if is_sparse(like.coordinates):
            needed = 0
        elif plan.cosine and plan.dispersion:
            needed = 2 * self.count
        else:
            needed = self.count
        self.running = [RunningMoments(self.capacity, self.width) for _ in range(needed)]
        self.far = FarRowKeeper(self.width) if plan.far_rows else None
        self.values_a_row = _VALUES_A_SET if like.sparse else like.points.shape[1]

    @property
    def clusters(self) -> int:
        return sum(len(running.slots) for running in self.running[: self.count])

    def add_block(self, block: Block) -> None:
        for start in range(0, len(self.running), self.count):
            # The first `count` entries are the silhouette's, and any further ones are raw.
            rows = block.on_unit_sphere() if self.plan.cosine and start == 0 else block
            if self.count == 1:
                squares = np.zeros(rows.rows) if self.far else None
                self.running[start].add_rows(
                    rows.keys[0], rows.codes[0], rows.coordinates, rows.weights, squares
                )
                if self.far and squares is not None:
                    self.far.add(FarRows(rows, squares))
                continue
            for index, gathered in enumerate(moments.of_block(rows.grouped())):
                self.running[start + index].add(gathered)
        self._drop_if_too_large()

    def add_summary(self, part: FeatureSummary) -> None:
        if part.moments is None:
            self.running = []
            return
        for running, gathered in zip(self.running, part.moments + part.raw_moments, strict=False):
            running.add(gathered)
        if self.far and part.far_rows:
            self.far.add(part.far_rows)
        self._drop_if_too_large()

    def _drop_if_too_large(self) -> None:
        if self.clusters > self.capacity:
            self.running = []

    def sample_size(self, share: float = 1.0) -> SampleSize:
        """Return the most that the random sample may hold, or a task's `share` of that."""
        room = min(_PER_CLUSTER_ROWS, _PER_CLUSTER_VALUES // self.values_a_row)
        per_cluster = min(_PER_CLUSTER, room // self.clusters) if self.running else 0
        if per_cluster < MIN_PER_CLUSTER:
            per_cluster = 0
        if share == 1:
            return SampleSize(self.plan.capacity, MAX_SAMPLE_VALUES, per_cluster)
        if per_cluster:
            # A task that sees few clusters may be the only one to see them, as in a sorted table.
            of_few = int(share * room / _UNEVENNESS) // self.clusters
            of_many = _with_slack(share * per_cluster / _UNEVENNESS)
            per_cluster = min(per_cluster, max(of_few, of_many))
        rows = math.ceil(share * self.plan.capacity) + _SPARE_ROWS
        values = math.ceil(share * MAX_SAMPLE_VALUES) + _SPARE_ROWS * self.values_a_row
        return SampleSize(
            min(rows, self.plan.capacity), min(values, MAX_SAMPLE_VALUES), per_cluster
        )

    def results(self) -> tuple[list[Moments] | None, list[Moments], FarRows | None]:
        """Return the fields `moments`, `raw_moments` and `far_rows` of a `FeatureSummary`."""
        if not self.running:
            return None, [], None
        gathered = [running.moments() for running in self.running]
        far_rows = self.far.merged() if self.far else None
        return gathered[: self.count], gathered[self.count :], far_rows
