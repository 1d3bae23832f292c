"""The scores of the coreference literature that weigh whole entities: LEA, CEAF and accuracy.

LEA credits an entity with the share of its pairs that the other side keeps together, weighted by
its size. CEAF and the accuracy score the best one-to-one matching of clusters with classes.
"""

from __future__ import annotations

import numpy as np

from spark_clustereval.definitions import computes
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.labels.bcubed import harmonic_mean
from spark_clustereval.worker.labels.totals import LabelTotals


@computes
def lea_precision(totals: LabelTotals) -> Array:
    return quotient(totals.resolved_precision, totals.clustered, np.nan)


@computes
def lea_recall(totals: LabelTotals) -> Array:
    return quotient(totals.resolved_recall, totals.labelled, np.nan)


@computes
def lea_f1(totals: LabelTotals) -> Array:
    return harmonic_mean(lea_precision(totals), lea_recall(totals))


@computes
def matched_accuracy(totals: LabelTotals) -> Array:
    return totals.share(totals.matched_items, totals.labelled)


@computes
def ceaf_e_precision(totals: LabelTotals) -> Array:
    """Return CEAF with Luo's (2005) similarity of entities, which is the Dice coefficient."""
    return totals.share(totals.matched_likeness, totals.clusters)


@computes
def ceaf_e_recall(totals: LabelTotals) -> Array:
    return totals.share(totals.matched_likeness, totals.classes)


@computes
def ceaf_e_f1(totals: LabelTotals) -> Array:
    return totals.share(totals.matched_likeness, (totals.clusters + totals.classes) / 2)
