"""Each cluster's mean silhouette, its share of negative rows, and the cluster nearest to it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.features import cross_join
from spark_clustereval.features.draws import sizes_of
from spark_clustereval.features.plan import Route
from spark_clustereval.features.precision import float32_suffices
from spark_clustereval.features.silhouette import by_references
from spark_clustereval.features.silhouette.against_all_rows import outlier_gaps
from spark_clustereval.features.silhouette.centroid_based import centroid_based
from spark_clustereval.features.silhouette.cluster_sample import (
    MAX_BYTES_A_SCAN,
    ClusterSample,
    described_by_first_pass,
    drawn_by_scans,
)
from spark_clustereval.features.silhouette.mean_distances import SampledClusters
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.sharing import computed_once, local_table
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.geometry.nearest_clusters import nearest_clusters
from spark_clustereval.worker.geometry.silhouette import Neighbours
from spark_clustereval.worker.passes.distance_sums import Wanted
from spark_clustereval.worker.rows.blocks import positions
from spark_clustereval.worker.sampling.intervals import Sample, estimate_strata

_COLUMNS = {
    **dict.fromkeys(("key", "nearest"), T.StringType()),
    **dict.fromkeys(("silhouette", "negative_share", "half_width"), T.DoubleType()),
}
# With fewer rows of each cluster in the first pass, a scan for more is worth its time.
_FEW_REFERENCES = 8


class ClusterSilhouette(NamedTuple):
    """Holds one cluster's silhouette. All but the key is None if there is no other cluster."""

    key: str
    nearest: str | None
    silhouette: float | None
    negative_share: float | None
    # None where the silhouette is exact.
    half_width: float | None


class _Estimates(NamedTuple):
    """Each field has a number for each cluster of a sample."""

    values: Array
    negative_shares: Array
    half_widths: Array


@computed_once
def cluster_silhouettes(state: FeatureState) -> DataFrame:
    """Return a row for each cluster key, with the columns of `ClusterSilhouette`.

    A cluster key is a cluster's id as text, behind a mark of its kind. Rows without a cluster have
    keys too: see `FeatureColumns.key`.
    """
    if state.plan.clusters is Route.CROSS_JOIN:
        return cross_joined(state)
    return local_table(state.table.df.sparkSession, on_the_driver(state), _COLUMNS)


def on_the_driver(state: FeatureState) -> Iterator[ClusterSilhouette]:
    """Yield each cluster's silhouette on the driver. The plan must not be `Route.CROSS_JOIN`."""
    if state.plan.clusters is Route.ALL_ROWS and state.summary.moments is None:
        return _against_all_rows(state)
    if state.summary.clusters == 1:
        (key,) = state.draws.moments[0].keys
        return iter([ClusterSilhouette(key, None, None, None, None)])
    routes = {
        Route.CENTROIDS: _from_centroids,
        Route.REFERENCES: _from_references,
        Route.ALL_ROWS: _against_all_rows,
    }
    return routes[state.plan.clusters](state)


def _from_centroids(state: FeatureState) -> Iterator[ClusterSilhouette]:
    """Yield each cluster's exact silhouette, for a distance that has a closed form."""
    (moments,) = state.draws.moments
    sums = state.sums_for_profiles
    values, negative_shares = (sums.every_row / moments.weights).tolist()
    for index, nearest in enumerate(sums.neighbours.most_frequent()):
        yield ClusterSilhouette(
            moments.keys[index], moments.keys[nearest], values[index], negative_shares[index], None
        )


def _from_references(state: FeatureState) -> Iterator[ClusterSilhouette]:
    """Yield each cluster's estimated silhouette, from a random sample of its rows.

    Those rows are compared with a few sampled rows of each nearby cluster, and not with all rows.
    """
    summary = state.summary
    references = state.plan.references
    sample = _from_first_pass(state)
    if (
        sample is None
        or references is None
        or summary.priority_sample.per_cluster < _FEW_REFERENCES
    ):
        (sample,) = drawn_by_scans(state.table, summary)
        float32 = float32_suffices(summary, state.options.tolerance)
        references = SampledClusters(summary, sample.block, sample.draw, float32)
    scores = by_references.scored_rows(references, sample.draw.rows)
    scored = _with_controls(state, sample, scores.values)
    estimates = _estimated(state, sample, scored)
    keys = sample.sizes.keys
    shares = scored.weights / np.bincount(scored.strata, scored.weights)[scored.strata]
    noise, bias = scores.allowance(shares, scored.strata, len(keys))
    # The scored rows are also their cluster's references, so the two errors are not independent.
    half_widths = estimates.half_widths + noise + bias
    for index, nearest in enumerate(state.sums_for_profiles.neighbours.most_frequent()):
        yield ClusterSilhouette(
            keys[index],
            keys[nearest],
            float(estimates.values[index]),
            float(estimates.negative_shares[index]),
            float(half_widths[index]) if sample.sizes.weights[index] > 1 else None,
        )


def _against_all_rows(state: FeatureState) -> Iterator[ClusterSilhouette]:
    """Yield each cluster's silhouette, from sampled rows measured against all rows."""
    sample = _from_first_pass(state)
    if sample is not None:
        yield from _of_measured(state, sample, state.scores_for_profiles(sample.draw.rows))
        return
    for sample in drawn_by_scans(state.table, state.summary, MAX_BYTES_A_SCAN):
        queries = sample.block.take(sample.draw.rows)
        (scores,), _ = state.scorer.measure(queries, Wanted())
        yield from _of_measured(state, sample, scores)


def _from_first_pass(state: FeatureState) -> ClusterSample | None:
    """Return rows of each cluster from the first pass's sample, or None if it has too few."""
    exact = state.plan.exact and state.plan.clusters is Route.ALL_ROWS
    draw = described_by_first_pass(state.summary, state.draws, state.options, exact)
    if draw is None:
        return None
    return ClusterSample(state.draws.sample.block, draw, sizes_of(state.draws.moments[0]))


def _of_measured(
    state: FeatureState, sample: ClusterSample, scores: Neighbours
) -> Iterator[ClusterSilhouette]:
    """Yield the silhouette of each cluster of `sample`, given the scores of its drawn rows."""
    keys = sample.sizes.keys
    if np.isinf(scores.separation).all():
        yield ClusterSilhouette(keys[0], None, None, None, None)
        return
    scored = _with_controls(state, sample, scores.silhouette)
    estimates = _estimated(state, sample, scored)
    neighbours, codes = np.unique(scores.nearest, return_inverse=True)
    count = max(len(keys), len(neighbours))
    nearest = nearest_clusters(count, scored.strata, codes, scored.weights).most_frequent()
    is_whole = np.bincount(scored.strata, minlength=len(keys)) == sample.sizes.rows
    for index, key in enumerate(keys):
        yield ClusterSilhouette(
            key,
            neighbours[nearest[index]],
            float(estimates.values[index]),
            float(estimates.negative_shares[index]),
            None if is_whole[index] else float(estimates.half_widths[index]),
        )


def _with_controls(state: FeatureState, sample: ClusterSample, values: Array) -> Sample:
    """Return the drawn rows' silhouettes, `values`, with their control variates and weights.

    The control variate is the centroid-based silhouette, or 0 if no centroids were kept.
    """
    block = sample.block.take(sample.draw.rows)
    controls = np.zeros(block.rows)
    if state.summary.moments is not None:
        (controls,) = centroid_based(state.scorer.centroids, block, state.options.distance)
    (codes,) = block.recoded([sample.sizes.keys])
    return Sample(values, controls, codes, block.weights / sample.draw.chances, sample.draw.chances)


def _estimated(state: FeatureState, sample: ClusterSample, scored: Sample) -> _Estimates:
    """Estimate each cluster's silhouette, its share of negative rows, and the interval's width.

    `scored` holds the drawn rows' silhouettes. Where there are centroids, they correct the
    cluster's centroid-based means over all rows. Otherwise they are averaged. A cluster whose rows
    were all drawn gets its exact values.
    """
    count = len(sample.sizes.keys)
    totals = np.bincount(scored.strata, scored.weights, count)

    def mean_of(values: Array) -> Array:
        return quotient(np.bincount(scored.strata, scored.weights * values, count), totals, 0)

    # The share of its cluster that one more row would stand for.
    one_row = quotient(mean_of(scored.weights * (1 - scored.chances)), totals, 1)
    controls = np.zeros(count)
    negative_controls = np.zeros(count)
    # Without a control variate, rare kinds of row may have any silhouette.
    unseen = 2 * one_row
    if state.summary.moments is not None and state.options.has_centroids:
        (moments,) = state.draws.moments
        sums = state.sums_for_profiles
        clusters = positions(sample.sizes.keys, moments.keys)
        controls, negative_controls = (sums.every_row / moments.weights)[:, clusters]
        spreads, remote = sums.spreads / moments.weights
        gaps = outlier_gaps(moments, spreads)[clusters]
        unseen = gaps * np.hypot(2 * np.sqrt(remote[clusters] * one_row), one_row)
    values, half_widths = estimate_strata(scored, controls)
    negative_shares = mean_of(scored.values < 0)
    is_whole = np.bincount(scored.strata, minlength=count) == sample.sizes.rows
    corrected = negative_shares + negative_controls - mean_of(scored.control_variates < 0)
    return _Estimates(
        np.where(is_whole, mean_of(scored.values), values.clip(-1, 1)),
        np.where(is_whole, negative_shares, corrected.clip(0, 1)),
        np.where(is_whole, 0, np.hypot(half_widths, unseen)),
    )


@computed_once
def cross_joined(state: FeatureState) -> DataFrame:
    """Return the table of `cluster_silhouettes`, computed exactly by scoring every row.

    It has two more columns: `scored_weight`, the weight of the key's rows, and `share`, the number
    of clusters that the key stands for.
    """
    scored = cross_join.row_scores(state.table, state.summary)
    value = F.col("silhouette")
    weight = F.col("weight")
    by_neighbour = scored.groupBy("key", "nearest").agg(
        F.sum(weight).alias("weight"),
        F.sum(weight / F.col("size")).alias("share"),
        F.sum(F.when(F.col("separation") < math.inf, weight * value)).alias("sum"),
        F.sum(weight * (value < 0).cast("int")).alias("negative"),
    )
    by_cluster = by_neighbour.groupBy("key").agg(
        F.sum("weight").alias("scored_weight"),
        # How many clusters the key stands for: equal rows that are each alone share one.
        F.sum("share").alias("share"),
        (F.sum("sum") / F.sum("weight")).alias("silhouette"),
        F.when(F.count("sum") > 0, F.sum("negative") / F.sum("weight")).alias("negative_share"),
        F.min(F.struct(-F.col("weight"), "nearest")).getField("nearest").alias("nearest"),
        F.lit(None).cast("double").alias("half_width"),
    )
    return state.kept(by_cluster, "Scoring the rows of each cluster")
