"""The sections of a report on entity resolution: thresholds, judged pairs, reviews and ids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import percent, threshold_text
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.pairs.judged import JudgedScores
from spark_clustereval.pairs.tasks import TooManyLinks
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    Table,
    all_scores,
    headline_cards,
    shown,
    table_of,
)
from spark_clustereval.results.assignment import EVENTS, Assignment
from spark_clustereval.results.scores import Scores, cautions_of
from spark_clustereval.results.threshold_curve import ThresholdCurve, curve_cells

_LISTED, _DRAWN = 20, 3
_SUSPECTS = "Clusters to check first"


def of_curve(curve: ThresholdCurve, clusters: Any = None) -> Section:
    """`clusters` is what `curve.clusters_at` gave. By default they are at the curve's choice."""
    from spark_clustereval.reporting.charts.threshold_charts import draw_curve

    thresholds, cards, chosen = list(curve.scores), [], curve.threshold_in_use
    if chosen is not None:
        title = (
            "Chosen threshold"
            if curve.choice
            else "Best threshold"
            if thresholds[1:]
            else "Threshold"
        )
        cards = [Card(title, threshold_text(chosen)), *headline_cards(curve.scores[chosen])]
    table = Table("Scores by threshold", "", curve_cells(curve, thresholds))
    section = Section(
        "Choosing a threshold", cards, list(curve.notes), [draw_curve(curve)], [table]
    )
    if clusters is not None:
        _add_suspects(section, clusters)
    elif chosen is not None and curve.clusters_at is not None:
        with curve.clusters_at(chosen) as clusters_there:
            _add_suspects(section, clusters_there)
    elif chosen is None:
        section.findings.append("To see the clusters to check first, give a single threshold.")
    return section


def _add_suspects(section: Section, clusters: Any) -> None:
    from spark_clustereval.reporting.charts.graph_charts import draw_cluster_graph

    at = f"At the threshold {threshold_text(clusters.threshold)}"
    try:
        suspects = clusters.suspects
    except TooManyLinks as error:
        section.findings.append(f"{at}, the suspect clusters cannot be listed. {error}")
        return
    count, conflicting = suspects.selectExpr("count(*)", "count_if(n_conflicts > 0)").collect()[0]
    if not count:
        return
    rows = with_text_ids(suspects.where(f"rank <= {_LISTED}"), "cluster").orderBy("rank").collect()
    text = f"{at}, {count:,} clusters have several records"
    text += f", and {conflicting:,} of them hold conflicting values" * bool(conflicting)
    section.findings.append(
        Finding(f"{text}. Look first at cluster “{rows[0].cluster}”.", _SUSPECTS)
    )
    # A matcher's scores crowd against 1, where three decimals would show them all alike.
    cells = (
        row.asDict() | {n: f"{row[n]:.6g}" for n in ("mean_score", "weakest_link")} for row in rows
    )
    remark = (
        "They are ranked without labels: by conflicts, and then by how loosely they hold together."
    )
    section.tables.insert(0, table_of(_SUSPECTS, remark, cells, suspects.columns))
    section.figures += [draw_cluster_graph(clusters.graph(row.cluster)) for row in rows[:_DRAWN]]


def of_judged_pairs(scores: JudgedScores, most: int = 200) -> Section:
    merged, split = scores["n_false_positives"], scores["n_false_negatives"]
    judged = merged + split + scores["n_true_positives"] + scores["n_true_negatives"]
    rows = with_text_ids(scores.wrong.limit(most), *scores.wrong.columns[:4]).collect()
    remark = f"These are the first {most}; wrong_pairs has all." * (merged + split > most)
    table = table_of(
        "Pairs that the clustering has wrong", remark, rows, ["fault", *scores.wrong.columns[:4]]
    )
    text = (
        f"Of {judged:,.0f} judged pairs, {merged:,.0f} are wrongly merged and "
        f"{split:,.0f} wrongly split."
    )
    findings = [Finding(text, table.title), *cautions_of(scores)]
    return Section(
        "Judged pairs", headline_cards(scores), findings, [], [table, all_scores(scores)]
    )


def of_assignment(result: Assignment, most: int = 200) -> Section:
    scores = result.scores
    happened = (
        f"{scores[name]:,.0f} {event.partition('_')[0]}"
        for event, name in EVENTS.items()
        if scores[name]
    )
    findings = [
        f"Of the records that the last run had too, {percent(scores['changed_id_share'])} have "
        "another id now."
        if result.options["earlier_runs"]
        else "This run begins a registry, so every id is new.",
        f"The ids: {', '.join(happened)}.",
        *cautions_of(scores),
    ]
    changed = result.events.where("event IN ('merged_into', 'split_from', 'revived')")
    rows = changed.orderBy("event", "entity_id").take(most + 1)
    remark = f"These are the first {most}; the events have all." * (len(rows) > most)
    table = table_of("Merged, split and revived ids", remark, rows[:most], changed.columns)
    cards = [*headline_cards(scores), Card("Entities", shown(scores["n_entities"]))]
    return Section("Lasting ids", cards, findings, [], [table, all_scores(scores)])


def of_weak_links(links: DataFrame, threshold: float, most: int = 20) -> Section:
    labelled = "f1_change" in links.columns
    helping = F.count(F.when(F.col("f1_change") > 0, 1)) if labelled else F.lit(0)
    count, helpful = links.agg(F.count("*"), helping).collect()[0]
    first = F.desc("f1_change") if labelled else F.least("size_l", "size_r").desc()
    rows = with_text_ids(links.orderBy(first, "score").limit(most), "id_l", "id_r", "cluster")
    sentences = [f"{count:,} links are each all that holds two parts of a cluster together."]
    if labelled and count:
        which = f"any one of {helpful:,} of them" if helpful else "none of them"
        sentences.append(f"Cutting {which} would raise BCubed F1.")
    remark = f"These are the first {most}; the table weak_links has all." if (count > most) else ""
    # A matcher's scores crowd against 1, where three decimals would show them all alike.
    cells = [row.asDict() | {"score": row.score and f"{row.score:.8g}"} for row in rows.collect()]
    table = table_of("Links to check first", remark, cells, links.columns)
    return Section(f"Weak links at {threshold_text(threshold)}", [], sentences, [], [table])


def of_review(scores: Scores, pairs: Sequence[Mapping[str, Any]]) -> Section:
    wrong = [{**p, "pair": p["code"]} for p in pairs if p["is_match"] == (p["sign"] < 0)]
    cards = [*headline_cards(scores), Card("Pairs answered", shown(scores["n_reviewed"]))]
    sentences = [
        *cautions_of(scores),
        f"The reviewer disagrees with the clustering about {len(wrong):,} of the pairs.",
        "Pairs inside clusters say nothing about recall.",
    ]
    remark = "These are the first 200." if (len(wrong) > 200) else ""
    table = table_of(
        "Pairs that the clustering has wrong", remark, wrong[:200], ["pair", "id_l", "id_r"]
    )
    return Section("Review", cards, sentences, [], [table, all_scores(scores)])
