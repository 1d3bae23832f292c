"""One sample of rows that serves several clusterings, to tell if their silhouettes differ."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spark_clustereval.features.plan import Question
from spark_clustereval.features.state import Clustering, FeatureState
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.worker.rows.blocks import POOLED, positions
from spark_clustereval.worker.sampling.influences import (
    MAX_ROWS,
    NOISE,
    Influences,
    all_distances,
    influences_of,
)
from spark_clustereval.worker.sampling.priority_sample import pooled_draw


def silhouette_influences(clusterings: Sequence[Clustering]) -> Influences:
    """Return how far each of some random rows moves the mean silhouette of each clustering.

    The clusterings must be of the same rows. One sample serves them all, so the result gives a
    paired interval for the difference of two silhouettes.
    """
    state = _holding_all(clusterings)
    sample = state.summary_for_sampling().priority_sample
    drawn, chances = pooled_draw(sample, MAX_ROWS)
    block = sample.block.take(drawn)
    codes = block.codes
    if clusterings[0].features.table.leaves_out_unclustered:
        noise = np.array([positions([POOLED], keys) for keys in block.keys])
        codes = np.where(codes == noise, NOISE, codes)
    distances = all_distances(block, state.options.distance)
    return influences_of(distances, codes, block.weights, chances)


def _holding_all(clusterings: Sequence[Clustering]) -> FeatureState:
    """Return the `FeatureState` that the clusterings share, or else a new one that holds them all.

    Either state samples by the same random numbers, so the interval for the difference of two
    clusterings does not depend on the other clusterings.
    """
    first = clusterings[0].features
    if len(first.table.clusterings) == len(clusterings):
        return first
    columns = [clustering.options for clustering in clusterings]
    if first.table.leaves_out_unclustered:
        # A row that is noise in one clustering has a cluster in another, and so must be drawn.
        columns = [clustering.replace(unclustered="one_cluster") for clustering in columns]
    # The scores have refused invalid features, except in rows that every clustering left out.
    options = first.options.replace(invalid_features="drop")
    return FeatureState(FeatureTable(first.table.df, columns, options), Question())
