"""What to do about a clustering that has no labels: split, merge, or move rows."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.references import cluster_sizes, references, rows_a_cluster
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.columns import kept_columns
from spark_clustereval.inputs.keys import id_of
from spark_clustereval.inputs.sharing import computed_once, local_table
from spark_clustereval.options import PLOTTED_ROWS, BreakdownOptions
from spark_clustereval.registry import computes
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.worker.advice.neighbours import (
    MOVES_SCHEMA,
    Moves,
    in_space,
    misplaced_in,
    moves_of,
)
from spark_clustereval.worker.advice.overlap import overlapping_pairs
from spark_clustereval.worker.advice.references import References, compacted
from spark_clustereval.worker.advice.splitting import best_split

ADVISING_DISTANCES = ("euclidean", "sqeuclidean", "cosine")
ADDED = ("suggested_cluster", "share", "suggestion_method")
# Every task gets this many rows of each cluster, or fewer to keep within this many values.
_VOTERS, _VOTER_VALUES = 100, 2**23
_MAX_BROADCAST_MOVES = 2_000_000


class SplitCandidate(NamedTuple):
    cluster: str
    size: float
    gain: float
    larger_share: float
    smaller_share: float


class SimilarPair(NamedTuple):
    cluster_a: str
    cluster_b: str
    size_a: float
    size_b: float
    overlap: float


@computes
def split_candidates(state: FeatureState, _: BreakdownOptions) -> DataFrame:
    _require_distance(state, "split_candidates")
    return _as_table(state, splits(state), SplitCandidate)


@computes
def similar_clusters(state: FeatureState, _: BreakdownOptions) -> DataFrame:
    _require_distance(state, "similar_clusters")
    return _as_table(state, similar_pairs(state), SimilarPair)


@computes
def misplaced_rows(state: FeatureState, breakdown: BreakdownOptions) -> DataFrame:
    _require_distance(state, "misplaced_rows")
    table = state.table
    kept = kept_columns(table.df, breakdown.row_columns, ADDED, "misplaced_rows")
    voters, exact = _voters(state), state.summary.priority_sample.complete
    if voters is None:
        moves = table.df.sparkSession.createDataFrame([], MOVES_SCHEMA)
    else:
        decoder = table.decoder()
        find = partial(moves_of, references=voters, against_all=exact, unit=state.options.cosine)
        rows = table.rows(False, table.features.fingerprint().alias("tag"))
        moves = map_batches(rows, lambda batches: find(decoder().blocks(batches)), MOVES_SCHEMA)
    # Equal rows of one cluster get equal advice, so their features are enough to join on.
    moves = moves.dropDuplicates(["key", "fingerprint"])
    if _most_moves(state) <= _MAX_BROADCAST_MOVES:
        moves = F.broadcast(moves)
    rows = table.df.where(table.weight > 0).select(
        F.struct(*kept).alias("row"),
        table.key(table.ids[0]).alias("key"),
        table.features.fingerprint().alias("fingerprint"),
    )
    method = f"{'exact' if exact else 'sampled references'}, {state.options.distance}"
    return rows.join(moves, ["key", "fingerprint"]).select(
        "row.*",
        id_of(F.col("suggested"), table.ids[0].type).alias("suggested_cluster"),
        "share",
        F.lit(method).alias("suggestion_method"),
    )


@computed_once
def splits(state: FeatureState) -> list[SplitCandidate]:
    """Return the rows of `split_candidates`, with keys for the clusters."""
    if (rows := references(state)) is None:
        return []
    found, moments, sizes = [], rows.moments, cluster_sizes(state)
    squares = moments.variances * [sizes[key] for key in moments.keys]
    for cluster, key in enumerate(moments.keys):
        random = np.random.default_rng(abs(int(state.options.seed)))
        own = rows.rows_of(cluster)
        weights = rows.weights[own]
        if split := best_split(compacted(rows.points[own])[0], weights, random):
            share = float(weights @ split.smaller / weights.sum())
            gain = split.gain * float(squares[cluster] / squares.sum())
            found.append(SplitCandidate(key, sizes[key], gain, 1 - share, share))
    return sorted(found, key=lambda each: (-each.gain, each.cluster))


@computed_once
def similar_pairs(state: FeatureState) -> list[SimilarPair]:
    """Return the rows of `similar_clusters`, with keys for the clusters."""
    if (rows := references(state)) is None:
        return []
    found, sizes = [], cluster_sizes(state)
    for *pair, overlap in overlapping_pairs(rows):
        keys = sorted((rows.moments.keys[int(each)] for each in pair), key=lambda k: (-sizes[k], k))
        found.append(SimilarPair(keys[0], keys[1], sizes[keys[0]], sizes[keys[1]], overlap))
    return sorted(found, key=lambda each: (-each.overlap, each[:2]))


@computed_once
def plotted_moves(state: FeatureState) -> tuple[Moves, list[str]]:
    """Return the rows of `plot_sample` that `misplaced_rows` lists, and their clusters' keys."""
    if (voters := _voters(state)) is None:
        return Moves(*np.zeros((3, 0), int)), []
    block = in_space(
        plot_sample(state, PLOTTED_ROWS).block, state.options.cosine, voters.points.dtype
    )
    moves = misplaced_in(block, voters, state.summary.priority_sample.complete)
    return moves, [voters.moments.keys[each] for each in moves.suggested]


def _most_moves(state: FeatureState) -> float:
    """Return a number that the misplaced rows are very unlikely to exceed."""
    rows = state.summary.rows
    if rows <= _MAX_BROADCAST_MOVES or not state.summary.priority_sample.block.rows:
        return rows
    weights, found = plot_sample(state, PLOTTED_ROWS).weights, plotted_moves(state)[0].rows
    return rows * (1.5 * weights[found].sum() / weights.sum() + 10 / len(weights))


@computed_once
def _voters(state: FeatureState) -> References | None:
    rows, summary = references(state), state.summary
    if rows is None or summary.priority_sample.complete:
        return rows
    width = summary.values / summary.rows
    return rows.first(rows_a_cluster(np.diff(rows.bounds), width, _VOTER_VALUES, _VOTERS))


def _require_distance(state: FeatureState, name: str) -> None:
    if (distance := state.options.distance) not in ADVISING_DISTANCES:
        raise InputError(
            f"{name} needs distance='euclidean' or 'cosine'; got {distance!r}. Under any distance, "
            "cluster_profiles and silhouette_samples show the weakest clusters and rows."
        )


def _as_table(
    state: FeatureState,
    rows: list[SplitCandidate] | list[SimilarPair],
    kind: type[SplitCandidate | SimilarPair],
) -> DataFrame:
    keys = [name for name in kind._fields if name.startswith("cluster")]
    columns = {name: T.StringType() if name in keys else T.DoubleType() for name in kind._fields}
    how = "all rows" if state.summary.priority_sample.complete else "sampled"
    added = {name: id_of(F.col(name), state.table.ids[0].type) for name in keys}
    added["method"] = F.lit(f"{how}, {state.options.distance}")
    return local_table(state.table.df.sparkSession, rows, columns).withColumns(added)
