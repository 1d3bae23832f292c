"""The first sentences of a report on one clustering: how good it is, and what to do."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from spark_clustereval.errors import percent
from spark_clustereval.features.profiles import Overlap
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting import findings
from spark_clustereval.reporting.cards import Cards
from spark_clustereval.reporting.losses import Loss
from spark_clustereval.reporting.metric_names import metric_name, number, quoted
from spark_clustereval.reporting.page import CLUSTERS, Finding
from spark_clustereval.reporting.wording import counted, share_text, shown
from spark_clustereval.results.earned_by_noise import is_near_chance_with_noise
from spark_clustereval.results.scores import Scores

# The lowest `bcubed_f1_adjusted` that each word stands for.
_GRADES = {
    "perfectly": 1 - 1e-12,
    "almost perfectly": 0.98,
    "very well": 0.9,
    "well": 0.75,
    "only in part": 0.5,
    "poorly": 0,
}
# Splits or merges are said to cost more if they lose _MORE times what the others do. A class, a
# cluster or the noise is named as the place to start only from the share _MATTERS.
_MORE = 1.2
_MATTERS = 0.05
LOST_RECALL = "Classes that lose most recall"
LOST_PRECISION = "Clusters that lose most precision"


class Remedy(Finding):
    """Advice to change the model, which the page of a failed run leaves out."""


def has_bcubed(scores: Scores) -> bool:
    """Tell whether BCubed's F1, precision and recall are all present and defined."""
    return all(
        math.isfinite(scores.get(f"bcubed_{name}", math.nan))
        for name in ("f1", "precision", "recall")
    )


def splits_cost_more(scores: Scores) -> bool:
    return scores["bcubed_recall"] < scores["bcubed_precision"]


def of_scores(scores: Scores, options: LabelOptions, overlap: Overlap | None) -> Iterator[str]:
    """Yield the sentences that say how good a clustering is, or why the page cannot say."""
    undefined = [name for name in ("bcubed_f1", "silhouette") if math.isnan(scores.get(name, 0))]
    if has_bcubed(scores):
        yield from _against_labels(scores, options)
    elif not math.isnan(scores.get("silhouette", math.nan)):
        yield findings.of_silhouette(scores, options, overlap)
    elif undefined:
        yield (
            f"This page cannot say how good the clustering is: the {metric_name(undefined[0])} "
            f"is {scores.note(undefined[0])}."
        )
    elif options.label_col is None and "sse" not in scores:
        yield (
            "This page describes the clusters. To learn how good they are, give label_col or "
            "features_col."
        )
    else:
        yield "This page has only the scores that were asked for. For a verdict, leave out metrics."


def _graded(scores: Scores) -> str:
    """Return sentences that grade the clusters against the labels, from poor to perfect.

    The grade goes by `bcubed_f1_adjusted`, which is how far F1 gets from that of a trivial
    clustering towards 1. The sentences call the trivial clustering "doing nothing".
    """
    value = scores["bcubed_f1"]
    # Three decimals would round a score with errors up to the perfect one.
    f1 = f"BCubed F1 is {number(value, 1) if value > 0.999 else shown(value)}"
    interval = scores.interval("bcubed_f1")
    if interval:
        f1 += f" (an estimate, from {shown(interval[0])} to {shown(interval[1])})"
    adjusted = scores.get("bcubed_f1_adjusted", math.nan)
    trivial = scores.get("bcubed_f1_trivial", math.nan)
    if math.isnan(trivial):
        return f"{f1}, where 1 is perfect. What doing nothing would score is not known here."
    if math.isnan(adjusted):
        return f"{f1}. These labels cannot grade the clusters, since doing nothing scores 1."

    scale = f"{f1}, where doing nothing scores {shown(trivial)} and 1 is perfect"
    low, high = scores.interval("bcubed_f1_adjusted") or (adjusted, adjusted)
    if adjusted <= 0 and high < _GRADES["only in part"]:
        return f"The clusters match the labels no better than doing nothing: {scale}."
    if is_near_chance_with_noise(scores):
        return (
            "The clusters match the labels hardly better than random ones: the adjusted Rand index "
            f"is {shown(scores['adjusted_rand'])}, where chance scores 0. {f1}, but there each "
            "noise row counts as a pure cluster."
        )
    if low <= 0:
        return f"The labels are too few to tell whether the clusters beat doing nothing: {scale}."
    verb = "match" if _grade(low) == _grade(high) else "seem to match"
    return f"The clusters {verb} the labels {_grade(adjusted)}: {scale}."


def _grade(adjusted: float) -> str:
    return next(word for word, lowest in _GRADES.items() if adjusted >= lowest)


def _against_labels(scores: Scores, options: LabelOptions) -> Iterator[str]:
    """Yield the grade against the labels, and whether splits or merges cost more."""
    yield _graded(scores)
    merged = max(0, 1 - scores["bcubed_precision"])
    split = max(0, 1 - scores["bcubed_recall"])
    if max(merged, split) < 1e-12:
        return
    if _has_rows_without_credit(scores, options):
        yield (
            f"Precision loses {share_text(merged)} and recall {share_text(split)}, in part for "
            "rows that get no credit because they lack a cluster or a label."
        )
        return
    splits = "splits and rows without a cluster" if _noise_share(scores, options) else "splits"
    split_cost = f"{share_text(split)} of a row's class lies outside its cluster"
    merge_cost = f"{share_text(merged)} of a row's cluster belongs to other classes"
    if split > min(_MORE * merged, merged + findings.GAP):
        yield (
            f"{splits.capitalize()} cost more than merges: on average, {split_cost}, and "
            f"{merge_cost}."
        )
    elif merged > min(_MORE * split, split + findings.GAP):
        yield f"Merges cost more than {splits}: on average, {merge_cost}, and {split_cost}."
    else:
        yield f"Merges cost about as much as {splits}: on average, {split_cost}, and {merge_cost}."


def _has_rows_without_credit(scores: Scores, options: LabelOptions) -> bool:
    """Tell whether some rows score 0 though they were neither merged nor split."""
    policies = {"n_unclustered": options.unclustered, "n_unlabelled": options.unlabelled}
    return any(scores.get(count) and policy == "no_credit" for count, policy in policies.items())


def _noise_share(scores: Scores, options: LabelOptions) -> float:
    """Return the share of the rows that have no cluster, or 0 if it explains little lost recall.

    It must be at least 5%, and a quarter of the lost recall. Under `unclustered="drop"` it is 0.
    """
    share = scores.get("n_unclustered", 0) / scores["n_rows"]
    lost = 1 - scores["bcubed_recall"]
    # Noise that a policy left out has cost nothing.
    return share if share >= max(_MATTERS, lost / 4) and options.unclustered != "drop" else 0


def of_worst_place(
    scores: Scores,
    options: LabelOptions,
    classes: Sequence[Any],
    clusters: Sequence[Any],
    cards: Cards,
) -> Iterator[str]:
    """Yield a sentence on where to start: the noise, or the class or cluster that loses most.

    `classes` and `clusters` are the worst rows of `per_class` and `per_cluster`, the worst first.
    """
    noise = _noise_share(scores, options) if splits_cost_more(scores) else 0
    if noise:
        yield Finding(
            f"Start with the {percent(noise)} of the rows that have no cluster.", LOST_RECALL
        )
        return
    if classes and (splits_cost_more(scores) or not clusters):
        loss = Loss.of_recall(scores, classes)
        evidence = LOST_RECALL
        remedy = "link more, or use fewer clusters"
        place = f"the class {quoted(classes[0].label)}"
        pieces = "has rows without a cluster"
        if classes[0].n_clusters > 1:
            pieces = f"is in {classes[0].n_clusters:,} pieces"
        start = f"Start with {place}, which {pieces} and causes"
    elif clusters:
        loss = Loss.of_precision(scores, clusters)
        evidence = LOST_PRECISION
        remedy = "link less, or use more clusters"
        place = f"the cluster “{cards.name(clusters[0].cluster)}”"
        start = f"Start by splitting {place}, which causes"
    else:
        return
    lost = f"the lost {loss.score}"
    share = percent(round(loss.shares[0], 9))
    if loss.is_estimate:
        yield Finding(f"Of the labelled rows, {place} loses the most {loss.score}.", evidence)
    elif loss.is_thin and loss.shares[0] < _MATTERS:
        text = f"{loss.concentration(lost)}, and the worst, {place}, has {share}."
        yield Remedy(f"{text} The loss is spread thin, so change the model: {remedy}.", evidence)
    elif loss.holding(0.5) == 1:
        yield Finding(f"{start} {share} of {lost}.", evidence)
    else:
        yield Finding(f"{start} {share} of {lost}. {loss.concentration('that loss')}.", evidence)


def of_clusters(scores: Scores, cards: Cards) -> Iterator[str]:
    """Yield a sentence with the number of clusters, and the names or the share of the largest."""
    largest = sorted(cards.by_id.values(), key=lambda card: -card.size)[:2]
    if not largest:
        return
    count = counted(scores["n_clusters"], "cluster")
    if scores["n_clusters"] == 1:
        yield Finding(f"Its only cluster is “{largest[0].name}”.", CLUSTERS)
        return
    if any(card.label for card in cards.by_id.values()):
        named = " and ".join(f"“{card.name}”" for card in largest)
        verb = "are" if len(largest) > 1 else "is"
        yield Finding(f"Of {count}, the largest {verb} {named}.", CLUSTERS)
        return
    size = ""
    if "largest_cluster_share" in scores:
        size = f"; the largest holds {percent(scores['largest_cluster_share'])} of the rows"
    yield Finding(f"It has {count}{size}. To name each cluster, give text_col or cols.", CLUSTERS)
