"""The sentences that say how a cluster changed, what a new topic is, and how the shares moved."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from spark_clustereval.drift.evidence import stability_by_chance
from spark_clustereval.drift.statistics import MODERATE_INSTABILITY
from spark_clustereval.errors import percent
from spark_clustereval.reporting.page import CLUSTERS, ClusterCard, Finding
from spark_clustereval.reporting.wording import clipped, counted, fixed, plain_id
from spark_clustereval.results.drift import NOISE, DriftDetails, NewTopic, listed_id
from spark_clustereval.results.scores import Scores

NEW_TOPICS = "New topics"
OF_SHARES = ("grew", "shrank", "new", "emptied")
_LARGE_INSTABILITY = 0.25
_MOST_DECIMALS = 8


def id_of(row: Any) -> str:
    """Return what a page lists a row of `Drift.clusters` as. The row's ids must be text."""
    return listed_id(row.cluster, row.baseline_cluster)


def name_of(id_: str, details: DriftDetails) -> str:
    """Return a cluster's id with its name, as its card has them."""
    return ClusterCard(id_, 0, details.description(id_).name or "").name


def subject_of(id_: str, details: DriftDetails) -> str:
    """Return how a sentence refers to a cluster or to the noise."""
    if id_ == NOISE:
        return "the noise"
    return f"cluster “{clipped(name_of(id_, details), 60)}”"


def shares_text(*shares: float) -> list[str]:
    """Return shares in percent, with two digits, or as many more as tell them apart."""
    smallest = min((share for share in shares if share), default=1)
    decimals = max(0, -1 - math.floor(math.log10(smallest)))
    while decimals < _MOST_DECIMALS:
        distinct = {0, 1, *shares}
        if len({round(100 * share, decimals) for share in distinct}) == len(distinct):
            break
        decimals += 1
    return [f"{share:.{decimals}%}" if share else "0%" for share in shares]


def share_text(share: float) -> str:
    (text,) = shares_text(share)
    return text


def change_of(row: Any, details: DriftDetails) -> Finding:
    """Return the sentence that says how one cluster changed."""
    subject = subject_of(id_of(row), details)
    return Finding(f"{subject[0].upper()}{subject[1:]} {_how(row)}.", CLUSTERS, id_of(row))


def _how(row: Any) -> str:
    before, now = shares_text(row.baseline_share, row.share)
    rows = counted(row.size, "row")
    earlier_rows = counted(row.baseline_size, "row")
    if row.change == "moved":
        return f"moved{_distance(row.centroid_shift)}"
    if row.change == "spread":
        return f"spread out: its rows lie farther from the centroid{_outliers(row)}"
    if row.change == "tightened":
        return f"tightened: its rows lie closer to the centroid{_outliers(row)}"
    if row.change == "new":
        return f"is new, and holds {rows} ({now})"
    if row.change == "emptied":
        return f"held {earlier_rows} ({before}), and is now empty"
    # The tables may differ in size, so a share may grow while its count falls.
    return f"{row.change} from {before} of the rows ({row.baseline_size:,}) to {now} ({row.size:,})"


def _distance(shift: float) -> str:
    """Return the end of a sentence on how far a centroid moved.

    `shift` is in units of the cluster's spread in the baseline, and is infinite if that was 0.
    """
    if math.isinf(shift):
        return ", and its rows in the baseline were all equal"
    amount = "under 0.01" if shift < 0.01 else f"{shift:.2f}"
    return f" by {amount} times its spread"


def _outliers(row: Any) -> str:
    if row.outlier_share is None:
        return ""
    return f", and {percent(row.outlier_share)} of them are outliers"


def topic_title(topic: NewTopic, details: DriftDetails) -> str:
    name = details.description(topic.id).name
    return f"topic {topic.number}" + (f", “{clipped(plain_id(name), 60)}”," if name else "")


def topic_of(topic: NewTopic, details: DriftDetails) -> Finding:
    """Return the sentence that says how large a new topic is, and what the model made of it."""
    host, share = next(iter(topic.assigned.items()))
    text = (
        f"New {topic_title(topic, details)} has about {counted(topic.size, 'row')} or more "
        f"({share_text(topic.share)}). The model put {percent(share)} of them in "
        f"{subject_of(host, details)}."
    )
    return Finding(text, NEW_TOPICS, topic.id)


def mix_has_changed(scores: Scores, rows: Sequence[Any]) -> bool:
    """Tell whether the clusters' shares moved at least moderately, and by more than chance."""
    index = scores["population_stability"]
    clusters = int(max(len(rows), scores["n_clusters"], scores["n_baseline_clusters"]))
    by_chance = stability_by_chance(clusters, scores["n_rows"], scores["n_baseline_rows"])
    is_certain = index >= by_chance or any(row.change in OF_SHARES for row in rows)
    return is_certain and index >= MODERATE_INSTABILITY


def overall_shares(scores: Scores, rows: Sequence[Any]) -> str:
    """Return the sentence on how much the clusters' shares of the rows changed overall."""
    index = scores["population_stability"]
    if index < MODERATE_INSTABILITY:
        size = "little"
    elif not mix_has_changed(scores, rows):
        return (
            f"The population stability index is {fixed(index, 3)}, but with so few rows chance "
            "may explain that."
        )
    elif index < _LARGE_INSTABILITY:
        size = "moderately"
    else:
        size = "much"
    return (
        f"Overall the shares changed {size}: the population stability index is {fixed(index, 3)}, "
        "where 0.1 and 0.25 are the usual bounds."
    )
