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
    x = np.log(clusters)
    y = -np.log(np.maximum(np.minimum.accumulate(sse), 1e-12 * max(sse)))
    inner = np.arange(1, len(x) - 1)
    ahead = np.minimum(inner + _STEPS_AFTER, len(x) - 1)
    into = (y[inner] - y[inner - 1]) / (x[inner] - x[inner - 1])
    after = (y[ahead] - y[inner]) / (x[ahead] - x[inner])
    return [0.0, *(into / (after + _FLAT)).tolist(), 0.0]


def sse_curve(scores: Mapping[float, Scores], coverage: Mapping[float, Coverage]) -> _Curve:
    """Return the lowest SSE, and its k, for each number of clusters.

    It goes by the clusters that each k really gave, because a k may be any setting.
    """
    curve: _Curve = {}
    defined = {k: each for k, each in scores.items() if not math.isnan(each["sse"])}
    for k, each in sorted(defined.items(), key=lambda item: item[1]["sse"]):
        curve.setdefault(coverage[k].clusters, (each["sse"], k))
    sse, two = curve.get(2, (0, None))
    if two is not None:
        index = scores[two]["calinski_harabasz"]
        covered = coverage[two]
        whole = covered.scored + scores[two].get("n_invalid_features", 0) == covered.rows
        if whole and not covered.noise and math.isfinite(index):
            # The SSE of one cluster follows from the index, and lets k = 2 be an elbow.
            curve.setdefault(1, (sse * (1 + index / max(1, covered.weight - 2)), None))
    return curve


def sharpest_bend(curve: _Curve) -> tuple[float | None, float]:
    counts = sorted(curve)
    found = zip(counts, clarities(counts, [curve[n][0] for n in counts]), strict=True)
    count, clarity = max(found, key=lambda item: item[1], default=(0, 0.0))
    return curve[count][1] if clarity else None, clarity
