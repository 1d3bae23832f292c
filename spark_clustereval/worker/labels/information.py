"""The scores from entropy and mutual information. By default, all noise is one cluster here."""

from __future__ import annotations

import numpy as np

from spark_clustereval.definitions import computes
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.labels.totals import LabelTotals


@computes
def mutual_info(totals: LabelTotals) -> Array:
    first = totals.cluster_entropy
    second = totals.class_entropy
    return np.clip(first + second - totals.cell_entropy, 0, np.minimum(first, second))


@computes
def normalized_mutual_info(totals: LabelTotals) -> Array:
    return np.where(_identical(totals), 1, quotient(mutual_info(totals), _mean_entropy(totals), 1))


@computes
def v_measure(totals: LabelTotals) -> Array:
    """Return the harmonic mean of homogeneity and completeness, which equals the NMI."""
    return normalized_mutual_info(totals)


@computes
def homogeneity(totals: LabelTotals) -> Array:
    return np.where(_is_pure(totals), 1, quotient(mutual_info(totals), totals.class_entropy, 1))


@computes
def completeness(totals: LabelTotals) -> Array:
    return np.where(_is_whole(totals), 1, quotient(mutual_info(totals), totals.cluster_entropy, 1))


@computes
def variation_of_information(totals: LabelTotals) -> Array:
    return np.where(_identical(totals), 0, 2 * (_mean_entropy(totals) - mutual_info(totals)))


@computes
def adjusted_mutual_info(totals: LabelTotals) -> Array:
    # With one part, or only singletons, every shuffle of the other side scores the same.
    fewer = np.minimum(totals.entropy_clusters, totals.classes)
    more = np.maximum(totals.entropy_clusters, totals.classes)
    no_choice = (fewer == 1) | (more == np.rint(totals.credited))
    expected = totals.expected_information
    adjusted = quotient(mutual_info(totals) - expected, _mean_entropy(totals) - expected, 0)
    return np.where(_identical(totals), 1, np.where(no_choice, 0, adjusted))


def _is_pure(totals: LabelTotals) -> Array:
    """Tell whether every cluster lies within one class."""
    return totals.entropy_cells == totals.entropy_clusters


def _is_whole(totals: LabelTotals) -> Array:
    """Tell whether every class lies within one cluster."""
    return totals.entropy_cells == totals.classes


def _identical(totals: LabelTotals) -> Array:
    return _is_pure(totals) & _is_whole(totals)


def _mean_entropy(totals: LabelTotals) -> Array:
    return (totals.cluster_entropy + totals.class_entropy) / 2
