"""How far each row moves the mean silhouette, and from that the margin between two clusterings.

A row counts twice: by its own silhouette, and as a member of the cluster that other rows measure
their distances to. A row in the wrong cluster costs about as much in the second way as in the
first, so the spread of the rows' own silhouettes would give too narrow a margin.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.geometry.distances import manhattan_tiles, squared_tiles
from spark_clustereval.worker.geometry.mismatches import prepared
from spark_clustereval.worker.geometry.silhouette import from_means, from_squares
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.sampling.paired import margin_of_units

# The distances among so many rows take 32 MB.
MAX_ROWS = 2000
NOISE = -1


class Influences(NamedTuple):
    """How far each sampled row moves the mean silhouette of each of several clusterings."""

    # With the shape (clusterings, rows): the row's influence times the items of the table.
    values: Array
    # The items of the table that each row stands for, and its chance of having been drawn.
    items: Array
    chances: Array

    def margin(self, one: int, other: int) -> float:
        """Return the half-width of the paired 95% interval for the difference of two silhouettes.

        `one` and `other` are the positions of the two clusterings.
        """
        squares = ((self.values[one] - self.values[other]) / self.items.sum()) ** 2
        # The variance is that of the whole table, but is known only as well as the sample allows.
        return margin_of_units(self.items @ squares, (self.items / self.chances) @ squares**2)


def influences_of(distances: Array, codes: Array, weights: Array, chances: Array) -> Influences:
    """Return each sampled row's influence on the mean silhouette of each clustering.

    `distances` has the shape (rows, rows). `codes` has the shape (clusterings, rows), and holds
    each row's cluster, or `NOISE` for a row without one.
    """
    items = weights / chances
    values = [_on_the_silhouette(distances, clusters, items, chances) for clusters in codes]
    return Influences(np.array(values), items, chances)


def _on_the_silhouette(distances: Array, codes: Array, items: Array, chances: Array) -> Array:
    """Return how far each row moves one clustering's mean silhouette, less the weighted mean."""
    values = np.zeros(len(codes))
    clustered = np.flatnonzero(codes != NOISE)
    present, clusters = np.unique(codes[clustered], return_inverse=True)
    if len(present) > 1:
        among = distances if len(clustered) == len(codes) else distances[clustered][:, clustered]
        values[clustered] = _uncentred(among, clusters, items[clustered], 1 / chances[clustered])
    return values - np.average(values, weights=items)


def _uncentred(distances: Array, clusters: Array, items: Array, selves: Array) -> Array:
    """Return each clustered row's silhouette plus its effect on the silhouettes of other rows.

    `items` is how many items of the table a row stands for. `selves` is the part of them that is
    the row itself, and so is no neighbour of the row.
    """
    from scipy import sparse

    rows = np.arange(len(clusters))
    sizes = np.bincount(clusters, items)
    shares = sparse.csr_matrix((items / sizes[clusters], (clusters, rows)))
    to_own, separation, nearest = from_means(shares @ distances, clusters)
    peers = sizes[clusters] - selves
    has_peers = peers > selves / 2
    compactness = has_peers * quotient(to_own * sizes[clusters], peers, 0)
    larger = np.maximum(compactness, separation)
    scale = has_peers * quotient(np.ones(len(rows)), larger**2, 0)
    values = (separation - compactness) * larger * scale
    # By how much a further member of a cluster moves a row's silhouette, for each unit by which its
    # distance exceeds that cluster's mean distance.
    as_peer = -items * separation * scale * quotient(np.ones(len(rows)), peers, 0)
    as_neighbour = items * compactness * scale / sizes[nearest]
    for slopes, cluster, mean in (
        (as_peer, clusters, compactness),
        (as_neighbour, nearest, separation),
    ):
        by_cluster = sparse.csr_matrix((slopes, (cluster, rows)), shape=shares.shape)
        values += (by_cluster @ distances)[clusters, rows] - (by_cluster @ mean)[clusters]
    # The sums above took each row for one of its own peers, at a distance of 0.
    return values + as_peer * compactness * selves / items


def all_distances(block: Block, distance: str) -> Array:
    """Return the matrix of the distances among a few rows."""
    if block.coded:
        return prepared(block.points).distances(block.points)
    points = (block.on_unit_sphere() if distance == "cosine" else block).points
    distances = np.empty((block.rows, block.rows))
    if distance == "manhattan":
        for part, tile in manhattan_tiles(points, points):
            distances[:, part] = tile
    else:
        for part, tile in squared_tiles(points, points):
            distances[:, part] = from_squares(np.maximum(tile, 0), distance)
    return distances
