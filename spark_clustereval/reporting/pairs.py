"""The sections of a report on entity resolution: thresholds, judged pairs, reviews and ids."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.entity_ids.assignment import EVENTS, Assignment
from spark_clustereval.errors import percent, threshold_text
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.pairs.judged import JudgedScores
from spark_clustereval.pairs.link_errors import LinkErrors
from spark_clustereval.pairs.tasks import TooManyLinks
from spark_clustereval.reporting.link_errors import CAUSES_TITLE, first_to_fix, table_of_causes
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
from spark_clustereval.results.curve_notes import F1_NAMES, thresholds_tried
from spark_clustereval.results.scores import Scores, cautions_of
from spark_clustereval.results.threshold_curve import ThresholdCurve, curve_cells
from spark_clustereval.spark.first_rows import first_rows

# So many suspect clusters are listed, and the first few of them are drawn.
_LISTED = 20
_DRAWN = 3
# An F1 this close to the best counts as equally good.
_AS_GOOD = 0.002
_BY_THRESHOLD = "Scores by threshold"
_SUSPECTS = "Clusters to check first"


def of_curve(
    curve: ThresholdCurve, clusters: Any = None, errors: LinkErrors | None = None
) -> Section:
    """Return the section on which threshold to take, with the clusters to check first.

    `clusters` is a result of `curve.clusters_at`. By default the clusters are computed here, at the
    curve's `threshold_in_use`. `errors` is the result of their `link_errors`, if the caller has it.
    """
    from spark_clustereval.reporting.charts.threshold_charts import draw_curve

    thresholds = list(curve.scores)
    cards = []
    chosen = curve.threshold_in_use
    if chosen is not None:
        if curve.choice:
            title = "Chosen threshold"
        elif len(thresholds) > 1:
            title = "Best threshold"
        else:
            title = "Threshold"
        cards = [
            Card(title, Copyable(_plain_threshold(chosen))),
            *headline_cards(curve.scores[chosen]),
        ]
    table = table_of_scores(_BY_THRESHOLD, "", curve_cells(curve, thresholds), curve.main_metric)
    table = table._replace(cells=[[plain_numbers(key), *rest] for key, *rest in table.cells])
    notes = [plain_numbers(note) for note in curve.notes]
    if curve.main_metric is None or chosen is None:
        answer = _no_threshold(curve)
    else:
        answer = _threshold_to_take(curve, curve.main_metric, chosen)
        # The first note is the choice, which the answer has already.
        notes = notes[1:]
    section = Section(
        "Choosing a threshold", cards, notes, [draw_curve(curve)], [table], answer=answer
    )
    if clusters is not None:
        _add_causes(section, curve, clusters, errors)
        _add_suspects(section, clusters)
    elif chosen is not None and curve.clusters_at is not None:
        with curve.clusters_at(chosen) as clusters_there:
            _add_causes(section, curve, clusters_there, errors)
            _add_suspects(section, clusters_there)
    elif chosen is None:
        section.findings.append("To see the clusters to check first, give a single threshold.")
    return section


def _plain_threshold(threshold: float) -> str:
    return plain_numbers(threshold_text(threshold))


def _no_threshold(curve: ThresholdCurve) -> list[str]:
    """Say why no threshold is recommended, and how many clusters the thresholds give."""
    why = "No threshold can be chosen without a truth: give label_col or judged pairs."
    if curve.choice:
        why = curve.choice.text
    counts = sorted(scores["n_clusters"] for scores in curve.scores.values())
    return [why, f"The thresholds give from {counts[0]:,.0f} to {counts[-1]:,.0f} clusters."]


def _threshold_to_take(curve: ThresholdCurve, metric: str, chosen: float) -> list[str]:
    """Say which threshold to take, what errors it leaves, and how far it can safely move."""
    scores = curve.scores[chosen]
    at = _plain_threshold(chosen)
    name = F1_NAMES[metric]
    if curve.choice:
        advice = plain_numbers(curve.choice.text)
    elif scores.get("bcubed_f1_adjusted", 1) <= 0:
        advice = (
            f"No threshold that was tried beats doing nothing: {name} is at most "
            f"{scores[metric]:.4f}, at the threshold {at}."
        )
    elif len(curve.scores) == 1:
        advice = f"At the threshold {at}, {name} is {scores[metric]:.4f}."
    else:
        advice = (
            f"Take the threshold {at}: {name} is {scores[metric]:.4f} there, the best of "
            f"{thresholds_tried(curve)}."
        )
    family = metric.removesuffix("_f1")
    merged = share_text(1 - scores[f"{family}_precision"])
    split = share_text(1 - scores[f"{family}_recall"])
    if family == "bcubed":
        errors = (
            f"There, on average, {merged} of a record's cluster is wrongly merged in, and {split} "
            f"of its entity is missed; doing nothing scores {scores['bcubed_f1_trivial']:.4f}."
        )
    else:
        errors = (
            f"There, {merged} of the merged pairs are wrong, and {split} of the matches are missed."
        )
    sentences = [advice, errors]
    if len(curve.scores) > 1:
        sentences.append(Finding(_room_around(curve, metric, chosen), _BY_THRESHOLD))
    return sentences


def _room_around(curve: ThresholdCurve, metric: str, chosen: float) -> str:
    """Say how far the threshold can move either way before F1 gets clearly worse.

    Clearly worse is below the interval of an estimated F1, or over `_AS_GOOD` below an exact one.
    If the user's own metric or condition chose the threshold, the sentence only says so.
    """
    check_again = "so check it again on new records."
    if curve.choice and curve.choice.question.gates:
        return f"The condition decides the choice, {check_again}"
    if curve.choice:
        return f"The choice goes by {curve.choice.question.metric} alone, {check_again}"
    scores = curve.scores[chosen]
    interval = scores.interval(metric)
    if interval:
        lowest, _ = interval
        within = f"the estimate's 95% interval, which begins at {lowest:.4f}"
    else:
        lowest = scores[metric] - _AS_GOOD
        within = f"{_AS_GOOD} of that"

    def last_as_good(neighbours: Iterable[float]) -> float:
        last = chosen
        for threshold in neighbours:
            # Written so that an undefined score also ends the range.
            if not curve.scores[threshold][metric] >= lowest:
                break
            last = threshold
        return last

    low = last_as_good(reversed([threshold for threshold in curve.scores if threshold <= chosen]))
    high = last_as_good(threshold for threshold in curve.scores if threshold >= chosen)
    if low == high:
        return (
            f"The choice is sharp: neither neighbour on the curve stays within {within}, "
            f"{check_again}"
        )
    return (
        f"The choice has room: from {_plain_threshold(low)} to {_plain_threshold(high)}, F1 stays "
        f"within {within}."
    )


def _add_causes(
    section: Section, curve: ThresholdCurve, clusters: Any, errors: LinkErrors | None
) -> None:
    """Add to a section a table of the causes of wrong pairs, and advice on what to fix first.

    If `errors` is None, they are counted from `clusters`. That needs labels that are not a sample,
    and without those nothing is added.
    """
    if errors is None:
        pairwise = (scores.get("pairwise_f1", math.nan) for scores in curve.scores.values())
        if curve.options.design or all(map(math.isnan, pairwise)):
            return
        errors = clusters.link_errors()
    advice = first_to_fix(curve, clusters.threshold, errors.by_cause)
    # An answer has at most three paragraphs, and the second is the one on the errors that are left.
    section.answer[1] = Finding(f"{section.answer[1]} {advice}", CAUSES_TITLE)
    section.tables.insert(0, table_of_causes(errors))


def _add_suspects(section: Section, clusters: Any) -> None:
    """Add the most doubtful clusters to a section: a sentence, a table and a few graphs."""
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
    if conflicting:
        text += f", and {conflicting:,} of them hold conflicting values"
    section.findings.append(
        Finding(f"{text}. Look first at cluster “{shown(rows[0].cluster)}”.", _SUSPECTS)
    )
    # A matcher's scores crowd against 1, where three decimals would show them all alike.
    cells = [row.asDict() for row in rows]
    for cluster in cells:
        for name in ("mean_score", "weakest_link"):
            cluster[name] = plain_numbers(f"{cluster[name]:.6g}")
    remark = (
        "They are ranked without labels: by conflicts, and then by how loosely they hold together."
    )
    section.tables.insert(0, table_of(_SUSPECTS, remark, cells, suspects.columns))
    section.leading_tables = 1
    section.figures += [draw_cluster_graph(clusters.graph(row.cluster)) for row in rows[:_DRAWN]]


def of_judged_pairs(scores: JudgedScores, most: int = 200) -> Section:
    """Return the section on `score_pairs`, which lists up to `most` of the wrong pairs."""
    merged = scores["n_false_positives"]
    split = scores["n_false_negatives"]
    judged = merged + split + scores["n_true_positives"] + scores["n_true_negatives"]
    first = first_rows(scores.wrong, ["is_match", "id_l", "id_r"], most)
    id_columns = ["id_l", "id_r", "cluster_l", "cluster_r"]
    rows = with_text_ids(first, *id_columns).collect()
    remark = f"These are the first {most}; wrong_pairs has all." if merged + split > most else ""
    table = table_of("Pairs that the clustering has wrong", remark, rows, ["fault", *id_columns])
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
    """Return the section on `assign_ids`, which lists up to `most` merged, split or revived ids."""
    scores = result.scores
    happened = []
    for event, name in EVENTS.items():
        if scores[name]:
            # "merged_into" is told as "merged".
            verb, _, _ = event.partition("_")
            happened.append(f"{scores[name]:,.0f} {verb}")
    if result.options.earlier_runs:
        share = percent(scores["changed_id_share"])
        change = f"Of the records that the last run had too, {share} have another id now."
    elif result.options.existing_id_col:
        change = "This run begins a registry, and takes over the ids that the records had."
    else:
        change = "This run begins a registry, so every id is new."
    answer = [change, f"The ids: {', '.join(happened)}."]
    changed = result.events.where("event IN ('merged_into', 'split_from', 'revived')")
    rows = first_rows(changed, ["event", "entity_id"], most + 1).collect()
    remark = f"These are the first {most}; the events have all." if len(rows) > most else ""
    table = table_of("Merged, split and revived ids", remark, rows[:most], changed.columns)
    cards = [*headline_cards(scores), Card("Entities", shown(scores["n_entities"]))]
    return Section(
        "Lasting ids", cards, cautions_of(scores), [], [table, all_scores(scores)], answer=answer
    )


def of_weak_links(links: DataFrame, threshold: float, most: int = 20) -> Section:
    """Return the section on a table of `weak_links`, which lists up to `most` of them."""
    labelled = "f1_change" in links.columns
    helping = F.count(F.when(F.col("f1_change") > 0, 1)) if labelled else F.lit(0)
    count, helpful = links.agg(F.count("*"), helping).collect()[0]
    first = F.desc("f1_change") if labelled else F.least("size_l", "size_r").desc()
    rows = with_text_ids(links.orderBy(first, "score").limit(most), "id_l", "id_r", "cluster")
    sentences = [f"{count:,} links are each all that holds two parts of a cluster together."]
    if labelled and count:
        which = f"any one of {helpful:,} of them" if helpful else "none of them"
        sentences.append(f"Cutting {which} would raise BCubed F1.")
    remark = f"These are the first {most}; the table weak_links has all." if count > most else ""
    # A matcher's scores crowd against 1, where three decimals would show them all alike.
    cells = [row.asDict() for row in rows.collect()]
    for link in cells:
        if link["score"]:
            link["score"] = plain_numbers(f"{link['score']:.8g}")
    table = table_of("Links to check first", remark, cells, links.columns)
    return Section(f"Weak links at {threshold_text(threshold)}", [], sentences, [], [table])


def of_review(scores: Scores, pairs: Sequence[Mapping[str, Any]], most: int = 200) -> Section:
    """Return the section on a review, with up to `most` pairs that the clustering has wrong."""
    wrong = []
    for pair in pairs:
        # A match counts against the clustering if the sign is negative, and otherwise for it.
        if pair["is_match"] == (pair["sign"] < 0):
            wrong.append({**pair, "pair": pair["code"]})
    cards = [*headline_cards(scores), Card("Pairs answered", shown(scores["n_reviewed"]))]
    answered = counted(scores["n_reviewed"], "answered pair")
    answer = [
        f"Of {answered}, the reviewer found {share_text(scores['review_match_share'])} to be a "
        f"match, and disagrees with the clustering about {len(wrong):,}.",
        "Pairs inside clusters say nothing about recall.",
    ]
    remark = f"These are the first {most}." if len(wrong) > most else ""
    table = table_of(
        "Pairs that the clustering has wrong", remark, wrong[:most], ["pair", "id_l", "id_r"]
    )
    return Section(
        "Review", cards, cautions_of(scores), [], [table, all_scores(scores)], answer=answer
    )
