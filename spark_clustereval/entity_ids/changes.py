"""What a run changes: the events of the ids, and the counts behind the scores.

Both are read off the cells of `succession.py`, once each cluster has its id.
"""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.entity_ids.assignment import EVENTS

_EVENT_OF_CLUSTER = """CASE
    WHEN NOT leads_cluster THEN NULL
    WHEN is_heir THEN IF(was_live, 'kept', 'revived')
    ELSE IF(source IS NULL, 'new', 'split_from') END AS event"""
_END_OF_ENTITY = """CASE
    WHEN NOT (leads_entity AND was_live) THEN NULL
    WHEN NOT is_heir THEN 'retired'
    WHEN NOT leads_cluster THEN 'merged_into' END AS ending"""


class Changes(NamedTuple):
    """Counts how this run's records differ from the registry's."""

    # The records of this run that the registry knows.
    known: int
    # The known records whose entity id is not the last one they had.
    moved: int
    # The records that are in only one of this run and the run before.
    came_or_went: int
    # The records that are new, and those of them that share their cluster.
    arrivals: int
    linked_arrivals: int
    largest_cluster: int
    # The number of ids that had each event.
    events: dict[str, int]


def outcomes_of(cells: DataFrame) -> DataFrame:
    """Return what is still needed of the cells, with a cluster's `event` and an id's `ending`."""
    of_cell = "cluster", "entity_id", "overlap", "n_records", "alive", "is_touched"
    of_cluster = "given_id", "given_born", "size", "source"
    return cells.selectExpr(*of_cell, *of_cluster, _EVENT_OF_CLUSTER, _END_OF_ENTITY)


def events_of(outcomes: DataFrame) -> DataFrame:
    """Return what happened to each entity of this run or the last: `event` and `other_id`."""
    current = outcomes.where("event IS NOT NULL").selectExpr(
        "given_id AS entity_id", "event", "IF(event = 'split_from', source, NULL) AS other_id"
    )
    ended = outcomes.where("ending IS NOT NULL").selectExpr(
        "entity_id", "ending", "IF(ending = 'merged_into', given_id, NULL)"
    )
    return current.union(ended)


def changes_of(outcomes: DataFrame, is_first_run: bool) -> Changes:
    """Count the changes. In a first run every record is new, even if it has an existing id."""

    def records(condition: str) -> str:
        return f"sum(IF(cluster IS NOT NULL AND {condition}, n_records, 0))"

    is_new = "true" if is_first_run else "entity_id IS NULL"
    totals = [
        records("entity_id IS NOT NULL"),
        records("entity_id != given_id"),
        "sum(IF(cluster IS NULL, overlap, n_records - overlap))",
        records(is_new),
        records(f"{is_new} AND size > 1"),
        "max(IF(cluster IS NULL, 0, size))",
    ]
    events = [f"count_if('{name}' IN (event, ending))" for name in EVENTS]
    row = outcomes.agg(*map(F.expr, [*totals, *events])).collect()[0]
    known, moved, came_or_went, arrivals, linked, largest, *counts = (n or 0 for n in row)
    by_event = dict(zip(EVENTS, counts, strict=True))
    return Changes(known, moved, came_or_went, arrivals, linked, largest, by_event)
