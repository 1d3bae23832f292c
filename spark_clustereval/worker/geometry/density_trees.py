"""A cluster's spanning tree by mutual reachability, from which DBCV reads its sparseness.

Squaring keeps the order of distances, so the squared and cosine forms have the tree of Euclidean
distances whose core distances have twice the exponent. Every length here is unsquared.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, slices
from spark_clustereval.worker.geometry.distances import manhattan_tiles, squared_tiles
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms

# The distances of a cluster of up to this many rows are computed once and kept.
_KEPT_ROWS = 2048
_TILE = 2**17


class Tree(NamedTuple):
    key: str
    weight: float
    # The longest inner edge.
    sparseness: float
    # The inner nodes, their core distances, and a ball that holds them.
    nodes: Points
    cores: Array
    centre: Points
    radius: float


def power_of(distance: str) -> int:
    """Return the power of a tree's lengths that is proportional to the distance."""
    return 2 if distance in ("sqeuclidean", "cosine") else 1


def lengths_between(rows: Points, columns: Points, distance: str) -> Array:
    """Return the unsquared distances by matrix products, which are fast but round unevenly."""
    lengths = np.empty((rows.shape[0], columns.shape[0]))
    if distance == "manhattan":
        for part, tile in manhattan_tiles(rows, columns):
            lengths[:, part] = tile
    else:
        for part, tile in squared_tiles(rows, columns):
            np.sqrt(tile, out=lengths[:, part])
    return lengths


def tree_of(key: str, points: Points, weights: Array, distance: str) -> Tree:
    """Solve a cluster whose whole weights add up to at least 2."""
    points = points.astype(np.float64)
    if distance == "cosine":
        points = _directions(points)
    points, weights = _distinct(points, weights)
    # A row's second copy is a leaf of the tree, and any further copy hangs beside it.
    copies = np.repeat(np.arange(len(weights)), np.where(weights > 1, 2, 1))
    lengths_from = _lengths_within(points[copies], distance)
    shares = (weights / np.bincount(copies))[copies] / (weights.sum() - 1)
    cores = _core_distances(lengths_from, shares, points.shape[1] * power_of(distance))
    lengths, ends = _spanning_tree(lengths_from, cores)
    inner = np.bincount(ends.ravel()) > 1
    inner_edges = inner[ends].all(axis=1)
    # A tree that is too small to have inner parts is taken whole.
    sparseness = lengths[inner_edges].max() if inner_edges.any() else lengths.max()
    kept = np.flatnonzero(inner) if inner.any() else np.arange(len(inner))
    nodes = points[copies[kept]]
    centre = nodes[:1] if is_sparse(nodes) else nodes.mean(axis=0, keepdims=True)
    radius = _even_lengths(centre, nodes, distance).max()
    return Tree(key, weights.sum(), sparseness, nodes, cores[kept], centre, radius)


def _directions(points: Points) -> Points:
    """Scale the rows to length 1, so that multiples of one row become exactly equal."""
    if not is_sparse(points):
        points = points / np.abs(points).max(axis=1, keepdims=True)
        return points / np.sqrt(np.square(points).sum(axis=1, keepdims=True))
    stored = np.diff(points.indptr)
    points.data /= np.repeat(abs(points).max(axis=1).toarray().ravel(), stored)
    points.data /= np.repeat(np.sqrt(squared_norms(points)), stored)
    return points


def _distinct(points: Points, weights: Array) -> tuple[Points, Array]:
    """Return the distinct rows in the order of their coordinates, with their total weights."""
    if is_sparse(points):
        points.eliminate_zeros()
        points.sort_indices()
        keys = [_sort_key(points, row) for row in range(len(weights))]
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        differs = np.array([keys[a] != keys[b] for a, b in itertools.pairwise(order)])
    else:
        order = np.lexsort(points.T[::-1])
        differs = np.diff(points[order], axis=0).any(axis=1)
    starts = np.flatnonzero(np.append(True, differs))
    return points[order[starts]], np.add.reduceat(weights[order], starts)


def _sort_key(points: Points, row: int) -> bytes:
    """Return bytes that order sparse rows as their dense coordinates would."""
    part = slice(points.indptr[row], points.indptr[row + 1])
    values, columns = points.data[part], points.indices[part].astype(np.uint64)
    # Flipped so that they order as unsigned numbers, with the row's end between the two signs.
    places = np.where(values < 0, columns, ~columns)
    bits = np.where(values < 0, ~values.view(np.uint64), values.view(np.uint64))
    return np.column_stack([places, bits]).astype(">u8").tobytes() + b"\x80"


def _even_lengths(rows: Points, columns: Points, distance: str) -> Array:
    """Return distances that do not depend on the other rows, so that equal ones tie."""
    from scipy.spatial.distance import cdist

    if is_sparse(rows):
        return lengths_between(columns, rows, distance).T
    return cdist(rows, columns, "cityblock" if distance == "manhattan" else "euclidean")


def _lengths_within(points: Points, distance: str) -> Callable[[slice], Array]:
    """Return a function that gives the distances from some of the rows to all of them."""
    if is_sparse(points):
        # A sparse product takes time for every column, whether or not a row uses it.
        points = points[:, np.union1d(points.indices, [0])]
    if points.shape[0] > _KEPT_ROWS:
        return lambda part: _even_lengths(points[part], points, distance)
    return _even_lengths(points, points, distance).__getitem__


def _core_distances(lengths_from: Callable[[slice], Array], shares: Array, exponent: int) -> Array:
    """Return each row's all-points core distance. Its own duplicates add nothing to its density."""
    cores = np.zeros(len(shares))
    for part in slices(len(shares), max(16, _TILE // len(shares))):
        lengths = lengths_from(part)
        lengths = np.where(lengths > 0, lengths, np.inf)
        nearest = lengths.min(axis=1)
        apart = np.isfinite(nearest)
        # Relative to the nearest row every term is at most 1, so no power overflows.
        terms = (nearest[apart, None] / lengths[apart]) ** exponent * shares
        cores[part][apart] = nearest[apart] * terms.sum(axis=1) ** (-1 / exponent)
    # Rows that mirror each other must tie, in whatever order their terms were added.
    order = np.argsort(cores)
    ranked = cores[order]
    starts = np.append(True, np.diff(ranked) > 1e-13 * ranked[1:])
    cores[order] = ranked[starts][np.cumsum(starts) - 1]
    return cores


def _spanning_tree(lengths_from: Callable[[slice], Array], cores: Array) -> tuple[Array, Array]:
    """Return the mutual reachability and the two ends of each edge.

    Edges are ordered by mutual reachability, the smaller core distance, the distance, and then
    their ends. That leaves no tie, so Prim's algorithm finds the one tree of that order.
    """
    count = len(cores)
    # For each row outside the tree, the four keys of its best edge into it.
    best = np.full((4, count), np.inf)
    # NaN for a row in the tree, which no comparison then chooses.
    outside = cores.copy()
    reach, edges, newest = best[0], np.empty((count - 1, 4)), 0
    for edge in edges:
        outside[newest], reach[newest] = np.nan, np.inf
        lengths = lengths_from(slice(newest, newest + 1))[0]
        mutual = np.maximum(np.maximum(lengths, outside), cores[newest])
        rows = (mutual <= reach).nonzero()[0]
        if len(rows):
            ends = np.minimum(rows, newest) * count + np.maximum(rows, newest)
            smaller = np.minimum(cores[rows], cores[newest])
            offered, held = np.array([mutual[rows], smaller, lengths[rows], ends]), best[:, rows]
            deciding = (offered != held).argmax(axis=0), np.arange(len(rows))
            best[:, rows] = np.where((offered < held)[deciding], offered, held)
        tied = (reach == reach.min()).nonzero()[0]
        newest = tied[0] if len(tied) == 1 else tied[np.lexsort(best[::-1, tied])[0]]
        edge[:] = best[:, newest]
    return edges[:, 0], np.column_stack(np.divmod(edges[:, 3].astype(np.int64), count))
