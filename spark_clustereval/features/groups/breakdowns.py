"""The tables by row and by cluster, in which a row is compared only within its group."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.features.groups.state import GroupedFeatures
from spark_clustereval.features.silhouette.per_row import (
    ADDED,
    OF_EXAMPLES,
    beside_their_rows,
    examples_among,
    method_of,
)
from spark_clustereval.inputs.columns import kept_columns
from spark_clustereval.inputs.keys import id_of, id_of_compact
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.worker.passes.by_group import ROW_SCHEMA, scored_rows
from spark_clustereval.worker.rows.blocks import ALONE


def feature_breakdown(state: GroupedFeatures, name: str, breakdown: BreakdownOptions) -> DataFrame:
    """Return `cluster_profiles`, `silhouette_samples` or `cluster_examples` for all groups."""
    if name == "cluster_profiles":
        state.require_fit_for_tables(name)
        scores, _ = _scored(state, [F.lit(0)], breakdown.reference_size, with_shapes=True)
        return _profiles(state, scores)
    added = ADDED if name == "silhouette_samples" else (*ADDED, *OF_EXAMPLES)
    kept = kept_columns(state.rows.input, breakdown.row_columns, added)
    state.require_fit_for_tables(name)
    rows = rows_with_silhouettes(state, kept, breakdown.reference_size)
    if name == "silhouette_samples":
        return rows.select("row.*", *ADDED)
    return examples_among(rows, state.rows, breakdown.examples)


def rows_with_silhouettes(
    state: GroupedFeatures, kept: Sequence[Column], references: int
) -> DataFrame:
    """Return each row's silhouette and nearest cluster, with its `kept` columns in `row`."""
    scores, carried = _scored(state, kept, references, with_shapes=False)
    return beside_their_rows(scores, carried, state.rows)


def _scored(
    state: GroupedFeatures, kept: Sequence[Column], references: int, with_shapes: bool
) -> tuple[DataFrame, DataFrame]:
    """Return the rows' scores, and the input's rows with the `kept` columns.

    Both tables read one shuffle. With `with_shapes`, the scores include the Davies-Bouldin term of
    each row's cluster.
    """
    plan = state.plan._replace(with_silhouette=True, with_davies_bouldin=with_shapes)
    task = partial(scored_rows, plan=plan, references=references)
    carried = state.rows.carrying(kept)
    return state.mapped(state.rows.by_group(carried), task, ROW_SCHEMA), carried


def _profiles(state: GroupedFeatures, scored: DataFrame) -> DataFrame:
    """Return `cluster_profiles`, by adding up the scores of each cluster's rows."""
    id_type = state.rows.ids[0].type
    options = state.options
    named = scored.where(~F.col("key").startswith(ALONE))
    carried = ("spread", "davies_bouldin_term", "is_exact", "separation")
    by_neighbour = named.groupBy("group_id", "key", "nearest").agg(
        F.expr("sum(weight) AS weight"),
        F.expr("sum(weight * silhouette) AS total"),
        F.expr("sum(IF(silhouette < 0, weight, 0)) AS negative"),
        *(F.max(name).alias(name) for name in carried),
    )
    by_cluster = by_neighbour.groupBy("group_id", "key").agg(
        *(F.sum(name).alias(name) for name in ("weight", "total", "negative")),
        F.expr("min(struct(-weight, nearest)).nearest AS nearest"),
        *(F.max(name).alias(name) for name in carried),
    )
    has_other_clusters = F.col("separation") < math.inf
    has_centroids = F.lit(options.has_centroids)
    term = F.when(has_other_clusters & has_centroids, F.col("davies_bouldin_term"))
    null = F.lit(None).cast("double")
    return by_cluster.select(
        id_of_compact(F.col("group_id"), state.rows.group.type).alias("group_id"),
        id_of(F.col("key"), id_type).alias("cluster"),
        F.col("weight").alias("size"),
        F.when(has_other_clusters, F.expr("total / weight")).alias("silhouette"),
        null.alias("ci_low"),
        null.alias("ci_high"),
        F.when(has_other_clusters, F.expr("negative / weight")).alias("negative_share"),
        F.when(has_other_clusters, id_of(F.col("nearest"), id_type)).alias("nearest_cluster"),
        F.when(has_centroids, F.col("spread")).alias("spread"),
        term.alias("davies_bouldin_term"),
        method_of(F.col("is_exact"), options.distance).alias("method"),
        F.when(~has_other_clusters, "undefined: its group has only one cluster")
        .when(~F.col("is_exact"), "the mean of silhouette_samples, which has no interval")
        .alias("note"),
    )
