"""One evaluation: it owns the input and the options, and computes each state once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, TypeVar

from pyspark.sql import DataFrame

from spark_clustereval.descriptions.table import described_fields
from spark_clustereval.documentation import documented, documented_with
from spark_clustereval.errors import InputError
from spark_clustereval.features.plot_sample import score_ahead
from spark_clustereval.features.scores import feature_scores
from spark_clustereval.features.state import Clustering, FeatureState, shared_states
from spark_clustereval.features.table import FeatureTable, OnlyNoise
from spark_clustereval.inputs.columns import has_column, id_field, names_in, weight_column
from spark_clustereval.inputs.examples import shown_columns
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.policies import ItemColumns
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.inputs.staging import Staging, staging_at
from spark_clustereval.inputs.truth import Matched, match_truth, require_truth_options
from spark_clustereval.labels import breakdowns  # noqa: F401
from spark_clustereval.labels.scores import label_scores
from spark_clustereval.labels.stability import stability_of
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import (
    DEFAULT_SAMPLE_SIZE,
    BreakdownOptions,
    Distance,
    Engine,
    FeaturesCol,
    IdCol,
    InvalidFeatures,
    LabelOptions,
    LabelSpelling,
    Method,
    NoiseLabel,
    Projection,
    Scale,
    SilhouetteOptions,
    Unclustered,
    Unlabelled,
    wanted_metrics,
)
from spark_clustereval.registry import BREAKDOWNS, FUNCTIONS, METRICS
from spark_clustereval.reporting.page import Report, Section
from spark_clustereval.reporting.rendering import render
from spark_clustereval.reporting.sections import require_plot_extra, require_projection
from spark_clustereval.results.stability import Stability
from spark_clustereval.scores import Scores

if TYPE_CHECKING:
    from spark_clustereval.reporting.plots import Plots

Self = TypeVar("Self", bound="Evaluation")


class Evaluation:
    """Scores, breakdowns, plots and a report of one clustering, which share their work.

    Nothing is read until you ask. What one answer computes is kept for the next, so all answers
    agree with each other, and later ones are cheap. The DataFrame is never cached.

    With `staging`, use the evaluation in a `with` block, or call `close`. The DataFrames that it
    returns are lazy, and are then valid only inside the block.
    """

    # Whether more questions may follow, so that the states are worth keeping.
    _reused = True

    @documented
    def __init__(
        self,
        df: DataFrame,
        *,
        cluster_col: str = "prediction",
        label_col: str | None = None,
        features_col: FeaturesCol | None = None,
        metrics: Sequence[str] | None = None,
        truth: DataFrame | None = None,
        id_col: IdCol | None = None,
        truth_id_col: IdCol | None = None,
        weight_col: str | None = None,
        noise_label: NoiseLabel = None,
        unclustered: Unclustered | None = None,
        unlabelled: Unlabelled = "error",
        missing_label: NoiseLabel = None,
        label_spelling: LabelSpelling = "error",
        min_class_size: float = 1,
        beta: float = 1.0,
        include_self: bool = True,
        distance: Distance = "euclidean",
        method: Method = "auto",
        tolerance: float = 0.002,
        max_sample_size: int = DEFAULT_SAMPLE_SIZE,
        seed: int = 0,
        invalid_features: InvalidFeatures = "error",
        scale: Scale = None,
        engine: Engine = "numpy",
        progress: bool = True,
        staging: str | PathLike[str] | None = None,
    ) -> None:
        """Check the options and the columns' names, without reading any row.

        >>> ev = ce.Evaluation(df, label_col="category", features_col="embedding")
        >>> ev.scores()["bcubed_f1"]
        >>> ev.per_class().show()
        """
        self._df, self._metrics = df, metrics
        self._options = LabelOptions(
            cluster_col=cluster_col,
            label_col=label_col,
            id_col=id_col,
            truth_id_col=truth_id_col,
            weight_col=weight_col,
            noise_label=noise_label,
            unclustered=unclustered,
            unlabelled=unlabelled,
            missing_label=missing_label,
            label_spelling=label_spelling,
            min_class_size=min_class_size,
            beta=beta,
            include_self=include_self,
        )
        self._silhouette = SilhouetteOptions(
            features_col=features_col,
            distance=distance,
            method=method,
            tolerance=tolerance,
            max_sample_size=max_sample_size,
            seed=seed,
            invalid_features=invalid_features,
            scale=scale,
            engine=engine,
            progress=progress,
        )
        self._wanted = wanted_metrics(metrics, self._options, features_col is not None)
        check_columns(df, truth, self._options)
        self._table = (
            None if features_col is None else FeatureTable(df, [self._options], self._silhouette)
        )
        self._tagged = self._reused and label_col is not None and truth is None
        self._sections: dict[str, Section] = {}
        place = self._staging_at(staging)
        self._labels = LabelState(lambda: self._match(truth), self._options, place, self._reused)

    def scores(self) -> Scores:
        """Return the metrics that the columns allow, or those in `metrics`, and the row counts.

        With neither labels nor features, that is the counts and the sizes of the clusters.

        >>> ev.scores().interval("silhouette")
        """
        return self._scores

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

    @documented
    def per_slice(self, *, slice_col: str) -> DataFrame:
        """Return BCubed for each value of a column: `slice`, `size`, `precision`, `recall`, `f1`.

        Items keep the values that they have in the whole table, so a wrong merge across two slices
        counts against both. Null is a slice like any other.

        >>> ev.per_slice(slice_col="country").show()
        """
        return self._breakdown("per_slice", BreakdownOptions(slice_col=slice_col))

    def per_item(self) -> DataFrame:
        """Return every input row, with its own `bcubed_precision` and `bcubed_recall`.

        Both are null for rows that a policy leaves out.

        >>> ev.per_item().where("bcubed_precision < 0.5").show()
        """
        return self._breakdown("per_item", BreakdownOptions())

    @documented
    def suspect_labels(self, *, min_purity: float = 0.9) -> DataFrame:
        """Return the rows whose label disagrees with an otherwise pure cluster.

        It adds `suggested_label`, which is the cluster's main class; `cluster_purity`, which is
        that class's share of the cluster's other items; and `cluster_size`.

        >>> ev.suspect_labels().show()
        """
        return self._breakdown("suspect_labels", BreakdownOptions(min_purity=min_purity))

    @documented
    def merge_candidates(self, *, limit: int = 1000, clusters_per_class: int = 20) -> DataFrame:
        """Return the pairs of clusters whose merge would raise BCubed F1 most, best first.

        The columns are `cluster_a`, `cluster_b`, `size_a`, `size_b`, `label` (a class that they
        split), and the exact `precision_change`, `recall_change` and `f1_change` of that one merge.
        The changes are those of BCubed's usual form, in which an item counts itself.

        >>> ev.merge_candidates().show(5)
        """
        return self._breakdown(
            "merge_candidates", BreakdownOptions(limit=limit, clusters_per_class=clusters_per_class)
        )

    @documented
    def silhouette_samples(self, *, reference_size: int = 512) -> DataFrame:
        """Return every input row, with its silhouette and the distances behind it.

        It adds `compactness` (a), `separation` (b), `nearest_cluster`, `silhouette`, and
        `silhouette_method`, which says whether they are exact. Noise scores 0, and rows that a
        policy leaves out get nulls.

        >>> ev.silhouette_samples().where("silhouette < 0").show()
        """
        return self._breakdown(
            "silhouette_samples", BreakdownOptions(reference_size=reference_size)
        )

    @documented
    def cluster_examples(self, *, examples: int = 3, reference_size: int = 512) -> DataFrame:
        """Return a few rows of `silhouette_samples` from each cluster, to read by eye.

        It adds `example` and `example_rank`. The "typical" rows are those closest to the rest of
        their cluster, and the "worst" are those of lowest silhouette.

        >>> ev.cluster_examples().show()
        """
        return self._breakdown(
            "cluster_examples", BreakdownOptions(examples=examples, reference_size=reference_size)
        )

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

    @documented
    def describe_clusters(
        self,
        *,
        text_col: str | None = None,
        cols: Sequence[str] | None = None,
        top: int = 10,
        min_count: int = 5,
    ) -> DataFrame:
        """Return the words, the numbers and the categories that set each cluster apart.

        The columns are those of the function `describe_clusters`.

        >>> ev.describe_clusters(text_col="title").show()
        """
        options = BreakdownOptions(text_col=text_col, cols=cols, top=top, min_count=min_count)
        return self._breakdown("describe_clusters", options)

    @documented_with(cluster_cols="The columns of other runs of the same clustering.")
    def stability(self, *, cluster_cols: Sequence[str]) -> Stability:
        """Tell how well these clusters come back in other runs. `ce.stability` can fit those too.

        >>> ev.stability(cluster_cols=["seed2", "seed3"]).clusters.show(5)
        """
        return self._stability(*names_in(cluster_cols))

    @cached_property
    def plots(self) -> Plots:
        """The plots, such as `ev.plots.contingency()`. They need the extra `plot`."""
        from spark_clustereval.reporting.plots import Plots

        return Plots(self._labels, self._features, self._silhouette.seed)

    @documented
    def report(
        self,
        *,
        title: str = "Clustering report",
        text_col: str | None = None,
        cols: Sequence[str] | None = None,
        show_cols: Sequence[str] | None = None,
        stability_cols: Sequence[str] | None = None,
        projection: Projection = "pca",
    ) -> Report:
        """Return one HTML page that works offline, as a string. It needs the extra `plot`.

        With `text_col` or `cols`, each cluster's card says what is in it. The example rows show
        only the columns that an option names, so add others with `show_cols`.

        >>> Path("report.html").write_text(ev.report())
        """
        require_plot_extra()
        used = dict(self._options.items()) | {"metrics": self._metrics}
        if self._table is not None:
            used |= dict(self._silhouette.items())
        asked = BreakdownOptions(
            text_col=text_col,
            cols=cols,
            show_cols=show_cols,
            stability_cols=stability_cols,
            projection=projection,
        )
        used |= {"text_col": text_col, "cols": cols, "show_cols": show_cols}
        used["stability_cols"] = stability_cols
        return render(title, [self._section(asked)], used)

    def close(self) -> None:
        """Remove what was written to `staging`.

        >>> ev.close()
        """
        self._labels.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        # A notebook calls this, so it must start no work.
        columns = self._options.cluster_col, self._options.label_col, self._silhouette.features_col
        return "Evaluation(cluster_col={!r}, label_col={!r}, features_col={!r})".format(*columns)

    def _staging_at(self, place: str | PathLike[str] | None) -> Staging | None:
        return None if place is None else staging_at(self._df.sparkSession, place)

    def _match(self, truth: DataFrame | None) -> Matched:
        return match_truth(self._df, truth, self._options)

    @cached_property
    def _features(self) -> FeatureState | None:
        if self._table is None:
            return None
        return FeatureState(self._table, None, self._reused, self._tagged)

    @cached_property
    def _scores(self) -> Scores:
        features = self._features
        if self._table is not None and not self._reused:
            features = FeatureState(self._table, self._wanted)
        return _combined(
            self._labels, None if features is None else Clustering(features), self._wanted
        )

    def _breakdown(self, name: str, options: BreakdownOptions) -> DataFrame:
        if BREAKDOWNS[name].needs == "clusters":
            return FUNCTIONS[name](self._clusters, options)
        if BREAKDOWNS[name].needs == "labels":
            if self._options.label_col is None:
                raise InputError(f"{name} needs label_col.")
            return FUNCTIONS[name](self._labels, options)
        if self._features is None:
            raise InputError(f"{name} needs features_col.")
        return FUNCTIONS[name](self._features, options)

    @computed_once
    def _stability(self, *others: str) -> Stability:
        return stability_of(self._df, self._options, [self._options.cluster_col, *others])

    def _section(self, asked: BreakdownOptions) -> Section:
        from spark_clustereval.reporting.diagnosis import Extras, diagnose

        key = repr(
            (
                asked.text_col,
                asked.cols,
                asked.show_cols,
                asked.stability_cols,
                asked.projection,
                asked.top,
                asked.min_count,
            )
        )
        if key not in self._sections:
            require_projection(asked.projection)
            describing = asked.text_col is not None or bool(asked.cols)
            if describing:
                described_fields(self._df, self._options, asked)
            shown_columns(self._reported_labels.matched.df, self._reported_labels.options, asked)
            self._work_ahead()
            extras = Extras(
                asked,
                self._breakdown("describe_clusters", asked) if describing else None,
                self._stability(*names_in(asked.stability_cols)) if asked.stability_cols else None,
            )
            states = self._reported_labels, self._features
            self._sections[key] = diagnose(self.scores(), *states, self._silhouette.seed, extras)
        return self._sections[key]

    @cached_property
    def _clusters(self) -> LabelState:
        """The input's own rows, for what needs no labels."""
        if self._options.label_col is None:
            return self._labels
        return LabelState(
            lambda: Matched(self._df, {}),
            replace(self._options, label_col=None),
            reused=self._reused,
        )

    @cached_property
    def _reported_labels(self) -> LabelState:
        """The cells of the report. If it scores no labels, it does not check them either."""
        by_labels, _ = _sources(self._options, self._table is not None, self._wanted)
        return self._labels if by_labels else self._clusters

    def _work_ahead(self) -> None:
        """Compute the larger states first, from which the scores then follow at no cost."""
        self._reported_labels.cells  # noqa: B018
        numpy = self._silhouette.engine == "numpy"
        if self._features is not None and numpy and "silhouette" in self._wanted:
            with suppress(OnlyNoise):
                score_ahead(self._features)


class OneResult(Evaluation):
    """What a public function builds. It keeps nothing, and gathers only what its result needs."""

    _reused = False


def check_columns(df: DataFrame, truth: DataFrame | None, options: LabelOptions) -> None:
    """Look the columns up at once, so that a misspelt one does not wait for a long pass."""
    cluster_field(df, options)
    if truth is None:
        ItemColumns.of(df, options)
        return
    require_truth_options(truth, options)
    for name in names_in(options.id_col):
        id_field(df, name, "id_col")
    if options.weight_col is not None and not has_column(truth, options.weight_col):
        weight_column(df, options.weight_col)


def score_each(
    df: DataFrame,
    clusterings: Sequence[LabelOptions],
    silhouette: SilhouetteOptions,
    metrics: Sequence[str] | None,
    join: Callable[[], Matched],
) -> list[Scores]:
    """Score several clusterings of the same rows, which share their passes over the features."""
    has_features = silhouette.features_col is not None
    wanted = wanted_metrics(metrics, clusterings[0], has_features)
    for options in clusterings:
        cluster_field(df, options)
    _, by_features = _sources(clusterings[0], has_features, wanted)
    features = shared_states(df, clusterings, silhouette, wanted) if by_features else None
    join = functools.cache(join)
    return [
        _combined(LabelState(join, options), features[position] if features else None, wanted)
        for position, options in enumerate(clusterings)
    ]


def _sources(
    options: LabelOptions, has_features: bool, wanted: Collection[str]
) -> tuple[bool, bool]:
    """Tell whether the wanted metrics need the cells, and whether they need the features."""
    needs = {METRICS[name].needs for name in wanted}
    by_features = has_features and ("features" in needs or options.label_col is None)
    return "labels" in needs or not by_features, by_features


def _combined(labels: LabelState, features: Clustering | None, wanted: Collection[str]) -> Scores:
    """Read only the states that the wanted metrics need. The labels' counts take precedence."""
    if features is None:
        return Scores(label_scores(labels, wanted))
    by_labels, by_features = _sources(features.options, True, wanted)
    scores = label_scores(labels, wanted) if by_labels else {}
    return Scores((feature_scores(features, wanted) if by_features else {}) | scores)
