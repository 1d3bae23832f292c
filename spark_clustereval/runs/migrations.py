"""Bringing the tables of an earlier format up to date, before a job writes beside them."""

from __future__ import annotations

from spark_clustereval.errors import InputError
from spark_clustereval.runs import tables
from spark_clustereval.runs.destinations import Destination


def stored_versions(destination: Destination) -> set[int]:
    """Return the formats of the finished runs, and refuse one that is not known."""
    if not destination.exists("runs"):
        return set()
    versions = {
        row[0] for row in destination.read("runs").select("format_version").distinct().collect()
    }
    if max(versions, default=0) > tables.FORMAT_VERSION:
        raise InputError(f"{destination.flag} holds runs of a later release. Upgrade this one.")
    return versions


def migrate(destination: Destination) -> None:
    """Add the columns that the tables of an earlier format lack.

    Each is added in one step that rewrites no row, so a job may be killed here and run again. A
    run keeps the `format_version` that it was written in, and has nulls in the later columns.
    """
    # An output with no finished run may still hold the tables of one that was cut short.
    oldest = min(stored_versions(destination), default=1)
    steps = [
        step for since, each in tables.ADDED_COLUMNS.items() if since > oldest for step in each
    ]
    for table, column in steps:
        if destination.has_own(table) and destination.lacks(table, column):
            try:
                destination.add_column(table, column)
            except Exception:
                # Another job may have added it just now.
                if destination.lacks(table, column):
                    raise
