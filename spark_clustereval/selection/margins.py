"""How far apart the scores of two clusterings in a sweep may lie by chance."""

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
    """Computes, on request, how large a lead of one clustering over another may be by chance.

    The evaluations differ only in their cluster column. Their keys are the sweep's k or names.
    """

    def __init__(self, evaluations: Mapping[Key, Evaluation]) -> None:
        self._evaluations = evaluations

    def between(self, metric: str, best: Key, rival: Key, lead: float) -> float:
        """Return the half-width of the paired 95% interval of the `lead` of `best` over `rival`.

        Every score with labels gets the margin of BCubed F1, rescaled for `bcubed_f1_adjusted`. If
        `lead` exceeds an upper bound on that margin, the bound is returned, which saves a scan.
        Both silhouettes get the margin of the mean over the rows. The other scores get 0.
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
        if lead > bound:
            return bound
        return scale * query.in_a_scan()

    @computed_once
    def _labels(self, k: Key) -> Labels:
        labels = self._evaluations[k].states.labels
        if labels.options.unclustered != "drop":
            return labels
        # Each clustering drops other rows, and a sweep counts those as 0.
        return labels.of_rows(labels.matched, unclustered="no_credit")

    @cached_property
    def _influences(self) -> Influences:
        clusterings = [evaluation.states.clustering for evaluation in self._evaluations.values()]
        return silhouette_influences(
            [clustering for clustering in clusterings if clustering is not None]
        )
