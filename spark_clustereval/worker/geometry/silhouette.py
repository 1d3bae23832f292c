"""A row's mean distance to its own cluster and to the nearest other, and so its silhouette.

With m = |x - centroid|² and v the cluster's variance, the mean squared distance from x to the
cluster is m + v. That is exact for "sqeuclidean" and, halved on the unit sphere, for "cosine".
The mean Euclidean distance lies between sqrt(m) and sqrt(m + v), by Jensen's inequality.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spark_clustereval.definitions import DISTANCES
from spark_clustereval.worker.arrays import Array, Points, slices
from spark_clustereval.worker.geometry.distances import References, in_chunks, squared_tiles
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.pair_sums import PairSums, pairs_of
from spark_clustereval.worker.rows.blocks import Block, is_sparse, positions

CLOSED_FORMS = tuple(name for name, distance in DISTANCES.items() if distance.closed_form)


class Neighbours(NamedTuple):
    # The mean distance to the row's own cluster, itself included; and that cluster's size.
    own: Array
    sizes: Array
    separation: Array
    nearest: Array

    @property
    def compactness(self) -> Array:
        return _without_self(self.own, self.sizes)

    @property
    def silhouette(self) -> Array:
        return silhouettes(self.own, self.separation, self.sizes)

    def merged(self, other: Neighbours) -> Neighbours:
        """Combine two results for the same rows, each found among different clusters."""
        closer = (other.separation < self.separation) | (
            (other.separation == self.separation) & (other.nearest < self.nearest)
        )
        return Neighbours(
            self.own + other.own,
            self.sizes + other.sizes,
            np.minimum(self.separation, other.separation),
            np.where(closer, other.nearest, self.nearest),
        )


def _without_self(own: Array, sizes: Array) -> Array:
    return own * np.divide(sizes, sizes - 1, out=np.zeros(len(sizes)), where=sizes > 1)


def silhouettes(own: Array, separation: Array, sizes: Array) -> Array:
    compactness = _without_self(own, sizes)
    larger = np.maximum(compactness, separation)
    defined = (sizes > 1) & (larger > 0) & np.isfinite(larger)
    return np.divide(separation - compactness, larger, out=np.zeros(len(own)), where=defined)


def from_squares(squares: Array, distance: str) -> Array:
    """Convert mean squared distances to mean distances.

    This is exact for the closed forms. Otherwise it is the approximation that the centroid-based
    silhouette uses.
    """
    if distance == "cosine":
        # What is left between rows of one direction is the rounding of their normalisation.
        return np.where(squares > 1e-28, squares / 2, 0)
    return squares if distance == "sqeuclidean" else np.sqrt(squares)


def candidates(
    moments: Moments, points: Points, own: Array, distance: str, best: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield pairs of a cluster and a row: each row's own cluster, and its possible nearest ones.

    The rows come in order. `own` is -1 for a row whose cluster is not among these, and `best` is
    its separation so far.
    """
    count = len(moments.keys)
    variances = moments.variances[:, None]
    if distance == "manhattan" or not DISTANCES[distance].has_centroids:
        for part in slices(len(own), 2**18 // count):
            rows, clusters = np.divmod(np.arange(part.start * count, part.stop * count), count)
            yield clusters, rows
        return
    chunks = [] if is_sparse(points) or count < 4096 else in_chunks(moments.centroids)
    if chunks[1:]:
        for part in slices(len(own), 64):
            clusters, rows = _in_reach(chunks, variances, points[part], own[part], best[part] ** 2)
            yield clusters, rows + part.start
        return
    for part, lower in squared_tiles(moments.centroids, points):
        home = _home(own[part])
        lower[home] = np.inf
        upper = np.minimum((lower + variances).min(axis=0), best[part] ** 2)
        lower[home] = 0
        rows, clusters = np.divmod(np.flatnonzero((lower <= upper * (1 + 1e-8)).T), count)
        yield clusters, rows + part.start


def _in_reach(
    chunks: list[tuple[slice, References]],
    variances: Array,
    points: Array,
    own: Array,
    upper: Array,
) -> tuple[Array, Array]:
    """Return the candidates of a few rows, from a chunk of the clusters at a time."""
    rows = np.flatnonzero(own >= 0)
    found = [(own[rows], rows, np.zeros(len(rows)))]
    for span, references in chunks:
        for part, lower in references.squared_tiles(points):
            lower[_home(np.where(own[part] < span.stop, own[part] - span.start, -1))] = np.inf
            # The bound so far rules out the whole chunk for most rows.
            rows = np.flatnonzero(lower.min(axis=0) <= upper[part] * (1 + 1e-8))
            lower = lower[:, rows]
            rows = rows + part.start
            upper[rows] = np.minimum(upper[rows], (lower + variances[span]).min(axis=0))
            near, where = np.nonzero((lower <= upper[rows] * (1 + 1e-8)) & (lower < np.inf))
            found.append((near + span.start, rows[where], lower[near, where]))
    clusters, rows, lower = map(np.concatenate, zip(*found, strict=True))
    kept = np.flatnonzero(lower <= upper[rows] * (1 + 1e-8))
    kept = kept[np.lexsort((clusters[kept], rows[kept]))]
    return clusters[kept], rows[kept]


def joined(found: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    clusters, rows = zip(*found, strict=True)
    return np.concatenate(clusters), np.concatenate(rows)


def _home(own: Array) -> tuple[Array, Array]:
    rows = np.flatnonzero(own >= 0)
    return own[rows], rows


def from_means(means: Array, own: Array) -> tuple[Array, Array, Array]:
    """Return each row's mean distance to its own cluster and the nearest, and which that is.

    `means` is a clusters-by-rows matrix of mean distances. It is altered in place.
    """
    home = _home(own)
    to_own = np.zeros(len(own))
    to_own[home[1]] = means[home]
    means[home] = np.inf
    nearest = means.argmin(axis=0)
    return to_own, means[nearest, np.arange(len(own))], nearest


def from_pair_means(
    means: Array, clusters: Array, rows: Array, own: Array
) -> tuple[Array, Array, Array]:
    """Return the same as `from_means`, from the means of some pairs of a cluster and a row."""
    home = clusters == own[rows]
    to_own = np.zeros(len(own))
    separation = np.full(len(own), np.inf)
    to_own[rows[home]] = means[home]
    means = np.where(home, np.inf, means)
    np.minimum.at(separation, rows, means)
    closest = means == separation[rows]
    nearest = np.full(len(own), clusters.max())
    np.minimum.at(nearest, rows[closest], clusters[closest])
    return to_own, separation, nearest


def search(
    queries: Block, cluster_groups: Iterable[tuple[Moments, Iterable[Block]]], distance: str
) -> Neighbours:
    """Find each query row's mean distance to its own cluster and to the nearest other.

    The clusters arrive one group at a time, as their moments and their rows. Memory grows with the
    queries and one group, never with the number of clusters.
    """
    count = queries.rows
    index = {key: code for code, key in enumerate(queries.keys[0])}
    found = Neighbours(
        np.zeros(count), np.zeros(count), np.full(count, np.inf), np.full(count, "", dtype=object)
    )
    for moments, blocks in cluster_groups:
        # One spare slot takes the clusters that no query belongs to.
        place = np.full(len(index) + 1, -1)
        place[[index.get(key, -1) for key in moments.keys]] = np.arange(len(moments.keys))
        own = place[queries.codes[0]]
        if distance in CLOSED_FORMS:
            _visit_closed(found, queries.points, own, moments, distance)
        else:
            _visit_rows(found, queries.points, own, moments, blocks, distance)
        found.sizes[own >= 0] = moments.sizes[own[own >= 0]]
    return found


def _visit_closed(
    found: Neighbours, points: Points, own: Array, moments: Moments, distance: str
) -> None:
    variances = moments.variances[:, None]
    keys = np.array(moments.keys, dtype=object)
    for part, tile in squared_tiles(moments.centroids, points):
        tile += variances
        active = np.flatnonzero(
            (own[part] >= 0) | (from_squares(tile.min(axis=0), distance) <= found.separation[part])
        )
        rows = active + part.start
        _record(found, rows, keys, *from_means(from_squares(tile[:, active], distance), own[rows]))


def _visit_rows(
    found: Neighbours,
    points: Points,
    own: Array,
    moments: Moments,
    blocks: Iterable[Block],
    distance: str,
) -> None:
    clusters, rows = joined(candidates(moments, points, own, distance, found.separation))
    if not len(rows):
        return
    first = np.diff(rows, prepend=-1) > 0
    pairs = pairs_of(clusters, np.cumsum(first) - 1, len(moments.keys))
    rows = rows[first]
    sums = PairSums(pairs, points[rows], distance)
    for block in blocks:
        sums.add(block, positions(block.keys[0], moments.keys)[block.codes])
    clusters = pairs.clusters
    keys = np.array(moments.keys, dtype=object)
    means = sums.sums / moments.weights[clusters]
    _record(found, rows, keys, *from_pair_means(means, clusters, pairs.queries, own[rows]))


def _record(
    found: Neighbours, rows: Array, keys: Array, to_own: Array, separation: Array, nearest: Array
) -> None:
    seen = Neighbours(to_own, np.zeros(len(rows)), separation, keys[nearest])
    merged = Neighbours(*(field[rows] for field in found)).merged(seen)
    for field, values in zip(found, merged, strict=True):
        field[rows] = values
