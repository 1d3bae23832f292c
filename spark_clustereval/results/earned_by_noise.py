"""Whether a score with labels comes from noise, and not from the clusters.

A noise row is a pure cluster of its own, and one large cluster has a high recall. So a coin that
sends each row to one of the two reaches a BCubed F1 of up to 0.4, which beats doing nothing and
many a real model. The adjusted Rand index and AMI give that coin 0, and so expose it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from spark_clustereval.definitions import GROUP_MEAN

# Either alone can be low for a good clustering: the first after one giant merge, and the second
# where the noise is the records that have no duplicate.
ADJUSTED_FOR_CHANCE = ("adjusted_rand", "adjusted_mutual_info")
_NEAR_CHANCE = 0.05
_NOISE_THAT_MATTERS = 0.05


def is_near_chance_with_noise(scores: Mapping[str, float]) -> bool:
    """Tell whether a clustering has much noise, and matches the labels as random ones do.

    That takes at least 5% of the rows as noise, and an adjusted Rand index and an AMI below 0.05.
    """
    if scores.get("n_unclustered", 0) < _NOISE_THAT_MATTERS * scores.get("n_rows", 1):
        return False
    return all(scores.get(name, math.nan) < _NEAR_CHANCE for name in ADJUSTED_FOR_CHANCE)


def owes_its_lead_to_noise(changes: Mapping[str, float], f1_change: str) -> bool:
    """Tell whether the run with the higher F1 has more noise, and a lower adjusted Rand and AMI.

    `changes` holds a comparison's scores, and `f1_change` names the change in F1 among them.
    """
    direction = math.copysign(1, changes[f1_change])
    ending = f"{GROUP_MEAN}_change" if GROUP_MEAN in f1_change else "_change"

    def lead(metric: str) -> float:
        return direction * changes.get(metric + ending, math.nan)

    return lead("noise_share") > 0 and all(lead(name) < 0 for name in ADJUSTED_FOR_CHANCE)
