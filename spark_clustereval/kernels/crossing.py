"""The second pass: every row against the centroids, and against the sampled rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.kernels import moments as cluster_moments
from spark_clustereval.kernels.arrays import Array, Points
from spark_clustereval.kernels.blocks import Block, squared_norms
from spark_clustereval.kernels.distances import add_distance_sums, squared_tiles
from spark_clustereval.kernels.moments import Moments
from spark_clustereval.kernels.neighbours import from_squares, silhouettes


class CrossingPlan(NamedTuple):
    distance: str
    moments: list[Moments]
    raw_moments: list[Moments]
    # Whether to score every row against the centroids, which one pass of several does.
    every_row: bool
    # The sampled rows, and clusters by queries, which sums they need.
    queries: Points | None = None
    needed: Array | None = None


class Crossing(NamedTuple):
    """Sums for each cluster. The clusters of all clusterings are numbered in one sequence."""

    rows: Array
    # Of weight times proxy silhouette, times "that proxy is negative", times centroid distance.
    proxy: Array
    negative: Array
    spread: Array
    distances: Array

    def merged(self, other: Crossing) -> Crossing:
        return Crossing(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


def cluster_ranges(moments: Sequence[Moments]) -> list[slice]:
    ends = np.cumsum([len(each.keys) for each in moments])
    return [slice(end - len(each.keys), end) for end, each in zip(ends, moments, strict=True)]


def cross(blocks: Iterable[Block], plan: CrossingPlan) -> Crossing:
    ranges = cluster_ranges(plan.moments)
    clusters = ranges[-1].stop
    sampled = 0 if plan.needed is None else plan.needed.shape[1]
    sums = Crossing(*np.zeros((4, clusters)), np.zeros((clusters, sampled)))  # type: ignore[call-arg]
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
            proxy, squares = proxies(block.points, own, plan.moments, plan.distance)
            for index, each in enumerate(plan.raw_moments):
                squares[index] = squared_norms(raw.points - each.centroids[own[index]])
            for total, values in zip(sums[1:4], (proxy, proxy < 0, np.sqrt(squares)), strict=True):
                total += np.bincount(codes.ravel(), (values * block.weights).ravel(), clusters)
    return sums


def proxies(
    points: Points, own: Array, moments: Sequence[Moments], distance: str
) -> tuple[Array, Array]:
    """Clusterings by rows: the silhouette from moments, and the squared centroid distance."""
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
    proxy = silhouettes(
        from_squares((squares + variances[codes]).ravel(), distance),
        from_squares(nearest.ravel(), distance),
        everything.sizes[codes.ravel()],
    )
    return proxy.reshape(own.shape), squares
