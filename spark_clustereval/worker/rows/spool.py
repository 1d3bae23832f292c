"""Blocks that wait on the executor's disk, to be read again and again."""

from __future__ import annotations

import os
import pickle
import tempfile
from collections.abc import Iterator
from typing import IO, Any

_BYTES_IN_MEMORY = 2**25


def scratch_file(bytes_in_memory: int) -> IO[bytes]:
    """Return a file that moves to one of Spark's local directories once it outgrows the memory.

    Spark names those directories to its Python workers. The system's temporary folder is often on
    a small root disk, and serves only where a sandbox hides them.
    """
    named = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")
    folders = [path for path in named if os.access(path, os.W_OK | os.X_OK)]
    # The workers of an executor spread over its disks.
    folder = folders[os.getpid() % len(folders)] if folders else None
    return tempfile.SpooledTemporaryFile(bytes_in_memory, dir=folder)


class Spool:
    """A list of blocks, or of other named tuples of plain values, that spills to the disk.

    Several readers may go through it at once. Closing it frees the disk.
    """

    def __init__(self) -> None:
        self._file = scratch_file(_BYTES_IN_MEMORY)
        # The types stay in memory, because an executor cannot pickle them by name.
        self._items: list[tuple[int, Any]] = []

    def add(self, item: tuple[Any, ...]) -> None:
        start = self._file.seek(0, os.SEEK_END)
        self._items.append((start, type(item)))
        pickle.dump(tuple(item), self._file)

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        for start, kind in self._items:
            self._file.seek(start)
            yield kind(*pickle.load(self._file))

    def close(self) -> None:
        self._file.close()
