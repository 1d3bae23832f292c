"""The sampled cross-join: draw rows, score them exactly against all rows, and repeat if need be."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spark_clustereval.features.silhouette.intervals import Estimate, Sample, estimate_mean
from spark_clustereval.worker.arrays import Array, slices
from spark_clustereval.worker.geometry.silhouette import candidates, from_means, silhouettes
from spark_clustereval.worker.passes.distance_sums import (
    DistanceSums,
    DistanceSumsPlan,
    cluster_ranges,
    control_variates,
)
from spark_clustereval.worker.sampling.priority_sample import PrioritySample, stratified_draw

# The first round compares about this many pairs: fewer would not make the pass faster.
_FIRST_ROUND_PAIRS = 1e9
_MIN_FIRST_ROUND = 512
_MAX_SUMS_A_PASS = 2**22

RunPass = Callable[[DistanceSumsPlan], DistanceSums]


class SampledSilhouette(NamedTuple):
    mean: Estimate
    macro: Estimate
    sample: Sample
    nearest: Array


def first_round_size(rows: int, clusters: int) -> int:
    return max(_MIN_FIRST_ROUND, 4 * clusters, int(_FIRST_ROUND_PAIRS / rows))


def run_rounds(
    scorer: SampleScorer, size: int, cap: int, tolerance: float
) -> list[SampledSilhouette]:
    """Return each clustering's estimate, from `size` rows or from as many more as it needs."""
    sizes = [min(size, cap)] * len(scorer.plan.moments)
    while True:
        draws = [scorer.draw(index, wanted) for index, wanted in enumerate(sizes)]
        scorer.score(np.unique(np.concatenate([drawn for drawn, _ in draws])))
        results = [scorer.estimate(index, *draw) for index, draw in enumerate(draws)]
        larger = [
            _next_size(result, wanted, cap, tolerance)
            for result, wanted in zip(results, sizes, strict=True)
        ]
        if larger == sizes:
            return results
        sizes = larger


def _next_size(result: SampledSilhouette, size: int, cap: int, tolerance: float) -> int:
    exhausted = len(result.nearest) < size
    if exhausted or result.mean.half_width <= tolerance:
        return size
    # Overshoot: one more pass costs more than the extra rows do.
    return math.ceil(min(cap, size * max(2, 1.5 * (result.mean.half_width / tolerance) ** 2)))


class SampleScorer:
    """Computes the exact silhouettes of sampled rows, each once, and the sums over all rows."""

    def __init__(self, run_pass: RunPass, plan: DistanceSumsPlan, sample: PrioritySample) -> None:
        self.run_pass, self.plan, self.sample, block = run_pass, plan, sample, sample.block
        self.block = block.on_unit_sphere() if plan.distance == "cosine" else block
        self.ranges = cluster_ranges(plan.moments)
        self.own = block.recoded([each.keys for each in plan.moments])
        self.exact = np.full(self.own.shape, np.nan)
        self.control = np.empty(self.own.shape)
        self.nearest = np.empty(self.own.shape, dtype=np.intp)
        self._totals: DistanceSums | None = None

    @property
    def totals(self) -> DistanceSums:
        """Return the sums over all rows, which the first pass to score a sample also gathers."""
        self._totals = self._totals or self.run_pass(self.plan)
        return self._totals

    def cluster_means(self, sums: Array, index: int) -> Array:
        """Turn one of the totals into a mean for each cluster of one clustering."""
        return sums[self.ranges[index]] / self.plan.moments[index].weights

    def draw(self, index: int, size: int) -> tuple[Array, Array]:
        return stratified_draw(self.sample, self.own[index], self.plan.moments[index].rows, size)

    def score(self, rows: Array) -> None:
        rows = rows[np.isnan(self.exact[0, rows])]
        for part in slices(len(rows), _MAX_SUMS_A_PASS // self.ranges[-1].stop):
            self._score_in_one_pass(rows[part])

    def _score_in_one_pass(self, rows: Array) -> None:
        plan, points, own = self.plan, self.block.points[rows], self.own[:, rows]
        unbounded = np.full(len(rows), np.inf)
        needed = np.concatenate(
            [
                candidates(moments, points, codes, plan.distance, unbounded)
                for moments, codes in zip(plan.moments, own, strict=True)
            ]
        )
        distance_sums = self.run_pass(
            plan._replace(every_row=self._totals is None, queries=points, needed=needed)
        )
        self._totals = self._totals or distance_sums
        self.control[:, rows] = control_variates(points, own, plan.moments, plan.distance)[0]
        sums = np.where(needed, distance_sums.distances, np.inf)
        for index, (moments, span) in enumerate(zip(plan.moments, self.ranges, strict=True)):
            to_own, separation, nearest = from_means(
                sums[span] / moments.weights[:, None], own[index]
            )
            self.exact[index, rows] = silhouettes(to_own, separation, moments.sizes[own[index]])
            self.nearest[index, rows] = nearest

    def estimate(self, index: int, drawn: Array, chances: Array) -> SampledSilhouette:
        moments = self.plan.moments[index]
        sample = Sample(
            self.exact[index, drawn],
            self.control[index, drawn],
            self.own[index, drawn],
            self.block.weights[drawn] / chances,
            chances,
        )
        control_means = self.cluster_means(self.totals.control, index)
        mean, macro = (
            estimate_mean(sample, importance / importance.sum(), control_means)
            for importance in (moments.weights, moments.copies)
        )
        return SampledSilhouette(mean, macro, sample, self.nearest[index, drawn])
