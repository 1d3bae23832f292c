"""Bringing the tables of an earlier format up to date, before a job writes to them."""

from __future__ import annotations

from collections.abc import Collection

from spark_clustereval.runs.store import tables
from spark_clustereval.runs.store.destinations import Destination


def migrate(destination: Destination, names: Collection[str]) -> None:
    """Add the columns that these tables lack, if they are of an earlier format.

    Each is added in one step that rewrites no row, so a job may be killed here and run again. A
    run keeps the `format_version` that it was written in, and has nulls in the later columns.
    """
    for _, table, column, _ in tables.ADDED_COLUMNS:
        if table in names and destination.has_own(table) and destination.lacks(table, column):
            try:
                destination.add_column(table, column)
            except Exception:
                # Another job may have added it just now.
                if destination.lacks(table, column):
                    raise
