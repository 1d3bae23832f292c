"""The silhouette of a clustering of drawn rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spark_clustereval.definitions import DISTANCES
from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.geometry.distances import manhattan_tiles, squared_tiles
from spark_clustereval.worker.geometry.k_means import averaging
from spark_clustereval.worker.geometry.silhouette import from_means, from_squares, silhouettes
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms

_SCORED = 500
# Up to this many clusters, a dense matrix takes their means faster than a sparse one.
_FEW_CLUSTERS = 16


def best_silhouette(points: Points, fits: Sequence[Array], distance: str) -> float:
    """Return the highest mean silhouette among several clusterings of the same points.

    Each of `fits` gives every row's cluster. The rows are in random order, so only the first
    `_SCORED` of them are scored, against all rows.
    """
    from scipy import sparse

    by_cluster = [averaging(fit) for fit in fits]
    means = _mean_distances(points, sparse.vstack(by_cluster, format="csr"), distance)
    bounds = np.cumsum([matrix.shape[0] for matrix in by_cluster])
    return max(map(mean_silhouette, np.split(means, bounds[:-1]), fits))


def mean_silhouette(means: Array, clusters: Array) -> float:
    """Return the mean silhouette of the first rows, given the cluster of every row.

    `means` holds the mean distances as (clusters, first rows), and is altered in place.
    """
    _, places, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    places = places[: means.shape[1]]
    to_own, separation, _ = from_means(means, places)
    return float(silhouettes(to_own, separation, sizes[places].astype(float)).mean())


def _mean_distances(points: Points, by_cluster: Points, distance: str) -> Array:
    """Return the mean distances from the first rows to each cluster, as (clusters, first rows).

    `by_cluster` is a matrix from `averaging`, with the shape (clusters, rows).
    """
    if DISTANCES[distance].closed_form:
        points = points if is_sparse(points) else points - points[0]
        centroids = by_cluster @ points
        variances = (by_cluster @ squared_norms(points) - squared_norms(centroids)).clip(0)
        tiles = squared_tiles(centroids, points[:_SCORED])
        return np.hstack([from_squares(tile + variances[:, None], distance) for _, tile in tiles])
    queries = points[:_SCORED]
    if by_cluster.shape[0] <= _FEW_CLUSTERS:
        by_cluster = by_cluster.toarray()
    if distance == "manhattan":
        return np.hstack([by_cluster @ tile for _, tile in manhattan_tiles(points, queries)])
    return np.hstack([by_cluster @ np.sqrt(tile) for _, tile in squared_tiles(points, queries)])
