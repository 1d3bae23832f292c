"""The sampled cross-join: draw rows, score them exactly against all rows, and repeat if need be."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spark_clustereval.kernels.arrays import Array, slices
from spark_clustereval.kernels.blocks import Block
from spark_clustereval.kernels.crossing import Crossing, CrossingPlan, cluster_ranges, proxies
from spark_clustereval.kernels.intervals import Estimate, Sample, estimate_mean
from spark_clustereval.kernels.neighbours import candidates, from_means, silhouettes
from spark_clustereval.kernels.reserve import Reserve, stratified_draw

# The first round crosses about this many pairs: less would not make the pass faster.
_FIRST_ROUND_PAIRS = 1e9
_MIN_FIRST_ROUND = 512
_MAX_SUMS_A_PASS = 2**22

RunPass = Callable[[CrossingPlan], Crossing]


class SampledSilhouette(NamedTuple):
    mean: Estimate
    macro: Estimate
    sample: Sample
    nearest: Array


def first_round_size(rows: int, clusters: int) -> int:
    return max(_MIN_FIRST_ROUND, 4 * clusters, int(_FIRST_ROUND_PAIRS / rows))


def run_rounds(
    run_pass: RunPass, plan: CrossingPlan, reserve: Reserve, size: int, cap: int, tolerance: float
) -> tuple[list[SampledSilhouette], Crossing]:
    """Each clustering's estimate, from `size` rows or up to `cap`; and the sums over all rows."""
    scorer = _ExactScores(run_pass, plan, reserve.block)
    sizes = [min(size, cap)] * len(plan.moments)
    while True:
        draws = [
            stratified_draw(reserve, codes, moments.rows, wanted)
            for codes, moments, wanted in zip(scorer.own, plan.moments, sizes, strict=True)
        ]
        scorer.score(np.unique(np.concatenate([drawn for drawn, _ in draws])))
        results = [scorer.estimate(index, *draw) for index, draw in enumerate(draws)]
        larger = [
            _next_size(result, wanted, cap, tolerance)
            for result, wanted in zip(results, sizes, strict=True)
        ]
        if larger == sizes:
            assert scorer.totals is not None
            return results, scorer.totals
        sizes = larger


def _next_size(result: SampledSilhouette, size: int, cap: int, tolerance: float) -> int:
    exhausted = len(result.nearest) < size
    if exhausted or result.mean.half_width <= tolerance:
        return size
    # Overshoot: one more pass costs more than the extra rows do.
    return math.ceil(min(cap, size * max(2, 1.5 * (result.mean.half_width / tolerance) ** 2)))


class _ExactScores:
    """The exact silhouettes of the reserve's rows, each computed once, in every clustering."""

    def __init__(self, run_pass: RunPass, plan: CrossingPlan, block: Block) -> None:
        self.run_pass, self.plan = run_pass, plan
        self.block = block.on_unit_sphere() if plan.distance == "cosine" else block
        self.ranges = cluster_ranges(plan.moments)
        self.own = block.recoded([each.keys for each in plan.moments])
        self.exact = np.full(self.own.shape, np.nan)
        self.proxy = np.empty(self.own.shape)
        self.nearest = np.empty(self.own.shape, dtype=np.intp)
        self.totals: Crossing | None = None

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
        crossing = self.run_pass(
            plan._replace(every_row=self.totals is None, queries=points, needed=needed)
        )
        self.totals = self.totals or crossing
        self.proxy[:, rows] = proxies(points, own, plan.moments, plan.distance)[0]
        sums = np.where(needed, crossing.distances, np.inf)
        for index, (moments, span) in enumerate(zip(plan.moments, self.ranges, strict=True)):
            to_own, separation, nearest = from_means(
                sums[span] / moments.weights[:, None], own[index]
            )
            self.exact[index, rows] = silhouettes(to_own, separation, moments.sizes[own[index]])
            self.nearest[index, rows] = nearest

    def estimate(self, index: int, drawn: Array, chances: Array) -> SampledSilhouette:
        assert self.totals is not None
        moments = self.plan.moments[index]
        sample = Sample(
            self.exact[index, drawn],
            self.proxy[index, drawn],
            self.own[index, drawn],
            self.block.weights[drawn] / chances,
            chances,
        )
        proxy_means = self.totals.proxy[self.ranges[index]] / moments.weights
        mean, macro = (
            estimate_mean(sample, importance / importance.sum(), proxy_means)
            for importance in (moments.weights, moments.copies)
        )
        return SampledSilhouette(mean, macro, sample, self.nearest[index, drawn])
