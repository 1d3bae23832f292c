"""What to do about a clustering that has no labels: split, merge, or move rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.definitions import computes
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.features.cluster_rows import (
    TooManyClusters,
    cluster_sizes,
    references,
    voters,
)
from spark_clustereval.features.in_place import with_row_values
from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.columns import kept_columns
from spark_clustereval.inputs.keys import id_of
from spark_clustereval.inputs.sharing import computed_once, local_table
from spark_clustereval.options import PLOTTED_ROWS, BreakdownOptions
from spark_clustereval.results.cluster_sizes import clustered_share
from spark_clustereval.spark.added_columns import MAX_CLOSURE_BYTES, fits_a_closure
from spark_clustereval.worker.advice.cluster_rows import References
from spark_clustereval.worker.advice.neighbours import (
    MOVES_SCHEMA,
    MoveFinder,
    Moves,
    in_space,
    misplaced_in,
)
from spark_clustereval.worker.advice.overlap import overlapping_pairs
from spark_clustereval.worker.advice.packing import packed
from spark_clustereval.worker.advice.silhouette_change import Change, silhouette_changes
from spark_clustereval.worker.advice.splitting import splits_of
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import is_sparse, positions

ADVISING_DISTANCES = ("euclidean", "sqeuclidean", "cosine")
ADDED = ("suggested_cluster", "share", "suggestion_method")


class SplitCandidate(NamedTuple):
    """A row of `split_candidates`. `change` is what the split would do to the silhouette."""

    cluster: str
    size: float
    gain: float
    larger_share: float
    smaller_share: float
    change: Change | None
    # Whether each of the cluster's references is in the smaller half. It is no column.
    smaller: Array


class SimilarPair(NamedTuple):
    """A row of `similar_clusters`. `change` is what a merge would do to the silhouette."""

    cluster_a: str
    cluster_b: str
    size_a: float
    size_b: float
    overlap: float
    change: Change | None


@computes
def split_candidates(state: FeatureState, _: BreakdownOptions) -> DataFrame:
    """Return the table of the clusters that may each hold two groups, the highest gain first."""
    _require_distance(state, "split_candidates")
    return _as_table(state, splits(state), SplitCandidate)


@computes
def similar_clusters(state: FeatureState, _: BreakdownOptions) -> DataFrame:
    """Return the table of the pairs of clusters that overlap, the highest overlap first."""
    _require_distance(state, "similar_clusters")
    return _as_table(state, similar_pairs(state), SimilarPair)


@computes
def misplaced_rows(state: FeatureState, breakdown: BreakdownOptions) -> DataFrame:
    """Return the input's rows whose nearest neighbours suggest another cluster."""
    _require_distance(state, "misplaced_rows")
    table = state.table
    kept = kept_columns(table.df, breakdown.row_columns, ADDED)
    exact = state.is_small
    voting_rows = voters(state)
    if voting_rows is None:
        no_moves = table.df.sparkSession.createDataFrame([], MOVES_SCHEMA)
        rows = table.df.select(F.struct(*kept).alias("row")).limit(0).crossJoin(no_moves)
    else:
        rows = with_row_values(
            table, state.summary, kept, _finder(state, voting_rows), MOVES_SCHEMA
        )
    how = "exact" if exact else "sampled references"
    method = f"{how}, {state.options.distance}"
    return rows.where("suggested IS NOT NULL").select(
        "row.*",
        id_of(F.col("suggested"), table.ids[0].type).alias("suggested_cluster"),
        "share",
        F.lit(method).alias("suggestion_method"),
    )


def _finder(state: FeatureState, among: References) -> MoveFinder:
    """Return the function that each task runs to find its misplaced rows.

    The function carries `among`, the rows in which neighbours are looked for. If those are too
    large to send to a task, they are stored at a lower precision. If that is not allowed or not
    enough, this raises `TooManyClusters`.
    """
    exact = state.is_small
    # Measuring takes a copy, which is not worth making of rows that are plainly too many.
    points = among.points
    if points.size * points.dtype.itemsize <= MAX_CLOSURE_BYTES and fits_a_closure(among):
        return MoveFinder(among, exact, state.options.cosine)
    # Packing rounds dense rows coarsely, which only a sample of them allows.
    if is_sparse(points) or not exact:
        smaller = packed(among)
        if fits_a_closure(smaller):
            return MoveFinder(smaller, exact, state.options.cosine)
    raise TooManyClusters(
        f"misplaced_rows sends rows of every cluster to each task, and those of the "
        f"{len(among.moments.keys):,} clusters in column {state.table.clustering.cluster_col!r} "
        f"take over {MAX_CLOSURE_BYTES // 10**6} MB. Reduce the dimensions, or evaluate one block "
        "or slice of the table at a time."
    )


@computed_once
def splits(state: FeatureState) -> list[SplitCandidate]:
    """Return the rows of `split_candidates`, with each cluster named by its key and not its id."""
    rows = references(state)
    if rows is None:
        return []
    sizes = _sizes_of(state, rows)
    squares = rows.moments.variances * sizes
    cuts = splits_of(rows, abs(int(state.options.seed)))
    changes = _changes(state, rows, {cluster: cut.smaller for cluster, cut in cuts.items()}, [])
    candidates = []
    for (cluster, cut), change in zip(cuts.items(), changes, strict=True):
        share = float(np.average(cut.smaller, weights=rows.weights[rows.rows_of(cluster)]))
        gain = cut.gain * float(squares[cluster] / squares.sum())
        key = rows.moments.keys[cluster]
        candidates.append(
            SplitCandidate(key, sizes[cluster], gain, 1 - share, share, change, cut.smaller)
        )
    return sorted(candidates, key=lambda candidate: (-candidate.gain, candidate.cluster))


@computed_once
def similar_pairs(state: FeatureState) -> list[SimilarPair]:
    """Return the rows of `similar_clusters`, with each cluster named by its key and not its id."""
    rows = references(state)
    if rows is None:
        return []
    keys = rows.moments.keys
    sizes = _sizes_of(state, rows)
    overlaps = {(one, other): overlap for one, other, overlap in overlapping_pairs(rows)}
    changes = _changes(state, rows, {}, list(overlaps))
    pairs = []
    for (pair, overlap), change in zip(overlaps.items(), changes, strict=True):
        larger, smaller = sorted(pair, key=lambda cluster: (-sizes[cluster], keys[cluster]))
        pairs.append(
            SimilarPair(keys[larger], keys[smaller], sizes[larger], sizes[smaller], overlap, change)
        )
    return sorted(pairs, key=lambda pair: (-pair.overlap, pair.cluster_a, pair.cluster_b))


def _sizes_of(state: FeatureState, rows: References) -> list[float]:
    """Return the weight, in the whole table, of each cluster that `rows` samples."""
    sizes = cluster_sizes(state)
    return sizes.weights[positions(rows.moments.keys, sizes.keys)].tolist()


def _changes(
    state: FeatureState, rows: References, cuts: dict[int, Array], merges: list[tuple[int, int]]
) -> Sequence[Change | None]:
    """Return the change in the mean silhouette from each split, and then from each merge.

    `cuts` maps each cluster to split to a mask of its sampled rows in the smaller half. Every
    change is None if weights are fractions, or if rows without a cluster are scored as clusters.
    """
    summary, (counts,), fractional = state.first_pass
    sizes = cluster_sizes(state)
    # A policy may score noise as one or many clusters, and those have no references.
    if fractional or sizes.rows.sum() < summary.rows:
        return [None] * (len(cuts) + len(merges))
    clustered = float(sizes.weights.sum())
    scores_noise = state.table.clustering.unclustered_with_features == "no_credit"
    share = clustered_share(clustered, counts.unclustered_weight) if scores_noise else 1.0
    changes = silhouette_changes(rows, cuts, merges, state.options.distance != "euclidean")
    return [Change(share * change.value, share * change.margin) for change in changes]


@computed_once
def plotted_moves(state: FeatureState) -> tuple[Moves, list[str]]:
    """Return the rows of `plot_sample` that are misplaced, and their suggested clusters' keys."""
    voting_rows = voters(state)
    if voting_rows is None:
        return Moves(*np.zeros((3, 0), int)), []
    plotted = plot_sample(state, PLOTTED_ROWS).block
    block = in_space(plotted, state.options.cosine, voting_rows.points.dtype)
    moves = misplaced_in(block, voting_rows, state.is_small)
    return moves, [voting_rows.moments.keys[cluster] for cluster in moves.suggested]


def _require_distance(state: FeatureState, name: str) -> None:
    distance = state.options.distance
    if distance not in ADVISING_DISTANCES:
        raise InputError(
            f"{name} needs {option_text('distance', 'euclidean')} or 'cosine'; got {distance!r}. "
            "Under any distance, cluster_profiles and silhouette_samples show the weakest clusters "
            "and rows."
        )


def _as_table(
    state: FeatureState,
    rows: list[SplitCandidate] | list[SimilarPair],
    row_type: type[SplitCandidate | SimilarPair],
) -> DataFrame:
    """Return the rows as a DataFrame, with the caller's ids in place of the cluster keys."""
    plain = row_type._fields.index("change")
    names = [*row_type._fields[:plain], "silhouette_change"]
    values = [(*row[:plain], row.change.value if row.change else None) for row in rows]
    keys = [name for name in names if name.startswith("cluster")]
    columns = {name: T.StringType() if name in keys else T.DoubleType() for name in names}
    how = "all rows" if state.is_small else "sampled"
    added = {name: id_of(F.col(name), state.table.ids[0].type) for name in keys}
    added["method"] = F.lit(f"{how}, {state.options.distance}")
    table = local_table(state.table.df.sparkSession, values, columns).withColumns(added)
    return table.select(*names[:-1], "method", names[-1])
