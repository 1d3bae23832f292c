"""Two scores of a row, whose sums tell whether its cluster moved and whether it spread.

Both tables' rows are scored by one formula, from the centroid of the two tables together. Without
drift, a score then has the same distribution in both, whatever the shape of the cluster.

The two tables are the input and the baseline. A cluster's gap is the vector from its centroid in
the baseline to its centroid in the input. The first score is a row's position along the gap, and
the second grows with its distance from the pooled centroid.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, quotient
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import Block, is_sparse, squared_norms, stored_values
from spark_clustereval.worker.rows.cluster_groups import centroid_distances

SCORES = 2
ALONG_THE_GAP = 0
DISTANCE = 1


class PooledClusters(NamedTuple):
    """Holds what scoring a row takes, for the clusters that both tables have."""

    baseline: Moments
    input_sizes: Array
    # The gap from the baseline's centroid to the input's is a direction times a length. Directions
    # are float32, so that they and the centroids fit a plan of Spark Connect.
    directions: Points
    gap_lengths: Array
    # The total variance of both tables' rows together.
    variances: Array

    @property
    def sizes(self) -> Array:
        return self.input_sizes + self.baseline.weights


def pool(now: Moments, before: Moments) -> PooledClusters:
    """Pool the input's moments, `now`, with the baseline's. Both list the clusters in one order."""
    gaps = now.centroids - before.centroids
    lengths = np.sqrt(squared_norms(gaps))
    scales = quotient(1, lengths, 0)[:, None]
    if is_sparse(gaps):
        directions = gaps.multiply(scales).tocsr().sorted_indices()
    else:
        directions = gaps * scales
    sizes = now.weights + before.weights
    squares = now.squares + before.squares + lengths**2 * now.weights * before.weights / sizes
    variances = squares / (sizes - 1)
    # The centroids of equal rows may differ by rounding.
    variances[variances < 1e-24 * squared_norms(before.centroids)] = 0
    return PooledClusters(before, now.weights, directions.astype(np.float32), lengths, variances)


def score_rows(block: Block, pooled: PooledClusters, in_baseline: bool) -> tuple[Array, Array]:
    """Return the rows' distances from the baseline's centroids, and their scores as (2, rows).

    The first score is a row's position along the line from its cluster's old centroid to the new
    one. The second grows with its distance from the centroid of both tables together. `in_baseline`
    says which table the rows are from. The block's codes must be positions in `pooled`.
    """
    clusters = block.codes[0]
    distances, along = _from_baseline_centroids(block, pooled)
    sizes = pooled.sizes
    # The pooled centroid lies this far along the gap.
    centres = (pooled.gap_lengths * pooled.input_sizes / sizes)[clusters]
    precisions = quotient(1, pooled.variances, 0)[clusters]
    squares = np.maximum(distances**2 - centres * (2 * along - centres), 0) * precisions

    # Each row draws the gap towards itself, so in many dimensions every row seems to lie on its
    # own table's side. Without that part, the scores of a table sum to the unbiased statistic of
    # Chen and Qin, up to a factor.
    pulls = -1 / pooled.baseline.weights if in_baseline else 1 / pooled.input_sizes
    pulls = quotient(pulls, sizes - 2, 0) * (pooled.variances > 0)
    own_parts = pulls[clusters] * (sizes[clusters] * squares - 1)
    along_the_gap = (along - centres) * pooled.gap_lengths[clusters] * precisions - own_parts

    # The logarithm keeps a few far rows from drowning the rest. A typical row scores about 0, so
    # that the sums of powers do not cancel.
    distance = np.log((1 + np.sqrt(squares)) / 2)
    return distances, np.array([along_the_gap, distance])


def _from_baseline_centroids(block: Block, pooled: PooledClusters) -> tuple[Array, Array]:
    """Return each row's distance from its cluster's centroid in the baseline, and one component.

    The component is that of the row's offset in the direction of the input's centroid.
    """
    clusters = block.codes[0]
    centroids = pooled.baseline.centroids
    if not block.sparse:
        offsets = block.points - centroids.take(clusters, axis=0)
        along = np.einsum("ij,ij->i", offsets, pooled.directions.take(clusters, axis=0))
        return np.sqrt(squared_norms(offsets)), along
    origins = np.asarray(centroids.multiply(pooled.directions).sum(axis=1)).ravel()
    along = _sparse_products(block.points, pooled.directions, clusters) - origins[clusters]
    return centroid_distances(block, pooled.baseline), along


def _sparse_products(points: Points, directions: Points, clusters: Array) -> Array:
    """Return each row's dot product with the direction of its cluster.

    A matrix product would multiply every row by the directions of all clusters.
    """
    count, width = directions.shape
    direction_rows = np.repeat(np.arange(count), stored_values(directions))
    # The last cell is past all others, so that every search ends at a cell.
    cells = np.append(direction_rows * width + directions.indices, count * width)
    rows = np.repeat(np.arange(len(clusters)), stored_values(points))
    wanted = clusters[rows] * width + points.indices
    places = np.searchsorted(cells, wanted)
    shared = cells[places] == wanted
    products = points.data[shared] * directions.data[places[shared]]
    return np.bincount(rows[shared], products, len(clusters))
