"""Bringing an output of an earlier format up to date. A job may be killed at any step of that."""

from __future__ import annotations

from spark_clustereval.runs.store import tables
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.unfinished_swaps import finish_swaps


def migrate(destination: Destination) -> list[str]:
    """Add the columns that the tables lack, and store the runs that a release left half stored.

    The result has the ids of those runs. Each column is added in one step that rewrites no row. A
    run keeps the `format_version` that it was written in, and has nulls in the later columns.
    """
    existing = destination.result_tables()
    for added in tables.ADDED_COLUMNS:
        if added.table in existing and destination.lacks(added.table, added.name):
            _add_column(destination, added)
    return finish_swaps(destination)


def _add_column(destination: Destination, added: tables.AddedColumn) -> None:
    try:
        destination.add_column(added.table, added.name)
    except Exception:
        # Another job may have added it just now.
        if destination.lacks(added.table, added.name):
            raise
