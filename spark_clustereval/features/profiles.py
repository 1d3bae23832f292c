"""One row per cluster: how tight it is, and how well it stands apart."""

from __future__ import annotations

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import computes
from spark_clustereval.features.dispersion import TOO_MANY_CLUSTERS, cluster_shapes
from spark_clustereval.features.silhouette.by_cluster import cluster_silhouettes
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.keys import id_of, with_text_ids
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.worker.rows.blocks import ALONE


@computes
def cluster_profiles(state: FeatureState, _: BreakdownOptions) -> DataFrame:
    """Return a row for each cluster, with its size, silhouette, spread and nearest cluster."""
    state.summary_for_table()
    state.require_tables_in_reach("cluster_profiles")
    table = state.table
    distance = state.options.distance
    clusters = cluster_silhouettes(state).join(cluster_shapes(state), "key")
    id_type = table.ids[0].type
    value = F.col("silhouette")
    half_width = F.col("half_width")
    sampled = half_width.isNotNull()
    why_no_term = f"davies_bouldin_term is {TOO_MANY_CLUSTERS.note}"
    if not state.options.has_centroids:
        null = F.lit(None).cast("double")
        clusters = clusters.withColumns(dict.fromkeys(("spread", "davies_bouldin_term"), null))
        why_no_term = "spread and davies_bouldin_term are undefined: this distance has no centroids"
    return clusters.where(~F.col("key").startswith(ALONE)).select(
        id_of(F.col("key"), id_type).alias("cluster"),
        F.col("weight").alias("size"),
        "silhouette",
        F.when(sampled, F.greatest(value - half_width, F.lit(-1.0))).alias("ci_low"),
        F.when(sampled, F.least(value + half_width, F.lit(1.0))).alias("ci_high"),
        "negative_share",
        id_of(F.col("nearest"), id_type).alias("nearest_cluster"),
        "spread",
        "davies_bouldin_term",
        F.when(sampled, f"sampled, {distance}").otherwise(f"exact, {distance}").alias("method"),
        F.when(value.isNull(), "undefined: there is only one cluster")
        .when(F.isnull("davies_bouldin_term"), why_no_term)
        .alias("note"),
    )


@computed_once
def worst_profiles(state: FeatureState) -> list[Any]:
    """Return the rows of `cluster_profiles` with a size above 1, the lowest silhouette first.

    Ids are turned into text, and the rows without a cluster get no entry.
    """
    profiles = cluster_profiles(state, BreakdownOptions()).where("size > 1 AND cluster IS NOT NULL")
    rows = with_text_ids(profiles, "cluster", "nearest_cluster").collect()
    return sorted(rows, key=lambda row: (row.silhouette, row.cluster))
