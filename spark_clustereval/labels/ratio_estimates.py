"""Scores of a whole table from a sample of its classes: ratios of sums, and their intervals."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.labels.bcubed import adjusted
from spark_clustereval.worker.sampling.quantiles import student_95


class Classes(NamedTuple):
    """Holds sums for each sampled class. Below, n is a cell's size and a is its cluster's."""

    sizes: Array
    # Σ n²/a, Σ n², Σ n(a - 1).
    precision: Array
    squares: Array
    predicted_pairs: Array
    draws: Array


class SliceSums(NamedTuple):
    """Holds, for each sampled class that has items in a slice, sums over those items."""

    class_sizes: Array
    draws: Array
    items: Array
    precision: Array
    recall: Array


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
    ratios = _ratios(classes, by_size).items()
    return {name: _with_interval(each, classes.draws, 1 - sampled_share) for name, each in ratios}


def estimate_doing_nothing(
    classes: Classes, by_size: bool, sampled_share: float, items: float
) -> dict[str, RatioEstimate]:
    """Estimate `bcubed_f1_trivial` of a table of so many items, and `bcubed_f1_adjusted`.

    The adjusted score is NaN if the sample shows nothing that doing nothing would get wrong.
    """
    sizes = classes.sizes
    draws = classes.draws
    unsampled = 1 - sampled_share
    weight = 1 / sizes if by_size else np.ones(len(sizes))
    singletons_recall = _ratio(weight, weight * sizes, draws)
    one_cluster_precision = _ratio(weight * sizes**2 / items, weight * sizes, draws)
    other_side = max(singletons_recall, one_cluster_precision, key=lambda ratio: ratio.value)
    trivial = _harmonic(Ratio(1.0, np.zeros(len(sizes)), other_side.shares), other_side)
    f1 = _ratios(classes, by_size)["bcubed_f1"]

    value = float(adjusted(f1.value, trivial.value))
    estimates = {"bcubed_f1_trivial": _with_interval(trivial, draws, unsampled)}
    if math.isnan(value):
        return estimates | {"bcubed_f1_adjusted": RatioEstimate(value, 0.0, (value, value), 0)}
    influence = (f1.influence - (1 - value) * trivial.influence) / (1 - trivial.value)
    error, freedom = _error_of(influence, draws, unsampled)
    half_width = student_95(freedom) * error
    # The standard error misses faults that the sample happens to lack. F1's interval allows for
    # those, but not for the error of the trivial score. So the interval spans both.
    low, high = adjusted(np.array(_with_interval(f1, draws, unsampled).interval), trivial.value)
    interval = min(float(low), value - half_width), min(1.0, max(float(high), value + half_width))
    return estimates | {"bcubed_f1_adjusted": RatioEstimate(value, error, interval, freedom)}


def estimate_change(
    before: Classes, after: Classes, by_size: bool, sampled_share: float = 0
) -> dict[str, RatioEstimate]:
    """Estimate how each score changed. Most of a class's error is in both scores, and cancels."""
    found = {}
    draws = after.draws
    old = _ratios(before, by_size)
    for name, new in _ratios(after, by_size).items():
        change = new.value - old[name].value
        error, freedom = _error_of(new.influence - old[name].influence, draws, 1 - sampled_share)
        half_width = student_95(freedom) * error
        if error <= 1e-12 and sampled_share < 1:
            # No sampled class changed, which bounds the share of the classes that did.
            freedom = 1 / (draws @ new.shares**2)
            half_width = 1 - 0.025 ** (1 / freedom)
        interval = max(-1.0, change - half_width), min(1.0, change + half_width)
        found[name] = RatioEstimate(change, error, interval, freedom)
    return found


def estimate_slice(
    sums: SliceSums, by_size: bool, sampled_share: float
) -> dict[str, RatioEstimate]:
    weight = 1 / sums.class_sizes if by_size else np.ones(len(sums.draws))
    precision, recall = (
        _ratio(weight * each, weight * sums.items, sums.draws)
        for each in (sums.precision, sums.recall)
    )
    ratios = {"precision": precision, "recall": recall, "f1": _harmonic(precision, recall)}
    return {
        f"bcubed_{n}": _with_interval(r, sums.draws, 1 - sampled_share) for n, r in ratios.items()
    }


def class_weights(classes: Classes, by_size: bool) -> Array:
    """Return how much each class counts in the sums whose ratios are the estimates."""
    return classes.draws / classes.sizes if by_size else classes.draws


def likely_draws(sizes: Array, items: float) -> Array:
    """Return how often each class was drawn by size, on average, given only that it was.

    The number of draws is unknown too: it is the one that these counts add up to.
    """
    draws = np.ones(len(sizes))
    for _ in range(100):
        rates = draws.sum() * sizes / items
        draws = rates / -np.expm1(-rates)
    return draws


def bias_of_repeats(classes: Classes, draws: Array) -> tuple[str, float] | None:
    """Return a score, and how far these draws would move it, if that is far enough to matter.

    That is by more than 1.5 standard errors, but at least 0.002, and in any case by over 0.1.
    """
    repeated = _ratios(classes._replace(draws=draws), by_size=True)
    for name, once in _ratios(classes, by_size=True).items():
        shift = abs(repeated[name].value - once.value)
        error, _ = _error_of(once.influence, classes.draws, 1)
        if shift > min(0.1, max(0.002, 1.5 * error)):
            return name, shift
    return None


def _ratio(numerator: Array, denominator: Array, draws: Array) -> Ratio:
    total = draws @ denominator
    if total == 0:
        return Ratio(1.0, np.zeros(len(draws)), np.full(len(draws), 1 / draws.sum()))
    value = float(draws @ numerator / total)
    return Ratio(value, (numerator - value * denominator) / total, denominator / total)


def _ratios(classes: Classes, by_size: bool) -> dict[str, Ratio]:
    b = classes.sizes
    weight = 1 / b if by_size else np.ones(len(b))

    def ratio(numerator: Array, denominator: Array) -> Ratio:
        return _ratio(weight * numerator, weight * denominator, classes.draws)

    precision = classes.precision
    recall = classes.squares / b
    shared = classes.squares - b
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
    return ratios


def _harmonic(precision: Ratio, recall: Ratio) -> Ratio:
    p = precision.value
    r = recall.value
    influence = 2 * (r * r * precision.influence + p * p * recall.influence) / (p + r) ** 2
    return Ratio(2 * p * r / (p + r), influence, precision.shares)


def _error_of(influence: Array, draws: Array, unsampled: float) -> tuple[float, float]:
    """Return the standard error, and how many classes it rests on in effect."""
    terms = influence**2
    count = draws.sum()
    error = math.sqrt(unsampled * (draws @ terms) * count / max(count - 1, 1))
    return error, (draws @ terms) ** 2 / (draws @ terms**2) if error > 1e-12 else count


def _with_interval(ratio: Ratio, draws: Array, unsampled: float) -> RatioEstimate:
    """Return the ratio with its standard error and a 95% interval (Korn and Graubard, 1998).

    The interval is binomial, at the sample size that gives this variance.

    It leans away from 0 and 1, as the error does, and is not empty where the sample shows no fault.
    """
    from scipy.special import betaincinv

    value = min(1.0, float(ratio.value))
    count = draws.sum()
    error, freedom = _error_of(ratio.influence, draws, unsampled)
    if unsampled == 0:
        return RatioEstimate(value, 0.0, (value, value), count)
    if error > 1e-12 and 0 < value < 1:
        size = value * (1 - value) * (1.96 / student_95(freedom) / error) ** 2
    else:
        freedom = size = 1 / (draws @ ratio.shares**2)
    hits = size * value
    low = betaincinv(hits, size - hits + 1, 0.025) if value > 0 else 0
    high = betaincinv(hits + 1, size - hits, 0.975) if value < 1 else 1
    return RatioEstimate(value, error, (float(low), float(high)), freedom)
