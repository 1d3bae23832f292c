"""What each job of a run id stages, and how those jobs take turns to write the run.

No store has locks, so a mark serves as one. It is the staged row for `runs`, and it says that the
tables beside it are a whole run that is being swapped in. A job writes its mark and then looks for
others: of two that do so at once, at least one sees the other, and steps back.
"""

from __future__ import annotations

import random
import time
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.log import log
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.tables import ddl_of
from spark_clustereval.spark.staging import Staging

_MARK = "_complete"
# After this many seconds of waiting, a mark is taken for that of a job that has died.
PATIENCE = 600


def _new_name() -> str:
    # A killed job may leave files under a table's name, so no name is used twice.
    return f"a{uuid.uuid4().hex[:8]}"


def _pause() -> None:
    # At random, so that two jobs which stepped back for each other do not meet again.
    time.sleep(random.uniform(0.2, 2))


class Mark(NamedTuple):
    staging: Staging
    name: str

    def row(self) -> Row | None:
        rows = self.staging.get(self.name, f"{ddl_of('runs')}, tables string")
        return rows.select("run_id", "tables", F.unix_micros("created_at").alias("began")).first()

    def record(self) -> DataFrame:
        return self.staging.get(self.name, ddl_of("runs"))

    def table(self, table: str) -> DataFrame:
        return self.staging.get(self._name_of(table), ddl_of(table))

    def stands(self, tables: Sequence[str] = ()) -> bool:
        """Tell whether the mark is still there, with these tables."""
        return {self.name, *map(self._name_of, tables)} <= self.staging.tables()

    def remove(self) -> None:
        if self.stands():
            self.staging.remove(self.name)

    def _name_of(self, table: str) -> str:
        return f"{self.name.partition('_')[0]}_{table}"


def marks_of(destination: Destination, run_key: str) -> list[Mark]:
    names = sorted(name for name in destination.staged_names() if name.startswith(run_key))
    return [
        Mark(staging, table)
        for staging in map(destination.staging, names)
        for table in staging.tables()
        if table.endswith(_MARK)
    ]


class Attempt:
    """One process's copy of a run, in a staging place that no other job writes to."""

    def __init__(self, destination: Destination, run_key: str) -> None:
        self._destination = destination
        self._run_key = run_key
        self.staging = destination.staging(run_key + _new_name())
        self.start_again()

    def start_again(self) -> None:
        self._name = _new_name()
        self.tables: dict[str, DataFrame] = {}
        self.sizes: dict[str, int] = {}

    def put(self, table: str, rows: DataFrame) -> None:
        self.tables[table] = self.staging.put_named(rows, f"{self._name}_{table}")
        self.sizes[table] = self.tables[table].count()

    def is_whole(self) -> bool:
        return {f"{self._name}_{table}" for table in self.tables} <= self.staging.tables()

    def mark(self, record: DataFrame) -> Mark:
        name = f"{self._name}_{_new_name()}{_MARK}"
        self.staging.put_named(record.withColumn("tables", F.lit(" ".join(self.tables))), name)
        return Mark(self.staging, name)

    def take_turn(self, record: DataFrame) -> Mark:
        """Wait until no other process is writing this run id, and return this one's mark."""
        deadline = time.monotonic() + PATIENCE
        waited = False
        while True:
            impatient = time.monotonic() >= deadline
            if impatient or not (waited and marks_of(self._destination, self._run_key)):
                own = self.mark(record)
                others = [
                    m for m in marks_of(self._destination, self._run_key) if m.name != own.name
                ]
                if impatient or not others:
                    for other in others:
                        other.remove()
                    return own
                own.remove()
            if not waited:
                log.info("Waiting for another job that is writing this run id.")
            waited = True
            _pause()
