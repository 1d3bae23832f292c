"""Each cluster's mean silhouette, its share of negative rows, and the cluster nearest to it."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.features.cross_join import row_scores
from spark_clustereval.features.silhouette.sampled import scored_sample
from spark_clustereval.features.silhouette.strategy import MAX_PROFILED_ON_THE_DRIVER, Strategy
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.columns import ratio
from spark_clustereval.inputs.sharing import computed_once, local_table
from spark_clustereval.registry import DISTANCES
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.sampling.intervals import Estimate, Sample, estimate_mean

# The rows that are scored of each cluster, and those that do where a control variate helps.
ROWS_A_CLUSTER, _WITH_A_CONTROL = 200, 64
# A smaller table gets more rows a cluster, up to about this many pairs of rows.
_MIN_PAIRS = 1e9
_COLUMNS = {
    **dict.fromkeys(("key", "nearest"), T.StringType()),
    **dict.fromkeys(("silhouette", "negative_share", "half_width"), T.DoubleType()),
}
_Row = tuple[str, str, float, float, float | None]


@computed_once
def cluster_silhouettes(state: FeatureState) -> DataFrame:
    """Return a row for each cluster key. `half_width` is null where the silhouette is exact."""
    if not on_the_driver(state):
        return state.kept(_from_cross_join(state), "Scoring the rows of each cluster")
    closed_form = DISTANCES[state.options.distance].closed_form
    rows = _from_closed_form(state) if closed_form else _from_sample(state)
    return local_table(state.table.df.sparkSession, rows, _COLUMNS)


def on_the_driver(state: FeatureState) -> bool:
    """Return whether the clusters' means follow from passes that shuffle no row."""
    if state.strategy.shuffles or state.totals[0].clusters < 2:
        return False
    clusters = state.shape.clusters
    if state.strategy is Strategy.CONTROL_VARIATE and not (
        state.summary.priority_sample.holds_every_cluster
        and 2 * clusters <= state.options.max_sample_size
    ):
        return False
    return clusters <= MAX_PROFILED_ON_THE_DRIVER


def sample_by_cluster(state: FeatureState) -> tuple[Array, Array]:
    """Draw the rows that describe the clusters, and make the next pass gather what else does."""
    size = state.summary.rows
    if not state.strategy.exact:
        state.summary_for_sampling()
        each = _WITH_A_CONTROL if state.options.has_centroids else ROWS_A_CLUSTER
        wanted = max(_MIN_PAIRS / state.shape.rows, each * state.shape.clusters)
        size = int(min(state.options.max_sample_size, wanted))
    state.passes.expect(every_row=True)
    return state.scorer.stratified_draw(0, size)


def _from_closed_form(state: FeatureState) -> Iterator[_Row]:
    passes = state.passes
    keys, totals = passes.plan.moments[0].keys, passes.every_row
    means, negative = passes.cluster_means(totals.every_row, 0)
    # The heaviest neighbour comes last, and so stays.
    in_order = sorted(totals.neighbours, key=lambda pair: (totals.neighbours[pair], -pair))
    nearest = dict(divmod(pair, len(keys)) for pair in in_order)
    for index, key in enumerate(keys):
        yield key, keys[nearest[index]], float(means[index]), float(negative[index]), None


def _from_sample(state: FeatureState) -> Iterator[_Row]:
    scorer, passes, (drawn, chances) = state.scorer, state.passes, sample_by_cluster(state)
    scorer.score(drawn)
    (moments,), sample = scorer.moments, scored_sample(scorer, 0, drawn, chances)
    controls, negative = passes.cluster_means(passes.every_row.every_row, 0)
    for index, key in enumerate(moments.keys):
        member = sample.strata == index
        own = Sample(*(field[member] for field in sample))
        neighbour = moments.keys[
            np.bincount(scorer.nearest[0, drawn[member]], own.weights).argmax()
        ]
        value, share = (
            float(np.average(v, weights=own.weights)) for v in (own.values, own.values < 0)
        )
        if len(own.values) == moments.rows[index]:
            yield key, neighbour, value, share, None
            continue
        own = own._replace(strata=own.strata - index)
        value, half_width = estimate_mean(own, np.ones(1), Estimate(controls[index], 0.0))
        share += negative[index] - np.average(own.control_variates < 0, weights=own.weights)
        yield key, neighbour, float(np.clip(value, -1, 1)), float(np.clip(share, 0, 1)), half_width


def _from_cross_join(state: FeatureState) -> DataFrame:
    exact = state.strategy.exact or DISTANCES[state.options.distance].closed_form
    scored = row_scores(state.table, state.summary, 0 if exact else ROWS_A_CLUSTER)
    value, stands_for = F.col("silhouette"), F.col("stands_for")
    chance = F.least(F.lit(1.0), ROWS_A_CLUSTER * F.col("weight") / F.col("size"))
    chance = F.lit(1.0) if exact else chance
    scored = scored.withColumn("stands_for", F.col("weight") / chance)
    term = F.lit(None).cast("double")
    if not exact:
        cluster = Window.partitionBy("key")
        total = F.sum(stands_for).over(cluster)
        deviation = value - F.sum(stands_for * value).over(cluster) / total
        term = F.when(chance < 1, (1 - chance) * (stands_for * deviation / total) ** 2)
    by_neighbour = (
        scored.withColumn("term", term)
        .groupBy("key", "nearest")
        .agg(
            F.sum(stands_for).alias("weight"),
            F.sum(stands_for / F.col("size")).alias("share"),
            F.sum(F.when(F.col("separation") < math.inf, stands_for * value)).alias("sum"),
            F.sum(stands_for * (value < 0).cast("int")).alias("negative"),
            F.sum("term").alias("variance"),
            F.sum(F.col("term") ** 2).alias("fourth"),
        )
    )
    return by_neighbour.groupBy("key").agg(
        F.sum("weight").alias("scored_weight"),
        # How many clusters the key stands for: equal rows that are each alone share one.
        F.sum("share").alias("share"),
        (F.sum("sum") / F.sum("weight")).alias("silhouette"),
        F.when(F.count("sum") > 0, F.sum("negative") / F.sum("weight")).alias("negative_share"),
        F.min(F.struct(-F.col("weight"), "nearest")).getField("nearest").alias("nearest"),
        _half_width(F.sum("variance"), F.sum("fourth")).alias("half_width"),
    )


def _half_width(variance: Column, fourth: Column) -> Column:
    """Student's quantile, as a series in 1 / degrees of freedom, times the standard error."""
    x = F.coalesce(ratio(fourth, variance * variance), F.lit(0.0))
    return (1.96 + 2.373 * x + 2.823 * x**2 + 5.55 * x**4) * F.sqrt(variance)
