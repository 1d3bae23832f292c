"""Removing what dead jobs left in an output."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.keys import FIRST_KEY, PREFIX_LENGTH, staged_since
from spark_clustereval.runs.store.migrations import migrate
from spark_clustereval.runs.store.stored_attempts import (
    outdated_keys,
    remove_attempts,
    remove_rows,
    stored_attempts,
)


class Repairs(NamedTuple):
    # The ids of the runs that an earlier release left half stored, and that are whole again.
    restored: list[str]
    # The number of attempts whose rows or temporary tables were removed.
    n_cleared: int


def repair(destination: Destination, dead_before: datetime) -> Repairs:
    """Migrate the output, and remove the attempts that were replaced or that no job will finish.

    A job that began before `dead_before`, and has not committed, is taken to be dead.
    """
    restored = migrate(destination)
    # Listed before the attempts are, because a live job writes `metrics` before these tables.
    keys_with_rows = set()
    for table in destination.result_tables():
        if table not in ("runs", "metrics"):
            keys_with_rows |= destination.keys_in(table)
    attempts = stored_attempts(destination, "r", {})

    by_run_id = defaultdict(list)
    for attempt in attempts:
        by_run_id[attempt.key[:PREFIX_LENGTH]].append(attempt)
    cleared = {key for group in by_run_id.values() for key in outdated_keys(group)}
    # These were being removed, or were written after the rest of their attempt had been removed.
    cleared |= keys_with_rows - {attempt.key for attempt in attempts}
    remove_attempts(destination, cleared)

    for attempt in attempts:
        is_dead = not attempt.is_committed and attempt.created_at <= dead_before
        if is_dead and attempt.key not in cleared and _remove_unfinished(destination, attempt.key):
            cleared.add(attempt.key)
    cleared |= _remove_dead_staging(destination, dead_before)
    return Repairs(restored, len(cleared))


def _remove_unfinished(destination: Destination, key: str) -> bool:
    """Remove an attempt unless it has just committed, and tell whether it was removed."""
    if not destination.rows_of("runs", [key]).isEmpty():
        return False
    # The metrics go first here. Should the job be alive, it sees that, and does not commit.
    remove_rows(destination, "metrics", [key])
    remove_attempts(destination, [key])
    return True


def _remove_dead_staging(destination: Destination, dead_before: datetime) -> set[str]:
    """Remove the temporary tables of dead jobs, and return the run keys of those jobs."""
    keys = set()
    for name in destination.staging_names():
        began = staged_since(name)
        if began is None or began <= dead_before:
            destination.staging(name).clean_up()
            keys.add(name[: len(FIRST_KEY)])
    return keys
