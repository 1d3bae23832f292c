"""Whether a silhouette is better than chance."""

from __future__ import annotations

import math

from spark_clustereval.results.scores import Scores, bounds_of

MARGIN = 0.01


def beats_chance(scores: Scores) -> bool | None:
    """Tell whether the silhouette is more than `MARGIN` above that of rows without groups.

    The low end of the silhouette's interval is compared with the high end of the interval of
    `silhouette_chance`. The answer is None if either score is missing or undefined.
    """
    if any(math.isnan(scores.get(name, math.nan)) for name in ("silhouette", "silhouette_chance")):
        return None
    silhouette_low, _ = bounds_of(scores, "silhouette")
    _, chance_high = bounds_of(scores, "silhouette_chance")
    return silhouette_low > chance_high + MARGIN
