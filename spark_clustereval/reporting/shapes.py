"""What the centroids and the sample say: a dominant feature, and what to split or merge."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from spark_clustereval.errors import percent
from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.silhouette.strategy import MAX_PROFILED_ON_THE_DRIVER
from spark_clustereval.features.state import FeatureState
from spark_clustereval.options import PLOTTED_ROWS
from spark_clustereval.reporting.cards import Cards, number_trait
from spark_clustereval.reporting.page import Finding, Table, clipped, shown
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import NAMED

_DOMINANT = 0.9
_LISTED = 6


def _variances(state: FeatureState) -> Array:
    sample = plot_sample(state, PLOTTED_ROWS)
    points = sample.block.points.astype(np.float64)
    centred = points - np.average(points, axis=0, weights=sample.weights)
    return np.average(centred**2, axis=0, weights=sample.weights)


def of_dominant_feature(state: FeatureState) -> Iterator[str]:
    block = plot_sample(state, PLOTTED_ROWS).block
    if state.options.scale or block.sparse or block.coded:
        return
    variances, features = _variances(state), state.table.features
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
    """Describe the cards by their centroids, if the features have names."""
    names = state.table.features.parts if state.options.has_centroids else ()
    summary = state.summary
    if not names or summary.moments is None or (state.options.cosine and not summary.raw_moments):
        return
    (moments,) = summary.raw_moments or summary.moments
    overall = np.average(moments.centroids, axis=0, weights=moments.weights)
    gaps = abs(moments.centroids - overall) / np.maximum(np.sqrt(_variances(state)), 1e-300)
    for key, centroid, gap in zip(moments.keys, moments.centroids, gaps, strict=True):
        notable = [i for i in np.argsort(-gap)[:5] if gap[i] >= 0.2]
        if key[0] == NAMED and key[1:] in cards.by_id and notable:
            title = "standardised features" if state.options.scale else "features"
            cards.add_traits(
                key[1:], title, [number_trait(names[i], centroid[i], overall[i]) for i in notable]
            )


def splits_and_merges(state: FeatureState, cards: Cards) -> tuple[list[str], list[Table]]:
    """List the widest clusters, and of the others the pairs that overlap most.

    Wide clusters overlap with everything, so they are no evidence for a merge.
    """
    if state.summary.moments is None or not 3 <= state.shape.clusters <= MAX_PROFILED_ON_THE_DRIVER:
        return [], []
    (moments,) = state.summary.moments
    moments = moments.take(
        np.flatnonzero(
            [k[0] == NAMED and w > 1 for k, w in zip(moments.keys, moments.weights, strict=True)]
        )
    )
    radii = np.sqrt(moments.variances)
    if len(radii) < 3 or not (usual := np.median(radii)):
        return [], []

    def named(index: int) -> list[str]:
        card = cards.by_id.get(moments.keys[index][1:])
        return [clipped(moments.keys[index][1:], 200), card.summary if card else ""]

    widest = [
        i for i in np.argsort(-radii)[: min(_LISTED, len(radii) // 3)] if radii[i] > 1.05 * usual
    ]
    splits = Table(
        "Candidates to split",
        "The widest clusters, which may be catch-alls. The width is the rows' root mean square "
        "distance to their centroid, as a multiple of the median cluster's. In many dimensions, "
        "all widths lie near 1. Also split a cluster whose card shows two topics.",
        [
            ["cluster", "what is in it", "size", "width"],
            *(
                [*named(i), shown(float(moments.weights[i])), f"{radii[i] / usual:.2f}"]
                for i in widest
            ),
        ],
        [0],
    )
    pairs = _closest_pairs(moments, radii, widest)
    merges = Table(
        "Candidates to merge",
        "The pairs that overlap most, apart from the widest clusters. The gap is the distance "
        "between the centroids, over the sum of the two widths. Merge a pair only if its two "
        "cards say the same.",
        [
            ["cluster", "what is in it", "other cluster", "what is in that", "gap"],
            *([*named(i), *named(j), f"{gap:.2f}"] for gap, i, j in pairs),
        ],
        [0, 2],
    )
    findings: list[str] = []

    def called(index: int) -> str:
        id_, summary = named(index)
        return f"“{clipped(id_, 40)}”" + (f" ({summary})" if (summary) else "")

    for i in widest[:1]:
        findings.append(
            Finding(
                f"Cluster {called(i)} is the widest, at {radii[i] / usual:.2f} times the median: "
                "the first to try splitting.",
                splits.title,
            )
        )
    for _, i, j in pairs[:1]:
        findings.append(
            Finding(
                f"Clusters {called(i)} and {called(j)} overlap most: the first to try merging.",
                merges.title,
            )
        )
    return findings, [_without_empty_columns(table) for table in (splits, merges)]


def _closest_pairs(
    moments: Moments, radii: Array, left_out: list[int]
) -> list[tuple[float, int, int]]:
    from scipy.spatial.distance import cdist

    gaps = cdist(moments.centroids, moments.centroids) / np.maximum(radii[:, None] + radii, 1e-300)
    gaps[np.tril_indices(len(gaps))] = gaps[left_out] = gaps[:, left_out] = np.inf
    first = zip(*np.unravel_index(np.argsort(gaps, axis=None)[:_LISTED], gaps.shape), strict=True)
    # From 1, two round clusters no longer touch.
    return [(float(gaps[i, j]), int(i), int(j)) for i, j in first if gaps[i, j] < 1]


def _without_empty_columns(table: Table) -> Table:
    kept = [
        i
        for i in range(len(table.cells[0]))
        if i in table.linked or any(row[i] for row in table.cells[1:])
    ]
    return table._replace(
        cells=[[row[i] for i in kept] for row in table.cells],
        linked=[kept.index(i) for i in table.linked],
    )
