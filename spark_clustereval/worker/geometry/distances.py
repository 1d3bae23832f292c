"""All distances between two sets of points, in tiles that fit the processor's cache."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, slices
from spark_clustereval.worker.rows.blocks import Block, is_sparse, squared_norms

Tiles = Iterator[tuple[slice, Array]]

_TILE = 2**16
# Below this share of a point's squared norm, a squared distance has lost six of its 16 digits.
_CANCELLED = 1e-6
_SPAN_ROWS = 512
_MIN_SPAN_ROWS = 64


def squared_tiles(references: Points, queries: Points) -> Tiles:
    """Yield squared Euclidean distances in tiles of all references by some queries.

    Each tile may overwrite the one before it.
    """
    if is_sparse(references):
        yield from _sparse_squared_tiles(references, queries)
        return
    count, width = references.shape
    centre = references[0] + (references - references[0]).mean(axis=0, dtype=np.float64)
    # With the norms as two extra columns, one matrix product gives |r|² - 2 r·q + |q|².
    left = _lifted(references, centre, np.empty((count, width + 2)))
    left[:, :width] *= -2
    left[:, width:] = left[:, width:][:, ::-1].copy()
    step = min(len(queries), max(_TILE // max(count, width), 64, min(width, 512)))
    lifted, products = np.empty((step, width + 2)), np.empty(count * step)
    for part in slices(len(queries), step):
        size = part.stop - part.start
        right = _lifted(queries[part], centre, lifted[:size])
        tile = np.matmul(left, right.T, out=products[: count * size].reshape(count, size))
        _repair(tile, references, queries[part], right[:, width] * _CANCELLED)
        yield part, tile


def _lifted(points: Array, centre: Array, out: Array) -> Array:
    centred = np.subtract(points, centre, out=out[:, :-2])
    out[:, -2], out[:, -1] = np.einsum("ij,ij->i", centred, centred), 1
    return out


def _repair(tile: Array, references: Array, queries: Array, floors: Array) -> None:
    """Recompute the distances that lost precision to cancellation.

    Those are of pairs far closer to each other than to the centre.
    """
    suspects = np.flatnonzero(tile.min(axis=0) < floors)
    if not len(suspects):
        return
    bad = tile[:, suspects] < floors[suspects]
    while np.count_nonzero(bad) > 4 * len(queries):
        # A crowd of near-duplicates. Seen from one of its members, little cancels.
        member = bad.sum(axis=1).argmax()
        crowd = np.flatnonzero(bad[member])
        near = np.flatnonzero(bad[:, crowd].any(axis=1))
        centre = references[member].astype(np.float64)
        left, right = references[near] - centre, queries[suspects[crowd]] - centre
        norms = squared_norms(right)
        again = squared_norms(left)[:, None] - 2 * left @ right.T + norms
        tile[np.ix_(near, suspects[crowd])] = again
        bad[np.ix_(near, crowd)] = again < norms * _CANCELLED
        if len(crowd) < 4:
            break
    rows, columns = np.nonzero(bad)
    for part in slices(len(rows), _TILE // references.shape[1]):
        row, column = rows[part], suspects[columns[part]]
        differences = np.subtract(references[row], queries[column], dtype=np.float64)
        tile[row, column] = squared_norms(differences)


def _sparse_squared_tiles(references: Points, queries: Points) -> Tiles:
    transposed, norms = references.T.tocsr(), squared_norms(references)
    for part in slices(queries.shape[0], 8 * _TILE // len(norms)):
        scale = norms[:, None] + squared_norms(queries[part])
        tile = scale - 2 * (queries[part] @ transposed).toarray().T
        tile[tile < 1e-13 * scale] = 0
        yield part, tile


def _manhattan_tiles(references: Points, queries: Points) -> Tiles:
    from scipy.spatial.distance import cdist

    count = references.shape[0]
    if not is_sparse(references):
        references = references.astype(np.float64)
        for part in slices(len(queries), _TILE // count):
            yield part, cdist(references, queries[part], "cityblock")
        return
    # |r - q| is |r| + |q|, less a correction in the columns that both rows store.
    by_column, norms = references.tocsc(), np.asarray(abs(references).sum(axis=1))
    for part in slices(queries.shape[0], _TILE // count // 4):
        some = queries[part]
        shared = by_column[:, some.indices].tocoo()
        theirs = some.data[shared.col]
        owner = np.repeat(np.arange(some.shape[0]), np.diff(some.indptr))[shared.col]
        saved = abs(shared.data) + abs(theirs) - abs(shared.data - theirs)
        scale = norms + np.asarray(abs(some).sum(axis=1)).T
        cell = shared.row * some.shape[0] + owner
        tile = scale - np.bincount(cell, saved, scale.size).reshape(scale.shape)
        tile[tile < 1e-13 * scale] = 0
        yield part, tile


def add_distance_sums(
    sums: Array, needed: Array, queries: Points, block: Block, codes: Array, distance: str
) -> None:
    """Add to sums[cluster, query] the weighted distances to the cluster's rows in the block.

    `codes` gives each row's cluster in each clustering, as a row of `sums`; one tile of distances
    serves every clustering. Only the sums marked in `needed` are sure to be complete.
    """
    manhattan = distance == "manhattan"
    for span in _spans(codes):
        present, local = np.unique(codes[:, span], return_inverse=True)
        active = np.flatnonzero(needed[present].any(axis=0))
        if not len(active):
            continue
        size = span.stop - span.start
        membership = np.zeros((len(present), size))
        membership[local.reshape(-1, size), np.arange(size)] = block.weights[span]
        some = queries if len(active) == queries.shape[0] else queries[active]
        found = np.empty((len(present), len(active)))
        tiles = _manhattan_tiles if manhattan else squared_tiles
        for part, tile in tiles(block.points[span], some):
            found[:, part] = membership @ (tile if manhattan else np.sqrt(tile, out=tile))
        sums[np.ix_(present, active)] += found


def _spans(codes: Array) -> Iterator[slice]:
    """Yield short slices of rows that end at cluster boundaries where they can.

    A slice then holds few clusters, so few queries need it.
    """
    count = codes.shape[1]
    ends = np.append(np.flatnonzero((codes[:, 1:] != codes[:, :-1]).any(axis=0)) + 1, count)
    start = 0
    while start < count:
        end = int(ends[np.searchsorted(ends, min(start + _MIN_SPAN_ROWS, count))])
        pieces = -(-(end - start) // _SPAN_ROWS)
        for part in slices(end - start, -(-(end - start) // pieces)):
            yield slice(start + part.start, start + part.stop)
        start = end
