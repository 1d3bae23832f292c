"""Updating the moments of many clusters in place, as dense rows or other moments arrive."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spark_clustereval.worker.arrays import Array, run_starts, slices, stable_order
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import squared_norms

# This many values, in float64, stay in the processor's cache through the steps of an update.
_CHUNK = 2**16


class RunningMoments:
    """The moments of up to `capacity` clusters, updated in place.

    A cluster's slot is its position in the arrays. Once there are more clusters than slots, `full`
    is true and nothing more is added.
    """

    def __init__(self, capacity: int, width: int) -> None:
        self.slots: dict[str, int] = {}
        self.full = False
        # Memory that is never written to is never really allocated.
        self.centroids = np.zeros((capacity, width))
        self.weights = np.zeros(capacity)
        self.squares = np.zeros(capacity)
        self.rows = np.zeros(capacity, dtype=np.int64)

    def add_rows(
        self,
        keys: Sequence[str],
        codes: Array,
        points: Array,
        weights: Array,
        squares: Array | None = None,
    ) -> Array:
        """Add rows to the running moments of their clusters, which are `keys[codes]`.

        Return the positions, in this object's arrays, of the keys that some row uses. `squares`, if
        given, is filled with the rows' squared distances to their centroids so far.
        """
        rows = np.bincount(codes, minlength=len(keys))
        used = np.flatnonzero(rows)
        slots = np.zeros(len(keys), dtype=np.intp)
        slots[used] = [self.slots.setdefault(keys[i], len(self.slots)) for i in used.tolist()]
        self.full = len(self.slots) > len(self.rows)
        if not self.full:
            order = stable_order(codes)
            for part in slices(len(order), _CHUNK // points.shape[1]):
                batch = order[part]
                batch_squares = self._update(
                    slots[codes[batch]], points.take(batch, axis=0), weights[batch]
                )
                if squares is not None:
                    squares[batch] = batch_squares
            self.rows[slots[used]] += rows[used]
        return slots[used]

    def add(self, other: Moments) -> None:
        """Merge the moments `other` into these, as if the rows behind them had been added."""
        codes = np.arange(len(other.keys))
        slots = self.add_rows(other.keys, codes, other.centroids, other.weights)
        if not self.full:
            self.rows[slots] += other.rows - 1
            self.squares[slots] += other.squares

    def _update(self, slots: Array, points: Array, weights: Array) -> Array:
        """Add rows to their clusters' moments, and return their squared distances to the centroids.

        `slots` gives each row's cluster as a position in this object's arrays. The rows of one
        cluster must be adjacent.
        """
        # Measured from the centroid so far, or from a new cluster's first row, sums do not cancel
        # far from the origin, and equal rows have a spread of exactly zero.
        starts = run_starts(slots)
        clusters = slots[starts]
        lengths = np.diff(starts, append=len(slots))
        centroids = self.centroids.take(clusters, axis=0)
        new = self.weights[clusters] == 0
        centroids[new] = points[starts[new]]
        offsets = np.repeat(centroids, lengths, axis=0)
        np.subtract(points, offsets, out=offsets)
        totals = self.weights[clusters] + np.add.reduceat(weights, starts)
        by_row = squared_norms(offsets)
        squares = np.add.reduceat(by_row * weights, starts)
        shifts = _run_sums(offsets, weights / np.repeat(totals, lengths), starts, lengths)
        self.squares[clusters] += np.maximum(squares - totals * squared_norms(shifts), 0)
        centroids += shifts
        self.centroids[clusters] = centroids
        self.weights[clusters] = totals
        anchored = np.repeat(new & (lengths > 1), lengths)
        if anchored.any():
            # These rows were measured from their cluster's first row, which may be an outlier.
            by_row[anchored] = squared_norms(points[anchored] - self.centroids[slots[anchored]])
        return by_row

    def moments(self) -> Moments:
        """Return the moments so far, in the order of their keys."""
        keys = sorted(self.slots)
        order = np.array([self.slots[key] for key in keys], dtype=np.intp)
        fields = (self.rows, self.weights, self.centroids, self.squares)
        return Moments(keys, *(field.take(order, axis=0) for field in fields))


def _run_sums(rows: Array, weights: Array, starts: Array, lengths: Array) -> Array:
    """Return the weighted sum of each stretch of `lengths[i]` rows that begins at `starts[i]`.

    `rows` may be overwritten.
    """
    if len(starts) <= 32:
        membership = np.zeros((len(starts), len(rows)))
        membership[np.repeat(np.arange(len(starts)), lengths), np.arange(len(rows))] = weights
        return membership @ rows
    rows *= weights[:, None]
    if lengths.max() > 8:
        return np.add.reduceat(rows, starts, axis=0)
    # reduceat is slow on very short runs.
    sums = rows.take(starts, axis=0)
    for rank in range(1, lengths.max()):
        longer = np.flatnonzero(lengths > rank)
        sums[longer] += rows[starts[longer] + rank]
    return sums
