"""Comparing rows with clusters by a shuffle, where neither can be sent to every task."""

from __future__ import annotations

import functools
import math

from pyspark.sql import DataFrame

from spark_clustereval.features.costs import pair_seconds
from spark_clustereval.features.progress import warn_of_cost
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.spark.executors import shuffle_states
from spark_clustereval.worker.geometry.silhouette import CLOSED_FORMS
from spark_clustereval.worker.passes import cross_join
from spark_clustereval.worker.passes.cross_join import GROUP_ROWS, GROUP_VALUES, CrossJoinPlan
from spark_clustereval.worker.passes.first_pass import FeatureSummary

# The references of a Euclidean table shrink to fit this, beside 32 MiB of centroids in a closure.
REFERENCE_BYTES = 40 * 2**20
# Fewer would be far off on heavy tails, so they serve only where the first pass rules those out.
FEWEST_REFERENCES = 32
# Beside its features, a row or a centroid travels with a few more numbers.
_MORE_BYTES = 24
# Copies of up to this size cost less than the tasks that they keep busy.
_NEGLIGIBLE_BYTES = 2**26


def row_scores(
    table: FeatureTable,
    summary: FeatureSummary,
    references: int = 0,
    carried: DataFrame | None = None,
) -> DataFrame:
    """Return a lazy table of every row's silhouette, with the columns of `ROW_SCHEMA`.

    About `references` sampled rows stand for each cluster. With 0, the result is exact. Pass the
    result of `table.carrying` as `carried` to reuse its shuffle.
    """
    plan = row_plan(summary, table.options.distance, _clusters(table, summary), references)
    read = table.group_reader(unit=table.options.cosine)
    return shuffle_states(
        table.by_cluster(carried),
        lambda batches: cross_join.send_rows(read(batches), plan),
        functools.partial(cross_join.score_rows, plan=plan),
        plan.groups,
        cross_join.ROW_SCHEMA,
    )


def row_plan(
    summary: FeatureSummary, distance: str, clusters: float, references: int
) -> CrossJoinPlan:
    """Choose how many sampled rows stand for each cluster, and how many tasks share the table.

    `references` is the number of rows a cluster that the caller asked for, or 0 for all rows. Under
    the Euclidean distance, most clusters get fewer if they would exceed `REFERENCE_BYTES`.
    """
    usual_references = references
    shrinks = references > 0 and distance == "euclidean"
    if shrinks:
        affordable = int(affordable_references(summary) / clusters)
        usual_references = min(references, max(FEWEST_REFERENCES, affordable))
    copied_rows: float
    if distance in CLOSED_FORMS:
        copied_rows = 0
    elif references:
        copied_rows = min(summary.rows, usual_references * clusters)
    else:
        copied_rows = summary.rows
    # With references that shrink, a row meets only those of its nearest clusters.
    compared = 0 if shrinks else copied_rows
    warn_of_pairs(summary, compared)
    width = summary.values / summary.rows
    groups = _groups(
        summary,
        most=summary.rows * max(1 / GROUP_ROWS, width / GROUP_VALUES),
        copied=_centroid_bytes(summary, clusters) + copied_rows * _row_bytes(summary),
        seconds=summary.rows * (clusters + compared) * pair_seconds(width),
    )
    return CrossJoinPlan(distance, groups, references, usual_references)


def cluster_scores(
    table: FeatureTable, summary: FeatureSummary, clusters: float, compare: bool
) -> DataFrame:
    """Return a lazy table with each cluster's spread and Davies-Bouldin term, from a shuffle.

    The spread is the mean distance from a cluster's rows to its centroid. The term means something
    only if `compare` is set, which compares every two clusters.
    """
    values = _centroid_values(summary, clusters)
    most = max(clusters / GROUP_ROWS, 2 * values / GROUP_VALUES)
    seconds = clusters**2 * pair_seconds(values / clusters)
    copied = _centroid_bytes(summary, clusters) if compare else 1
    groups = _groups(summary, most, copied, seconds)
    read = table.group_reader(unit=False)
    return shuffle_states(
        table.by_cluster(),
        lambda batches: cross_join.send_clusters(read(batches), groups, compare),
        cross_join.score_clusters,
        groups,
        cross_join.CLUSTER_SCHEMA,
    )


def affordable_references(summary: FeatureSummary) -> float:
    """Return how many sampled rows, of all clusters together, fit into `REFERENCE_BYTES`."""
    return REFERENCE_BYTES / _row_bytes(summary)


def warn_of_pairs(summary: FeatureSummary, references: float) -> None:
    """Log a warning if comparing every row with `references` other rows takes an hour or more."""
    warn_of_cost(summary.rows * references, summary.values / summary.rows)


def _groups(summary: FeatureSummary, most: float, copied: float, seconds: float) -> int:
    """Return how many tasks, up to `most`, share the work after the shuffle.

    Each task is sent `copied` bytes, so the number is kept low enough that the copies add up to no
    more than the table, or than `_NEGLIGIBLE_BYTES`. Long work gets more tasks even so: the square
    root of `seconds`, its time on one core.
    """
    allowed = max(summary.rows * _row_bytes(summary), _NEGLIGIBLE_BYTES)
    return math.ceil(min(most, max(allowed // copied, math.sqrt(seconds))))


def _clusters(table: FeatureTable, summary: FeatureSummary) -> int:
    """Return the number of cluster keys. It takes a scan if the first pass cannot tell.

    A cluster key is a cluster's id as text, behind a mark of its kind. Rows without a cluster have
    keys too: see `FeatureColumns.key`.
    """
    if summary.clusters is not None:
        return summary.clusters
    sample = summary.priority_sample
    if sample.complete:
        return len(sample.block.keys[0])
    return max(1, table.count_clusters())


def _row_bytes(summary: FeatureSummary) -> float:
    """Return the mean size of a row in a shuffle."""
    block = summary.priority_sample.block
    value_bytes = block.points.dtype.itemsize
    if block.sparse:
        value_bytes += block.points.indices.itemsize
    return float(summary.values / summary.rows * value_bytes + _MORE_BYTES)


def _centroid_values(summary: FeatureSummary, clusters: float) -> float:
    """Return a bound on the number of values that all centroids together store."""
    dimensions = summary.priority_sample.block.coordinates.shape[1]
    return float(min(summary.values, clusters * dimensions))


def _centroid_bytes(summary: FeatureSummary, clusters: float) -> float:
    """Return the size of all centroids together in a shuffle."""
    value_bytes = 12 if summary.priority_sample.block.sparse else 8
    return value_bytes * _centroid_values(summary, clusters) + _MORE_BYTES * clusters
