"""The paired margins between the clusterings of a sweep."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from spark_clustereval.evaluation import Evaluation
from spark_clustereval.features.silhouette.margins import silhouette_influences
from spark_clustereval.labels.margins import margin_between
from spark_clustereval.registry import METRICS, SILHOUETTES
from spark_clustereval.results.sweep_ranking import Key
from spark_clustereval.worker.sampling.influences import Influences


class Margins:
    """Finds the margins of evaluations that differ only in their cluster column, on request."""

    def __init__(self, evaluations: Mapping[Key, Evaluation]) -> None:
        self._evaluations = evaluations

    def between(self, metric: str, best: Key, rival: Key) -> float:
        """Return the half-width of the paired 95% interval of the best clustering's lead.

        Any score with labels takes that of BCubed F1, and either silhouette that of the mean over
        the rows. The other scores have none.
        """
        if metric in SILHOUETTES:
            keys = list(self._evaluations)
            return self._influences.margin(keys.index(best), keys.index(rival))
        if METRICS[metric].needs != "labels":
            return 0.0
        leader = self._evaluations[best]
        margin = margin_between(leader.label_state, self._evaluations[rival].label_state)
        if metric == "bcubed_f1_adjusted":
            return margin / (1 - leader.scores()["bcubed_f1_trivial"])
        return margin

    @cached_property
    def _influences(self) -> Influences:
        clusterings = (each._features for each in self._evaluations.values())
        return silhouette_influences([each for each in clusterings if each is not None])
