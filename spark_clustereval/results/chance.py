"""Whether a silhouette is better than chance."""

from __future__ import annotations

import math

from spark_clustereval.results.scores import Scores

MARGIN = 0.01


def beats_chance(scores: Scores) -> bool | None:
    """Tell whether the silhouette's low end exceeds the high end of chance by the margin.

    The answer is None where either is missing or undefined.
    """
    if any(math.isnan(scores.get(n, math.nan)) for n in ("silhouette", "silhouette_chance")):
        return None
    low, _ = scores.interval("silhouette") or (scores["silhouette"],) * 2
    _, high = scores.interval("silhouette_chance") or (scores["silhouette_chance"],) * 2
    return low > high + MARGIN
