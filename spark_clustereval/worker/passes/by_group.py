"""The pass over rows that are sorted by their group, and then by their cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_clustereval.worker.arrays import Array, run_starts
from spark_clustereval.worker.groups.geometry import GroupGeometry, GroupPlan
from spark_clustereval.worker.groups.large import LargeGroup
from spark_clustereval.worker.groups.small import SmallGroups
from spark_clustereval.worker.rows.blocks import NAMED, concatenate
from spark_clustereval.worker.rows.decoding import INVALID, Decoder
from spark_clustereval.worker.rows.group_chunks import group_chunks, owners_of
from spark_clustereval.worker.rows.spool import Spool

CHUNK_ROWS = 1024
ROW_SCHEMA = (
    "key string, fingerprint string, weight double, compactness double, separation double, "
    "nearest string, silhouette double, is_exact boolean, spread double, davies_bouldin_term double"
)


class GroupCounts(NamedTuple):
    """Each field has a number for each group."""

    rows: Array
    unclustered: Array
    bad_weight: Array
    zero_weight: Array
    fractional: Array
    invalid_features: Array
    unclustered_weight: Array


class Chunk(NamedTuple):
    ids: pa.Array
    counts: GroupCounts
    # The groups that have a row to score, by their position. The scorer numbers only these.
    scored: Array
    scorer: SmallGroups | LargeGroup | None
    decoder: Decoder


def chunks(batches: Iterable[pa.RecordBatch], plan: GroupPlan) -> Iterator[Chunk]:
    """Yield several small groups at a time, or one large one. Each is valid until the next."""
    for pieces in group_chunks(batches, CHUNK_ROWS):
        decoder, census = Decoder(1, plan.distance), _Census()
        with closing(Spool()) as spool:
            held = []
            for block in decoder.blocks(map(census.add, pieces)):
                held.append(block)
                while held and census.is_large:
                    spool.add(held.pop(0))
            scored, owners = np.unique(census.owners, return_inverse=True)
            scorer: SmallGroups | LargeGroup | None = None
            if len(scored) and not decoder.faulty:
                scorer = (
                    SmallGroups(concatenate(held), owners, plan)
                    if held
                    else LargeGroup(spool, plan)
                )
            yield Chunk(census.ids, GroupCounts(*census.counts), scored, scorer, decoder)


class _Census:
    """Counts each group's rows as the pieces of one chunk go past."""

    def __init__(self) -> None:
        self.ids: pa.Array = None
        self.counts: Any = 0
        # The group of each row that is scored. Of a large group, only the first.
        self.owners = np.empty(0, np.intp)

    @property
    def is_large(self) -> bool:
        return bool(self.counts[0].sum() > 2 * CHUNK_ROWS)

    def add(self, piece: pa.RecordBatch) -> pa.RecordBatch:
        owners, keys, weights = owners_of(piece), piece["key0"], np.asarray(piece["weight"])
        named = keys.is_valid() if pa.types.is_integer(keys.type) else pc.starts_with(keys, NAMED)
        invalid = weights == INVALID
        faults = np.isnan(weights), weights == 0, weights > np.floor(weights), invalid
        left_out = np.where((weights < 0) & ~invalid, -weights, 0)
        each_row = np.ones(len(piece)), ~np.asarray(named), *faults, left_out
        self.counts += np.array([np.bincount(owners, each) for each in each_row])
        self.ids = piece["group_id"].take(run_starts(owners))
        self.owners = np.append(self.owners, owners[weights > 0])[: 1 if self.is_large else None]
        return piece


def group_rows(batches: Iterable[pa.RecordBatch], plan: GroupPlan) -> Iterator[pa.RecordBatch]:
    """Yield each group's id, `GroupCounts` and `GroupGeometry`, and then `signs` and `width`.

    The width is -1 where features were faulty, and null where there were none.
    """
    for ids, counts, scored, scorer, decoder in chunks(batches, plan):
        geometry = np.zeros((len(GroupGeometry._fields), len(ids)))
        if scorer is not None:
            geometry[:, scored] = scorer.geometry()
        checks = int(decoder.tally.signs[0]), -1 if decoder.faulty else decoder.width
        columns = [pa.array(each, from_pandas=True) for each in (*counts, *geometry)]
        yield _batch([ids, *columns, *(pa.array([each] * len(ids), pa.int64()) for each in checks)])


def scored_rows(
    batches: Iterable[pa.RecordBatch], plan: GroupPlan, references: int
) -> Iterator[pa.RecordBatch]:
    """Yield each scored row as its group's id and `ROW_SCHEMA`."""
    for chunk in chunks(batches, plan):
        parts = () if chunk.scorer is None else chunk.scorer.scored_rows(references)
        for block, owners, spreads, terms, found, exact in parts:
            keys = np.array(block.keys[0], dtype=object)[block.codes[0]]
            values = found.compactness, found.separation, found.nearest, found.silhouette
            columns = (
                keys,
                block.tags,
                block.weights,
                *values,
                np.full(block.rows, exact),
                spreads,
                terms,
            )
            ids = chunk.ids.take(chunk.scored[owners])
            yield _batch([ids, *(pa.array(each, from_pandas=True) for each in columns)])


def _batch(columns: list[pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(columns, list(map(str, range(len(columns)))))
