"""The best one-to-one matching of clusters and classes, from the weights of their cells."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, run_starts
from spark_clustereval.worker.graphs.hungarian import heaviest_partners
from spark_clustereval.worker.graphs.links import components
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
    # For each cell, whether it is matched, and whether its tangle was too large to solve.
    chosen: Array
    unsolved: Array


def match_cells(
    batches: Iterable[pa.RecordBatch], max_cells: int, max_tangle: int
) -> Iterator[pa.RecordBatch]:
    """Match the cells of each `group_id`, and yield that id with `MATCHING_SCHEMA`.

    The cells have `cluster`, `label` and `weight`. A null cluster or label stands for one of its
    own.
    """
    for chunk in group_chunks(
        batches, max(1, min(max_cells // 2, max_tangle // 4, _CELLS_A_CHUNK))
    ):
        held: list[pa.RecordBatch] = []
        cells = 0
        while cells <= max_cells and (batch := next(chunk, None)) is not None:
            held = [*held, batch]
            cells = cells + len(batch)
        table = pa.Table.from_batches(held)
        found: list[Array]
        if cells > max_cells:
            found = [np.zeros(1), np.ones(1), np.zeros(1)]
            starts = np.zeros(1, int)
        else:
            owners = owners_of(table)
            weights = table["weight"].to_numpy()
            ends = (_numbered_within(owners, table[name]) for name in ("cluster", "label"))
            chosen, unsolved = best_matching(next(ends), next(ends), weights, max_tangle)
            found = [
                np.bincount(owners, each) for each in (weights * chosen, 0 * weights, unsolved)
            ]
            starts = run_starts(owners)
        ids = table["group_id"].take(starts).combine_chunks()
        yield pa.RecordBatch.from_arrays([ids, *map(pa.array, found)], list("abcd"))


def _numbered_within(owners: Array, ids: pa.ChunkedArray) -> Array:
    codes = numbered(ids)[0]
    codes = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
    return (
        np.unique(owners * (codes.max() + 1) + codes, return_inverse=True)[1]
        if owners[-1]
        else codes
    )


def best_matching(rows: Array, columns: Array, weights: Array, max_tangle: int) -> Matching:
    found = Matching(*np.zeros((2, len(weights)), bool))
    places = np.arange(len(weights))
    while len(weights):
        # A cell that outweighs its best rivals on both sides together is in every best matching.
        sure = weights > _best_rival(rows, weights) + _best_rival(columns, weights)
        found.chosen[places[sure]] = True
        rest = ~(np.isin(rows, rows[sure]) | np.isin(columns, columns[sure]))
        rows = rows[rest]
        columns = columns[rest]
        weights = weights[rest]
        places = places[rest]
        if rest.mean() > 0.95:
            break
    if not len(weights):
        return found
    offset = int(rows.max()) + 1
    tangles = components(offset + int(columns.max()) + 1, rows, columns + offset)
    found.unsolved[places] = np.bincount(tangles)[tangles[rows]] > max_tangle
    if found.unsolved.any():
        # Only a clustering that has its chunk to itself is this large.
        return found
    order = np.argsort(tangles[rows], kind="stable")
    starts = run_starts(tangles[rows[order]])
    for part in np.split(order, starts[run_starts(starts // _CELLS_AT_ONCE)][1:]):
        found.chosen[places[part]] = _solved(rows[part], columns[part], weights[part])
    return found


def _best_rival(groups: Array, weights: Array) -> Array:
    """Return for each cell the largest weight among the other cells of its group."""
    order = np.lexsort((-weights, groups))
    ordered = weights[order]
    starts = run_starts(groups[order])
    lengths = np.diff(starts, append=len(order))
    rivals = np.repeat(ordered[starts], lengths)
    rivals[starts] = np.where(lengths > 1, np.append(ordered, 0)[starts + 1], 0)
    return rivals[np.argsort(order)]


def _solved(rows: Array, columns: Array, weights: Array) -> Array:
    """Tell for each cell whether the best matching holds it."""
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_matrix

    cells = tuple(np.unique(each, return_inverse=True)[1] for each in (rows, columns))
    matrix = csr_matrix((weights, cells))
    height, width = matrix.shape
    if height * width <= _DENSE_ENTRIES:
        left, right = linear_sum_assignment(matrix.toarray(), maximize=True)
        partners = np.full(height, -1)
        partners[left] = right
    else:
        whole = not (weights % 1).any()
        steps = weights if whole else np.rint(weights / weights.max() * _WEIGHT_STEPS)
        partners = heaviest_partners(cells[0], cells[1], steps)
    return partners[cells[0]] == cells[1]
