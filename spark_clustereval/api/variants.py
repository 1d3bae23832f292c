"""The public functions for sets, memberships, a sampled truth, and two runs side by side."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, get_args

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.documentation import documented
from spark_clustereval.errors import require_choice
from spark_clustereval.evaluation import check_columns
from spark_clustereval.inputs.columns import find, free_name
from spark_clustereval.inputs.truth import match_truth
from spark_clustereval.labels.comparison import compare_runs
from spark_clustereval.labels.variants import variant_scores
from spark_clustereval.options import (
    Design,
    IdCol,
    LabelOptions,
    NoiseLabel,
    Unclustered,
    Unlabelled,
    VariantOptions,
)
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.scores import Scores, with_entries


@documented
def overlapping_bcubed(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
    beta: float = 1.0,
) -> Scores:
    """Return exact BCubed for sets of clusters and sets of classes (Amigó et al., 2009).

    Each column holds an array of ids, or one id. An empty or null array means "none". An item may
    have 16 clusters and classes together. It may have any number if the table has at most 20,000
    different combinations of sets.

    >>> ce.overlapping_bcubed(df, cluster_col="topics", label_col="tags")
    """
    options = LabelOptions(
        cluster_col=cluster_col,
        label_col=label_col,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        beta=beta,
    )
    return _scored(df, truth, options, VariantOptions())


@documented
def soft_bcubed(
    df: DataFrame,
    *,
    membership_col: str = "probability",
    threshold: float | None = None,
    label_col: str = "label",
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
    beta: float = 1.0,
) -> Scores:
    """Return BCubed for items that belong to each cluster by degrees.

    Without `threshold`, an item's memberships are scaled to sum to 1, and it counts in each cluster
    by that much. One-hot memberships then give plain BCubed. `noise_label` names a map's keys, or
    an array's positions, to ignore. An item that is left with no membership is unclustered.

    >>> ce.soft_bcubed(df, membership_col="probability", threshold=0.2)
    """
    options = LabelOptions(
        cluster_col=membership_col,
        label_col=label_col,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        beta=beta,
    )
    variant = VariantOptions(membership_col=membership_col, threshold=threshold)
    return _scored(df, truth, options, variant)


@documented
def estimate_from_sample(
    df: DataFrame,
    *,
    design: Design,
    cluster_col: str = "prediction",
    label_col: str = "label",
    draws_col: str | None = None,
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Literal["error", "singletons", "one_cluster", "drop"] = "error",
) -> Scores:
    """Estimate the whole table's BCubed and pairwise scores from a sample of its classes.

    The sampled classes are labelled completely, and every other row has a null label. Each score
    has a 95% interval, and its note gives the standard error.

    >>> ce.estimate_from_sample(df, design="by_size").interval("bcubed_precision")
    """
    require_choice("design", design, get_args(Design))
    options = LabelOptions(
        cluster_col=cluster_col,
        label_col=label_col,
        id_col=id_col,
        truth_id_col=truth_id_col,
        noise_label=noise_label,
        unclustered=unclustered,
    )
    return _scored(df, truth, options, VariantOptions(design=design, draws_col=draws_col))


@documented
def compare(
    df: DataFrame,
    *,
    baseline_col: str,
    cluster_col: str = "prediction",
    label_col: str | None = None,
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "drop",
    unlabelled: Unlabelled = "error",
    min_class_size: float = 1,
    beta: float = 1.0,
    include_self: bool = True,
    design: Design | None = None,
    draws_col: str | None = None,
) -> Comparison:
    """Tell what changed between an earlier clustering and a new one.

    The result has the split rate, the merge rate and the Jaccard distance, and tables of the splits
    and the merges. With `label_col`, it also has each score's change, as `<metric>_change`. If
    only sampled classes are labelled, give `design`, and each change has a paired 95% interval.

    An item without a baseline cluster counts as added, and one without a new cluster as removed. By
    default both are left out, and a note says so. Another `unclustered` keeps them, on both sides.

    >>> change = ce.compare(df, baseline_col="yesterday")
    >>> change.scores["split_rate"]
    >>> change.merges.show(5)
    """
    options = LabelOptions(
        cluster_col=cluster_col,
        label_col=label_col,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        min_class_size=min_class_size,
        beta=beta,
        include_self=include_self,
    )
    check_columns(df, truth, options)
    find(df, baseline_col, "baseline_col")
    # An id that only the truth has belongs to neither run.
    mark = free_name("_in_input", df)
    matched = match_truth(df.withColumn(mark, F.lit(True)), truth, options, draws_col)
    variant = VariantOptions(design=design, draws_col=matched.column(draws_col))
    with matched.explaining_gaps():
        found = compare_runs(
            matched.df,
            matched.renamed(options),
            baseline_col,
            F.col(mark).isNotNull(),
            variant,
            [mark],
        )
    return replace(found, scores=with_entries(found.scores, matched.counts))


def _scored(
    df: DataFrame, truth: DataFrame | None, options: LabelOptions, variant: VariantOptions
) -> Scores:
    # Looked up now, because after the join the truth's column of that name would be found.
    find(df, options.cluster_col, "membership_col" if variant.membership_col else "cluster_col")
    return variant_scores(match_truth(df, truth, options, variant.draws_col), options, variant)
