"""Bringing the tables of an earlier format up to date, before a job writes beside them."""

from __future__ import annotations

from collections.abc import Callable

from spark_clustereval.app import tables
from spark_clustereval.app.destinations import Destination
from spark_clustereval.errors import InputError

# The step under n rewrites the tables of format n as format n + 1, with `runs` last. A step that
# was cut short is then found again, so it must be safe to repeat.
STEPS: dict[int, Callable[[Destination], None]] = {}


def stored_versions(destination: Destination, name: str) -> set[int]:
    """Return the formats of the finished runs, and refuse one that is not known."""
    if not destination.exists("runs"):
        return set()
    versions = {
        row[0] for row in destination.read("runs").select("format_version").distinct().collect()
    }
    if max(versions, default=0) > tables.FORMAT_VERSION:
        raise InputError(f"{name} holds runs of a later release. Upgrade this one.")
    return versions


def migrate(destination: Destination, name: str) -> None:
    """Run the steps that the stored runs need."""
    oldest = min(stored_versions(destination, name), default=tables.FORMAT_VERSION)
    for version in range(oldest, tables.FORMAT_VERSION):
        STEPS[version](destination)
