"""BCubed (Bagga and Baldwin, 1998), from the sums of the items' precision and recall.

`@computes` enters each function in `definitions.FUNCTIONS` under its name, which is the metric's.
For a whole table, `labels.scores.score_of_totals` calls it on the driver.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from spark_clustereval.definitions import computes
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.labels.totals import LabelTotals

# A trivial score this close to 1 is 1: the rest is the rounding of sums.
_ROUNDING = 1e-14


def harmonic_mean(precision: Any, recall: Any, beta: float = 1.0) -> Array:
    """Return the F-score, in which recall counts `beta` times as much as precision."""
    return quotient((1 + beta**2) * precision * recall, beta**2 * precision + recall, 0)


def f_score(precision: float, recall: float, beta: float = 1.0) -> float:
    """Return `harmonic_mean` of two numbers as a plain float."""
    return float(harmonic_mean(precision, recall, beta))


@computes
def bcubed_precision(totals: LabelTotals) -> Array:
    return totals.share(totals.precision, totals.clustered)


@computes
def bcubed_recall(totals: LabelTotals) -> Array:
    return totals.share(totals.recall, totals.labelled)


@computes
def bcubed_f1(totals: LabelTotals) -> Array:
    """Return the harmonic mean of the items' mean precision and their mean recall."""
    return harmonic_mean(bcubed_precision(totals), bcubed_recall(totals))


@computes
def bcubed_f1_trivial(totals: LabelTotals) -> Array:
    """Return the F1 of the better of two trivial clusterings: all singletons, or one cluster.

    Singletons have a precision of 1, and one cluster has a recall of 1.
    """
    other_side = np.maximum(totals.singletons_recall, totals.one_cluster_precision)
    return harmonic_mean(1.0, np.minimum(1.0, quotient(other_side, totals.labelled, np.nan)))


@computes
def bcubed_f1_adjusted(totals: LabelTotals) -> Array:
    return adjusted(bcubed_f1(totals), bcubed_f1_trivial(totals))


def adjusted(f1: Any, trivial: Any) -> Array:
    """Return (f1 - trivial) / (1 - trivial), or NaN where `trivial` is 1.

    `trivial` is the F1 of the better of two trivial clusterings: all singletons, or one cluster.
    """
    room = np.where(1 - trivial > _ROUNDING, 1 - trivial, np.nan)
    return np.where(np.abs(f1 - trivial) > _ROUNDING, f1 - trivial, 0) / room


@computes
def bcubed_fbeta(totals: LabelTotals) -> Array:
    return harmonic_mean(bcubed_precision(totals), bcubed_recall(totals), totals.beta)


@computes
def bcubed_precision_macro(totals: LabelTotals) -> Array:
    return totals.share(totals.precision_macro, totals.classes)


@computes
def bcubed_recall_macro(totals: LabelTotals) -> Array:
    return totals.share(totals.recall_macro, totals.classes)


@computes
def bcubed_f1_macro(totals: LabelTotals) -> Array:
    return totals.share(totals.f1_macro, totals.classes)
