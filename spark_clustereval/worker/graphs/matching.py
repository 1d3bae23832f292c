"""The best one-to-one matching of clusters and classes, from the weights of their cells.

The cells are entries of a sparse matrix, with clusters as rows and classes as columns. Cells that
are sure to be matched are taken first, which settles most of a good clustering. The rest fall into
tangles, sets of cells connected by shared rows and columns, which are solved apart.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, run_starts
from spark_clustereval.worker.graphs.graph import components
from spark_clustereval.worker.graphs.hungarian import heaviest_partners
from spark_clustereval.worker.graphs.parts import numbered
from spark_clustereval.worker.rows.group_chunks import group_chunks, owners_of

# Groups of up to this many clusters times classes are solved as a full matrix.
_DENSE_ENTRIES = 4_000_000
_CELLS_AT_ONCE = 200
_CELLS_A_CHUNK = 10_000
# The sparse solver adds and compares weights, which is exact only for whole numbers.
_WEIGHT_STEPS = 2**36


MATCHING_SCHEMA = "weight double, too_many_cells double, too_tangled double"


class Matching(NamedTuple):
    """For each cell, whether it is in the best matching, and whether it was left unsolved.

    A cell is unsolved if too many clusters and classes are connected to it through other cells.
    """

    chosen: Array
    unsolved: Array


def match_cells(
    batches: Iterable[pa.RecordBatch], max_cells: int, max_tangle: int
) -> Iterator[pa.RecordBatch]:
    """Match the cells of each `group_id`, and yield that id with the columns of `MATCHING_SCHEMA`.

    The cells have `cluster`, `label` and `weight`. A null cluster or label is one that no other
    cell shares. A group with over `max_cells` cells, or with a tangle of over `max_tangle` clusters
    and classes, is flagged and not solved.
    """
    chunk_rows = max(1, min(max_cells // 2, max_tangle // 4, _CELLS_A_CHUNK))
    for chunk in group_chunks(batches, chunk_rows):
        held: list[pa.RecordBatch] = []
        cells = 0
        for batch in chunk:
            held.append(batch)
            cells += len(batch)
            if cells > max_cells:
                break
        table = pa.Table.from_batches(held)
        columns: list[Array]
        if cells > max_cells:
            columns = [np.zeros(1), np.ones(1), np.zeros(1)]
            starts = np.zeros(1, int)
        else:
            owners = owners_of(table)
            weights = table["weight"].to_numpy()
            chosen, unsolved = best_matching(
                _numbered_within(owners, table["cluster"]),
                _numbered_within(owners, table["label"]),
                weights,
                max_tangle,
            )
            matched_weights = np.bincount(owners, weights * chosen)
            too_many_cells = np.zeros(len(matched_weights))
            columns = [matched_weights, too_many_cells, np.bincount(owners, unsolved)]
            starts = run_starts(owners)
        ids = table["group_id"].take(starts).combine_chunks()
        yield pa.RecordBatch.from_arrays([ids, *map(pa.array, columns)], list("abcd"))


def _numbered_within(owners: Array, ids: pa.ChunkedArray) -> Array:
    """Number the ids from 0, so that no two groups share a number and each null has a new one.

    `owners` gives the number of each id's group.
    """
    codes, _ = numbered(ids)
    codes = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
    is_one_group = owners[-1] == 0
    if is_one_group:
        return codes
    _, numbers = np.unique(owners * (codes.max() + 1) + codes, return_inverse=True)
    return numbers


def best_matching(rows: Array, columns: Array, weights: Array, max_tangle: int) -> Matching:
    """Choose the cells of greatest total weight, of which no two share a row or a column.

    If a tangle has over `max_tangle` rows and columns, its cells are marked as unsolved and the
    matching is left incomplete.
    """
    matching = Matching(np.zeros(len(weights), bool), np.zeros(len(weights), bool))
    places = np.arange(len(weights))
    while len(weights):
        # A cell that outweighs its best rivals on both sides together is in every best matching.
        sure = weights > _best_rival(rows, weights) + _best_rival(columns, weights)
        matching.chosen[places[sure]] = True
        rest = ~(np.isin(rows, rows[sure]) | np.isin(columns, columns[sure]))
        rows = rows[rest]
        columns = columns[rest]
        weights = weights[rest]
        places = places[rest]
        if rest.mean() > 0.95:
            break
    if not len(weights):
        return matching
    offset = int(rows.max()) + 1
    tangles = components(offset + int(columns.max()) + 1, rows, columns + offset)
    matching.unsolved[places] = np.bincount(tangles)[tangles[rows]] > max_tangle
    if matching.unsolved.any():
        # Only a clustering that has its chunk to itself is this large.
        return matching
    order = np.argsort(tangles[rows], kind="stable")
    starts = run_starts(tangles[rows[order]])
    for part in np.split(order, starts[run_starts(starts // _CELLS_AT_ONCE)][1:]):
        matching.chosen[places[part]] = _solved(rows[part], columns[part], weights[part])
    return matching


def _best_rival(groups: Array, weights: Array) -> Array:
    """Return for each cell the largest weight of another cell in its row or column, or 0 if none.

    `groups` holds either the cells' rows or their columns.
    """
    order = np.lexsort((-weights, groups))
    ordered = weights[order]
    starts = run_starts(groups[order])
    lengths = np.diff(starts, append=len(order))
    rivals = np.repeat(ordered[starts], lengths)
    rivals[starts] = np.where(lengths > 1, np.append(ordered, 0)[starts + 1], 0)
    return rivals[np.argsort(order)]


def _solved(rows: Array, columns: Array, weights: Array) -> Array:
    """Return whether each cell is in the heaviest set of cells that share no row and no column."""
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_matrix

    _, rows = np.unique(rows, return_inverse=True)
    _, columns = np.unique(columns, return_inverse=True)
    matrix = csr_matrix((weights, (rows, columns)))
    height, width = matrix.shape
    if height * width <= _DENSE_ENTRIES:
        left, right = linear_sum_assignment(matrix.toarray(), maximize=True)
        partners = np.full(height, -1)
        partners[left] = right
    else:
        whole = not (weights % 1).any()
        steps = weights if whole else np.rint(weights / weights.max() * _WEIGHT_STEPS)
        partners = heaviest_partners(rows, columns, steps)
    return partners[rows] == columns
