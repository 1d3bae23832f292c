"""The one-call functions that return a table, such as the scores of each class."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.declaring import Arguments
from spark_clustereval.evaluation import EvaluationStates
from spark_clustereval.options import (
    DescriptionArguments,
    DesignArguments,
    EvaluationArguments,
    ExampleArguments,
    FeatureArguments,
    LabelArguments,
    MergeArguments,
    MetricArguments,
    OverlapArguments,
    ReferenceArguments,
    RowArguments,
    SliceArguments,
    SummaryArguments,
    SuspectArguments,
)
from spark_clustereval.signatures import REQUIRED, public_with

_WITH_LABELS = {"label_col": "label"}
_WITH_FEATURES = {"features_col": "features"}


class _Labelled(LabelArguments, DesignArguments): ...


class _Slices(_Labelled, SliceArguments): ...


class _Suspects(_Labelled, SuspectArguments): ...


class _Merges(LabelArguments, MergeArguments):
    not_taken = ("include_self",)


class _Features(RowArguments, FeatureArguments): ...


class _References(_Features, ReferenceArguments): ...


class _Examples(_Features, ExampleArguments): ...


class _Descriptions(RowArguments, DescriptionArguments): ...


class _Summary(_Labelled, FeatureArguments, SummaryArguments): ...


class _Grouped(LabelArguments, FeatureArguments, MetricArguments, OverlapArguments): ...


def _breakdown(name: str, df: DataFrame, options: Arguments) -> DataFrame:
    return EvaluationStates.without_scores(df, options).breakdown(name, options)


@public_with(_Grouped, {"group_col": REQUIRED})
def per_group(df: DataFrame, options: _Grouped) -> DataFrame:
    """Return a row for each group of `group_col`, with what `evaluate` gives on that group alone.

    `Evaluation.per_group` explains the columns, and is faster if you ask for several things.

    >>> ce.per_group(df, group_col="country", label_col="category").orderBy("bcubed_f1").show(5)
    """
    return EvaluationStates(df, EvaluationArguments.of(options)).breakdown("per_group")


@public_with(_Labelled, _WITH_LABELS)
def contingency(df: DataFrame, options: _Labelled) -> DataFrame:
    """Return a row for each cluster and class that share items: `cluster`, `label` and `n`.

    `Evaluation.contingency` explains the columns, and is faster if you ask for several things.

    >>> ce.contingency(df).show()
    """
    return _breakdown("contingency", df, options)


@public_with(_Labelled, _WITH_LABELS)
def per_class(df: DataFrame, options: _Labelled) -> DataFrame:
    """Return a row for each class, with the mean BCubed values of its items.

    `Evaluation.per_class` explains the columns, and is faster if you ask for several things.

    >>> ce.per_class(df).orderBy("lost_recall", ascending=False).show(5)
    """
    return _breakdown("per_class", df, options)


@public_with(_Labelled, _WITH_LABELS)
def per_cluster(df: DataFrame, options: _Labelled) -> DataFrame:
    """Return a row for each cluster. This is the mirror image of `per_class`.

    `Evaluation.per_cluster` explains the columns, and is faster if you ask for several things.

    >>> ce.per_cluster(df).orderBy("lost_precision", ascending=False).show(5)
    """
    return _breakdown("per_cluster", df, options)


@public_with(_Labelled, _WITH_LABELS)
def per_item(df: DataFrame, options: _Labelled) -> DataFrame:
    """Return every input row, with its own `bcubed_precision` and `bcubed_recall`.

    `Evaluation.per_item` explains the columns, and is faster if you ask for several things.

    >>> ce.per_item(df).where("bcubed_precision < 0.5").show()
    """
    return _breakdown("per_item", df, options)


@public_with(_Slices, {**_WITH_LABELS, "slice_col": REQUIRED})
def per_slice(df: DataFrame, options: _Slices) -> DataFrame:
    """Return BCubed for each value of a column: `slice`, `size`, `precision`, `recall`, `f1`.

    `Evaluation.per_slice` explains the columns, and is faster if you ask for several things.

    >>> ce.per_slice(df, slice_col="country").show()
    """
    return _breakdown("per_slice", df, options)


@public_with(_Suspects, _WITH_LABELS)
def suspect_labels(df: DataFrame, options: _Suspects) -> DataFrame:
    """Return the rows whose label disagrees with an otherwise pure cluster.

    `Evaluation.suspect_labels` explains the columns, and is faster if you ask for several things.

    >>> ce.suspect_labels(df).show()
    """
    return _breakdown("suspect_labels", df, options)


@public_with(_Merges, _WITH_LABELS)
def merge_candidates(df: DataFrame, options: _Merges) -> DataFrame:
    """Return the pairs of clusters whose merge would raise BCubed F1 most, best first.

    `Evaluation.merge_candidates` explains the columns, and is faster if you ask for several things.

    >>> ce.merge_candidates(df).show(5)
    """
    return _breakdown("merge_candidates", df, options)


@public_with(_References, _WITH_FEATURES)
def silhouette_samples(df: DataFrame, options: _References) -> DataFrame:
    """Return every input row, with its silhouette and the distances behind it.

    `Evaluation.silhouette_samples` explains the columns, and is faster if you ask for several
    things.

    >>> ce.silhouette_samples(df).where("silhouette < 0").show()
    """
    return _breakdown("silhouette_samples", df, options)


@public_with(_Examples, _WITH_FEATURES)
def cluster_examples(df: DataFrame, options: _Examples) -> DataFrame:
    """Return a few rows of `silhouette_samples` from each cluster, to read by eye.

    `Evaluation.cluster_examples` explains the columns, and is faster if you ask for several things.

    >>> ce.cluster_examples(df).show()
    """
    return _breakdown("cluster_examples", df, options)


@public_with(_Features, _WITH_FEATURES)
def cluster_profiles(df: DataFrame, options: _Features) -> DataFrame:
    """Return a row for each cluster: how tight it is, and how well it stands apart.

    `Evaluation.cluster_profiles` explains the columns, and is faster if you ask for several things.

    >>> ce.cluster_profiles(df).orderBy("silhouette").show(5)
    """
    return _breakdown("cluster_profiles", df, options)


@public_with(_Features, _WITH_FEATURES)
def split_candidates(df: DataFrame, options: _Features) -> DataFrame:
    """Return the clusters that fall into two, the clearest first. It needs no labels.

    `Evaluation.split_candidates` explains the columns, and is faster if you ask for several things.

    >>> ce.split_candidates(df).show(5)
    """
    return _breakdown("split_candidates", df, options)


@public_with(_Features, _WITH_FEATURES)
def similar_clusters(df: DataFrame, options: _Features) -> DataFrame:
    """Return the pairs of clusters that are hard to tell apart, the hardest first.

    `Evaluation.similar_clusters` explains the columns, and is faster if you ask for several things.

    >>> ce.similar_clusters(df).show(5)
    """
    return _breakdown("similar_clusters", df, options)


@public_with(_Features, _WITH_FEATURES)
def misplaced_rows(df: DataFrame, options: _Features) -> DataFrame:
    """Return the input's rows that have over half of their 10 neighbours in one other cluster.

    `Evaluation.misplaced_rows` explains the columns, and is faster if you ask for several things.

    >>> ce.misplaced_rows(df).show(5)
    """
    return _breakdown("misplaced_rows", df, options)


@public_with(_Descriptions)
def describe_clusters(df: DataFrame, options: _Descriptions) -> DataFrame:
    """Return the words, the numbers and the categories that set each cluster apart.

    The columns are `cluster`, `kind`, `column`, `value`, `in_cluster`, `overall`, `score` and
    `rank`.

    For a "term", `in_cluster` and `overall` are its shares of the words, and the score is its
    class-based TF-IDF. For a "number", they are means, and the score is their difference in
    standard deviations. For a "category", they are shares of the rows, and the score is their
    ratio. `rank` counts from 1 within each cluster and kind.

    >>> ce.describe_clusters(df, text_col="title", cols=["price", "brand"]).show()
    """
    return _breakdown("describe_clusters", df, options)


@public_with(_Summary)
def cluster_summary(df: DataFrame, options: _Summary) -> DataFrame:
    """Return a row for each cluster, with its name, its size and what is in it.

    `Evaluation.cluster_summary` explains the columns, and is faster if you ask for several things.

    >>> ce.cluster_summary(df, text_col="title", names={0: "Shoes"}).show(truncate=40)
    """
    return _breakdown("cluster_summary", df, options)
