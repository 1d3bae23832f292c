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
# A category is coded as `FIRST_CATEGORY` plus a hash below this, which a double holds exactly.
CODES = 2**52
_TILE = 2**15
# Prefix sums pay off from this many rows of a cluster, and this many queries with the same nulls.
_MIN_ROWS = 16
_MIN_QUERIES = 8


class _Alike(NamedTuple):
    """The queries that have their nulls in the same columns."""

    # The positions of the queries, and of the columns in which they have values.
    places: Array
    present: Array
    # For each of those columns, its distinct values in order, and each query's place among them.
    columns: list[tuple[Array, Array]]


class ColumnQueries:
    """Query rows, prepared for measuring their Gower's or Hamming's distances to many rows.

    A distance is the mean term over the columns in which both rows have a value, or 1 if there is
    no such column. Queries with the same nulls are summed together, column by column, from prefix
    sums. That avoids visiting every pair.
    """

    def __init__(self, points: Array) -> None:
        self.points = points
        patterns, pattern_of_query, counts = np.unique(
            points != MISSING, axis=0, return_inverse=True, return_counts=True
        )
        pattern_of_query = pattern_of_query.ravel()
        self._rare = np.flatnonzero(counts[pattern_of_query] < _MIN_QUERIES)
        self._alike = []
        for pattern in np.flatnonzero(counts >= _MIN_QUERIES):
            places = np.flatnonzero(pattern_of_query == pattern)
            present = np.flatnonzero(patterns[pattern])
            columns = [np.unique(points[places, column], return_inverse=True) for column in present]
            self._alike.append(_Alike(places, present, columns))

    def distances(self, rows: Array) -> Array:
        """Return the distances, with the shape (queries, rows)."""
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
        for places, present, distinct_values in self._alike:
            shared = np.count_nonzero(known[present], axis=0)
            shares = weights / np.maximum(shared, 1)
            total = np.full(len(places), weights[shared == 0].sum())
            for column, (values, value_of_query) in zip(present, distinct_values, strict=True):
                kept = column, slice(nulls[column], None)
                total += _column_sums(values, ordered[kept], shares[order[kept]])[value_of_query]
            sums[places] = total
        # What is left between equal rows is the rounding of the prefix sums.
        return np.where(sums > 1e-13 * weights.sum(), sums, 0)


def _column_sums(values: Array, ordered: Array, weights: Array) -> Array:
    """Return each value's weighted sum of distances to the entries of one column, by prefix sums.

    `values` and the column's entries, `ordered`, are both sorted. The distance is |difference| for
    numbers. For categories it is 1 if they differ, and otherwise 0.
    """
    masses = np.concatenate([[0], np.cumsum(weights)])
    below = np.searchsorted(ordered, values)
    if values[0] >= FIRST_CATEGORY:
        return masses[-1] - (masses[np.searchsorted(ordered, values, "right")] - masses[below])
    moments = np.concatenate([[0], np.cumsum(weights * ordered)])
    return values * (2 * masses - masses[-1])[below] + (moments[-1] - 2 * moments)[below]


def _by_pairs(queries: Array, columns: Array) -> Array:
    """Return Gower's or Hamming's distance from each query to each row, as (queries, rows).

    `columns` holds the rows transposed, with the shape (features, rows).
    """
    present = queries != MISSING
    known = columns != MISSING
    totals = np.zeros((len(queries), columns.shape[1]))
    terms = np.empty(totals.shape)
    for query_values, row_values in zip(queries.T, columns, strict=True):
        if query_values.max() >= FIRST_CATEGORY:
            totals += query_values[:, None] != row_values
        else:
            np.abs(np.subtract(query_values[:, None], row_values, out=terms), out=terms)
            totals += np.minimum(terms, 1, out=terms)
    if present.all() and known.all():
        return totals / len(columns)
    # A null against a value has added 1, and against a null nothing.
    shared = present.astype(np.float64) @ known
    totals -= present.sum(axis=1)[:, None] + known.sum(axis=0) - 2 * shared
    return np.divide(totals, shared, out=np.ones(totals.shape), where=shared > 0)


class SetQueries:
    """Sets of tokens, prepared for measuring their Jaccard distances to many other sets."""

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
        """Return |intersection| / |union| as a sparse matrix with the shape (rows, queries)."""
        shared = numbered @ self._by_token
        summed_sizes = np.repeat(sizes, np.diff(shared.indptr)) + self._sizes[shared.indices]
        shared.data /= summed_sizes - shared.data
        return shared

    def distances(self, rows: Points) -> Array:
        """Return the distances as (queries, rows). Two empty sets are at distance 0."""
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
    """Prepare rows for measuring distances: sparse rows as sets, and dense rows as columns."""
    return SetQueries(queries) if is_sparse(queries) else ColumnQueries(queries)
