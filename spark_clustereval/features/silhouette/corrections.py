"""Silhouettes from estimated mean distances, and the error that the estimates add to a mean.

`mean_distances` defines the words *reference*, *correction*, *core* and *far row*.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from spark_clustereval.features.silhouette.mean_distances import SampledClusters
from spark_clustereval.features.silhouette.pair_means import PairMeans
from spark_clustereval.worker.arrays import Array, run_starts
from spark_clustereval.worker.geometry.silhouette import silhouettes

# Doubling the variance of the means raises the bias of a minimum over ties by 41% of itself.
_BIAS_OF_TIES = 2.5
# In standard errors. A larger shortfall of the sample's variance is not put down to chance.
_SHORTFALL = 3


class Allowance(NamedTuple):
    """Holds what to add to the intervals of mean silhouettes, because distances are estimated."""

    # The half-width that the choice of references causes, and a bound on the bias.
    references: Array
    bias: Array


class CorrectedScores:
    """Holds the silhouettes of some rows, in `values`, and finds the error of their means.

    `own_pairs` pairs each row with its cluster, and `others` with the clusters that may be nearest
    to it.
    """

    def __init__(self, clusters: SampledClusters, own_pairs: PairMeans, others: PairMeans) -> None:
        self.clusters = clusters
        self.sizes = clusters.moments.sizes[own_pairs.clusters]
        starts = run_starts(others.rows)
        means = others.means

        def scored(own_means: Array, other_means: Array) -> Array:
            nearest = np.minimum.reduceat(other_means, starts)
            return silhouettes(own_means.clip(0), nearest.clip(0), self.sizes)

        self.values = scored(own_pairs.means, means)
        # The silhouette is not linear in the means, so their noise biases it. More noise of the
        # same size, added both ways, shows by how much.
        own_noise = own_pairs.noise
        other_noise = others.noise
        noisier = [
            scored(own_pairs.means + sign * own_noise, means + sign * other_noise)
            for sign in (1, -1)
        ]
        self._shifts = np.mean(noisier, axis=0) - self.values
        nearest = others.take(np.lexsort((means, others.rows))[starts])
        self._pairs = own_pairs, nearest
        self._residuals = _residuals(own_pairs), _residuals(nearest)
        self._slopes = _slopes(own_pairs.means, nearest.means, self.sizes)

    def allowance(self, weights: Array, means: Array | None = None, count: int = 1) -> Allowance:
        """Return the errors to allow in each of `count` weighted means of `values`.

        `means` gives, for each row, the position of the mean that it belongs to. The weights of
        each mean add up to 1.
        """
        clusters = self.clusters
        means = np.zeros(len(weights), np.int64) if means is None else means.astype(np.int64)
        bias = _BIAS_OF_TIES * abs(np.bincount(means, weights * self._shifts, count))
        influences = _Sums(count, clusters.block.rows)
        hidden = _Sums(count, len(clusters.counts))
        for pairs, slopes, residuals in zip(
            self._pairs, self._slopes, self._residuals, strict=True
        ):
            effects = weights * slopes * pairs.scales * np.sqrt(pairs.unseen)
            influences.add(means[:, None], pairs.references, effects[:, None] * residuals)
            hidden.add(means, pairs.clusters, effects * self._farthest_term(pairs))
            # A correction that no reference measured may be wrong by as much as it is.
            unmeasured = abs(effects) * pairs.usual * ~pairs.shares.any(axis=1)
            missing = np.sqrt(pairs.roots**2 + self._unexplained[pairs.clusters]) - pairs.roots
            unexplained = abs(weights * slopes) * pairs.core_share * missing
            bias += np.bincount(means, unmeasured + unexplained, count)
        # As if the sample had missed one row that is only just not among the far ones.
        counts = np.maximum(clusters.counts, 1)
        unseen = hidden.squares() @ (1 / counts) / counts.sum()
        seen = influences.squares() @ np.ones(clusters.block.rows)
        return Allowance(2 * np.sqrt(seen + unseen), bias)

    def _farthest_term(self, pairs: PairMeans) -> Array:
        """Return what the farthest row of the cluster's core could add to each pair's correction.

        That is the term (d / sqrt(q) - 1)² / 2 of `mean_distances`, before it is averaged.
        """
        reach = np.minimum(self.clusters.reach, self.clusters.core.squares)[pairs.clusters]
        squares = pairs.roots**2
        ratios = np.divide(reach, squares, out=np.zeros(len(reach)), where=squares > 0)
        return (np.sqrt(1 + ratios) - 1) ** 2 / 2

    @cached_property
    def _unexplained(self) -> Array:
        """The part of each cluster's variance that its sampled rows are too close to account for.

        The known outliers are left out. What remains points to outliers that the sample missed.
        """
        clusters = self.clusters
        core = self.clusters.core
        weights = np.where(core.weights > 0, core.weights, np.inf)
        variances = core.squares / weights
        rows = clusters.references[variances[clusters.codes[clusters.references]] > 0]
        # Taking the far rows out of the moments has left this much rounding.
        rounding = 1e-13 * clusters.moments.squares / weights
        if not len(rows):
            return rounding
        codes = clusters.codes[rows]
        stands_for = clusters.weights[rows]
        shortfalls = 1 - clusters.squares[rows] / variances[codes]
        deviation = math.sqrt(np.average(shortfalls**2, weights=stands_for))
        totals = np.bincount(codes, stands_for, len(weights)).clip(1e-300)
        by_cluster = np.bincount(codes, stands_for * shortfalls, len(weights)) / totals
        by_cluster -= _SHORTFALL * deviation / np.sqrt(np.maximum(clusters.counts, 1))
        shares = stands_for / stands_for.sum()
        overall = shares @ shortfalls - _SHORTFALL * deviation * math.sqrt(shares @ shares)
        return variances * np.maximum(by_cluster, max(overall, 0)) + rounding


class _Sums:
    """Adds up terms in the cells of a matrix, most of which stay empty."""

    def __init__(self, rows: int, columns: int) -> None:
        self._matrix = sparse.csr_matrix((rows, columns))

    def add(self, rows: Array, columns: Array, terms: Array) -> None:
        cell_rows = np.broadcast_to(rows, columns.shape).ravel()
        cell_columns = columns.ravel()
        if self._matrix.shape[0] == 1:
            # This spares the sorting of all terms.
            sums = np.bincount(cell_columns, terms.ravel(), self._matrix.shape[1])
            self._matrix += sparse.csr_matrix(sums)
        else:
            cells = (cell_rows, cell_columns)
            self._matrix += sparse.csr_matrix((terms.ravel(), cells), self._matrix.shape)

    def squares(self) -> Any:
        return self._matrix.power(2)


def _slopes(own_means: Array, nearest_means: Array, sizes: Array) -> tuple[Array, Array]:
    """Return each silhouette's derivatives by the mean distances to its own and nearest cluster."""
    without_self = sizes / np.maximum(sizes - 1, 1)
    larger = np.maximum(own_means * without_self, nearest_means)
    scale = np.divide(1, larger, out=np.zeros(len(own_means)), where=(larger > 0) & (sizes > 1))
    own_slopes = -without_self * (nearest_means * scale) * scale
    nearest_slopes = (own_means * without_self * scale) * scale
    return own_slopes, nearest_slopes


def _residuals(pairs: PairMeans) -> Array:
    """Return how far each sampled row's term lies from the pair's correction, which is their mean.

    The shape is (pairs, sampled rows). The values are scaled so that a pair's squares add up to the
    variance of its correction.
    """
    counts = np.count_nonzero(pairs.shares, axis=1)
    centres = np.where(counts > 1, pairs.corrections, pairs.usual)
    residuals = pairs.terms - centres.astype(np.float32)[:, None]
    residuals *= np.sqrt(counts / np.maximum(counts - 1, 1)).astype(np.float32)[:, None]
    return residuals * pairs.shares
