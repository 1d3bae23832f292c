"""BCubed (Bagga and Baldwin, 1998), from the sums of the items' precision and recall."""

from __future__ import annotations

from typing import Any

from spark_clustereval.registry import computes
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.labels.totals import LabelTotals


def harmonic_mean(precision: Any, recall: Any, beta: float = 1.0) -> Array:
    """Return the F-score, in which recall counts `beta` times as much as precision."""
    return quotient((1 + beta**2) * precision * recall, beta**2 * precision + recall, 0)


def f_score(precision: float, recall: float, beta: float = 1.0) -> float:
    return float(harmonic_mean(precision, recall, beta))


@computes
def bcubed_precision(totals: LabelTotals) -> Array:
    return totals.share(totals.precision, totals.clustered)


@computes
def bcubed_recall(totals: LabelTotals) -> Array:
    return totals.share(totals.recall, totals.labelled)


@computes
def bcubed_f1(totals: LabelTotals) -> Array:
    return harmonic_mean(bcubed_precision(totals), bcubed_recall(totals))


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
