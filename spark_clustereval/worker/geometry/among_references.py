"""Estimating every row's silhouette from a weighted sample of each cluster, its references.

Let d be the Euclidean distance from a row to a member of a cluster, and q the mean of d². The
cluster's moments give q exactly. So the references need only tell by what factor the mean of d
falls short of sqrt(q), and that factor varies far less than d does. To first order, E[d] = sqrt(q)
- E[(d - sqrt(q))²] / (2 sqrt(q)). Unlike this difference, the factor stays between 0 and 1 where an
outlier inflates q.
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
from spark_clustereval.worker.sampling.references import ClusterSamples

# A row is measured against the other clusters that seem nearest: the first few unless they are out
# of reach, and the rest of a shortlist if they seem nearer than the first turned out to be.
_FIRST_FEW = 3
_SHORTLIST = 16
# `search` lists every pair of a row and a cluster that it is given at once.
_PAIRS_AT_ONCE = 2**21

SampledClusters = tuple[Moments, ClusterSamples]


class _Shortlist(NamedTuple):
    """The other clusters that seem nearest to each row, the nearest first.

    The first three arrays have the shape (rows, listed clusters).
    """

    clusters: Array
    # The squared distances to their centroids, and a guess of the mean distances to their rows.
    squares: Array
    guesses: Array
    # The squared distance to the row's own centroid, if that is among these clusters.
    own_squares: Array


def estimate(queries: Block, parts: Iterable[SampledClusters], distance: str) -> Neighbours:
    """Estimate each query row's mean distances to its cluster and to the nearest other cluster.

    Each of `parts` holds the moments of some clusters, and a weighted sample of each. Only the
    Euclidean distance is corrected by the moments; the others take plain means over the samples.
    """
    if distance != "euclidean":
        return measure(queries, parts, distance)
    neighbours = search(queries, (), distance)
    for moments, samples in parts:
        neighbours = neighbours.merged(_among(queries, moments, samples, neighbours.separation))
    return neighbours


def measure(queries: Block, parts: Iterable[SampledClusters], distance: str) -> Neighbours:
    """Return each query row's mean distances to its cluster and to the nearest other cluster.

    The means are over the weighted samples in `parts`, with no correction. They are exact if the
    samples hold every row of the table.
    """

    def pieces() -> Iterator[tuple[Moments, list[Block]]]:
        for moments, samples in parts:
            bounds = samples.bounds
            for span in slices(len(moments.keys), _PAIRS_AT_ONCE // queries.rows):
                some_moments = moments.take(np.arange(span.start, span.stop))
                rows = slice(bounds[span.start], bounds[span.stop])
                codes = np.repeat(np.arange(len(some_moments.keys)), samples.counts[span])
                block = Block(
                    keys=[some_moments.keys],
                    codes=codes[None],
                    points=samples.points[rows],
                    weights=samples.weights[rows],
                    priorities=np.zeros(len(codes)),
                    coded=samples.coded,
                )
                yield some_moments, [block]

    return search(queries, pieces(), distance)


def _among(queries: Block, moments: Moments, samples: ClusterSamples, best: Array) -> Neighbours:
    """Estimate the queries' mean Euclidean distances to the clusters of `moments`.

    `best` is each query's separation among the clusters seen before. A cluster that is sure to be
    farther is not measured.
    """
    own_codes = queries.recoded([moments.keys])[0]
    shortlist = _shortlist(queries, own_codes, moments, samples.spreads)
    variances = moments.variances
    means = np.full(shortlist.clusters.shape, np.inf)

    def visit(is_wanted: Array) -> None:
        """Fill `means` where the mask, of the shape (rows, listed clusters), is true."""
        rows, ranks = np.nonzero(is_wanted & np.isfinite(shortlist.guesses))
        clusters = shortlist.clusters[rows, ranks]
        roots = np.sqrt(shortlist.squares[rows, ranks] + variances[clusters])
        factors = _factors(queries, rows, clusters, moments, samples, are_members=False)
        means[rows, ranks] = roots * factors

    rank = np.arange(shortlist.clusters.shape[1])
    # No mean distance is less than the distance to the centroid.
    least = np.sqrt(shortlist.squares)
    visit((rank == 0) & (least <= best[:, None]))
    so_far = np.minimum(best, means[:, 0])[:, None]
    visit((rank > 0) & (np.where(rank < _FIRST_FEW, least, shortlist.guesses) < so_far))

    members = np.flatnonzero(own_codes >= 0)
    member_codes = own_codes[members]
    roots = np.sqrt(shortlist.own_squares[members] + variances[member_codes])
    to_own = np.zeros(queries.rows)
    factors = _factors(queries, members, member_codes, moments, samples, are_members=True)
    to_own[members] = roots * factors
    nearest = shortlist.clusters[np.arange(queries.rows), means.argmin(axis=1)]
    sizes = np.where(own_codes >= 0, moments.sizes[own_codes], 0)
    return Neighbours(to_own, sizes, means.min(axis=1), np.array(moments.keys, object)[nearest])


def _shortlist(queries: Block, own_codes: Array, moments: Moments, spreads: Array) -> _Shortlist:
    """List for each query row the `_SHORTLIST` other clusters that seem nearest.

    Clusters are ranked as if each row lay at its cluster's mean distance from the centroid, which
    `spreads` gives. Ranking by the variance would hide a near cluster that has one far outlier.
    `own_codes` is the position of each query's cluster in `moments`, or -1.
    """
    length = min(_SHORTLIST, len(moments.keys))
    clusters = np.empty((queries.rows, length), np.intp)
    squares = np.empty(clusters.shape)
    own_squares = np.empty(queries.rows)
    for part, tile in squared_tiles(moments.centroids, queries.points):
        members = np.flatnonzero(own_codes[part] >= 0)
        own_cells = (own_codes[part][members], members)
        own_squares[part][members] = tile[own_cells]
        tile[own_cells] = np.inf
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
    """Return the mean distance divided by the root mean squared distance, for each pair.

    Pair i is the query `rows[i]` and the cluster `clusters[i]`. `are_members` tells whether the
    queries belong to the clusters that they are paired with.
    """
    sums = np.zeros(len(rows))
    squares = np.zeros(len(rows))
    borrowed = np.zeros(len(rows))
    is_reference = np.zeros(len(rows), bool)
    bounds = samples.bounds
    order = stable_order(clusters)
    for pairs in np.split(order, run_starts(clusters[order]))[1:]:
        cluster = clusters[pairs[0]]
        span = slice(bounds[cluster], bounds[cluster + 1])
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
    other_weights = np.maximum(0, totals - are_members)
    represented = np.maximum(0, np.where(is_reference, other_weights - borrowed, totals))
    factors = quotient(sums, np.sqrt(squares) * np.sqrt(represented), 1)
    return factors * np.sqrt(other_weights / totals)
