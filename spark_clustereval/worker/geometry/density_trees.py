"""A cluster's minimum spanning tree by mutual reachability, which DBCV is computed from.

A row's core distance is the inverse of the density around it. The mutual reachability of two rows
is the largest of their distance and their two core distances. A node of the tree is inner if it has
several edges, and an edge is inner if both its ends are. The longest inner edge is the cluster's
sparseness.

Squaring keeps the order of distances, so the squared and cosine forms have the tree of Euclidean
distances whose core distances have twice the exponent. Every length here is unsquared.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, run_starts, slices
from spark_clustereval.worker.geometry.distances import manhattan_tiles, squared_tiles
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms

# The distances of a cluster of up to this many rows are computed once and kept.
_KEPT_ROWS = 2048
_TILE = 2**17
# Gives the distances from some of a cluster's rows to all of them.
Lengths = Callable[[slice | Array], Array]


class Tree(NamedTuple):
    """What DBCV needs of one cluster's spanning tree."""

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
    """Return 2 if `distance` is proportional to the squared Euclidean distance, and otherwise 1.

    A tree's edges have unsquared lengths, which must be raised to this power.
    """
    return 2 if distance in ("sqeuclidean", "cosine") else 1


def lengths_between(rows: Points, columns: Points, distance: str) -> Array:
    """Return the unsquared distances, with the shape (rows, columns).

    Euclidean distances come from matrix products, which are fast but round unevenly.
    """
    lengths = np.empty((rows.shape[0], columns.shape[0]))
    if distance == "manhattan":
        for part, tile in manhattan_tiles(rows, columns):
            lengths[:, part] = tile
    else:
        for part, tile in squared_tiles(rows, columns):
            np.sqrt(tile, out=lengths[:, part])
    return lengths


def tree_of(key: str, points: Points, weights: Array, distance: str) -> Tree:
    """Build the spanning tree of one cluster. Its weights are whole, and add up to at least 2."""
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
    # Sparse rows are scaled in place.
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
    values = points.data[part]
    columns = points.indices[part].astype(np.uint64)
    # Flipped so that they order as unsigned numbers, with the row's end between the two signs.
    places = np.where(values < 0, columns, ~columns)
    bits = np.where(values < 0, ~values.view(np.uint64), values.view(np.uint64))
    return np.column_stack([places, bits]).astype(">u8").tobytes() + b"\x80"


def _even_lengths(rows: Points, columns: Points, distance: str) -> Array:
    """Return the unsquared distances, with the shape (rows, columns).

    For dense points, a distance depends on its two rows alone, so equal distances tie exactly.
    """
    from scipy.spatial.distance import cdist

    if is_sparse(rows):
        return lengths_between(columns, rows, distance).T
    return cdist(rows, columns, "cityblock" if distance == "manhattan" else "euclidean")


def _lengths_within(points: Points, distance: str) -> Lengths:
    """Return a function that gives the distances from chosen rows of a cluster to all its rows."""
    if is_sparse(points):
        # A sparse product takes time for every column, whether or not a row uses it.
        points = points[:, np.union1d(points.indices, [0])]
    if points.shape[0] > _KEPT_ROWS:
        return lambda part: _even_lengths(points[part], points, distance)
    lengths = _even_lengths(points, points, distance)
    return lambda part: lengths[part]


def _core_distances(lengths_from: Lengths, shares: Array, exponent: int) -> Array:
    """Return each row's all-points core distance.

    With d the distances to the other rows and p the `exponent`, it is (Σ share / d^p)^(-1/p). A
    row's duplicates, for which d is 0, are left out of the sum.
    """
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


def _spanning_tree(lengths_from: Lengths, cores: Array) -> tuple[Array, Array]:
    """Return each edge's mutual reachability, and its two ends with the shape (edges, 2).

    This is Borůvka's method. Each row begins as a part by itself, and in each round the parts are
    joined along their best outgoing edges.

    Edges are ordered by mutual reachability, the smaller core distance, the distance, and then
    their ends. That leaves no tie, so there is one tree of that order.
    """
    count = len(cores)
    parts = np.arange(count)
    edges = []
    # For each row, the four keys of its best edge out of its part, and that edge's other end.
    keys = np.empty((4, count))
    partners = np.arange(count)
    while True:
        sizes = np.bincount(parts, minlength=count)
        if sizes.max() == count:
            break
        # The largest part can wait to be reached, which spares most of the later rounds' work.
        rows = np.flatnonzero(parts != sizes.argmax())
        stale = rows[parts[partners[rows]] == parts[rows]]
        for span in slices(len(stale), max(16, _TILE // count)):
            batch = stale[span]
            keys[:, batch], partners[batch] = _best_edges(batch, lengths_from(batch), cores, parts)
        rows = rows[np.lexsort((*keys[::-1, rows], parts[rows]))]
        rows = rows[run_starts(parts[rows])]
        joined = np.arange(count)
        sources = parts[rows]
        targets = parts[partners[rows]]
        joined[sources] = targets
        # Two parts that choose each other choose the same edge.
        twice = (joined[targets] == sources) & (sources < targets)
        joined[sources[twice]] = sources[twice]
        edges.append(keys[:, rows[~twice]])
        further = joined[joined]
        while (joined != further).any():
            joined = further
            further = joined[joined]
        parts = joined[parts]
    reachabilities, _, _, coded_ends = np.hstack(edges)
    return reachabilities, np.column_stack(np.divmod(coded_ends.astype(np.int64), count))


def _best_edges(rows: Array, lengths: Array, cores: Array, parts: Array) -> tuple[Array, Array]:
    """Return the sort keys and the other end of the best edge from each row out of its part.

    `lengths` has the shape (rows, all rows of the cluster). The keys have the shape (4, rows): the
    mutual reachability, the smaller core distance, the distance, and both ends as one number.
    """
    reach = np.maximum(lengths, cores)
    np.putmask(reach, parts[rows, None] == parts, np.inf)
    least = np.maximum(reach.min(axis=1), cores[rows])
    tied = reach <= least[:, None]
    smaller = np.minimum(np.where(tied, cores, np.inf).min(axis=1), cores[rows])
    tied &= cores <= np.where(smaller < cores[rows], smaller, np.inf)[:, None]
    # Among equal lengths, the first other end gives the first pair of ends.
    partners = np.where(tied, lengths, np.inf).argmin(axis=1)
    ends = np.minimum(rows, partners) * len(cores) + np.maximum(rows, partners)
    return np.array([least, smaller, lengths[np.arange(len(rows)), partners], ends]), partners
