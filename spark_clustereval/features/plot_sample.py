"""A seeded sample of rows to look at, in which small clusters stay visible."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.features.plan import Route
from spark_clustereval.features.silhouette import by_references
from spark_clustereval.features.silhouette.centroid_based import centroid_based
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import Block


class PlotSample(NamedTuple):
    """Holds the random rows that a plot shows. `stratified` says that every cluster gave some."""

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
    """Return about `size` random rows for a plot, each with the weight that it stands for."""
    summary, (counts,), _ = state.first_pass
    draws = state.draws
    draw = draws.for_a_plot(size)
    weights = draws.stands_for(draw)
    if draws.shows_every_cluster:
        # Each cluster's rows then add up to its true size.
        codes = draws.codes[0, draw.rows]
        weights *= draws.moments[0].weights[codes] / np.bincount(codes, weights)[codes]
    block = draws.sample.block.take(draw.rows).trimmed()
    left_out = counts.rows - counts.zero_weight - summary.rows
    return PlotSample(block, weights, draw.rows, summary.rows, left_out, draws.shows_every_cluster)


@computed_once
def plotted_silhouettes(state: FeatureState, size: int) -> Array:
    """Return the silhouette of each row of `plot_sample`, by the method of `cluster_profiles`."""
    sample = plot_sample(state, size)
    plan = state.plan
    if plan.clusters is Route.CENTROIDS:
        return centroid_based(state.scorer.centroids, sample.block, state.options.distance)[0]
    if plan.references is not None:
        return by_references.scored_rows(plan.references, sample.positions).values
    return state.scorer.scores_of(sample.positions).silhouette
