"""The paired margins between the clusterings of a sweep."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from spark_clustereval.definitions import METRICS, SILHOUETTES
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.features.silhouette.margins import silhouette_influences
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.labels.kinds import Labels
from spark_clustereval.labels.margins import MarginQuery
from spark_clustereval.results.sweep_ranking import Key
from spark_clustereval.worker.sampling.influences import Influences


class Margins:
    """Finds the margins of evaluations that differ only in their cluster column, on request."""

    def __init__(self, evaluations: Mapping[Key, Evaluation]) -> None:
        self._evaluations = evaluations

    def between(self, metric: str, best: Key, rival: Key, lead: float) -> float:
        """Return the half-width of the paired 95% interval of the best clustering's lead.

        Any score with labels takes that of BCubed F1, and either silhouette that of the mean over
        the rows. The other scores have none. A lead beyond any possible margin costs no scan.
        """
        if metric in SILHOUETTES:
            keys = list(self._evaluations)
            return self._influences.margin(keys.index(best), keys.index(rival))
        if METRICS[metric].needs != "labels":
            return 0.0
        scale = 1.0
        if metric == "bcubed_f1_adjusted":
            scale /= 1 - self._evaluations[best].scores()["bcubed_f1_trivial"]
        query = MarginQuery(self._labels(best), self._labels(rival))
        bound = scale * query.bound()
        return bound if lead > bound else scale * query.in_a_scan()

    @computed_once
    def _labels(self, k: Key) -> Labels:
        labels = self._evaluations[k].label_state
        if labels.options.unclustered != "drop":
            return labels
        # Each clustering drops other rows, and a sweep counts those as 0.
        return labels.of_rows(labels.matched, unclustered="no_credit")

    @cached_property
    def _influences(self) -> Influences:
        clusterings = (each._features for each in self._evaluations.values())
        return silhouette_influences([each for each in clusterings if each is not None])
