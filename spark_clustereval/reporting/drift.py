"""The section of a report on drift: the verdict, the new topics, and how each cluster changed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from spark_clustereval.errors import percent
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.reporting.drift_cards import card_of_cluster, card_of_topic
from spark_clustereval.reporting.drift_sentences import (
    NEW_TOPICS,
    change_of,
    id_of,
    name_of,
    overall_shares,
    share_text,
    shares_text,
    topic_of,
)
from spark_clustereval.reporting.drift_verdict import answer_of, drifted_count
from spark_clustereval.reporting.page import (
    CLUSTERS,
    Card,
    Section,
    Table,
    all_scores,
    headline_cards,
    table_of,
)
from spark_clustereval.reporting.wording import shown
from spark_clustereval.results.drift import LISTED_CLUSTERS, Drift, DriftDetails, details_of
from spark_clustereval.results.scores import cautions_of

_DRAWN = 15
_NAMED = 3


def of_drift(result: Drift) -> Section:
    from spark_clustereval.reporting.charts.group_charts import draw_shares_of_drift

    scores = result.scores
    details = details_of(result)
    # The verdict needs every cluster. The table was made on the driver, so it fits there.
    rows = with_text_ids(result.clusters, "cluster", "baseline_cluster").orderBy("rank").collect()
    listed = rows[:LISTED_CLUSTERS]
    names = [name_of(id_of(row), details) for row in rows[:_DRAWN]]
    figure = draw_shares_of_drift("Shares of the rows", names, rows[:_DRAWN])
    boxes = [card for card in headline_cards(scores) if card.name != "Rows"]
    boxes.append(
        Card("Rows", shown(scores["n_rows"]), f"baseline: {shown(scores['n_baseline_rows'])}")
    )
    cards = [card_of_topic(topic, details) for topic in details.topics]
    cards += [card_of_cluster(row, details) for row in listed]
    return Section(
        f"Drift of “{result.options.cluster_col}”",
        boxes,
        [*_findings(result, rows), *cautions_of(scores)],
        [figure],
        [_table_of_topics(details), _table_of_clusters(result, rows), all_scores(scores)],
        clusters=cards,
        clusters_remark=_remark_on_cards(result),
        answer=answer_of(scores, rows, details, is_refitted=result.options.match == "centroid"),
    )


def _findings(result: Drift, rows: Sequence[Any]) -> Iterator[str]:
    """Yield what the first screen leaves unsaid. It has the first topic, or the first change."""
    scores = result.scores
    details = details_of(result)
    changes = [change_of(row, details) for row in rows[:_NAMED] if row.change]
    if details.topics:
        yield from (topic_of(topic, details) for topic in details.topics[1:_NAMED])
        yield drifted_count(scores["n_drifted_clusters"])
        yield from changes
    else:
        yield from changes[1:]
    yield overall_shares(scores, rows)
    if not math.isnan(scores.get("outlier_share", math.nan)):
        yield (
            f"Of the rows, {percent(scores['outlier_share'])} lie unusually far from their "
            "cluster's centroid in the baseline. Without drift, up to about 5% would."
        )
    if not (result.options.text_col or result.options.cols):
        names = "To name the clusters and any new topics, give text_col or cols to drift."
        yield names if details.shown_columns else f"{names} To see rows, give id_col or show_cols."


def _table_of_topics(details: DriftDetails) -> Table:
    remark = (
        "Each is a kind of row that the baseline has few or none of. They are found in samples, "
        "and their edges are missed, so the sizes err low."
    )
    cells = [
        [topic.id, shown(topic.size), share_text(topic.share), topic.nearest]
        for topic in details.topics
    ]
    return Table(
        NEW_TOPICS, remark, [["topic", "size", "share", "nearest cluster"], *cells], [0, 3]
    )


def _table_of_clusters(result: Drift, rows: Sequence[Any]) -> Table:
    columns = ["cluster", "change", "share", "baseline_share", "size", "baseline_size"]
    if result.options.match == "centroid":
        columns.append("baseline_cluster")
    columns += [name for name in ("centroid_shift", "outlier_share") if name in result.scores]
    remark = (
        "The strongest evidence of a change comes first, and is in standard deviations. A change "
        "is named where chance is ruled out."
    )
    cells = []
    for row in rows[:LISTED_CLUSTERS]:
        share, baseline_share = shares_text(row.share, row.baseline_share)
        texts = {"share": share, "baseline_share": baseline_share, "change": row.change or ""}
        cells.append(row.asDict() | texts | {"cluster": id_of(row)})
    return table_of(CLUSTERS, remark, cells, [*columns, "evidence"])._replace(total=len(rows))


def _remark_on_cards(result: Drift) -> str:
    remark = "Any new topics come first, and then the clusters by the evidence of a change."
    if result.options.text_col or result.options.cols:
        remark += " A cluster is described by its rows in the baseline, if it has any there."
    return remark
