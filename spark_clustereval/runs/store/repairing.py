"""Finishing every swap that was cut short, and removing what dead jobs staged."""

from __future__ import annotations

from typing import NamedTuple

from spark_clustereval.errors import InputError
from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.store.attempts import marks_of
from spark_clustereval.runs.store.destinations import Destination, require_safe_commits
from spark_clustereval.runs.store.migrations import migrate
from spark_clustereval.runs.store.storage import StoredRun
from spark_clustereval.spark.failures import explained


class Repairs(NamedTuple):
    restored: list[str]
    n_cleared: int


def repair(destination: Destination, single_writer: bool) -> Repairs:
    with explained(f"Cannot repair {destination.title}"):
        require_safe_commits(destination, single_writer)
        RunIndex(destination).require_known_format()
        migrate(destination, destination.names())
        names = destination.staged_names()
        keys = sorted(destination.staged_keys())
        if not keys and not destination.exists("runs"):
            raise InputError(
                f"{destination.title} holds no tables of these jobs. Name the place that they "
                "wrote to."
            )
    restored = []
    for key in keys:
        if (run_id := StoredRun(destination, key).finish_swap()) is not None:
            restored.append(run_id)
        # A mark that is there now is new, so its job is alive.
        if not marks_of(destination, key):
            for each in sorted(each for each in names if each.startswith(key)):
                destination.staging(each).clean_up()
    return Repairs(restored, len(keys) - len(restored))
