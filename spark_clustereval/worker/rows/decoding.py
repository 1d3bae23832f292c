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
# The weight of a row that is left out for its features. One that is left out for having no cluster
# has its own weight with a minus sign, and a bad weight is null.
INVALID = -np.inf


class Tally(NamedTuple):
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
        for table in _buffered(batches):
            weights = _array(table, "weight") if "weight" in table.column_names else None
            weights = np.ones(len(table)) if weights is None else _numpy(weights)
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
        columns = (_array(table, f"key{index}") for index in range(self.clusterings))
        coded = [column.dictionary_encode(null_encoding="encode") for column in columns]
        keys = [column.dictionary.to_pylist() for column in coded]
        for index, column in enumerate(coded):
            if pa.types.is_integer(column.dictionary.type):
                keys[index] = [POOLED if id is None else f"{NAMED}{id}" for id in keys[index]]
        return keys, np.array([_numpy(column.indices) for column in coded])

    def _count(self, table: pa.Table, weights: Array, keys: list[list[str]], codes: Array) -> None:
        unclustered = [
            np.bincount(own, minlength=len(names)) @ [name[0] != NAMED for name in names]
            for names, own in zip(keys, codes, strict=True)
        ]
        invalid = weights == INVALID
        faults = [np.isnan(weights), weights == 0, weights > np.floor(weights), invalid]
        counts = np.array([len(weights), *map(np.count_nonzero, faults), *unclustered])
        columns = [name for name in table.column_names if name.startswith("signs")]
        signs = [np.bitwise_or.reduce(_numpy(_array(table, name))) for name in columns] or [0]
        left_out = -float(weights[(weights < 0) & ~invalid].sum())
        self.tally = self.tally.merged(Tally(counts, np.array(signs), left_out))

    def _points(self, table: pa.Table) -> Points | None:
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
        width = self.width = self.width or int(widths[0])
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
    return MAX_SPARSE_WIDTH if is_vector else MAX_DENSE_WIDTH


def _buffered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    size = rows = 0
    for batch in batches:
        if held and (size + batch.nbytes > 4 * BLOCK_VALUES or rows + len(batch) > BLOCK_ROWS):
            yield pa.Table.from_batches(held)
            held = []
            size = 0
            rows = 0
        if len(batch):
            held.append(batch)
            size = size + batch.nbytes
            rows = rows + len(batch)
    if held:
        yield pa.Table.from_batches(held)


def _bounded(block: Block) -> Iterator[Block]:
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
    if not lengths.all():
        return False
    if values[np.cumsum(lengths) - 1].all():
        return True
    return bool(np.logical_or.reduceat(values != 0, np.cumsum(lengths) - lengths).all())


def _sets(tokens: Array, lengths: Array) -> Points:
    from scipy import sparse

    parts = np.ones(len(tokens), np.int8), tokens.astype(np.int64), np.append(0, np.cumsum(lengths))
    return sparse.csr_matrix(parts, (len(lengths), 2**53))


def _sparse(values: Array, lengths: Array, indices: pa.Array, width: int) -> Points:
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
