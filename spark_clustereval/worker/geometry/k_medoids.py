"""K-medoids on a matrix of distances, to find the silhouette that rows get by chance."""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.arrays import Array

_MAX_ROUNDS = 30
# Each further seed is the best of this many rows.
_TRIED = 32


def k_medoids(distances: Array, count: int, random: np.random.Generator) -> Array:
    """Return each row's cluster among at most `count`, from the square matrix of distances.

    After greedy seeding, each round assigns the rows to their nearest medoids, and moves each
    medoid to the member with the least total distance to its cluster.
    """
    medoids = _seeds(distances, count, random)
    for _ in range(_MAX_ROUNDS):
        clusters = distances[medoids].argmin(axis=0)
        before = medoids.copy()
        for cluster in np.unique(clusters):
            members = np.flatnonzero(clusters == cluster)
            medoids[cluster] = members[distances[np.ix_(members, members)].sum(axis=1).argmin()]
        if (medoids == before).all():
            break
    return clusters


def _seeds(distances: Array, count: int, random: np.random.Generator) -> Array:
    """Return the positions of up to `count` rows that serve as the first medoids.

    The first is the row with the least total distance to all rows. For each further one, `_TRIED`
    rows are drawn at random, in proportion to their distance from the nearest medoid. Of those, the
    row that most reduces the sum of these distances is chosen.
    """
    chosen = [distances.sum(axis=1).argmin()]
    nearest = distances[chosen[0]]
    while len(chosen) < count and nearest.any():
        totals = np.cumsum(nearest, dtype=np.float64)
        tried = np.searchsorted(totals, random.random(_TRIED) * totals[-1])
        remaining = np.minimum(distances[tried], nearest)
        best = remaining.sum(axis=1).argmin()
        chosen.append(tried[best])
        nearest = remaining[best]
    return np.array(chosen)
