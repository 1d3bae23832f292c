"""The mean silhouette (Rousseeuw, 1987), over items and over clusters, by each route.

The formula for one item is in `worker.geometry.silhouette`, because the executors run it.
"""

from __future__ import annotations

from pyspark.sql import functions as F

from spark_clustereval.definitions import computes
from spark_clustereval.features.plan import Route
from spark_clustereval.features.silhouette import against_all_rows
from spark_clustereval.features.silhouette.by_cluster import cross_joined
from spark_clustereval.features.silhouette.centroid_based import CentroidBasedMeans
from spark_clustereval.features.silhouette.estimates import estimated_scores, exact_scores
from spark_clustereval.features.silhouette.sql import sql_silhouettes
from spark_clustereval.features.state import Clustering, FeatureState
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.results.cluster_sizes import clustered_share
from spark_clustereval.results.scores import Score
from spark_clustereval.worker.sampling.growing import Round


@computes
def silhouette(clustering: Clustering) -> Score:
    """Return the mean silhouette over the rows."""
    return _with_noise(clustering, "silhouette")


@computes
def silhouette_macro(clustering: Clustering) -> Score:
    """Return the mean over the clusters of each cluster's mean silhouette."""
    return _with_noise(clustering, "silhouette_macro")


def _with_noise(clustering: Clustering, name: str) -> Score:
    """Return the mean silhouette called `name`, allowing for the rows without a cluster.

    Under the policy "no_credit" those rows score 0, so the mean and its interval are multiplied by
    the share of the weight that is in clusters. Under other policies the mean is unchanged.
    """
    score = silhouettes(clustering.features)[clustering.position][name]
    noise = clustering.counts.unclustered_weight
    if not noise or clustering.options.unclustered_with_features != "no_credit":
        return score
    share = clustered_share(clustering.sizes.weight, noise)
    interval = None
    if score.interval is not None:
        low, high = score.interval
        interval = (share * low, share * high)
    return score._replace(value=share * score.value, interval=interval)


@computed_once
def silhouettes(state: FeatureState) -> list[dict[str, Score]]:
    """Return each clustering's `silhouette` and `silhouette_macro`, with `n_sampled` if sampled."""
    if state.options.engine == "sql":
        with state.table.working("Cross-joining in SQL"):
            return [sql_silhouettes(state.table, state.sql_counts)]
    route = state.plan.mean
    if route is Route.CROSS_JOIN:
        return _cross_join(state)
    # Only the cap on its rows can stop a sample that the executors draw.
    is_capped = route is Route.CENTROIDS
    rows = state.summary.rows
    return [
        estimated_scores(last_round, rows, state.options, is_capped)
        for last_round in last_rounds(state)
    ]


def last_rounds(state: FeatureState) -> list[Round]:
    """Return each clustering's mean silhouettes over rows and over clusters, as the plan directs.

    A sample grows until it meets the tolerance or its limit, and the result is its last estimate. A
    sample of every row is exact. The plan must not be `Route.CROSS_JOIN`.
    """
    plan = state.plan
    summary = state.summary
    options = state.options
    if plan.estimate is not None:
        return [plan.estimate]
    wanted = plan.for_scores.wanted
    sums = state.pass_for_scores.sums
    if plan.mean is Route.ALL_ROWS:
        return against_all_rows.mean_silhouettes(
            summary, state.draws, options, plan.exact, state.scorer, (wanted, sums)
        )
    assert sums is not None
    means = CentroidBasedMeans(state.scorer, sums, wanted.drawn, summary.rows)
    means.narrow_to(options.tolerance, options)
    return means.rounds


def _cross_join(state: FeatureState) -> list[dict[str, Score]]:
    """Return the exact mean silhouettes over rows and over clusters, by a shuffle of all rows."""
    table = state.table
    totals = state.totals[0]
    rows = state.summary.rows
    # By way of each cluster's mean, which the profiles need too.
    scored = cross_joined(state)
    value = F.col("silhouette")
    sums = (
        F.sum(F.col("scored_weight") * value),
        F.sum(F.col("share") * value),
        F.sum("scored_weight"),
    )
    with table.working(f"Scoring each of {rows:,} rows exactly"):
        by_row, by_cluster, weight = scored.agg(*sums).collect()[0]
    if weight != totals.weight:
        raise table.changed()
    return [exact_scores([by_row / totals.weight, by_cluster / totals.clusters], state.options)]
