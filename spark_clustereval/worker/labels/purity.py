"""The scores that match each cluster with its main class, or each class with its main cluster."""

from __future__ import annotations

from spark_clustereval.definitions import computes
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.labels.totals import LabelTotals


@computes
def purity(totals: LabelTotals) -> Array:
    return totals.share(totals.purity, totals.labelled)


@computes
def inverse_purity(totals: LabelTotals) -> Array:
    return totals.share(totals.top, totals.labelled)


@computes
def best_cluster_recall_macro(totals: LabelTotals) -> Array:
    return totals.share(totals.top_macro, totals.classes)
