"""Scores of a whole table from a sample of its classes: ratios of sums, and their intervals."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from spark_clustereval.features.silhouette.intervals import student_95
from spark_clustereval.worker.arrays import Array


class Classes(NamedTuple):
    """Holds sums for each sampled class. Below, n is a cell's size and a is its cluster's."""

    sizes: Array
    # Σ n²/a, Σ n², Σ n(a - 1).
    precision: Array
    squares: Array
    predicted_pairs: Array
    draws: Array


class Ratio(NamedTuple):
    value: float
    # How far one draw of each class moves the value; and each one's share of the denominator.
    influence: Array
    shares: Array


class RatioEstimate(NamedTuple):
    value: float
    standard_error: float
    interval: tuple[float, float]
    # How many classes the variance rests on, in effect.
    freedom: float


def estimate(classes: Classes, by_size: bool, sampled_share: float = 0) -> dict[str, RatioEstimate]:
    """Estimate the whole table's BCubed and pairwise scores from the sampled classes.

    `by_size` says that classes were drawn in proportion to their size. `sampled_share` is the share
    of the classes that was drawn without replacement.
    """
    b, draws = classes.sizes, classes.draws
    weight = 1 / b if by_size else np.ones(len(b))

    def ratio(numerator: Array, denominator: Array) -> Ratio:
        total = draws @ (weight * denominator)
        if total == 0:
            return Ratio(1.0, np.zeros(len(b)), np.full(len(b), 1 / draws.sum()))
        value = float(draws @ (weight * numerator) / total)
        return Ratio(
            value, weight * (numerator - value * denominator) / total, weight * denominator / total
        )

    precision, recall, shared = classes.precision, classes.squares / b, classes.squares - b
    one = np.ones(len(b))
    ratios = {
        "bcubed_precision": ratio(precision, b),
        "bcubed_recall": ratio(recall, b),
        "bcubed_precision_macro": ratio(precision / b, one),
        "bcubed_recall_macro": ratio(recall / b, one),
        "bcubed_f1_macro": ratio(2 * precision * recall / (precision + recall) / b, one),
        "pairwise_precision": ratio(shared, classes.predicted_pairs),
        "pairwise_recall": ratio(shared, b * (b - 1)),
        "pairwise_f1": ratio(2 * shared, classes.predicted_pairs + b * (b - 1)),
    }
    ratios["bcubed_f1"] = _harmonic(ratios["bcubed_precision"], ratios["bcubed_recall"])
    return {name: _with_interval(each, draws, 1 - sampled_share) for name, each in ratios.items()}


def _harmonic(precision: Ratio, recall: Ratio) -> Ratio:
    p, r = precision.value, recall.value
    influence = 2 * (r * r * precision.influence + p * p * recall.influence) / (p + r) ** 2
    return Ratio(2 * p * r / (p + r), influence, precision.shares)


def _with_interval(ratio: Ratio, draws: Array, unsampled: float) -> RatioEstimate:
    """Return the ratio with its standard error and a 95% interval (Korn and Graubard, 1998).

    The interval is binomial, at the sample size that gives this variance.

    It leans away from 0 and 1, as the error does, and is not empty where the sample shows no fault.
    """
    from scipy.special import betaincinv

    value, count = min(1.0, float(ratio.value)), draws.sum()
    terms = ratio.influence**2
    error = math.sqrt(unsampled * (draws @ terms) * count / (count - 1))
    if unsampled == 0:
        return RatioEstimate(value, 0.0, (value, value), count)
    if error > 1e-12 and 0 < value < 1:
        freedom = (draws @ terms) ** 2 / (draws @ terms**2)
        size = value * (1 - value) * (1.96 / student_95(freedom) / error) ** 2
    else:
        freedom = size = 1 / (draws @ ratio.shares**2)
    hits = size * value
    low = betaincinv(hits, size - hits + 1, 0.025) if value > 0 else 0
    high = betaincinv(hits + 1, size - hits, 0.975) if value < 1 else 1
    return RatioEstimate(value, error, (float(low), float(high)), freedom)
