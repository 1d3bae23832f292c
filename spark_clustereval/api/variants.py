"""The public functions for sets, memberships, a sampled truth, and two runs side by side."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, get_args

from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented
from spark_clustereval.errors import require_choice
from spark_clustereval.evaluation import check_columns
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.truth import match_truth
from spark_clustereval.labels.comparison import compare_runs
from spark_clustereval.labels.sampled_truth import check_design
from spark_clustereval.labels.two_runs import side_by_side
from spark_clustereval.labels.variants import variant_scores
from spark_clustereval.options import (
    ComparisonOptions,
    Design,
    IdCol,
    LabelOptions,
    LabelSpelling,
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
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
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
        missing_label=missing_label,
        label_spelling=label_spelling,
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
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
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
        missing_label=missing_label,
        label_spelling=label_spelling,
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
    unclustered: Literal["error", "singletons", "one_cluster", "drop"] | None = None,
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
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
        missing_label=missing_label,
        label_spelling=label_spelling,
    )
    return _scored(df, truth, options, VariantOptions(design=design, draws_col=draws_col))


@documented
def compare(
    df: DataFrame,
    *,
    baseline_col: str | None = None,
    baseline: DataFrame | None = None,
    baseline_id_col: IdCol | None = None,
    min_overlap: float = 0.5,
    cluster_col: str = "prediction",
    label_col: str | None = None,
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
    design: Design | None = None,
    draws_col: str | None = None,
) -> Comparison:
    """Tell what changed between an earlier clustering and a new one.

    The result has the split rate, the merge rate and the Jaccard distance, and tables of the splits
    and the merges. With `label_col`, it also has each score's change, as `<metric>_change`. If
    only sampled classes are labelled, give `design`, and each change has a paired 95% interval.

    Give `baseline_col` if both runs are in `df`, where a null says that a run lacks the row. Give
    `baseline` and `id_col` if the earlier run has a table of its own. A row that only one run holds
    counts as added or removed. A noise row is a cluster of its own, so a row that became noise has
    been split off.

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
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
        beta=beta,
        include_self=include_self,
    )
    check_columns(df, truth, options)
    ComparisonOptions(min_overlap=min_overlap)
    variant = VariantOptions(design=design, draws_col=draws_col)
    check_design(options, variant)
    runs = side_by_side(df, truth, options, draws_col, baseline_col, baseline, baseline_id_col)
    matched = runs.matched
    with matched.explaining_gaps():
        variant = replace(variant, draws_col=matched.column(draws_col))
        found = compare_runs(runs, matched.renamed(options), variant, min_overlap)
    return replace(found, scores=with_entries(found.scores, matched.counts))


def _scored(
    df: DataFrame, truth: DataFrame | None, options: LabelOptions, variant: VariantOptions
) -> Scores:
    # Looked up now, because after the join the truth's column of that name would be found.
    find(df, options.cluster_col, "membership_col" if variant.membership_col else "cluster_col")
    return variant_scores(match_truth(df, truth, options, variant.draws_col), options, variant)
