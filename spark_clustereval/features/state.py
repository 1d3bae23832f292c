"""What the passes over the features found. Each part is computed on first use, and once."""

from __future__ import annotations

import functools
import logging
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError
from spark_clustereval.features import shuffled
from spark_clustereval.features.silhouette.sampled import SampleScorer
from spark_clustereval.features.silhouette.sql import SqlCounts, count_clusters
from spark_clustereval.features.silhouette.strategy import (
    MAX_COMPARED_CLUSTERS,
    Strategy,
    choose_strategy,
)
from spark_clustereval.features.table import FeatureTable, FirstPass
from spark_clustereval.inputs.policies import RowCounts
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.options import LabelOptions, SilhouetteOptions
from spark_clustereval.registry import DISTANCES, OF_FEATURES, SILHOUETTES
from spark_clustereval.results.cluster_sizes import ClusterSizes
from spark_clustereval.worker.geometry.dispersion import Totals, totals_of
from spark_clustereval.worker.passes.distance_sums import (
    DistanceSums,
    DistanceSumsPlan,
    sum_distances,
)
from spark_clustereval.worker.passes.first_pass import FeatureSummary

log = logging.getLogger("spark_clustereval")


class FeatureState:
    """The states of one or more clusterings of the same rows, which share their passes.

    Args:
        wanted: The metrics that will be asked for, so that a pass gathers no more than they need.
            With None, it gathers what any score or table needs.
        reused: False if only one result will be asked for, so that nothing is worth keeping.
        tagged: Whether the sampled rows carry their labels, for a plot.
    """

    def __init__(
        self,
        table: FeatureTable,
        wanted: Collection[str] | None = None,
        reused: bool = False,
        tagged: bool = False,
    ) -> None:
        self.table, self.options, self.reused, self.tagged = table, table.options, reused, tagged
        self._wanted = wanted
        self._first_pass: FirstPass | None = None

    def _wants(self, *metrics: str) -> bool:
        return self._wanted is None or any(name in self._wanted for name in metrics)

    @property
    def first_pass(self) -> FirstPass:
        closed_form = DISTANCES[self.options.distance].closed_form
        return self._first_pass or self._run_first_pass(self._wanted is None or not closed_form)

    def _run_first_pass(self, sampling: bool) -> FirstPass:
        if self.options.engine == "sql":
            raise InputError("Tables and plots of the features need engine='numpy'.")
        dispersion = self._wants(*(n for n in OF_FEATURES if n not in SILHOUETTES))
        self._first_pass = self.table.first_pass(dispersion, sampling, self.tagged)
        return self._first_pass

    @property
    def summary(self) -> FeatureSummary:
        return self.first_pass.summary

    def summary_for_table(self) -> FeatureSummary:
        """A table has no place for a note, so what makes a score undefined is an error here."""
        summary, counts, fractional = self.first_pass
        clustering = self.table.clustering
        if fractional:
            raise InputError(
                f"The silhouette counts rows, but column {clustering.weight_col!r} holds fractions."
            )
        if clustering.unclustered == "no_credit" and counts[0].unclustered:
            raise InputError("The silhouette has no meaning under unclustered='no_credit'.")
        return summary

    def summary_for_sampling(self) -> FeatureSummary:
        """Return a summary whose priority sample is fit to estimate from."""
        if not self.summary.priority_sample.block.priorities.any():
            # A closed form draws no priorities, but the clusters turned out too many for it.
            self._run_first_pass(sampling=True)
        id_col, block = self.table.clustering.id_col, self.summary.priority_sample.block
        repeats = np.count_nonzero(np.diff(block.priorities) == 0)
        if id_col and (repeats or not block.rows):
            raise InputError(
                f"Column {id_col!r} (id_col) repeats an id, or is null, in at least "
                f"{repeats + 1:,} rows. Sampling needs one id a row; correct it, or omit id_col."
            )
        return self.summary

    @cached_property
    def strategy(self) -> Strategy:
        choice = choose_strategy(self.summary, self.options, lambda: self._tallied.clusters)
        name = choice.strategy.name.lower().replace("_", " ")
        log.info("The silhouette's strategy is %r, because %s.", name, choice.reason)
        return choice.strategy

    @cached_property
    def totals(self) -> list[Totals]:
        """The clusters' sizes and sums of squares, for each clustering."""
        summary = self.summary
        if summary.moments is not None:
            return [totals_of(each) for each in summary.raw_moments or summary.moments]
        sampled_anyway = self._wants(*SILHOUETTES) and not self.first_pass.fractional
        closed_form = DISTANCES[self.options.distance].closed_form
        if sampled_anyway and not closed_form and self.strategy is Strategy.POOLED_SAMPLE:
            return [self.pooled_sample.totals]
        return [self._tallied]

    @cached_property
    def _tallied(self) -> Totals:
        return shuffled.tally(self.table)[0]

    @cached_property
    def pooled_sample(self) -> shuffled.PooledSample:
        return shuffled.sample_silhouette(self.table, self.summary_for_sampling())

    @cached_property
    def sql_counts(self) -> SqlCounts:
        return count_clusters(self.table)

    @cached_property
    def scorer(self) -> SampleScorer:
        """Runs the passes in which every task holds the centroids."""
        summary, distance = self.summary, self.options.distance
        assert summary.moments is not None
        neighbours = self._wanted is None and DISTANCES[distance].closed_form
        plan = DistanceSumsPlan(
            distance, summary.moments, summary.raw_moments, every_row=True, neighbours=neighbours
        )
        return SampleScorer(self._run_pass, plan, summary.priority_sample)

    def _run_pass(self, plan: DistanceSumsPlan) -> DistanceSums:
        table, summary = self.table, self.summary
        if summary.priority_sample.complete:
            return sum_distances([summary.priority_sample.block], plan)
        against = "the centroids" if plan.queries is None else f"{len(plan.queries):,} of them"
        with table.working(f"Comparing {summary.rows:,} rows with {against}"):
            sums = table.fold(functools.partial(sum_distances, plan=plan), DistanceSums.merged)
        if not np.array_equal(sums.rows, np.concatenate([each.rows for each in plan.moments])):
            raise table.changed()
        return sums

    def kept(self, by_cluster: DataFrame, what: str) -> DataFrame:
        """Compute a table with a row for each cluster now, if it is small and may be used again."""
        if not self.reused or self.totals[0].clusters > MAX_COMPARED_CLUSTERS:
            return by_cluster
        with self.table.working(what):
            kinds = {field.name: field.dataType for field in by_cluster.schema}
            return local_table(by_cluster.sparkSession, by_cluster.collect(), kinds)


class Clustering(NamedTuple):
    """One clustering's part of a `FeatureState`: what a score from features is a function of."""

    features: FeatureState
    position: int = 0

    @property
    def options(self) -> LabelOptions:
        return self.features.table.clusterings[self.position]

    @property
    def by_sql(self) -> bool:
        return self.features.options.engine == "sql"

    @property
    def counts(self) -> RowCounts:
        state = self.features
        return state.sql_counts.rows if self.by_sql else state.first_pass.counts[self.position]

    @property
    def fractional(self) -> bool:
        return (self.features.sql_counts if self.by_sql else self.features.first_pass).fractional

    @property
    def totals(self) -> Totals:
        return self.features.totals[self.position]

    @property
    def sizes(self) -> ClusterSizes:
        if self.by_sql:
            return self.features.sql_counts.sizes
        totals = self.totals
        return ClusterSizes(totals.clusters, totals.singletons, totals.largest, totals.weight)


def shared_states(
    df: DataFrame,
    clusterings: Sequence[LabelOptions],
    options: SilhouetteOptions,
    wanted: Collection[str],
) -> list[Clustering]:
    """Return the clusterings on one state if they can share its passes, or else on one each."""
    # Each clustering would drop other rows.
    dropping = clusterings[0].unclustered in ("drop", "no_credit")
    if len(clusterings) > 1 and not dropping and options.engine != "sql":
        state = FeatureState(FeatureTable(df, clusterings, options), wanted)
        if state.summary.moments is not None and not state.strategy.shuffles:
            return [Clustering(state, position) for position in range(len(clusterings))]
    return [
        Clustering(FeatureState(FeatureTable(df, [each], options), wanted)) for each in clusterings
    ]
