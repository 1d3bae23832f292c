"""The section of a report on lasting ids."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from pyspark.sql import Window
from pyspark.sql import functions as F

from spark_clustereval.entity_ids.assignment import EVENTS, Assignment
from spark_clustereval.inputs.columns import quoted
from spark_clustereval.inputs.item_ids import id_parts
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    Table,
    all_scores,
    headline_cards,
    table_of,
)
from spark_clustereval.reporting.wording import clipped, share_text, shown
from spark_clustereval.results.scores import cautions_of
from spark_clustereval.spark.first_rows import first_rows

_CHANGED = "Merged, split and revived ids"
_LISTED_EVENTS = ("merged_into", "split_from", "revived")
_RECORDS = 10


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
    # An id that was merged has ended, so its records are found under the other id.
    holders = [row.other_id if row.event == "merged_into" else row.entity_id for row in rows]
    table = table._replace(records=[[records] for records in _records_of(result, holders)])
    total = round(sum(scores[EVENTS[event]] for event in _LISTED_EVENTS))
    if total > most:
        table = table._replace(remark="The events have all.", total=total)
    cards = [*headline_cards(scores), Card("Entities", shown(scores["n_entities"]))]
    return Section(
        "Lasting ids", cards, cautions_of(scores), [], [table, all_scores(scores)], answer=answer
    )


def _records_of(result: Assignment, entity_ids: Sequence[str]) -> list[Table]:
    """Return a table for each of these entities, with the ids of its first records."""
    if not entity_ids:
        return []
    parts = id_parts(result.rows, result.options.id_col)
    entity = quoted(result.options.output_col)
    records = result.rows.where(entity.isin(*set(entity_ids))).select(
        entity.alias("entity"),
        F.array(*(text_of(part.column, part.type) for part in parts)).alias("record"),
    )
    place = F.row_number().over(Window.partitionBy("entity").orderBy("record"))
    # One record more than is shown tells whether some are left out.
    first = records.withColumn("place", place).where(f"place <= {_RECORDS + 1}")
    by_entity = defaultdict(list)
    for row in sorted(first.collect(), key=lambda row: row.place):
        by_entity[row.entity].append([clipped(text, 200) for text in row.record])
    header = [part.name for part in parts]
    tables = []
    for entity_id in entity_ids:
        found = by_entity[entity_id]
        remark = f"These are its first {_RECORDS} records." if len(found) > _RECORDS else ""
        tables.append(Table(f"The records of {entity_id}", remark, [header, *found[:_RECORDS]]))
    return tables


def of_changed_ids(share: float) -> str:
    """Say what share of the last run's records have another id. It is NaN if none is left."""
    if math.isnan(share):
        return "This run has no record that the last run had too."
    verb = "have" if share else "has"
    return f"Of the records that the last run had too, {share_text(share)} {verb} another id now."
