"""A pass after the first, which measures the rows against the centroids and against queries.

A query is a sampled row whose silhouette is computed from its distances to all rows.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from spark_clustereval.definitions import DISTANCES
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.nearest_clusters import (
    NearestClusters,
    NearestCounter,
    merged,
)
from spark_clustereval.worker.geometry.pair_sums import Pairs, PairSums
from spark_clustereval.worker.rows.blocks import Block, enlarged

# A row is remote if its squared distance to its centroid is this many times its cluster's mean.
_REMOTE = 16
# The queries meet each cluster of a block once, however many rows of it the block has.
_CODED_VALUES = 2**22


class Wanted(NamedTuple):
    """Says which sums against the centroids a pass gathers."""

    # Whether to measure every row's distance to its own centroid.
    spreads: bool = False
    # Whether to score every row against the centroids, and to note which is the nearest.
    every_row: bool = False
    neighbours: bool = False
    # If not 0, about so many rows are drawn and scored against the centroids.
    drawn: float = 0.0

    def together_with(self, other: Wanted) -> Wanted:
        """Return what a pass must gather to serve both requests."""
        return Wanted._make(map(max, self, other))


class DistanceSumsPlan(NamedTuple):
    """What every task of the pass needs to know.

    `moments` has an entry for each clustering, on the unit sphere under cosine. `raw_moments` are
    then those of the unscaled rows, if they are needed, and are otherwise empty.
    """

    distance: str
    moments: list[Moments]
    raw_moments: list[Moments]
    wanted: Wanted = Wanted()
    # Whether a control variate or a sample may be computed in float32.
    rounds_estimates: bool = False
    # Whether the distances from the queries may be, too.
    rounds_queries: bool = False
    # The rows that are scored against all rows, and the clusters that each is compared with.
    queries: Array | None = None
    pairs: Pairs | None = None

    @property
    def needs_every_row(self) -> bool:
        return self.wanted.spreads or self.wanted.every_row or self.pairs is not None

    def rates(self) -> Array:
        """Return, for each cluster, the chance that a row of weight 1 is drawn."""
        rates = []
        for clustering in self.moments:
            boosts = clustering.boosts
            rates.append(boosts / (boosts @ clustering.weights))
        return self.wanted.drawn * np.concatenate(rates)


class DistanceSums(NamedTuple):
    """Weighted sums, whose last axis is the clusters. A part that was not asked for is empty."""

    rows: Array
    # Two sums: of the distances to the centroid, and of the remote rows.
    spreads: Array
    # Two sums: of the centroid-based silhouettes, and of the rows for which that is negative.
    every_row: Array
    neighbours: NearestClusters
    # Six rows, over the rows that were drawn, with c the centroid-based silhouette and w what a
    # row stands for: 1, w, w c, and (1 - chance) w² times 1, c and c².
    drawn: Array
    # One sum for each of the plan's pairs.
    distances: Array

    def merged(self, other: DistanceSums) -> DistanceSums:
        return DistanceSums(
            self.rows + other.rows,
            self.spreads + other.spreads,
            self.every_row + other.every_row,
            merged([self.neighbours, other.neighbours]),
            self.drawn + other.drawn,
            self.distances + other.distances,
        )


def sum_distances(blocks: Iterable[Block], plan: DistanceSumsPlan) -> DistanceSums:
    """Return one partition's sums of distances and of centroid-based silhouettes.

    `plan.wanted` chooses the sums against the centroids, which are kept by cluster. `plan.pairs`
    asks for the total distance from a sampled row to all rows of a cluster. If a row's cluster was
    not seen in the first pass, the row counts become NaN, which tells the driver that the input has
    changed.
    """
    wanted = plan.wanted
    exact = Centroids(plan.moments)
    rounded = Centroids(plan.moments, float32=True) if plan.rounds_estimates else exact
    # For a closed form, the scores of every row are the exact result.
    of_every_row = exact if DISTANCES[plan.distance].closed_form else rounded
    raw = Centroids(plan.raw_moments) if plan.raw_moments else exact
    paired = None
    if plan.pairs is not None:
        paired = PairSums(plan.pairs, plan.queries, plan.distance, plan.rounds_queries)
    rates = plan.rates()
    nearest = NearestCounter(exact.count)
    sums = DistanceSums(
        np.zeros(exact.count),
        np.zeros((2 if wanted.spreads else 0, exact.count)),
        np.zeros((2 if wanted.every_row else 0, exact.count)),
        nearest.counted(),
        np.zeros((6 if wanted.drawn else 0, exact.count)),
        paired.sums if paired else np.zeros(0),
    )
    if not DISTANCES[plan.distance].has_centroids:
        blocks = enlarged(blocks, _CODED_VALUES)
    for block in blocks:
        if plan.pairs is not None:
            block = block.grouped()
        codes = exact.codes_of(block)
        if (codes < 0).any():
            # The input changed since the first pass. The row counts tell the driver.
            sums.rows[:] = np.nan
            continue
        sums.rows[:] += np.bincount(codes.ravel(), minlength=exact.count)
        if wanted.spreads:
            squares = raw.own_squares(block.coordinates, codes)
            remote = squares > _REMOTE * raw.variances[codes]
            _add(sums.spreads, codes, np.sqrt(squares) * block.weights, remote * block.weights)
        if wanted.every_row:
            which = np.empty(codes.shape, dtype=np.intp) if wanted.neighbours else None
            points = points_for(block, plan.distance)
            values = of_every_row.silhouettes(points, codes, plan.distance, which)
            _add(sums.every_row, codes, values * block.weights, (values < 0) * block.weights)
            if which is not None:
                nearest.add(codes[0], which[0], block.weights)
        if wanted.drawn:
            _add_drawn(sums.drawn, block, codes, rounded, rates, plan.distance)
        if paired:
            paired.add(block, codes)
    return sums._replace(neighbours=nearest.counted())


def _add(totals: Array, codes: Array, *terms: Array) -> None:
    """Add each of `terms`, by cluster, to its row of `totals`. A term has the shape of `codes`."""
    for total, values in zip(totals, terms, strict=True):
        total += np.bincount(codes.ravel(), values.ravel(), len(total))


def points_for(block: Block, distance: str) -> Array:
    """Return the points that are compared with centroids: under cosine, scaled to length 1."""
    return (block.on_unit_sphere() if distance == "cosine" else block).coordinates


def _add_drawn(
    totals: Array, block: Block, codes: Array, centroids: Centroids, rates: Array, distance: str
) -> None:
    """Sample a block's rows at random, and add their centroid-based silhouettes to `totals`.

    `totals` has the layout of `DistanceSums.drawn`. A row's chance is its weight times its
    cluster's entry in `rates`.
    """
    drawn = block.priorities < rates[codes]
    rows = np.flatnonzero(drawn.any(axis=0))
    if not len(rows):
        return
    block = block.take(rows)
    codes = codes[:, rows]
    drawn = drawn[:, rows]
    values = centroids.silhouettes(points_for(block, distance), codes, distance)
    chances = np.minimum(1, rates[codes] * block.weights)
    weights = drawn * block.weights / chances
    squared = (1 - chances) * weights**2
    terms = (drawn, weights, weights * values, squared, squared * values, squared * values**2)
    _add(totals, codes, *terms)
