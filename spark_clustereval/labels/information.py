"""The scores from entropy and mutual information."""

from __future__ import annotations

import math

from spark_clustereval.labels.contingency import (
    Contingency,
    Sizes,
    group_count,
    histogram,
    total_mass,
)
from spark_clustereval.labels.expected_mutual_info import expected_mutual_info
from spark_clustereval.registry import computes


@computes
def mutual_info(state: Contingency) -> float:
    first, second, joint = map(_entropy, (state.clusters, state.classes, state.cells))
    return max(0.0, min(first + second - joint, first, second))


@computes
def normalized_mutual_info(state: Contingency) -> float:
    return 1.0 if state.identical else mutual_info(state) / _mean_entropy(state)


@computes
def v_measure(state: Contingency) -> float:
    """The harmonic mean of homogeneity and completeness works out to the normalized score."""
    return normalized_mutual_info(state)


@computes
def homogeneity(state: Contingency) -> float:
    pure = group_count(state.cells) == group_count(state.clusters)
    return 1.0 if pure else mutual_info(state) / _entropy(state.classes)


@computes
def completeness(state: Contingency) -> float:
    whole = group_count(state.cells) == group_count(state.classes)
    return 1.0 if whole else mutual_info(state) / _entropy(state.clusters)


@computes
def variation_of_information(state: Contingency) -> float:
    return 0.0 if state.identical else 2 * (_mean_entropy(state) - mutual_info(state))


@computes
def adjusted_mutual_info(state: Contingency) -> float:
    if state.identical:
        return 1.0
    groups = {group_count(state.clusters), group_count(state.classes)}
    if groups & {1, round(total_mass(state.cells))}:
        # One group, or only singletons: every shuffle of the other side scores the same.
        return 0.0
    expected = expected_mutual_info(histogram(state.clusters), histogram(state.classes))
    return (mutual_info(state) - expected) / (_mean_entropy(state) - expected)


def _mean_entropy(state: Contingency) -> float:
    return (_entropy(state.clusters) + _entropy(state.classes)) / 2


def _entropy(sizes: Sizes) -> float:
    if group_count(sizes) == 1:
        return 0.0
    total = total_mass(sizes)
    terms = (
        bin.mass * math.log(total) - bin.mass_log_size
        if bin.size is None
        else bin.mass * math.log1p((total - bin.size) / bin.size)
        for bin in sizes
    )
    # Never zero for two groups, however unequal their weights: scores divide by it.
    return max(math.fsum(terms) / total, math.ulp(0))
