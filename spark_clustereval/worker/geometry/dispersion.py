"""Indices from centroids and spreads: SSE, Calinski-Harabasz and Davies-Bouldin."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from spark_clustereval.definitions import computes
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.geometry import moments as cluster_moments
from spark_clustereval.worker.geometry.distances import squared_tiles
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import positions


class Totals(NamedTuple):
    """Totals over all clusters, in a size that does not depend on the number of clusters.

    `within` and `between` are the sums of squares within and between the clusters. `largest` is the
    size of the largest cluster, and `centroids` holds the moments of all centroids pooled.
    """

    clusters: float
    singletons: float
    largest: float
    within: float
    centroids: Moments

    @property
    def weight(self) -> float:
        return float(self.centroids.weights[0])

    @property
    def between(self) -> float:
        return float(self.centroids.squares[0])

    def merged(self, other: Totals) -> Totals:
        return Totals(
            self.clusters + other.clusters,
            self.singletons + other.singletons,
            max(self.largest, other.largest),
            self.within + other.within,
            cluster_moments.merge([self.centroids, other.centroids]),
        )


class HasTotals(Protocol):
    """Anything with `totals`: the `Totals` of a table, or the same fields as arrays by group."""

    @property
    def totals(self) -> Any: ...


@computes
def sse(state: HasTotals) -> Array:
    """Return the weighted sum of squared distances from the rows to their centroids."""
    return state.totals.within


@computes
def calinski_harabasz(state: HasTotals) -> Array:
    """Return the variance between clusters over the variance within, each by degree of freedom."""
    totals = state.totals
    between = totals.between * (totals.weight - totals.clusters)
    return quotient(between, totals.within * (totals.clusters - 1), np.inf)


def totals_of(moments: Moments) -> Totals:
    sizes = moments.sizes
    return Totals(
        float(moments.copies.sum()),
        float(moments.weights[sizes == 1].sum()),
        float(sizes.max()),
        float(moments.squares.sum()),
        cluster_moments.of_centroids(moments),
    )


def davies_bouldin_terms(
    moments: Moments, spreads: Array, others: Iterable[tuple[Moments, Array]]
) -> Array:
    """Return each cluster's Davies-Bouldin term: its largest ratio with any other cluster.

    The ratio is the sum of the two spreads over the distance between the centroids. A spread is the
    mean distance from a cluster's rows to its centroid. `others` yields the moments and spreads of
    the clusters to compare with, which may include the clusters of `moments`. A key that stands for
    several equal singletons has an infinite term.
    """
    terms = np.where(moments.copies > 1, np.inf, 0.0)
    for other, other_spreads in others:
        itself = positions(moments.keys, other.keys)
        for part, squares in squared_tiles(other.centroids, moments.centroids):
            ratios = overlap_ratios(other_spreads[:, None] + spreads[part], squares)
            columns = np.flatnonzero(itself[part] >= 0)
            ratios[itself[part][columns], columns] = 0
            terms[part] = np.maximum(terms[part], ratios.max(axis=0))
    return terms


def overlap_ratios(widths: Array, squared_gaps: Array) -> Array:
    """Return the summed spreads of pairs of clusters, over the distance of their centroids."""
    gaps = np.sqrt(squared_gaps)
    # Centroids that differ by rounding alone coincide.
    return np.divide(widths, gaps, out=np.full(gaps.shape, np.inf), where=gaps > 1e-14 * widths)
