"""The seeded sample that the first pass keeps: the rows of lowest priority.

It holds every row under a cutoff, and each cluster's first few rows besides, so that no cluster is
too small to be seen. The partitions' samples merge into exactly the sample of the whole table.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, run_starts, stable_order
from spark_clustereval.worker.rows.blocks import Block, concatenate, stored_values

MAX_SAMPLE_VALUES = 2**22
# A stratum needs two rows for its variance, and a third to set their chances.
MIN_PER_CLUSTER = 3


class PrioritySample(NamedTuple):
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

    def admits(self, block: Block) -> Array:
        """Return a mask of the rows of a new block that could enter the sample."""
        limit = np.full(block.rows, self.cutoff)
        if self.per_cluster:
            held = self.block
            for keys, codes, new in zip(
                held.keys, held.codes, block.recoded(held.keys), strict=True
            ):
                # The spare slot at the end answers for clusters not seen before.
                cutoffs = np.full(len(keys) + 1, np.inf)
                last = ranks_within(codes) == self.per_cluster - 1
                cutoffs[codes[last]] = held.priorities[last]
                limit = np.maximum(limit, cutoffs[new])
        return block.priorities < limit


def keep_lowest(
    blocks: Sequence[Block], cutoff: float, capacity: int, per_cluster: int
) -> PrioritySample:
    block = concatenate(blocks)
    order = np.argsort(block.priorities)
    priorities = block.priorities[order]
    held = np.cumsum(stored_values(block.points)[order])
    room = min(capacity, int(np.searchsorted(held, MAX_SAMPLE_VALUES, side="right")))
    if room < block.rows:
        cutoff = min(cutoff, priorities[room])
    kept = priorities < cutoff
    for codes in block.codes if per_cluster else ():
        kept |= ranks_within(codes[order]) < per_cluster
    return PrioritySample(block.take(order[kept]).trimmed(), cutoff, per_cluster)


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
    """Draw up to `size` rows of the priority sample, and return their positions and chances.

    Up to half are shared equally among the clusters, the rest in proportion to their weights.
    A larger draw contains every smaller one.
    """
    block, clusters = priority_sample.block, len(cluster_rows)
    ranks = ranks_within(codes)
    known = (block.priorities < priority_sample.cutoff) | (ranks < priority_sample.per_cluster)
    available = np.bincount(codes[known], minlength=clusters)
    # A cluster's first row left out sets the chances of those drawn (Duffield et al., 2007).
    usable = np.flatnonzero(ranks < (available - (available < cluster_rows))[codes])
    turn = np.where(ranks < 2, ranks - 2, np.minimum(np.arange(block.rows), ranks * clusters))
    drawn = np.sort(usable[np.argsort(turn[usable], kind="stable")[:size]])
    left_out = ranks == np.bincount(codes[drawn], minlength=clusters)[codes]
    thresholds = np.full(clusters, np.inf)
    thresholds[codes[left_out]] = block.priorities[left_out]
    return drawn, np.minimum(1, block.weights[drawn] * thresholds[codes[drawn]])


def pooled_draw(
    priority_sample: PrioritySample, size: int, boosts: Array | float = 1.0
) -> tuple[Array, Array]:
    """Draw up to `size` rows whatever their clusters, and return their positions and chances.

    A row's chance follows its weight times its boost. A larger draw contains every smaller one.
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
