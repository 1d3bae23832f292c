"""The one-call functions. Each builds an `Evaluation` and asks it one question."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from pyspark.sql import DataFrame

from spark_clustereval.declaring import declared_in
from spark_clustereval.definitions import BCUBED, OF_DOING_NOTHING, SILHOUETTES
from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.inputs.columns import has_column, quoted, same_column
from spark_clustereval.inputs.metric_names import default_metrics
from spark_clustereval.inputs.truth import match_truth
from spark_clustereval.labels.choosing import KIND_OPTIONS
from spark_clustereval.options import (
    OPTIONS,
    BreakdownOptions,
    ComparisonArguments,
    ComparisonOptions,
    DescriptionArguments,
    DesignArguments,
    EvaluationArguments,
    ExampleArguments,
    FeatureArguments,
    IdCol,
    LabelArguments,
    LabelOptions,
    MembershipArguments,
    MergeArguments,
    MetricArguments,
    OverlapArguments,
    ReferenceArguments,
    ReportArguments,
    RowArguments,
    SliceArguments,
    SuspectArguments,
)
from spark_clustereval.reporting.page import Report
from spark_clustereval.reporting.rendering import render
from spark_clustereval.reporting.sections import SECTIONS, require_plot_extra, section_of
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.scores import Scores
from spark_clustereval.results.stability import Stability
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.signatures import REQUIRED, public, public_with

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Labelled(LabelArguments, DesignArguments): ...


class _Slices(_Labelled, SliceArguments): ...


class _Suspects(_Labelled, SuspectArguments): ...


class _Merges(LabelArguments, MergeArguments): ...


class _Soft(LabelArguments, MembershipArguments): ...


class _Compared(_Labelled, ComparisonArguments): ...


class _Features(RowArguments, FeatureArguments): ...


class _References(_Features, ReferenceArguments): ...


class _Examples(_Features, ExampleArguments): ...


class _Descriptions(RowArguments, DescriptionArguments): ...


class _Grouped(LabelArguments, FeatureArguments, MetricArguments, OverlapArguments): ...


class _Reported(EvaluationArguments, ReportArguments): ...


_with_labels = public_with({"label_col": "label"})
_with_features = public_with({"features_col": "features"})
_OF_EVALUATION = declared_in(EvaluationArguments)


def evaluation_of(df: DataFrame, options: Mapping[str, Any], **fixed: Any) -> Evaluation:
    """Build an evaluation from those of a function's options that concern it."""
    return Evaluation(df, **{n: v for n, v in options.items() if n in _OF_EVALUATION} | fixed)


def _table(name: str, df: DataFrame, options: Mapping[str, Any]) -> DataFrame:
    return evaluation_of(df, options, metrics=[])._breakdown(name, BreakdownOptions.of(options))


def _not_for(kind: str) -> set[str]:
    return _OF_EVALUATION.keys() - KIND_OPTIONS[kind]


@public_with(without=["staging"])
def evaluate(df: DataFrame, **options: Unpack[EvaluationArguments]) -> Scores:
    """Return every metric that the given columns allow, and the counts of rows.

    Give `label_col`, `features_col` or both. With neither, the result has the counts and the sizes
    of the clusters. To go on to breakdowns, plots or a report, `Evaluation` is faster.

    >>> scores = ce.evaluate(df, label_col="category", features_col="embedding")
    >>> scores["bcubed_f1"], scores.interval("silhouette")
    """
    if options["metrics"] is None and not any(map(options.get, KIND_OPTIONS)):
        # With the metrics named, the passes gather nothing for tables.
        has_features = options["features_col"] is not None
        options["metrics"] = list(default_metrics(LabelOptions.of(options), has_features))
    return Evaluation(df, **options).scores()


@_with_labels
def bcubed(df: DataFrame, **options: Unpack[LabelArguments]) -> Scores:
    """Return BCubed precision, recall and F1 (Bagga and Baldwin, 1998), by item and by class.

    An item's precision is the share of its cluster that has its label. Its recall is the share of
    its class that is in its cluster. All lie between 0 and 1, and identical partitions score 1.

    >>> ce.bcubed(df, label_col="category")["bcubed_recall"]
    """
    metrics = [name for name in BCUBED if name != "bcubed_fbeta" or options["beta"] != 1]
    metrics += OF_DOING_NOTHING
    return Evaluation(df, metrics=metrics, **options).scores()


@_with_features
def silhouette(df: DataFrame, **options: Unpack[_Features]) -> Scores:
    """Return the mean silhouette (Rousseeuw, 1987), over items and over clusters.

    An item scores (b - a) / max(a, b), between -1 and 1. Here a is its mean distance to the rest of
    its cluster, and b is that to the nearest other cluster. An item that is alone scores 0. With
    one cluster, or with only singletons, the score is undefined.

    >>> scores = ce.silhouette(df, features_col="embedding", distance="cosine")
    >>> scores["silhouette"], scores.method("silhouette")
    """
    return Evaluation(df, metrics=SILHOUETTES, **options).scores()


@public_with({"label_col": "label"}, without=_not_for("overlapping"))
def overlapping_bcubed(df: DataFrame, **options: Unpack[LabelArguments]) -> Scores:
    """Return exact BCubed for sets of clusters and sets of classes (Amigó et al., 2009).

    Each column holds an array of ids, or one id. An empty or null array means "none". With
    `id_col`, an item may also have several rows. An item may have 16 clusters and classes together,
    or any number if the table has at most 20,000 different combinations of sets.

    >>> ce.overlapping_bcubed(df, cluster_col="topics", label_col="tags")
    """
    return Evaluation(df, overlapping=True, **options).scores()


@public_with(
    {"label_col": "label", "membership_col": "probability"},
    without={"cluster_col", *_not_for("membership_col")},
)
def soft_bcubed(df: DataFrame, **options: Unpack[_Soft]) -> Scores:
    """Return BCubed for items that belong to each cluster by degrees.

    Without `threshold`, an item's memberships are scaled to sum to 1, and it counts in each cluster
    by that much. One-hot memberships then give plain BCubed. `noise_label` names a map's keys, or
    an array's positions, to ignore. An item that is left with no membership is unclustered.

    >>> ce.soft_bcubed(df, membership_col="probability", threshold=0.2)
    """
    return Evaluation(df, **options).scores()


@public_with({"label_col": "label", "design": REQUIRED}, without=_not_for("design"))
def estimate_from_sample(df: DataFrame, **options: Unpack[_Labelled]) -> Scores:
    """Estimate the whole table's BCubed and pairwise scores from a sample of its classes.

    The sampled classes are labelled completely, and every other row has a null label. Each score
    has a 95% interval, and its note gives the standard error.

    >>> ce.estimate_from_sample(df, design="by_size").interval("bcubed_precision")
    """
    require_choice("design", options["design"], _OF_EVALUATION["design"].choices)
    return Evaluation(df, **options).scores()


@public
def compare(df: DataFrame, **options: Unpack[_Compared]) -> Comparison:
    """Tell what changed between an earlier clustering and a new one.

    The result has the split rate, the merge rate and the Jaccard distance, and tables of the splits
    and the merges. With `label_col`, it also has each score's change, as `<metric>_change`, and
    a `verdict`, which is "tied" if BCubed F1 changed by at most `bcubed_f1_change_margin`. If
    only sampled classes are labelled, give `design`, and each change has a paired 95% interval.
    With `group_col`, so has each `<metric>_group_mean_change`, and `per_group` tells which groups
    got better and which worse.

    Give `baseline_col` if both runs are in `df`, where a null says that a run lacks the row. Give
    `baseline` and `id_col` if the earlier run has a table of its own. A row that only one run holds
    counts as added or removed. A noise row is a cluster of its own, so a row that became noise has
    been split off.

    >>> change = ce.compare(df, baseline_col="yesterday")
    >>> change.scores["split_rate"]
    >>> change.merges.show(5)
    """
    asked = ComparisonOptions.of(options)
    return evaluation_of(df, options).compare(**dict(asked.items()))


@public_with({"group_col": REQUIRED})
def per_group(df: DataFrame, **options: Unpack[_Grouped]) -> DataFrame:
    """Return a row for each group of `group_col`, with what `evaluate` gives on that group alone.

    `Evaluation.per_group` explains the columns, and is faster if you ask for several things.

    >>> ce.per_group(df, group_col="country", label_col="category").orderBy("bcubed_f1").show(5)
    """
    return Evaluation(df, **options).per_group()


@_with_labels
def contingency(df: DataFrame, **options: Unpack[_Labelled]) -> DataFrame:
    """Return a row for each cluster and class that share items: `cluster`, `label` and `n`.

    `Evaluation.contingency` explains the columns, and is faster if you ask for several things.

    >>> ce.contingency(df).show()
    """
    return _table("contingency", df, options)


@_with_labels
def per_class(df: DataFrame, **options: Unpack[_Labelled]) -> DataFrame:
    """Return a row for each class, with the mean BCubed values of its items.

    `Evaluation.per_class` explains the columns, and is faster if you ask for several things.

    >>> ce.per_class(df).orderBy("lost_recall", ascending=False).show(5)
    """
    return _table("per_class", df, options)


@_with_labels
def per_cluster(df: DataFrame, **options: Unpack[_Labelled]) -> DataFrame:
    """Return a row for each cluster. This is the mirror image of `per_class`.

    `Evaluation.per_cluster` explains the columns, and is faster if you ask for several things.

    >>> ce.per_cluster(df).orderBy("lost_precision", ascending=False).show(5)
    """
    return _table("per_cluster", df, options)


@_with_labels
def per_item(df: DataFrame, **options: Unpack[_Labelled]) -> DataFrame:
    """Return every input row, with its own `bcubed_precision` and `bcubed_recall`.

    `Evaluation.per_item` explains the columns, and is faster if you ask for several things.

    >>> ce.per_item(df).where("bcubed_precision < 0.5").show()
    """
    return _table("per_item", df, options)


@public_with({"label_col": "label", "slice_col": REQUIRED})
def per_slice(df: DataFrame, **options: Unpack[_Slices]) -> DataFrame:
    """Return BCubed for each value of a column: `slice`, `size`, `precision`, `recall`, `f1`.

    `Evaluation.per_slice` explains the columns, and is faster if you ask for several things.

    >>> ce.per_slice(df, slice_col="country").show()
    """
    return _table("per_slice", df, options)


@_with_labels
def suspect_labels(df: DataFrame, **options: Unpack[_Suspects]) -> DataFrame:
    """Return the rows whose label disagrees with an otherwise pure cluster.

    `Evaluation.suspect_labels` explains the columns, and is faster if you ask for several things.

    >>> ce.suspect_labels(df).show()
    """
    return _table("suspect_labels", df, options)


@public_with({"label_col": "label"}, without=["include_self"])
def merge_candidates(df: DataFrame, **options: Unpack[_Merges]) -> DataFrame:
    """Return the pairs of clusters whose merge would raise BCubed F1 most, best first.

    `Evaluation.merge_candidates` explains the columns, and is faster if you ask for several things.

    >>> ce.merge_candidates(df).show(5)
    """
    return _table("merge_candidates", df, options)


@_with_features
def silhouette_samples(df: DataFrame, **options: Unpack[_References]) -> DataFrame:
    """Return every input row, with its silhouette and the distances behind it.

    `Evaluation.silhouette_samples` explains the columns, and is faster if you ask for several
    things.

    >>> ce.silhouette_samples(df).where("silhouette < 0").show()
    """
    return _table("silhouette_samples", df, options)


@_with_features
def cluster_examples(df: DataFrame, **options: Unpack[_Examples]) -> DataFrame:
    """Return a few rows of `silhouette_samples` from each cluster, to read by eye.

    `Evaluation.cluster_examples` explains the columns, and is faster if you ask for several things.

    >>> ce.cluster_examples(df).show()
    """
    return _table("cluster_examples", df, options)


@_with_features
def cluster_profiles(df: DataFrame, **options: Unpack[_Features]) -> DataFrame:
    """Return a row for each cluster: how tight it is, and how well it stands apart.

    `Evaluation.cluster_profiles` explains the columns, and is faster if you ask for several things.

    >>> ce.cluster_profiles(df).orderBy("silhouette").show(5)
    """
    return _table("cluster_profiles", df, options)


@_with_features
def split_candidates(df: DataFrame, **options: Unpack[_Features]) -> DataFrame:
    """Return the clusters that fall into two, the clearest first. It needs no labels.

    `Evaluation.split_candidates` explains the columns, and is faster if you ask for several things.

    >>> ce.split_candidates(df).show(5)
    """
    return _table("split_candidates", df, options)


@_with_features
def similar_clusters(df: DataFrame, **options: Unpack[_Features]) -> DataFrame:
    """Return the pairs of clusters that are hard to tell apart, the hardest first.

    `Evaluation.similar_clusters` explains the columns, and is faster if you ask for several things.

    >>> ce.similar_clusters(df).show(5)
    """
    return _table("similar_clusters", df, options)


@_with_features
def misplaced_rows(df: DataFrame, **options: Unpack[_Features]) -> DataFrame:
    """Return the input's rows that have over half of their 10 neighbours in one other cluster.

    `Evaluation.misplaced_rows` explains the columns, and is faster if you ask for several things.

    >>> ce.misplaced_rows(df).show(5)
    """
    return _table("misplaced_rows", df, options)


@public
def describe_clusters(df: DataFrame, **options: Unpack[_Descriptions]) -> DataFrame:
    """Return the words, the numbers and the categories that set each cluster apart.

    The columns are `cluster`, `kind`, `column`, `value`, `in_cluster`, `overall`, `score` and
    `rank`.

    For a "term", `in_cluster` and `overall` are its shares of the words, and the score is its
    class-based TF-IDF. For a "number", they are means, and the score is their difference in
    standard deviations. For a "category", they are shares of the rows, and the score is their
    ratio. `rank` counts from 1 within each cluster and kind.

    >>> ce.describe_clusters(df, text_col="title", cols=["price", "brand"]).show()
    """
    return _table("describe_clusters", df, options)


@public_with(
    subject="A DataFrame to evaluate, or the result of `compare`, `drift`, `sweep`, "
    "`threshold_curve`, `stability`, `score_pairs` or `assign_ids`."
)
def report(
    subject: DataFrame
    | Comparison
    | Drift
    | Sweep
    | ThresholdCurve
    | Stability
    | Assignment
    | Scores,
    **options: Unpack[_Reported],
) -> Report:
    """Return one HTML page that works offline, as a string. It needs the extra `plot`.

    For a truth that is a sample, give `design`. For soft clusters, give `membership_col`. For sets
    of clusters, give `overlapping=True`.

    >>> Path("report.html").write_text(ce.report(df, label_col="category"))
    """
    require_plot_extra()
    if type(subject) in SECTIONS:
        taken = ("title", "show_cols") if isinstance(subject, Comparison) else ("title",)
        given = [n for n, v in options.items() if n not in taken and v != OPTIONS[n].default]
        if given:
            raise InputError(f"A report on a finished result takes no {', '.join(given)}.")
        return render(options["title"], [section_of(subject, options["show_cols"])], {})
    if any(map(options.get, KIND_OPTIONS)):
        options["label_col"] = options["label_col"] or "label"
    page: Any = {name: options.get(name) for name in declared_in(ReportArguments)}
    with evaluation_of(cast(DataFrame, subject), options) as evaluation:
        return evaluation.report(**page)


@public_with(output_col="The name for the labels, if not label_col. It must be no column of df.")
def join_truth(
    df: DataFrame,
    *,
    truth: DataFrame,
    id_col: IdCol,
    label_col: str = "label",
    weight_col: str | None = None,
    truth_id_col: IdCol | None = None,
    output_col: str | None = None,
) -> DataFrame:
    """Return `df` with the labels of `truth`, and with its other columns whose names `df` lacks.

    An id on one side only gives a row without a label or without a cluster, for the row policies
    to settle. If that row lacks `weight_col` too, it weighs 1. Text ids match numeric ids of equal
    value. One scan refuses ids that are null or repeated, that fail or collide in that cast, or
    that never match.

    >>> ce.join_truth(df, truth=truth, id_col="id", label_col="label", output_col="person").show()
    """
    output = output_col or label_col
    if has_column(df, output):
        raise InputError(
            f"df already has a column {output!r}. Set output_col to another name for the labels of "
            "truth, or drop that column first."
        )
    options = LabelOptions(
        label_col=label_col, id_col=id_col, truth_id_col=truth_id_col, weight_col=weight_col
    )
    matched = match_truth(df, truth, options)
    joined = matched.df
    name = matched.names[label_col]
    kept = (each for each in joined.columns if each == name or not same_column(each, output))
    return joined.select(*(quoted(each).alias(output if each == name else each) for each in kept))
