"""One evaluation: it owns the input and the options, and computes each state once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame

from spark_clustereval.definitions import BREAKDOWNS, FUNCTIONS, METRICS, WITHOUT_GROUPS
from spark_clustereval.descriptions.describing import described_fields
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.features.groups.breakdowns import feature_breakdown
from spark_clustereval.features.groups.state import GroupedFeatures
from spark_clustereval.features.groups.table import GroupedFeatureTable
from spark_clustereval.features.plan import Question
from spark_clustereval.features.scores import feature_scores
from spark_clustereval.features.state import Clustering, FeatureState, shared_states
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.groups import Groups
from spark_clustereval.inputs.columns import find, names_in
from spark_clustereval.inputs.examples import shown_columns
from spark_clustereval.inputs.group_table import scores_with_groups
from spark_clustereval.inputs.groups import refuse_groups, with_group_columns
from spark_clustereval.inputs.metric_names import wanted_metrics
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
    DescriptionArguments,
    EvaluationArguments,
    ExampleArguments,
    KindOptions,
    LabelOptions,
    MergeArguments,
    ReferenceArguments,
    ReportArguments,
    SilhouetteOptions,
    SliceArguments,
    SuspectArguments,
    recordable,
)
from spark_clustereval.reporting.groups import of_groups
from spark_clustereval.reporting.memberships import of_memberships
from spark_clustereval.reporting.page import Report, Section
from spark_clustereval.reporting.rendering import render
from spark_clustereval.reporting.sections import require_plot_extra, require_projection
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.scores import Scores, with_entries
from spark_clustereval.results.stability import Stability
from spark_clustereval.signatures import REQUIRED, public, public_with
from spark_clustereval.spark.staging import staging_at

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from spark_clustereval.reporting.plots import Plots


class Evaluation:
    """Scores, breakdowns, plots and a report of one clustering, which share their work.

    Nothing is read until you ask. What one answer computes is kept for the next, so all answers
    agree with each other, and later ones are cheap. The DataFrame is never cached.

    For a truth that is a sample of the classes, give `design`. For soft clusters, give
    `membership_col`. For sets of clusters and of labels, give `overlapping=True`. For a table of
    many separate clusterings, give `group_col`. Every table then has the group's columns too.

    With `staging`, use the evaluation in a `with` block, or call `close`. The DataFrames that it
    returns are lazy, and are then valid only inside the block.
    """

    @public
    def __init__(self, df: DataFrame, **options: Unpack[EvaluationArguments]) -> None:
        """Check the options and the columns' names, without reading any row.

        >>> ev = ce.Evaluation(df, label_col="category", features_col="embedding")
        >>> ev.scores()["bcubed_f1"]
        >>> ev.per_class().show()
        """
        self.df = df
        self.options = dict[str, Any](options)
        place = options["staging"]
        staging = None if place is None else staging_at(df.sparkSession, place)
        self.label_state = label_state(df, options, staging)
        self._label_options = self.label_state.given
        self._feature_options = SilhouetteOptions.of(options)
        self._has_features = options["features_col"] is not None
        self._wanted = wanted_metrics(options["metrics"], self._label_options, self._has_features)
        if isinstance(self.label_state, Memberships):
            # Looked up now, because after the join the truth's column of that name would be found.
            option = "cluster_col" if options["overlapping"] else "membership_col"
            find(df, self._label_options.cluster_col, option)
        else:
            check_columns(df, options["truth"], self._label_options)
        self._features: Clustering | None = None
        self._grouped_features: GroupedFeatures | None = None
        self._groups: Groups | None = None
        if isinstance(self.label_state, GroupedLabels | GroupedSets):
            self._groups = self._new_groups(self.label_state)
        elif self._has_features:
            table = FeatureTable(df, [self._of_the_input], self._feature_options)
            self._features = Clustering(FeatureState(table, Question(self._wanted)))
        self._sections: dict[str, Section] = {}
        if options["metrics"] is None:
            # Any question may follow, so the first passes gather what tables need too.
            self.label_state.expect_cells()
            self._expect_feature_tables()

    def scores(self) -> Scores:
        """Return the metrics that the columns allow, or those in `metrics`, and the row counts.

        With neither labels nor features, that is the counts and the sizes of the clusters.

        >>> ev.scores().interval("silhouette")
        """
        return self._scores

    def per_group(self) -> DataFrame:
        """Return a row for each group of `group_col`, with what `evaluate` gives on it alone.

        The columns are the group's own, `n_rows`, one for each metric, and further counts. A metric
        is null where it is undefined. Where a large group's silhouette is sampled, its 95% interval
        is in `silhouette_ci_low` and `silhouette_ci_high`, which are otherwise null. A group that
        is all noise has a silhouette of 0, and under "no_credit" a recall and an F1 of 0.

        >>> ce.Evaluation(df, label_col="category", group_col="country").per_group().show()
        """
        return self._breakdown("per_group", BreakdownOptions())

    def contingency(self) -> DataFrame:
        """Return a row for each cluster and class that share items: `cluster`, `label` and `n`.

        `n` is the count of rows, or their total weight. Rows that a policy keeps without a cluster
        or a label appear under null.

        >>> ev.contingency().show()
        """
        return self._breakdown("contingency", BreakdownOptions())

    def per_class(self) -> DataFrame:
        """Return a row for each class, with the mean BCubed values of its items.

        The columns are `label`, `size`, `precision`, `recall`, `f1`, `n_clusters`, `main_cluster`,
        `main_cluster_share`, `lost_recall` and `lost_recall_share`. Over all classes, `lost_recall`
        adds up to 1 - `bcubed_recall`, and its share adds up to 1.

        >>> ev.per_class().orderBy("lost_recall", ascending=False).show(5)
        """
        return self._breakdown("per_class", BreakdownOptions())

    def per_cluster(self) -> DataFrame:
        """Return a row for each cluster. This is the mirror image of `per_class`.

        The columns are `cluster`, `size`, `precision`, `recall`, `f1`, `n_classes`, `main_class`,
        `main_class_share`, `lost_precision` and `lost_precision_share`. The row whose cluster is
        null stands for all the rows that "singletons" or "one_cluster" kept.

        >>> ev.per_cluster().orderBy("lost_precision", ascending=False).show(5)
        """
        return self._breakdown("per_cluster", BreakdownOptions())

    @public_with({"slice_col": REQUIRED})
    def per_slice(self, **options: Unpack[SliceArguments]) -> DataFrame:
        """Return BCubed for each value of a column: `slice`, `size`, `precision`, `recall`, `f1`.

        Items keep the values that they have in the whole table, so a wrong merge across two slices
        counts against both. Null is a slice like any other.

        >>> ev.per_slice(slice_col="country").show()
        """
        return self._breakdown("per_slice", BreakdownOptions(**options))

    def per_item(self) -> DataFrame:
        """Return every input row, with its own `bcubed_precision` and `bcubed_recall`.

        Both are null for rows that a policy leaves out.

        >>> ev.per_item().where("bcubed_precision < 0.5").show()
        """
        return self._breakdown("per_item", BreakdownOptions())

    @public
    def suspect_labels(self, **options: Unpack[SuspectArguments]) -> DataFrame:
        """Return the rows whose label disagrees with an otherwise pure cluster.

        It adds `suggested_label`, which is the cluster's main class; `cluster_purity`, which is
        that class's share of the cluster's other items; and `cluster_size`.

        >>> ev.suspect_labels().show()
        """
        return self._breakdown("suspect_labels", BreakdownOptions(**options))

    @public
    def merge_candidates(self, **options: Unpack[MergeArguments]) -> DataFrame:
        """Return the pairs of clusters whose merge would raise BCubed F1 most, best first.

        The columns are `cluster_a`, `cluster_b`, `size_a`, `size_b`, `label` (a class that they
        split), and the exact `precision_change`, `recall_change` and `f1_change` of that one merge.
        The changes are those of BCubed's usual form, in which an item counts itself.

        >>> ev.merge_candidates().show(5)
        """
        return self._breakdown("merge_candidates", BreakdownOptions(**options))

    @public
    def silhouette_samples(self, **options: Unpack[ReferenceArguments]) -> DataFrame:
        """Return every input row, with its silhouette and the distances behind it.

        It adds `compactness` (a), `separation` (b), `nearest_cluster`, `silhouette`, and
        `silhouette_method`, which says whether they are exact. Noise scores 0, and rows that a
        policy leaves out get nulls.

        >>> ev.silhouette_samples().where("silhouette < 0").show()
        """
        return self._breakdown("silhouette_samples", BreakdownOptions(**options))

    @public
    def cluster_examples(self, **options: Unpack[ExampleArguments]) -> DataFrame:
        """Return a few rows of `silhouette_samples` from each cluster, to read by eye.

        It adds `example` and `example_rank`. The "typical" rows are those closest to the rest of
        their cluster, and the "worst" are those of lowest silhouette.

        >>> ev.cluster_examples().show()
        """
        return self._breakdown("cluster_examples", BreakdownOptions(**options))

    def cluster_profiles(self) -> DataFrame:
        """Return a row for each cluster: how tight it is, and how well it stands apart.

        The columns are `cluster`, `size`, `silhouette` with `ci_low` and `ci_high` (null where
        exact), `negative_share`, `nearest_cluster` (that of most rows), `spread` (the mean
        Euclidean distance to the centroid), `davies_bouldin_term`, `method` and `note`. Where the
        method is "sampled", the negative share and the nearest cluster come from the sample too.
        The singletons that `unclustered` makes have no row, and `nearest_cluster` is null where
        such rows are the nearest.

        >>> ev.cluster_profiles().orderBy("silhouette").show(5)
        """
        return self._breakdown("cluster_profiles", BreakdownOptions())

    def split_candidates(self) -> DataFrame:
        """Return the clusters that fall into two, the clearest first. It needs no labels.

        The columns are `cluster`, `size`, `gain`, `larger_share`, `smaller_share`, `method` and
        `silhouette_change`. 2-means cuts each cluster, and `gain` is the share of the whole
        clustering's sum of squares which that removes, beyond what it would if the cluster were one
        Gaussian of the same shape. A cluster is listed only if few rows lie between its halves, and
        neither a Gaussian nor its own columns explain its gain. `silhouette_change` estimates what
        this one split would do to the mean silhouette.

        >>> ev.split_candidates().show(5)
        """
        return self._breakdown("split_candidates", BreakdownOptions())

    def similar_clusters(self) -> DataFrame:
        """Return the pairs of clusters that are hard to tell apart, the hardest first.

        The columns are `cluster_a`, `cluster_b`, `size_a`, `size_b`, `overlap`, `method` and
        `silhouette_change`. Along the line between the two centroids, `overlap` is 1 for clusters
        that lie on top of each other, and about 0.19 for the halves of one Gaussian. Pairs are
        listed from 0.1. `silhouette_change` estimates what this one merge would do to the mean
        silhouette.

        >>> ev.similar_clusters().show(5)
        """
        return self._breakdown("similar_clusters", BreakdownOptions())

    def misplaced_rows(self) -> DataFrame:
        """Return the input's rows that have over half of their 10 neighbours in one other cluster.

        It adds `suggested_cluster`, that cluster's `share` of the neighbours, and
        `suggestion_method`. On a large table, `share` is among the row's neighbours in a sample of
        the clusters nearest to it, and the method says so.

        >>> ev.misplaced_rows().orderBy("share", ascending=False).show(5)
        """
        return self._breakdown("misplaced_rows", BreakdownOptions())

    @public
    def describe_clusters(self, **options: Unpack[DescriptionArguments]) -> DataFrame:
        """Return the words, the numbers and the categories that set each cluster apart.

        The columns are those of the function `describe_clusters`.

        >>> ev.describe_clusters(text_col="title").show()
        """
        return self._breakdown("describe_clusters", BreakdownOptions(**options))

    @public_with(cluster_cols="The columns of other runs of the same clustering.")
    def stability(self, *, cluster_cols: Sequence[str]) -> Stability:
        """Tell how well these clusters come back in other runs. `ce.stability` can fit those too.

        >>> ev.stability(cluster_cols=["seed2", "seed3"]).clusters.show(5)
        """
        return self._stability(*names_in(cluster_cols))

    @public
    def compare(self, **options: Unpack[ComparisonArguments]) -> Comparison:
        """Tell what changed since an earlier clustering, as `ce.compare` does.

        >>> ev.compare(baseline_col="yesterday").scores["split_rate"]
        """
        labels = self.label_state
        asked = ComparisonOptions(**options)
        labels.require_one_cluster_an_item()
        runs = side_by_side(self.df, self.options["truth"], self._label_options, labels.kind, asked)
        given = recordable(self.options | dict(options))
        given["has_baseline_table"] = asked.baseline is not None
        return compare_runs(runs, labels, self._wanted, given)

    @cached_property
    def plots(self) -> Plots:
        """The plots, such as `ev.plots.contingency()`. They need the extra `plot`."""
        from spark_clustereval.reporting.plots import Plots

        refuse_groups(self._label_options, "A plot")
        self._expect_feature_tables()
        return Plots(self.label_state, self._feature_state, self._feature_options.seed)

    @public
    def report(self, **options: Unpack[ReportArguments]) -> Report:
        """Return one HTML page that works offline, as a string. It needs the extra `plot`.

        With `text_col` or `cols`, each cluster's card says what is in it. The example rows show
        only the columns that an option names, so add others with `show_cols`.

        >>> Path("report.html").write_text(ev.report())
        """
        require_plot_extra()
        unused = () if self._has_features else SilhouetteOptions.declared
        used = {
            name: value for name, value in recordable(self.options).items() if name not in unused
        }
        section = self._section(BreakdownOptions.of(options))
        return render(options["title"], [section], used | dict(options, title=None))

    def close(self) -> None:
        """Remove what was written to `staging`.

        >>> ev.close()
        """
        self.label_state.close()

    def __enter__(self) -> Evaluation:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        # A notebook calls this, so it must start no work.
        columns = (
            self._label_options.cluster_col,
            self._label_options.label_col,
            self._feature_options.features_col,
        )
        return "Evaluation(cluster_col={!r}, label_col={!r}, features_col={!r})".format(*columns)

    # The one-call functions and `write_run` use the next four methods too.

    def _breakdown(self, name: str, options: BreakdownOptions) -> DataFrame:
        table = self._table(name, options)
        # Rows of the input have the group's columns anyway, and a slice lies across the groups.
        has_them = name == "per_slice" or (name in BREAKDOWNS and BREAKDOWNS[name].per_row)
        return table if has_them else with_group_columns(table, self._label_options)

    def _table(self, name: str, options: BreakdownOptions) -> DataFrame:
        """Return a breakdown with the group's columns, if there are any, as one `group_id`."""
        if name == "per_group":
            if self._groups is None:
                raise InputError(f"per_group needs {option_text('group_col')}.")
            return self._groups.frame
        needs = BREAKDOWNS[name].needs
        self.label_state.require_one_cluster_an_item()
        if name in WITHOUT_GROUPS:
            refuse_groups(self._label_options, name)
        if needs == "features":
            if self._grouped_features is not None:
                return feature_breakdown(self._grouped_features, name, options)
            self._expect_feature_tables(profiles=name == "cluster_profiles")
            if self._feature_state is None:
                raise InputError(f"{name} needs {option_text('features_col')}.")
            return FUNCTIONS[name](self._feature_state, options)
        if needs == "labels" and self._label_options.label_col is None:
            raise InputError(f"{name} needs {option_text('label_col')}.")
        state = self.label_state if needs == "labels" else self._clusters
        if self._wanted:
            # The scan that checks the rows then serves the scores too.
            state.summarise()
        return state.breakdown(name, options)

    def _work_ahead(self, tables: Sequence[str], report: bool) -> None:
        """Compute the larger states first, from which the scores then follow at no cost."""
        if isinstance(self.label_state, Memberships):
            return
        needs = {BREAKDOWNS[name].needs for name in tables}
        # A report on groups reads only their scores.
        report = report and self._groups is None
        if report or "labels" in needs:
            (self.label_state if "labels" in needs else self._reported_labels).keep_cells()
        if report or "features" in needs:
            self._expect_feature_tables(profiles=report or "cluster_profiles" in tables)

    def _section(self, asked: BreakdownOptions, descriptions: DataFrame | None = None) -> Section:
        """Return this evaluation's part of a report. `descriptions` may have been made already."""
        key = repr(list(asked.items()))
        if key not in self._sections:
            self._sections[key] = self._new_section(asked, descriptions)
        return self._sections[key]

    def _new_section(self, asked: BreakdownOptions, descriptions: DataFrame | None) -> Section:
        from spark_clustereval.reporting.diagnosis import Extras, diagnose

        if asked.text_col or asked.cols or asked.show_cols or asked.stability_cols:
            self.label_state.require_one_cluster_an_item()
        if self._groups is not None:
            for name in ("text_col", "cols", "stability_cols"):
                if getattr(asked, name):
                    refuse_groups(self._label_options, f"In a report, {name}")
            return of_groups(self.scores(), self._groups.frame, self._label_options)
        if isinstance(self.label_state, Memberships):
            return of_memberships(self.scores(), self.label_state)
        require_projection(asked.projection)
        labels = self._reported_labels
        describing = asked.text_col is not None or asked.cols
        if describing:
            described_fields(self.df, self._label_options, asked)
        shown_columns(labels.matched.df, labels.options, asked)
        self._work_ahead([], report=True)
        if describing and descriptions is None:
            descriptions = self._breakdown("describe_clusters", asked)
        others = names_in(asked.stability_cols)
        extras = Extras(asked, descriptions, self._stability(*others) if others else None)
        scores = self._scores_with_chance
        return diagnose(scores, labels, self._feature_state, self._feature_options.seed, extras)

    @cached_property
    def _scores_with_chance(self) -> Scores:
        """The scores, and the yardstick that a report judges their silhouette by."""
        name = "silhouette_chance"
        scores = self.scores()
        if self._features is None or "silhouette" not in scores or name in scores:
            return scores
        return with_entries(scores, {name: feature_scores(self._features, [name])[name]})

    @property
    def _of_the_input(self) -> LabelOptions:
        """The options for a pass over `df` alone, which lacks the labels of a separate truth."""
        options = self._label_options
        return options if self.options["truth"] is None else options.replace(label_col=None)

    def _new_groups(self, labels: GroupedLabels | GroupedSets) -> Groups:
        if self._has_features:
            rows = GroupedFeatureTable(self.df, self._of_the_input, self._feature_options)
            self._grouped_features = GroupedFeatures(rows, self._wanted, labels.staging)
        features = self._grouped_features if self._needs_features else None
        return Groups(labels if self._needs_labels else None, features)

    def _expect_feature_tables(self, profiles: bool = False) -> None:
        """Put the question of tables to the features, and keep the first pass if it serves."""
        state = self._feature_state
        if state is None or (state.question.allows_tables and state.has_started):
            return
        first_pass = state.first_pass_for_tables()
        table = state.table
        if len(table.clusterings) > 1:
            table = FeatureTable(self.df, [self._of_the_input], self._feature_options)
        # Scores that are computed need nothing of a later pass, and one pass serves all the rest.
        together = (profiles or state.question.wants_profiles) and not state.has_started
        question = Question(self._wanted, allows_tables=True, wants_profiles=together)
        self._features = Clustering(FeatureState(table, question, first_pass))

    @property
    def _feature_state(self) -> FeatureState | None:
        return None if self._features is None else self._features.features

    @property
    def _needs_features(self) -> bool:
        needed = any(METRICS[name].needs == "features" for name in self._wanted)
        return self._has_features and (needed or self._label_options.label_col is None)

    @property
    def _needs_labels(self) -> bool:
        """Whether the scores read the cells, which give the counts if the features do not."""
        return not self._needs_features or any(METRICS[n].needs == "labels" for n in self._wanted)

    @cached_property
    def _scores(self) -> Scores:
        if self._groups is not None:
            return scores_with_groups(self._groups.scores(), self._groups, self._label_options)
        scores = self.label_state.scores(self._wanted) if self._needs_labels else {}
        if self._needs_features and self._features is not None:
            # The labels' counts take precedence.
            scores = feature_scores(self._features, self._wanted) | scores
        return Scores(scores)

    @computed_once
    def _stability(self, *others: str) -> Stability:
        self.label_state.require_one_cluster_an_item()
        refuse_groups(self._label_options, "stability")
        return stability_of(
            self.df, self._label_options, [self._label_options.cluster_col, *others]
        )

    @cached_property
    def _clusters(self) -> Labels:
        """The input's own rows, for what needs no labels."""
        if self._label_options.label_col is None:
            return self.label_state
        rows = self._label_options.replace(label_col=None)
        return Labels(lambda: Matched(self.df, {}), rows, KindOptions())

    @property
    def _reported_labels(self) -> Labels:
        """The cells of the report. If it scores no labels, it does not check them either."""
        return self.label_state if self._needs_labels else self._clusters


def share_passes(evaluations: Sequence[Evaluation], only_scores: bool = True) -> bool:
    """Let evaluations that differ only in their cluster column do their common work once.

    They share the join of a truth. If only scores will be asked for, they also share their passes
    over the features. The result tells whether they are such evaluations.
    """
    first, *others = evaluations

    def common(each: Evaluation) -> tuple[object, ...]:
        return (
            id(each.df),
            id(each.options["truth"]),
            recordable(each.options) | {"cluster_col": None},
        )

    if any(common(each) != common(first) for each in others):
        return False
    # Gathering an item's rows keeps only its own cluster column.
    for each in () if first.options["overlapping"] else others:
        each.label_state.join = first.label_state.join
    started = any(each._feature_state and each._feature_state.has_started for each in evaluations)
    if only_scores and not started and first._needs_features and first._groups is None:
        clusterings = [each._of_the_input for each in evaluations]
        states = shared_states(first.df, clusterings, first._feature_options, first._wanted)
        for each, state in zip(evaluations, states, strict=True):
            each._features = state
    return True
