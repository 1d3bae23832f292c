"""What the passes over the features found. Each part is computed on first use, and once."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame

from spark_clustereval.definitions import DISTANCES, OF_CENTROIDS, SILHOUETTES
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.features import shuffled
from spark_clustereval.features.draws import Draws
from spark_clustereval.features.limits import MAX_COMPARED_CLUSTERS, MAX_TABLE_CLUSTERS
from spark_clustereval.features.plan import Plan, Question, Route, choose_plan, is_small
from spark_clustereval.features.precision import float32_suffices
from spark_clustereval.features.silhouette.scorer import Gathered, Scorer
from spark_clustereval.features.silhouette.sql import SqlCounts, count_clusters
from spark_clustereval.features.table import FeatureTable, FirstPass, OnlyNoise
from spark_clustereval.inputs.policies import RowCounts
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.options import LabelOptions, SilhouetteOptions
from spark_clustereval.results.cluster_sizes import ClusterSizes
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.dispersion import Totals, totals_of
from spark_clustereval.worker.geometry.silhouette import Neighbours
from spark_clustereval.worker.passes.distance_sums import DistanceSums, DistanceSumsPlan
from spark_clustereval.worker.passes.first_pass import FeatureSummary

log = logging.getLogger("spark_clustereval")


class FeatureState:
    """Runs and remembers the passes over the features, for one or more clusterings of a table.

    `question` says which scores and tables will be asked for, and cannot change. It decides what
    the first pass gathers. The plan for the later passes is made from the two.

    `first_pass`, if given, is the result of an earlier state's first pass, and is used in place of
    a new one.
    """

    def __init__(
        self, table: FeatureTable, question: Question, first_pass: FirstPass | None = None
    ) -> None:
        self.table = table
        self.options = table.options
        self.question = question
        self._first_pass = first_pass

    @property
    def has_started(self) -> bool:
        """Whether the first pass has run."""
        return self._first_pass is not None

    def first_pass_for_tables(self) -> FirstPass | None:
        """Return the first pass's result if it exists and has all that tables need, or None."""
        has_dispersion = self._gathers_dispersion or not self.options.cosine
        if has_dispersion and len(self.table.clusterings) == 1:
            return self._first_pass
        return None

    @property
    def _gathers_dispersion(self) -> bool:
        return self.question.allows_tables or self.question.wants(*OF_CENTROIDS)

    @property
    def scores_anything(self) -> bool:
        return bool(self.question.metrics)

    @property
    def first_pass(self) -> FirstPass:
        """The result of the first pass, which runs on first use."""
        if self.options.engine == "sql":
            raise InputError(
                f"Tables and plots of the features need {option_text('engine', 'numpy')}."
            )
        if self._first_pass is None:
            tagged = self.question.allows_tables
            self._first_pass = self.table.first_pass(self._gathers_dispersion, tagged)
        return self._first_pass

    @property
    def summary(self) -> FeatureSummary:
        return self.first_pass.summary

    @property
    def tagged(self) -> bool:
        """Whether the sampled rows carry their labels, for a plot."""
        return self.summary.priority_sample.block.tags is not None

    @property
    def is_small(self) -> bool:
        """Whether the driver holds all rows, and they are few enough to compare all pairs."""
        return is_small(self.summary, self.options)

    def summary_for_table(self) -> FeatureSummary:
        """Return the first pass's summary, or raise if weights are fractions.

        A score would be undefined with a note, but a table has no place for a note.
        """
        summary, _, fractional = self.first_pass
        clustering = self.table.clustering
        if fractional:
            raise InputError(
                f"The silhouette counts rows, but column {clustering.weight_col!r} holds fractions."
            )
        return summary

    def summary_for_sampling(self) -> FeatureSummary:
        """Return the first pass's summary, or raise if repeated or null ids spoil its sample."""
        id_col = self.table.clustering.id_col
        block = self.summary.priority_sample.block
        repeats = np.count_nonzero(np.diff(block.priorities) == 0)
        if id_col and (repeats or not block.rows):
            raise InputError(
                f"Column {id_col!r} ({option_text('id_col')}) repeats an id, or is null, in at "
                f"least {repeats + 1:,} rows. Sampling needs one id a row; correct it, or omit "
                f"{option_text('id_col')}."
            )
        return self.summary

    @cached_property
    def draws(self) -> Draws:
        return Draws(self.summary)

    @cached_property
    def plan(self) -> Plan:
        """How the silhouettes are computed, and what the later passes gather."""
        question = self.question
        if self.first_pass.fractional:
            # The silhouette is undefined then, so no pass should work for it.
            question = Question(set(question.metrics) - set(SILHOUETTES))
        plan = choose_plan(
            self.summary,
            self.draws,
            self.options,
            question,
            lambda: self._tallied.clusters,
            self.summary_for_sampling,
        )
        if question.wants(*SILHOUETTES):
            log.info("The silhouette's route is %r, because %s.", plan.mean.value, plan.reason)
        return plan

    @cached_property
    def scorer(self) -> Scorer:
        summary = self.summary
        float32 = float32_suffices(summary, self.options.tolerance)
        plan = DistanceSumsPlan(
            self.options.distance,
            summary.moments or [],
            summary.raw_moments,
            rounds_estimates=float32,
            # A table calls a small cluster exact if all its rows were scored, so only scores round.
            rounds_queries=float32 and not self.question.allows_tables,
        )
        return Scorer(self.table, summary, plan)

    @cached_property
    def pass_for_scores(self) -> Gathered:
        """What the second pass gathered for the wanted scores."""
        return self.scorer.run(self.plan.for_scores)

    @cached_property
    def sums_for_profiles(self) -> DistanceSums:
        """The sums over all rows for the clusters' profiles. They need the centroids."""
        is_shared = self.plan.for_profiles is self.plan.for_scores
        gathered = self.pass_for_scores if is_shared else self.scorer.run(self.plan.for_profiles)
        assert gathered.sums is not None
        return gathered.sums

    def scores_for_profiles(self, rows: Array) -> Neighbours:
        """Return the scores, against all rows, of the rows at these positions in the sample.

        The pass for the profiles runs first, because it scores such rows on its way.
        """
        _ = self.sums_for_profiles
        return self.scorer.scores_of(rows)

    @cached_property
    def totals(self) -> list[Totals]:
        """The clusters' sizes and sums of squares, for each clustering."""
        summary = self.summary
        if summary.moments is not None:
            return [totals_of(moments) for moments in summary.raw_moments or summary.moments]
        # A closed form is planned by the number of clusters, which the totals give.
        if DISTANCES[self.options.distance].closed_form:
            return [self._tallied]
        return [self.pass_for_scores.totals or self._tallied]

    @cached_property
    def _tallied(self) -> Totals:
        """The clusters' totals from a shuffle, for when the centroids were too many to keep."""
        totals, _ = shuffled.tally(self.table)
        return totals

    @cached_property
    def sql_counts(self) -> SqlCounts:
        return count_clusters(self.table)

    @cached_property
    def cluster_count(self) -> float:
        """The number of cluster keys. If they were too many to keep, it scans their column.

        A cluster key is a cluster's id as text, behind a mark of its kind. Rows without a cluster
        have keys too: see `FeatureColumns.key`.
        """
        return self.summary.clusters or self.table.count_clusters()

    def require_tables_in_reach(self, name: str) -> None:
        """Raise if there are over `MAX_TABLE_CLUSTERS` clusters, unless the method is "exact".

        `name` is the table that was asked for. Its cost grows with rows times clusters.
        """
        if self.options.method == "exact" or self.summary.rows <= MAX_TABLE_CLUSTERS:
            return
        if self.cluster_count > MAX_TABLE_CLUSTERS:
            raise InputError(
                f"{name} compares the rows with every cluster, and column "
                f"{self.table.clustering.cluster_col!r} has {self.cluster_count:,.0f} clusters, "
                f"where the limit is {MAX_TABLE_CLUSTERS:,}. Evaluate one block or slice of the "
                f"table at a time, or set {option_text('method', 'exact')} to run it however long "
                "it takes. The mean silhouette and the report have no such limit."
            )

    def kept(self, by_cluster: DataFrame, what: str) -> DataFrame:
        """Compute a table that has a row for each cluster, and return a copy held on the driver.

        With over `MAX_COMPARED_CLUSTERS` clusters, the table is returned uncomputed. `what` names
        the work in the progress report.
        """
        if self.totals[0].clusters > MAX_COMPARED_CLUSTERS:
            return by_cluster
        with self.table.working(what):
            kinds = {field.name: field.dataType for field in by_cluster.schema}
            return local_table(by_cluster.sparkSession, by_cluster.collect(), kinds)


class Clustering(NamedTuple):
    """Points to one clustering of a `FeatureState`. Each score from features takes one."""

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
        if self.by_sql:
            return state.sql_counts.rows
        return state.first_pass.counts[self.position]

    @property
    def fractional(self) -> bool:
        """Whether any weight is not a whole number."""
        if self.by_sql:
            return self.features.sql_counts.fractional
        return self.features.first_pass.fractional

    @property
    def totals(self) -> Totals:
        return self.features.totals[self.position]

    @property
    def sizes(self) -> ClusterSizes:
        noise = self.counts.unclustered_weight if self.options.unclustered is None else 0.0
        if self.by_sql:
            return self.features.sql_counts.sizes._replace(noise=noise)
        totals = self.totals
        return ClusterSizes(
            totals.clusters, totals.singletons, totals.largest, totals.weight, noise
        )


def shared_states(
    df: DataFrame,
    clusterings: Sequence[LabelOptions],
    options: SilhouetteOptions,
    wanted: Collection[str],
) -> list[Clustering]:
    """Return a `Clustering` for each of `clusterings`, on one `FeatureState` if that is possible.

    One state scores them all in the same passes. Each gets a separate state under engine="sql", or
    if rows without a cluster are left out, the centroids are too many, or every row must be
    shuffled. Deciding this may run a first pass.
    """
    question = Question(wanted)
    if len(clusterings) > 1 and options.engine != "sql":
        state = FeatureState(FeatureTable(df, clusterings, options), question)
        with suppress(OnlyNoise):
            # Each clustering would leave out other rows.
            leaves_out = state.first_pass.counts[0].unclustered_weight > 0
            has_moments = state.summary.moments is not None
            if not leaves_out and has_moments and state.plan.mean is not Route.CROSS_JOIN:
                return [Clustering(state, position) for position in range(len(clusterings))]
    return [
        Clustering(FeatureState(FeatureTable(df, [clustering], options), question))
        for clustering in clusterings
    ]
