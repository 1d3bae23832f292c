"""What one split or one merge would do to the mean silhouette of the clustered rows.

A step also changes the silhouettes of other clusters' rows: a tight half may become the nearest
cluster of many of them. So every reference is scored before and after each step, from its mean
distances to the references of the clusters near its own, and of their halves.

Arrays here have a first axis of replicates, which `halves.py` explains.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.advice.cluster_rows import References
from spark_clustereval.worker.advice.halves import FOLDS, Halves
from spark_clustereval.worker.arrays import Array, quotient, slices

# Student's t for a two-sided 95% interval, with one degree of freedom less than the folds.
_T = 2.365
_VALUES_AT_ONCE = 2**19
_ROUNDING = 1e-6


class Change(NamedTuple):
    """The change in the mean silhouette that one split or merge would make."""

    value: float
    # The half-width of its 95% interval. It is 0 if the references are the whole table.
    margin: float


def surest_rise(changes: Sequence[Change | None]) -> int | None:
    """Return the position of the change whose interval lies farthest above 0, if any is above."""
    lows = [0 if change is None else change.value - change.margin for change in changes]
    return int(np.argmax(lows)) if max(lows, default=0) > _ROUNDING else None


def silhouette_changes(
    references: References,
    splits: Mapping[int, Array],
    merges: Sequence[tuple[int, int]],
    squared: bool,
) -> list[Change]:
    """Return the change from each split alone, and then from each merge alone.

    The silhouette of a single cluster counts as 0.

    Args:
        splits: For each cluster to split, whether each of its references is in the second half.
        squared: Whether distances are squared, as the cosine distance is on the unit sphere.
    """
    if not splits and not merges:
        return []
    halves = Halves(references, splits, squared)
    pairs = np.array(merges, int).reshape(-1, 2)
    is_split = np.isin(np.arange(len(halves.sizes)), list(splits))
    of_splits = np.zeros((halves.replicates, len(halves.sizes)))
    of_merges = np.zeros((halves.replicates, len(pairs)))
    for near, farther in halves.neighbourhoods(pairs):
        touched = np.flatnonzero(np.isin(pairs, near).any(axis=1))
        farther_splits = np.flatnonzero(is_split[farther])
        if not (len(touched) or len(farther_splits) or is_split[near].any()):
            continue
        cluster = near[0]
        members = np.arange(references.bounds[cluster], references.bounds[cluster + 1])
        values_a_row = halves.replicates * (2 * len(near) + len(touched))
        for chunk in slices(len(members), _VALUES_AT_ONCE // values_a_row):
            rows = _Rows(halves, members[chunk], near, farther)
            of_splits[:, near] += rows.changes_by_splitting()
            of_splits[:, farther[farther_splits]] += rows.changes_by_splitting_farther(
                farther_splits
            )
            of_merges[:, touched] += rows.changes_by_merging(pairs[touched])
    return _with_margins(np.c_[of_splits[:, list(splits)], of_merges] / halves.sizes.sum())


def _with_margins(replicates: Array) -> list[Change]:
    """Turn estimates of the shape (replicates, changes) into changes with jackknife margins."""
    errors = np.zeros(replicates.shape[1])
    if len(replicates) > 1:
        errors = replicates[1:].std(axis=0) * np.sqrt(FOLDS - 1)
    return list(map(Change, replicates[0].tolist(), (_T * errors).tolist()))


class _Rows:
    """Some sampled rows of the cluster `near[0]`, with their mean distances to the `near` clusters.

    `sums` has the shape (replicates, rows, near clusters, 2 halves). `within` is each row's
    compactness and `before` its present silhouette, both as (replicates, rows). Along a last axis,
    `nearest` holds the mean distances to the three nearest other clusters, and `ranked` their
    positions in `near`. The `changes_by` methods return arrays of (replicates, steps).
    """

    def __init__(self, halves: Halves, rows: Array, near: Array, farther: Array) -> None:
        self.halves = halves
        self.near = near
        self.sides = halves.sides[rows]
        self.weights = halves.weights[:, rows]
        self.row_weights = halves.references.weights[rows] / halves.references.votes[rows]
        self.sums = halves.distance_sums(rows, near)
        self.means = quotient(self.sums.sum(axis=3), halves.sizes[near], 0)
        self.size = halves.sizes[near[0]]
        self.within = self._mean_within(self.sums[:, :, 0].sum(axis=2), self.size)
        # A merge removes up to two of a row's nearest clusters, so three are kept.
        others = np.pad(self.means, [(0, 0), (0, 0), (0, 2)], constant_values=np.inf)
        others[:, :, 0] = np.inf
        to_farther, self.to_farther_halves = halves.rough_distances(rows, farther)
        others[:, :, -1] = to_farther.min(axis=1, initial=np.inf)
        self.ranked = np.argsort(others, axis=2)[:, :, :3]
        self.nearest = np.take_along_axis(others, self.ranked, 2)
        self.before = _silhouettes(self.within, self.nearest[:, :, 0], self.size)

    def changes_by_splitting(self) -> Array:
        """Return the weighted sum of the changes in these rows' silhouettes, for each split.

        There is a column for each of the `near` clusters, as if only that cluster were split.
        """
        sizes = self.halves.half_sizes[:, None, self.near]
        means = quotient(self.sums, sizes, np.inf)
        between = np.minimum(self.nearest[:, :, :1], means.min(axis=3))
        after = _silhouettes(self.within[..., None], between, self.size)
        rows = np.arange(len(self.sides))
        size = sizes[:, 0, 0, self.sides]
        after[:, :, 0] = _silhouettes(
            self._mean_within(self.sums[:, rows, 0, self.sides], size),
            np.minimum(self.nearest[:, :, 0], means[:, rows, 0, 1 - self.sides]),
            size,
        )
        return self._summed(after)

    def changes_by_splitting_farther(self, places: Array) -> Array:
        """Return the weighted sum of the changes in these rows' silhouettes, for each split.

        There is a column for each cluster of `farther[places]`, as if only that cluster were split.
        The distances to these clusters are estimated from their moments.
        """
        between = np.minimum(self.nearest[:, :, :1], self.to_farther_halves[:, places])
        return self._summed(_silhouettes(self.within[..., None], between, self.size))

    def changes_by_merging(self, pairs: Array) -> Array:
        """Return the weighted sum of the changes in these rows' silhouettes, for each merge.

        There is a column for each pair of clusters in `pairs`, as if only that pair were merged.
        """
        # A cluster that was not measured is taken to lie as far as the farthest that was.
        means = np.concatenate([self.means, self.means.max(axis=2, keepdims=True)], axis=2)
        means[:, :, 0] = self.within
        columns = np.full(len(self.halves.sizes), len(self.near))
        columns[self.near] = np.arange(len(self.near))
        columns = columns[pairs]
        # A row is no neighbour of itself.
        sizes = self.halves.sizes[pairs] - (columns == 0)
        shares = sizes / sizes.sum(axis=1, keepdims=True)
        merged = sum(means[:, :, columns[:, side]] * shares[:, side] for side in (0, 1))
        rest = self.nearest[:, :, 2:]
        for rank in (1, 0):
            column = self.ranked[:, :, rank, None]
            is_merged = (column == columns[:, 0]) | (column == columns[:, 1])
            rest = np.where(is_merged, rest, self.nearest[:, :, rank, None])
        has_row = (columns == 0).any(axis=1)
        after = _silhouettes(
            np.where(has_row, merged, self.within[..., None]),
            np.where(has_row, rest, np.minimum(rest, merged)),
            np.where(has_row, sizes.sum(axis=1) + 1, self.size),
        )
        return self._summed(after)

    def _mean_within(self, sums: Array, size: Array) -> Array:
        """Return the mean distance to the rest of a cluster. A row's copies lie at 0 from it."""
        to_others = quotient(sums, np.maximum(size - self.weights, 0), 0)
        return to_others * quotient(size - self.row_weights, size - 1, 0)

    def _summed(self, after: Array) -> Array:
        """Return the weighted sum over the rows of `after` less their present silhouettes.

        `after` has the shape (replicates, rows, splits or merges).
        """
        return np.einsum("ri,rij->rj", self.weights, after - self.before[..., None])


def _silhouettes(within: Array, between: Array, size: Array) -> Array:
    """Return silhouettes from the mean distances within a row's cluster and to the nearest other.

    A row that is alone in its cluster, or that has no other cluster, scores 0.
    """
    between = np.where(np.isfinite(between) & (size > 1 + 1e-9), between, within)
    return (between - within) / np.maximum(np.maximum(within, between), 1e-300)
