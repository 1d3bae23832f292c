"""Scores without labels as the user gets them: with method, interval, note and counts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.frames.policies import RowCounts, Rows
from spark_clustereval.intrinsic.options import Geometry
from spark_clustereval.kernels.intervals import Estimate
from spark_clustereval.scores import FRACTIONAL, NO_CREDIT, Score, cautioned, undefined

SILHOUETTES = ("silhouette", "silhouette_macro")
DISPERSION = ("davies_bouldin", "calinski_harabasz", "sse")


class Shape(NamedTuple):
    clusters: float
    # Weights: of the items that are alone, of the largest cluster, and of all.
    singletons: float
    largest: float
    weight: float


def exact_scores(values: Sequence[float], geometry: Geometry) -> dict[str, Score]:
    method = f"exact, {geometry.distance}"
    return {name: Score(v, method=method) for name, v in zip(SILHOUETTES, values, strict=True)}


def estimated_scores(
    mean: Estimate, macro: Estimate, size: int, rows: int, geometry: Geometry
) -> dict[str, Score]:
    if size == rows:
        return exact_scores([mean.value, macro.value], geometry)
    note = f"sampled {size:,} of {rows:,} rows"
    notes = [note, note]
    if mean.half_width > geometry.tolerance:
        limit = "max_sample_size" if size >= geometry.max_sample_size else "the sample's memory"
        notes[0] += f"; {limit} stopped it at ±{mean.half_width:.2g}, short of the tolerance"
    method = f"sampled, {geometry.distance}"
    scores = (with_interval(e, method, text) for e, text in zip((mean, macro), notes, strict=True))
    return dict(zip(SILHOUETTES, scores, strict=True)) | {"n_sampled": Score(size)}


def with_interval(estimate: Estimate, method: str, note: str) -> Score:
    value, half_width = estimate
    low, value, high = np.clip([value - half_width, value, value + half_width], -1, 1).tolist()
    return Score(value, (low, high), method, note)


def degenerate(shape: Shape) -> Score | None:
    if shape.clusters < 2:
        return undefined("there is only one cluster")
    if shape.singletons == shape.weight:
        return undefined("every item is alone in its cluster")
    return None


def completed(
    found: dict[str, Score],
    shape: Shape,
    rows: Rows,
    counts: RowCounts,
    fractional: bool,
    geometry: Geometry,
) -> dict[str, Score]:
    scores = found | {
        "n_clusters": Score(shape.clusters),
        "largest_cluster_size": Score(shape.largest),
        "largest_cluster_share": Score(min(1.0, shape.largest / shape.weight)),
        "singleton_share": Score(shape.singletons / shape.weight),
    }
    why = degenerate(shape)
    if why is not None:
        scores |= dict.fromkeys((*SILHOUETTES, "davies_bouldin", "calinski_harabasz"), why)
    if fractional:
        scores |= dict.fromkeys((*SILHOUETTES, "calinski_harabasz", "singleton_share"), FRACTIONAL)
    if rows.unclustered == "no_credit" and counts.unclustered:
        scores |= dict.fromkeys((*SILHOUETTES, *DISPERSION), NO_CREDIT)
    if rows.weight_col is not None:
        scores["total_weight"] = Score(shape.weight)
    if geometry.invalid_features == "drop":
        scores["n_invalid_features"] = Score(counts.invalid_features)
    return cautioned(scores, rows.cautions(counts)) | rows.count_scores(counts)
