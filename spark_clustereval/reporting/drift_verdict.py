"""The first screen of a report on drift: whether the model still fits, and what to look at.

The verdict makes no test of its own. It rests on the new topics and on the clusters' named changes,
whose rates of false alarms are measured, and counts them only where they are large enough to
matter. With millions of rows, a change is certain long before it is large.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from spark_clustereval.drift.statistics import MODERATE_INSTABILITY
from spark_clustereval.reporting.drift_sentences import (
    NEW_TOPICS,
    change_of,
    id_of,
    mix_has_changed,
    share_text,
    shares_text,
    subject_of,
    topic_of,
)
from spark_clustereval.reporting.metric_names import metric_name
from spark_clustereval.reporting.page import CLUSTERS, Finding
from spark_clustereval.reporting.wording import counted
from spark_clustereval.results.drift import NOISE, DriftDetails
from spark_clustereval.results.scores import Scores

# A sign that the model does not fit matters if it concerns this share of the rows.
MATTERING_SHARE = 0.02
# A cluster has left its place if its centroid moved by this much of its spread, or if its share of
# outliers is twice the usual 5%.
_FAR_SHIFT = 0.25
_MANY_OUTLIERS = 0.1


class Sign(NamedTuple):
    """Holds a reason to doubt the model, with the share of the input's rows that it concerns."""

    share: float
    reason: str
    next_step: Finding


def answer_of(
    scores: Scores, rows: Sequence[Any], details: DriftDetails, is_refitted: bool
) -> list[str]:
    """Return three paragraphs: the verdict, what changed most, and the next step.

    `rows` are those of `Drift.clusters`, the strongest evidence first. `is_refitted` says that two
    different fits made the two tables' clusters.
    """
    candidates = [
        _of_topics(scores, details),
        _of_noise(rows),
        _of_new_clusters(rows, details),
        _of_displaced_clusters(rows, details),
    ]
    signs = [sign for sign in candidates if sign is not None]
    mattering = [sign for sign in signs if sign.share >= MATTERING_SHARE]
    changes = _changes(scores, rows, details)
    if signs and is_refitted:
        first = (mattering or signs)[0]
        verdict = f"The rows or the new fit differ from the baseline: {first.reason}."
        step = "Next, assign the rows with the old model, to see the drift of the rows alone."
        return [verdict, changes, step]
    if mattering:
        # The first sign often causes the later ones, as a new topic drags its cluster along.
        first = mattering[0]
        verdict = f"The model no longer fits everything: {first.reason}."
        return [verdict, changes, first.next_step]
    if signs:
        first = signs[0]
        verdict = f"Only a small part of the rows is shown not to fit the model: {first.reason}."
        return [verdict, changes, first.next_step]
    return [_without_signs(scores, rows, details), changes, _next_step(scores, rows, details)]


def _of_topics(scores: Scores, details: DriftDetails) -> Sign | None:
    if not details.topics:
        return None
    share = scores["new_topic_share"]
    count = len(details.topics)
    kinds = "a new topic" if count == 1 else f"{count} new topics"
    reason = (
        f"about {share_text(share)} of the rows or more are in {kinds}, which the baseline all but "
        "lacks"
    )
    step = "Next, read the rows of new topic 1. If such rows will keep coming, fit the model again."
    return Sign(share, reason, Finding(step, NEW_TOPICS, details.topics[0].id))


def _of_noise(rows: Sequence[Any]) -> Sign | None:
    for row in rows:
        if id_of(row) == NOISE and row.change == "grew":
            before, now = shares_text(row.baseline_share, row.share)
            reason = f"{now} of the rows are left as noise, against {before} in the baseline"
            step = "Next, read the rows of the noise, and check their features."
            return Sign(row.share - row.baseline_share, reason, Finding(step, CLUSTERS, NOISE))
    return None


def _of_new_clusters(rows: Sequence[Any], details: DriftDetails) -> Sign | None:
    new = [row for row in rows if row.change == "new"]
    if not new:
        return None
    share = sum(row.share for row in new)
    clusters = counted(len(new), "cluster")
    reason = f"{share_text(share)} of the rows are in {clusters} that the baseline lacks"
    first = id_of(new[0])
    step = (
        f"Next, read the rows of {subject_of(first, details)}, and check that one model made both "
        "tables' clusters."
    )
    return Sign(share, reason, Finding(step, CLUSTERS, first))


def _of_displaced_clusters(rows: Sequence[Any], details: DriftDetails) -> Sign | None:
    displaced = [row for row in rows if _is_displaced(row)]
    if not displaced:
        return None
    share = sum(row.share for row in displaced)
    clusters = counted(len(displaced), "cluster")
    reason = f"{share_text(share)} of the rows are in {clusters} that moved or spread far"
    first = id_of(displaced[0])
    step = (
        f"Next, read the rows of {subject_of(first, details)}, and check that the features are "
        "computed as before. If they are, fit the model again."
    )
    return Sign(share, reason, Finding(step, CLUSTERS, first))


def _is_displaced(row: Any) -> bool:
    if row.change not in ("moved", "spread"):
        return False
    return (row.centroid_shift or 0) >= _FAR_SHIFT or (row.outlier_share or 0) >= _MANY_OUTLIERS


def _without_signs(scores: Scores, rows: Sequence[Any], details: DriftDetails) -> str:
    """Return the verdict where nothing speaks against the model, with what could not be seen."""
    has_changed = mix_has_changed(scores, rows)
    if "new_topic_share" not in scores:
        mix = "has changed" if has_changed else "shows no large change"
        if not has_changed and scores["population_stability"] >= MODERATE_INSTABILITY:
            mix = "differs, but with so few rows chance may explain that"
        return f"The mix of the clusters {mix}. Shares alone cannot tell whether the model fits."
    if details.least_topic_share is None:
        return "There are too few rows to tell whether the model still fits."
    if math.isnan(scores["centroid_shift"]) or math.isnan(scores["outlier_share"]):
        return (
            "No new topic was found, but whether the model still fits is open: the clusters' "
            "distances could not be measured."
        )
    if any(_may_be_displaced(row) for row in rows):
        return (
            "No new topic was found, but whether the model still fits is open: a cluster whose "
            "share changed may have moved too."
        )
    mix = ", though the mix of the clusters has changed" if has_changed else ""
    return (
        f"Nothing shows that the model has stopped fitting{mix}. No new topic was found. A small "
        f"one can be missed, and one under {share_text(details.least_topic_share)} of the rows "
        "always is."
    )


def _may_be_displaced(row: Any) -> bool:
    """Tell whether a far move may hide behind a change of share, since only one change is named."""
    is_resized = row.change in ("grew", "shrank") and row.share >= MATTERING_SHARE
    return is_resized and (row.centroid_shift or 0) >= _FAR_SHIFT


def _changes(scores: Scores, rows: Sequence[Any], details: DriftDetails) -> str:
    """Return the paragraph on the clearest new topic, or else on the clearest change."""
    if details.topics:
        return topic_of(details.topics[0], details)
    count = scores["n_drifted_clusters"]
    if not count:
        return drifted_count(count)
    first = change_of(_clearest_change(rows), details)
    return Finding(f"{drifted_count(count)} {first}", first.evidence, first.cluster)


def _clearest_change(rows: Sequence[Any]) -> Any:
    return next(row for row in rows if row.change)


def drifted_count(count: float) -> str:
    if not count:
        return "No single cluster changed by more than chance explains."
    return f"{counted(count, 'cluster')} changed by more than chance explains."


def _next_step(scores: Scores, rows: Sequence[Any], details: DriftDetails) -> str:
    """Return what to do where nothing speaks against the model."""
    if "new_topic_share" not in scores:
        return "Next, give features_col, to look for new topics and for clusters that moved."
    if details.least_topic_share is None:
        return "Next, gather more rows, such as those of several nights."
    for name in ("centroid_shift", "outlier_share"):
        if math.isnan(scores[name]):
            return Finding(f"Next, read the note on the {metric_name(name)}.", "All scores")
    if not scores["n_drifted_clusters"]:
        return "Nothing here calls for a new fit."
    row = _clearest_change(rows)
    first = id_of(row)
    subject = subject_of(first, details)
    step = f"Next, read the rows of {subject}, and check where they come from."
    if row.change in ("emptied", "shrank"):
        step = f"Next, find out why {subject} lost its share, such as a source that is missing."
    return Finding(step, CLUSTERS, first)
