"""The rows farthest from their centroids, which a random sample would miss."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import Block, concatenate

_MAX_ROWS = 1000
_MAX_VALUES = 2**19
_SPARE_ROWS = 16


class FarRows(NamedTuple):
    """Some rows that lie far from their centroids, with their squared distances."""

    block: Block
    # Each row's squared distance to its cluster's centroid, as far as its task knew that.
    squares: Array
    # The largest square of a row that a task left out because it sent only a share.
    unsent: float = 0.0

    def share_of(self, share: float) -> FarRows:
        """Return only the farthest rows, for a task that sends the fraction `share` of a sample.

        The result's `unsent` is the largest squared distance among the rows that were cut.
        """
        count = math.ceil(share * far_row_capacity(self.block.points.shape[1]) / 2) + _SPARE_ROWS
        if share == 1 or count >= self.block.rows:
            return self
        order = np.argsort(-self.squares)
        kept = order[:count]
        unsent = float(self.squares[order[count]])
        return FarRows(self.block.take(kept).trimmed(), self.squares[kept], unsent)


def far_row_capacity(width: int) -> int:
    """Return how many far rows are kept, if each has `width` features."""
    return max(2, min(_MAX_ROWS, _MAX_VALUES // width))


class FarRowKeeper:
    """Keeps the rows farthest from their centroids among those added, up to `far_row_capacity`."""

    def __init__(self, width: int) -> None:
        self._capacity = far_row_capacity(width)
        self._cutoff = -1.0
        self._held: list[FarRows] = []
        self._unsent = 0.0

    def add(self, rows: FarRows) -> None:
        self._unsent = max(self._unsent, rows.unsent)
        admitted = self._farthest(rows)
        if admitted.block.rows:
            self._held.append(admitted)
        # Merging each block at once would copy all that is held every time.
        if sum(part.block.rows for part in self._held) >= 2 * self._capacity:
            self._held = [self.merged()]
            self._cutoff = self._held[0].squares.min()

    def merged(self) -> FarRows:
        """Return the farthest of all rows so far, up to the capacity."""
        blocks, squares, _ = zip(*self._held, strict=True)
        self._cutoff = -1.0
        return self._farthest(FarRows(concatenate(blocks), np.concatenate(squares)))

    def _farthest(self, rows: FarRows) -> FarRows:
        kept = np.flatnonzero(rows.squares > self._cutoff)
        if len(kept) > self._capacity:
            kept = kept[np.argpartition(-rows.squares[kept], self._capacity)[: self._capacity]]
        return FarRows(rows.block.take(kept).trimmed(), rows.squares[kept], self._unsent)
