"""A row's mean distance to its own cluster and to the nearest other, and so its silhouette.

Let x be a row, m its squared distance to a cluster's centroid, and v the cluster's variance. The
mean squared distance from x to the cluster's rows is m + v. That is exact for "sqeuclidean" and,
halved on the unit sphere, for "cosine": these two are the closed forms. The mean Euclidean distance
lies between sqrt(m) and sqrt(m + v), by Jensen's inequality. So most clusters can be ruled out as
the nearest without reading their rows.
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
    """For each row, its mean distances to its own cluster and to the nearest other cluster."""

    # The mean distance to the row's own cluster, itself included; and that cluster's size.
    own: Array
    sizes: Array
    # The mean distance to the nearest other cluster, and that cluster's key or code.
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


def _without_self(to_own: Array, sizes: Array) -> Array:
    """Turn mean distances to a whole cluster into means over the cluster's other rows."""
    return to_own * np.divide(sizes, sizes - 1, out=np.zeros(len(sizes)), where=sizes > 1)


def silhouettes(own: Array, separation: Array, sizes: Array) -> Array:
    """Return each row's silhouette, which is 0 for a singleton or if there is no other cluster.

    The arguments have a value for each row, and mean what the fields of `Neighbours` do.
    """
    compactness = _without_self(own, sizes)
    larger = np.maximum(compactness, separation)
    defined = (sizes > 1) & (larger > 0) & np.isfinite(larger)
    return np.divide(separation - compactness, larger, out=np.zeros(len(own)), where=defined)


def from_squares(squares: Array, distance: str) -> Array:
    """Convert mean squared Euclidean distances to mean distances under `distance`.

    This is exact for "sqeuclidean", and for "cosine" if the rows have length 1. Otherwise it takes
    the square root, which is the approximation that the centroid-based silhouette uses.
    """
    if distance == "cosine":
        # What is left between rows of one direction is the rounding of their normalisation.
        return np.where(squares > 1e-28, squares / 2, 0)
    return squares if distance == "sqeuclidean" else np.sqrt(squares)


def candidates(
    moments: Moments, points: Points, own: Array, distance: str, best: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield arrays of clusters and of rows, which list the pairs that must be measured.

    A row is paired with its cluster, and with each cluster that may be its nearest other one. The
    pairs come in the order of the rows. `own` is the position of each row's cluster in `moments`,
    or -1. `best` is each row's separation among the clusters seen before.
    """
    count = len(moments.keys)
    variances = moments.variances[:, None]
    if distance == "manhattan" or not DISTANCES[distance].has_centroids:
        for part in slices(len(own), 2**18 // count):
            rows, clusters = np.divmod(np.arange(part.start * count, part.stop * count), count)
            yield clusters, rows
        return
    chunks = [] if is_sparse(points) or count < 4096 else in_chunks(moments.centroids)
    if len(chunks) > 1:
        for part in slices(len(own), 64):
            clusters, rows = _in_reach(chunks, variances, points[part], own[part], best[part] ** 2)
            yield clusters, rows + part.start
        return
    for part, lower in squared_tiles(moments.centroids, points):
        own_cells = _own_cells(own[part])
        lower[own_cells] = np.inf
        upper = np.minimum((lower + variances).min(axis=0), best[part] ** 2)
        lower[own_cells] = 0
        rows, clusters = np.divmod(np.flatnonzero((lower <= upper * (1 + 1e-8)).T), count)
        yield clusters, rows + part.start


def _in_reach(
    chunks: list[tuple[slice, References]],
    variances: Array,
    points: Array,
    own: Array,
    upper: Array,
) -> tuple[Array, Array]:
    """Return (clusters, rows): each row paired with its cluster and each that may be nearest.

    The centroids are read one chunk at a time. `upper` bounds from above the square of each row's
    mean distance to its nearest other cluster, and is lowered in place.
    """
    rows = np.flatnonzero(own >= 0)
    pairs = [(own[rows], rows, np.zeros(len(rows)))]
    for span, references in chunks:
        for part, lower in references.squared_tiles(points):
            own_in_chunk = np.where(own[part] < span.stop, own[part] - span.start, -1)
            lower[_own_cells(own_in_chunk)] = np.inf
            # The bound so far rules out the whole chunk for most rows.
            rows = np.flatnonzero(lower.min(axis=0) <= upper[part] * (1 + 1e-8))
            lower = lower[:, rows]
            rows = rows + part.start
            upper[rows] = np.minimum(upper[rows], (lower + variances[span]).min(axis=0))
            near, columns = np.nonzero((lower <= upper[rows] * (1 + 1e-8)) & (lower < np.inf))
            pairs.append((near + span.start, rows[columns], lower[near, columns]))
    clusters, rows, lower = map(np.concatenate, zip(*pairs, strict=True))
    kept = np.flatnonzero(lower <= upper[rows] * (1 + 1e-8))
    kept = kept[np.lexsort((clusters[kept], rows[kept]))]
    return clusters[kept], rows[kept]


def joined(pairs: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Concatenate what `candidates` yields into one array of clusters and one of rows."""
    clusters, rows = zip(*pairs, strict=True)
    return np.concatenate(clusters), np.concatenate(rows)


def _own_cells(own_codes: Array) -> tuple[Array, Array]:
    """Index each row's own cluster in a (clusters, rows) matrix. Negative codes are left out."""
    rows = np.flatnonzero(own_codes >= 0)
    return own_codes[rows], rows


def from_means(means: Array, own: Array) -> tuple[Array, Array, Array]:
    """Return each row's mean distance to its cluster and to the nearest other, and that cluster.

    `means` holds mean distances with the shape (clusters, rows), and is altered in place. `own` is
    the position of each row's cluster, or -1.
    """
    clusters, rows = _own_cells(own)
    to_own = np.zeros(len(own))
    to_own[rows] = means[clusters, rows]
    means[clusters, rows] = np.inf
    nearest = means.argmin(axis=0)
    return to_own, means[nearest, np.arange(len(own))], nearest


def from_pair_means(
    means: Array, clusters: Array, rows: Array, own: Array
) -> tuple[Array, Array, Array]:
    """Return each row's mean distance to its cluster and to the nearest other, and that cluster.

    `means[i]` is the mean distance from the row `rows[i]` to the cluster `clusters[i]`. `own` gives
    each row's cluster. Of equally near clusters, the first counts.
    """
    is_own = clusters == own[rows]
    to_own = np.zeros(len(own))
    separation = np.full(len(own), np.inf)
    to_own[rows[is_own]] = means[is_own]
    means = np.where(is_own, np.inf, means)
    np.minimum.at(separation, rows, means)
    closest = means == separation[rows]
    nearest = np.full(len(own), clusters.max())
    np.minimum.at(nearest, rows[closest], clusters[closest])
    return to_own, separation, nearest


def search(
    queries: Block, cluster_groups: Iterable[tuple[Moments, Iterable[Block]]], distance: str
) -> Neighbours:
    """Find each query row's mean distance to its own cluster and to the nearest other.

    Each item of `cluster_groups` holds the moments and the rows of a few clusters. Memory grows
    with the queries and one such item, never with the number of clusters.
    """
    count = queries.rows
    index = {key: code for code, key in enumerate(queries.keys[0])}
    neighbours = Neighbours(
        np.zeros(count), np.zeros(count), np.full(count, np.inf), np.full(count, "", dtype=object)
    )
    for moments, blocks in cluster_groups:
        # One spare slot takes the clusters that no query belongs to.
        place = np.full(len(index) + 1, -1)
        place[[index.get(key, -1) for key in moments.keys]] = np.arange(len(moments.keys))
        own_codes = place[queries.codes[0]]
        if distance in CLOSED_FORMS:
            _visit_closed(neighbours, queries.points, own_codes, moments, distance)
        else:
            _visit_rows(neighbours, queries.points, own_codes, moments, blocks, distance)
        neighbours.sizes[own_codes >= 0] = moments.sizes[own_codes[own_codes >= 0]]
    return neighbours


def _visit_closed(
    neighbours: Neighbours, points: Points, own_codes: Array, moments: Moments, distance: str
) -> None:
    """Update `neighbours` in place with the rows' mean distances to the clusters of `moments`.

    The distance must be "sqeuclidean" or "cosine", for which the moments give those means exactly.
    """
    variances = moments.variances[:, None]
    keys = np.array(moments.keys, dtype=object)
    for part, tile in squared_tiles(moments.centroids, points):
        tile += variances
        active = np.flatnonzero(
            (own_codes[part] >= 0)
            | (from_squares(tile.min(axis=0), distance) <= neighbours.separation[part])
        )
        rows = active + part.start
        _record(
            neighbours,
            rows,
            keys,
            *from_means(from_squares(tile[:, active], distance), own_codes[rows]),
        )


def _visit_rows(
    neighbours: Neighbours,
    points: Points,
    own_codes: Array,
    moments: Moments,
    blocks: Iterable[Block],
    distance: str,
) -> None:
    """Update `neighbours` with some clusters, by measuring the distances to their rows."""
    clusters, rows = joined(candidates(moments, points, own_codes, distance, neighbours.separation))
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
    _record(
        neighbours, rows, keys, *from_pair_means(means, clusters, pairs.queries, own_codes[rows])
    )


def _record(
    neighbours: Neighbours,
    rows: Array,
    keys: Array,
    to_own: Array,
    separation: Array,
    nearest: Array,
) -> None:
    """Merge new distances of some rows into `neighbours`. `nearest` holds positions in `keys`."""
    seen = Neighbours(to_own, np.zeros(len(rows)), separation, keys[nearest])
    merged = Neighbours(*(field[rows] for field in neighbours)).merged(seen)
    for field, values in zip(neighbours, merged, strict=True):
        field[rows] = values
