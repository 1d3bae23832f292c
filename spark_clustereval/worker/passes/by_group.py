"""The pass over rows that are sorted by their group, and then by their cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_clustereval.worker.arrays import Array, run_starts
from spark_clustereval.worker.groups.geometry import GroupCounts, GroupGeometry, GroupPlan
from spark_clustereval.worker.groups.large import LargeGroup
from spark_clustereval.worker.groups.score_columns import GroupScorer
from spark_clustereval.worker.groups.small import SmallGroups
from spark_clustereval.worker.rows.blocks import NAMED, concatenate
from spark_clustereval.worker.rows.decoding import INVALID, Decoder
from spark_clustereval.worker.rows.group_chunks import group_chunks, owners_of
from spark_clustereval.worker.rows.spool import Spool

CHUNK_ROWS = 1024
# A formula takes about as long for the groups of so many chunks as for those of one.
_CHUNKS_A_BATCH = 32
ROW_SCHEMA = (
    "key string, fingerprint string, weight double, compactness double, separation double, "
    "nearest string, silhouette double, is_exact boolean, spread double, davies_bouldin_term double"
)


class Chunk(NamedTuple):
    """Several small groups or one large group, decoded and ready to be scored."""

    ids: pa.Array
    counts: GroupCounts
    # The groups that have a row to score, by their position. The scorer numbers only these.
    scored: Array
    scorer: SmallGroups | LargeGroup | None
    decoder: Decoder


def chunks(batches: Iterable[pa.RecordBatch], plan: GroupPlan) -> Iterator[Chunk]:
    """Yield several small groups at a time, or one large one. Each is valid until the next."""
    for pieces in group_chunks(batches, CHUNK_ROWS):
        decoder = Decoder(1, plan.distance)
        census = _Census()
        with closing(Spool()) as spool:
            held = []
            for block in decoder.blocks(map(census.add, pieces)):
                held.append(block)
                if census.is_large:
                    while held:
                        spool.add(held.pop(0))
            scored, owners = np.unique(census.owners, return_inverse=True)
            scorer: SmallGroups | LargeGroup | None = None
            if len(scored) and not decoder.faulty:
                if held:
                    scorer = SmallGroups(concatenate(held), owners, plan)
                else:
                    scorer = LargeGroup(spool, plan)
            yield Chunk(census.ids, GroupCounts(*census.counts), scored, scorer, decoder)


class _Census:
    """Counts the rows of each group, and their faults, as the batches of one `Chunk` are read."""

    def __init__(self) -> None:
        self.ids: pa.Array = None
        # Once a piece was added, an array with the shape (fields of `GroupCounts`, groups).
        self.counts: Any = 0
        # The group of each row that is scored. Of a large group, only the first.
        self.owners = np.empty(0, np.intp)

    @property
    def is_large(self) -> bool:
        return bool(self.counts[0].sum() > 2 * CHUNK_ROWS)

    def add(self, piece: pa.RecordBatch) -> pa.RecordBatch:
        """Count the rows of a piece, and return the piece unchanged."""
        owners = owners_of(piece)
        keys = piece["key0"]
        weights = np.asarray(piece["weight"])
        named = keys.is_valid() if pa.types.is_integer(keys.type) else pc.starts_with(keys, NAMED)
        invalid = weights == INVALID
        faults = np.isnan(weights), weights == 0, weights > np.floor(weights), invalid
        left_out = np.where((weights < 0) & ~invalid, -weights, 0)
        by_row = np.ones(len(piece)), ~np.asarray(named), *faults, left_out
        self.counts += np.array([np.bincount(owners, values) for values in by_row])
        self.ids = piece["group_id"].take(run_starts(owners))
        self.owners = np.append(self.owners, owners[weights > 0])
        if self.is_large:
            self.owners = self.owners[:1]
        return piece


def group_rows(
    batches: Iterable[pa.RecordBatch], plan: GroupPlan, scorer: GroupScorer
) -> Iterator[pa.RecordBatch]:
    """Yield a row for each group: its id, the columns of `scorer.names`, `signs` and `width`.

    `signs` holds the bit flags of input that might be misread. `width` is the number of features:
    -1 if they were unusable, and null if none were read. Both describe all the groups that were
    decoded together.
    """
    measured = map(_measured, chunks(batches, plan))
    while True:
        results = list(islice(measured, _CHUNKS_A_BATCH))
        if not results:
            return
        ids, counts, geometries, checks = zip(*results, strict=True)
        columns = scorer.columns(
            GroupCounts(*np.hstack(counts)), GroupGeometry(*np.hstack(geometries))
        )
        numbers = (pa.array(column, from_pandas=True) for column in columns)
        owners = np.repeat(np.arange(len(ids)), list(map(len, ids)))
        checked = (
            pa.array(column, pa.int64()).take(owners) for column in zip(*checks, strict=True)
        )
        yield _batch([pa.concat_arrays(ids), *numbers, *checked])


def _measured(chunk: Chunk) -> tuple[pa.Array, GroupCounts, Array, tuple[int, int | None]]:
    """Score a chunk, and return its groups' ids, row counts and `GroupGeometry` fields.

    The last item holds the chunk's `signs` and `width`, as `group_rows` describes them.
    """
    geometry = np.zeros((len(GroupGeometry._fields), len(chunk.ids)))
    if chunk.scorer is not None:
        geometry[:, chunk.scored] = chunk.scorer.geometry()
    decoder = chunk.decoder
    width = -1 if decoder.faulty else decoder.width
    return chunk.ids, chunk.counts, geometry, (int(decoder.tally.signs[0]), width)


def scored_rows(
    batches: Iterable[pa.RecordBatch], plan: GroupPlan, references: int
) -> Iterator[pa.RecordBatch]:
    """Yield each scored row as its group's id and the columns of `ROW_SCHEMA`.

    In a group that is too large to score exactly, about `references` rows stand for each cluster.
    """
    for chunk in chunks(batches, plan):
        if chunk.scorer is None:
            continue
        for block, owners, spreads, terms, neighbours, exact in chunk.scorer.scored_rows(
            references
        ):
            keys = np.array(block.keys[0], dtype=object)[block.codes[0]]
            columns = (
                keys,
                block.tags,
                block.weights,
                neighbours.compactness,
                neighbours.separation,
                neighbours.nearest,
                neighbours.silhouette,
                np.full(block.rows, exact),
                spreads,
                terms,
            )
            ids = chunk.ids.take(chunk.scored[owners])
            yield _batch([ids, *(pa.array(column, from_pandas=True) for column in columns)])


def _batch(columns: list[pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(columns, list(map(str, range(len(columns)))))
