"""One row per cluster: how tight it is, and how well it stands apart."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import computes
from spark_clustereval.features.dispersion import TOO_MANY_CLUSTERS, cluster_shapes
from spark_clustereval.features.limits import MAX_COMPARED_CLUSTERS
from spark_clustereval.features.plot_sample import plot_sample, plotted_silhouettes
from spark_clustereval.features.silhouette.by_cluster import cluster_silhouettes
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.keys import id_of, with_text_ids
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.options import PLOTTED_ROWS, BreakdownOptions
from spark_clustereval.worker.advice.catch_alls import CatchAll, catch_alls_among
from spark_clustereval.worker.advice.quotas import MIN_ROWS
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import ALONE, NAMED

# Fewer sampled rows do not give a share to within ten points.
_FEWEST_FOR_A_SHARE = 100


class Overlap(NamedTuple):
    """Holds the share of the rows whose silhouette is negative, and what a reader must know of it.

    Noise and rows that are alone in their cluster are left out. They have no cluster to lie near,
    and would lower the share.
    """

    share: float
    is_estimate: bool
    is_weighted: bool
    # False if there are such rows.
    covers_all_rows: bool
    # The number of features that a row has.
    features: int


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


def is_surely_negative(profile: Any) -> bool:
    """Tell whether the whole interval of a cluster's silhouette lies below 0."""
    high_end = profile.silhouette if profile.ci_high is None else profile.ci_high
    return high_end < 0


def overlap_of(state: FeatureState) -> Overlap | None:
    """Return how much the clusters overlap, or None if too few rows share a cluster to tell.

    It is read from the profiles, or from the plotted rows if the clusters are too many for those.
    """
    totals = state.totals[0]
    if totals.clusters <= MAX_COMPARED_CLUSTERS:
        profiles = worst_profiles(state)
        if not profiles:
            return None
        weights = np.array([row.size for row in profiles])
        negative = np.array([row.negative_share for row in profiles])
        is_estimate = any(row.ci_high is not None for row in profiles)
    else:
        weights, negative = _plotted_in_company(state)
        if len(weights) < _FEWEST_FOR_A_SHARE:
            return None
        is_estimate = True
    (counts,) = state.first_pass.counts
    return Overlap(
        share=float(np.average(negative, weights=weights)),
        is_estimate=is_estimate,
        is_weighted=state.table.clustering.weight_col is not None,
        covers_all_rows=not (totals.singletons or counts.unclustered),
        features=state.summary.priority_sample.block.points.shape[1],
    )


def _plotted_in_company(state: FeatureState) -> tuple[Array, Array]:
    """Return the weights of the plotted rows that share a cluster, and which score below 0."""
    sample = plot_sample(state, PLOTTED_ROWS)
    values = plotted_silhouettes(state, PLOTTED_ROWS)
    if state.draws.moments:
        sizes = state.draws.moments[0].sizes[state.draws.codes[0, sample.positions]]
    else:
        sizes = state.scorer.scores_of(sample.positions).sizes
    is_named = np.array([key[0] == NAMED for key in sample.block.keys[0]])
    counted = is_named[sample.block.codes[0]] & (sizes > 1)
    return sample.weights[counted], values[counted] < 0


def catch_alls(state: FeatureState) -> tuple[list[CatchAll], int]:
    """Return the clusters that hold the leftovers of several others, the clearest first.

    The second value counts the clusters of negative silhouette with too few plotted rows to judge.
    """
    negative = {NAMED + row.cluster for row in worst_profiles(state) if is_surely_negative(row)}
    sample = plot_sample(state, PLOTTED_ROWS)
    block = sample.block._replace(weights=sample.weights)
    rows = dict(zip(block.keys[0], np.bincount(block.codes[0]).tolist(), strict=True))
    unjudged = sum(rows.get(key, 0) < MIN_ROWS for key in negative)
    return catch_alls_among(block, negative, state.options.distance), unjudged
