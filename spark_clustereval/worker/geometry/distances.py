"""All distances between two sets of points, in tiles that fit the processor's cache.

A tile has the shape (references, some queries), and comes with the slice of its queries. Squared
Euclidean distances come from a matrix product, as |r|² - 2 r·q + |q|² for a reference r and a query
q. That is fast, but loses digits where r and q are close. So dense points are centred first, and
the distances that still lost digits are computed again.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, slices
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms

Tiles = Iterator[tuple[slice, Array]]

_TILE = 2**16
_CHUNK = 2048
# Below these shares of a point's squared norm, a squared distance has lost six of the 16 digits
# of float64, or two of the seven of float32.
_CANCELLED = 1e-6
_CANCELLED_IN_FLOAT32 = 1e-2


class References:
    """Dense points, prepared once for measuring the distances from many others to them."""

    def __init__(self, points: Array, float32: bool = False) -> None:
        self.points = points
        self.kind = np.float32 if float32 else np.float64
        self.cancelled = _CANCELLED_IN_FLOAT32 if float32 else _CANCELLED
        count, width = points.shape
        # The mean of up to 32 evenly spaced points is central enough.
        spaced = points[:: math.ceil(count / 32)]
        centre = spaced[0] + (spaced - spaced[0]).mean(axis=0, dtype=np.float64)
        self.centre = centre.astype(self.kind)
        # With the norms as two extra columns, one matrix product gives |r|² - 2 r·q + |q|².
        self.left = self._lifted(points, np.empty((count, width + 2), self.kind))
        self.left[:, :width] *= -2
        self.left[:, width:] = self.left[:, width:][:, ::-1].copy()

    def _lifted(self, points: Array, out: Array) -> Array:
        """Fill and return `out`, with each centred point followed by its squared norm and a 1."""
        centred = np.subtract(points, self.centre, out=out[:, :-2])
        out[:, -2] = np.einsum("ij,ij->i", centred, centred)
        out[:, -1] = 1
        return out

    def squared_tiles(self, queries: Array) -> Tiles:
        """Yield slices of `queries`, each with its squared Euclidean distances to the points.

        The distances have the shape (points, queries of the slice). Each array may overwrite the
        one before it.
        """
        count, width = self.points.shape
        step = max(_TILE // max(count, width), 64, min(width, 512))
        step = max(1, min(len(queries), step, 32 * _TILE // count))
        lifted = np.empty((step, width + 2), self.kind)
        products = np.empty(count * step, self.kind)
        for part in slices(len(queries), step):
            size = part.stop - part.start
            right = self._lifted(queries[part], lifted[:size])
            out = products[: count * size]
            # A minimum over the references is fastest if the tile's longer side is contiguous.
            if count > max(size, 512):
                tile = np.matmul(right, self.left.T, out=out.reshape(size, count)).T
            else:
                tile = np.matmul(self.left, right.T, out=out.reshape(count, size))
            _repair(tile, self.points, queries[part], right[:, width] * self.cancelled)
            yield part, tile


def in_chunks(points: Array, float32: bool = False) -> list[tuple[slice, References]]:
    """Return slices of the points, each with its points prepared as `References`.

    Many narrow points are cut into chunks, so that their distances fit the processor's cache.
    Otherwise there is one slice.
    """
    count, width = points.shape
    size = _CHUNK if count > 4 * _CHUNK and width < 256 else count
    return [(part, References(points[part], float32)) for part in slices(count, size)]


def squared_tiles(references: Points, queries: Points, float32: bool = False) -> Tiles:
    """Yield slices of `queries`, each with its squared Euclidean distances to `references`.

    The points may be dense or sparse. The distances have the shape (references, queries of the
    slice), and each array may overwrite the one before it.
    """
    if is_sparse(references):
        return _sparse_squared_tiles(references, queries)
    return References(references, float32).squared_tiles(queries)


def own_distances(points: Array) -> Array:
    """Return the square matrix of Euclidean distances among a few dense float64 points.

    The points should lie near the origin, because they are not centred here.
    """
    squares = points @ points.T
    norms = squares.diagonal().copy()
    squares *= -2
    squares += norms
    squares += norms[:, None]
    # A point's distance to itself is known, and must not look like one that cancelled.
    np.fill_diagonal(squares, np.inf)
    _repair(squares, points, points, norms * _CANCELLED)
    np.fill_diagonal(squares, 0)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _repair(tile: Array, references: Array, queries: Array, floors: Array) -> None:
    """Recompute, in place, the squared distances of a tile that lost digits to cancellation.

    This happens to pairs that are far closer to each other than to the centre. A distance is
    suspect if it is below its query's entry in `floors`.
    """
    suspects = np.flatnonzero(tile.min(axis=0) < floors)
    if not len(suspects):
        return
    cancelled = tile[:, suspects] < floors[suspects]
    while np.count_nonzero(cancelled) > 4 * len(queries):
        # A crowd of near-duplicates. Seen from one of its members, little cancels.
        member = cancelled.sum(axis=1).argmax()
        crowd = np.flatnonzero(cancelled[member])
        near = np.flatnonzero(cancelled[:, crowd].any(axis=1))
        centre = references[member].astype(np.float64)
        left = references[near] - centre
        right = queries[suspects[crowd]] - centre
        norms = squared_norms(right)
        recomputed = squared_norms(left)[:, None] - 2 * left @ right.T + norms
        tile[np.ix_(near, suspects[crowd])] = recomputed
        cancelled[np.ix_(near, crowd)] = recomputed < norms * _CANCELLED
        if len(crowd) < 4:
            break
    rows, columns = np.nonzero(cancelled)
    for part in slices(len(rows), _TILE // references.shape[1]):
        row = rows[part]
        column = suspects[columns[part]]
        differences = np.subtract(references[row], queries[column], dtype=np.float64)
        tile[row, column] = squared_norms(differences)


def _sparse_squared_tiles(references: Points, queries: Points) -> Tiles:
    transposed = references.T.tocsr()
    norms = squared_norms(references)
    for part in slices(queries.shape[0], 8 * _TILE // len(norms)):
        scale = norms[:, None] + squared_norms(queries[part])
        tile = scale - 2 * (queries[part] @ transposed).toarray().T
        tile[tile < 1e-13 * scale] = 0
        yield part, tile


def manhattan_tiles(references: Points, queries: Points) -> Tiles:
    """Yield slices of the queries with their Manhattan distances, as (references, queries)."""
    from scipy.spatial.distance import cdist

    count = references.shape[0]
    if not is_sparse(references):
        references = references.astype(np.float64)
        for part in slices(len(queries), _TILE // count):
            yield part, cdist(references, queries[part], "cityblock")
        return
    # |r - q| is |r| + |q|, less a correction in the columns that both rows store.
    by_column = references.tocsc()
    norms = np.asarray(abs(references).sum(axis=1))
    for part in slices(queries.shape[0], _TILE // count // 4):
        batch = queries[part]
        shared = by_column[:, batch.indices].tocoo()
        query_values = batch.data[shared.col]
        query_rows = np.repeat(np.arange(batch.shape[0]), np.diff(batch.indptr))[shared.col]
        saved = abs(shared.data) + abs(query_values) - abs(shared.data - query_values)
        scale = norms + np.asarray(abs(batch).sum(axis=1)).T
        cell = shared.row * batch.shape[0] + query_rows
        tile = scale - np.bincount(cell, saved, scale.size).reshape(scale.shape)
        tile[tile < 1e-13 * scale] = 0
        yield part, tile
