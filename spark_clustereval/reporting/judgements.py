"""The sections of a report on people's judgements: judged pairs, and a review."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.pairs.judged import JudgedScores
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    all_scores,
    headline_cards,
    table_of,
)
from spark_clustereval.reporting.wording import counted, share_text, shown
from spark_clustereval.results.scores import Scores, cautions_of
from spark_clustereval.spark.first_rows import first_rows

_WRONG = "Pairs that the clustering has wrong"


def of_judged_pairs(scores: JudgedScores, most: int = 200) -> Section:
    """Return the section on `score_pairs`, which lists up to `most` of the wrong pairs."""
    wrong = round(scores["n_false_positives"] + scores["n_false_negatives"])
    first = first_rows(scores.wrong, ["is_match", "id_l", "id_r"], most)
    id_columns = ["id_l", "id_r", "cluster_l", "cluster_r"]
    table = table_of(
        _WRONG, "", with_text_ids(first, *id_columns).collect(), ["fault", *id_columns]
    )
    if wrong > most:
        remark = "The wrongly merged pairs come first, and the table wrong_pairs has all."
        table = table._replace(remark=remark, total=wrong)
    tables = [table, all_scores(scores)]
    answer = Finding(of_wrong_pairs(scores), _WRONG)
    return Section(
        "Judged pairs", headline_cards(scores), cautions_of(scores), [], tables, answer=[answer]
    )


def of_wrong_pairs(scores: Mapping[str, float]) -> str:
    """Say how many of the judged pairs are wrongly merged, and how many wrongly split."""
    merged = scores["n_false_positives"]
    split = scores["n_false_negatives"]
    judged = merged + split + scores["n_true_positives"] + scores["n_true_negatives"]
    return (
        f"Of {counted(judged, 'judged pair')}, {merged:,.0f} {'is' if merged == 1 else 'are'} "
        f"wrongly merged and {split:,.0f} wrongly split."
    )


def of_review(scores: Scores, pairs: Sequence[Mapping[str, Any]], most: int = 200) -> Section:
    """Return the section on a review, with up to `most` pairs that the clustering has wrong."""
    wrong = []
    for pair in pairs:
        # A match counts against the clustering if the sign is negative, and otherwise for it.
        if pair["is_match"] == (pair["sign"] < 0):
            wrong.append({**pair, "pair": pair["code"]})
    cards = [*headline_cards(scores), Card("Pairs answered", shown(scores["n_reviewed"]))]
    answered = counted(scores["n_reviewed"], "answered pair")
    text = (
        f"Of {answered}, the reviewer found {share_text(scores['review_match_share'])} to be a "
        f"match, and disagrees with the clustering on {len(wrong):,}."
    )
    answer = [Finding(text, _WRONG), "Pairs inside clusters say nothing about recall."]
    table = table_of(_WRONG, "", wrong[:most], ["pair", "id_l", "id_r"])
    if len(wrong) > most:
        table = table._replace(total=len(wrong))
    return Section(
        "Review", cards, cautions_of(scores), [], [table, all_scores(scores)], answer=answer
    )
