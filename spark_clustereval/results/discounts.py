"""How much of a score a gate withholds, because the clustering earned it by giving up on rows.

A noise row is never wrongly merged, so a run of nothing but noise has a precision of 1. Such a
score is reported as it is defined, and is judged at its value times the share of clustered rows.
The difference between the two is its discount. Discounts subtract and average as the scores do, so
the one rule also serves a drop, a comparison's change and a group mean.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from spark_clustereval.definitions import DISCOUNTED_BY_NOISE, GROUP_MEAN, base_metric
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.scores import Score

NOISE_COUNTS = ("n_rows", "n_unclustered", "total_weight", "noise_weight", "scored_noise_share")
# With those, these scores of a comparison's slice give the discount of its change in precision.
OF_SLICE_CHANGES = ("bcubed_precision", "scored_noise_share_change")
# The pooled scores that are weighted means of the groups' scores, each with a group's weight.
_MEANS_OF_GROUPS = {
    "bcubed_precision": "n_rows",
    "purity": "n_rows",
    "bcubed_precision_macro": "n_classes",
}


def scores_every_row_alike(options: LabelOptions) -> bool:
    """Tell whether the counts of rows give the share of noise among the items that are scored."""
    drops_rows = options.unlabelled == "drop" or options.min_class_size > 1
    return options.weight_col is None and not drops_rows


def share_of_noise(counts: Mapping[str, float], of_slice: bool = False) -> float:
    """Return the share of the scored items that are noise, by weight if they have weights.

    `of_slice` says that the counts are those of one slice, and not of the whole table.
    """
    if "scored_noise_share" in counts:
        return counts["scored_noise_share"]
    if "noise_weight" in counts:
        noise = counts["noise_weight"]
        # A slice's weight includes its noise, and that of a whole table does not.
        return noise / (counts["total_weight"] + (0 if of_slice else noise))
    if "n_unclustered" in counts:
        return counts["n_unclustered"] / counts["n_rows"]
    return 0.0


def discounted(
    scores: Mapping[str, Score], options: LabelOptions, of_groups: Mapping[str, Any] | None = None
) -> dict[str, Score]:
    """Return the scores, each with the `discount` that a gate takes off it if noise raises it.

    The values stay as they are. Nothing is discounted if there is no noise, or if the option
    `unclustered` says how to count it. With groups, `of_groups` holds the values of the aggregates
    in `discounts_over_groups`. A score whose discount is not known is marked as `flattered`, so
    that no gate on it passes.
    """
    marked = dict(scores)
    if options.unclustered is not None or not scores["n_unclustered"].value:
        return marked
    noise = share_of_noise({name: scores[name].value for name in NOISE_COUNTS if name in scores})
    knows_noise = scores_every_row_alike(options) or "scored_noise_share" in scores
    for name, score in scores.items():
        if of_groups and f"discount of {name}" in of_groups:
            marked[name] = score._replace(discount=of_groups[f"discount of {name}"])
        elif name in DISCOUNTED_BY_NOISE and knows_noise:
            marked[name] = score._replace(discount=score.value * noise)
        # Variation of information has no worst value that noise could be charged at.
        elif base_metric(name) in (*DISCOUNTED_BY_NOISE, "variation_of_information"):
            marked[name] = score._replace(flattered=True)
    return marked


def discount_of_change(before: Score, after: Score) -> float | None:
    """Return how much a score's discount grew between two runs, or None if it has no discount.

    The result is never negative: less noise does not make up for a score that fell.
    """
    if after.discount is None:
        return None
    return max(0.0, after.discount - (before.discount or 0.0))


def slice_discount(metric: str, value: float | None, scores: Mapping[str, float]) -> float | None:
    """Return the discount of a slice's score or change, from the other scores of that slice.

    The result is None if the slice has no noise, or if noise does not raise the metric.
    """
    if value is None or base_metric(metric) not in DISCOUNTED_BY_NOISE:
        return None
    noise = share_of_noise(scores, of_slice=True)
    if not noise:
        return None
    if metric in DISCOUNTED_BY_NOISE:
        return value * noise
    after = scores[base_metric(metric)]
    earlier_noise = noise - scores["scored_noise_share_change"]
    return max(0.0, after * noise - (after - value) * earlier_noise)


def group_discount(column: str) -> str:
    """Return SQL for what a gate takes off a group's score: the score times its share of noise.

    `column` is the score's column in `per_group`.
    """
    return f"{column} * n_unclustered / n_rows"


def discounts_over_groups(metrics: Collection[str], options: LabelOptions) -> dict[str, str]:
    """Return SQL aggregates over `per_group`, for the scores that are discounted group by group.

    A group that is all noise then adds nothing to them. One share for the whole table would leave
    it most of its perfect score. `per_group` counts only rows, so there are no such aggregates
    with weights, or if rows may be left out.
    """
    if not scores_every_row_alike(options):
        return {}
    aggregates = {}
    for name in sorted(set(metrics).intersection(DISCOUNTED_BY_NOISE)):
        discount = group_discount(name)
        aggregates[f"discount of {name}{GROUP_MEAN}"] = f"avg({discount})"
        if name in _MEANS_OF_GROUPS:
            weight = f"IF({name} IS NULL, NULL, {_MEANS_OF_GROUPS[name]})"
            aggregates[f"discount of {name}"] = f"sum({weight} * {discount}) / sum({weight})"
    return aggregates


def group_discount_of_change(metric: str, columns: Collection[str]) -> str | None:
    """Return SQL for how much a group's discount of a metric grew between two runs.

    The result is None if `columns`, those of a comparison's `per_group`, lack the change in noise.
    """
    if "noise_share_change" not in columns:
        return None
    before = f"({metric} - {metric}_change) * (noise_share - noise_share_change)"
    return f"greatest(0, {metric} * noise_share - {before})"
