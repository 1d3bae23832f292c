"""The mean silhouette from randomly sampled rows that are measured against all rows.

The sample grows in *rounds* until its interval meets the tolerance. If the first pass kept the
centroids, the centroid-based silhouette serves as a *control variate*: it is cheap to average over
every row, or over a large sample, so the measured rows need only estimate how far it is off. A few
hundred measured rows then usually do.
"""

from __future__ import annotations

import numpy as np

from spark_clustereval.features.costs import Shape
from spark_clustereval.features.draws import ROWS_A_STRATUM, Draws
from spark_clustereval.features.silhouette.centroid_based import (
    CentroidBasedMeans,
    centroid_based,
    importances,
)
from spark_clustereval.features.silhouette.scorer import Request, Scorer
from spark_clustereval.options import PLOTTED_ROWS, SilhouetteOptions
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.passes.distance_sums import DistanceSums, Wanted
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.sampling.growing import Growth, Interval, Round, grow
from spark_clustereval.worker.sampling.intervals import (
    Sample,
    control_slope,
    estimate_mean,
    in_strata,
    plain_mean,
    rows_for_any_spread,
)

# In seconds of one core. Less work than this would not make a pass noticeably faster.
_CHEAP_EXACT = 0.6
_CHEAP_CONTROL = 0.2
_MIN_FIRST_ROUND = 256
_MIN_CONTROL_ROWS = 4096
# The share of the tolerance that the error of the control variate's mean may take. It leaves 0.6.
_CONTROL_SHARE = 0.8
# Without centroids there is no control variate, to find the rare rows that a small sample misses.
# Prefix sums cost little more for more rows, while every further set meets all others.
_FIRST_ROUND_ALONE = {"gower": 20_000, "hamming": 20_000, "jaccard": 4000}


def first_request(
    summary: FeatureSummary, draws: Draws, options: SilhouetteOptions, exact: bool, float32: bool
) -> Request:
    """Return what the second pass must gather for the first round of the growing sample."""
    size = _first_size(summary, options, exact)
    rows = _rows_of(draws, [size] * len(draws.codes))
    if summary.moments is None:
        return Request(rows=rows)
    if not options.has_centroids:
        return Request(Wanted(every_row=True), rows)
    if summary.priority_sample.complete:
        return Request(Wanted(spreads=True, every_row=True), rows)
    pilot_rows = draws.sample.block.take(rows[:1024])
    controls = centroid_based(Centroids(summary.moments, float32), pilot_rows, options.distance)
    spread = controls.std(axis=1).max(initial=0)
    needed = min(2.1 * spread / (_CONTROL_SHARE * options.tolerance), 1e9) ** 2
    drawn = max(needed, _CHEAP_CONTROL / Shape.of(summary).against_centroids, _MIN_CONTROL_ROWS)
    if 2 * drawn >= summary.rows:
        return Request(Wanted(spreads=True, every_row=True), rows)
    return Request(Wanted(spreads=True, drawn=int(drawn)), rows)


def mean_silhouettes(
    summary: FeatureSummary,
    draws: Draws,
    options: SilhouetteOptions,
    exact: bool,
    scorer: Scorer,
    first: tuple[Wanted, DistanceSums | None],
) -> list[Round]:
    """Return each clustering's mean silhouettes, from a sample that grows to meet the tolerance.

    `first` holds what the first round asked of its pass, and the sums that the pass found.
    """
    sizes = [_first_size(summary, options, exact)] * len(draws.codes)
    growth = Growth(options.tolerance, _most_rows(summary, options, exact), summary.rows)
    wanted, sums = first
    if sums is None:
        return grow(lambda sizes: [_plain_round(draws, scorer, sizes[0])], sizes, growth)
    controls = CentroidBasedMeans(scorer, sums, wanted.drawn, summary.rows)
    allowed = _CONTROL_SHARE * options.tolerance

    def estimated(sizes: list[int]) -> list[Round]:
        return [
            _controlled_round(draws, scorer, options.distance, sums, index, size, control)
            for index, (size, control) in enumerate(zip(sizes, controls.rounds, strict=True))
        ]

    def score(sizes: list[int]) -> list[Round]:
        scorer.scores_of(_rows_of(draws, sizes))
        rounds = estimated(sizes)
        means = [estimate.mean for estimate in rounds]
        if not any(mean.half_width > options.tolerance and mean.fixed > allowed for mean in means):
            return rounds
        # The control variate's error counts up to one and a half times.
        controls.narrow_to(allowed / 1.5)
        return estimated(sizes)

    return grow(score, sizes, growth)


def _most_rows(summary: FeatureSummary, options: SilhouetteOptions, exact: bool) -> int:
    """Return the number of rows at which the sample stops growing."""
    if exact:
        return summary.rows
    if summary.moments is None:
        return min(options.max_sample_size, rows_for_any_spread(options.tolerance))
    return options.max_sample_size


def _first_size(summary: FeatureSummary, options: SilhouetteOptions, exact: bool) -> int:
    """Return how many rows the first round measures against all rows."""
    shape = Shape.of(summary)
    if exact:
        size = summary.rows
    elif summary.moments is None:
        # A round shuffles the table, so the first one scores as many rows as cost about that much.
        size = max(PLOTTED_ROWS, int(shape.shuffle / shape.against_rows))
    elif options.distance in _FIRST_ROUND_ALONE:
        size = _FIRST_ROUND_ALONE[options.distance]
    else:
        size = max(_MIN_FIRST_ROUND, int(_CHEAP_EXACT / shape.against_rows))
        stratified = int(ROWS_A_STRATUM * shape.clusters)
        if size < stratified <= 2 * size:
            size = stratified
    return min(size, _most_rows(summary, options, exact))


def _rows_of(draws: Draws, sizes: list[int]) -> Array:
    """Return the positions, in the first pass's sample, of the rows drawn for any clustering.

    `sizes` holds the number of rows to draw for each clustering.
    """
    drawn = [draws.for_the_mean(index, size).rows for index, size in enumerate(sizes)]
    return np.unique(np.concatenate(drawn))


def _plain_round(draws: Draws, scorer: Scorer, size: int) -> Round:
    """Estimate the mean silhouettes over rows and over clusters from `size` random rows alone."""
    draw = draws.for_the_mean(0, size)
    scores = scorer.scores_of(draw.rows)
    stands_for = draws.stands_for(draw)
    mean = plain_mean(scores.silhouette, stands_for, draw.chances)
    macro = plain_mean(scores.silhouette, stands_for / scores.sizes, draw.chances)
    return Round(Interval.of(mean), macro, len(draw.rows))


def _controlled_round(
    draws: Draws,
    scorer: Scorer,
    distance: str,
    sums: DistanceSums,
    index: int,
    size: int,
    control: Round,
) -> Round:
    """Estimate the mean silhouettes over rows and over clusters from `size` random rows.

    The estimates are corrected by how far those rows' centroid-based silhouettes are from their
    means over the table, which `control` holds. `index` is the position of the clustering.
    """
    draw = draws.for_the_mean(index, size)
    moments = draws.moments[index]
    block = draws.sample.block.take(draw.rows)
    sample = Sample(
        scorer.scores_of(draw.rows, index).silhouette,
        centroid_based(scorer.centroids, block, distance)[index],
        draws.codes[index, draw.rows],
        draws.stands_for(draw),
        draw.chances,
    )
    spreads = None if block.coded else sums.spreads[:, scorer.centroids.ranges[index]]
    means = []
    control_means = (control.mean.estimate, control.macro)
    for shares, control_mean in zip(importances(moments), control_means, strict=True):
        unseen = _unseen_variance(sample, shares, moments, spreads)
        by_cluster = draws.stratifies(index, size)
        stratified, strata = in_strata(sample, shares, moments.weights, by_cluster)
        estimate = estimate_mean(stratified, strata, control_mean, unseen)
        control_error = control_slope(stratified, strata) * control_mean.half_width
        means.append(Interval.of(estimate, control_error))
    mean, macro = means
    return Round(mean, macro.estimate, len(draw.rows))


def outlier_gaps(moments: Moments, spreads: Array) -> Array:
    """Return, for each cluster, 1 - spread / sqrt(variance), which is large if it has outliers.

    `spreads` holds the mean distances to the centroids. An outlier swells its cluster's variance
    far more than its spread. The centroid-based silhouette, which uses the variance, is then wrong
    by about this gap for the cluster's other rows.
    """
    deviations = np.sqrt(moments.variances)
    return 1 - np.divide(spreads, deviations, out=np.ones(len(spreads)), where=deviations > 0)


def _unseen_variance(
    sample: Sample, shares: Array, moments: Moments, spread_sums: Array | None
) -> float:
    """Return the variance to add to the mean silhouette for outliers that the sample may miss.

    `shares` are the clusters' weights in that mean. `spread_sums` is `DistanceSums.spreads` for
    these clusters, or None if the distance has no centroids.
    """
    weights = sample.weights * (shares / moments.weights)[sample.strata]
    weights /= weights.sum()
    one_row = float(weights**2 @ (1 - sample.chances))
    if spread_sums is None:
        # The rule of three: rows that make up 3 / n of the table may not have been drawn.
        return (2 * one_row) ** 2
    spreads, remote = spread_sums / moments.weights
    gaps = outlier_gaps(moments, spreads)
    risks = np.maximum(gaps - 2 * np.median(gaps[sample.strata]), 0) ** 2
    # A sample with half of its due share of such rows shows their variance by itself.
    missed = max(0, shares @ risks - 2 * weights @ risks[sample.strata])
    return float(missed + shares @ (remote * gaps**2)) * one_row
