"""The passes that send rows to their cluster: for very many clusters, sparse rows, exact scores."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame

from spark_clustereval.frames.workers import Batches, exchange, fold
from spark_clustereval.intrinsic.points import PointTable
from spark_clustereval.intrinsic.progress import warn_of_cost
from spark_clustereval.kernels import grid
from spark_clustereval.kernels.blocks import Block
from spark_clustereval.kernels.dispersion import Totals, totals_of
from spark_clustereval.kernels.grid import GROUP_ROWS, GROUP_VALUES, GridPlan
from spark_clustereval.kernels.intervals import Estimate, plain_mean
from spark_clustereval.kernels.moments import Moments
from spark_clustereval.kernels.neighbours import CLOSED_FORMS, Neighbours, search
from spark_clustereval.kernels.survey import Survey

_Tally = tuple[Totals, Neighbours | None]


class PooledSilhouette(NamedTuple):
    mean: Estimate
    macro: Estimate
    size: int


def tally(table: PointTable, queries: Block | None = None) -> _Tally:
    """The clusters' totals. With queries, their neighbours too, all in the silhouette's space."""
    read = table.run_reader(unit=queries is not None and table.geometry.cosine)
    distance = table.geometry.distance

    def summarise(batches: Batches) -> _Tally | None:
        totals: Totals | None = None

        def counted() -> Iterator[tuple[Moments, Iterator[Block]]]:
            nonlocal totals
            for run in read(batches):
                more = totals_of(run.moments)
                totals = more if totals is None else totals.merged(more)
                yield run.moments, iter(run.blocks())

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


def sample_silhouette(table: PointTable, survey: Survey) -> tuple[Totals, PooledSilhouette]:
    """Without a proxy the spread is unknown, so one round draws enough for the worst spread."""
    geometry, (block, cutoff, _) = table.geometry, survey.reserve
    enough = max(100, math.ceil(min(2 / geometry.tolerance, 1e6) ** 2))
    size = min(enough, geometry.max_sample_size, int((block.priorities < cutoff).sum()))
    threshold = min(cutoff, block.priorities[size]) if size < block.rows else cutoff
    queries = block.take(slice(0, size)).trimmed()
    totals, found = tally(table, queries.on_unit_sphere() if geometry.cosine else queries)
    if found is None or not found.sizes.all():
        raise table.changed()
    chances = np.minimum(1, queries.weights * threshold)
    weights = queries.weights / chances
    mean, macro = (
        plain_mean(found.silhouette, w, chances) for w in (weights, weights / found.sizes)
    )
    return totals, PooledSilhouette(mean, macro, size)


def row_scores(
    table: PointTable, survey: Survey, queries: int = 0, references: int = 0
) -> DataFrame:
    """Lazily, rows' neighbours, with the columns of `grid.ROW_SCHEMA`. See `GridPlan`."""
    clusters = len(survey.moments[0].keys) if survey.moments else survey.rows
    scored, seen = (min(survey.rows, n * clusters or survey.rows) for n in (queries, references))
    values_a_row = survey.values / survey.rows
    if table.geometry.distance not in CLOSED_FORMS:
        warn_of_cost(scored * seen, values_a_row)
    groups = math.ceil(scored * max(1 / GROUP_ROWS, values_a_row / GROUP_VALUES))
    plan = GridPlan(table.geometry.distance, groups, queries, references)
    read = table.run_reader(unit=table.geometry.cosine)
    return exchange(
        table.by_cluster(),
        lambda batches: grid.send_rows(read(batches), plan),
        functools.partial(grid.score_rows, plan=plan),
        groups,
        grid.ROW_SCHEMA,
    )


def cluster_scores(table: PointTable, survey: Survey, clusters: float, compare: bool) -> DataFrame:
    """Lazily, each cluster's spread and, if `compare`, its Davies-Bouldin term."""
    values = min(survey.values, clusters * survey.reserve.block.points.shape[1])
    groups = math.ceil(max(clusters / GROUP_ROWS, 2 * values / GROUP_VALUES))
    read = table.run_reader(unit=False)
    return exchange(
        table.by_cluster(),
        lambda batches: grid.send_clusters(read(batches), groups, compare),
        grid.score_clusters,
        groups,
        grid.CLUSTER_SCHEMA,
    )
