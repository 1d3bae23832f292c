"""Blocks that wait on the executor's disk, to be read again and again."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterator

from spark_clustereval.worker.rows.blocks import Block

_BYTES_IN_MEMORY = 2**25


class Spool:
    """Several readers may go through it at once. Closing it frees the disk."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._starts: list[int] = []

    def add(self, block: Block) -> None:
        self._starts.append(self._file.seek(0, 2))
        pickle.dump(tuple(block), self._file)

    def __iter__(self) -> Iterator[Block]:
        for start in self._starts:
            self._file.seek(start)
            yield Block(*pickle.load(self._file))

    def close(self) -> None:
        self._file.close()
