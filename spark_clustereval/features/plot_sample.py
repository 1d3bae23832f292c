"""A seeded sample of rows to look at, in which small clusters stay visible."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.features.shuffled import neighbours
from spark_clustereval.features.silhouette.by_cluster import on_the_driver, sample_by_cluster
from spark_clustereval.features.silhouette.sampled import first_round_size
from spark_clustereval.features.silhouette.strategy import MAX_PROFILED_ON_THE_DRIVER, Strategy
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.options import PLOTTED_ROWS
from spark_clustereval.registry import DISTANCES
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.silhouette import search
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.rows.cluster_groups import cluster_groups
from spark_clustereval.worker.sampling.priority_sample import pooled_draw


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
    sample = summary.priority_sample
    few = summary.moments is not None and state.shape.clusters <= MAX_PROFILED_ON_THE_DRIVER
    stratified = few and sample.holds_every_cluster
    drawn, chances = (
        state.scorer.stratified_draw(0, size) if stratified else pooled_draw(sample, size)
    )
    block, left_out = sample.block, counts.rows - counts.zero_weight - summary.rows
    weights = block.weights[drawn] / chances
    if stratified:
        # Each cluster's rows then add up to its true size.
        own = state.scorer.own[0, drawn]
        weights *= state.scorer.moments[0].weights[own] / np.bincount(own, weights)[own]
    return PlotSample(
        block.take(drawn).trimmed(), weights, drawn, summary.rows, left_out, stratified
    )


def score_ahead(state: FeatureState) -> None:
    """Score the rows of the mean, the profiles and the plot together, in one pass."""
    broadcast = (
        state.scores_anything
        and state.summary.moments is not None
        and not state.first_pass.fractional
    )
    if broadcast and state.strategy is Strategy.CONTROL_VARIATE and state.totals[0].clusters > 1:
        rows = [
            state.sampler.begin(first_round_size(state.shape, state.options.distance)),
            plot_sample(state, PLOTTED_ROWS).positions,
            *([sample_by_cluster(state)[0]] if on_the_driver(state) else []),
        ]
        state.scorer.score(np.unique(np.concatenate(rows)))


@computed_once
def plotted_silhouettes(state: FeatureState, size: int) -> Array:
    """Return the silhouette of each row of `plot_sample`, against all rows."""
    sample, summary, distance = plot_sample(state, size), state.summary, state.options.distance
    if summary.moments is not None:
        scorer, drawn = state.scorer, sample.positions
        if DISTANCES[distance].closed_form:
            return scorer.centroid_based(drawn)[0]
        score_ahead(state)
        scorer.score(drawn)
        return scorer.exact[0, drawn]
    queries, whole = sample.block, summary.priority_sample.block
    if summary.priority_sample.complete:
        if state.options.cosine:
            queries, whole = queries.on_unit_sphere(), whole.on_unit_sphere()
        groups = ((group.moments, group.blocks()) for group in cluster_groups([whole.grouped()]))
        return search(queries, groups, distance).silhouette
    pooled = state.scores_anything and state.strategy is Strategy.POOLED_SAMPLE
    if pooled and len(state.pooled_sample.values) >= queries.rows:
        return state.pooled_sample.values[: queries.rows]
    return neighbours(state.table, queries).silhouette
