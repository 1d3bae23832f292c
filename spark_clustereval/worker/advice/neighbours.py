"""The rows whose nearest references mostly belong to one other cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.advice.references import References, dense
from spark_clustereval.worker.arrays import Array, Points, run_starts, slices, stable_order
from spark_clustereval.worker.rows.blocks import Block, enlarged, is_sparse, squared_norms

NEIGHBOURS, RIVALS = 10, 3
MOVES_SCHEMA = "key string, fingerprint string, suggested string, share double"
_TILE_VALUES, _BLOCK_VALUES = 2**22, 2**23
# Of a squared distance, as a share of those around it.
_ROUNDING = {"float32": 1e-5, "float64": 1e-11}


class Moves(NamedTuple):
    # The positions of the rows in their block, and of the clusters among the references.
    rows: Array
    suggested: Array
    shares: Array


def nearest_among(queries: Points, points: Points, count: int) -> tuple[Array, Array]:
    """Return the positions of each query's nearest points, and their squared distances."""
    if not is_sparse(points):
        # Measured from among the points, squares do not cancel far from the origin.
        origin = points[0].astype(queries.dtype)
        queries, points = queries - origin, (points - origin).astype(queries.dtype, copy=False)
    count, halves = min(count, points.shape[0]), (squared_norms(points) / 2).astype(queries.dtype)
    places, squares = (
        np.empty((queries.shape[0], count), np.intp),
        np.empty((queries.shape[0], count)),
    )
    for part in slices(queries.shape[0], max(1, _TILE_VALUES // points.shape[0])):
        apart = halves - dense(queries[part] @ points.T)
        places[part] = np.argpartition(apart, count - 1, axis=1)[:, :count]
        squares[part] = 2 * np.take_along_axis(apart, places[part], axis=1)
    return places, squares + squared_norms(queries)[:, None]


def misplaced_in(block: Block, references: References, against_all: bool) -> Moves:
    """Find them among all references, or among those of a row's own and its nearest clusters."""
    own, sizes = block.recoded([references.moments.keys])[0], np.diff(references.bounds)
    rows = np.flatnonzero(own >= 0)
    if not len(rows):
        return Moves(rows, rows, np.zeros(0))
    points, own = block.points if len(rows) == block.rows else block.points[rows], own[rows]
    if against_all:
        places, squares = nearest_among(points, references.points, NEIGHBOURS + 1)
        others = np.repeat(np.arange(len(sizes)), sizes)[places]
        # Its own cluster is searched apart, or rows at an equal distance might crowd that out.
        voters, among_own = _within(points, own[:, None], references)
        voters, squares = (
            np.c_[voters, others],
            np.c_[among_own, np.where(others == own[:, None], np.inf, squares)],
        )
    else:
        voters, squares = _of_nearest_clusters(points, own, references)
    # The row itself may be among the references, where it is its own cluster's nearest.
    at = np.arange(len(rows)), np.where(voters == own[:, None], squares, np.inf).argmin(axis=1)
    scale = references.moments.variances[own] + np.where(np.isfinite(squares), squares, 0).max(
        axis=1
    )
    if against_all:
        scale += squared_norms(points if is_sparse(points) else points - references.points[0]) / 100
    rounding = _ROUNDING[points.dtype.name] * scale
    is_itself = (voters[at] == own) & (squares[at] <= rounding)
    squares[at] = np.where(is_itself, np.inf, squares[at])
    # At equal distances, a row's own cluster comes first.
    is_other = voters != own[:, None]
    order = np.lexsort((is_other, squares + is_other * rounding[:, None]))[:, :NEIGHBOURS]
    voters = np.where(
        np.isfinite(np.take_along_axis(squares, order, 1)), np.take_along_axis(voters, order, 1), -1
    )
    # A value that fills over half of a sorted list is in its middle.
    suggested = np.sort(voters, axis=1)[:, voters.shape[1] // 2]
    shares = (voters == suggested[:, None]).sum(axis=1) / NEIGHBOURS
    # A small cluster cannot outvote its neighbour, however well it holds together.
    is_whole = (voters == own[:, None]).sum(axis=1) >= sizes[own] - is_itself
    found = (shares > 0.5) & (suggested != own) & (suggested >= 0) & ~is_whole
    return Moves(rows[found], suggested[found], shares[found])


def _of_nearest_clusters(points: Points, own: Array, references: References) -> tuple[Array, Array]:
    """Return the cluster and the squared distance of each row's nearest references."""
    near, squares = nearest_among(points, references.moments.centroids, RIVALS + 1)
    # The row's own cluster takes the place of the farthest, unless it is among them.
    lacking = np.flatnonzero((near != own[:, None]).all(axis=1))
    near[lacking, squares[lacking].argmax(axis=1)] = own[lacking]
    return _within(points, near, references)


def _within(points: Points, near: Array, references: References) -> tuple[Array, Array]:
    """Search each of the clusters that `near` lists for a row."""
    clusters, found = near.ravel(), np.full((near.size, NEIGHBOURS + 1), np.inf)
    order = stable_order(clusters)
    for pairs in np.split(order, run_starts(clusters[order])[1:]):
        among = references.points[references.rows_of(clusters[pairs[0]])]
        each = nearest_among(points[pairs // near.shape[1]], among, NEIGHBOURS + 1)[1]
        found[pairs, : each.shape[1]] = each
    return np.repeat(near, NEIGHBOURS + 1, axis=1), found.reshape(len(near), -1)


def moves_of(
    blocks: Iterable[Block], references: References, against_all: bool, unit: bool
) -> Iterator[pa.RecordBatch]:
    """Yield the misplaced rows with the columns of `MOVES_SCHEMA`."""
    keys = np.array(references.moments.keys, object)
    for block in enlarged(blocks, _BLOCK_VALUES):
        placed = in_space(block, unit, references.points.dtype)
        rows, suggested, shares = misplaced_in(placed, references, against_all)
        assert block.tags is not None
        texts = (
            np.array(block.keys[0], object)[block.codes[0, rows]],
            block.tags[rows],
            keys[suggested],
        )
        columns = [*(pa.array(each, pa.string()) for each in texts), pa.array(shares, pa.float64())]
        yield pa.RecordBatch.from_arrays(columns, list("abcd"))


def in_space(block: Block, unit: bool, kind: Any) -> Block:
    """Return the rows as they are compared, with numbers of this type."""
    points = (block.on_unit_sphere() if unit else block).points
    return block._replace(points=points.astype(kind, copy=False))
