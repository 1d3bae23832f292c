"""K-means on rows in memory."""

from __future__ import annotations

import math

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, slices
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms

_MAX_ROUNDS = 100
# The rounds end once no more than this share of the rows change their cluster.
_SETTLED = 0.002
# With more clusters than this, each step of the seeding places several.
_SEEDING_STEPS = 128
# Centres are dense, so wider sparse rows are folded onto this many columns, as hashing would.
_MAX_SPARSE_WIDTH = 2**14


def k_means(
    points: Points,
    count: int,
    random: np.random.Generator,
    start: Points | None = None,
    rounds: int = _MAX_ROUNDS,
) -> Array:
    """Return each row's cluster among at most `count` clusters, by Lloyd's algorithm.

    The first centres are the rows of `start` that are nearest to some point, or the first point if
    there is no `start`. Greedy k-means++ places the other centres at random. The algorithm
    stops when the clusters have settled, or after `rounds` rounds.
    """
    points, centres = _in_float32(points, points[:1] if start is None else start)
    centres = centres[np.unique(_closest(points, centres))]
    if len(centres) < count:
        centres = np.concatenate([centres, _seeds(points, centres, count - len(centres), random)])
    clusters = np.full(points.shape[0], -1)
    for _ in range(rounds):
        before = clusters
        clusters = _closest(points, centres)
        if np.count_nonzero(clusters != before) <= _SETTLED * len(clusters):
            break
        centres[np.unique(clusters)] = _dense(averaging(clusters).astype(np.float32) @ points)
    return clusters


def averaging(clusters: Array, weights: Array | None = None) -> Points:
    """Return the sparse matrix that, multiplied by the rows, gives each cluster's weighted mean.

    Its shape is (clusters that have a row, rows).
    """
    from scipy import sparse

    weights = np.ones(len(clusters)) if weights is None else weights
    masses = np.bincount(clusters, weights)
    places = np.cumsum(masses > 0) - 1
    shares = weights / masses[clusters]
    column_bounds = np.arange(len(clusters) + 1)
    shape = (places[-1] + 1, len(clusters))
    return sparse.csc_matrix((shares, places[clusters], column_bounds), shape)


def _in_float32(points: Points, centres: Points) -> tuple[Points, Array]:
    """Move and scale the rows and the centres alike, so that float32 holds them."""
    if is_sparse(points):
        points = _folded(points)
        centres = _folded(centres).toarray()
    else:
        mean = points.mean(axis=0)
        points = points - mean
        centres = centres - mean
    scale = max(points.max(), -points.min()) or 1
    return (points / scale).astype(np.float32), (centres / scale).astype(np.float32)


def _folded(points: Points) -> Points:
    """Return sparse rows in at most `_MAX_SPARSE_WIDTH` columns, adding up columns that collide."""
    from scipy import sparse

    points = points.tocsr()
    width = min(points.shape[1], _MAX_SPARSE_WIDTH)
    parts = points.data, points.indices % width, points.indptr
    folded = sparse.csr_matrix(parts, (points.shape[0], width), copy=True)
    folded.sum_duplicates()
    return folded


def _closest(points: Points, centres: Array) -> Array:
    """Return each point's nearest centre c, which is the one with the largest point·c - |c|²/2."""
    half_norms = np.einsum("ij,ij->i", centres, centres) / 2
    columns = np.ascontiguousarray(centres.T)
    parts = slices(points.shape[0], 2**18 // len(centres))
    return np.concatenate([(points[part] @ columns - half_norms).argmax(axis=1) for part in parts])


def _seeds(points: Points, centres: Array, count: int, random: np.random.Generator) -> Array:
    """Return `count` rows to add to `centres`, by greedy k-means++.

    Each step draws random candidates in proportion to their squared distance from the nearest
    centre, and keeps the candidates that leave the least sum of such squares.
    """
    norms = squared_norms(points).astype(np.float32)

    def squares_to(others: Array) -> Array:
        squares = np.einsum("ij,ij->i", others, others)[:, None] - 2 * (others @ points.T) + norms
        return np.maximum(squares, 0)

    parts = slices(len(centres), _SEEDING_STEPS)
    nearest = np.min([squares_to(centres[part]).min(axis=0) for part in parts], axis=0)
    batch = math.ceil(count / _SEEDING_STEPS)
    chosen: list[int] = []
    while len(chosen) < count:
        totals = np.cumsum(nearest, dtype=np.float64)
        draws = random.random(batch + 1 + int(math.log(count + 1))) * totals[-1]
        tried = np.searchsorted(totals, draws)
        remaining = np.minimum(squares_to(_dense(points[tried])), nearest)
        best = np.argsort(remaining.sum(axis=1))[: min(batch, count - len(chosen))]
        chosen += tried[best].tolist()
        nearest = remaining[best].min(axis=0)
    return _dense(points[chosen])


def _dense(points: Points) -> Array:
    return points.toarray() if is_sparse(points) else points
