"""The mean silhouette (Rousseeuw, 1987), over items and over clusters, by each strategy.

The formula for one item is in `worker.geometry.silhouette`, because the executors run it.
"""

from __future__ import annotations

import math

from pyspark.sql import functions as F

from spark_clustereval.features.silhouette.by_cluster import cluster_silhouettes
from spark_clustereval.features.silhouette.centroid_based import CentroidBasedMean
from spark_clustereval.features.silhouette.estimates import estimated_scores, exact_scores
from spark_clustereval.features.silhouette.sampled import first_round_size
from spark_clustereval.features.silhouette.sql import sql_silhouettes
from spark_clustereval.features.silhouette.strategy import Strategy
from spark_clustereval.features.state import Clustering, FeatureState
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.options import DEFAULT_SAMPLE_SIZE
from spark_clustereval.registry import computes
from spark_clustereval.results.scores import Score
from spark_clustereval.worker.sampling.intervals import rows_for_any_spread


@computes
def silhouette(clustering: Clustering) -> Score:
    return _with_noise(clustering, "silhouette")


@computes
def silhouette_macro(clustering: Clustering) -> Score:
    return _with_noise(clustering, "silhouette_macro")


def _with_noise(clustering: Clustering, name: str) -> Score:
    """Noise scores 0, and keeps its share of the rows in both means."""
    score = silhouettes(clustering.features)[clustering.position][name]
    noise = clustering.counts.unclustered_weight
    if not noise or clustering.options.unclustered_with_features != "no_credit":
        return score
    share = clustering.sizes.weight / (clustering.sizes.weight + noise)
    interval = score.interval and (share * score.interval[0], share * score.interval[1])
    return score._replace(value=share * score.value, interval=interval)


@computed_once
def silhouettes(state: FeatureState) -> list[dict[str, Score]]:
    """Return both means for each clustering, and `n_sampled` where they are sampled."""
    if state.options.engine == "sql":
        with state.table.working("Cross-joining in SQL"):
            return [sql_silhouettes(state.table, state.sql_counts)]
    return {
        Strategy.ONE_PASS: _one_pass,
        Strategy.CLOSED_FORM: _closed_form,
        Strategy.CLOSED_FORM_SAMPLE: _closed_form_sample,
        Strategy.ON_THE_DRIVER: _sampled,
        Strategy.CONTROL_VARIATE: _sampled,
        Strategy.CROSS_JOIN: _cross_join,
        Strategy.POOLED_SAMPLE: _pooled,
    }[state.strategy](state)


def _one_pass(state: FeatureState) -> list[dict[str, Score]]:
    assert state.choice.one_pass is not None
    return [estimated_scores(*state.choice.one_pass, state.summary.rows, state.options)]


def _closed_form(state: FeatureState) -> list[dict[str, Score]]:
    mean = CentroidBasedMean(state.passes)
    mean.expect(math.inf)
    return [
        exact_scores([each.value for each in mean.estimates(position)], state.options)
        for position in range(len(state.table.clusterings))
    ]


def _closed_form_sample(state: FeatureState) -> list[dict[str, Score]]:
    options, rows, mean = state.options, state.summary.rows, CentroidBasedMean(state.passes)
    positions, cap = range(len(state.table.clusterings)), options.max_sample_size
    size = min(cap, DEFAULT_SAMPLE_SIZE, rows_for_any_spread(options.tolerance))
    while True:
        # The number of rows drawn is random, and should stay within the cap.
        mean.expect(size - min(size / 2, 4 * math.sqrt(size)))
        found = [mean.estimates(position) for position in positions]
        excess = max(each[0].half_width for each in found) / options.tolerance
        if excess <= 1 or size == cap:
            break
        size = math.ceil(min(cap, size * max(2, 1.5 * excess**2)))
    return [
        estimated_scores(by_row, macro, mean.rows_drawn(position), rows, options, size == cap)
        for position, (by_row, macro) in enumerate(found)
    ]


def _sampled(state: FeatureState) -> list[dict[str, Score]]:
    """A sample of every row is exact, which is how a small table is scored."""
    rows = state.summary.rows
    first = rows if state.strategy.exact else first_round_size(state.shape, state.options.distance)
    return [
        estimated_scores(mean, macro, size, rows, state.options)
        for mean, macro, size, _ in state.sampler.run(first)
    ]


def _pooled(state: FeatureState) -> list[dict[str, Score]]:
    _, mean, macro, values = state.pooled_sample
    return [estimated_scores(mean, macro, len(values), state.summary.rows, state.options)]


def _cross_join(state: FeatureState) -> list[dict[str, Score]]:
    table, totals, rows = state.table, state.totals[0], state.summary.rows
    # By way of the clusters' own means, which the profiles need too.
    scored, value = cluster_silhouettes(state), F.col("silhouette")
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
