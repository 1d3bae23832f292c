"""How hard two clusters are to tell apart, along the line between their centroids."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from spark_clustereval.worker.advice.neighbours import nearest_among
from spark_clustereval.worker.advice.references import References, dense
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms

MIN_ROWS = 5
RIVALS = 5
# One Gaussian that is cut through its middle has 0.19.
MIN_OVERLAP = 0.1


def overlapping_pairs(references: References) -> Iterator[tuple[int, int, float]]:
    """Yield two clusters and their overlap, among each cluster's nearest."""
    usable = np.flatnonzero(np.diff(references.bounds) >= MIN_ROWS)
    if len(usable) < 2:
        return
    centroids = references.moments.centroids[usable]
    nearest = usable[nearest_among(centroids, centroids, RIVALS + 1)[0]]
    rivals: dict[int, set[int]] = {int(own): set() for own in usable}
    for own, others in zip(usable.tolist(), nearest.tolist(), strict=True):
        for other in set(others) - {own}:
            rivals[own].add(other)
            rivals[other].add(own)
    sides: dict[tuple[int, int], Array] = {}
    for own, each in rivals.items():
        found = _towards(references, own, sorted(each))
        sides |= {(own, other): side for other, side in zip(sorted(each), found, strict=True)}
    for (one, other), (reach, spread) in sides.items():
        if one < other:
            gap = reach + sides[other, one][0]
            spreads = spread + sides[other, one][1]
            overlap = 1.0 if gap <= 0 else math.erfc(gap / spreads / 2**0.5) if spreads else 0.0
            if overlap >= MIN_OVERLAP:
                yield one, other, overlap


def _towards(references: References, own: int, others: list[int]) -> Array:
    """For each other cluster, return how far the rows lie from halfway to it, and their deviation.

    Both are multiplied by the distance between the centroids.
    """
    rows = references.rows_of(own)
    moments = references.moments
    points = references.points[rows]
    weights = references.weights[rows]
    centre = moments.centroids[[own]]
    if is_sparse(points):
        lines = moments.centroids[others] - moments.centroids[[own] * len(others)]
        along = dense(points @ lines.T) - dense(centre @ lines.T)
        squares = squared_norms(points) - 2 * dense(points @ centre.T)[:, 0] + squared_norms(centre)
    else:
        lines = moments.centroids[others] - centre
        centred = points - centre
        along = centred @ lines.T
        squares = squared_norms(centred)
    # A row pulls its own centroid towards itself, which in many dimensions parts any two clusters.
    pull = np.average(squares, weights=weights) / max(1, moments.rows[own] - 1)
    return np.c_[squared_norms(lines) / 2 - pull, np.sqrt(np.average(along**2, 0, weights))]
