"""Plain sentences about what the numbers show."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from spark_clustereval.errors import rows_phrase
from spark_clustereval.reporting.page import shown
from spark_clustereval.scores import Scores
from spark_clustereval.verdict import has_plain_silhouette

# A gap between two scores that is worth a reader's time.
_GAP = 0.05
_LEFT_OUT = {
    "n_unclustered": "without a cluster",
    "n_unlabelled": "without a label",
    "n_small_class_rows": "in classes under min_class_size",
}


def _quoted(ids: Sequence[Any]) -> str:
    return ", ".join(f"“{shown(each)[:40]}”" for each in ids)


def of_scores(scores: Scores) -> Iterator[str]:
    def get(name: str) -> float:
        return scores.get(name, math.nan)

    precision, recall = get("bcubed_precision"), get("bcubed_recall")
    estimated = "bcubed_f1" in scores and scores.interval("bcubed_f1") is not None
    if estimated:
        yield (
            f"The scores are estimates for the whole table, from {get('n_classes'):,.0f} fully "
            "labelled classes. What follows about classes describes that sample."
        )
    if abs(precision - recall) >= _GAP:
        worse = "Classes are split" if recall < precision else "Classes are mixed together"
        yield f"{worse}: that is the larger fault (precision {precision:.2f}, recall {recall:.2f})."
    for name in ("recall", "precision"):
        by_item, macro = get(f"bcubed_{name}"), get(f"bcubed_{name}_macro")
        if abs(by_item - macro) >= _GAP:
            yield (
                f"Item and macro {name} disagree ({by_item:.2f} and {macro:.2f}): "
                f"{'small' if macro < by_item else 'large'} classes fare worse."
            )
    if has_plain_silhouette(scores):
        value = scores["silhouette"]
        reading = "stand well apart" if value >= 0.5 else "touch" if value >= 0.25 else "overlap"
        yield f"With a silhouette of {value:.2f}, the clusters {reading} in feature space."
    if get("largest_cluster_share") > 0.5 and get("n_clusters") > 2:
        yield f"One cluster holds {scores['largest_cluster_share']:.0%} of the items."
    if get("singleton_share") > 0.2:
        yield f"{scores['singleton_share']:.0%} of the items are alone in their cluster."
    counts = [name for name in _LEFT_OUT if not (estimated and name == "n_unlabelled")]
    gaps = [f"{rows_phrase(scores[name])} {_LEFT_OUT[name]}" for name in counts if get(name) > 0]
    if gaps:
        yield f"The table has {' and '.join(gaps)}. The options below say how they were counted."


def of_classes(worst: Sequence[Any], classes: float) -> Iterator[str]:
    top = worst[: max(1, min(5, int(classes // 3)))]
    if top:
        share = sum(row.lost_recall_share for row in top)
        subject = f"{len(top)} classes cause" if top[1:] else "One class causes"
        yield f"{subject} {share:.0%} of the lost recall: {_quoted([row.label for row in top])}."


def of_merges(best: Sequence[Any]) -> Iterator[str]:
    for row in best[:1]:
        yield (
            f"Merging clusters {_quoted([row.cluster_a])} and {_quoted([row.cluster_b])}, which "
            f"split the class {_quoted([row.label])}, would raise F1 by {shown(row.f1_change)}."
        )


def of_profiles(worst: Sequence[Any]) -> Iterator[str]:
    negative = [row for row in worst if row.silhouette < 0]
    for row in negative[:3] or [row for row in worst[:1] if row.negative_share >= 0.1]:
        yield (
            f"Cluster {_quoted([row.cluster])} has {'a negative' if negative else 'the lowest'} "
            f"silhouette ({row.silhouette:.2f}): {row.negative_share:.0%} of its rows lie closer "
            f"to another cluster. Its nearest is {_quoted([row.nearest_cluster])}."
        )
