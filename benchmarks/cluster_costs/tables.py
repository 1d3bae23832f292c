"""Seeded tables of any number of rows, clusters and partitions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from benchmarks.workloads import as_lists

# The calls on entities have no path for small tables, and take longer for each row.
ROWS_A_RECORD = 10
ENTITY_SIZE = 4


class Shape(NamedTuple):
    rows: int
    clusters: int
    partitions: int
    width: int = 8
    # The share of the rows in the first cluster. Work that gives a cluster to one task then shows.
    giant: float = 0.5


class Stored(NamedTuple):
    folder: Path
    rows: int
    # Each column's bytes in memory, without compression.
    sizes: dict[str, int]

    def read(self, spark: SparkSession, columns: Sequence[str]) -> DataFrame:
        return spark.read.parquet(str(self.folder)).select(*columns)

    def bytes_of(self, columns: Sequence[str]) -> int:
        return sum(self.sizes[name] for name in columns)


class Tables:
    """The tables of one shape. Each is written when it is first needed, a file to a partition."""

    def __init__(self, shape: Shape, folder: Path) -> None:
        self.shape = shape
        self._folder = folder / "-".join(map(str, shape))

    @cached_property
    def points(self) -> Stored:
        """Blobs, with labels, an earlier clustering, and a column for each other kind of input."""
        rows, clusters, _, width, giant = self.shape
        rng = np.random.default_rng(0)
        ids = np.arange(rows)
        cluster = np.where(rng.random(rows) < giant, 0, rng.integers(0, clusters, rows))
        centres = 2 * rng.standard_normal((clusters, width), dtype=np.float32)
        points = centres[cluster] + rng.standard_normal((rows, width), dtype=np.float32)
        label = _with_mistakes(cluster, clusters, rng)
        previous = _with_mistakes(cluster, clusters, rng)
        words = pa.array([f"common word{n} word{n // 2}" for n in range(2 * clusters)])
        columns = {
            "id": ids,
            "prediction": cluster.astype(np.int32),
            "features": as_lists(points),
            "label": label,
            "previous": previous,
            "x": points[:, 0].copy(),
            "y": points[:, 1].copy(),
            "kind": pa.array(list("abcde")).take(label % 5),
            "text": words.take(2 * label + ids % 2),
            "group": ids // 500,
            "topics": as_lists(np.column_stack([cluster, clusters + previous % 3])),
            "tags": as_lists(np.column_stack([label, clusters + cluster % 3])),
            "membership": as_lists(rng.dirichlet(np.ones(4), rows)),
        }
        return self._written("points", columns)

    @cached_property
    def records(self) -> Stored:
        """Small entities, whose number grows with the rows. A hundred of them are `sampled`."""
        rng = np.random.default_rng(1)
        ids = rng.permutation(self.shape.rows // ROWS_A_RECORD)
        label = ids // ENTITY_SIZE
        entities = label.max() + 1
        columns = {
            "id": ids,
            "prediction": _with_mistakes(label, entities, rng),
            "label": label,
            "previous": _with_mistakes(label, entities, rng),
            "sampled": pa.array(label, mask=label >= 100),
            "name": pa.array(ids).cast(pa.string()),
        }
        return self._written("records", columns)

    @cached_property
    def pairs(self) -> Stored:
        """Each record with the next, in blocks of three entities. True pairs score higher."""
        rng = np.random.default_rng(2)
        left = rng.permutation(self.records.rows - 1)
        left = left[(left + 1) % (3 * ENTITY_SIZE) != 0]
        match = left // ENTITY_SIZE == (left + 1) // ENTITY_SIZE
        score = rng.beta(2 + 6 * match, 3)
        return self._written(
            "pairs", {"id_l": left, "id_r": left + 1, "score": score, "match": match}
        )

    def _written(self, name: str, columns: dict[str, pa.Array | np.ndarray]) -> Stored:
        table = pa.table(columns)
        folder = self._folder / name
        folder.mkdir(parents=True)
        bounds = np.linspace(0, len(table), self.shape.partitions + 1).astype(int)
        for index in range(self.shape.partitions):
            part = table[bounds[index] : bounds[index + 1]]
            pq.write_table(part, folder / f"part-{index:04}.parquet", use_dictionary=False)
        return Stored(folder, len(table), {name: table[name].nbytes for name in columns})


def _with_mistakes(ids: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Give a tenth of the rows one of the next three ids."""
    shifts = rng.integers(1, 4, len(ids)) * (rng.random(len(ids)) < 0.1)
    return (ids + shifts) % count
