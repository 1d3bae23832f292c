"""How hard two clusters are to tell apart, along the line between their centroids.

Each cluster is taken to be Gaussian along that line. The overlap is the sum of the two clusters'
shares that fall on the wrong side of a border, which is placed so that the shares are equal.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from spark_clustereval.worker.advice.cluster_rows import References, dense
from spark_clustereval.worker.advice.neighbours import nearest_among
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms

MIN_ROWS = 5
RIVALS = 5
# One Gaussian that is cut through its middle has 0.19.
MIN_OVERLAP = 0.1


def overlapping_pairs(references: References) -> Iterator[tuple[int, int, float]]:
    """Yield (cluster, other cluster, overlap) for each pair whose overlap reaches `MIN_OVERLAP`.

    A cluster is compared only with the `RIVALS` clusters whose centroids are nearest. One with
    fewer than `MIN_ROWS` sampled rows is skipped.
    """
    usable = np.flatnonzero(np.diff(references.bounds) >= MIN_ROWS)
    if len(usable) < 2:
        return
    centroids = references.moments.centroids[usable]
    places, _ = nearest_among(centroids, centroids, RIVALS + 1)
    rivals: dict[int, set[int]] = {int(cluster): set() for cluster in usable}
    for cluster, nearest in zip(usable.tolist(), usable[places].tolist(), strict=True):
        for other in set(nearest) - {cluster}:
            rivals[cluster].add(other)
            rivals[other].add(cluster)
    sides: dict[tuple[int, int], Array] = {}
    for cluster, its_rivals in rivals.items():
        others = sorted(its_rivals)
        for other, side in zip(others, _towards(references, cluster, others), strict=True):
            sides[cluster, other] = side
    for (one, other), (reach, spread) in sides.items():
        if one < other:
            other_reach, other_spread = sides[other, one]
            overlap = _overlap(reach + other_reach, spread + other_spread)
            if overlap >= MIN_OVERLAP:
                yield one, other, overlap


def _overlap(gap: float, spreads: float) -> float:
    """Return the overlap of two Gaussians, from their means' gap and their summed deviations."""
    if gap <= 0:
        return 1.0
    if not spreads:
        return 0.0
    return math.erfc(gap / spreads / 2**0.5)


def _towards(references: References, cluster: int, others: list[int]) -> Array:
    """Describe a cluster's rows along the line to each other cluster, as an array of (others, 2).

    The first column is the distance from the rows' mean to the midpoint of the two centroids, and
    the second is the rows' standard deviation. Both are multiplied by the distance between the
    centroids.
    """
    rows = references.rows_of(cluster)
    moments = references.moments
    points = references.points[rows]
    weights = references.weights[rows]
    centre = moments.centroids[[cluster]]
    if is_sparse(points):
        lines = moments.centroids[others] - moments.centroids[[cluster] * len(others)]
        along = dense(points @ lines.T) - dense(centre @ lines.T)
        squares = squared_norms(points) - 2 * dense(points @ centre.T)[:, 0] + squared_norms(centre)
    else:
        lines = moments.centroids[others] - centre
        centred = points - centre
        along = centred @ lines.T
        squares = squared_norms(centred)
    # A row pulls its own centroid towards itself, which in many dimensions parts any two clusters.
    pull = np.average(squares, weights=weights) / max(1, moments.rows[cluster] - 1)
    return np.c_[squared_norms(lines) / 2 - pull, np.sqrt(np.average(along**2, 0, weights))]
