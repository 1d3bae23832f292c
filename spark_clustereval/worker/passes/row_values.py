"""Computing values for each row in its partition, from what the driver sent to every task."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, slices
from spark_clustereval.worker.geometry.silhouette import Neighbours
from spark_clustereval.worker.rows.blocks import Block, enlarged
from spark_clustereval.worker.rows.decoding import Decoder

SILHOUETTE_SCHEMA = "compactness double, separation double, nearest string, silhouette double"
_BLOCK_VALUES = 2**22
# Narrow rows need more memory for their distances than for their features.
_MOST_ROWS = 2**17

# Returns the positions of the rows that have values, and an array for each column.
Compute = Callable[[Block], tuple[Array, Sequence[Array]]]


def row_values(rows: pa.Table, decoder: Decoder, compute: Compute, columns: int) -> list[Array]:
    """Return one array for each of the `columns` that `compute` gives, with a value for each row.

    The value is None if the row's weight is not positive, if `compute` does not list the row, or if
    the decoder stopped at unusable features before it.
    """
    values = [np.full(len(rows), None) for _ in range(columns)]
    places = np.flatnonzero(rows["weight"].to_numpy() > 0)
    if len(places) < len(rows):
        rows = rows.take(places)
    for part in slices(len(rows), _MOST_ROWS):
        start = part.start
        for block in enlarged(decoder.blocks(rows[part].to_batches()), _BLOCK_VALUES):
            listed, computed = compute(block)
            for column, block_values in zip(values, computed, strict=True):
                column[places[start + listed]] = block_values
            start += block.rows
    return values


def silhouettes_of(
    block: Block, neighbours: Callable[[Block], Neighbours], unit: bool
) -> tuple[Array, list[Array]]:
    """Return the positions of the rows whose cluster is known, and their `SILHOUETTE_SCHEMA`.

    With `unit`, the rows are first scaled to length 1.
    """
    distances = neighbours(block.on_unit_sphere() if unit else block)
    known = np.flatnonzero(distances.sizes > 0)
    columns = (distances.compactness, distances.separation, distances.nearest, distances.silhouette)
    return known, [column[known] for column in columns]
