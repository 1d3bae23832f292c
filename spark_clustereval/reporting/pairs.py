"""The sections of a report on entity resolution: thresholds, judged pairs, reviews and ids."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.entity_ids.assignment import EVENTS, Assignment
from spark_clustereval.errors import percent, threshold_text
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.pairs.judged import JudgedScores
from spark_clustereval.pairs.tasks import TooManyLinks
from spark_clustereval.reporting.page import (
    Card,
    Copyable,
    Finding,
    Section,
    all_scores,
    headline_cards,
    table_of,
    table_of_scores,
)
from spark_clustereval.reporting.wording import counted, plain_numbers, share_text, shown
from spark_clustereval.results.curve_notes import thresholds_tried
from spark_clustereval.results.scores import Scores, cautions_of
from spark_clustereval.results.threshold_curve import ThresholdCurve, curve_cells
from spark_clustereval.spark.first_rows import first_rows

_LISTED = 20
_DRAWN = 3
_AS_GOOD = 0.002
_SUSPECTS = "Clusters to check first"


def of_curve(curve: ThresholdCurve, clusters: Any = None) -> Section:
    """`clusters` is what `curve.clusters_at` gave. By default they are at the curve's choice."""
    from spark_clustereval.reporting.charts.threshold_charts import draw_curve

    thresholds = list(curve.scores)
    cards = []
    chosen = curve.threshold_in_use
    if chosen is not None:
        title = (
            "Chosen threshold"
            if curve.choice
            else "Best threshold"
            if thresholds[1:]
            else "Threshold"
        )
        cards = [
            Card(title, Copyable(plain_numbers(threshold_text(chosen)))),
            *headline_cards(curve.scores[chosen]),
        ]
    table = table_of_scores(
        "Scores by threshold", "", curve_cells(curve, thresholds), curve.main_metric
    )
    table = table._replace(cells=[[plain_numbers(key), *rest] for key, *rest in table.cells])
    answer = list(_choice(curve))
    notes = list(map(plain_numbers, curve.notes))
    # The first note is the choice, which the answer has already.
    is_judged = curve.main_metric and chosen is not None
    section = Section(
        "Choosing a threshold",
        cards,
        notes[1:] if is_judged else notes,
        [draw_curve(curve)],
        [table],
        answer=answer,
    )
    if clusters is not None:
        _add_suspects(section, clusters)
    elif chosen is not None and curve.clusters_at is not None:
        with curve.clusters_at(chosen) as clusters_there:
            _add_suspects(section, clusters_there)
    elif chosen is None:
        section.findings.append("To see the clusters to check first, give a single threshold.")
    return section


def _choice(curve: ThresholdCurve) -> Iterator[str]:
    """Say which threshold to take, what it costs, and how much depends on that very one."""
    metric = curve.main_metric
    chosen = curve.threshold_in_use
    if metric is None or chosen is None:
        counts = sorted(each["n_clusters"] for each in curve.scores.values())
        yield (
            curve.choice.text
            if curve.choice
            else "No threshold can be chosen without a truth: give label_col or judged pairs."
        )
        yield f"The thresholds give from {counts[0]:,.0f} to {counts[-1]:,.0f} clusters."
        return
    scores = curve.scores[chosen]
    kind = metric.removesuffix("_f1")
    at = plain_numbers(threshold_text(chosen))
    name = "BCubed F1" if kind == "bcubed" else "F1 on the judged pairs"
    if curve.choice:
        yield plain_numbers(curve.choice.text)
    elif scores.get("bcubed_f1_adjusted", 1) <= 0:
        yield (
            f"No threshold that was tried beats doing nothing: {name} is at most "
            f"{scores[metric]:.4f}, at the threshold {at}."
        )
    elif len(curve.scores) == 1:
        yield f"At the threshold {at}, {name} is {scores[metric]:.4f}."
    else:
        yield (
            f"Take the threshold {at}: {name} is {scores[metric]:.4f} there, the best of "
            f"{thresholds_tried(curve)}."
        )
    merged, split = (share_text(1 - scores[f"{kind}_{side}"]) for side in ("precision", "recall"))
    if kind == "bcubed":
        yield (
            f"There, on average, {merged} of a record's cluster is wrongly merged in, and {split} "
            f"of its entity is missed; doing nothing scores {scores['bcubed_f1_trivial']:.4f}."
        )
    else:
        yield (
            f"There, {merged} of the merged pairs are wrong, and {split} of the matches are missed."
        )
    if len(curve.scores) > 1:
        interval = scores.interval(metric)
        lowest = interval[0] if interval else scores[metric] - _AS_GOOD
        # The neighbours on both sides, up to the first that is worse.
        sides = (
            [t for t in curve.scores if t <= chosen][::-1],
            [t for t in curve.scores if t >= chosen],
        )
        ends = [
            [chosen, *takewhile(lambda t: curve.scores[t][metric] >= lowest, each)][-1]
            for each in sides
        ]
        within = (
            f"the estimate's 95% interval, which begins at {lowest:.4f}"
            if interval
            else f"{_AS_GOOD} of that"
        )
        if curve.choice or ends[0] == ends[1]:
            other = f"The choice is sharp: neither neighbour on the curve stays within {within}"
            if curve.choice and curve.choice.question.gates:
                other = "The condition decides the choice"
            elif curve.choice:
                other = f"The choice goes by {curve.choice.question.metric} alone"
            yield Finding(f"{other}, so check it again on new records.", "Scores by threshold")
        else:
            low, high = (plain_numbers(threshold_text(each)) for each in ends)
            yield Finding(
                f"The choice has room: from {low} to {high}, F1 stays within {within}.",
                "Scores by threshold",
            )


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
        Finding(f"{text}. Look first at cluster “{shown(rows[0].cluster)}”.", _SUSPECTS)
    )
    # A matcher's scores crowd against 1, where three decimals would show them all alike.
    cells = (
        row.asDict() | {n: plain_numbers(f"{row[n]:.6g}") for n in ("mean_score", "weakest_link")}
        for row in rows
    )
    remark = (
        "They are ranked without labels: by conflicts, and then by how loosely they hold together."
    )
    section.tables.insert(0, table_of(_SUSPECTS, remark, cells, suspects.columns))
    section.leading_tables = 1
    section.figures += [draw_cluster_graph(clusters.graph(row.cluster)) for row in rows[:_DRAWN]]


def of_judged_pairs(scores: JudgedScores, most: int = 200) -> Section:
    merged = scores["n_false_positives"]
    split = scores["n_false_negatives"]
    judged = merged + split + scores["n_true_positives"] + scores["n_true_negatives"]
    first = first_rows(scores.wrong, ["is_match", "id_l", "id_r"], most)
    rows = with_text_ids(first, *scores.wrong.columns[:4]).collect()
    remark = f"These are the first {most}; wrong_pairs has all." * (merged + split > most)
    table = table_of(
        "Pairs that the clustering has wrong", remark, rows, ["fault", *scores.wrong.columns[:4]]
    )
    text = (
        f"Of {judged:,.0f} judged pairs, {merged:,.0f} are wrongly merged and "
        f"{split:,.0f} wrongly split."
    )
    tables = [table, all_scores(scores)]
    answer = Finding(text, table.title)
    return Section(
        "Judged pairs", headline_cards(scores), cautions_of(scores), [], tables, answer=[answer]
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
    rows = first_rows(changed, ["event", "entity_id"], most + 1).collect()
    remark = f"These are the first {most}; the events have all." * (len(rows) > most)
    table = table_of("Merged, split and revived ids", remark, rows[:most], changed.columns)
    cards = [*headline_cards(scores), Card("Entities", shown(scores["n_entities"]))]
    return Section(
        "Lasting ids", cards, findings[2:], [], [table, all_scores(scores)], answer=findings[:2]
    )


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
    cells = [
        row.asDict() | {"score": row.score and plain_numbers(f"{row.score:.8g}")}
        for row in rows.collect()
    ]
    table = table_of("Links to check first", remark, cells, links.columns)
    return Section(f"Weak links at {threshold_text(threshold)}", [], sentences, [], [table])


def of_review(scores: Scores, pairs: Sequence[Mapping[str, Any]]) -> Section:
    wrong = [{**p, "pair": p["code"]} for p in pairs if p["is_match"] == (p["sign"] < 0)]
    cards = [*headline_cards(scores), Card("Pairs answered", shown(scores["n_reviewed"]))]
    answered = counted(scores["n_reviewed"], "answered pair")
    answer = [
        f"Of {answered}, the reviewer found {share_text(scores['review_match_share'])} to be a "
        f"match, and disagrees with the clustering about {len(wrong):,}.",
        "Pairs inside clusters say nothing about recall.",
    ]
    remark = "These are the first 200." if (len(wrong) > 200) else ""
    table = table_of(
        "Pairs that the clustering has wrong", remark, wrong[:200], ["pair", "id_l", "id_r"]
    )
    return Section(
        "Review", cards, cautions_of(scores), [], [table, all_scores(scores)], answer=answer
    )
