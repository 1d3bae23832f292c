"""Setting sampled rows aside while a pass does other work, and decoding them afterwards.

A row's priority is a seeded uniform number, so the rows below any one priority are a random sample.
The first pass has counted the rows, so every task knows that priority in advance. All tasks
together therefore send one sample's worth of rows, however many tasks there are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.rows.blocks import stack
from spark_clustereval.worker.rows.decoding import INVALID, Decoder

# These columns are read only for the sample. An example row travels without them.
_FEATURES = ("values", "indices")


class DrawPlan(NamedTuple):
    """Says which rows a pass sets aside."""

    # A row is in the sample if its priority is below this.
    rate: float
    with_noise: bool
    # Whether rows of one priority are copies of one item, of which the sample takes one.
    skips_copies: bool


class RowDrawer:
    """Passes a partition's batches on, and keeps the rows of the sample and the example rows.

    An example row is one whose column `shown` is not null.
    """

    def __init__(self, plan: DrawPlan) -> None:
        self._plan = plan
        self._kept: list[pa.Table] = []

    def passing(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            self.keep_from(batch)
            yield batch

    def keep_from(self, batch: pa.RecordBatch) -> None:
        weights = batch.column("weight").to_numpy()
        counts = weights > (INVALID if self._plan.with_noise else 0)
        sampled = counts & (batch.column("priority").to_numpy() < self._plan.rate)
        if sampled.any():
            self._keep(batch.take(np.flatnonzero(sampled)))
        if "shown" not in batch.schema.names:
            return
        is_example = counts & batch.column("shown").is_valid().to_numpy(zero_copy_only=False)
        examples = np.flatnonzero(is_example & ~sampled)
        if len(examples):
            self._keep(_without_features(batch.take(examples)))

    def _keep(self, rows: pa.RecordBatch) -> None:
        table = pa.Table.from_batches([rows])
        self._kept.append(_in_order(table, self._plan))

    def pieces(self) -> list[bytes]:
        """Return the kept rows as one stream in Arrow's format, or nothing if there are none."""
        if not self._kept:
            return []
        table = pa.concat_tables(self._kept).combine_chunks()
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return [sink.getvalue().to_pybytes()]


def _without_features(rows: pa.RecordBatch) -> pa.RecordBatch:
    columns = [
        pa.array([[]] * len(rows), column.type) if name in _FEATURES else column
        for name, column in zip(rows.schema.names, rows.columns, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=rows.schema)


def _in_order(rows: pa.Table, plan: DrawPlan) -> pa.Table:
    """Return the rows in the order of their priorities."""
    priorities = rows.column("priority").to_numpy()
    if plan.skips_copies:
        return rows.take(np.unique(priorities, return_index=True)[1])
    return rows.take(np.argsort(priorities, kind="stable"))


def joined_pieces(pieces: Sequence[bytes], plan: DrawPlan) -> pa.Table:
    """Return the rows that all tasks kept, in the order of their priorities."""
    tables = [pa.ipc.open_stream(piece).read_all() for piece in pieces]
    return _in_order(pa.concat_tables(tables), plan)


def usable_points(
    rows: pa.Table, decoder: Callable[[], Decoder], width: int
) -> tuple[Array, Points | None]:
    """Return the positions of the rows that have `width` usable features, and those features.

    Only noise can lack them, since a density model may give up on a row for that very reason. Under
    cosine distance the features are scaled to length 1.
    """
    rows = rows.select([name for name in rows.column_names if name in ("key0", "size", *_FEATURES)])
    positions: list[int] = []
    points = []
    # A span that holds an unusable row is halved, until that row stands alone.
    spans = [(0, len(rows))]
    while spans:
        start, end = spans.pop()
        reader = decoder()
        reader.width = width
        blocks = list(reader.blocks(rows.slice(start, end - start).to_batches()))
        if not reader.faulty:
            positions += range(start, end)
            unit = reader.distance.on_unit_sphere
            points += [(block.on_unit_sphere() if unit else block).points for block in blocks]
        elif end - start > 1:
            middle = (start + end) // 2
            spans += [(middle, end), (start, middle)]
    return np.array(positions, np.intp), stack(points) if points else None
