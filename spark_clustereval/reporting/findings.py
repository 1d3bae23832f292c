"""Plain sentences about what the numbers show."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from spark_clustereval.definitions import FLATTERED_BY_NOISE, OF_INFORMATION, base_metric
from spark_clustereval.errors import percent, rows_phrase
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting.page import Finding, Names
from spark_clustereval.reporting.wording import clipped, fixed, plain_id, shown
from spark_clustereval.results.chance import MARGIN, beats_chance
from spark_clustereval.results.coverage import Coverage
from spark_clustereval.results.scores import Scores

# A gap between two scores that is worth a reader's time.
GAP = 0.05
# A cluster with this many times the spread of another is clearly the wider.
_WIDER = 1.5
_NAMED_CLUSTERS = 3
_LOWEST = "Clusters of lowest silhouette"
_LEFT_OUT = {
    "n_unclustered": "without a cluster",
    "n_unlabelled": "without a label",
    "n_small_class_rows": "in classes under min_class_size",
    "n_invalid_features": "with invalid features",
    "n_zero_weight": "of weight 0",
}


def _quoted(ids: Sequence[Any]) -> str:
    return ", ".join(f"“{clipped(shown(each), 40)}”" for each in ids)


def of_scores(scores: Scores, options: LabelOptions | None = None) -> Iterator[str]:
    """Yield sentences about what the overall scores show.

    `options` holds the policies that the scores were computed under.
    """

    def get(name: str) -> float:
        return scores.get(name, math.nan)

    # A policy that met no row explains nothing.
    unclustered = options.unclustered if options and get("n_unclustered") > 0 else "error"
    if unclustered is None:
        yield of_noise(scores)
    unlabelled = options.unlabelled if options and get("n_unlabelled") > 0 else "error"
    precision = get("bcubed_precision")
    recall = get("bcubed_recall")
    estimated = "bcubed_f1" in scores and scores.interval("bcubed_f1") is not None
    if estimated:
        yield (
            f"The scores are estimates for the whole table, from {get('n_classes'):,.0f} fully "
            "labelled classes. What follows about classes describes that sample."
        )
    if abs(precision - recall) >= GAP:
        worse = _larger_fault(recall < precision, unclustered, unlabelled)
        sides = f"precision {precision:.2f}, recall {recall:.2f}"
        # The heat map leaves out the unlabelled rows, which cost an estimate its precision.
        hidden = estimated and precision < recall
        evidence = "Clusters that lose most precision" if hidden else "Where each class went"
        yield Finding(f"{worse}: that is the larger fault ({sides}).", evidence)
    for name in ("recall", "precision"):
        by_item = get(f"bcubed_{name}")
        macro = get(f"bcubed_{name}_macro")
        if abs(by_item - macro) >= GAP:
            yield Finding(
                f"Item and macro {name} disagree ({by_item:.2f} and {macro:.2f}): "
                f"{'small' if macro < by_item else 'large'} classes fare worse.",
                "BCubed by class",
            )
    if not math.isnan(get("silhouette")):
        yield of_silhouette(scores, options)
    if not math.isnan(density := get("dbcv")):
        reading = (
            "denser inside than between them"
            if density > 0
            else "no denser inside than between them"
        )
        yield (
            f"With a DBCV of {fixed(density, 2)}, the clusters are {reading}. That holds for any "
            "shape."
        )
    items = "clustered items" if unclustered in ("drop", "no_credit") else "items"
    if get("largest_cluster_share") > 0.5 and get("n_clusters") > 2:
        pool = "; the rows without a cluster count as one" if (unclustered == "one_cluster") else ""
        share = percent(scores["largest_cluster_share"])
        yield Finding(f"One cluster holds {share} of the {items}{pool}.", "Cluster sizes")
    if get("singleton_share") > 0.2:
        alone = "alone in their cluster"
        if unclustered in ("singletons", None):
            alone += ", or have none"
        yield Finding(
            f"Of the {items}, {percent(scores['singleton_share'])} are {alone}.", "Cluster sizes"
        )
    explained = {"n_unlabelled": estimated, "n_unclustered": unclustered is None}
    counts = [name for name in _LEFT_OUT if not explained.get(name)]
    gaps = [f"{rows_phrase(scores[name])} {_LEFT_OUT[name]}" for name in counts if get(name) > 0]
    if gaps:
        yield f"The table has {' and '.join(gaps)}. The options below say how they were counted."


def of_noise(scores: Scores) -> str:
    rows = scores["n_unclustered"]
    share = percent(scores["n_unclustered"] / scores["n_rows"])
    text = f"The clustering calls {rows_phrase(rows)} noise, which is {share} of the table."
    if "bcubed_f1" in scores:
        text += " In BCubed, each such row is a cluster of its own, which raises precision."
    if any(base_metric(name) in OF_INFORMATION for name in scores):
        text += " In NMI and the other scores of information, they are one cluster."
    if "silhouette" in scores:
        text += " In the silhouette, each scores 0."
    if any(not math.isnan(scores.get(name, math.nan)) for name in FLATTERED_BY_NOISE):
        text += " SSE, Davies-Bouldin and Calinski-Harabasz describe only the other rows."
    return text


def _larger_fault(split: bool, unclustered: str | None, unlabelled: str) -> str:
    if split:
        if unclustered in ("singletons", "no_credit", None):
            return "Classes are split, or their rows have no cluster"
        return "Classes are split"
    return (
        "Classes are mixed together"
        + (", or pooled as rows without a cluster" if (unclustered == "one_cluster") else "")
        + (
            ", or share clusters with unlabelled rows"
            if (unlabelled in ("singletons", "no_credit"))
            else ""
        )
    )


def of_silhouette(scores: Scores, options: LabelOptions | None) -> Finding:
    unclustered = options.unclustered if options and scores.get("n_unclustered", 0) > 0 else "error"
    distance = scores.method("silhouette").rpartition(" ")[2]
    return Finding(_of_silhouette(scores, unclustered), f"Silhouettes ({distance})")


def _of_silhouette(scores: Scores, unclustered: str | None) -> str:
    value = scores["silhouette"]
    coverage = Coverage.of(scores, unclustered)
    low, high = scores.interval("silhouette") or (value, value)
    better = beats_chance(scores)
    chance = scores.get("silhouette_chance", math.nan)
    if high - low > 2 * GAP and not better and not high <= chance + MARGIN:
        return (
            f"The silhouette lies between {fixed(low, 2)} and {fixed(high, 2)}, which is too wide "
            "to judge the clusters by. Raise max_sample_size."
        )
    if better is None:
        closer = "closer" if value > 0 else "no closer"
        text = (
            f"With a silhouette of {fixed(value, 2)}, the average row is {closer} to its own "
            f"cluster than to the next{coverage.caveat}. What chance would score is not known here."
        )
    else:
        text = (
            f"With a silhouette of {fixed(value, 3)}, the clusters are "
            f"{'' if better else 'no '}better than chance{coverage.caveat}: rows with like "
            f"columns and no groups score {fixed(chance, 3)}."
        )
        if better:
            text += " So the clusters show more than the columns give on their own."
        else:
            text += " Groups that overlap much, or are not round, also score this low."
    alone = scores.get("singleton_share", 0)
    if unclustered == "no_credit":
        alone = 1 - (1 - alone) * coverage.clustered_share
    # Those items score 0, so the others' mean follows.
    if alone < 1 and value / (1 - alone) - value >= GAP:
        which = "noise or alone," if unclustered in (None, "no_credit") else "alone"
        text += (
            f" The score is held down by the {alone:.0%} of the items that are {which} and score "
            f"0; the others average {value / (1 - alone):.2f}."
        )
    return text


def of_classes(worst: Sequence[Any], classes: float) -> Iterator[str]:
    top = worst[: max(1, min(5, int(classes // 3)))]
    share = sum(row.lost_recall_share for row in top)
    # Where the loss is spread thin, the first few classes are no place to start.
    if share >= GAP:
        subject = f"{len(top)} classes cause" if top[1:] else "One class causes"
        named = _quoted([row.label for row in top])
        yield Finding(
            f"{subject} {share:.0%} of the lost recall: {named}.", "Classes that lose most recall"
        )


def of_merges(best: Sequence[Any], name: Names = plain_id) -> Iterator[str]:
    for row in best[:1]:
        yield Finding(
            f"Merging clusters “{name(row.cluster_a)}” and “{name(row.cluster_b)}”, which "
            f"split the class {_quoted([row.label])}, would raise F1 by {shown(row.f1_change)}.",
            "Merges that would help",
        )


def of_profiles(profiles: Sequence[Any], name: Names = plain_id) -> Iterator[str]:
    """Yield sentences about the clusters of lowest silhouette.

    `profiles` are all rows of `cluster_profiles` with more than one item, the worst first.
    """
    negative = [r for r in profiles if (r.silhouette if r.ci_high is None else r.ci_high) < 0]
    for row in negative[:_NAMED_CLUSTERS] or [r for r in profiles[:1] if r.negative_share >= 0.1]:
        nearest = "Nearest to it are rows without a cluster."
        if row.nearest_cluster is not None:
            nearest = f"Its nearest is “{name(row.nearest_cluster)}”."
        yield Finding(
            f"Cluster “{name(row.cluster)}” has {'a negative' if negative else 'the lowest'} "
            f"silhouette ({fixed(row.silhouette, 2)}): {row.negative_share:.0%} of its rows lie "
            f"closer to another cluster. {nearest}{_width(row, profiles)}",
            _LOWEST,
            row.cluster,
        )
    if len(negative) > _NAMED_CLUSTERS:
        yield Finding(f"In all, {len(negative):,} clusters have a negative silhouette.", _LOWEST)


def _width(row: Any, profiles: Sequence[Any]) -> str:
    """Say so if a low-scoring cluster is a catch-all, which has no two halves to fall into."""
    spreads = {other.cluster: other.spread for other in profiles if other.cluster != row.cluster}
    # Spreads are Euclidean, and say nothing about angles.
    if not spreads or row.spread is None or row.method.endswith("cosine"):
        return ""
    usual = statistics.median(spreads.values())
    nearest = spreads.get(row.nearest_cluster, 0)
    if row.spread > _WIDER * max(usual, nearest):
        return (
            f" It is much wider than most clusters (spread {shown(row.spread)} against "
            f"{shown(usual)}), as a catch-all is."
        )
    return ""
