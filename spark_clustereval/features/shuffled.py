"""The passes that send rows to their cluster: for very many clusters, sparse rows, exact scores."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame

from spark_clustereval.features.executors import Batches, fold, shuffle_states
from spark_clustereval.features.progress import warn_of_cost
from spark_clustereval.features.silhouette.intervals import Estimate, plain_mean
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.dispersion import Totals, totals_of
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import CLOSED_FORMS, Neighbours, search
from spark_clustereval.worker.passes import cross_join
from spark_clustereval.worker.passes.cross_join import GROUP_ROWS, GROUP_VALUES, CrossJoinPlan
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.rows.blocks import Block

_Tally = tuple[Totals, Neighbours | None]


class PooledSample(NamedTuple):
    totals: Totals
    mean: Estimate
    macro: Estimate
    # The silhouettes of the first rows of the priority sample.
    values: Array


def tally(table: FeatureTable, queries: Block | None = None) -> _Tally:
    """Return the clusters' totals and, if there are queries, each query's neighbours.

    With queries under cosine, both are measured on rows scaled to length 1.
    """
    read = table.group_reader(unit=queries is not None and table.options.cosine)
    distance = table.options.distance

    def summarise(batches: Batches) -> _Tally | None:
        totals: Totals | None = None

        def counted() -> Iterator[tuple[Moments, Iterator[Block]]]:
            nonlocal totals
            for group in read(batches):
                more = totals_of(group.moments)
                totals = more if totals is None else totals.merged(more)
                yield group.moments, iter(group.blocks())

        stream = counted()
        found = None if queries is None else search(queries, stream, distance)
        for _ in stream:
            pass
        return None if totals is None else (totals, found)

    def merge(first: _Tally, second: _Tally) -> _Tally:
        (totals, found), (other_totals, other_found) = first, second
        return totals.merged(other_totals), found and other_found and found.merged(other_found)

    scoring = "" if queries is None else f", and scoring {queries.rows:,} rows against them"
    with table.working(f"Gathering the clusters{scoring}"):
        state = fold(table.by_cluster(), summarise, merge)
    if state is None:
        raise table.changed()
    return state


def sample_silhouette(table: FeatureTable, summary: FeatureSummary) -> PooledSample:
    """Estimate the silhouette from an unstratified sample that is scored against all rows.

    There is one round, sized for the greatest spread that silhouettes can have.
    """
    options, (block, cutoff, _) = table.options, summary.priority_sample
    enough = max(100, math.ceil(min(2 / options.tolerance, 1e6) ** 2))
    size = min(enough, options.max_sample_size, int((block.priorities < cutoff).sum()))
    threshold = min(cutoff, block.priorities[size]) if size < block.rows else cutoff
    queries = block.take(slice(0, size)).trimmed()
    totals, found = tally(table, queries.on_unit_sphere() if options.cosine else queries)
    if found is None or not found.sizes.all():
        raise table.changed()
    chances = np.minimum(1, queries.weights * threshold)
    weights = queries.weights / chances
    mean, macro = (
        plain_mean(found.silhouette, w, chances) for w in (weights, weights / found.sizes)
    )
    return PooledSample(totals, mean, macro, found.silhouette)


def row_scores(
    table: FeatureTable,
    summary: FeatureSummary,
    queries: int = 0,
    references: int = 0,
    carried: DataFrame | None = None,
) -> DataFrame:
    """Return a lazy table of `cross_join.ROW_SCHEMA`. `CrossJoinPlan` explains the two sizes."""
    clusters = len(summary.moments[0].keys) if summary.moments else summary.rows
    scored, seen = (min(summary.rows, n * clusters or summary.rows) for n in (queries, references))
    values_a_row = summary.values / summary.rows
    if table.options.distance not in CLOSED_FORMS:
        warn_of_cost(scored * seen, values_a_row)
    groups = math.ceil(scored * max(1 / GROUP_ROWS, values_a_row / GROUP_VALUES))
    plan = CrossJoinPlan(table.options.distance, groups, queries, references)
    read = table.group_reader(unit=table.options.cosine)
    return shuffle_states(
        table.by_cluster(carried),
        lambda batches: cross_join.send_rows(read(batches), plan),
        functools.partial(cross_join.score_rows, plan=plan),
        groups,
        cross_join.ROW_SCHEMA,
    )


def cluster_scores(
    table: FeatureTable, summary: FeatureSummary, clusters: float, compare: bool
) -> DataFrame:
    """Return a lazy table of each cluster's spread and, if `compare`, Davies-Bouldin term."""
    values = min(summary.values, clusters * summary.priority_sample.block.points.shape[1])
    groups = math.ceil(max(clusters / GROUP_ROWS, 2 * values / GROUP_VALUES))
    read = table.group_reader(unit=False)
    return shuffle_states(
        table.by_cluster(),
        lambda batches: cross_join.send_clusters(read(batches), groups, compare),
        cross_join.score_clusters,
        groups,
        cross_join.CLUSTER_SCHEMA,
    )
