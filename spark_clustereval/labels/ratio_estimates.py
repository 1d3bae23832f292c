"""Scores of a whole table from a sample of its classes: ratios of sums, and their intervals."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.labels.bcubed import adjusted
from spark_clustereval.worker.sampling.quantiles import student_95


class Classes(NamedTuple):
    """Sums for each sampled class, as arrays. Below, n is a cell's size and a is its cluster's."""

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
    """A ratio of two sums over the sampled classes, with what its error is computed from."""

    value: float
    # How far one draw of each class moves the value; and each one's share of the denominator.
    influence: Array
    shares: Array


class RatioEstimate(NamedTuple):
    """An estimated score, with its standard error and its 95% interval."""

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
    return {name: _with_interval(ratio, classes.draws, 1 - sampled_share) for name, ratio in ratios}


def estimate_doing_nothing(
    classes: Classes, by_size: bool, sampled_share: float, items: float
) -> dict[str, RatioEstimate]:
    """Estimate `bcubed_f1_trivial` and `bcubed_f1_adjusted` for a table of `items` rows.

    "Doing nothing" is the better of two trivial clusterings: all singletons, or one cluster. The
    adjusted score is NaN if that would be perfect on the sample. The other arguments are as in
    `estimate`.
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
    """Estimate each score's change from `before` to `after`, with its 95% interval.

    Both hold the same sampled classes, so most of a class's error is in both scores, and cancels.
    """
    changes = {}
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
        changes[name] = RatioEstimate(change, error, interval, freedom)
    return changes


def estimate_slice(
    sums: SliceSums, by_size: bool, sampled_share: float
) -> dict[str, RatioEstimate]:
    """Estimate BCubed precision, recall and F1 of the items in one slice."""
    weight = 1 / sums.class_sizes if by_size else np.ones(len(sums.draws))
    precision = _ratio(weight * sums.precision, weight * sums.items, sums.draws)
    recall = _ratio(weight * sums.recall, weight * sums.items, sums.draws)
    ratios = {"precision": precision, "recall": recall, "f1": _harmonic(precision, recall)}
    return {
        f"bcubed_{name}": _with_interval(ratio, sums.draws, 1 - sampled_share)
        for name, ratio in ratios.items()
    }


def class_weights(classes: Classes, by_size: bool) -> Array:
    """Return how much each class counts in the sums whose ratios are the estimates."""
    return classes.draws / classes.sizes if by_size else classes.draws


def likely_draws(sizes: Array, items: float) -> Array:
    """Return the expected number of draws of each sampled class, when drawing by size.

    All that is known is that each class was drawn at least once. The total number of draws is
    unknown too, so it is iterated until it equals the sum of these counts.
    """
    draws = np.ones(len(sizes))
    for _ in range(100):
        rates = draws.sum() * sizes / items
        draws = rates / -np.expm1(-rates)
    return draws


def bias_of_repeats(classes: Classes, draws: Array) -> tuple[str, float] | None:
    """Return the first metric that moves markedly if each class counts `draws` times, and how far.

    Markedly means by more than both 1.5 standard errors and 0.002, or else by more than 0.1. If no
    metric moves so far, the result is None.
    """
    repeated = _ratios(classes._replace(draws=draws), by_size=True)
    for name, once in _ratios(classes, by_size=True).items():
        shift = abs(repeated[name].value - once.value)
        error, _ = _error_of(once.influence, classes.draws, 1)
        if shift > min(0.1, max(0.002, 1.5 * error)):
            return name, shift
    return None


def _ratio(numerator: Array, denominator: Array, draws: Array) -> Ratio:
    """Return Σ numerator / Σ denominator, with each class counted `draws` times. 0 / 0 is 1."""
    total = draws @ denominator
    if total == 0:
        return Ratio(1.0, np.zeros(len(draws)), np.full(len(draws), 1 / draws.sum()))
    value = float(draws @ numerator / total)
    return Ratio(value, (numerator - value * denominator) / total, denominator / total)


def _ratios(classes: Classes, by_size: bool) -> dict[str, Ratio]:
    """Return each BCubed and pairwise metric as a ratio of sums over the sampled classes."""
    sizes = classes.sizes
    weight = 1 / sizes if by_size else np.ones(len(sizes))

    def ratio(numerator: Array, denominator: Array) -> Ratio:
        return _ratio(weight * numerator, weight * denominator, classes.draws)

    precision = classes.precision
    recall = classes.squares / sizes
    shared = classes.squares - sizes
    one = np.ones(len(sizes))
    ratios = {
        "bcubed_precision": ratio(precision, sizes),
        "bcubed_recall": ratio(recall, sizes),
        "bcubed_precision_macro": ratio(precision / sizes, one),
        "bcubed_recall_macro": ratio(recall / sizes, one),
        "bcubed_f1_macro": ratio(2 * precision * recall / (precision + recall) / sizes, one),
        "pairwise_precision": ratio(shared, classes.predicted_pairs),
        "pairwise_recall": ratio(shared, sizes * (sizes - 1)),
        "pairwise_f1": ratio(2 * shared, classes.predicted_pairs + sizes * (sizes - 1)),
    }
    ratios["bcubed_f1"] = _harmonic(ratios["bcubed_precision"], ratios["bcubed_recall"])
    return ratios


def _harmonic(precision: Ratio, recall: Ratio) -> Ratio:
    """Return F1, the harmonic mean of precision p and recall r, with each class's influence."""
    p = precision.value
    r = recall.value
    influence = 2 * (r * r * precision.influence + p * p * recall.influence) / (p + r) ** 2
    return Ratio(2 * p * r / (p + r), influence, precision.shares)


def _error_of(influence: Array, draws: Array, unsampled: float) -> tuple[float, float]:
    """Return an estimate's standard error, and the effective number of classes that it rests on.

    `influence` is how far one draw of each class moves the estimate. `unsampled` is the finite
    population correction: the share of the table outside the sample, or 1 with replacement.
    """
    terms = influence**2
    count = draws.sum()
    error = math.sqrt(unsampled * (draws @ terms) * count / max(count - 1, 1))
    freedom = (draws @ terms) ** 2 / (draws @ terms**2) if error > 1e-12 else count
    return error, freedom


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
        size = 1 / (draws @ ratio.shares**2)
        freedom = size
    hits = size * value
    low = betaincinv(hits, size - hits + 1, 0.025) if value > 0 else 0
    high = betaincinv(hits + 1, size - hits, 0.975) if value < 1 else 1
    return RatioEstimate(value, error, (float(low), float(high)), freedom)
