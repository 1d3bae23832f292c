"""How much each cluster changed, and how strong the evidence is that chance did not do it."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, quotient

# Without any drift, some cluster is said to have changed in at most about this share of the runs.
_FALSE_ALARMS = 0.01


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
    baseline_outliers: Array


def stability_terms(sizes: Array, baseline_sizes: Array) -> Array:
    """Return each cluster's part of the population stability index, less what sampling gives it."""
    now, before = ((each + 0.5) / (each + 0.5).sum() for each in (sizes, baseline_sizes))
    chance = (1 - 1 / len(sizes)) * (1 / sizes.sum() + 1 / baseline_sizes.sum())
    return (now - before) * np.log(now / before) - chance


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
