"""Mean Euclidean distances from sampled rows to whole clusters, from what one pass gathered.

For a row and a cluster, the mean squared distance q follows exactly from the cluster's moments.
The mean of the distances d is then exactly

    sqrt(q) * (1 - the mean of (d / sqrt(q) - 1)² / 2)

That last mean, the *correction*, is small, so a few sampled rows of the cluster, its *references*,
estimate it well. Far rows would make it large and are rarely sampled. So their distances are
measured, and the identity serves the other rows of their cluster, its *core*.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spark_clustereval.features.draws import Draw
from spark_clustereval.features.silhouette.cores import among_far_rows, core_moments, far_rows_of
from spark_clustereval.features.silhouette.pair_means import PairMeans
from spark_clustereval.worker.arrays import Array, joined_ranges, run_starts, slices, stable_order
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.geometry.distances import References
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.sampling.priority_sample import ranks_within

# One row meets up to this many references of a cluster. The next row meets the next ones.
WINDOW = 32
# No row of a tame core has a squared distance of over this many times the core's variance.
_TAME = 16
# A cluster is ruled out if even this multiple of the correction for its members leaves it too far.
_SLACK = 1.5
_TINY = 1e-300


class Candidates(NamedTuple):
    """Holds pairs of a row and a cluster, with the parts of their mean distance that are exact."""

    # The row's position among the rows that are scored.
    places: Array
    clusters: Array
    # What the cluster's far rows add to the mean distance.
    far_part: Array
    # q, the mean squared distance to the cluster's core.
    mean_squares: Array


class SampledClusters:
    """Estimates the mean Euclidean distance from sampled rows to whole clusters.

    It holds each cluster in three parts: its outliers (the far rows), the moments of its other rows
    (the core), and a random sample of the core (the references). In the methods, `rows` are
    positions in `block`.
    """

    def __init__(self, summary: FeatureSummary, block: Block, draw: Draw, float32: bool) -> None:
        """The references are the rows of `block` that `draw` lists and that are not far."""
        assert summary.moments is not None
        (self.moments,) = summary.moments
        self.block = block
        # The position of each row's cluster in the moments.
        (self.codes,) = block.recoded([self.moments.keys])
        self.far, self.far_codes, self.reach = far_rows_of(summary)
        self.core = core_moments(self.moments, self.far, self.far_codes)
        centred = self.moments._replace(centroids=self.core.centroids)
        # Each row's squared distance to the centroid of its cluster's core.
        self.squares = Centroids([centred]).own_squares(block.points, self.codes[None])[0]
        self.in_core = ~among_far_rows(block, self.codes, self.far, self.far_codes)
        drawn, chances = draw
        self.weights = np.zeros(block.rows)
        self.weights[drawn] = block.weights[drawn] / chances
        drawn = drawn[self.in_core[drawn]]
        self.references = drawn[stable_order(self.codes[drawn])]
        self.counts = np.bincount(self.codes[drawn], minlength=len(self.moments.keys))
        # Each cluster's references, and then its first ones again, so that a window can wrap.
        self.window = int(np.clip(self.counts.max(), 1, WINDOW))
        lengths = self.counts + self.window
        self._window_starts = np.cumsum(lengths) - lengths
        turns = joined_ranges(np.zeros_like(lengths), lengths)
        turns = turns % np.repeat(self.counts.clip(1), lengths)
        turns += np.repeat(np.cumsum(self.counts) - self.counts, lengths)
        self._in_turn = np.append(self.references, 0)[turns].astype(np.int32)
        relative_weights = self.weights / self.weights.max()
        self._weights_in_turn = relative_weights[self._in_turn].astype(np.float32)
        self._centroids = References(self.core.centroids, float32)

    def control_variates(self, rows: Array) -> Array:
        """Return a number for each row that follows its silhouette and averages 0 in its cluster.

        The number is (1 - the row's squared distance to its centroid / the cluster's variance) / 4.
        It is 0 for an outlier, and in a cluster so tight that one unsampled row could swamp its
        variance.
        """
        codes = self.codes[rows]
        variances = self.core.squares[codes] / np.maximum(self.core.weights[codes], _TINY)
        tame = self.in_core[rows] & (self.reach < _TAME * variances)
        ratios = np.divide(self.squares[rows], variances, out=np.ones(len(rows)), where=tame)
        return (1 - ratios) / 4

    def candidates(self, rows: Array, own_pairs: PairMeans, most: int | None = None) -> Candidates:
        """Pair each row with the other clusters that may be its nearest, and with at most `most`.

        `own_pairs` is the result of `to_own` for the same rows.
        """
        dtype = self._centroids.kind
        count = len(self.counts)
        measured = own_pairs.shares.any(axis=1)
        seen = np.bincount(own_pairs.clusters, measured, count)
        totals = np.bincount(own_pairs.clusters, own_pairs.corrections * measured, count)
        # A row's correction is largest for its own cluster.
        slack = np.minimum(1, _SLACK * (totals + own_pairs.usual.max()) / (seen + 1))
        shares = self.core.weights / self.moments.weights
        variances = self.core.squares / np.maximum(self.core.weights, _TINY)
        shrunk, shares, variances = np.array([1 - slack, shares, variances], dtype)[:, :, None]
        tiles = []
        for part, squares in self._centroids.squared_tiles(self.block.points[rows]):
            holders, far_parts = self._far_parts(rows[part])
            upper = np.sqrt(squares + variances)
            lower = np.maximum(np.sqrt(squares), upper * shrunk)
            for bound in (upper, lower):
                bound[holders] = bound[holders] * shares[holders] + far_parts
                bound[self.codes[rows[part]], np.arange(bound.shape[1])] = np.inf
            places, clusters = np.nonzero((lower <= upper.min(axis=0)).T)
            if most is not None:
                order = np.lexsort((upper[clusters, places], places))
                nearest = order[ranks_within(places[order]) < most]
                places = places[nearest]
                clusters = clusters[nearest]
            means = (squares[clusters, places] + variances[clusters, 0]).astype(np.float64)
            far_part = _picked(holders, far_parts, clusters, places)
            tiles.append((places + part.start, clusters, far_part, means))
        return Candidates._make(np.concatenate(field) for field in zip(*tiles, strict=True))

    def to_own(self, rows: Array) -> PairMeans:
        """Estimate each row's mean distance to all rows of its cluster, itself included."""
        places = np.arange(len(rows))
        clusters = self.codes[rows]
        far_parts = []
        for part in slices(len(rows), 1024):
            holders, added = self._far_parts(rows[part])
            far_parts.append(_picked(holders, added, clusters[part], places[part] - part.start))
        far_part = np.concatenate(far_parts)
        sums = self.squares[rows] * self.core.weights[clusters] + self.core.squares[clusters]
        means = sums / np.maximum(self.core.weights[clusters], _TINY)
        return self.measure(rows, places, clusters, far_part, means)

    def measure(
        self, rows: Array, places: Array, clusters: Array, far_part: Array, mean_squares: Array
    ) -> PairMeans:
        """Estimate the mean distance from the row `rows[places[i]]` to the cluster `clusters[i]`.

        The arguments after `rows` are the fields of `Candidates`. Each row is measured against up
        to `WINDOW` of the cluster's sampled rows, and successive rows take different ones.
        """
        sampled = rows[places]
        counts = self.counts[clusters]
        core = self.core
        # The row's distance to itself is known, so the row is taken out of its cluster's core.
        inside = (self.codes[sampled] == clusters) & self.in_core[sampled]
        rest = core.weights[clusters] - inside * self.block.weights[sampled]
        roots = np.sqrt(mean_squares * core.weights[clusters] / np.where(rest > 0, rest, np.inf))
        window = self._window_starts[clusters] + places * WINDOW % np.maximum(counts, 1)
        references = sliding_window_view(self._in_turn, self.window)[window]
        used = (np.arange(self.window) < counts[:, None]) & (references != sampled[:, None])
        shares = sliding_window_view(self._weights_in_turn, self.window)[window] * used
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), np.float32(1e-30))
        terms = _terms(self.block.points, sampled, references, roots)
        others = core.rows[clusters] - inside
        unseen = (others - np.count_nonzero(used, axis=1)) / np.maximum(others, 1)
        corrections = np.einsum("ij,ij->i", terms, shares)
        measured = used.any(axis=1)
        # Nothing is left to correct in a core of equal rows.
        has_spread = (core.squares[clusters] > 0) & (others > 1)
        known_corrections = corrections[measured & has_spread]
        usual = has_spread * (known_corrections.mean() if len(known_corrections) else 0.25)
        usual = usual.astype(np.float64)
        corrections = np.where(measured, np.minimum(corrections, 1), usual)
        share = rest / self.moments.weights[clusters]
        return PairMeans(
            places,
            clusters,
            far_part,
            share,
            roots,
            references,
            shares,
            terms,
            unseen,
            corrections,
            usual,
        )

    def _far_parts(self, rows: Array) -> tuple[Array, Array]:
        """Return the clusters that have outliers, and what those add to each row's mean distance.

        The second array has the shape (those clusters, rows).
        """
        starts = run_starts(self.far_codes)
        parts = np.zeros((len(starts), len(rows)))
        if len(starts):
            shares = np.zeros((len(starts), self.far.rows))
            holder = np.searchsorted(self.far_codes[starts], self.far_codes)
            shares[holder, np.arange(self.far.rows)] = (
                self.far.weights / self.moments.weights[self.far_codes]
            )
            # Seen from the sampled rows' centre, so that no far row spoils the others' precision.
            near = References(self.block.points[rows])
            for part, squares in near.squared_tiles(self.far.points):
                parts += shares[:, part] @ np.sqrt(squares, out=squares).T
        return self.far_codes[starts], parts


def _picked(holders: Array, parts: Array, clusters: Array, places: Array) -> Array:
    """Return what outliers add to the mean distance from row `places[i]` to cluster `clusters[i]`.

    `holders` and `parts` are the result of `_far_parts`. A cluster without outliers gives 0.
    """
    far_part = np.zeros(len(clusters))
    held = np.isin(clusters, holders)
    far_part[held] = parts[np.searchsorted(holders, clusters[held]), places[held]]
    return far_part


def _terms(points: Array, rows: Array, references: Array, roots: Array) -> Array:
    """Return (d / sqrt(q) - 1)² / 2, where d is the distance from `rows[i]` to `references[i, j]`.

    Both hold positions in `points`. `roots[i]` is sqrt(q), the root mean squared distance from the
    row to the cluster that its references were sampled from.
    """
    terms = np.empty(references.shape, np.float32)
    # Only at these extremes could a square overflow or underflow in float32.
    dtype = points.dtype if 1e-10 < abs(points[:100]).max() < 1e10 else np.float64
    scales = np.divide(1, roots, out=np.zeros(len(roots)), where=roots > 0)
    for part in slices(len(rows), 2**16 // (references.shape[1] * points.shape[1])):
        offsets = points.take(references[part], axis=0).astype(dtype, copy=False)
        offsets -= points[rows[part], None]
        ratios = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets)) * scales[part, None]
        terms[part] = (ratios.clip(max=1e9) - 1) ** 2 / 2
    return terms
