"""Decoding Arrow batches into blocks of bounded size, whatever size Spark's batches have."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.definitions import Distance
from spark_clustereval.worker.arrays import Array, Points, slices
from spark_clustereval.worker.rows.blocks import NAMED, POOLED, Block

BLOCK_VALUES = 2**20
BLOCK_ROWS = 2**16
# Wider ML vectors stay sparse. Narrower ones are faster dense, and can then be centred.
MAX_DENSIFIED_WIDTH = 4096
MAX_DENSE_WIDTH = 2**16
MAX_SPARSE_WIDTH = 2**24
# Squares of larger values could overflow when they are summed.
MAX_MAGNITUDE = 1e100
# A row's weight also tells why the row is left out. `INVALID` means for its features. A row without
# a cluster has its weight with a minus sign, and a bad weight is null.
INVALID = -np.inf


class Tally(NamedTuple):
    """What a task counted while it decoded rows. The tallies of tasks merge."""

    # The rows; those with a bad, zero or fractional weight; those with invalid features; and for
    # each clustering, those without a cluster.
    counts: Array
    # For each clustering, the bits of `Sign` that its column showed.
    signs: Array
    unclustered_weight: float = 0.0

    def merged(self, other: Tally) -> Tally:
        weight = self.unclustered_weight + other.unclustered_weight
        return Tally(self.counts + other.counts, self.signs | other.signs, weight)


class Decoder:
    """Turns Arrow batches into blocks, and counts the rows and their faults.

    It reads the columns key0, key1, ..., signs0, signs1, ..., values, weight, priority and tag,
    and for ML vectors also indices and size.

    Bad features end the blocks and set `faulty`; the driver then counts them in SQL.
    """

    def __init__(self, clusterings: int, distance: Distance) -> None:
        self.clusterings = clusterings
        self.distance = distance
        self.faulty = False
        self.width: int | None = None
        self.tally = Tally(np.zeros(5 + clusterings, np.int64), np.zeros(clusterings, np.int64))

    def blocks(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
        """Yield the rows of positive weight as blocks, and count all rows in `tally`."""
        for table in _buffered(batches):
            if "weight" in table.column_names:
                weights = _numpy(_array(table, "weight"))
            else:
                weights = np.ones(len(table))
            keys, codes = self._clusters(table)
            self._count(table, weights, keys, codes)
            kept = weights > 0
            if not kept.any():
                continue
            if not kept.all():
                table = table.filter(pa.array(kept))
                weights = weights[kept]
                codes = codes[:, kept]
            points = self._points(table)
            if points is None:
                self.faulty = True
                return
            priorities = np.zeros(len(weights))
            if "priority" in table.column_names:
                priorities = _numpy(_array(table, "priority")) / weights
            tags = None
            if "tag" in table.column_names:
                tags = _numpy(_array(table, "tag"))
            coded = not self.distance.has_centroids
            yield from _bounded(Block(keys, codes, points, weights, priorities, tags, coded))

    def _clusters(self, table: pa.Table) -> tuple[list[list[str]], Array]:
        """Return a `Block`'s `keys` and `codes`: the clusters as text, and each row's position.

        Integer ids, which Spark sends unchanged, are turned into text here.
        """
        columns = (_array(table, f"key{index}") for index in range(self.clusterings))
        coded = [column.dictionary_encode(null_encoding="encode") for column in columns]
        keys = [column.dictionary.to_pylist() for column in coded]
        for index, column in enumerate(coded):
            if pa.types.is_integer(column.dictionary.type):
                keys[index] = [POOLED if id is None else f"{NAMED}{id}" for id in keys[index]]
        return keys, np.array([_numpy(column.indices) for column in coded])

    def _count(self, table: pa.Table, weights: Array, keys: list[list[str]], codes: Array) -> None:
        unclustered = [
            np.bincount(row_codes, minlength=len(names)) @ [name[0] != NAMED for name in names]
            for names, row_codes in zip(keys, codes, strict=True)
        ]
        invalid = weights == INVALID
        faults = [np.isnan(weights), weights == 0, weights > np.floor(weights), invalid]
        counts = np.array([len(weights), *map(np.count_nonzero, faults), *unclustered])
        columns = [name for name in table.column_names if name.startswith("signs")]
        signs = [np.bitwise_or.reduce(_numpy(_array(table, name))) for name in columns]
        if not signs:
            signs = [0]
        left_out = -float(weights[(weights < 0) & ~invalid].sum())
        self.tally = self.tally.merged(Tally(counts, np.array(signs), left_out))

    def _points(self, table: pa.Table) -> Points | None:
        """Return the features as (rows, features), or None if any row's are unusable."""
        lists = _array(table, "values")
        flat = lists.flatten()
        if lists.null_count or flat.null_count:
            return None
        values = _numpy(flat)
        lengths = np.diff(_numpy(lists.offsets))
        if self.distance.name == "jaccard":
            return _sets(values, lengths)
        is_vector = "size" in table.column_names
        widths = _numpy(_array(table, "size")) if is_vector else lengths
        if not self.width:
            self.width = int(widths[0])
        width = self.width
        if (widths != width).any() or not 0 < width <= max_width(is_vector):
            return None
        extremes = (values.min(initial=0), values.max(initial=0))
        if not all(abs(float(extreme)) <= MAX_MAGNITUDE for extreme in extremes):
            return None
        if self.distance.on_unit_sphere and not _all_have_direction(values, lengths):
            return None
        if is_vector and (width > MAX_DENSIFIED_WIDTH or (lengths != width).any()):
            return _sparse(values, lengths, _array(table, "indices"), width)
        return values.reshape(-1, width)


def max_width(is_vector: bool) -> int:
    """Return the most features that a row may have, as an ML vector or as an array."""
    return MAX_SPARSE_WIDTH if is_vector else MAX_DENSE_WIDTH


def _buffered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Join small batches into tables of about the size of a block."""
    held: list[pa.RecordBatch] = []
    size = 0
    rows = 0
    for batch in batches:
        if held and (size + batch.nbytes > 4 * BLOCK_VALUES or rows + len(batch) > BLOCK_ROWS):
            yield pa.Table.from_batches(held)
            held = []
            size = 0
            rows = 0
        if len(batch):
            held.append(batch)
            size += batch.nbytes
            rows += len(batch)
    if held:
        yield pa.Table.from_batches(held)


def _bounded(block: Block) -> Iterator[Block]:
    """Cut a block into pieces of about `BLOCK_VALUES` values, and make narrow sparse rows dense."""
    width = block.points.shape[1]
    densify = block.sparse and width <= MAX_DENSIFIED_WIDTH
    values = block.points.nnz if block.sparse and not densify else block.rows * width
    step = max(1, block.rows // max(1, round(values / BLOCK_VALUES)))
    for part in slices(block.rows, step + 1):
        piece = block if step >= block.rows else block.take(part)
        yield piece._replace(points=piece.points.toarray()) if densify else piece


def _array(table: pa.Table, name: str) -> pa.Array:
    column = table.column(name)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _numpy(array: pa.Array) -> Array:
    return array.to_numpy(zero_copy_only=False)


def _all_have_direction(values: Array, lengths: Array) -> bool:
    """Tell whether every row has a value other than 0. `values` holds the rows end to end."""
    if not lengths.all():
        return False
    # A shortcut: usually the last value of each row settles it.
    if values[np.cumsum(lengths) - 1].all():
        return True
    return bool(np.logical_or.reduceat(values != 0, np.cumsum(lengths) - lengths).all())


def _sets(tokens: Array, lengths: Array) -> Points:
    """Return sets as sparse rows of ones, whose column numbers are the hashes of the tokens."""
    from scipy import sparse

    ones = np.ones(len(tokens), np.int8)
    bounds = np.append(0, np.cumsum(lengths))
    return sparse.csr_matrix((ones, tokens.astype(np.int64), bounds), (len(lengths), 2**53))


def _sparse(values: Array, lengths: Array, indices: pa.Array, width: int) -> Points:
    """Return ML vectors as a CSR matrix, or None if their indices do not fit their values."""
    from scipy import sparse

    columns = _numpy(indices.flatten())
    # One column may mix dense vectors, which list no indices, with sparse ones.
    dense = (lengths == width) & (np.diff(_numpy(indices.offsets)) == 0)
    if dense.any() and len(columns) == lengths[~dense].sum():
        filled = np.repeat(dense, lengths)
        mixed = np.empty(len(values), dtype=np.int32)
        mixed[~filled] = columns
        mixed[filled] = np.tile(np.arange(width), np.count_nonzero(dense))
        columns = mixed
    if len(columns) != len(values) or ((columns < 0) | (columns >= width)).any():
        return None
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return sparse.csr_matrix((values, columns, offsets), (len(lengths), width), copy=True)
