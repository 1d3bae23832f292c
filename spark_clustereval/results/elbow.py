"""Where the SSE curve bends.

Cutting structureless data finer lowers SSE as a power of k: a straight line on log-log axes. Real
clusters make the line fall steeply until each has its own centroid, and flatten after. So an
elbow's clarity is the slope into k, over the slope after it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

# Uniform noise reaches about 3, where k tiles its cube: 4 in a square, 8 in three dimensions.
CLEAR = 4.0
# One step would be flat wherever k-means found a poor optimum.
_STEPS_AFTER = 3
# In many dimensions all slopes are near zero, and their ratios are noise.
_FLAT = 0.05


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
