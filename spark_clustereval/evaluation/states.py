"""The work behind an `Evaluation`: which states it holds, and which of them answers a question."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame

from spark_clustereval.declaring import Arguments
from spark_clustereval.definitions import BREAKDOWNS, FUNCTIONS, METRICS
from spark_clustereval.descriptions.describing import described_fields
from spark_clustereval.descriptions.given_names import given_names
from spark_clustereval.evaluation.groups import Groups
from spark_clustereval.evaluation.report_section import report_section
from spark_clustereval.evaluation.requirements import (
    refuse_unused_content,
    require_breakdown,
    require_report_content,
)
from spark_clustereval.evaluation.summary import cluster_summary
from spark_clustereval.features.groups.breakdowns import feature_breakdown
from spark_clustereval.features.groups.state import GroupedFeatures
from spark_clustereval.features.groups.table import GroupedFeatureTable
from spark_clustereval.features.plan import Question
from spark_clustereval.features.scores import feature_scores
from spark_clustereval.features.state import Clustering, FeatureState
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.group_table import scores_with_groups
from spark_clustereval.inputs.groups import refuse_groups, with_group_columns
from spark_clustereval.inputs.metric_names import wanted_metrics
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.inputs.truth import Matched, check_columns
from spark_clustereval.labels.choosing import label_state
from spark_clustereval.labels.comparison import compare_runs
from spark_clustereval.labels.grouped import GroupedLabels
from spark_clustereval.labels.grouped_sets import GroupedSets
from spark_clustereval.labels.kinds import Labels, Memberships
from spark_clustereval.labels.stability import stability_of
from spark_clustereval.labels.two_runs import side_by_side
from spark_clustereval.options import (
    BreakdownOptions,
    ComparisonArguments,
    ComparisonOptions,
    ComparisonRecord,
    DescriptionArguments,
    EvaluationArguments,
    KindOptions,
    LabelOptions,
    ReportArguments,
    SilhouetteOptions,
    recordable,
)
from spark_clustereval.reporting.describer import Describer
from spark_clustereval.reporting.page import Report, Section
from spark_clustereval.reporting.rendering import render
from spark_clustereval.reporting.sections import require_plot_extra
from spark_clustereval.reporting.titles import title_of_evaluation
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.scores import Scores, with_entries
from spark_clustereval.results.stability import Stability
from spark_clustereval.spark.staging import staging_at

if TYPE_CHECKING:
    from spark_clustereval.reporting.plots import Plots


class EvaluationStates:
    """Holds what the passes over one table have found, and computes each answer from that once.

    A state is what a table reduces to. The state of the labels holds the count of each cluster and
    class, and the state of the features holds the centroids and samples. Both read the table only
    when they are first asked.

    Attributes:
        labels: The state of the labels. Without `label_col`, it counts only the clusters.
        clustering: This clustering's part of a state of the features, which a sweep's evaluations
            share. It is None without features, and with `group_col`.
        groups: The states of a table with `group_col`, and otherwise None.
        metrics: The names of the metrics that `scores` computes.
    """

    def __init__(self, df: DataFrame, options: EvaluationArguments) -> None:
        """Check the options and the columns' names, without reading any row."""
        self.df = df
        # A subclass may have further options, which a run must not record as the evaluation's.
        self.options = EvaluationArguments.of(options)
        staging = None
        if options.staging is not None:
            staging = staging_at(df.sparkSession, options.staging)
        self.labels = label_state(df, self.options, staging)
        self.label_options = self.labels.caller_options
        self.feature_options = SilhouetteOptions.of(options)
        self._has_features = options.features_col is not None
        self.metrics = wanted_metrics(options.metrics, self.label_options, self._has_features)
        self._check_columns()
        self.clustering: Clustering | None = None
        self.groups: Groups | None = None
        self._grouped_features: GroupedFeatures | None = None
        if isinstance(self.labels, GroupedLabels | GroupedSets):
            self.groups = self._new_groups(self.labels)
        elif self._has_features:
            state = FeatureState(self._new_feature_table(), Question(self.metrics))
            self.clustering = Clustering(state)
        self._sections: dict[str, Section] = {}
        self._describers: dict[str, Describer] = {}
        self._names: dict[DataFrame, dict[str, str]] = {}
        if options.metrics is None:
            # Any question may follow, so the first passes gather what tables need too.
            self.labels.expect_cells()
            self.expect_feature_tables()

    @classmethod
    def without_scores(cls, df: DataFrame, options: Arguments) -> EvaluationStates:
        """Return states that compute no metric, for a function that gives one table or plot.

        Of `options`, only those that an evaluation has are used.
        """
        return cls(df, EvaluationArguments.of(options).replace(metrics=[]))

    @property
    def features(self) -> FeatureState | None:
        """The state of the features. It is None without features, and with `group_col`."""
        return None if self.clustering is None else self.clustering.features

    @property
    def input_options(self) -> LabelOptions:
        """The options for a pass over `df` alone, which lacks the labels of a separate truth."""
        if self.options.truth is None:
            return self.label_options
        return self.label_options.replace(label_col=None)

    @property
    def scores_need_features(self) -> bool:
        """Whether the scores read the features, which give the counts if there are no labels."""
        if not self._has_features:
            return False
        return self.label_options.label_col is None or self._some_metric_needs("features")

    @property
    def scores_need_labels(self) -> bool:
        """Whether the scores read the labels' state, which gives the counts unless features do."""
        return not self.scores_need_features or self._some_metric_needs("labels")

    @property
    def reported_labels(self) -> Labels:
        """The state of the labels for a report, or of the clusters alone if no score needs it."""
        return self.labels if self.scores_need_labels else self._clusters_alone

    @computed_once
    def scores(self) -> Scores:
        """Return the wanted metrics and the counts of rows."""
        if self.groups is not None:
            return scores_with_groups(self.groups.scores(), self.groups, self.label_options)
        scores = self.labels.scores(self.metrics) if self.scores_need_labels else {}
        if self.scores_need_features and self.clustering is not None:
            # The labels' counts take precedence.
            scores = feature_scores(self.clustering, self.metrics) | scores
        return Scores(scores)

    @computed_once
    def scores_with_chance(self) -> Scores:
        """Return the scores with `silhouette_chance`, which a report judges the silhouette by."""
        name = "silhouette_chance"
        scores = self.scores()
        if self.clustering is None or "silhouette" not in scores or name in scores:
            return scores
        chance = feature_scores(self.clustering, [name])[name]
        return with_entries(scores, {name: chance})

    def breakdown(self, name: str, options: Arguments | None = None) -> DataFrame:
        """Return a table such as `per_class` as a caller sees it, with the columns of `group_col`.

        The table takes what it needs from `options`, and has its defaults for the rest.
        """
        checked = BreakdownOptions() if options is None else BreakdownOptions.of(options)
        table = self.stored_table(name, checked)
        # Rows of the input have the group's columns anyway, and a slice lies across the groups.
        if name == "per_slice" or (name in BREAKDOWNS and BREAKDOWNS[name].per_row):
            return table
        return with_group_columns(table, self.label_options)

    def stored_table(self, name: str, options: BreakdownOptions) -> DataFrame:
        """Return a table such as `per_class` as a run stores it, with a group as one `group_id`."""
        require_breakdown(name, self.options)
        if name == "per_group":
            assert self.groups is not None
            return self.groups.frame
        if name == "cluster_summary":
            return cluster_summary(self, options)
        needs = BREAKDOWNS[name].needs
        if needs == "features":
            return self._feature_breakdown(name, options)
        state = self.labels if needs == "labels" else self._clusters_alone
        if self.metrics:
            # The scan that checks the rows then serves the scores too.
            state.summarise()
        return state.breakdown(name, options)

    def prepare(self, tables: Sequence[str], report: bool) -> None:
        """Say which tables, such as `per_class`, will be asked for, and whether a report will.

        Call this before `scores`. Tables need more from a scan than scores do, so one scan can then
        serve both.
        """
        if isinstance(self.labels, Memberships):
            return
        needs = {BREAKDOWNS[name].needs for name in tables}
        if "cluster_summary" in tables:
            self.labels.keep_cells()
        # A report on groups reads only their scores.
        reads_states = (report or "cluster_summary" in tables) and self.groups is None
        if "labels" in needs:
            self.labels.keep_cells()
        elif reads_states:
            self.reported_labels.keep_cells()
        if reads_states or "features" in needs:
            self.expect_feature_tables(profiles=reads_states or "cluster_profiles" in tables)

    def expect_feature_tables(self, profiles: bool = False) -> None:
        """Make the state of the features one that can give tables and plots, not only scores.

        A first scan that has run already is reused if it gathered enough. `profiles` says that
        `cluster_profiles` will be asked for.
        """
        state = self.features
        if state is None or (state.question.allows_tables and state.has_started):
            return
        first_pass = state.first_pass_for_tables()
        table = state.table
        if len(table.clusterings) > 1:
            table = self._new_feature_table()
        # Scores that are computed need nothing of a later pass, and one pass serves all the rest.
        with_profiles = (profiles or state.question.wants_profiles) and not state.has_started
        question = Question(self.metrics, allows_tables=True, wants_profiles=with_profiles)
        self.clustering = Clustering(FeatureState(table, question, first_pass))

    @computed_once
    def stability(self, *other_runs: str) -> Stability:
        """Return how well the clusters come back in the runs that these columns hold."""
        self.labels.require_one_cluster_an_item()
        refuse_groups(self.label_options, "stability")
        columns = [self.label_options.cluster_col, *other_runs]
        return stability_of(self.df, self.label_options, columns)

    def compare(self, options: ComparisonArguments) -> Comparison:
        """Return what changed since the earlier clustering that the options name."""
        earlier = ComparisonOptions.of(options)
        self.labels.require_one_cluster_an_item()
        truth = self.options.truth
        runs = side_by_side(self.df, truth, self.label_options, self.labels.kind, earlier)
        recorded = ComparisonRecord.of(self.options, earlier)
        recorded = recorded.replace(has_baseline_table=earlier.baseline is not None)
        return compare_runs(runs, self.labels, self.metrics, recorded)

    def plots(self) -> Plots:
        """Return the object that draws this evaluation's plots. Only this imports Matplotlib."""
        from spark_clustereval.reporting.plots import Plots

        refuse_groups(self.label_options, "A plot")
        self.expect_feature_tables()
        return Plots(self.labels, self.features, self.feature_options.seed)

    def check_description(self, options: BreakdownOptions) -> None:
        """Refuse a wrong `text_col`, `cols` or `names`, before the costly passes begin."""
        if options.text_col is not None or options.cols:
            described_fields(self.df, self.label_options, options)
        self.given_names(options)

    def given_names(self, options: BreakdownOptions) -> Mapping[str, str]:
        """Return the names that the caller gave, by the clusters' ids as text."""
        if options.names is None:
            return {}
        if isinstance(options.names, Mapping):
            return self._read_names(options.names)
        # A table is read once, as a language model may give other names each time.
        if options.names not in self._names:
            self._names[options.names] = self._read_names(options.names)
        return self._names[options.names]

    def describer(self, options: BreakdownOptions) -> Describer:
        """Return what names and describes the clusters, which draws its sample only once."""
        key = repr(recordable(DescriptionArguments.of(options)))
        if key not in self._describers:
            # A report reads the features only for their silhouette.
            reads_features = not self.metrics or "silhouette" in self.metrics
            features = None
            if reads_features and self.feature_options.engine != "sql":
                features = self.features
            self._describers[key] = Describer(self.reported_labels, features, options)
        return self._describers[key]

    def section(self, options: BreakdownOptions) -> Section:
        """Return this evaluation's part of a report, which is made once for the same options."""
        require_report_content(options, self.options)
        key = repr((recordable(options), self.given_names(options)))
        if key not in self._sections:
            self._sections[key] = report_section(self, options)
        return self._sections[key]

    def report(self, options: ReportArguments) -> Report:
        """Return a page with this evaluation's section, and a list of the options in use."""
        require_plot_extra()
        refuse_unused_content(options, self.options)
        listed = recordable(self.options)
        if not self._has_features:
            for name in SilhouetteOptions.declared:
                del listed[name]
        listed.update(recordable(options))
        del listed["title"]
        title = title_of_evaluation(self.options) if options.title is None else options.title
        return render(title, [self.section(BreakdownOptions.of(options))], listed)

    def close(self) -> None:
        """Remove what was written to `staging`."""
        self.labels.close()

    def _read_names(self, names: Mapping[Any, str] | DataFrame) -> dict[str, str]:
        id_type = cluster_field(self.df, self.label_options).type
        return given_names(self.df.sparkSession, names, id_type)

    def _check_columns(self) -> None:
        if isinstance(self.labels, Memberships):
            # Looked up now, because after the join the truth's column of that name would be found.
            option = "cluster_col" if self.options.overlapping else "membership_col"
            find(self.df, self.label_options.cluster_col, option)
        else:
            check_columns(self.df, self.options.truth, self.label_options)

    def _some_metric_needs(self, source: str) -> bool:
        return any(METRICS[name].needs == source for name in self.metrics)

    def _new_feature_table(self) -> FeatureTable:
        return FeatureTable(self.df, [self.input_options], self.feature_options)

    def _new_groups(self, labels: GroupedLabels | GroupedSets) -> Groups:
        if self._has_features:
            rows = GroupedFeatureTable(self.df, self.input_options, self.feature_options)
            self._grouped_features = GroupedFeatures(rows, self.metrics, labels.staging)
        return Groups(
            labels if self.scores_need_labels else None,
            self._grouped_features if self.scores_need_features else None,
        )

    def _feature_breakdown(self, name: str, options: BreakdownOptions) -> DataFrame:
        if self._grouped_features is not None:
            return feature_breakdown(self._grouped_features, name, options)
        self.expect_feature_tables(profiles=name == "cluster_profiles")
        return FUNCTIONS[name](self.features, options)

    @cached_property
    def _clusters_alone(self) -> Labels:
        """A state of the input's rows and clusters, for the questions that need no labels."""
        if self.label_options.label_col is None:
            return self.labels
        without_labels = self.label_options.replace(label_col=None)
        return Labels(lambda: Matched(self.df, {}), without_labels, KindOptions())
