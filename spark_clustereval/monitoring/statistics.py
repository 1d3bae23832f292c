"""How much each cluster changed, and how strong the evidence is that chance did not do it."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, quotient

# Without any drift, some cluster is said to have changed in at most about this share of the runs.
_FALSE_ALARMS = 0.01
_FEW_ROWS = 50


class Shapes(NamedTuple):
    """What the features show of each cluster. A number is NaN where a table has too few rows."""

    # The squared distance between the two centroids, and each table's sum of squares around its
    # own.
    squared_gaps: Array
    squares: Array
    baseline_squares: Array
    # In how many directions the rows of a cluster vary, in effect.
    directions: float
    outliers: Array
    # The baseline's rows beyond the limit, without those that tie with it.
    baseline_outliers: Array
    # The clusters of the baseline in which one row makes up most of the squares.
    dominated: int = 0


def stability_terms(sizes: Array, baseline_sizes: Array) -> Array:
    """Return each cluster's part of the population stability index, less what sampling gives it.

    Without drift, each of a cluster's rows is in either table in proportion to that table's rows.
    """
    from scipy.stats import binom

    # The index is symmetric, and it is the smaller table whose counts may be few.
    fewer, more = sorted((sizes, baseline_sizes), key=np.sum)
    n, m = fewer.sum(), more.sum()

    def term(own: Array, other: Array) -> Array:
        p, q = (own + 0.5) / n, (other + 0.5) / m
        return (p - q) * np.log(p / q)

    totals, places = np.unique(fewer + more, return_inverse=True)
    chance, few = np.full(len(totals), 1 / n + 1 / m), totals * n / (n + m) < _FEW_ROWS
    # That limit is far too high for a cluster with hardly any rows, so those are summed exactly.
    counts, both = np.arange(3 * _FEW_ROWS), totals[few, None]
    chance[few] = (
        binom.pmf(counts, both, n / (n + m)) * term(counts, np.maximum(both - counts, 0))
    ).sum(axis=1)
    return term(fewer, more) - (chance * (1 - totals / (n + m)))[places]


def share_evidence(hits: Array, rows: Array, baseline_hits: Array, baseline_rows: Array) -> Array:
    """Return the signed root of the likelihood ratio for two shares, which is about normal."""
    from scipy.special import xlogy

    pooled = quotient(hits + baseline_hits, rows + baseline_rows, 0)
    deviance = sum(
        xlogy(seen, quotient(seen, whole * chance, 1))
        for some, whole in ((hits, rows), (baseline_hits, baseline_rows))
        for seen, chance in ((some, pooled), (whole - some, 1 - pooled))
    )
    sign = np.sign(hits * baseline_rows - baseline_hits * rows)
    return sign * np.sqrt(np.maximum(0, 2 * deviance))


def shifts(shapes: Shapes, sizes: Array, baseline_sizes: Array) -> tuple[Array, Array]:
    """Return how far each centroid moved in units of its spread, and the evidence that it did."""
    before = quotient(shapes.baseline_squares, baseline_sizes - 1, np.nan)
    now = np.where(sizes > 1, quotient(shapes.squares, sizes - 1, 0), before)
    # The squared gap that sampling alone opens between two centroids.
    chance = quotient(before, baseline_sizes, np.nan) + quotient(now, sizes, np.nan)
    # A cluster of equal rows has no spread, so it is measured by that of the others.
    known = ~np.isnan(before)
    usual = quotient(shapes.baseline_squares[known].sum(), (baseline_sizes[known] - 1).sum(), 0)
    excess = np.maximum(0, shapes.squared_gaps - chance)
    units = np.where(before > 0, before, usual)
    moved = np.where(excess > 0, np.sqrt(quotient(excess, units, np.inf)), excess)
    # The ratio of the gap to chance is an F statistic, and this the root of its likelihood ratio.
    # Its degrees of freedom are Welch's, because the two tables' variances may differ.
    ratio = np.clip(np.where(excess > 0, quotient(shapes.squared_gaps, chance, np.inf), 1), 1, 1e30)
    weights = quotient(before, baseline_sizes, 0), quotient(now, sizes, 0)
    spreads = quotient(weights[0] ** 2, baseline_sizes - 1, 0) + quotient(
        weights[1] ** 2, np.maximum(sizes - 1, 1), 0
    )
    freedom = np.nan_to_num(quotient(chance**2, spreads, 1), nan=1)
    deviance = (freedom + 1) * np.log((ratio + freedom) / (freedom + 1)) - np.log(ratio)
    return moved, np.sqrt(np.maximum(0, shapes.directions * deviance))


def convincing(tests: int) -> float:
    """Return the evidence that the strongest of so many tests seldom reaches by chance."""
    return -NormalDist().inv_cdf(_FALSE_ALARMS / (2 * tests))
