"""Cutting rows that are sorted by their group into chunks that are scored in one go."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, run_starts


def owners_of(rows: pa.RecordBatch | pa.Table) -> Array:
    """Return the number of each row's group, counted from 0. Rows are sorted by `group_id`."""
    ids = rows["group_id"]
    ids = ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids
    return ids.dictionary_encode(null_encoding="encode").indices.to_numpy().astype(np.intp)


def group_chunks(
    batches: Iterable[pa.RecordBatch], rows: int
) -> Iterator[Iterator[pa.RecordBatch]]:
    """Yield chunks of rows that are sorted by `group_id`, each as an iterator of batches.

    A chunk is either one group of any size, or several whole groups with up to twice `rows` rows.
    """
    for _, pieces in itertools.groupby(_pieces(batches, rows), operator.itemgetter(0)):
        yield map(operator.itemgetter(1), pieces)


def _pieces(
    batches: Iterable[pa.RecordBatch], rows: int
) -> Iterator[tuple[object, pa.RecordBatch]]:
    """Yield slices of the batches, each after a key that the slices of one chunk share.

    The key is the group's id for a slice that is set apart as one group. Any other slice is a chunk
    by itself, and its key is a new object.
    """
    for batch in filter(len, batches):
        starts = run_starts(owners_of(batch))
        alone = np.diff(starts, append=len(batch)) > rows
        # The first and the last group may go on in a neighbouring batch.
        alone[[0, -1]] = True
        follows_alone = np.roll(alone, 1)
        begins_stretch = np.diff(starts // rows, prepend=0) > 0
        firsts = np.flatnonzero(alone | follows_alone | begins_stretch)
        bounds = np.append(starts[firsts], len(batch)).tolist()
        for first, (start, end) in zip(firsts, itertools.pairwise(bounds), strict=True):
            key = batch["group_id"][start].as_py() if alone[first] else object()
            yield key, batch.slice(start, end - start)
