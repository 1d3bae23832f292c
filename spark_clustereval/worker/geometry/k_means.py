"""K-means on rows in memory, for the yardstick of the silhouette."""

from __future__ import annotations

import math

import numpy as np

from spark_clustereval.worker.arrays import Array, slices

_MAX_ROUNDS, _SETTLED = 100, 0.002
# With more clusters than this, each step of the seeding places several.
_SEEDING_STEPS = 128


def k_means(points: Array, count: int, random: np.random.Generator) -> Array:
    """Return each row's cluster, by greedy k-means++ and Lloyd's rounds."""
    from scipy import sparse

    points = points - points.mean(axis=0)
    points = (points / (abs(points).max() or 1)).astype(np.float32)
    centres, rows = _seeds(points, count, random), np.arange(len(points))
    clusters = np.full(len(points), -1)
    for _ in range(_MAX_ROUNDS):
        before, halves = clusters, np.einsum("ij,ij->i", centres, centres) / 2
        clusters = np.concatenate(
            [
                (points[part] @ centres.T - halves).argmax(axis=1)
                for part in slices(len(points), 2**18 // count)
            ]
        )
        if np.count_nonzero(clusters != before) <= _SETTLED * len(points):
            break
        sizes = np.bincount(clusters, minlength=count)
        shares = (1 / sizes[clusters]).astype(np.float32)
        means = sparse.csc_matrix(
            (shares, clusters, np.append(rows, len(rows))), (count, len(rows))
        )
        centres[sizes > 0] = (means @ points)[sizes > 0]
    return clusters


def _seeds(points: Array, count: int, random: np.random.Generator) -> Array:
    norms = np.einsum("ij,ij->i", points, points)

    def squares_to(rows: Array) -> Array:
        return np.maximum(norms[rows, None] - 2 * (points[rows] @ points.T) + norms, 0)

    chosen = [int(random.integers(len(points)))]
    nearest, batch = squares_to(np.array(chosen))[0], math.ceil(count / _SEEDING_STEPS)
    while len(chosen) < count:
        totals = np.cumsum(nearest, dtype=np.float64)
        turns = random.random(batch + 1 + int(math.log(count))) * totals[-1]
        tried = np.searchsorted(totals, turns)
        left = np.minimum(squares_to(tried), nearest)
        best = np.argsort(left.sum(axis=1))[: min(batch, count - len(chosen))]
        chosen, nearest = [*chosen, *tried[best].tolist()], left[best].min(axis=0)
    return points[chosen]
