"""The best one-to-one matching of clusters and classes, from the weights of their cells."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, run_starts
from spark_clustereval.worker.graphs.links import components, numbered

# Groups of up to this many clusters times classes are solved as a full matrix.
_DENSE_ENTRIES = 4_000_000
_CELLS_AT_ONCE = 200
# SciPy's sparse solver can circle for ever between weights that differ by rounding.
_WEIGHT_STEPS = 2**24


class Matching(NamedTuple):
    weight: float
    # What exceeded its limit, if anything did: "cells" or "group".
    too_large: str | None = None


def match_cells(batches: Iterable[pa.RecordBatch], max_cells: int, max_group: int) -> Matching:
    """Match cells with `cluster`, `label` and `weight`. A null id is a group of its own."""
    held, cells = [], 0
    for batch in batches:
        if (cells := cells + len(batch)) > max_cells:
            return Matching(0.0, "cells")
        held.append(batch)
    if not cells:
        return Matching(0.0)
    table = pa.Table.from_batches(held)
    rows, columns = (numbered(table[name])[0] for name in ("cluster", "label"))
    rows, columns = (np.where(e < 0, e.max() + np.cumsum(e < 0), e) for e in (rows, columns))
    return best_matching(rows, columns, table["weight"].to_numpy(), max_group)


def best_matching(rows: Array, columns: Array, weights: Array, max_group: int) -> Matching:
    total = 0.0
    while len(weights):
        # A cell that outweighs its best rivals on both sides together is in every best matching.
        sure = weights > _best_rival(rows, weights) + _best_rival(columns, weights)
        total += float(weights[sure].sum())
        rest = ~(np.isin(rows, rows[sure]) | np.isin(columns, columns[sure]))
        rows, columns, weights = rows[rest], columns[rest], weights[rest]
        if rest.mean() > 0.95:
            break
    if not len(weights):
        return Matching(total)
    offset = int(rows.max()) + 1
    groups = components(offset + int(columns.max()) + 1, rows, columns + offset)
    if np.bincount(groups).max() > max_group:
        return Matching(0.0, "group")
    order = np.argsort(groups[rows], kind="stable")
    starts = run_starts(groups[rows[order]])
    for part in np.split(order, starts[run_starts(starts // _CELLS_AT_ONCE)][1:]):
        total += _solved(rows[part], columns[part], weights[part])
    return Matching(total)


def _best_rival(groups: Array, weights: Array) -> Array:
    """Return for each cell the largest weight among the other cells of its group."""
    order = np.lexsort((-weights, groups))
    ordered, starts = weights[order], run_starts(groups[order])
    lengths = np.diff(starts, append=len(order))
    rivals = np.repeat(ordered[starts], lengths)
    rivals[starts] = np.where(lengths > 1, np.append(ordered, 0)[starts + 1], 0)
    return rivals[np.argsort(order)]


def _solved(rows: Array, columns: Array, weights: Array) -> float:
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_matrix, hstack, identity
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    cells = tuple(np.unique(each, return_inverse=True)[1] for each in (rows, columns))
    matrix = csr_matrix((weights, cells))
    height, width = matrix.shape
    if height * width <= _DENSE_ENTRIES:
        dense = matrix.toarray()
        return float(dense[linear_sum_assignment(dense, maximize=True)].sum())
    steps = weights if not (weights % 1).any() else np.rint(weights / weights.max() * _WEIGHT_STEPS)
    # The solver matches every row, so each gets a column of its own that stands for "unmatched".
    padded = hstack([csr_matrix((steps + 1, cells)), identity(height)], format="csr")
    left, right = min_weight_full_bipartite_matching(padded, maximize=True)
    return (
        float(matrix[left[right < width], right[right < width]].sum())
        if (right < width).any()
        else 0.0
    )
