"""The distances between rows that have no coordinates: Gower's, Hamming's and Jaccard's.

For Gower's and Hamming's, a number is scaled to lie from 0 to 1, a category is a whole number of 2
or more, and a null is `MISSING`. A column's term is then min(|difference|, 1) for either kind.
For Jaccard's, a row is a sparse vector of ones, whose indices are the hashes of its tokens.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, slices
from spark_clustereval.worker.rows.blocks import is_sparse

MISSING = -1.0
FIRST_CATEGORY = 2.0
CODES = 2**52
_TILE = 2**15
# Prefix sums pay off from this many rows of a cluster, and this many queries with the same nulls.
_MIN_ROWS = 16
_MIN_QUERIES = 8


class _Alike(NamedTuple):
    """Holds the queries that have values in the same columns."""

    places: Array
    present: Array
    # For each of those columns, its distinct values in order, and each query's place among them.
    columns: list[tuple[Array, Array]]


class ColumnQueries:
    """Rows of columns, prepared for measuring their distances to many others."""

    def __init__(self, points: Array) -> None:
        self.points = points
        patterns, which, counts = np.unique(
            points != MISSING, axis=0, return_inverse=True, return_counts=True
        )
        which = which.ravel()
        self._rare = np.flatnonzero(counts[which] < _MIN_QUERIES)
        self._alike = []
        for pattern in np.flatnonzero(counts >= _MIN_QUERIES):
            places = np.flatnonzero(which == pattern)
            present = np.flatnonzero(patterns[pattern])
            columns = [np.unique(points[places, each], return_inverse=True) for each in present]
            self._alike.append(_Alike(places, present, columns))

    def distances(self, rows: Array) -> Array:
        """Return a matrix of the queries by the rows."""
        return _by_pairs(self.points, np.ascontiguousarray(rows.T))

    def sums(self, rows: Array, weights: Array) -> Array:
        """Return each query's weighted sum of distances to the rows."""
        columns = np.ascontiguousarray(rows.T)
        sums = np.empty(len(self.points))
        few = len(rows) < _MIN_ROWS
        by_pairs = np.arange(len(sums)) if few else self._rare
        for part in slices(len(by_pairs), _TILE // len(rows)):
            sums[by_pairs[part]] = _by_pairs(self.points[by_pairs[part]], columns) @ weights
        if few or not self._alike:
            return sums
        order = np.argsort(columns, axis=1)
        ordered = np.take_along_axis(columns, order, axis=1)
        known = columns != MISSING
        nulls = len(rows) - np.count_nonzero(known, axis=1)
        for places, present, listed in self._alike:
            shared = np.count_nonzero(known[present], axis=0)
            shares = weights / np.maximum(shared, 1)
            total = np.full(len(places), weights[shared == 0].sum())
            for column, (values, where) in zip(present, listed, strict=True):
                kept = column, slice(nulls[column], None)
                total += _column_sums(values, ordered[kept], shares[order[kept]])[where]
            sums[places] = total
        # What is left between equal rows is the rounding of the prefix sums.
        return np.where(sums > 1e-13 * weights.sum(), sums, 0)


def _column_sums(values: Array, ordered: Array, weights: Array) -> Array:
    """Return each value's weighted sum of terms against a column's values, which are in order."""
    masses = np.concatenate([[0], np.cumsum(weights)])
    below = np.searchsorted(ordered, values)
    if values[0] >= FIRST_CATEGORY:
        return masses[-1] - (masses[np.searchsorted(ordered, values, "right")] - masses[below])
    moments = np.concatenate([[0], np.cumsum(weights * ordered)])
    return values * (2 * masses - masses[-1])[below] + (moments[-1] - 2 * moments)[below]


def _by_pairs(queries: Array, columns: Array) -> Array:
    present = queries != MISSING
    known = columns != MISSING
    totals = np.zeros((len(queries), columns.shape[1]))
    terms = np.empty(totals.shape)
    for ours, theirs in zip(queries.T, columns, strict=True):
        if ours.max() >= FIRST_CATEGORY:
            totals += ours[:, None] != theirs
        else:
            np.abs(np.subtract(ours[:, None], theirs, out=terms), out=terms)
            totals += np.minimum(terms, 1, out=terms)
    if present.all() and known.all():
        return totals / len(columns)
    # A null against a value has added 1, and against a null nothing.
    shared = present.astype(np.float64) @ known
    totals -= present.sum(axis=1)[:, None] + known.sum(axis=0) - 2 * shared
    return np.divide(totals, shared, out=np.ones(totals.shape), where=shared > 0)


class SetQueries:
    """Sets of tokens, prepared for measuring their distances to many others."""

    def __init__(self, points: Points) -> None:
        self._tokens = np.unique(points.indices)
        self._sizes = np.diff(points.indptr)
        self._by_token = self._numbered(points).T.tocsr()

    def _numbered(self, points: Points) -> Points:
        """Return the rows with a column for each of the queries' tokens, and without others."""
        from scipy import sparse

        places = np.searchsorted(self._tokens, points.indices)
        known = np.append(self._tokens, -1)[places] == points.indices
        bounds = np.concatenate([[0], np.cumsum(known)])[points.indptr]
        shape = (points.shape[0], max(1, len(self._tokens)))
        return sparse.csr_matrix((np.ones(bounds[-1]), places[known], bounds), shape)

    def _similarities(self, numbered: Points, sizes: Array) -> Points:
        shared = numbered @ self._by_token
        both = np.repeat(sizes, np.diff(shared.indptr)) + self._sizes[shared.indices]
        shared.data /= both - shared.data
        return shared

    def distances(self, rows: Points) -> Array:
        """Return a matrix of the queries by the rows."""
        sizes = np.diff(rows.indptr)
        similar = self._similarities(self._numbered(rows), sizes).toarray().T
        return 1 - similar - np.outer(self._sizes == 0, sizes == 0)

    def sums(self, rows: Points, weights: Array) -> Array:
        """Return each query's weighted sum of distances to the rows."""
        numbered = self._numbered(rows)
        sizes = np.diff(rows.indptr)
        sums = weights.sum() - (self._sizes == 0) * weights[sizes == 0].sum()
        for part in slices(len(sizes), 64 * _TILE // len(self._sizes)):
            sums -= self._similarities(numbered[part], sizes[part]).T @ weights[part]
        return np.where(sums > 1e-13 * weights.sum(), sums, 0)


def prepared(queries: Points) -> ColumnQueries | SetQueries:
    return SetQueries(queries) if is_sparse(queries) else ColumnQueries(queries)
