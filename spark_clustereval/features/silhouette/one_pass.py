"""The mean silhouette from the first pass alone, or the reason why that cannot keep its promise."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spark_clustereval.features.centroid_passes import float32_suffices
from spark_clustereval.features.costs import Shape, gathered_pair_seconds
from spark_clustereval.features.silhouette.centroid_based import importances
from spark_clustereval.features.silhouette.corrections import Allowance, CorrectedScores
from spark_clustereval.features.silhouette.mean_distances import SampledClusters
from spark_clustereval.features.silhouette.scorer import ROWS_A_STRATUM, Draws
from spark_clustereval.registry import DISTANCES
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.passes.distance_sums import points_for
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.sampling.intervals import (
    Estimate,
    Sample,
    estimate_mean,
    in_strata,
)

# The first round only shows how many rows are needed, unless the tolerance is wide.
_FIRST_ROUND = 512
# A round aims this far inside the tolerance. The whole sample is tried if it may come this close.
_AIM, _HOPE = 0.92, 1.4
# The driver works for at most this share of a second pass, within these seconds.
_SHARE_OF_A_PASS, _LEAST_SECONDS, _MOST_SECONDS = 0.5, 1.5, 6.0
_MAX_TERMS = 2**23


class OnePass(NamedTuple):
    mean: Estimate
    macro: Estimate
    size: int


class NeedsSecondPass(Exception):
    """Its text says why."""


class _Interval(NamedTuple):
    """Holds an estimate, with the parts of its half-width."""

    value: float
    # The first falls with the square root of the scored rows, and the second with their number.
    sampling: float
    unseen: float
    bias: float

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, math.hypot(self.sampling, self.unseen) + self.bias)


class _Scored(NamedTuple):
    values: Array
    control_variates: Array
    # What to allow for the values' own errors, in their mean under given weights.
    allowance: Callable[[Array], Allowance]


def one_pass(summary: FeatureSummary, shape: Shape, distance: str, tolerance: float) -> OnePass:
    """Score ever more rows of the priority sample, until the interval is within the tolerance."""
    assert summary.moments is not None
    draws = Draws(summary.priority_sample, summary.moments)
    available = summary.priority_sample.block.rows
    seconds = float(np.clip(_SHARE_OF_A_PASS * shape.scan, _LEAST_SECONDS, _MOST_SECONDS))
    score = _scoring(summary, shape, distance, tolerance, draws, seconds)
    size = _FIRST_ROUND
    while True:
        if 2 * size * shape.against_centroids > seconds:
            raise NeedsSecondPass("the clusters are too many for the driver to score the sample")
        drawn, chances = draws.draw(0, size)
        mean, macro = _intervals(draws, size, drawn, chances, score(drawn))
        if mean.estimate.half_width <= tolerance:
            return OnePass(mean.estimate, macro.estimate, len(drawn))
        # The first round's few rows give a rough bound on the bias.
        if mean.bias >= tolerance * (2 if size == _FIRST_ROUND else 1):
            raise NeedsSecondPass(f"its distances may be biased, by up to {mean.bias:.2g}")
        sizes = np.geomspace(size, max(size, available), 40)
        widths = _widths_at(sizes, mean, len(drawn), shape.rows)
        enough = sizes[widths <= _AIM * tolerance]
        if len(enough) and size < available:
            size = min(available, math.ceil(max(1.5 * size, enough[0])))
        elif draws.stratifies(0, available) and not draws.stratifies(0, size):
            # Strata take out the differences between clusters, which this round could not foresee.
            size = ROWS_A_STRATUM * int(shape.clusters)
        elif size < available and widths[-1] <= _HOPE * tolerance:
            size = available
        else:
            best = widths[-1] if size < available else mean.estimate.half_width
            raise NeedsSecondPass(f"its sample gives no better than about ±{best:.2g}")


def _widths_at(sizes: Array, found: _Interval, size: int, rows: int) -> Array:
    shrinking = (1 / sizes - 1 / rows).clip(0) / max(1 / size - 1 / rows, 1e-300)
    return np.hypot(found.sampling * np.sqrt(shrinking), found.unseen * shrinking) + found.bias


def _scoring(
    summary: FeatureSummary,
    shape: Shape,
    distance: str,
    tolerance: float,
    draws: Draws,
    seconds: float,
) -> Callable[[Array], _Scored]:
    float32 = float32_suffices(summary, tolerance)
    if DISTANCES[distance].closed_form:
        centroids = Centroids(draws.moments, float32)

        def exactly(rows: Array) -> _Scored:
            points = points_for(draws.sample.block.take(rows), distance)
            values = centroids.silhouettes(points, draws.own[:, rows], distance)[0]
            return _Scored(values, np.zeros(len(rows)), lambda _: Allowance(0.0, 0.0))

        return exactly
    clusters = SampledClusters(summary, float32)

    def corrected(rows: Array) -> _Scored:
        home = clusters.to_own(rows)
        pairs = clusters.candidates(rows, home)
        terms = len(pairs[1]) * clusters.window
        if terms * gathered_pair_seconds(shape.width) > seconds or terms > _MAX_TERMS:
            raise NeedsSecondPass("too many clusters are about equally near to a row")
        scores = CorrectedScores(clusters, home, clusters.measure(rows, *pairs))
        return _Scored(scores.values, clusters.control_variates(rows), scores.allowance)

    return corrected


def _intervals(
    draws: Draws,
    size: int,
    drawn: Array,
    chances: Array,
    scored: _Scored,
) -> list[_Interval]:
    """Return the mean over rows, and the mean over clusters."""
    (moments,), own, found = draws.moments, draws.own[0, drawn], []
    stands_for = draws.sample.block.weights[drawn] / chances
    sample = Sample(scored.values, scored.control_variates, own, stands_for, chances)
    for shares in importances(moments):
        part, strata = in_strata(sample, shares, moments.weights, draws.stratifies(0, size))
        value, sampling = estimate_mean(part, strata, Estimate(0.0, 0.0))
        weights = part.weights * (strata / np.bincount(part.strata, part.weights))[part.strata]
        # The rule of three: rows that make up 3 / n of the table, such as misplaced ones, may
        # not have been drawn. Their silhouettes may lie at the other end of the scale.
        unseen = 3 * (1 + abs(value)) * float(weights**2 @ (1 - chances))
        references, bias = scored.allowance(weights)
        found.append(_Interval(value, math.hypot(sampling, references), unseen, bias))
    return found
