"""Finding misplaced rows: the rows whose nearest neighbours mostly belong to one other cluster.

The neighbours are sought among voters, which are sampled rows of each cluster. Below, `own` holds
the position of each row's cluster among the voters' clusters. `near` has the shape (rows, listed
clusters), and lists the clusters whose voters a row is compared with.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from spark_clustereval.worker.advice.cluster_rows import References, dense
from spark_clustereval.worker.advice.packing import SparseVoters, rounded_alike, unpacked
from spark_clustereval.worker.advice.quotas import MIN_ROWS
from spark_clustereval.worker.arrays import Array, Points, run_starts, slices, stable_order
from spark_clustereval.worker.rows.blocks import Block, is_sparse, squared_norms

NEIGHBOURS = 10
# A row is compared with so many of the clusters nearest to it. Where they outvote it, it is
# compared with more, because the clusters that were left out may divide the vote.
RIVALS = 3
MORE_RIVALS = 7
MOVES_SCHEMA = "suggested string, share double"
_TILE_VALUES = 2**22
# Of a squared distance, as a share of those around it.
_ROUNDING = {"float32": 1e-5, "float64": 1e-11}
# A row that faces over `_MANY_VOTERS` first meets only one voter in `_FIRST_LOOK`. It is settled,
# and needs no further search, if `_SETTLED` of its neighbours there are in its cluster. This holds
# only if no rival's voters are over `_SPARSER` times sparser than its cluster's.
_MANY_VOTERS = 800
_FIRST_LOOK = 16
_SETTLED = 8
_SPARSER = 4


class Moves(NamedTuple):
    """Misplaced rows, each with the cluster to move it to and that cluster's share of the votes."""

    # The positions of the rows in their block, and of the clusters among the references.
    rows: Array
    suggested: Array
    shares: Array


class _Candidates(NamedTuple):
    """Holds each row's possible neighbours: their positions among the voters, and distances.

    The voters are the sampled rows of all clusters. The distances are squared.
    """

    places: Array
    squares: Array


class _Neighbours(NamedTuple):
    """The clusters and votes of each row's nearest sampled rows, as (rows, `NEIGHBOURS`).

    A sampled row, or voter, has one vote for each row of the table that it stands for.

    Where there are too few voters, the cluster is -1 and has no votes.
    """

    clusters: Array
    votes: Array
    # Whether the row is a voter itself.
    is_voter: Array
    # The squared distances to the nearest other voter of its cluster, and to that of any cluster.
    square_to_cluster: Array
    square_to_any: Array


def nearest_among(queries: Points, points: Points, count: int) -> tuple[Array, Array]:
    """Return the positions of each query's nearest points, and their squared distances.

    Both have the shape (queries, up to `count`), and are not sorted by distance.
    """
    if not is_sparse(points):
        # Measured from among the points, squares do not cancel far from the origin.
        origin = points[0].astype(queries.dtype)
        queries = queries - origin
        points = (points - origin).astype(queries.dtype, copy=False)
    count = min(count, points.shape[0])
    half_norms = (squared_norms(points) / 2).astype(queries.dtype)
    places = np.empty((queries.shape[0], count), np.intp)
    squares = np.empty((queries.shape[0], count))
    for part in slices(queries.shape[0], max(1, _TILE_VALUES // points.shape[0])):
        apart = half_norms - dense(queries[part] @ points.T)
        places[part] = np.argpartition(apart, count - 1, axis=1)[:, :count]
        squares[part] = 2 * np.take_along_axis(apart, places[part], axis=1)
    return places, squares + squared_norms(queries)[:, None]


def misplaced_in(block: Block, voters: References, against_all: bool) -> Moves:
    """Return the rows of a block whose nearest neighbours mostly belong to one other cluster.

    The neighbours are sought among `voters`, the sampled rows of each cluster. With `against_all`,
    all of them are searched. Otherwise only those of the row's cluster and of the clusters nearest
    to it are.
    """
    own = block.recoded([voters.moments.keys])[0]
    rows = np.flatnonzero(own >= 0)
    if not len(rows):
        return Moves(rows, rows, np.zeros(0))
    points = block.points if len(rows) == block.rows else block.points[rows]
    own = own[rows]
    if against_all:
        return _outvoted(rows, own, _among_all(points, own, voters), voters)
    near = _nearest_clusters(points, own, voters, RIVALS)
    doubtful = np.flatnonzero(~_is_settled(points, own, near, voters))
    moves = _outvoted_among(doubtful, points, own, near[doubtful], voters)
    if len(moves.rows) and near.shape[1] < len(voters.moments.keys):
        near = _nearest_clusters(points[moves.rows], own[moves.rows], voters, MORE_RIVALS)
        moves = _outvoted_among(moves.rows, points, own, near, voters)
    return moves._replace(rows=rows[moves.rows])


def _outvoted_among(
    rows: Array, points: Points, own: Array, near: Array, voters: References
) -> Moves:
    """Return those of `rows` whose nearest neighbours mostly belong to one other cluster.

    `rows` are positions in `points` and `own`. `near` has a line for each of them, which lists the
    clusters whose sampled rows, the `voters`, are searched for its neighbours.
    """
    if not len(rows):
        return Moves(rows, rows, np.zeros(0))
    queries = points if len(rows) == len(own) else points[rows]
    candidates = _within(queries, near, voters, np.diff(voters.bounds))
    return _outvoted(rows, own[rows], _nearest(candidates, own[rows], voters), voters)


def _outvoted(rows: Array, own: Array, neighbours: _Neighbours, voters: References) -> Moves:
    """Return the rows whose neighbours give most of their votes to one other cluster.

    A voter has one vote for each row of the table that it stands for.
    """
    clusters = neighbours.clusters
    tallies = np.column_stack(
        [(neighbours.votes * (clusters == column[:, None])).sum(axis=1) for column in clusters.T]
    )
    suggested = clusters[np.arange(len(rows)), tallies.argmax(axis=1)]
    won = tallies.max(axis=1)
    cast = np.maximum(NEIGHBOURS, neighbours.votes.sum(axis=1))
    # Without rounding, five voters would beat five others that stand for slightly fewer rows.
    shares = np.rint(NEIGHBOURS * won / cast) / NEIGHBOURS
    counts = np.diff(voters.bounds)
    # A row is not listed if every other voter of its cluster is among its neighbours. Such a
    # cluster is too small to win the vote, however well it holds together.
    is_whole = (clusters == own[:, None]).sum(axis=1) >= counts[own] - neighbours.is_voter
    # A far larger cluster may have more rows than the winner in the gap between two of its voters,
    # so such a row is not listed. A stray still is: a row that lies far from its cluster's voters,
    # and among the rows of the winner.
    variances = voters.moments.variances
    rounding = _ROUNDING[voters.points.dtype.name] * variances[own]
    is_stray = neighbours.square_to_cluster > variances[own]
    is_stray &= neighbours.square_to_any <= 4 * variances[suggested] + rounding
    is_in_gap = ~is_stray & (won < (voters.by_cluster(voters.votes) / counts)[own] / 2)
    # One voter of a larger cluster may outweigh all the others. It does not count if the nearer
    # half of the neighbours are all in the row's cluster.
    is_held = (clusters[:, : NEIGHBOURS // 2] == own[:, None]).all(axis=1)
    listed = (shares > 0.5) & (suggested != own) & ~(is_whole | is_in_gap | is_held)
    return Moves(rows[listed], suggested[listed], shares[listed])


def _is_settled(points: Points, own: Array, near: Array, voters: References) -> Array:
    """Return a mask of the rows that lie so deep in their cluster that they need no full search.

    Such a row has `_SETTLED` or more neighbours in its cluster, among a small part of the sampled
    rows of its `near` clusters. A row is not tested, and gets False, if the full search is cheap or
    the clusters are sampled too unevenly.
    """
    counts = np.diff(voters.bounds)
    few = np.minimum(counts, np.maximum(MIN_ROWS, counts // _FIRST_LOOK))
    rows_a_voter = voters.by_cluster(voters.votes) / few
    is_fair = rows_a_voter[near].max(axis=1) <= _SPARSER * rows_a_voter[own]
    rows = np.flatnonzero(is_fair & (counts[near].sum(axis=1) > _MANY_VOTERS))
    is_settled = np.zeros(len(own), bool)
    if len(rows):
        neighbours = _nearest(_within(points[rows], near[rows], voters, few), own[rows], voters)
        is_settled[rows] = (neighbours.clusters == own[rows, None]).sum(axis=1) >= _SETTLED
    return is_settled


def _among_all(points: Points, own: Array, voters: References) -> _Neighbours:
    """Return each row's nearest voters among the voters of all clusters."""
    places, squares = nearest_among(points, voters.points, NEIGHBOURS + 1)
    # Its own cluster is searched apart, or rows at an equal distance might crowd that out.
    squares[voters.clusters[places] == own[:, None]] = np.inf
    fellows = _within(points, own[:, None], voters, np.diff(voters.bounds))
    candidates = _Candidates(np.c_[fellows.places, places], np.c_[fellows.squares, squares])
    from_origin = squared_norms(points if is_sparse(points) else points - voters.points[0])
    return _nearest(candidates, own, voters, from_origin / 100)


def _nearest(
    candidates: _Candidates, own: Array, voters: References, more_scale: Array | float = 0.0
) -> _Neighbours:
    """Keep each row's `NEIGHBOURS` nearest candidates, other than the row itself.

    Squared distances count as equal if they differ by no more than rounding. The rounding grows
    with the size of the squares, and with `more_scale`.
    """
    places, squares = candidates
    clusters = voters.clusters[places]
    is_other = clusters != own[:, None]
    farthest = np.where(np.isfinite(squares), squares, 0).max(axis=1)
    scale = voters.moments.variances[own] + farthest + more_scale
    rounding = _ROUNDING[voters.points.dtype.name] * scale
    # The row itself may be among the voters, where it is its own cluster's nearest.
    nearest_fellow = np.arange(len(own)), np.where(is_other, np.inf, squares).argmin(axis=1)
    is_voter = ~is_other[nearest_fellow] & (squares[nearest_fellow] <= rounding)
    squares[nearest_fellow] = np.where(is_voter, np.inf, squares[nearest_fellow])
    # At equal distances, a row's own cluster comes first.
    order = np.lexsort((is_other, squares + is_other * rounding[:, None]))[:, :NEIGHBOURS]
    exists = np.isfinite(np.take_along_axis(squares, order, 1))
    places = np.take_along_axis(places, order, 1)
    return _Neighbours(
        np.where(exists, np.take_along_axis(clusters, order, 1), -1),
        np.where(exists, voters.votes[places], 0),
        is_voter,
        np.where(is_other, np.inf, squares).min(axis=1),
        squares.min(axis=1),
    )


def _nearest_clusters(points: Points, own: Array, voters: References, rivals: int) -> Array:
    """Return each row's cluster and the others whose centroids are nearest to it."""
    near, squares = nearest_among(points, voters.moments.centroids, rivals + 1)
    # The row's own cluster takes the place of the farthest, unless it is among them.
    lacking = np.flatnonzero((near != own[:, None]).all(axis=1))
    near[lacking, squares[lacking].argmax(axis=1)] = own[lacking]
    return near


def _within(points: Points, near: Array, voters: References, counts: Array) -> _Candidates:
    """Return each row's nearest sampled rows in each of the clusters that `near` lists for it.

    Only the first `counts[cluster]` of a cluster's sampled rows, the `voters`, are searched.
    """
    clusters = near.ravel()
    places = np.zeros((near.size, NEIGHBOURS + 1), np.intp)
    squares = np.full(places.shape, np.inf)
    order = stable_order(clusters)
    for pairs in np.split(order, run_starts(clusters[order])[1:]):
        cluster = clusters[pairs[0]]
        start = voters.bounds[cluster]
        among = voters.points[start : start + counts[cluster]]
        nearest, nearest_squares = nearest_among(
            points[pairs // near.shape[1]], among, NEIGHBOURS + 1
        )
        places[pairs, : nearest.shape[1]] = start + nearest
        squares[pairs, : nearest.shape[1]] = nearest_squares
    return _Candidates(places.reshape(len(near), -1), squares.reshape(len(near), -1))


class MoveFinder:
    """Finds the misplaced rows of a block, and returns their positions and `MOVES_SCHEMA` columns.

    `sent` holds the sampled rows among which neighbours are sought. If `packing.packed` shrank
    them, the first call restores them. `against_all` is as in `misplaced_in`. With `unit`, rows are
    scaled to length 1.
    """

    def __init__(self, sent: References | SparseVoters, against_all: bool, unit: bool) -> None:
        self._sent = sent
        self._against_all = against_all
        self._unit = unit
        self._voters: References | None = None

    def __call__(self, block: Block) -> tuple[Array, list[Array]]:
        if self._voters is None:
            self._voters = unpacked(self._sent)
        voters = self._voters
        placed = rounded_alike(in_space(block, self._unit, voters.points.dtype), voters)
        rows, suggested, shares = misplaced_in(placed, voters, self._against_all)
        return rows, [np.array(voters.moments.keys, object)[suggested], shares]


def in_space(block: Block, unit: bool, kind: Any) -> Block:
    """Return the block with its points in the dtype `kind`, and scaled to length 1 if `unit`."""
    points = (block.on_unit_sphere() if unit else block).points
    return block._replace(points=points.astype(kind, copy=False))
