"""Chooses the class that scores an evaluation's labels, and refuses options that it cannot use.

The *kind* of an evaluation is ordinary, or is selected by `design` (a sampled truth),
`membership_col` (soft clusters) or `overlapping`.
"""

from __future__ import annotations

from functools import cache

from pyspark.sql import DataFrame

from spark_clustereval.declaring import declared_in
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.metric_names import wanted_metrics
from spark_clustereval.inputs.population import match_sampled_truth
from spark_clustereval.inputs.truth import Matched
from spark_clustereval.labels.grouped import GroupedLabels
from spark_clustereval.labels.grouped_sets import GroupedSets
from spark_clustereval.labels.kinds import Labels, Memberships, SampledLabels
from spark_clustereval.labels.overlapping.gathering import one_row_an_item
from spark_clustereval.options import (
    OPTIONS,
    ClusterArguments,
    DesignArguments,
    EvaluationArguments,
    KindOptions,
    LabelOptions,
    TruthArguments,
    recordable,
)
from spark_clustereval.spark.staging import Staging

_OF_EVERY_KIND = (*declared_in(ClusterArguments, TruthArguments), "seed", "progress", "staging")
_OF_GROUPS = ("group_col", "group_spelling")
# The option that selects each kind, and the options that this kind honours.
KIND_OPTIONS = {
    "design": {*_OF_EVERY_KIND, *DesignArguments.declared},
    "membership_col": {*_OF_EVERY_KIND, "membership_col", "threshold", "weight_col", "beta"},
    "overlapping": {*_OF_EVERY_KIND, "overlapping", "weight_col", "beta", *_OF_GROUPS},
}


def label_state(
    df: DataFrame, options: EvaluationArguments, staging: Staging | None = None
) -> Labels:
    """Return the object that computes the scores with labels: a `Labels`, or the right subclass.

    The options say whether the truth is complete or a sample, whether there are groups, and whether
    the clusters are soft or overlapping.
    """
    check_kind(options)
    labels = LabelOptions.of(options)
    kind = KindOptions.of(options)
    if kind.membership_col is not None:
        labels = labels.replace(cluster_col=kind.membership_col)

    @cache
    def join() -> Matched:
        if kind.overlapping:
            items, truth = one_row_an_item(df, options.truth, labels)
            return match_sampled_truth(items, truth, labels, kind)
        return match_sampled_truth(df, options.truth, labels, kind)

    if labels.is_grouped and kind.overlapping:
        return GroupedSets(join, labels, kind, staging)
    if labels.is_grouped:
        wanted = wanted_metrics(options.metrics, labels, options.features_col is not None)
        return GroupedLabels(join, labels, wanted, staging)
    if kind.design is not None:
        # The unlabelled rows are other classes' items, so they count in their clusters' sizes.
        return SampledLabels(join, labels.replace(unlabelled="no_credit"), kind, staging)
    if kind.overlapping or kind.membership_col is not None:
        return Memberships(join, labels, kind, staging)
    return Labels(join, labels, kind, staging)


def kind_option(options: EvaluationArguments) -> str | None:
    """Return the key of `KIND_OPTIONS` that the options set, or None for plain clusters."""
    for name, value in options.items():
        if name in KIND_OPTIONS and value:
            return name
    return None


def check_kind(options: EvaluationArguments) -> None:
    """Raise for options that do not go with `design`, `membership_col` or `overlapping`.

    Also raise for an option that lacks another which it needs. No row is read.
    """
    kind = KindOptions.of(options)
    if kind.threshold is not None and kind.membership_col is None:
        raise InputError(f"{option_text('threshold')} needs {option_text('membership_col')}.")
    if kind.draws_col is not None and kind.design != "by_size":
        raise InputError(f"{option_text('draws_col')} needs {option_text('design', 'by_size')}.")
    if kind.population is not None and not (kind.design and options.id_col):
        raise InputError(
            f"{option_text('population')} needs {option_text('design')} and "
            f"{option_text('id_col')}."
        )
    chosen = kind_option(options)
    if chosen is None:
        return
    if options.label_col is None:
        raise InputError(f"{option_text(chosen)} needs {option_text('label_col')}.")
    for name, value in recordable(options).items():
        # A function that returns a table asks for an empty list of metrics.
        if name not in KIND_OPTIONS[chosen] and value not in (OPTIONS[name].default, []):
            raise InputError(f"{option_text(name)} does not go with {option_text(chosen)}.")
    if kind.design:
        _check_policies_of_a_sample(options)


def _check_policies_of_a_sample(options: EvaluationArguments) -> None:
    if options.unlabelled == "singletons":
        raise InputError(
            f"{option_text('unlabelled', 'singletons')} does not go with {option_text('design')}: "
            f"it says that the labels are complete, and {option_text('design')} that they are a "
            "sample. Leave one of them out."
        )
    if options.unclustered == "no_credit":
        raise InputError(
            f"{option_text('unclustered', 'no_credit')} does not go with {option_text('design')}. "
            f"Set {option_text('unclustered')} to 'singletons', 'one_cluster' or 'drop'."
        )
