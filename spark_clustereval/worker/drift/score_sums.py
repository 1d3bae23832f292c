"""The sums from which a test learns the distribution of a score in each cluster.

An array of sums has the shape (clusters, scores, `STATISTICS`).
"""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.arrays import Array, run_starts, stable_order

# A score has the sums of its powers from 0 to 4, then its maximum, then that of its negative.
POWERS = 5
STATISTICS = POWERS + 2


def no_sums(clusters: int, scores: int) -> Array:
    """Return empty sums for `add_rows` to fill, with the shape (clusters, scores, `STATISTICS`)."""
    sums = np.zeros((clusters, scores, STATISTICS))
    sums[..., POWERS:] = -np.inf
    return sums


def merged(first: Array, second: Array) -> Array:
    """Combine the sums of two sets of rows: the powers add up, and the maxima take the larger."""
    sums = first + second
    sums[..., POWERS:] = np.maximum(first[..., POWERS:], second[..., POWERS:])
    return sums


def add_rows(sums: Array, clusters: Array, scores: Array) -> None:
    """Add each row's scores to its cluster's sums of powers and maxima in `sums`, in place.

    `clusters` gives each row's position in `sums`, and `scores` has the shape (scores, rows).
    """
    order = stable_order(clusters)
    starts = run_starts(clusters[order])
    values = scores.take(order, axis=1)
    squares = values * values
    powers = [np.ones_like(values), values, squares, squares * values, squares * squares]
    statistics = [np.add.reduceat(power, starts, axis=1) for power in powers]
    statistics += [np.maximum.reduceat(side, starts, axis=1) for side in (values, -values)]
    present = clusters[order[starts]]
    sums[present] = merged(sums[present], np.transpose(statistics))


def row_counts(sums: Array) -> Array:
    """Return each cluster's number of rows, which is the sum of any score to the power 0."""
    return sums[:, 0, 0]
