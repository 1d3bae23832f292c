"""Drawing a few weighted rows of each large cluster, to stand for all its rows.

The drawn rows are called references, and a cluster's quota is how many it should get.
`draw_references` chooses them in each partition, `merge_references` joins the partitions, and
`weigh_references` gives the weights.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, quotient, stable_order
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import Block, concatenate, stack
from spark_clustereval.worker.rows.cluster_groups import ClusterGroup, centroid_distances


class ClusterSamples(NamedTuple):
    """Holds a weighted random sample of each of some clusters, in the order of their moments."""

    # For each cluster, its number of references, and its rows' mean distance to the centroid.
    counts: Array
    spreads: Array
    points: Points
    # For each reference, the weight that it stands for, and the part of it that is of other rows.
    weights: Array
    borrowed: Array
    coded: bool

    @property
    def bounds(self) -> Array:
        """Where each cluster's references begin, and where the last cluster's end."""
        return np.append(0, np.cumsum(self.counts))


def chain_samples(parts: Sequence[ClusterSamples]) -> ClusterSamples:
    """List the clusters of all parts one after the other."""
    return ClusterSamples(
        np.concatenate([part.counts for part in parts]),
        np.concatenate([part.spreads for part in parts]),
        stack([part.points for part in parts]),
        np.concatenate([part.weights for part in parts]),
        np.concatenate([part.borrowed for part in parts]),
        parts[0].coded,
    )


def references_of_group(group: ClusterGroup, quotas: Array | int) -> ClusterSamples:
    """Draw about `quotas` random rows of each cluster, weighted to stand for all its rows."""
    blocks = draw_references(group.blocks(), group.moments, quotas)
    return weigh_references(blocks, group.moments, quotas)


def draw_references(blocks: Iterable[Block], moments: Moments, quotas: Array | int) -> list[Block]:
    """Draw about `quotas` random rows of each cluster, with a greater chance for outliers.

    The result is a list of one block, or is empty if there were no blocks. Each row is drawn
    independently of the others, so each partition can be drawn from separately.
    """
    kept = []
    for block in blocks:
        known = _among(block, moments)
        chances = _chances(known, moments, quotas)
        kept.append(known.take(known.priorities * known.weights <= chances).trimmed())
    return merge_references(kept, [])


def merge_references(first: list[Block], second: list[Block]) -> list[Block]:
    """Join two results of `draw_references`. Each is one block, or none if there were no rows."""
    return [concatenate(first + second)] if first or second else []


def weigh_references(
    blocks: Sequence[Block], moments: Moments, quotas: Array | int
) -> ClusterSamples:
    """Weigh the rows from `draw_references`, so that each cluster's add up to its whole weight."""
    block = _among(concatenate(blocks), moments)
    block = block.take(stable_order(block.codes[0]))
    codes = block.codes[0]
    chances = _chances(block, moments, quotas)

    def by_cluster(values: Array) -> Array:
        return np.bincount(codes, values, len(moments.keys))

    # A row that was sure to be drawn stands for itself alone, unless no other row was drawn.
    is_scaled = (chances < 1) | (by_cluster(chances < 1) == 0)[codes]
    weights = block.weights / chances
    rest = moments.weights - by_cluster(weights * ~is_scaled)
    weights *= np.where(is_scaled, quotient(rest, by_cluster(weights * is_scaled), 1)[codes], 1)
    radii = centroid_distances(block, moments)
    squares = by_cluster(weights * radii**2)
    ratios = quotient(by_cluster(weights * radii), np.sqrt(squares * moments.weights), 1)
    return ClusterSamples(
        np.bincount(codes, minlength=len(moments.keys)),
        ratios * np.sqrt(moments.variances),
        block.points,
        weights,
        weights - block.weights,
        block.coded,
    )


def _among(block: Block, moments: Moments) -> Block:
    """Return the rows of these clusters, with codes that are positions among the moments."""
    codes = block.recoded([moments.keys])
    recoded = block._replace(keys=[moments.keys], codes=codes, tags=None)
    return recoded if (codes >= 0).all() else recoded.take(codes[0] >= 0)


def _chances(block: Block, moments: Moments, quotas: Array | int) -> Array:
    """Return each row's chance of being drawn, which is 1 if its cluster has at most `quotas` rows.

    Outliers add most to a mean distance, so half of a chance follows the row's squared distance
    from its centroid.
    """
    codes = block.codes[0]
    quota = np.broadcast_to(quotas, len(moments.keys))[codes]
    remoteness = quotient(centroid_distances(block, moments) ** 2, moments.variances[codes], 1)
    chances = quota * block.weights / moments.weights[codes] * (1 + remoteness) / 2
    return np.where(moments.rows[codes] <= quota, 1, np.minimum(1, chances))


def quotas_within(total: float, most: int, moments: Moments) -> Array:
    """Share `total` sampled rows among the clusters, with at most `most` for each.

    Half are shared equally. The rest follow the variances, which far outliers inflate.
    """
    wanted = np.minimum(moments.rows, most).astype(float)
    equal = _shared(total / 2, np.ones(len(wanted)), wanted)
    more = _shared(total - equal.sum(), moments.variances, wanted - equal)
    return np.where(more >= wanted - equal, wanted, equal + more)


def _shared(total: float, claims: Array, limits: Array) -> Array:
    """Share `total` in proportion to `claims`, with no share above its entry in `limits`.

    What a share cannot take goes to the others.
    """
    if limits.sum() <= total:
        return limits
    is_full = np.zeros(len(limits), bool)
    while True:
        rate = quotient(total - limits[is_full].sum(), claims[~is_full].sum(), 0)
        exceeds = ~is_full & (rate * claims > limits)
        if not exceeds.any():
            return np.where(is_full, limits, rate * claims)
        is_full |= exceeds
