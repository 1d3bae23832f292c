"""The second pass where every task can hold all the centroids: no row is shuffled."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from spark_clustereval.intrinsic.points import PointTable
from spark_clustereval.kernels.arrays import Array
from spark_clustereval.kernels.crossing import Crossing, CrossingPlan, cluster_ranges, cross
from spark_clustereval.kernels.moments import Moments
from spark_clustereval.kernels.rounds import SampledSilhouette, run_rounds
from spark_clustereval.kernels.survey import Survey


class ClusterSums(NamedTuple):
    """For each cluster of one clustering, means over all its rows."""

    moments: Moments
    raw_moments: Moments
    proxy_means: Array
    negative_shares: Array
    spreads: Array
    sampled: SampledSilhouette | None


def second_pass(table: PointTable, survey: Survey, size: int, cap: int) -> list[ClusterSums]:
    """Score every row against the centroids, and from `size` up to `cap` rows against all rows."""
    assert survey.moments is not None
    geometry = table.geometry
    plan = CrossingPlan(geometry.distance, survey.moments, survey.raw_moments, every_row=True)
    expected_rows = np.concatenate([each.rows for each in survey.moments])

    def run_pass(plan: CrossingPlan) -> Crossing:
        if survey.reserve.complete:
            return cross([survey.reserve.block], plan)
        against = "the centroids" if plan.queries is None else f"{len(plan.queries):,} of them"
        with table.working(f"Comparing {survey.rows:,} rows with {against}"):
            crossing = table.fold(functools.partial(cross, plan=plan), Crossing.merged)
        if not np.array_equal(crossing.rows, expected_rows):
            raise table.changed()
        return crossing

    results: list[SampledSilhouette] = []
    if size:
        results, sums = run_rounds(run_pass, plan, survey.reserve, size, cap, geometry.tolerance)
    else:
        sums = run_pass(plan)
    return [
        ClusterSums(
            moments,
            (survey.raw_moments or survey.moments)[index],
            sums.proxy[span] / moments.weights,
            sums.negative[span] / moments.weights,
            sums.spread[span] / moments.weights,
            results[index] if results else None,
        )
        for index, (moments, span) in enumerate(
            zip(survey.moments, cluster_ranges(survey.moments), strict=True)
        )
    ]
