"""Where the SSE curve bends.

Cutting structureless data finer lowers SSE as a power of k: a straight line on log-log axes. Real
clusters make the line fall steeply until each has its own centroid, and flatten after. So an
elbow's clarity is the slope into k, over the slope after it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spark_clustereval.results.coverage import Coverage
from spark_clustereval.results.scores import Scores

# Uniform noise reaches about 3, where k tiles its cube: 4 in a square, 8 in three dimensions.
CLEAR = 4.0
# One step would be flat wherever k-means found a poor optimum.
_STEPS_AFTER = 3
# In many dimensions all slopes are near zero, and their ratios are noise.
_FLAT = 0.05
# For each number of clusters, the lowest SSE and the k that gave it.
_Curve = dict[float, tuple[float, Any]]


def clarities(clusters: Sequence[float], sse: Sequence[float]) -> list[float]:
    """Return how sharply SSE bends at each of these increasing numbers of clusters.

    The first and the last cannot be a bend, and get 0.
    """
    if len(sse) < 3 or not max(sse) > 0:
        return [0.0] * len(sse)
    log_clusters = np.log(clusters)
    lowest_so_far = np.minimum.accumulate(sse)
    log_fall = -np.log(np.maximum(lowest_so_far, 1e-12 * max(sse)))
    inner = np.arange(1, len(log_clusters) - 1)
    ahead = np.minimum(inner + _STEPS_AFTER, len(log_clusters) - 1)
    slope_into = (log_fall[inner] - log_fall[inner - 1]) / (
        log_clusters[inner] - log_clusters[inner - 1]
    )
    slope_after = (log_fall[ahead] - log_fall[inner]) / (log_clusters[ahead] - log_clusters[inner])
    return [0.0, *(slope_into / (slope_after + _FLAT)).tolist(), 0.0]


def sse_curve(scores: Mapping[float, Scores], coverage: Mapping[float, Coverage]) -> _Curve:
    """Return the lowest SSE, and its k, for each number of clusters.

    It goes by the clusters that each k really gave, because a k may be any setting. Where the SSE
    of one cluster can be derived from that of two, it is added with None as its k.
    """
    curve: _Curve = {}
    sse_by_k = {k: scores[k]["sse"] for k in scores if not math.isnan(scores[k]["sse"])}
    for k in sorted(sse_by_k, key=sse_by_k.__getitem__):
        curve.setdefault(coverage[k].clusters, (sse_by_k[k], k))
    if 2 not in curve:
        return curve
    sse_of_two, k = curve[2]
    index = scores[k]["calinski_harabasz"]
    covered = coverage[k]
    covers_all_rows = covered.scored + scores[k].get("n_invalid_features", 0) == covered.rows
    if covers_all_rows and not covered.noise and math.isfinite(index):
        # The SSE of one cluster follows from the index, and lets k = 2 be an elbow.
        sse_of_one = sse_of_two * (1 + index / max(1, covered.weight - 2))
        curve.setdefault(1, (sse_of_one, None))
    return curve


def sharpest_bend(curve: _Curve) -> tuple[float | None, float]:
    """Return the k at which SSE bends most, or None if it has no bend, and the bend's clarity.

    The clarity is the slope into that k over the slope after it, on log-log axes.
    """
    if not curve:
        return None, 0.0
    counts = sorted(curve)
    points = [curve[count] for count in counts]
    clarity_by_point = clarities(counts, [sse for sse, _ in points])
    clarity = max(clarity_by_point)
    if not clarity:
        return None, clarity
    _, k = points[clarity_by_point.index(clarity)]
    return k, clarity
