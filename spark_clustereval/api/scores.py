"""The one-call functions that return the scores of a clustering."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.definitions import BCUBED, OF_DOING_NOTHING, SILHOUETTES
from spark_clustereval.errors import require_choice
from spark_clustereval.evaluation import EvaluationStates
from spark_clustereval.inputs.metric_names import default_metrics
from spark_clustereval.labels.choosing import KIND_OPTIONS, kind_option
from spark_clustereval.options import (
    OPTIONS,
    DesignArguments,
    EvaluationArguments,
    FeatureArguments,
    LabelArguments,
    LabelOptions,
    MembershipArguments,
    RowArguments,
)
from spark_clustereval.results.scores import Scores
from spark_clustereval.signatures import REQUIRED, public_with


def _not_for(kind: str) -> set[str]:
    """Return the options of an evaluation that do not go with this key of `KIND_OPTIONS`."""
    return EvaluationArguments.declared.keys() - KIND_OPTIONS[kind]


class _Evaluate(EvaluationArguments):
    not_taken = ("staging",)


@public_with(_Evaluate)
def evaluate(df: DataFrame, options: _Evaluate) -> Scores:
    """Return every metric that the given columns allow, and the counts of rows.

    Give `label_col`, `features_col` or both. With neither, the result has the counts and the sizes
    of the clusters. To go on to breakdowns, plots or a report, `Evaluation` is faster.

    >>> scores = ce.evaluate(df, label_col="category", features_col="embedding")
    >>> scores["bcubed_f1"], scores.interval("silhouette")
    """
    if options.metrics is None and kind_option(options) is None:
        # With the metrics named, the passes gather nothing for tables.
        has_features = options.features_col is not None
        metrics = default_metrics(LabelOptions.of(options), has_features)
        options = options.replace(metrics=list(metrics))
    return EvaluationStates(df, options).scores()


@public_with(LabelArguments, {"label_col": "label"})
def bcubed(df: DataFrame, options: LabelArguments) -> Scores:
    """Return BCubed precision, recall and F1 (Bagga and Baldwin, 1998), by item and by class.

    An item's precision is the share of its cluster that has its label. Its recall is the share of
    its class that is in its cluster. All lie between 0 and 1, and identical partitions score 1.

    >>> ce.bcubed(df, label_col="category")["bcubed_recall"]
    """
    metrics = [*BCUBED, *OF_DOING_NOTHING]
    if options.beta == 1:
        metrics.remove("bcubed_fbeta")
    arguments = EvaluationArguments.of(options).replace(metrics=metrics)
    return EvaluationStates(df, arguments).scores()


class _Silhouette(RowArguments, FeatureArguments): ...


@public_with(_Silhouette, {"features_col": "features"})
def silhouette(df: DataFrame, options: _Silhouette) -> Scores:
    """Return the mean silhouette (Rousseeuw, 1987), over items and over clusters.

    An item scores (b - a) / max(a, b), between -1 and 1. Here a is its mean distance to the rest of
    its cluster, and b is that to the nearest other cluster. An item that is alone scores 0. With
    one cluster, or with only singletons, the score is undefined.

    >>> scores = ce.silhouette(df, features_col="embedding", distance="cosine")
    >>> scores["silhouette"], scores.method("silhouette")
    """
    arguments = EvaluationArguments.of(options).replace(metrics=SILHOUETTES)
    return EvaluationStates(df, arguments).scores()


class _Overlapping(LabelArguments):
    not_taken = _not_for("overlapping")


@public_with(_Overlapping, {"label_col": "label"})
def overlapping_bcubed(df: DataFrame, options: _Overlapping) -> Scores:
    """Return exact BCubed for sets of clusters and sets of classes (Amigó et al., 2009).

    Each column holds an array of ids, or one id. An empty or null array means "none". With
    `id_col`, an item may also have several rows. An item may have 16 clusters and classes together,
    or any number if the table has at most 20,000 different combinations of sets.

    >>> ce.overlapping_bcubed(df, cluster_col="topics", label_col="tags")
    """
    arguments = EvaluationArguments.of(options).replace(overlapping=True)
    return EvaluationStates(df, arguments).scores()


class _Soft(LabelArguments, MembershipArguments):
    not_taken = ("cluster_col", *_not_for("membership_col"))


@public_with(_Soft, {"label_col": "label", "membership_col": "probability"})
def soft_bcubed(df: DataFrame, options: _Soft) -> Scores:
    """Return BCubed for items that belong to each cluster by degrees.

    Without `threshold`, an item's memberships are scaled to sum to 1, and it counts in each cluster
    by that much. One-hot memberships then give plain BCubed. `noise_label` names a map's keys, or
    an array's positions, to ignore. An item that is left with no membership is unclustered.

    >>> ce.soft_bcubed(df, membership_col="probability", threshold=0.2)
    """
    return EvaluationStates(df, EvaluationArguments.of(options)).scores()


class _Sampled(LabelArguments, DesignArguments):
    not_taken = _not_for("design")


@public_with(_Sampled, {"label_col": "label", "design": REQUIRED})
def estimate_from_sample(df: DataFrame, options: _Sampled) -> Scores:
    """Estimate the whole table's BCubed and pairwise scores from a sample of its classes.

    The sampled classes are labelled completely, and every other row has a null label. Each score
    has a 95% interval, and its note gives the standard error.

    >>> ce.estimate_from_sample(df, design="by_size").interval("bcubed_precision")
    """
    require_choice("design", options.design, OPTIONS["design"].choices)
    return EvaluationStates(df, EvaluationArguments.of(options)).scores()
