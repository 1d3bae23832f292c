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

    A part is (p - q) ln(p / q), where p is the cluster's share of the smaller table's n rows, and q
    its share of the larger table's m rows. Without drift, each of a cluster's rows is in either
    table in proportion to the table's rows.
    """
    from scipy.stats import binom

    # The index is symmetric, and it is the smaller table whose counts may be few.
    fewer, more = sorted((sizes, baseline_sizes), key=np.sum)
    n = fewer.sum()
    m = more.sum()

    def term(in_smaller: Array, in_larger: Array) -> Array:
        p = (in_smaller + 0.5) / n
        q = (in_larger + 0.5) / m
        return (p - q) * np.log(p / q)

    totals, places = np.unique(fewer + more, return_inverse=True)
    chance = np.full(len(totals), 1 / n + 1 / m)
    few = totals * n / (n + m) < _FEW_ROWS
    # That limit is far too high for a cluster with hardly any rows, so those are summed exactly.
    counts = np.arange(3 * _FEW_ROWS)
    both = totals[few, None]
    probabilities = binom.pmf(counts, both, n / (n + m))
    terms = term(counts, np.maximum(both - counts, 0))
    chance[few] = (probabilities * terms).sum(axis=1)
    return term(fewer, more) - (chance * (1 - totals / (n + m)))[places]


def squared_gaps(now: Moments, before: Moments) -> Array:
    """Return the squared distance between each cluster's centroids in the two tables."""
    return squared_norms(now.centroids - before.centroids)


def variances(now: Moments, before: Moments) -> tuple[Array, Array]:
    """Return each cluster's total variance in the input and in the baseline.

    A cluster with one row in the input takes the baseline's variance. With one row in the baseline,
    its variance there is NaN.
    """
    baseline = quotient(before.squares, before.weights - 1, np.nan)
    current = np.where(now.weights > 1, quotient(now.squares, now.weights - 1, 0), baseline)
    return current, baseline


def squared_moves(now: Moments, before: Moments) -> Array:
    """Return the squared distance that each centroid moved, less what sampling alone gives.

    The result is never below 0.
    """
    current, baseline = variances(now, before)
    chance = current / now.weights + baseline / before.weights
    return np.maximum(0, squared_gaps(now, before) - chance)


def shifts(now: Moments, before: Moments) -> Array:
    """Return how far each centroid moved beyond chance, in the baseline's standard deviations.

    The unit is the root of the cluster's total variance, or of all clusters' if it has none.
    """
    _, baseline = variances(now, before)
    # A cluster of equal rows has no spread, so it is measured by that of the others.
    usual = quotient(before.squares.sum(), (before.weights - 1).sum(), 0)
    units = np.where(baseline > 0, baseline, usual)
    moves = squared_moves(now, before)
    return np.where(moves > 0, np.sqrt(quotient(moves, units, np.inf)), moves)
