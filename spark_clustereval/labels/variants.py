"""Choosing among the forms of BCubed that do not start from one cluster and one label a row."""

from __future__ import annotations

from dataclasses import replace

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.truth import Matched
from spark_clustereval.labels.overlapping.sets import overlapping_scores
from spark_clustereval.labels.overlapping.soft import soft_scores
from spark_clustereval.labels.sampled_truth import estimated_scores
from spark_clustereval.options import LabelOptions, VariantOptions
from spark_clustereval.scores import Scores, with_entries

_OF_ROWS = (
    "cluster_col",
    "label_col",
    "id_col",
    "truth_id_col",
    "noise_label",
    "unclustered",
    "missing_label",
    "label_spelling",
    "unlabelled",
)
# The option that selects each form, and the `LabelOptions` that this form honours.
VARIANT_OPTIONS = {
    "membership_col": (*_OF_ROWS, "weight_col", "beta"),
    "overlapping": (*_OF_ROWS, "weight_col", "beta"),
    "design": _OF_ROWS,
}


def variant_scores(matched: Matched, options: LabelOptions, variant: VariantOptions) -> Scores:
    """Score a sampled truth if there is a design, memberships if there are any, and else sets."""
    if options.label_col is None:
        raise InputError("label_col must be a column name; got None.")
    df, options = matched.df, matched.renamed(options)
    with matched.explaining_gaps():
        if variant.design is not None:
            renamed = replace(variant, draws_col=matched.column(variant.draws_col))
            scores = estimated_scores(df, options, renamed)
        elif variant.membership_col is not None:
            scores = soft_scores(df, options, variant.threshold)
        else:
            scores = overlapping_scores(df, options)
    return with_entries(scores, matched.counts)
