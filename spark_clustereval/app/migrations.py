"""Bringing the tables of an earlier format up to date, before a job writes beside them."""

from __future__ import annotations

from collections.abc import Callable

from pyspark.sql import functions as F

from spark_clustereval.app import tables
from spark_clustereval.app.destinations import Destination
from spark_clustereval.errors import InputError

# The step under n rewrites the tables of format n as format n + 1, with `runs` last. A step that
# was cut short is then found again, so it must be safe to repeat.
STEPS: dict[int, Callable[[Destination], None]] = {}


def migrate(destination: Destination, name: str) -> None:
    """Run the steps that the stored runs need, and refuse runs of a format that is not known."""
    if not destination.exists("runs"):
        return
    versions = destination.read("runs").agg(F.min("format_version"), F.max("format_version"))
    oldest, newest = versions.collect()[0]
    if newest is None:
        return
    if newest > tables.FORMAT_VERSION:
        raise InputError(f"{name} holds runs of a later release. Upgrade this one.")
    for version in range(oldest, tables.FORMAT_VERSION):
        STEPS[version](destination)
