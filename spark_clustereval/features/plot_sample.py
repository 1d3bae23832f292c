"""A seeded sample of rows to look at, in which small clusters stay visible."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.features.shuffled import tally
from spark_clustereval.features.silhouette.by_cluster import sample_size_by_cluster
from spark_clustereval.features.silhouette.strategy import Strategy
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.options import PLOTTED_ROWS
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.silhouette import search
from spark_clustereval.worker.passes.distance_sums import control_variates
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.rows.cluster_groups import cluster_groups


class PlotSample(NamedTuple):
    block: Block
    # The weight that each row stands for, and its position in the priority sample.
    weights: Array
    positions: Array
    # The rows that it was drawn from, and those that a policy left out before that.
    rows: int
    left_out: int
    stratified: bool

    def by_label(self) -> PlotSample:
        """Return the same rows, with their labels in the place of their clusters."""
        assert self.block.tags is not None
        keys, codes = np.unique(self.block.tags, return_inverse=True)
        return self._replace(block=self.block._replace(keys=[keys.tolist()], codes=codes[None]))


@computed_once
def plot_sample(state: FeatureState, size: int) -> PlotSample:
    summary, (counts,), _ = state.first_pass
    block, cutoff, _ = summary.priority_sample
    if summary.moments is None:
        drawn = np.flatnonzero(block.priorities < cutoff)[:size]
        threshold = min(cutoff, block.priorities[len(drawn)]) if len(drawn) < block.rows else cutoff
        chances = np.minimum(1, block.weights[drawn] * threshold)
    else:
        drawn, chances = state.scorer.draw(0, size)
    left_out = counts.rows - counts.zero_weight - summary.rows
    weights, stratified = block.weights[drawn] / chances, summary.moments is not None
    return PlotSample(
        block.take(drawn).trimmed(), weights, drawn, summary.rows, left_out, stratified
    )


def score_ahead(state: FeatureState) -> None:
    """Score the rows of the profiles and of the plot together, so that both cost one pass."""
    broadcast = (
        state.reused and state.summary.moments is not None and not state.first_pass.fractional
    )
    if broadcast and state.strategy is Strategy.CONTROL_VARIATE and state.totals[0].clusters > 1:
        size = max(PLOTTED_ROWS, sample_size_by_cluster(state))
        state.scorer.score(state.scorer.draw(0, size)[0])


@computed_once
def plotted_silhouettes(state: FeatureState, size: int) -> Array:
    """Return the silhouette of each row of `plot_sample`, against all rows."""
    sample, summary, distance = plot_sample(state, size), state.summary, state.options.distance
    if summary.moments is not None:
        scorer, drawn = state.scorer, sample.positions
        if state.strategy is Strategy.CLOSED_FORM:
            points, own = scorer.block.points[drawn], scorer.own[:, drawn]
            return control_variates(points, own, summary.moments, distance)[0][0]
        score_ahead(state)
        scorer.score(drawn)
        return scorer.exact[0, drawn]
    queries, whole = sample.block, summary.priority_sample.block
    if state.options.cosine:
        queries, whole = queries.on_unit_sphere(), whole.on_unit_sphere()
    if summary.priority_sample.complete:
        groups = ((group.moments, group.blocks()) for group in cluster_groups([whole.grouped()]))
        return search(queries, groups, distance).silhouette
    pooled = state.reused and state.strategy is Strategy.POOLED_SAMPLE
    if pooled and len(state.pooled_sample.values) >= queries.rows:
        return state.pooled_sample.values[: queries.rows]
    found = tally(state.table, queries)[1]
    assert found is not None
    return found.silhouette
