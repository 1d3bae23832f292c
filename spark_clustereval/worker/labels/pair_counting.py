"""The scores that count pairs of items, or links."""

from __future__ import annotations

from typing import Any

import numpy as np

from spark_clustereval.definitions import computes
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.labels.bcubed import harmonic_mean
from spark_clustereval.worker.labels.totals import LabelTotals


@computes
def pairwise_precision(totals: LabelTotals) -> Array:
    return quotient(totals.right_pairs, totals.right_pairs + totals.wrong_pairs, 1)


@computes
def pairwise_recall(totals: LabelTotals) -> Array:
    return quotient(totals.right_pairs, totals.right_pairs + totals.missed_pairs, 1)


@computes
def pairwise_f1(totals: LabelTotals) -> Array:
    return harmonic_mean(pairwise_precision(totals), pairwise_recall(totals))


@computes
def fowlkes_mallows(totals: LabelTotals) -> Array:
    return np.sqrt(pairwise_precision(totals) * pairwise_recall(totals))


@computes
def rand(totals: LabelTotals) -> Array:
    agreed = totals.right_pairs + totals.apart_pairs
    return quotient(agreed, agreed + totals.wrong_pairs + totals.missed_pairs, 1)


@computes
def adjusted_rand(totals: LabelTotals) -> Array:
    return _beyond_chance(
        totals.right_pairs, totals.wrong_pairs, totals.missed_pairs, totals.apart_pairs
    )


@computes
def muc_precision(totals: LabelTotals) -> Array:
    """Return the share of the clusters' links that are right (Vilain et al., 1995).

    A cluster of n items needs n - 1 links, and the links inside its cells are right.
    """
    return quotient(totals.credited - totals.cells, totals.clustered - totals.clusters, 1)


@computes
def muc_recall(totals: LabelTotals) -> Array:
    return quotient(totals.credited - totals.cells, totals.labelled - totals.classes, 1)


@computes
def muc_f1(totals: LabelTotals) -> Array:
    return harmonic_mean(muc_precision(totals), muc_recall(totals))


def adjusted_rand_of(predicted: int, true: int, shared: int, pairs: int) -> float:
    """Return the adjusted Rand index from counts of pairs of items.

    `predicted` pairs share a cluster, `true` pairs share a class, and `shared` pairs share both.
    `pairs` counts all pairs.
    """
    wrong = predicted - shared
    missed = true - shared
    apart = pairs - predicted - true + shared
    return float(_beyond_chance(float(shared), float(wrong), float(missed), float(apart)))


def _beyond_chance(right: Any, wrong: Any, missed: Any, apart: Any) -> Array:
    """Return the adjusted Rand index from the four kinds of pairs that `LabelTotals` counts."""
    # In this form the denominator has no difference, so doubles are enough for any counts.
    most = (right + missed) * (missed + apart) + (right + wrong) * (wrong + apart)
    return quotient(2 * (right * apart - wrong * missed), most, 1)
