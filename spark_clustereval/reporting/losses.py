"""How few clusters or classes hold most of the lost precision or recall."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from spark_clustereval.errors import percent
from spark_clustereval.labels.highlights import LOSING_CLASSES, LOSING_CLUSTERS
from spark_clustereval.reporting.wording import counted
from spark_clustereval.results.scores import Scores

# Up to this share of the clusters or classes are few.
FEW = 0.1
_MOST = 0.5
_NEARLY_ALL = 0.9
_ROUNDING = 1e-9


class Loss(NamedTuple):
    """The precision that the clusters lose, or the recall that the classes lose, by place."""

    score: str
    # A place is a "cluster" or a "class".
    noun: str
    # 1 less the BCubed score.
    whole: float
    n_places: int
    # The worst places and their shares of the loss, the worst first.
    ids: Sequence[str]
    shares: Sequence[float]
    # Whether places that are not listed may lose something too.
    is_cut: bool
    # With a sampled truth, only the order of the places is known.
    is_estimate: bool

    @classmethod
    def of_precision(cls, scores: Scores, clusters: Sequence[Any]) -> Loss:
        """`clusters` are the worst rows of `per_cluster`."""
        return cls(
            score="precision",
            noun="cluster",
            whole=1 - scores["bcubed_precision"],
            n_places=round(scores["n_clusters"]),
            ids=[row.cluster for row in clusters],
            shares=[row.lost_precision_share for row in clusters],
            is_cut=len(clusters) >= LOSING_CLUSTERS,
            is_estimate=scores.interval("bcubed_f1") is not None,
        )

    @classmethod
    def of_recall(cls, scores: Scores, classes: Sequence[Any]) -> Loss:
        """`classes` are the worst rows of `per_class`."""
        return cls(
            score="recall",
            noun="class",
            whole=1 - scores["bcubed_recall"],
            n_places=round(scores["n_classes"]),
            ids=[row.label for row in classes],
            shares=[row.lost_recall_share for row in classes],
            is_cut=len(classes) >= LOSING_CLASSES,
            is_estimate=scores.interval("bcubed_f1") is not None,
        )

    def holding(self, share: float) -> int | None:
        """Return how few places hold over `share` of the loss, or None if the listed do not."""
        totals = enumerate(accumulate(self.shares), 1)
        return next((count for count, total in totals if total > share + _ROUNDING), None)

    @property
    def is_thin(self) -> bool:
        """Whether it is certain that no few places hold most of the loss."""
        if self.holding(_MOST) is None and not self.is_cut:
            return False
        return not self._are_few(self._fewest_with_most())

    def concentration(self, what: str) -> str:
        """Say, without a full stop, how few places hold most of the loss, which is `what`."""
        count = self.holding(_NEARLY_ALL)
        if count is None or not self._are_few(count):
            count = self.holding(_MOST)
        places = counted(self.n_places, self.noun)
        if count is not None:
            share = percent(min(1, round(sum(self.shares[:count]), 9)))
            if self.n_places == 1:
                return f"The only {self.noun} holds {share} of {what}"
            if self._are_few(count):
                verb = "holds" if count == 1 else "hold"
                return f"Just {count:,} of the {places} {verb} {share} of {what}"
            return f"It takes {count:,} of the {places} to hold most of {what}"
        if self.is_cut:
            fewest = self._fewest_with_most()
            if fewest <= self.n_places:
                return f"It takes at least {fewest:,} of the {places} to hold most of {what}"
        return f"At least half of {what} is in rows that lack a cluster or a label"

    def _are_few(self, count: int) -> bool:
        return count <= max(1, FEW * self.n_places)

    def _fewest_with_most(self) -> int:
        """Return how many places hold most of the loss, or a lower bound beyond the listed."""
        count = self.holding(_MOST)
        if count is not None:
            return count
        # No place that is not listed holds more than the last that is.
        missing = max(0, _MOST + _ROUNDING - sum(self.shares))
        return len(self.shares) + math.floor(missing / self.shares[-1]) + 1
