"""How much each cluster changed, less what sampling alone would show."""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import squared_norms

# By convention, a population stability index from here on is a moderate change.
MODERATE_INSTABILITY = 0.1
_FEW_ROWS = 50


def stability_terms(sizes: Array, baseline_sizes: Array) -> Array:
    """Return each cluster's part of the population stability index, less what sampling gives it.

    Without drift, each of a cluster's rows is in either table in proportion to that table's rows.
    """
    from scipy.stats import binom

    # The index is symmetric, and it is the smaller table whose counts may be few.
    fewer, more = sorted((sizes, baseline_sizes), key=np.sum)
    n = fewer.sum()
    m = more.sum()

    def term(own: Array, other: Array) -> Array:
        p = (own + 0.5) / n
        q = (other + 0.5) / m
        return (p - q) * np.log(p / q)

    totals, places = np.unique(fewer + more, return_inverse=True)
    chance = np.full(len(totals), 1 / n + 1 / m)
    few = totals * n / (n + m) < _FEW_ROWS
    # That limit is far too high for a cluster with hardly any rows, so those are summed exactly.
    counts = np.arange(3 * _FEW_ROWS)
    both = totals[few, None]
    chance[few] = (
        binom.pmf(counts, both, n / (n + m)) * term(counts, np.maximum(both - counts, 0))
    ).sum(axis=1)
    return term(fewer, more) - (chance * (1 - totals / (n + m)))[places]


def squared_gaps(now: Moments, before: Moments) -> Array:
    return squared_norms(now.centroids - before.centroids)


def variances(now: Moments, before: Moments) -> tuple[Array, Array]:
    """Return each cluster's total variance in the input and in the baseline.

    One row of the input takes the baseline's variance. For one row of the baseline it is NaN.
    """
    baseline = quotient(before.squares, before.weights - 1, np.nan)
    current = np.where(now.weights > 1, quotient(now.squares, now.weights - 1, 0), baseline)
    return current, baseline


def squared_moves(now: Moments, before: Moments) -> Array:
    """Return the squared gap between each two centroids, less what sampling alone opens."""
    current, baseline = variances(now, before)
    chance = current / now.weights + baseline / before.weights
    return np.maximum(0, squared_gaps(now, before) - chance)


def shifts(now: Moments, before: Moments) -> Array:
    """Return how far each centroid moved, in units of its spread in the baseline."""
    _, baseline = variances(now, before)
    # A cluster of equal rows has no spread, so it is measured by that of the others.
    usual = quotient(before.squares.sum(), (before.weights - 1).sum(), 0)
    units = np.where(baseline > 0, baseline, usual)
    moves = squared_moves(now, before)
    return np.where(moves > 0, np.sqrt(quotient(moves, units, np.inf)), moves)
