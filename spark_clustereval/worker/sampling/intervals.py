"""A mean and its 95% interval from a stratified sample, corrected by a control variate.

A control variate is a cheap value that is close to the wanted one, and whose mean is known. The
sample then only has to estimate the mean difference between the two, which varies less. A stratum
is a part of the rows that was sampled separately, and `shares` gives each stratum's weight in the
overall mean.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.sampling.quantiles import student_95

# Unbounded, a few far outliers fit a slope that is wrong for every other row.
_MAX_SLOPE = 1.5
# One sample sets the slope, its own size and the variance, so that variance comes out a little low.
_MARGIN = 1.05
# Fewer rows would fit their own noise, so their slope is taken to be 1.
_ROWS_FOR_A_SLOPE = 16


class Estimate(NamedTuple):
    """A value with the half-width of its 95% interval."""

    value: float
    half_width: float


class Sample(NamedTuple):
    """The scored rows of a sample. Each field has an entry for each row."""

    values: Array
    control_variates: Array
    strata: Array
    # What each row stands for, and its chance of having been drawn.
    weights: Array
    chances: Array


def rows_for_any_spread(tolerance: float) -> int:
    """Return a sample size that meets the tolerance however widely the silhouettes spread."""
    return max(100, math.ceil(min(2 / tolerance, 1e6) ** 2))


def in_strata(
    sample: Sample, shares: Array, cluster_weights: Array, stratified: bool
) -> tuple[Sample, Array]:
    """Return the sample and the strata's shares to give to `estimate_mean`.

    The given sample's `strata` are its rows' clusters, and `shares` are the clusters' weights in
    the wanted mean. If `stratified`, the rows were drawn cluster by cluster, and both are returned
    unchanged. Otherwise the rows become one stratum, and the shares move into their weights.
    """
    if stratified:
        return sample, shares
    weights = sample.weights * (shares / cluster_weights)[sample.strata]
    return sample._replace(strata=np.zeros_like(sample.strata), weights=weights), np.ones(1)


def control_slope(sample: Sample, shares: Array) -> float:
    """Return the multiple of the control variate that leaves the least variance, within bounds."""
    value = _deviations(sample, sample.values, shares)
    control = _deviations(sample, sample.control_variates, shares)
    spread = control @ control
    return float(np.clip(value @ control / spread, 0, _MAX_SLOPE)) if spread > 1e-30 else 1.0


def estimate_mean(
    sample: Sample, shares: Array, control: Estimate, unseen_variance: float = 0.0
) -> Estimate:
    """Estimate the mean of the strata's means, weighted by `shares`, with its 95% interval.

    `control` is the same mean of the control variate, from all rows or from another sample.
    `unseen_variance` allows for rows that are known to exist, and that the sample may have missed.
    """
    slope = control_slope(sample, shares)
    residuals = sample.values - slope * sample.control_variates
    value = slope * control.value + shares @ _stratum_means(sample, residuals, len(shares))
    terms = _deviations(sample, residuals, shares) ** 2
    variance = terms.sum()
    # Satterthwaite's rule, by rows: where a few rows make the variance, it is poorly known.
    freedom = 1 / ((terms / variance) ** 2).sum() if variance else 1
    seen = _MARGIN * student_95(freedom) * math.sqrt(variance)
    half_width = math.hypot(seen, 2 * math.sqrt(unseen_variance), slope * control.half_width)
    return Estimate(float(value), half_width)


def estimate_strata(sample: Sample, controls: Array) -> tuple[Array, Array]:
    """Return each stratum's mean and the half-width of its 95% interval.

    `controls` has each stratum's exact mean of the control variate. A stratum with fewer than two
    rows tells nothing of its variance, so its half-width is 2, the silhouette's whole range.
    """
    count = len(controls)

    def total(values: Array) -> Array:
        return np.bincount(sample.strata, values, count)

    rows = np.bincount(sample.strata, minlength=count)
    shares = sample.weights / total(sample.weights)[sample.strata]
    scales = shares * np.sqrt((1 - sample.chances) * (rows / (rows - 1).clip(1))[sample.strata])
    values = total(shares * sample.values)
    sampled_controls = total(shares * sample.control_variates)
    value_terms = scales * (sample.values - values[sample.strata])
    control_terms = scales * (sample.control_variates - sampled_controls[sample.strata])
    spreads = total(control_terms**2)
    fitted = quotient(total(value_terms * control_terms), spreads, 1).clip(0, _MAX_SLOPE)
    slopes = np.where((rows >= _ROWS_FOR_A_SLOPE) & (spreads > 1e-30), fitted, 1)
    terms = (value_terms - slopes[sample.strata] * control_terms) ** 2
    variances = total(terms)
    freedom = quotient(1, total(quotient(terms, variances[sample.strata], 0) ** 2), 1)
    half_widths = _MARGIN * np.vectorize(student_95)(freedom) * np.sqrt(variances)
    return values + slopes * (controls - sampled_controls), np.where(rows < 2, 2, half_widths)


def plain_mean(values: Array, weights: Array, chances: Array) -> Estimate:
    """Estimate a weighted mean and its 95% interval, without strata or a control variate."""
    zeros = np.zeros(len(values), dtype=int)
    sample = Sample(values, zeros, zeros, weights, chances)
    return estimate_mean(sample, np.ones(1), Estimate(0.0, 0.0))


def _stratum_means(sample: Sample, values: Array, strata: int) -> Array:
    totals = np.bincount(sample.strata, sample.weights, strata)
    return np.bincount(sample.strata, sample.weights * values, strata) / totals


def _deviations(sample: Sample, values: Array, shares: Array) -> Array:
    """Return a term for each row, whose squares sum to the variance of the estimated mean."""
    strata = len(shares)
    totals = np.bincount(sample.strata, sample.weights, strata)
    drawn = np.bincount(sample.strata, minlength=strata)
    scale = shares / totals * np.sqrt(drawn / np.maximum(drawn - 1, 1))
    centred = values - _stratum_means(sample, values, strata)[sample.strata]
    return scale[sample.strata] * sample.weights * np.sqrt(1 - sample.chances) * centred
