"""The order of a sweep's clusterings by each score, and which of them tie with the best."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from spark_clustereval.definitions import (
    DISCOUNTED_BY_NOISE,
    FLATTERED_BY_NOISE,
    METRICS,
    OF_INFORMATION,
    SILHOUETTES,
)
from spark_clustereval.results.comparison import ROUNDING
from spark_clustereval.results.coverage import Coverage
from spark_clustereval.results.earned_by_noise import is_near_chance_with_noise
from spark_clustereval.results.scores import Scores

INDICES = ("silhouette", "calinski_harabasz", "davies_bouldin")
ZERO_MEANS_NO_STRUCTURE = (*SILHOUETTES, "dbcv")
# These can improve with noise, and no share of the rows makes up for that.
_ONLY_WITH_EQUAL_NOISE = (*FLATTERED_BY_NOISE, "variation_of_information")
# As singletons, noise rows would also raise the mutual information.
_DISCOUNTED = (*DISCOUNTED_BY_NOISE, "mutual_info")

# A clustering goes by a number, such as its k, or by a name.
Key = Any
# Takes a metric, two clusterings and the lead of the first, and returns the largest lead that other
# rows could undo. A bound on that will do, if the lead exceeds it.
Margin = Callable[[str, Key, Key, float], float]


class Ranking:
    """Ranks clusterings of the same rows, so that none gains by calling rows noise."""

    def __init__(self, scores: Mapping[Key, Scores], unclustered: str | None) -> None:
        self.scores = dict(scores)
        self.coverage = {
            k: Coverage.of(scores_of_k, unclustered) for k, scores_of_k in scores.items()
        }
        self._drops_noise = unclustered == "drop"

    @property
    def is_named(self) -> bool:
        return isinstance(next(iter(self.scores)), str)

    @property
    def has_equal_noise(self) -> bool:
        return len({coverage.noise for coverage in self.coverage.values()}) == 1

    @property
    def near_chance_with_noise(self) -> list[Key]:
        """The clusterings that have much noise, and match the labels no better than random ones."""
        return [k for k, scores in self.scores.items() if is_near_chance_with_noise(scores)]

    def has(self, metric: str) -> bool:
        return metric in next(iter(self.scores.values()))

    def with_the_noise_of(self, k: Key) -> Ranking:
        """Return a ranking of only the clusterings that have as many noise rows as `k` has."""
        noise = self.coverage[k].noise
        alike = Ranking({}, "drop" if self._drops_noise else None)
        alike.coverage = {
            key: coverage for key, coverage in self.coverage.items() if coverage.noise == noise
        }
        alike.scores = {key: self.scores[key] for key in alike.coverage}
        return alike

    def merits(self, metric: str) -> dict[Key, float]:
        """Return the value by which a metric ranks each clustering, with noise given no credit.

        A metric that noise improves is either multiplied by the share of clustered rows, or ranks
        only the clusterings with the least noise. A clustering that cannot be ranked is NaN or is
        left out.
        """
        values = {k: scores.get(metric, math.nan) for k, scores in self.scores.items()}
        if METRICS[metric].needs == "labels" and metric not in (*OF_INFORMATION, "adjusted_rand"):
            values |= dict.fromkeys(self.near_chance_with_noise, math.nan)
        # DBCV counts the noise under every policy.
        dropped = self._drops_noise and metric != "dbcv"
        if metric in _ONLY_WITH_EQUAL_NOISE or (dropped and not METRICS[metric].larger_is_better):
            least_noise = min(coverage.noise for coverage in self.coverage.values())
            alike = {
                k: value for k, value in values.items() if self.coverage[k].noise == least_noise
            }
            return alike if len(alike) > 1 or self.has_equal_noise else {}
        if dropped or metric in _DISCOUNTED:
            return {k: value * self.coverage[k].clustered_share for k, value in values.items()}
        return values

    def in_order(self, metric: str) -> list[Key]:
        """Return the clusterings from best to worst, without the undefined or infinitely bad."""
        sign = 1 if METRICS[metric].larger_is_better else -1
        values = {k: sign * value for k, value in self.merits(metric).items()}
        ranked = (k for k, value in values.items() if value > -math.inf)
        return sorted(ranked, key=lambda k: (-values[k], k))

    def leaders(self, metric: str) -> list[Key]:
        """Return every clustering that has the metric's best value.

        The list is empty if none can be ranked, or if the clusterings differ in their noise and the
        best silhouette or DBCV is not above 0.
        """
        order = self.in_order(metric)
        if not order:
            return []
        merits = self.merits(metric)
        top = merits[order[0]]
        if top <= 0 and metric in ZERO_MEANS_NO_STRUCTURE and not self.has_equal_noise:
            # Below 0, giving up on more rows would only bring a clustering closer to the top.
            return []
        return [k for k in order if merits[k] == top]

    def best(self, metric: str) -> Key:
        """Return the clustering that is best by a metric, the smallest key of several, or None."""
        return next(iter(self.leaders(metric)), None)

    def tied(self, metric: str, margin: Margin | None, tolerance: float) -> list[Key]:
        """Return the best clustering, and then those that it does not clearly beat.

        A lead is clear if it exceeds the combined error of the two values' intervals and of
        `margin`, which gives the lead that other rows could undo. A silhouette's lead must exceed
        `tolerance` too. Each clustering is set against the best alone.
        """
        best = self.best(metric)
        if best is None:
            return []
        merits = self.merits(metric)
        least_lead = tolerance if metric in SILHOUETTES else ROUNDING

        def ties(rival: Key) -> bool:
            if merits[rival] == merits[best]:
                return True
            lead = abs(merits[best] - merits[rival])
            if lead <= least_lead:
                return True
            errors = [self._half_width(metric, best), self._half_width(metric, rival)]
            if margin is not None:
                errors.append(margin(metric, best, rival, lead))
            return lead <= math.hypot(*errors)

        return [k for k in self.in_order(metric) if ties(k)]

    def _half_width(self, metric: str, k: Key) -> float:
        low, high = self.scores[k].interval(metric) or (0, 0)
        return (high - low) / 2


def key_text(k: Key) -> str:
    return k if isinstance(k, str) else f"{k:g}"
