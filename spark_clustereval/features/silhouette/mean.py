"""The mean silhouette (Rousseeuw, 1987), over items and over clusters, by each strategy.

The formula for one item is in `worker.geometry.silhouette`, because the executors run it.
"""

from __future__ import annotations

import numpy as np
from pyspark.sql import functions as F

from spark_clustereval.features import shuffled
from spark_clustereval.features.dispersion import cluster_shapes
from spark_clustereval.features.silhouette.by_cluster import cluster_silhouettes
from spark_clustereval.features.silhouette.estimates import estimated_scores, exact_scores
from spark_clustereval.features.silhouette.sampled import first_round_size, run_rounds
from spark_clustereval.features.silhouette.sql import sql_silhouettes
from spark_clustereval.features.silhouette.strategy import Strategy
from spark_clustereval.features.state import Clustering, FeatureState
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.registry import computes
from spark_clustereval.scores import Score


@computes
def silhouette(clustering: Clustering) -> Score:
    return silhouettes(clustering.features)[clustering.position]["silhouette"]


@computes
def silhouette_macro(clustering: Clustering) -> Score:
    return silhouettes(clustering.features)[clustering.position]["silhouette_macro"]


@computed_once
def silhouettes(state: FeatureState) -> list[dict[str, Score]]:
    """Return both means for each clustering, and `n_sampled` where they are sampled."""
    if state.options.engine == "sql":
        with state.table.working("Cross-joining in SQL"):
            return [sql_silhouettes(state.table, state.sql_counts)]
    return {
        Strategy.CLOSED_FORM: _closed_form,
        Strategy.ON_THE_DRIVER: _sampled,
        Strategy.CONTROL_VARIATE: _sampled,
        Strategy.CROSS_JOIN: _cross_join,
        Strategy.POOLED_SAMPLE: _pooled,
    }[state.strategy](state)


def _closed_form(state: FeatureState) -> list[dict[str, Score]]:
    scorer, results = state.scorer, []
    for position, moments in enumerate(scorer.plan.moments):
        means = scorer.cluster_means(scorer.totals.control, position)
        values = [np.average(means, weights=each) for each in (moments.weights, moments.copies)]
        results.append(exact_scores(values, state.options))
    return results


def _sampled(state: FeatureState) -> list[dict[str, Score]]:
    """A sample of every row is exact, which is how a small table is scored."""
    options, rows = state.options, state.summary.rows
    first = cap = rows
    if not state.strategy.exact:
        state.summary_for_sampling()
        clusters = max(len(each.keys) for each in state.scorer.plan.moments)
        first, cap = first_round_size(rows, clusters), options.max_sample_size
    return [
        estimated_scores(mean, macro, len(sample.values), rows, options)
        for mean, macro, sample, _ in run_rounds(state.scorer, first, cap, options.tolerance)
    ]


def _pooled(state: FeatureState) -> list[dict[str, Score]]:
    _, mean, macro, values = state.pooled_sample
    return [estimated_scores(mean, macro, len(values), state.summary.rows, state.options)]


def _cross_join(state: FeatureState) -> list[dict[str, Score]]:
    table, totals, rows = state.table, state.totals[0], state.summary.rows
    if state.reused:
        # By way of the clusters' own means, which the profiles need too.
        scored = cluster_silhouettes(state).join(cluster_shapes(state), "key")
        share = F.col("copies")
    else:
        scored = shuffled.row_scores(table, state.summary)
        share = F.col("weight") / F.col("size")
    value = F.col("silhouette")
    sums = F.sum(F.col("weight") * value), F.sum(share * value), F.sum("weight")
    with table.working(f"Scoring each of {rows:,} rows exactly"):
        by_row, by_cluster, weight = scored.agg(*sums).collect()[0]
    if weight != totals.weight:
        raise table.changed()
    return [exact_scores([by_row / totals.weight, by_cluster / totals.clusters], state.options)]
