"""The Davies-Bouldin index of a whole table, and each cluster's spread and term in it."""

from __future__ import annotations

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.definitions import computes
from spark_clustereval.features.cross_join import cluster_scores
from spark_clustereval.features.limits import MAX_COMPARED_CLUSTERS
from spark_clustereval.features.state import Clustering, FeatureState
from spark_clustereval.inputs.sharing import computed_once, local_table
from spark_clustereval.results.scores import Score, undefined
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.dispersion import davies_bouldin_terms
from spark_clustereval.worker.geometry.moments import Moments

_NUMBERS = ("weight", "copies", "spread", "davies_bouldin_term")
TOO_MANY_CLUSTERS = undefined(
    f"it compares every two clusters, and there are more than {MAX_COMPARED_CLUSTERS:,}"
)


@computes
def davies_bouldin(clustering: Clustering) -> Score | float:
    """Return the mean of the clusters' Davies-Bouldin terms, unless the clusters are too many."""
    state = clustering.features
    clusters = clustering.totals.clusters
    # Equal rows that are each alone share a key, so the keys may be fewer than the clusters.
    if min(clusters, state.summary.clusters or state.summary.rows) > MAX_COMPARED_CLUSTERS:
        return TOO_MANY_CLUSTERS
    if state.summary.moments is not None:
        assert state.pass_for_scores.sums is not None
        sums = state.pass_for_scores.sums.spreads[0]
        moments, _, terms = _shapes(state, sums, clustering.position)
        return float(np.average(terms, weights=moments.copies))
    with state.table.working(f"Comparing {clusters:,.0f} clusters"):
        total = cluster_shapes(state).selectExpr("sum(davies_bouldin_term * copies)")
        ((sum_of_terms,),) = total.collect()
        return sum_of_terms / clusters


@computed_once
def cluster_shapes(state: FeatureState) -> DataFrame:
    """Return a table with `weight`, `copies`, `spread` and `davies_bouldin_term` by cluster key.

    `copies` is the number of clusters that share the key, and `spread` the mean distance to the
    centroid. The term is null if there is one cluster, too many, or no centroids.

    A cluster key is a cluster's id as text, behind a mark of its kind. Rows without a cluster have
    keys too: see `FeatureColumns.key`.
    """
    clusters = state.totals[0].clusters
    compare = 1 < clusters <= MAX_COMPARED_CLUSTERS and state.options.has_centroids
    if state.summary.moments is None:
        lazy_shapes = cluster_scores(state.table, state.summary, clusters, compare)
        shapes = state.kept(lazy_shapes, f"Comparing {clusters:,.0f} clusters")
    else:
        moments, spreads, terms = _shapes(state, state.sums_for_profiles.spreads[0], 0)
        numbers = (column.tolist() for column in (moments.weights, moments.copies, spreads, terms))
        columns = {"key": T.StringType(), **dict.fromkeys(_NUMBERS, T.DoubleType())}
        rows = zip(moments.keys, *numbers, strict=True)
        shapes = local_table(state.table.df.sparkSession, rows, columns)
    if compare:
        return shapes
    return shapes.withColumn("davies_bouldin_term", F.lit(None).cast("double"))


def _shapes(state: FeatureState, distances: Array, position: int) -> tuple[Moments, Array, Array]:
    """Return a clustering's moments, and each cluster's spread and Davies-Bouldin term.

    `distances` holds each cluster's sum of distances to its centroid, for all clusterings.
    """
    summary = state.summary
    moments = (summary.raw_moments or state.draws.moments)[position]
    spreads = distances[state.scorer.centroids.ranges[position]] / moments.weights
    if len(spreads) > MAX_COMPARED_CLUSTERS:
        return moments, spreads, np.zeros(len(spreads))
    return moments, spreads, davies_bouldin_terms(moments, spreads, [(moments, spreads)])
