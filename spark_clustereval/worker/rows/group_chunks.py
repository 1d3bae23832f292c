"""Cutting rows that are sorted by their group into chunks that are scored in one go."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, run_starts


def owners_of(rows: pa.RecordBatch | pa.Table) -> Array:
    """Number the groups of sorted rows from 0."""
    ids = rows["group_id"]
    ids = ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids
    return ids.dictionary_encode(null_encoding="encode").indices.to_numpy().astype(np.intp)


def group_chunks(
    batches: Iterable[pa.RecordBatch], rows: int
) -> Iterator[Iterator[pa.RecordBatch]]:
    """Yield streams of one group of any size, or of several whole ones in up to twice `rows`."""
    for _, pieces in itertools.groupby(_pieces(batches, rows), operator.itemgetter(0)):
        yield map(operator.itemgetter(1), pieces)


def _pieces(
    batches: Iterable[pa.RecordBatch], rows: int
) -> Iterator[tuple[object, pa.RecordBatch]]:
    """Yield slices, each with its group's id if it holds only one, and else with a new object."""
    for batch in filter(len, batches):
        starts = run_starts(owners_of(batch))
        alone = np.diff(starts, append=len(batch)) > rows
        # These two may go on in a neighbouring batch.
        alone[[0, -1]] = True
        firsts = np.flatnonzero(
            alone | np.roll(alone, 1) | (np.diff(starts // rows, prepend=0) > 0)
        )
        bounds = np.append(starts[firsts], len(batch)).tolist()
        for first, (start, end) in zip(firsts, itertools.pairwise(bounds), strict=True):
            key = batch["group_id"][start].as_py() if alone[first] else object()
            yield key, batch.slice(start, end - start)
