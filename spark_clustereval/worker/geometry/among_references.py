"""Every row's silhouette, where weighted references stand for the clusters.

The moments give q, the exact mean squared distance from a row to a cluster. So the references need
only tell by what factor the mean Euclidean distance falls short of sqrt(q), which varies far less
than that distance does. To first order this is E[d] = sqrt(q) - E[(d - sqrt(q))²] / (2 sqrt(q)).
Unlike that difference, the factor stays between 0 and 1 where an outlier inflates q.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, quotient, run_starts, slices, stable_order
from spark_clustereval.worker.geometry.distances import squared_tiles
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import Neighbours, search
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.sampling.subsampling import ClusterSamples

# A row is measured against the other clusters that seem nearest: the first few unless they are out
# of reach, and the rest of a shortlist if they seem nearer than the first turned out to be.
_FIRST_FEW = 3
_SHORTLIST = 16
# `search` lists every pair of a row and a cluster that it is given at once.
_PAIRS_AT_ONCE = 2**21

SampledClusters = tuple[Moments, ClusterSamples]


class _Shortlist(NamedTuple):
    """Holds a line for each row, with the other clusters that seem nearest first."""

    clusters: Array
    # The squared distances to their centroids, and a guess of the mean distances to their rows.
    squares: Array
    guesses: Array
    # The squared distance to the row's own centroid, if that is among these clusters.
    own_squares: Array


def estimate(queries: Block, parts: Iterable[SampledClusters], distance: str) -> Neighbours:
    """Estimate what `search` finds, from the clusters of one part at a time."""
    if distance != "euclidean":
        return measure(queries, parts, distance)
    found = search(queries, (), distance)
    for moments, samples in parts:
        found = found.merged(_among(queries, moments, samples, found.separation))
    return found


def measure(queries: Block, parts: Iterable[SampledClusters], distance: str) -> Neighbours:
    """Take plain means over the references. They are exact where all rows are references."""

    def pieces() -> Iterator[tuple[Moments, list[Block]]]:
        for moments, samples in parts:
            bounds = samples.bounds
            for span in slices(len(moments.keys), _PAIRS_AT_ONCE // queries.rows):
                some = moments.take(np.arange(span.start, span.stop))
                rows = slice(bounds[span.start], bounds[span.stop])
                codes = np.repeat(np.arange(len(some.keys)), samples.counts[span])
                fields = (samples.points[rows], samples.weights[rows], np.zeros(len(codes)))
                yield some, [Block([some.keys], codes[None], *fields, coded=samples.coded)]

    return search(queries, pieces(), distance)


def _among(queries: Block, moments: Moments, samples: ClusterSamples, best: Array) -> Neighbours:
    """Compare the rows with these clusters. `best` is their separation from other clusters."""
    own = queries.recoded([moments.keys])[0]
    near = _shortlist(queries, own, moments, samples.spreads)
    variances = moments.variances
    means = np.full(near.clusters.shape, np.inf)

    def visit(is_wanted: Array) -> None:
        rows, ranks = np.nonzero(is_wanted & np.isfinite(near.guesses))
        clusters = near.clusters[rows, ranks]
        roots = np.sqrt(near.squares[rows, ranks] + variances[clusters])
        means[rows, ranks] = roots * _factors(queries, rows, clusters, moments, samples, False)

    rank = np.arange(near.clusters.shape[1])
    # No mean distance is less than the distance to the centroid.
    least = np.sqrt(near.squares)
    visit((rank == 0) & (least <= best[:, None]))
    so_far = np.minimum(best, means[:, 0])[:, None]
    visit((rank > 0) & (np.where(rank < _FIRST_FEW, least, near.guesses) < so_far))

    members = np.flatnonzero(own >= 0)
    homes = own[members]
    roots = np.sqrt(near.own_squares[members] + variances[homes])
    to_own = np.zeros(queries.rows)
    to_own[members] = roots * _factors(queries, members, homes, moments, samples, True)
    nearest = near.clusters[np.arange(queries.rows), means.argmin(axis=1)]
    sizes = np.where(own >= 0, moments.sizes[own], 0)
    return Neighbours(to_own, sizes, means.min(axis=1), np.array(moments.keys, object)[nearest])


def _shortlist(queries: Block, own: Array, moments: Moments, spreads: Array) -> _Shortlist:
    """Rank the clusters as if all rows of each lay at its mean distance from its centroid.

    The variance in place of that would hide a near cluster that has one far outlier.
    """
    length = min(_SHORTLIST, len(moments.keys))
    clusters = np.empty((queries.rows, length), np.intp)
    squares = np.empty(clusters.shape)
    own_squares = np.empty(queries.rows)
    for part, tile in squared_tiles(moments.centroids, queries.points):
        members = np.flatnonzero(own[part] >= 0)
        home = (own[part][members], members)
        own_squares[part][members] = tile[home]
        tile[home] = np.inf
        guesses = np.add(tile.T, spreads**2, order="C")
        listed = np.argpartition(guesses, length - 1, axis=1)[:, :length]
        order = np.take_along_axis(guesses, listed, 1).argsort(axis=1)
        clusters[part] = np.take_along_axis(listed, order, 1)
        squares[part] = np.take_along_axis(tile.T, clusters[part], 1)
    return _Shortlist(clusters, squares, np.sqrt(squares + spreads[clusters] ** 2), own_squares)


def _factors(
    queries: Block,
    rows: Array,
    clusters: Array,
    moments: Moments,
    samples: ClusterSamples,
    are_members: bool,
) -> Array:
    """Return, for pairs of a row and a cluster, the mean distance over the root mean square."""
    sums = np.zeros(len(rows))
    squares = np.zeros(len(rows))
    borrowed = np.zeros(len(rows))
    is_reference = np.zeros(len(rows), bool)
    bounds = samples.bounds
    order = stable_order(clusters)
    for pairs in np.split(order, run_starts(clusters[order]))[1:]:
        span = slice(*bounds[clusters[pairs[0]] :][:2])
        if span.start == span.stop:
            continue
        weights = samples.weights[span]
        for part, tile in squared_tiles(samples.points[span], queries.points[rows[pairs]]):
            if are_members:
                equal = np.flatnonzero(tile.min(axis=0) == 0)
                is_reference[pairs[part][equal]] = True
                borrowed[pairs[part][equal]] = samples.borrowed[span][tile[:, equal].argmin(axis=0)]
            squares[pairs[part]] = weights @ tile
            sums[pairs[part]] = weights @ np.sqrt(tile, out=tile)
    # A row's distance to itself is known to be 0. So the references stand only for the other rows
    # of its cluster, and one that is the row itself stands for none of them.
    totals = moments.weights[clusters]
    others = np.maximum(0, totals - are_members)
    standing = np.maximum(0, np.where(is_reference, others - borrowed, totals))
    factors = quotient(sums, np.sqrt(squares) * np.sqrt(standing), 1)
    return factors * np.sqrt(others / totals)
