"""What a report says of single features: one that dominates, and those that mark a cluster."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from spark_clustereval.errors import percent
from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.state import FeatureState
from spark_clustereval.options import PLOTTED_ROWS
from spark_clustereval.reporting.cards import NOTABLE, Cards, number_trait
from spark_clustereval.reporting.page import Finding
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import NAMED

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


def add_feature_traits(cards: Cards, state: FeatureState) -> None:
    """Add to each cluster's panel the features in which its centroid is unusually high or low.

    Up to five are listed. Nothing is added unless the features have names and the distance has
    centroids.
    """
    names = state.table.features.parts if state.options.has_centroids else ()
    summary = state.summary
    if not names or summary.moments is None or (state.options.cosine and not summary.raw_moments):
        return
    (moments,) = summary.raw_moments or summary.moments
    overall = np.average(moments.centroids, axis=0, weights=moments.weights)
    gaps = abs(moments.centroids - overall) / np.maximum(np.sqrt(_variances(state)), 1e-300)
    for key, centroid, gap in zip(moments.keys, moments.centroids, gaps, strict=True):
        notable = [i for i in np.argsort(-gap)[:5] if gap[i] >= NOTABLE]
        if key[0] == NAMED and key[1:] in cards.by_id and notable:
            title = "standardised features" if state.options.scale else "features"
            cards.add_traits(
                key[1:], title, [number_trait(names[i], centroid[i], overall[i]) for i in notable]
            )
