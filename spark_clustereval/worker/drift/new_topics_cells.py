"""Cut rows into small cells, and nest the cells in larger and larger regions.

Nothing here knows which table a row comes from. So where two tables are samples of one
population, a region holds their rows in the ratio of their sizes, up to chance.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array, Points, slices
from spark_clustereval.worker.geometry.distances import own_distances
from spark_clustereval.worker.geometry.k_means import averaging, k_means
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms, stack

_ROWS_A_CELL = 25
# The cells need to be compact, not the best that k-means can find.
_ROUNDS = 8
# Wider rows are projected onto this many principal components.
_COMPONENTS = 64
# The components are dense, so sparse rows that use more columns are folded onto this many.
_MAX_SPARSE_WIDTH = 2**16
# A row is far if it is this many times as far from the middle as nine in ten rows are at most.
_FAR = 2.0
# Cells count as one place if they are closer than this share of the rows' median distance from
# the middle. Otherwise repeated rows would be new after the slightest shift.
_RESOLUTION = 0.1
# Two cells touch if their centres are at most this many times the sum of their radii apart.
_REACH = 2.0
# Among wide rows nearly all cells touch, so a neighbour must also be among so many nearest cells.
_NEIGHBOURS = 6


class Cells(NamedTuple):
    """A partition of rows into cells.

    Attributes:
        of_rows: Each row's cell.
        regions: Whether a region holds a cell, with the shape (regions, cells). Two regions are
            disjoint, or the later one holds the earlier.
        neighbours: Whether two cells lie side by side, with the shape (cells, cells).
    """

    of_rows: Array
    regions: Array
    neighbours: Array


def cell_count(rows: int) -> int:
    """Return the most cells that so many rows are cut into."""
    return max(2, rows // _ROWS_A_CELL)


def cut_into_cells(samples: list[Points], random: np.random.Generator) -> Cells:
    """Pool the samples' rows, one sample after the other, and cut them into cells."""
    points = _coordinates(samples, random)
    # K-means starts from the first row, and its rounding may depend on a row's position.
    order = random.permutation(len(points))
    clusters = np.empty(len(points), np.intp)
    clusters[order] = k_means(points[order], cell_count(len(points)), random, rounds=_ROUNDS)
    _, of_rows = np.unique(clusters, return_inverse=True)

    means = averaging(of_rows)
    centres = means @ points
    radii = np.sqrt(means @ squared_norms(points - centres[of_rows]))
    distances = own_distances(centres)
    resolution = _RESOLUTION * np.median(np.sqrt(squared_norms(points - points.mean(axis=0))))
    regions = _regions(distances, resolution)
    return Cells(of_rows, regions, _neighbours(distances, radii, resolution))


def _coordinates(samples: list[Points], random: np.random.Generator) -> Array:
    """Return the pooled rows as dense and narrow ones, with the far rows drawn in."""
    points: Points = _scaled_sparse(samples) if is_sparse(samples[0]) else _scaled_dense(samples)
    if points.shape[1] > _COMPONENTS:
        return _principal_components(points, random).astype(np.float64)
    return (points.toarray() if is_sparse(points) else points).astype(np.float64)


def _scaled_dense(samples: list[Array]) -> Array:
    """Centre and scale the rows a block at a time, so that the only whole copy is in float32."""
    width = samples[0].shape[1]
    step = 1 + sum(map(len, samples)) // 256
    middle = np.median(stack([sample[::step] for sample in samples]), axis=0).astype(np.float64)
    blocks = [sample[part] for sample in samples for part in slices(len(sample), 2**18 // width)]
    factors = _factors(np.concatenate([squared_norms(block - middle) for block in blocks]))
    points = np.empty((len(factors), width), np.float32)
    start = 0
    for block in blocks:
        part = slice(start, start + len(block))
        points[part] = (block - middle) * factors[part, None]
        start = part.stop
    return points


def _scaled_sparse(samples: list[Points]) -> Points:
    """Scale the rows, and keep only the columns that at least one of them uses."""
    from scipy import sparse

    points = stack(samples).astype(np.float64)
    used, columns = np.unique(points.indices, return_inverse=True)
    factors = np.repeat(_factors(squared_norms(points)), np.diff(points.indptr))
    values = (points.data * factors).astype(np.float32)
    width = max(1, min(len(used), _MAX_SPARSE_WIDTH))
    return sparse.csr_matrix((values, columns % width, points.indptr), (points.shape[0], width))


def _factors(squares: Array) -> Array:
    """Return what to multiply each row by, given its squared distance from the middle.

    Most rows end up within a distance of 1, and beyond it the distance grows by its logarithm. A
    few far rows would otherwise take up the components, the cells and the digits of float32.
    """
    if not squares.any():
        return np.ones(len(squares))
    lengths = np.sqrt(squares)
    far = _FAR * np.quantile(lengths[lengths > 0], 0.9)
    excess = np.maximum(lengths / far, 1)
    return (1 + np.log(excess)) / excess / far


def _principal_components(points: Points, random: np.random.Generator) -> Array:
    """Project the rows onto about their leading principal axes, found by subspace iteration.

    The rows are not centred, which costs at most one of the axes.
    """
    axes = random.standard_normal((points.shape[1], _COMPONENTS), np.float32)
    for _ in range(2):
        axes = points.T @ (points @ axes)
        # Whitening by the small Gram matrix makes the axes orthonormal, faster than QR does.
        parts = (axes[part].astype(np.float64) for part in slices(len(axes), 4096))
        squares, rotation = np.linalg.eigh(sum(part.T @ part for part in parts))
        kept = squares > 1e-12 * squares[-1]
        if not kept.any():
            return np.zeros((points.shape[0], 1))
        axes = axes @ (rotation[:, kept] / np.sqrt(squares[kept])).astype(np.float32)
    return points @ axes


def _regions(distances: Array, resolution: float) -> Array:
    """Return the cells of each node in a hierarchical clustering of the cells' centres."""
    from scipy.cluster.hierarchy import linkage

    count = len(distances)
    regions = np.eye(2 * count - 1, count, dtype=bool)
    if count == 1:
        return regions
    is_distinct = np.ones(len(regions), bool)
    merges = linkage(distances[np.triu_indices(count, 1)], "ward")
    for node, merge in enumerate(merges, count):
        children = merge[:2].astype(np.intp)
        regions[node] = regions[children].any(axis=0)
        is_distinct[children] = merge[2] > resolution
    return regions[is_distinct]


def _neighbours(distances: Array, radii: Array, resolution: float) -> Array:
    touches = distances <= _REACH * (radii + radii[:, None]) + resolution
    limits = np.sort(distances, axis=1)[:, min(_NEIGHBOURS, len(distances) - 1)]
    return touches & (distances <= np.maximum(limits, limits[:, None]))
