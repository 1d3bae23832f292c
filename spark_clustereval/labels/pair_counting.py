"""The scores that count pairs of items, or links. Python's integers keep them exact at any size."""

from __future__ import annotations

import math

from spark_clustereval.labels.bcubed import f_score
from spark_clustereval.labels.contingency import (
    Contingency,
    Sizes,
    group_count,
    histogram,
    total_mass,
)
from spark_clustereval.registry import computes


def _pairs_within(sizes: Sizes) -> int:
    return sum(math.comb(size, 2) * count for size, count in histogram(sizes).items())


def _pair_counts(state: Contingency) -> tuple[int, int, int, int]:
    """Return the pairs in one cluster, those in one class, those in both, and all pairs."""
    predicted, true, shared = map(_pairs_within, (state.clusters, state.classes, state.cells))
    return predicted, true, shared, math.comb(round(total_mass(state.cells)), 2)


@computes
def pairwise_precision(state: Contingency) -> float:
    predicted, _, shared, _ = _pair_counts(state)
    return shared / predicted if predicted else 1.0


@computes
def pairwise_recall(state: Contingency) -> float:
    _, true, shared, _ = _pair_counts(state)
    return shared / true if true else 1.0


@computes
def pairwise_f1(state: Contingency) -> float:
    return f_score(pairwise_precision(state), pairwise_recall(state))


@computes
def fowlkes_mallows(state: Contingency) -> float:
    return math.sqrt(pairwise_precision(state) * pairwise_recall(state))


@computes
def rand(state: Contingency) -> float:
    predicted, true, shared, pairs = _pair_counts(state)
    return 1.0 if state.identical else (pairs - predicted - true + 2 * shared) / pairs


@computes
def adjusted_rand(state: Contingency) -> float:
    return adjusted_rand_of(*_pair_counts(state))


def adjusted_rand_of(predicted: int, true: int, shared: int, pairs: int) -> float:
    if predicted == true == shared:
        return 1.0
    chance = 2 * predicted * true
    return (2 * shared * pairs - chance) / ((predicted + true) * pairs - chance)


def _share_of_links(groups: Sizes, cells: Sizes) -> float:
    """Return MUC's score (Vilain et al., 1995) for one side's groups.

    A group of n items needs n - 1 links, and keeps those that stay inside its cells.
    """
    needed, kept = (total_mass(sizes) - group_count(sizes) for sizes in (groups, cells))
    return kept / needed if needed else 1.0


@computes
def muc_precision(state: Contingency) -> float:
    return _share_of_links(state.clusters, state.cells)


@computes
def muc_recall(state: Contingency) -> float:
    return _share_of_links(state.classes, state.cells)


@computes
def muc_f1(state: Contingency) -> float:
    return f_score(muc_precision(state), muc_recall(state))
