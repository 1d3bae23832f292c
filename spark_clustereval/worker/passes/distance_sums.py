"""A later pass: the rows against the centroids, and against the sampled rows."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from spark_clustereval.registry import DISTANCES
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.pair_sums import Pairs, PairSums
from spark_clustereval.worker.rows.blocks import Block, enlarged

# A row is remote if its squared distance to its centroid is this many times its cluster's mean.
_REMOTE = 16
# The queries meet each cluster of a block once, however many rows of it the block has.
_CODED_VALUES = 2**22


class DistanceSumsPlan(NamedTuple):
    """Says which sums one pass gathers. Each part is optional."""

    distance: str
    moments: list[Moments]
    raw_moments: list[Moments]
    # Whether distances to sampled rows may be taken in float32.
    float32: bool = False
    # Whether to measure every row's distance to its own centroid.
    spreads: bool = False
    # Whether to score every row against the centroids, and to note which is the nearest.
    every_row: bool = False
    neighbours: bool = False
    # For each cluster, the chance that a row of weight 1 is scored against the centroids.
    rates: Array | None = None
    # The rows that are scored against all rows, and the clusters that each is compared with.
    queries: Array | None = None
    pairs: Pairs | None = None

    @property
    def needs_every_row(self) -> bool:
        return self.spreads or self.every_row or self.pairs is not None


class DistanceSums(NamedTuple):
    """Holds weighted sums for each cluster. A part that was not asked for is empty."""

    rows: Array
    # Two rows: the distance to the own centroid, and "it is remote".
    spreads: Array
    # Two rows: the centroid-based silhouette, and "it is negative".
    every_row: Array
    # The weight of the rows for each pair of own and nearest cluster, as own * clusters + nearest.
    neighbours: Counter[int]
    # Six rows, over the rows drawn at `rates`, with c the centroid-based silhouette and w what a
    # row stands for: 1, w, w c, and (1 - chance) w² times 1, c and c².
    drawn: Array
    # One sum for each of the plan's pairs.
    distances: Array

    def merged(self, other: DistanceSums) -> DistanceSums:
        return DistanceSums._make(map(operator.add, self, other))


def sum_distances(blocks: Iterable[Block], plan: DistanceSumsPlan) -> DistanceSums:
    exact = Centroids(plan.moments)
    rounded = Centroids(plan.moments, float32=True) if plan.float32 else exact
    raw = Centroids(plan.raw_moments) if plan.raw_moments else exact
    paired = plan.pairs and PairSums(plan.pairs, plan.queries, plan.distance, plan.float32)
    sums = DistanceSums(
        np.zeros(exact.count),
        np.zeros((2 * plan.spreads, exact.count)),
        np.zeros((2 * plan.every_row, exact.count)),
        Counter(),
        np.zeros((0 if plan.rates is None else 6, exact.count)),
        paired.sums if paired else np.zeros(0),
    )
    if not DISTANCES[plan.distance].has_centroids:
        blocks = enlarged(blocks, _CODED_VALUES)
    for block in blocks:
        block = block if plan.pairs is None else block.grouped()
        codes = exact.codes_of(block)
        if (codes < 0).any():
            # The input changed since the first pass. The row counts tell the driver.
            sums.rows[:] = np.nan
            continue
        sums.rows[:] += np.bincount(codes.ravel(), minlength=exact.count)
        if plan.spreads:
            squares = raw.own_squares(block.coordinates, codes)
            remote = squares > _REMOTE * raw.variances[codes]
            _add(sums.spreads, codes, np.sqrt(squares) * block.weights, remote * block.weights)
        if plan.every_row:
            _add_every_row(sums, block, codes, exact, plan)
        if plan.rates is not None:
            _add_drawn(sums.drawn, block, codes, rounded, plan.rates, plan.distance)
        if paired:
            paired.add(block, codes)
    return sums


def _add(totals: Array, codes: Array, *terms: Array) -> None:
    for total, values in zip(totals, terms, strict=True):
        total += np.bincount(codes.ravel(), values.ravel(), len(total))


def points_for(block: Block, distance: str) -> Array:
    return (block.on_unit_sphere() if distance == "cosine" else block).coordinates


def _add_every_row(
    sums: DistanceSums, block: Block, codes: Array, centroids: Centroids, plan: DistanceSumsPlan
) -> None:
    nearest = np.empty(codes.shape, dtype=np.intp) if plan.neighbours else None
    values = centroids.silhouettes(points_for(block, plan.distance), codes, plan.distance, nearest)
    _add(sums.every_row, codes, values * block.weights, (values < 0) * block.weights)
    if nearest is not None:
        pairs, where = np.unique(codes[0] * centroids.count + nearest[0], return_inverse=True)
        totals = np.bincount(where, block.weights).tolist()
        sums.neighbours.update(dict(zip(pairs.tolist(), totals, strict=True)))


def _add_drawn(
    totals: Array, block: Block, codes: Array, centroids: Centroids, rates: Array, distance: str
) -> None:
    drawn = block.priorities < rates[codes]
    rows = np.flatnonzero(drawn.any(axis=0))
    if not len(rows):
        return
    block, codes, drawn = block.take(rows), codes[:, rows], drawn[:, rows]
    values = centroids.silhouettes(points_for(block, distance), codes, distance)
    chances = np.minimum(1, rates[codes] * block.weights)
    weights = drawn * block.weights / chances
    squared = (1 - chances) * weights**2
    terms = (drawn, weights, weights * values, squared, squared * values, squared * values**2)
    _add(totals, codes, *terms)
