"""What the passes over the features found. Each part is computed on first use, and once."""

from __future__ import annotations

import functools
import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.features import shuffled
from spark_clustereval.features.centroid_passes import CentroidPasses, float32_suffices
from spark_clustereval.features.costs import Shape
from spark_clustereval.features.silhouette.sampled import TwoPhaseSampler
from spark_clustereval.features.silhouette.scorer import SampleScorer
from spark_clustereval.features.silhouette.sql import SqlCounts, count_clusters
from spark_clustereval.features.silhouette.strategy import (
    MAX_COMPARED_CLUSTERS,
    MAX_PROFILED_ON_THE_DRIVER,
    MAX_TABLE_CLUSTERS,
    Choice,
    Strategy,
    choose_strategy,
    may_take_one_pass,
)
from spark_clustereval.features.table import FeatureTable, FirstPass, OnlyNoise
from spark_clustereval.inputs.policies import RowCounts
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.options import LabelOptions, SilhouetteOptions
from spark_clustereval.registry import DISTANCES, OF_CENTROIDS, SILHOUETTES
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
        for_tables: Whether the passes also gather what the tables and plots need.
    """

    def __init__(
        self, table: FeatureTable, wanted: Collection[str] = (), for_tables: bool = False
    ) -> None:
        self.table, self.options = table, table.options
        self._wanted, self._for_tables = wanted, for_tables
        # Whether the sampled rows carry their labels, for a plot.
        self.tagged = for_tables and table.clustering.label_col is not None
        self._first_pass: FirstPass | None = None

    def _wants(self, *metrics: str) -> bool:
        return self._for_tables or any(name in self._wanted for name in metrics)

    @property
    def has_started(self) -> bool:
        return self._first_pass is not None

    @property
    def serves_tables(self) -> bool:
        """Whether tables can build on this state. They need a sample, and distances in float64."""
        if self._for_tables or not self.has_started:
            return self._for_tables
        sampled = not DISTANCES[self.options.distance].closed_form
        rounded = float32_suffices(self.summary, self.options.tolerance)
        single = len(self.table.clusterings) == 1
        return sampled and single and not rounded and not self._in_one_pass

    @property
    def _in_one_pass(self) -> bool:
        """Whether the silhouette is wanted, and nothing that takes a second pass anyway."""
        single = len(self.table.clusterings) == 1
        alone = single and self._wants(*SILHOUETTES) and not self._wants("davies_bouldin")
        return alone and may_take_one_pass(self.options)

    @property
    def scores_anything(self) -> bool:
        return bool(self._wanted)

    @property
    def first_pass(self) -> FirstPass:
        closed_form = DISTANCES[self.options.distance].closed_form
        sampling = not closed_form or self._in_one_pass or self._wants("silhouette_chance")
        return self._first_pass or self._run_first_pass(sampling)

    def _run_first_pass(self, sampling: bool) -> FirstPass:
        if self.options.engine == "sql":
            raise InputError(
                f"Tables and plots of the features need {option_text('engine', 'numpy')}."
            )
        dispersion = self._wants(*OF_CENTROIDS)
        self._first_pass = self.table.first_pass(
            dispersion, sampling, self.tagged, self._in_one_pass
        )
        return self._first_pass

    @property
    def summary(self) -> FeatureSummary:
        return self.first_pass.summary

    def summary_for_table(self) -> FeatureSummary:
        """A table has no place for a note, so what makes a score undefined is an error here."""
        summary, _, fractional = self.first_pass
        clustering = self.table.clustering
        if fractional:
            raise InputError(
                f"The silhouette counts rows, but column {clustering.weight_col!r} holds fractions."
            )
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
                f"Column {id_col!r} ({option_text('id_col')}) repeats an id, or is null, in at "
                f"least {repeats + 1:,} rows. Sampling needs one id a row; correct it, or omit "
                f"{option_text('id_col')}."
            )
        return self.summary

    @property
    def strategy(self) -> Strategy:
        return self.choice.strategy

    @cached_property
    def choice(self) -> Choice:
        summary, alone = self.summary, self._in_one_pass
        if alone and not summary.priority_sample.complete:
            self.summary_for_sampling()
        choice = choose_strategy(summary, self.options, lambda: self._tallied.clusters, alone)
        name = choice.strategy.name.lower().replace("_", " ")
        log.info("The silhouette's strategy is %r, because %s.", name, choice.reason)
        return choice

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
    def shape(self) -> Shape:
        return Shape.of(self.summary)

    @cached_property
    def passes(self) -> CentroidPasses:
        summary, options = self.summary, self.options
        assert summary.moments is not None
        # A table calls a small cluster exact if all its rows were scored, so only scores round.
        float32 = not self._for_tables and float32_suffices(summary, options.tolerance)
        neighbours = self._for_tables and self.shape.clusters <= MAX_PROFILED_ON_THE_DRIVER
        plan = DistanceSumsPlan(
            options.distance,
            summary.moments,
            summary.raw_moments,
            float32,
            neighbours=neighbours and DISTANCES[options.distance].closed_form,
        )
        passes = CentroidPasses(self._run_pass, plan)
        if self._wants("davies_bouldin") and self.shape.clusters <= MAX_COMPARED_CLUSTERS:
            passes.expect(spreads=True)
        return passes

    @cached_property
    def scorer(self) -> SampleScorer:
        sample = self.summary.priority_sample
        may_shuffle = len(self.table.clusterings) == 1 and not sample.complete
        by_shuffle = functools.partial(shuffled.neighbours, self.table) if may_shuffle else None
        return SampleScorer(self.passes, sample, by_shuffle)

    @cached_property
    def sampler(self) -> TwoPhaseSampler:
        exact = self.strategy.exact
        cap = self.summary.rows if exact else self.options.max_sample_size
        if not exact:
            self.summary_for_sampling()
        return TwoPhaseSampler(self.scorer, self.shape, cap, self.options.tolerance)

    def _run_pass(self, plan: DistanceSumsPlan) -> DistanceSums:
        table, summary, shape = self.table, self.summary, self.shape
        if summary.priority_sample.complete and plan.rates is None:
            return sum_distances([summary.priority_sample.block], plan)
        queries = 0 if plan.queries is None else plan.queries.shape[0]
        work = queries * shape.against_rows + plan.every_row * shape.rows * shape.against_centroids
        against = f"{queries:,} of them" if queries else "the centroids"
        rows = table.rows(drawing=plan.rates is not None)
        if plan.rates is not None and not plan.needs_every_row:
            rows = table.drawn(rows, float(plan.rates.max()))
        if tasks := shape.fewer_tasks(work):
            rows = rows.repartition(tasks)
        with table.working(f"Comparing {summary.rows:,} rows with {against}"):
            summarise = functools.partial(sum_distances, plan=plan)
            sums = table.fold(rows, summarise, DistanceSums.merged)
        expected = np.concatenate([each.rows for each in plan.moments])
        if not (sums.rows == expected if plan.needs_every_row else sums.rows <= expected).all():
            raise table.changed()
        return sums

    @cached_property
    def cluster_count(self) -> float:
        """The number of cluster keys. It takes a scan of the cluster column if no pass knows it."""
        if self.summary.clusters is not None:
            return self.summary.clusters
        if "_tallied" in vars(self) or "pooled_sample" in vars(self):
            return self.totals[0].clusters
        return self.table.count_clusters()

    def require_tables_in_reach(self, name: str) -> None:
        """Refuse a table whose cost, which grows with rows times clusters, would be a surprise."""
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
        """Compute a table with a row for each cluster now, if it is small."""
        if self.totals[0].clusters > MAX_COMPARED_CLUSTERS:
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
    """Return the clusterings on one state if they can share its passes, or else on one each."""
    if len(clusterings) > 1 and options.engine != "sql":
        state = FeatureState(FeatureTable(df, clusterings, options), wanted)
        with suppress(OnlyNoise):
            # Each clustering would leave out other rows.
            leaves_out = state.first_pass.counts[0].unclustered_weight > 0
            if not leaves_out and state.summary.moments is not None and not state.strategy.shuffles:
                return [Clustering(state, position) for position in range(len(clusterings))]
    return [
        Clustering(FeatureState(FeatureTable(df, [each], options), wanted)) for each in clusterings
    ]
