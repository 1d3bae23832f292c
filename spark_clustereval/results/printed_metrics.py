"""Which metrics a printed result shows, and the sentence that says where the others are."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from spark_clustereval.definitions import F1_MARGIN, HEADLINES, METRICS, base_metric

if TYPE_CHECKING:
    from spark_clustereval.results.scores import Score

# This one is computed only for a beta other than 1, and so was asked for.
_FBETA = "bcubed_fbeta"
_DEFAULT_WITH_LABELS = {
    name
    for name, metric in METRICS.items()
    if metric.needs == "labels" and metric.larger_is_better is not None
    if not metric.on_request and name != _FBETA
}
_ALWAYS = {
    *HEADLINES.keys() - {"noise_share"},
    F1_MARGIN,
    "adjusted_rand",
    "adjusted_rand_change",
    "adjusted_rand_group_mean",
    "n_classes",
    "n_compared",
    "n_baseline_clusters",
    "n_groups_better",
    "n_groups_worse",
    "n_runs",
    "n_dissolved",
}
# These tell of rows that were left out, sampled, or counted in a special way.
_UNLESS_ZERO = {
    "noise_share",
    "n_unclustered",
    "n_unlabelled",
    "n_zero_weight",
    "n_small_class_rows",
    "n_only_in_input",
    "n_only_in_truth",
    "n_added_since_labelling",
    "n_deleted_since_labelling",
    "n_sampled",
    "n_invalid_features",
    "n_added",
    "n_removed",
    "n_in_neither",
}


def printed_metrics(entries: Mapping[str, Score]) -> list[str]:
    """Return the names of the metrics to print, in their order."""
    printed = entries.keys() - _may_be_left_out(entries)
    printed |= {name for name, score in entries.items() if _is_headline(name, score)}
    # Any other metric is printed only if no row so far gives its warning.
    warnings = {_warning(entries[name]) for name in printed} | {(None, None)}
    for name, score in entries.items():
        if not math.isnan(score.value) and _warning(score) not in warnings:
            printed.add(name)
            warnings.add(_warning(score))
    return [name for name in entries if name in printed]


def about_the_rest(entries: Mapping[str, Score], printed: Collection[str], variable: str) -> str:
    """Return the sentences on the metrics that are not printed, or "" if there are none.

    `variable` is how the reader's code would refer to the scores.
    """
    rest = [score for name, score in entries.items() if name not in printed]
    if not rest:
        return ""
    text = f"These are {len(printed)} of {len(entries)} metrics"
    if n_undefined := sum(math.isnan(score.value) for score in rest):
        text += f"; of the others, {n_undefined} {'is' if n_undefined == 1 else 'are'} undefined"
    return (
        f"{text}. For all, use dict({variable}) or {variable}.to_df(spark), or read a stored "
        "run's metrics table."
    )


def _may_be_left_out(names: Collection[str]) -> set[str]:
    """Return the names that the caller cannot have singled out with the option `metrics`.

    A result that lacks a default score against labels is short, or has metrics that were named.
    Then only the details of a comparison may go, which that option does not select.
    """
    if {base_metric(name) for name in names} >= _DEFAULT_WITH_LABELS:
        return set(names)
    of_baseline = {name for name, metric in METRICS.items() if metric.needs == "baseline"}
    return {name for name in names if base_metric(name) in of_baseline}


def _is_headline(name: str, score: Score) -> bool:
    if name in _UNLESS_ZERO:
        return score.value != 0
    metric = METRICS.get(base_metric(name))
    return name in _ALWAYS or metric is None or metric.on_request or metric.name == _FBETA


def _warning(score: Score) -> tuple[str | None, str | None]:
    """Return a score's note, and its method if the value is an estimate."""
    return score.note, score.method if score.interval else None
