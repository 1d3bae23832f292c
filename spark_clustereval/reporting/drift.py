"""The section of a report on drift: whether the clusters still fit, and which of them moved."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from spark_clustereval.drift.evidence import stability_by_chance
from spark_clustereval.drift.statistics import MODERATE_INSTABILITY
from spark_clustereval.errors import percent
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    all_scores,
    headline_cards,
    table_of,
)
from spark_clustereval.reporting.wording import clipped, counted, fixed, shown
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.scores import Scores, cautions_of

LISTED_CLUSTERS = 2000
_DRAWN = 15
_NAMED = 3
_TABLE = "Clusters, by the evidence of a change"


def of_drift(result: Drift) -> Section:
    from spark_clustereval.reporting.charts.group_charts import draw_shares_of_drift

    scores = result.scores
    first = result.clusters.orderBy("rank").limit(LISTED_CLUSTERS + 1)
    rows = with_text_ids(first, "cluster", "baseline_cluster").collect()
    columns = ["cluster", "change", "share", "baseline_share", "size", "baseline_size"]
    if result.options.match == "centroid":
        columns.append("baseline_cluster")
    columns += [name for name in ("centroid_shift", "outlier_share") if name in scores]
    remark = "The evidence is in standard deviations. A change is named where chance is ruled out."
    if len(rows) > LISTED_CLUSTERS:
        remark += f" Only the first {LISTED_CLUSTERS:,} are shown."
    cells = (
        row.asDict() | {"change": row.change or "", "cluster": _id(row)}
        for row in rows[:LISTED_CLUSTERS]
    )
    table = table_of(_TABLE, remark, cells, [*columns, "evidence"])
    drifted = [Finding(_change(row), _TABLE) for row in rows[:_NAMED] if row.change]
    figure = draw_shares_of_drift("Shares of the rows", [*map(_id, rows[:_DRAWN])], rows[:_DRAWN])
    cards = [card for card in headline_cards(scores) if card.name != "Rows"]
    cards.append(
        Card("Rows", shown(scores["n_rows"]), f"baseline: {shown(scores['n_baseline_rows'])}")
    )
    overall, *outliers = _overall(scores, rows)
    answer = [_verdict(scores), *drifted[:1], overall]
    findings = [*drifted[1:], *outliers, *cautions_of(scores)]
    title = f"Drift of “{result.options.cluster_col}”"
    return Section(title, cards, findings, [figure], [table, all_scores(scores)], answer=answer)


def _id(row: Any) -> str:
    """Return what the table calls a row of `Drift.clusters`, which may be noise or be emptied."""
    if row.cluster is None:
        return "(noise)" if row.baseline_cluster is None else f"(was {shown(row.baseline_cluster)})"
    return row.cluster


def _verdict(scores: Scores) -> str:
    count = scores["n_drifted_clusters"]
    if not count:
        return "No single cluster changed by more than chance explains."
    return f"{counted(count, 'cluster')} changed by more than chance explains."


def _change(row: Any) -> str:
    """Return the sentence that says how one cluster changed."""
    name = row.baseline_cluster if row.cluster is None else row.cluster
    subject = "The noise" if name is None else f"Cluster “{clipped(shown(name), 60)}”"
    before = percent(row.baseline_share)
    now = percent(row.share)
    if row.change == "moved":
        return f"{subject} moved{_distance(row.centroid_shift)}."
    if row.change == "spread":
        return f"{subject} spread out: its rows lie farther from the centroid{_outliers(row)}."
    if row.change == "tightened":
        return f"{subject} tightened: its rows lie closer to the centroid{_outliers(row)}."
    if row.change == "new":
        return f"{subject} is new, and holds {now} of the rows."
    if row.change == "emptied":
        return f"{subject} held {before} of the rows, and is now empty."
    return f"{subject} {row.change} from {before} of the rows to {now}."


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


def _shares(scores: Scores, rows: list[Any]) -> str:
    """Return the sentence on how much the clusters' shares of the rows changed overall."""
    index = scores["population_stability"]
    clusters = int(max(len(rows), scores["n_clusters"], scores["n_baseline_clusters"]))
    by_chance = stability_by_chance(clusters, scores["n_rows"], scores["n_baseline_rows"])
    a_share_changed = any(row.change in ("grew", "shrank", "new", "emptied") for row in rows)
    if MODERATE_INSTABILITY <= index < by_chance and not a_share_changed:
        return (
            f"The population stability index is {fixed(index, 3)}, but with so few rows chance "
            "may explain that."
        )
    if index < MODERATE_INSTABILITY:
        size = "little"
    elif index < 0.25:
        size = "moderately"
    else:
        size = "much"
    return (
        f"Overall the shares changed {size}: the population stability index is {fixed(index, 3)}, "
        "where 0.1 and 0.25 are the usual bounds."
    )


def _overall(scores: Scores, rows: list[Any]) -> Iterator[str]:
    yield _shares(scores, rows)
    if not math.isnan(scores.get("outlier_share", math.nan)):
        yield (
            f"Of the rows, {percent(scores['outlier_share'])} lie unusually far from their "
            "cluster's centroid in the baseline. Without drift, up to about 5% would."
        )
