"""Serializing states as rows of bytes, so that a shuffle can carry them between tasks."""

from __future__ import annotations

import io
import itertools
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

Bytes = bytes | memoryview

EVERY_GROUP = -1
SCHEMA = "address int, position long, last boolean, bytes binary"
# Spark 3.5 sizes Arrow batches by rows alone, so a row must be small.
_ROW_BYTES = 4096
_BATCH_BYTES = 2**22


class Message(NamedTuple):
    """A value to be shuffled. `address` is the number of the task to get it, or `EVERY_GROUP`."""

    address: int
    content: Any


def portable(value: Any) -> Any:
    """Tell a pickler how to store NumPy's values so that every version of NumPy loads them.

    NumPy's own way names private modules, which NumPy 2 renamed.
    """
    if isinstance(value, np.generic):
        kind = bool if isinstance(value, np.bool_) else type(value)
        return kind, (value.item(),)
    if type(value) is not np.ndarray:
        return NotImplemented
    if value.dtype.hasobject:
        return np.array, (value.tolist(), "O")
    # The buffer is written without a copy, and is read back as a bytearray.
    buffer = pickle.PickleBuffer(np.require(value, requirements=["C", "W"]).data)
    return np.ndarray, (value.shape, value.dtype.str, buffer)


class Codec:
    """Pickles and unpickles values, referring to each of `types` by its position in that list.

    An executor receives those types by value, and cannot import them by name.
    """

    def __init__(self, types: Sequence[type]) -> None:
        self.types = list(types)

    def dumps(self, content: Any) -> bytes:
        types = self.types
        stream = io.BytesIO()

        class Writer(pickle.Pickler):
            def persistent_id(self, value: Any) -> int | None:
                return types.index(value) if isinstance(value, type) and value in types else None

            def reducer_override(self, value: Any) -> Any:
                return portable(value)

        Writer(stream, protocol=5).dump(content)
        return stream.getvalue()

    def load(self, stream: io.BytesIO) -> Any:
        """Unpickle what `dumps` wrote, from the start of the stream, and close the stream."""
        types = self.types

        class Reader(pickle.Unpickler):
            def persistent_load(self, index: int) -> type:
                return types[index]

        with stream:
            stream.seek(0)
            return Reader(stream).load()

    def pack(self, messages: Iterable[Message]) -> Iterator[pa.RecordBatch]:
        """Pickle messages into rows of `SCHEMA`. `last` marks a message's final row."""
        rows: list[tuple[int, int, bool, bytes]] = []
        position = itertools.count()
        for address, content in messages:
            data = self.dumps(content)
            for start in range(0, len(data), _ROW_BYTES):
                end = start + _ROW_BYTES
                rows.append((address, next(position), end >= len(data), data[start:end]))
                if len(rows) * _ROW_BYTES >= _BATCH_BYTES:
                    yield _batch(rows)
                    rows = []
        if rows:
            yield _batch(rows)

    def unpack(self, rows: Iterable[tuple[Any, bool, Bytes]]) -> Iterator[tuple[Any, Any]]:
        """Join and unpickle the pieces of each message, and yield it as (tag, content).

        `rows` holds (tag, whether the piece is its message's last, bytes), in order. The tag is any
        value, and is passed through.
        """
        stream = io.BytesIO()
        for tag, last, piece in rows:
            stream.write(piece)
            if last:
                yield tag, self.load(stream)
                stream = io.BytesIO()


def _batch(rows: list[tuple[int, int, bool, bytes]]) -> pa.RecordBatch:
    types = (pa.int32(), pa.int64(), pa.bool_(), pa.binary())
    columns = []
    for values, kind in zip(zip(*rows, strict=True), types, strict=True):
        columns.append(pa.array(values, kind))
    return pa.RecordBatch.from_arrays(columns, ["address", "position", "last", "bytes"])


def received_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[Any, bool, Bytes]]:
    """Yield the shuffled pieces of messages as (tag, whether it ends its message, bytes).

    The tag is the number of the receiving task, and whether the message went to every task.

    The rows of one message that lie side by side in a batch are yielded as one, without a copy.
    """
    for batch in batches:
        group, address, last, data = batch.columns
        if not len(data):
            continue
        _, offsets, content = data.buffers()
        kind = np.int64 if pa.types.is_large_binary(data.type) else np.int32
        bounds = np.frombuffer(offsets, kind, data.offset + len(data) + 1)[data.offset :]
        is_last = last.to_numpy(zero_copy_only=False)
        start = 0
        groups = group.to_numpy()
        addresses = address.to_numpy()
        for end in np.union1d(np.flatnonzero(is_last), [len(data) - 1]).tolist():
            tag = (int(groups[end]), bool(addresses[end] == EVERY_GROUP))
            yield tag, bool(is_last[end]), memoryview(content)[bounds[start] : bounds[end + 1]]
            start = end + 1
