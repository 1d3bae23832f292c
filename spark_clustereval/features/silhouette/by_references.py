"""Silhouettes that the driver finds from the clusters' moments and a few sampled rows of each.

Those rows are a cluster's *references*. `mean_distances` derives the *correction* that they give.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spark_clustereval.features.costs import Shape, gathered_pair_seconds
from spark_clustereval.features.draws import Draw, Draws
from spark_clustereval.features.precision import float32_suffices
from spark_clustereval.features.silhouette.centroid_based import centroid_based, importances
from spark_clustereval.features.silhouette.corrections import Allowance, CorrectedScores
from spark_clustereval.features.silhouette.mean_distances import SampledClusters
from spark_clustereval.options import SilhouetteOptions
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.sampling.growing import Growth, Interval, Round, grow
from spark_clustereval.worker.sampling.intervals import Estimate, Sample, estimate_mean, in_strata
from spark_clustereval.worker.sampling.priority_sample import pooled_draw

# The first round only shows how many rows are needed, unless the tolerance is wide.
_FIRST_ROUND = 512
# A round aims this far inside the tolerance, since it takes no pass.
_AIM = 0.92
# The whole sample is tried if it may come within this multiple of the tolerance.
_HOPE = 1.4
# The driver works for at most this share of a second pass, within these seconds.
_SHARE_OF_A_PASS = 0.5
_LEAST_SECONDS = 1.5
_MOST_SECONDS = 6.0
_MAX_TERMS = 2**23
# A row of a table or of a plot meets the references of at most so many other clusters.
_RIVALS = 8
# A Gaussian in d dimensions has a correction of about 1 / (4 d). Above this one, a cluster's
# silhouette would err by more than about 0.003.
_MAX_USUAL_CORRECTION = 0.02
# Rows of so many dimensions are so costly to measure that they may have twice that. Tight clusters
# of real embeddings do.
_WIDE = 128


class NeedsSecondPass(Exception):
    """The first pass's sample cannot meet the tolerance. The message says why."""


class _Scored(NamedTuple):
    """Holds the silhouettes of some rows, and what their mean needs for its interval."""

    values: Array
    control_variates: Array
    # What to allow for the errors of the values, in their mean under given weights.
    allowance: Callable[[Array], Allowance]


def of_first_pass(summary: FeatureSummary, draws: Draws, tolerance: float) -> SampledClusters:
    """Prepare the clusters for estimating mean distances from the first pass's sampled rows."""
    sample = summary.priority_sample
    if sample.holds_every_cluster:
        draw = draws.by_cluster(sample.block.rows)
    else:
        draw = Draw(*pooled_draw(sample, sample.block.rows))
    return SampledClusters(summary, sample.block, draw, float32_suffices(summary, tolerance))


def describe_clusters_well(references: SampledClusters, draws: Draws) -> bool:
    """Tell whether a few sampled rows a cluster are enough to estimate each cluster's silhouette.

    They are if a row's mean distance to its cluster is close to the root mean square, which the
    moments give exactly. That holds for rows of many dimensions, which are the costly ones to
    measure, and fails for heavy tails.
    """
    own_pairs = references.to_own(draws.for_the_mean(0, 2 * _FIRST_ROUND).rows)
    corrections = own_pairs.corrections[own_pairs.shares.any(axis=1)]
    most = _MAX_USUAL_CORRECTION
    if references.block.points.shape[1] >= _WIDE:
        most *= 2
    return len(corrections) >= 100 and corrections.mean() <= most


def scored_rows(references: SampledClusters, rows: Array) -> CorrectedScores:
    """Estimate the silhouettes of the rows at the positions `rows` in `references.block`.

    Each row is compared with at most `_RIVALS` other clusters.
    """
    own_pairs = references.to_own(rows)
    pairs = references.candidates(rows, own_pairs, most=_RIVALS)
    return CorrectedScores(references, own_pairs, references.measure(rows, *pairs))


def mean_silhouette(
    summary: FeatureSummary,
    draws: Draws,
    references: SampledClusters | None,
    options: SilhouetteOptions,
) -> Round:
    """Return the mean silhouette from ever more rows of the first pass's sample.

    It raises `NeedsSecondPass` if the sample cannot meet the tolerance. `references` is None for a
    distance that has a closed form.
    """
    shape = Shape.of(summary)
    tolerance = options.tolerance
    growth = Growth(tolerance, draws.sample.block.rows, shape.rows, _AIM)
    seconds = float(np.clip(_SHARE_OF_A_PASS * shape.scan, _LEAST_SECONDS, _MOST_SECONDS))
    if references is None:
        score_rows = _by_closed_form(summary, options)
    else:
        score_rows = _corrected(references, seconds / gathered_pair_seconds(shape.width))

    def score(sizes: list[int]) -> list[Round]:
        (size,) = sizes
        if 2 * size * shape.against_centroids > seconds:
            raise NeedsSecondPass("the clusters are too many for the driver to score the sample")
        draw = draws.for_the_mean(0, size)
        latest = _round(draws, size, draw, score_rows(draw.rows))
        # Strata take out the differences between clusters, which this round cannot foresee.
        gains_strata = draws.stratifies(0, growth.most) and not draws.stratifies(0, size)
        _require_hope(latest, growth, size == _FIRST_ROUND, gains_strata)
        return [latest]

    (last,) = grow(score, [_FIRST_ROUND], growth)
    if last.mean.half_width > tolerance:
        raise _too_wide(last.mean.half_width)
    return last


def _require_hope(latest: Round, growth: Growth, is_first: bool, gains_strata: bool) -> None:
    """Raise `NeedsSecondPass` if `latest` shows that the whole sample would miss the tolerance.

    `latest` is the estimate from a part of the first pass's sample, and `is_first` says that it is
    the first such estimate. `gains_strata` says that a larger draw would be stratified by cluster,
    unlike this one, and so may be more precise than `latest` suggests.
    """
    mean = latest.mean
    if mean.half_width <= growth.tolerance:
        return
    # The first round's few rows give a rough bound on the bias.
    if mean.bias >= growth.tolerance * (2 if is_first else 1):
        raise NeedsSecondPass(f"its distances may be biased, by up to {mean.bias:.2g}")
    narrowest = float(growth.falling_part(latest, growth.most)) + mean.bias
    if narrowest > _HOPE * growth.tolerance and not gains_strata:
        raise _too_wide(narrowest)


def _too_wide(half_width: float) -> NeedsSecondPass:
    return NeedsSecondPass(f"its sample gives no better than about ±{half_width:.2g}")


def _by_closed_form(
    summary: FeatureSummary, options: SilhouetteOptions
) -> Callable[[Array], _Scored]:
    """Return a function that scores sampled rows exactly, from the clusters' moments."""
    assert summary.moments is not None
    centroids = Centroids(summary.moments, float32_suffices(summary, options.tolerance))

    def score_rows(rows: Array) -> _Scored:
        block = summary.priority_sample.block.take(rows)
        (values,) = centroid_based(centroids, block, options.distance)
        return _Scored(values, np.zeros(len(rows)), lambda _: Allowance(np.zeros(1), np.zeros(1)))

    return score_rows


def _corrected(references: SampledClusters, affordable_terms: float) -> Callable[[Array], _Scored]:
    """Return a function that estimates sampled rows' silhouettes from a few rows of each cluster.

    The function raises `NeedsSecondPass` if it would take over `affordable_terms` distances.
    """

    def score_rows(rows: Array) -> _Scored:
        own_pairs = references.to_own(rows)
        pairs = references.candidates(rows, own_pairs)
        if len(pairs.clusters) * references.window > min(affordable_terms, _MAX_TERMS):
            raise NeedsSecondPass("too many clusters are about equally near to a row")
        scores = CorrectedScores(references, own_pairs, references.measure(rows, *pairs))
        return _Scored(scores.values, references.control_variates(rows), scores.allowance)

    return score_rows


def _round(draws: Draws, size: int, draw: Draw, scored: _Scored) -> Round:
    """Return the mean silhouettes over rows and over clusters, with their intervals.

    `scored` holds the silhouettes of the rows of `draw`, for which `size` rows were asked.
    """
    (moments,) = draws.moments
    codes = draws.codes[0, draw.rows]
    sample = Sample(
        scored.values, scored.control_variates, codes, draws.stands_for(draw), draw.chances
    )
    means = []
    for shares in importances(moments):
        stratified, strata = in_strata(sample, shares, moments.weights, draws.stratifies(0, size))
        value, sampling = estimate_mean(stratified, strata, Estimate(0.0, 0.0))
        stratum_weights = np.bincount(stratified.strata, stratified.weights)
        weights = stratified.weights * (strata / stratum_weights)[stratified.strata]
        # The rule of three: rows that make up 3 / n of the table, such as misplaced ones, may
        # not have been drawn. Their silhouettes may lie at the other end of the scale.
        unseen = 3 * (1 + abs(value)) * float(weights**2 @ (1 - draw.chances))
        (noise,), (bias,) = scored.allowance(weights)
        means.append(Interval(value, math.hypot(sampling, noise), unseen, bias=float(bias)))
    mean, macro = means
    return Round(mean, macro.estimate, len(draw.rows))
