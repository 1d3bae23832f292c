"""The section of a report on lasting ids."""

from __future__ import annotations

import math

from spark_clustereval.entity_ids.assignment import EVENTS, Assignment
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    all_scores,
    headline_cards,
    table_of,
)
from spark_clustereval.reporting.wording import share_text, shown
from spark_clustereval.results.scores import cautions_of
from spark_clustereval.spark.first_rows import first_rows

_CHANGED = "Merged, split and revived ids"
_LISTED_EVENTS = ("merged_into", "split_from", "revived")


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
        change = of_changed_ids(scores["changed_id_share"])
    elif result.options.existing_id_col:
        change = "This run begins a registry, and takes over the ids that the records had."
    else:
        change = "This run begins a registry, so every id is new."
    answer = [change, Finding(f"The ids: {', '.join(happened)}.", _CHANGED)]
    changed = result.events.where(result.events["event"].isin(*_LISTED_EVENTS))
    rows = first_rows(changed, ["event", "entity_id"], most).collect()
    table = table_of(_CHANGED, "", rows, changed.columns)
    total = round(sum(scores[EVENTS[event]] for event in _LISTED_EVENTS))
    if total > most:
        table = table._replace(remark="The events have all.", total=total)
    cards = [*headline_cards(scores), Card("Entities", shown(scores["n_entities"]))]
    return Section(
        "Lasting ids", cards, cautions_of(scores), [], [table, all_scores(scores)], answer=answer
    )


def of_changed_ids(share: float) -> str:
    """Say what share of the last run's records have another id. It is NaN if none is left."""
    if math.isnan(share):
        return "This run has no record that the last run had too."
    verb = "have" if share else "has"
    return f"Of the records that the last run had too, {share_text(share)} {verb} another id now."
