"""The second pass: every row against the centroids, and against the sampled rows."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.geometry import moments as cluster_moments
from spark_clustereval.worker.geometry.distances import add_distance_sums, squared_tiles
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import from_squares, silhouettes
from spark_clustereval.worker.rows.blocks import Block, squared_norms


class DistanceSumsPlan(NamedTuple):
    distance: str
    moments: list[Moments]
    raw_moments: list[Moments]
    # Whether to score every row against the centroids, which one pass of several does.
    every_row: bool
    # The sampled rows, and clusters by queries, which sums they need.
    queries: Points | None = None
    needed: Array | None = None
    # Whether to find out which cluster is nearest to each row, which takes longer.
    neighbours: bool = False


class DistanceSums(NamedTuple):
    """Holds sums for each cluster. All clusterings' clusters are numbered in one sequence."""

    rows: Array
    # Of weight times the centroid-based silhouette, times "it is negative", and times the distance
    # to the own centroid.
    control: Array
    negative: Array
    spread: Array
    distances: Array
    # The weight of the rows for each pair of own and nearest cluster, as own * clusters + nearest.
    neighbours: Counter[int]

    def merged(self, other: DistanceSums) -> DistanceSums:
        return DistanceSums._make(map(operator.add, self, other))


def cluster_ranges(moments: Sequence[Moments]) -> list[slice]:
    ends = np.cumsum([len(each.keys) for each in moments])
    return [slice(end - len(each.keys), end) for end, each in zip(ends, moments, strict=True)]


def sum_distances(blocks: Iterable[Block], plan: DistanceSumsPlan) -> DistanceSums:
    ranges = cluster_ranges(plan.moments)
    clusters = ranges[-1].stop
    sampled = 0 if plan.needed is None else plan.needed.shape[1]
    sums = DistanceSums._make([*np.zeros((4, clusters)), np.zeros((clusters, sampled)), Counter()])
    offsets = np.array([[span.start] for span in ranges])
    for raw in blocks:
        raw = raw.grouped() if sampled else raw
        own = raw.recoded([each.keys for each in plan.moments])
        if (own < 0).any():
            # The input changed since the first pass. The row counts tell the driver.
            sums.rows[:] = np.nan
            continue
        codes = own + offsets
        sums.rows[:] += np.bincount(codes.ravel(), minlength=clusters)
        block = raw.on_unit_sphere() if plan.distance == "cosine" else raw
        if plan.needed is not None:
            add_distance_sums(
                sums.distances, plan.needed, plan.queries, block, codes, plan.distance
            )
        if plan.every_row:
            nearest = np.empty(own.shape, dtype=np.intp) if plan.neighbours else None
            control, squares = control_variates(
                block.points, own, plan.moments, plan.distance, nearest
            )
            if nearest is not None:
                pairs, where = np.unique(codes[0] * clusters + nearest[0], return_inverse=True)
                totals = np.bincount(where, block.weights).tolist()
                sums.neighbours.update(dict(zip(pairs.tolist(), totals, strict=True)))
            for index, each in enumerate(plan.raw_moments):
                squares[index] = squared_norms(raw.points - each.centroids[own[index]])
            for total, values in zip(
                sums[1:4], (control, control < 0, np.sqrt(squares)), strict=True
            ):
                total += np.bincount(codes.ravel(), (values * block.weights).ravel(), clusters)
    return sums


def control_variates(
    points: Points,
    own: Array,
    moments: Sequence[Moments],
    distance: str,
    which: Array | None = None,
) -> tuple[Array, Array]:
    """Return each row's centroid-based silhouette and squared centroid distance, by clustering.

    `which`, if given, is filled with the position of the nearest other cluster.
    """
    everything, ranges = cluster_moments.chain(moments), cluster_ranges(moments)
    codes = own + np.array([[span.start] for span in ranges])
    variances = everything.variances
    squares, nearest = np.empty(own.shape), np.empty(own.shape)
    for part, tile in squared_tiles(everything.centroids, points):
        home = (codes[:, part], np.arange(tile.shape[1]))
        squares[:, part] = tile[home]
        tile[home] = np.inf
        tile += variances[:, None]
        for index, span in enumerate(ranges):
            tile[span].min(axis=0, out=nearest[index, part])
            if which is not None:
                which[index, part] = tile[span].argmin(axis=0)
    control = silhouettes(
        from_squares((squares + variances[codes]).ravel(), distance),
        from_squares(nearest.ravel(), distance),
        everything.sizes[codes.ravel()],
    )
    return control.reshape(own.shape), squares
