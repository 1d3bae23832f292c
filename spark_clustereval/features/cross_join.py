"""Comparing rows with clusters by a shuffle, where neither can be sent to every task."""

from __future__ import annotations

import functools
import math

from pyspark.sql import DataFrame

from spark_clustereval.features.progress import warn_of_cost
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.spark.executors import shuffle_states
from spark_clustereval.worker.geometry.silhouette import CLOSED_FORMS
from spark_clustereval.worker.passes import cross_join
from spark_clustereval.worker.passes.cross_join import GROUP_ROWS, GROUP_VALUES, CrossJoinPlan
from spark_clustereval.worker.passes.first_pass import FeatureSummary


def row_scores(
    table: FeatureTable,
    summary: FeatureSummary,
    queries: int = 0,
    references: int = 0,
    carried: DataFrame | None = None,
) -> DataFrame:
    """Return a lazy table of `cross_join.ROW_SCHEMA`. `CrossJoinPlan` explains the two sizes."""
    clusters = summary.clusters or summary.rows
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
    values = min(summary.values, clusters * summary.priority_sample.block.coordinates.shape[1])
    groups = math.ceil(max(clusters / GROUP_ROWS, 2 * values / GROUP_VALUES))
    read = table.group_reader(unit=False)
    return shuffle_states(
        table.by_cluster(),
        lambda batches: cross_join.send_clusters(read(batches), groups, compare),
        cross_join.score_clusters,
        groups,
        cross_join.CLUSTER_SCHEMA,
    )
