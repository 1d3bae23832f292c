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
from spark_clustereval.worker.arrays import Array, joined_ranges, run_starts, slices, stable_order
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.geometry.distances import References
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.rows.blocks import Block, squared_norms
from spark_clustereval.worker.sampling.far_rows import far_row_capacity
from spark_clustereval.worker.sampling.priority_sample import ranks_within

# One row meets up to this many references of a cluster. The next row meets the next ones.
WINDOW = 32
# A far row's squared distance to its centroid is over this many times the median row's.
_FAR = 6
# No row of a tame core has a squared distance of over this many times the core's variance.
_TAME = 16
# A cluster is ruled out if even this multiple of its own rows' correction leaves it too far.
_SLACK = 1.5
_TINY = 1e-300


class PairMeans(NamedTuple):
    """Holds, for pairs of a row and a cluster, the parts of their mean distance."""

    rows: Array
    clusters: Array
    # What the far rows add to the mean, and the weight of the core's other rows, as a share.
    far_part: Array
    core_share: Array
    # The square root of q, for those rows.
    roots: Array
    # With a column for each place in the window: a reference, its share, and its term.
    references: Array
    shares: Array
    terms: Array
    # The share of the core that the window leaves out.
    unseen: Array
    # The correction, and what stands for it where a pair has no reference.
    corrections: Array
    usual: Array

    @property
    def scales(self) -> Array:
        """What the mean loses for each unit of the correction."""
        return self.core_share * self.roots

    @property
    def means(self) -> Array:
        return self.far_part + self.scales * (1 - self.corrections)

    @property
    def noise(self) -> Array:
        """A difference between the two halves of the window, as large as the mean's own error."""
        even, odd = (
            _averages(self.terms[:, half::2], self.shares[:, half::2], self.usual)
            for half in (0, 1)
        )
        return self.scales * np.sqrt(self.unseen) * (even - odd) / 2

    def take(self, index: Array) -> PairMeans:
        return PairMeans._make(field[index] for field in self)


def _averages(terms: Array, weights: Array, otherwise: Array) -> Array:
    totals = weights.sum(axis=1)
    return np.divide(
        np.einsum("ij,ij->i", terms, weights), totals, out=otherwise.copy(), where=totals > 0
    )


class SampledClusters:
    """Holds each cluster as its far rows, the moments of its core, and its references."""

    def __init__(self, summary: FeatureSummary, block: Block, draw: Draw, float32: bool) -> None:
        """The references are those drawn rows of the block that are not far."""
        assert summary.moments is not None
        (self.moments,) = summary.moments
        self.block = block
        (self.own,) = block.recoded([self.moments.keys])
        self.far, self.far_own, self.reach = self._far_rows(summary)
        self.core = _without(self.moments, self.far, self.far_own)
        centred = self.moments._replace(centroids=self.core.centroids)
        self.squares = Centroids([centred]).own_squares(block.points, self.own[None])[0]
        self.in_core = ~self._is_far()
        drawn, chances = draw
        self.weights = np.zeros(block.rows)
        self.weights[drawn] = block.weights[drawn] / chances
        drawn = drawn[self.in_core[drawn]]
        self.references = drawn[stable_order(self.own[drawn])]
        self.counts = np.bincount(self.own[drawn], minlength=len(self.moments.keys))
        # Each cluster's references, and then its first ones again, so that a window can wrap.
        self.window = int(np.clip(self.counts.max(), 1, WINDOW))
        lengths = self.counts + self.window
        self._window_starts = np.cumsum(lengths) - lengths
        turns = joined_ranges(0 * lengths, lengths) % np.repeat(self.counts.clip(1), lengths)
        turns += np.repeat(np.cumsum(self.counts) - self.counts, lengths)
        self._in_turn = np.append(self.references, 0)[turns].astype(np.int32)
        self._weights_in_turn = (self.weights / self.weights.max())[self._in_turn].astype(
            np.float32
        )
        self._centroids = References(self.core.centroids, float32)

    def _far_rows(self, summary: FeatureSummary) -> tuple[Block, Array, float]:
        """Return the far rows by cluster, their clusters, and the squared reach of all others."""
        assert summary.far_rows is not None
        kept = summary.far_rows.block
        centroids = Centroids([self.moments])
        (own,) = kept.recoded([self.moments.keys])
        squares = centroids.own_squares(kept.points, own[None])[0]
        usual = summary.priority_sample.block.take(slice(0, 1000))
        some = centroids.own_squares(usual.points, centroids.codes_of(usual))
        # The tasks knew the centroids only roughly, so only the farther half is surely complete.
        middle = min(len(squares) - 1, far_row_capacity(kept.points.shape[1]) // 2)
        reach = max(_FAR * np.median(some), np.sort(squares)[::-1][middle], summary.far_rows.unsent)
        far = np.flatnonzero(squares > reach)
        far = far[stable_order(own[far])]
        return kept.take(far), own[far], float(reach)

    def _is_far(self) -> Array:
        """Tell which rows of the block are among the far rows, by their cluster and features."""

        def identities(points: Array, own: Array) -> list[tuple[int, bytes]]:
            return list(zip(own.tolist(), map(np.ndarray.tobytes, points), strict=True))

        far = set(identities(self.far.points, self.far_own))
        rows = np.flatnonzero(np.isin(self.block.points[:, 0], self.far.points[:, 0]))
        is_far = np.zeros(self.block.rows, bool)
        is_far[rows] = [each in far for each in identities(self.block.points[rows], self.own[rows])]
        return is_far

    def control_variates(self, rows: Array) -> Array:
        """Return a number that follows a row's silhouette, and averages exactly 0 in each cluster.

        It is 0 in a cluster that is so tight that an unseen row could swamp it.
        """
        own = self.own[rows]
        variances = self.core.squares[own] / np.maximum(self.core.weights[own], _TINY)
        tame = self.in_core[rows] & (self.reach < _TAME * variances)
        return (
            1 - np.divide(self.squares[rows], variances, out=np.ones(len(rows)), where=tame)
        ) / 4

    def candidates(
        self, rows: Array, home: PairMeans, most: int | None = None
    ) -> tuple[Array, Array, Array, Array]:
        """Return the pairs of a row and another cluster that may be its nearest, or `most` of them.

        They come as the row's place in `rows`, the cluster, the far part and q.
        """
        kind = self._centroids.kind
        count = len(self.counts)
        measured = home.shares.any(axis=1)
        seen = np.bincount(home.clusters, measured, count)
        totals = np.bincount(home.clusters, home.corrections * measured, count)
        # A row's correction is largest for its own cluster.
        slack = np.minimum(1, _SLACK * (totals + home.usual.max()) / (seen + 1))
        shares = self.core.weights / self.moments.weights
        variances = self.core.squares / np.maximum(self.core.weights, _TINY)
        shrunk, shares, variances = np.array([1 - slack, shares, variances], kind)[:, :, None]
        found = []
        for part, squares in self._centroids.squared_tiles(self.block.points[rows]):
            holders, far_parts = self._far_parts(rows[part])
            upper = np.sqrt(squares + variances)
            lower = np.maximum(np.sqrt(squares), upper * shrunk)
            for bound in (upper, lower):
                bound[holders] = bound[holders] * shares[holders] + far_parts
                bound[self.own[rows[part]], np.arange(bound.shape[1])] = np.inf
            places, clusters = np.nonzero((lower <= upper.min(axis=0)).T)
            if most is not None:
                order = np.lexsort((upper[clusters, places], places))
                nearest = order[ranks_within(places[order]) < most]
                places = places[nearest]
                clusters = clusters[nearest]
            means = (squares[clusters, places] + variances[clusters, 0]).astype(np.float64)
            far_part = _picked(holders, far_parts, clusters, places)
            found.append((places + part.start, clusters, far_part, means))
        places, clusters, far_part, means = map(np.concatenate, zip(*found, strict=True))
        return places, clusters, far_part, means

    def to_own(self, rows: Array) -> PairMeans:
        """Return each row's pair with its own cluster, whose mean counts the row itself."""
        places = np.arange(len(rows))
        clusters = self.own[rows]
        far_part = np.concatenate(
            [
                _picked(*self._far_parts(rows[part]), clusters[part], places[part] - part.start)
                for part in slices(len(rows), 1024)
            ]
        )
        sums = self.squares[rows] * self.core.weights[clusters] + self.core.squares[clusters]
        means = sums / np.maximum(self.core.weights[clusters], _TINY)
        return self.measure(rows, places, clusters, far_part, means)

    def measure(
        self, rows: Array, places: Array, clusters: Array, far_part: Array, mean_squares: Array
    ) -> PairMeans:
        """Estimate each pair's correction from a window of its cluster's references."""
        sampled = rows[places]
        counts = self.counts[clusters]
        core = self.core
        # The row's distance to itself is known, so it is taken out of its own core.
        inside = (self.own[sampled] == clusters) & self.in_core[sampled]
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
        spread = (core.squares[clusters] > 0) & (others > 1)
        known = corrections[measured & spread]
        usual = spread * (known.mean() if len(known) else 0.25)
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
        """Return the clusters that hold far rows, and what those add to each row's mean."""
        starts = run_starts(self.far_own)
        parts = np.zeros((len(starts), len(rows)))
        if len(starts):
            shares = np.zeros((len(starts), self.far.rows))
            holder = np.searchsorted(self.far_own[starts], self.far_own)
            shares[holder, np.arange(self.far.rows)] = (
                self.far.weights / self.moments.weights[self.far_own]
            )
            # Seen from the sampled rows' centre, so that no far row spoils the others' precision.
            near = References(self.block.points[rows])
            for part, squares in near.squared_tiles(self.far.points):
                parts += shares[:, part] @ np.sqrt(squares, out=squares).T
        return self.far_own[starts], parts


def _picked(holders: Array, parts: Array, clusters: Array, places: Array) -> Array:
    """Return what the far rows add to these pairs, which is 0 for a cluster that has none."""
    found = np.zeros(len(clusters))
    held = np.isin(clusters, holders)
    found[held] = parts[np.searchsorted(holders, clusters[held]), places[held]]
    return found


def _terms(points: Array, rows: Array, references: Array, roots: Array) -> Array:
    """Return (d / sqrt(q) - 1)² / 2 for each row and each reference in its window."""
    terms = np.empty(references.shape, np.float32)
    # Only at these extremes could a square overflow or underflow in float32.
    kind = points.dtype if 1e-10 < abs(points[:100]).max() < 1e10 else np.float64
    scales = np.divide(1, roots, out=np.zeros(len(roots)), where=roots > 0)
    for part in slices(len(rows), 2**16 // (references.shape[1] * points.shape[1])):
        offsets = points.take(references[part], axis=0).astype(kind, copy=False)
        offsets -= points[rows[part], None]
        ratios = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets)) * scales[part, None]
        terms[part] = (ratios.clip(max=1e9) - 1) ** 2 / 2
    return terms


def _without(moments: Moments, block: Block, own: Array) -> Moments:
    """Return the moments that are left once these rows are taken out."""
    count = len(moments.keys)
    offsets = block.points - moments.centroids[own]
    rows = moments.rows - np.bincount(own, minlength=count)
    weights = (moments.weights - np.bincount(own, block.weights, count)) * (rows > 0)
    holders, local = np.unique(own, return_inverse=True)
    shifts = np.zeros((len(holders), offsets.shape[1]))
    shares = block.weights / np.where(rows > 0, weights, np.inf)[own]
    np.add.at(shifts, local, -offsets * shares[:, None])
    centroids = moments.centroids.copy() if len(own) else moments.centroids
    centroids[holders] += shifts
    squares = moments.squares - np.bincount(own, block.weights * squared_norms(offsets), count)
    squares[holders] -= weights[holders] * squared_norms(shifts)
    squares[(squares < 1e-13 * moments.squares) | (rows < 2)] = 0
    return Moments(moments.keys, rows, weights, centroids, squares)
