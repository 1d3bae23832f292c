"""What a report says of a single feature that dominates the distances."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from spark_clustereval.errors import percent
from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.state import FeatureState
from spark_clustereval.options import PLOTTED_ROWS
from spark_clustereval.reporting.page import Finding
from spark_clustereval.worker.arrays import Array

_DOMINANT = 0.9


def _variances(state: FeatureState) -> Array:
    """Return each feature's weighted variance in the plotted sample."""
    sample = plot_sample(state, PLOTTED_ROWS)
    points = sample.block.points.astype(np.float64)
    centred = points - np.average(points, axis=0, weights=sample.weights)
    return np.average(centred**2, axis=0, weights=sample.weights)


def of_dominant_feature(state: FeatureState) -> Iterator[str]:
    """Yield a warning if one unscaled feature has nearly all of the variance."""
    block = plot_sample(state, PLOTTED_ROWS).block
    if state.options.scale or block.sparse or block.coded:
        return
    variances = _variances(state)
    features = state.table.features
    if len(variances) > 1 and variances.max() > _DOMINANT * variances.sum():
        top = int(variances.argmax())
        name = features.parts[top] if features.parts else f"{features.name}[{top}]"
        yield Finding(
            f"The feature “{name}” dominates the distances: it has "
            f"{percent(variances[top] / variances.sum())} of the variance, so the others hardly "
            "count. Unless you mean that, cluster on "
            "standardised features, and score with scale='standard'.",
            f"Rows by {state.table.clustering.cluster_col}",
        )
