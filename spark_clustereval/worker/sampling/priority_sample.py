"""The seeded sample that the first pass keeps: the rows of lowest priority.

It holds every row under a cutoff, and each cluster's first few rows besides, so that no cluster is
too small to be seen. The partitions' samples merge into exactly the sample of the whole table.

A row's priority is a seeded uniform number divided by its weight, so the rows of lowest priority
are a random sample.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, run_starts, slices, stable_order
from spark_clustereval.worker.rows.blocks import Block, concatenate, is_sparse, stack, stored_values

MAX_SAMPLE_VALUES = 2**22
# A stratum needs two rows for its variance, and a third to set their chances.
MIN_PER_CLUSTER = 3
_MAX_WAITING = 64
_CACHED_VALUES = 2**16


class Limits(NamedTuple):
    """The priorities below which a sample holds a row: one for all rows, and one for each cluster.

    A row is held if its priority is below either.
    """

    cutoff: float
    # For each clustering, by key. A cluster that is not listed has no limit.
    by_cluster: list[dict[str, float]]

    def lowest(self, other: Limits) -> Limits:
        """Return the lower of each two matching limits, below which both samples hold every row."""
        by_cluster = []
        for limits, other_limits in zip(self.by_cluster, other.by_cluster, strict=False):
            lowest = dict(limits)
            for key, limit in other_limits.items():
                lowest[key] = min(limit, limits.get(key, np.inf))
            by_cluster.append(lowest)
        return Limits(min(self.cutoff, other.cutoff), by_cluster)

    def within(self, other: Limits) -> bool:
        """Tell whether none of these limits is above the matching limit of `other`."""
        return self.cutoff <= other.cutoff and all(
            limits.get(key, np.inf) <= limit
            for limits, other_limits in zip(self.by_cluster, other.by_cluster, strict=False)
            for key, limit in other_limits.items()
        )

    def admit(self, block: Block) -> Array:
        """Return a mask of the rows of a new block that could enter the sample."""
        admitted = block.priorities < self.cutoff
        for limits, keys, codes in zip(self.by_cluster, block.keys, block.codes, strict=False):
            admitted |= block.priorities < np.array([limits.get(k, np.inf) for k in keys])[codes]
        return admitted


class PrioritySample(NamedTuple):
    """A random sample: all rows whose priority is below `cutoff`, and a few more of each cluster.

    A row's priority is a seeded uniform number divided by its weight. The sample holds each
    cluster's `per_cluster` rows of lowest priority, even if they are above the cutoff.
    """

    # In order of priority.
    block: Block
    # Infinite where the sample is the whole table.
    cutoff: float
    per_cluster: int

    @property
    def complete(self) -> bool:
        return self.cutoff == np.inf

    @property
    def holds_every_cluster(self) -> bool:
        return self.complete or self.per_cluster > 0

    def limits(self) -> Limits:
        """Return the priorities below which a further row could still enter this sample."""
        if not self.per_cluster or self.complete:
            return Limits(self.cutoff, [])
        by_cluster = []
        for keys, codes in zip(self.block.keys, self.block.codes, strict=True):
            last = ranks_within(codes) == self.per_cluster - 1
            limits = np.maximum(self.block.priorities[last], self.cutoff).tolist()
            by_cluster.append(
                {keys[c]: limit for c, limit in zip(codes[last], limits, strict=True)}
            )
        return Limits(self.cutoff, by_cluster)


class SampleSize(NamedTuple):
    """The most that a priority sample may hold."""

    # The rows under the cutoff are at most so many, and store at most so many values.
    rows: int
    values: int
    per_cluster: int


class SampleKeeper:
    """Keeps the rows of lowest priority among the blocks added to it.

    New rows wait until the sample is settled, which means cut back to its size. The size that is
    passed may fall from call to call, but never rise.
    """

    def __init__(self, cutoff: float = np.inf) -> None:
        self._cutoff = cutoff
        self._blocks: list[Block] = []
        # Of the sample as it was last settled.
        self._limits = Limits(np.inf, [])
        self._settled_rows = 0

    def add(self, block: Block, size: SampleSize) -> None:
        admitted = self._limits.admit(block)
        self._blocks.append(block if admitted.all() else block.take(np.flatnonzero(admitted)))
        # Settling each block at once would copy the whole sample every time.
        held = sum(waiting.rows for waiting in self._blocks)
        if held > 2 * self._settled_rows or len(self._blocks) > _MAX_WAITING:
            self.settled(size)

    def add_sample(self, sample: PrioritySample, size: SampleSize) -> None:
        self._cutoff = min(self._cutoff, sample.cutoff)
        self.add(sample.block, size)

    def settled(self, size: SampleSize) -> PrioritySample:
        """Cut the rows held so far back to `size`, and return them as a sample."""
        sample = _keep_lowest(self._blocks, self._cutoff, size)
        self._cutoff = sample.cutoff
        self._blocks = [sample.block]
        self._limits = sample.limits()
        self._settled_rows = sample.block.rows
        return sample


def sample_of(blocks: Iterable[Block], size: SampleSize, cutoff: float) -> PrioritySample | None:
    """Return the blocks' rows of lowest priority, as many as `size` allows, or None without blocks.

    Apart from each cluster's first few rows, none has a priority of `cutoff` or more.
    """
    keeper = SampleKeeper(cutoff)
    is_empty = True
    for block in blocks:
        keeper.add(block, size)
        is_empty = False
    return None if is_empty else keeper.settled(size)


def merged_samples(samples: Iterable[PrioritySample], size: SampleSize) -> PrioritySample:
    keeper = SampleKeeper()
    for sample in samples:
        keeper.add_sample(sample, size)
    return keeper.settled(size)


def _keep_lowest(blocks: Sequence[Block], cutoff: float, size: SampleSize) -> PrioritySample:
    """Return the rows below `cutoff` and each cluster's first few, lowering the cutoff to fit."""
    # The features stay where they are until the rows have been chosen.
    bare = concatenate([part._replace(points=np.empty((part.rows, 0))) for part in blocks])
    order = np.argsort(bare.priorities)
    priorities = bare.priorities[order]
    values = np.concatenate([stored_values(part.points) for part in blocks])
    room = min(size.rows, int(np.searchsorted(np.cumsum(values[order]), size.values, side="right")))
    if room < bare.rows:
        cutoff = min(cutoff, priorities[room])
    kept = priorities < cutoff
    if size.per_cluster:
        for codes in bare.codes:
            kept |= ranks_within(codes[order]) < size.per_cluster
    points = _rows_among([part.points for part in blocks], order[kept])
    block = bare.take(order[kept]).trimmed()._replace(points=points)
    return PrioritySample(block, cutoff, size.per_cluster)


def _rows_among(parts: Sequence[Points], rows: Array) -> Points:
    """Return `stack(parts)[rows]`, without a copy of the rows that are not taken."""
    if is_sparse(parts[0]):
        return stack(parts)[rows]
    taken = np.empty((len(rows), parts[0].shape[1]), np.result_type(*parts))
    start = 0
    for part in parts:
        places = np.flatnonzero((rows >= start) & (rows < start + len(part)))
        for span in slices(len(places), _CACHED_VALUES // part.shape[1]):
            taken[places[span]] = part.take(rows[places[span]] - start, axis=0)
        start += len(part)
    return taken


def ranks_within(codes: Array) -> Array:
    """Return, for each row, how many earlier rows have the same code."""
    order = stable_order(codes)
    starts = run_starts(codes[order])
    ranks = np.empty(len(codes), dtype=np.intp)
    ranks[order] = np.arange(len(codes)) - np.repeat(starts, np.diff(starts, append=len(codes)))
    return ranks


def stratified_draw(
    priority_sample: PrioritySample, codes: Array, cluster_rows: Array, size: int
) -> tuple[Array, Array]:
    """Draw up to `size` random rows by cluster, and return their positions and chances.

    Up to half are shared equally among the clusters, the rest in proportion to their weights.
    A larger draw contains every smaller one.

    `codes` gives each sampled row's cluster, and `cluster_rows` each cluster's rows in the table.
    """
    block = priority_sample.block
    clusters = len(cluster_rows)
    ranks = ranks_within(codes)
    known = (block.priorities < priority_sample.cutoff) | (ranks < priority_sample.per_cluster)
    available = np.bincount(codes[known], minlength=clusters)
    # A cluster's first row left out sets the chances of those drawn (Duffield et al., 2007).
    is_partial = available < cluster_rows
    usable = np.flatnonzero(ranks < (available - is_partial)[codes])
    # Each cluster's first two rows come first. After that, a row's turn comes by its place in the
    # whole sample or by its rank in its cluster, whichever is sooner.
    turn = np.where(ranks < 2, ranks - 2, np.minimum(np.arange(block.rows), ranks * clusters))
    drawn = np.sort(usable[np.argsort(turn[usable], kind="stable")[:size]])
    left_out = ranks == np.bincount(codes[drawn], minlength=clusters)[codes]
    thresholds = np.full(clusters, np.inf)
    thresholds[codes[left_out]] = block.priorities[left_out]
    return drawn, np.minimum(1, block.weights[drawn] * thresholds[codes[drawn]])


def pooled_draw(
    priority_sample: PrioritySample, size: int, boosts: Array | float = 1.0
) -> tuple[Array, Array]:
    """Draw up to `size` random rows whatever their clusters, with their chances of being drawn.

    The rows are returned as positions in the priority sample. A row's chance follows its weight
    times its entry in `boosts`. A larger draw contains every smaller one.
    """
    block, cutoff, _ = priority_sample
    boosts = np.broadcast_to(boosts, block.rows)
    held = np.flatnonzero(block.priorities < cutoff)
    turns = block.priorities[held] / boosts[held]
    order = np.argsort(turns, kind="stable")
    drawn = np.sort(held[order[:size]])
    threshold = turns[order[size]] if size < len(held) else np.inf
    limits = np.minimum(threshold * boosts[drawn], cutoff)
    return drawn, np.minimum(1, block.weights[drawn] * limits)
