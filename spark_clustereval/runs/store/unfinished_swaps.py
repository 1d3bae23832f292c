"""Storing the runs that formats 1 and 2 left in the middle of a swap.

Those formats wrote a run whole to staging, and then copied it over the rows of its run id. The last
staged table was a mark: the run's row for `runs`, with the names of the other tables. A mark that
is still there stands for a finished run whose copying was cut short.
"""

from __future__ import annotations

from contextlib import closing
from datetime import datetime
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, Interfered
from spark_clustereval.runs.store.attempts import Attempt
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.keys import FIRST_KEY, prefix_of, staged_since
from spark_clustereval.runs.store.stored_attempts import (
    MARK_SUFFIX,
    counting_attempt,
    outdated_keys,
    remove_attempts,
    remove_rows,
    remove_staging,
    stored_attempts,
)
from spark_clustereval.runs.store.tables import SCHEMAS, columns_of, ddl_of
from spark_clustereval.runs.store.times import from_micros
from spark_clustereval.spark.staging import Staging


class _StagedRun(NamedTuple):
    created_at: datetime
    run_id: str
    # The key that the earlier format gave to every run of this id.
    old_key: str
    staging: Staging
    mark: str
    tables: list[str]
    # Held by value, so that it outlasts the mark.
    row_of_runs: DataFrame

    def staged_name(self, table: str) -> str:
        return f"{self.mark.partition('_')[0]}_{table}"

    def rows(self, table: str) -> DataFrame:
        return self.staging.get(self.staged_name(table), ddl_of(table))

    def is_whole(self) -> bool:
        return {self.mark, *map(self.staged_name, self.tables)} <= self.staging.tables()


def finish_swaps(destination: Destination) -> list[str]:
    """Store each run that is staged whole, remove its staging, and return the ids of those runs."""
    restored = []
    # The latest first, because storing a run removes the staging of all others of its id.
    for run in sorted(_staged_runs(destination), key=lambda run: run.created_at, reverse=True):
        if not run.is_whole():
            continue
        try:
            if _store(destination, run):
                restored.append(run.run_id)
        except Exception as error:
            # Another job may be migrating the same output, and have stored this run first.
            if not (isinstance(error, Interfered) or not run.is_whole()):
                raise
            if not _is_stored(destination, run):
                raise
        attempts = stored_attempts(destination, prefix_of(run.run_id), {})
        remove_attempts(destination, outdated_keys(attempts))
        remove_staging(run.staging)
    return sorted(restored)


def _staged_runs(destination: Destination) -> list[_StagedRun]:
    runs = []
    for name in destination.staging_names():
        if staged_since(name) is not None:
            continue
        staging = destination.staging(name)
        marks = [table for table in staging.tables() if table.endswith(MARK_SUFFIX)]
        for mark in marks:
            rows = staging.get(mark, f"{ddl_of('runs')}, tables string")
            row = rows.selectExpr("*", "unix_micros(created_at) AS micros").first()
            if row is None:
                continue
            tables = row.tables.split()
            if unknown := set(tables) - SCHEMAS.keys():
                raise InputError(
                    f"A later release staged run {row.run_id!r}, with the table {min(unknown)}. "
                    "Upgrade this one."
                )
            old_key = name[: len(FIRST_KEY)]
            created_at = from_micros(row.micros)
            values = {name: F.lit(row[name]) for name in columns_of("runs")}
            row_of_runs = destination.spark.range(0, 1, 1, 1).withColumns(values)
            runs.append(
                _StagedRun(created_at, row.run_id, old_key, staging, mark, tables, row_of_runs)
            )
    return runs


def _is_stored(destination: Destination, run: _StagedRun) -> bool:
    """Tell whether this run, or a later one of its id, is committed."""
    counting = counting_attempt(stored_attempts(destination, prefix_of(run.run_id), {}))
    return counting is not None and counting.created_at >= run.created_at


def _store(destination: Destination, run: _StagedRun) -> bool:
    """Write the staged run as an attempt, unless it is stored already. Tell whether it was not."""
    if _is_stored(destination, run):
        return False
    if destination.rows_of("runs", [run.old_key]).isEmpty():
        # The swap had begun, and these rows mix two runs. The staging stays until the commit.
        for table in destination.result_tables():
            remove_rows(destination, table, [run.old_key])
    attempt = Attempt(destination, run.run_id, run.created_at)
    with closing(attempt), attempt.blaming_removal():
        attempt.open()
        attempt.write_metrics(run.rows("metrics"))
        for table in run.tables:
            if table != "metrics":
                attempt.write(table, run.rows(table))
        # Another job that migrates removes the mark before the tables. So if the mark can be read
        # now, the tables were whole when they were copied.
        if not run.is_whole():
            raise Interfered(f"Another job has stored run {run.run_id!r} meanwhile.")
        attempt.commit(run.row_of_runs)
    return True
