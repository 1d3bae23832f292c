"""Pair-counting and information scores, from the sizes of clusters, classes and cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from spark_clustereval.kernels.expected_mi import expected_mutual_info

PAIR_METRICS = (
    "pairwise_precision",
    "pairwise_recall",
    "pairwise_f1",
    "rand",
    "adjusted_rand",
    "fowlkes_mallows",
)


class SizeBin(NamedTuple):
    """All groups of one whole size or, where `size` is None, all groups of fractional size."""

    size: int | None
    groups: int
    mass: float
    mass_log_size: float


Sizes = Sequence[SizeBin]


def group_count(sizes: Sizes) -> int:
    return sum(bin.groups for bin in sizes)


def total_mass(sizes: Sizes) -> float:
    return math.fsum(bin.mass for bin in sizes)


def f_score(precision: float, recall: float, beta: float = 1.0) -> float:
    if precision == 0 or recall == 0:
        return 0.0
    return (1 + beta**2) * precision * recall / (beta**2 * precision + recall)


def pair_scores(clusters: Sizes, classes: Sizes, cells: Sizes) -> dict[str, float]:
    """Python integers keep the products exact at any size."""
    predicted, true, shared = (
        sum(math.comb(size, 2) * count for size, count in _histogram(sizes).items())
        for sizes in (clusters, classes, cells)
    )
    pairs = math.comb(round(total_mass(cells)), 2)
    if predicted == true == shared:
        return dict.fromkeys(PAIR_METRICS, 1.0)
    precision = shared / predicted if predicted else 1.0
    recall = shared / true if true else 1.0
    chance = 2 * predicted * true
    return {
        "pairwise_precision": precision,
        "pairwise_recall": recall,
        "pairwise_f1": f_score(precision, recall),
        "rand": (pairs - predicted - true + 2 * shared) / pairs,
        "adjusted_rand": (2 * shared * pairs - chance) / ((predicted + true) * pairs - chance),
        "fowlkes_mallows": math.sqrt(precision * recall),
    }


def information_scores(clusters: Sizes, classes: Sizes, cells: Sizes) -> dict[str, float]:
    of_clusters, of_classes, shared = _entropies(clusters, classes, cells)
    pure = group_count(cells) == group_count(clusters)
    whole = group_count(cells) == group_count(classes)
    normalized = 1.0 if pure and whole else 2 * shared / (of_clusters + of_classes)
    return {
        "mutual_info": shared,
        "normalized_mutual_info": normalized,
        "homogeneity": 1.0 if pure else shared / of_classes,
        "completeness": 1.0 if whole else shared / of_clusters,
        "v_measure": normalized,
        "variation_of_information": 0.0
        if pure and whole
        else of_clusters + of_classes - 2 * shared,
    }


def adjusted_mutual_info(clusters: Sizes, classes: Sizes, cells: Sizes) -> float:
    counts = {group_count(clusters), group_count(classes)}
    if counts == {group_count(cells)}:
        return 1.0
    if counts & {1, round(total_mass(cells))}:
        # One group, or only singletons: every shuffle of the other side scores the same.
        return 0.0
    of_clusters, of_classes, shared = _entropies(clusters, classes, cells)
    expected = expected_mutual_info(_histogram(clusters), _histogram(classes))
    return (shared - expected) / ((of_clusters + of_classes) / 2 - expected)


def _histogram(sizes: Sizes) -> dict[int, int]:
    return {bin.size: bin.groups for bin in sizes if bin.size is not None}


def _entropies(clusters: Sizes, classes: Sizes, cells: Sizes) -> tuple[float, float, float]:
    """The entropy of the clusters, that of the classes, and their mutual information."""
    first, second, joint = map(_entropy, (clusters, classes, cells))
    return first, second, max(0.0, min(first + second - joint, first, second))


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
