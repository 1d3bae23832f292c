"""Writing one run's tables so that no finished run is lost, wherever the job stops.

A run counts once it has a row in `runs`, which is written last. A run that replaces a finished one
is first written whole to staging. Its own row for `runs` goes there last, and marks it complete.
From then on the swap only copies, so anyone can repeat it until it is done.
"""

from __future__ import annotations

import hashlib
import random
import time
import uuid
from collections.abc import Collection, Iterable
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.app.destinations import Destination
from spark_clustereval.app.log import log
from spark_clustereval.app.migrations import migrate
from spark_clustereval.app.overlap import overlaps
from spark_clustereval.app.source import Source, explained
from spark_clustereval.app.spark_errors import kinds_of
from spark_clustereval.app.tables import OPTIONAL, SCHEMAS, columns_of, ddl_of
from spark_clustereval.errors import InputError

# Two runs that create a table at once conflict, and the loser need only try again.
_CONFLICTS = (
    "Concurrent",
    "ProtocolChanged",
    "MetadataChanged",
    "ALREADY_EXISTS",
    "AlreadyExists",
    "DELTA_PATH_EXISTS",
)
_ATTEMPTS = 5
_MARK = "_complete"


def key_of_run(run_id: str) -> str:
    """Return a hash, which is safe in any path or query, and is never read back as a number."""
    return "r" + hashlib.sha256(run_id.encode()).hexdigest()[:32]


class StoredRun:
    """The rows that one run key has in a destination, and in that destination's staging."""

    def __init__(self, destination: Destination, run_key: str) -> None:
        self.destination, self.run_key = destination, run_key
        self.staging = destination.staging(run_key)

    def stored(self, table: str) -> DataFrame:
        return self.destination.read(table).where(F.col("run_key") == self.run_key)

    def finish_swap(self) -> str | None:
        """Swap in a run that is staged whole, if there is one, and return its id."""
        present = self.staging.tables()
        for mark in (name for name in present if name.endswith(_MARK)):
            attempt = mark.removesuffix(_MARK)
            record = self.staging.get(mark, f"{ddl_of('runs')}, tables string")
            for run_id, names in record.select("run_id", "tables").collect():
                tables = names.split()
                if unknown := set(tables) - SCHEMAS.keys():
                    raise InputError(
                        f"A later release staged run {run_id!r}, with the table {min(unknown)}. "
                        "Upgrade this one."
                    )
                if not {f"{attempt}_{table}" for table in tables} <= present:
                    # Someone cleaned up while that job ran, so the old run must stay.
                    self.staging.remove(mark)
                    continue
                # The old run stops counting before any of its results change.
                self._clear(but=tables)
                for table in tables:
                    staged = self.staging.get(f"{attempt}_{table}", ddl_of(table))
                    self._write(table, staged)
                self._write("runs", record.drop("tables"))
                # Before the staged tables go, so that no later swap copies only some of them.
                self.staging.remove(mark)
                return run_id
        return None

    def _clear(self, but: Collection[str]) -> None:
        """Remove the run's rows, from `runs` first."""
        for table in SCHEMAS:
            if table not in but and self._is_there(table) and not self.stored(table).isEmpty():
                self._write(table, self._no_rows(table))

    def _is_there(self, table: str) -> bool:
        try:
            return self.destination.exists(table)
        except InputError:
            if table in OPTIONAL:
                return False
            raise

    def _no_rows(self, table: str) -> DataFrame:
        return self._shaped(table, self.destination.spark.range(0, 0, 1, 1).select(), "")

    def _shaped(self, table: str, frame: DataFrame, run_id: str) -> DataFrame:
        present = set(frame.columns)
        values = {"run_id": F.lit(run_id)}
        for name, kind in columns_of(table).items():
            values[name] = (F.col(name) if name in present else F.lit(None)).cast(kind)
        values["run_key"] = F.lit(self.run_key)
        return frame.select(*(value.alias(name) for name, value in values.items()))

    def _write(self, table: str, rows: DataFrame, replace: bool = True) -> None:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                return self.destination.write(table, rows, self.run_key, replace)
            except Exception as error:
                kinds = " ".join([type(error).__name__, *kinds_of(error)])
                if attempt == _ATTEMPTS or not any(each in kinds for each in _CONFLICTS):
                    raise
                time.sleep(random.uniform(0, attempt))


class Store(StoredRun):
    """Writes the run of this job: `check`, then `put` for each table, then `finish` and `close`."""

    def __init__(self, destination: Destination, flag: str, run_id: str) -> None:
        super().__init__(destination, key_of_run(run_id))
        self.flag, self.run_id = flag, run_id
        # A killed attempt may leave files under a table's name, which no catalog then lists.
        self._attempt = f"a{uuid.uuid4().hex[:8]}"
        self._staged: dict[str, DataFrame] = {}
        self._written: list[str] = []
        self._swapping = False

    def check(self, sources: Iterable[Source], planned: Collection[str]) -> None:
        """Fail now if the tables are the input, are not ours, or cannot be written.

        It also finishes a swap that an earlier job of this run id left.
        """
        tables = (SCHEMAS.keys() - OPTIONAL) | set(planned)
        for source in sources:
            if overlaps(source, self.destination, tables):
                raise InputError(f"{self.flag} would write into {source}. Choose another output.")
        with explained(f"Cannot write to {self.flag}"):
            migrate(self.destination, self.flag)
            for table in tables - {"runs"}:
                self.destination.exists(table)
            self._write("runs", self._no_rows("runs"), replace=False)
            if self.staging.tables():
                if self.finish_swap() is not None:
                    log.info("Finished the swap that an earlier job of this run id left.")
                self.staging.clean_up()

    @cached_property
    def _replaces_a_run(self) -> bool:
        """If not, there is nothing to lose, and the tables are written once instead of twice."""
        return not self.stored("runs").isEmpty()

    def put(self, table: str, frame: DataFrame) -> None:
        rows = self._shaped(table, frame, self.run_id)
        if self._replaces_a_run:
            self._staged[table] = self.staging.put(rows, f"{self._attempt}_{table}")
        else:
            self._write(table, rows)
        self._written.append(table)

    def own(self, table: str) -> DataFrame:
        """Read back what was `put`."""
        return self._staged[table] if self._replaces_a_run else self.stored(table)

    def finish(self, record: DataFrame) -> None:
        """Make the run count, with this row in `runs`."""
        row = self._shaped("runs", record, self.run_id)
        if not self._replaces_a_run:
            self._clear(but=["runs", *self._written])
            self._write("runs", row)
            return
        self._swapping = True
        row = row.withColumn("tables", F.lit(" ".join(self._written)))
        self.staging.put(row, self._attempt + _MARK)
        swapped, self._swapping = self.finish_swap(), False
        if swapped is None:
            raise InputError(
                f"What run {self.run_id!r} staged is gone. Do not run `repair`, or another job of "
                "the same run id, while a job is running."
            )

    def close(self) -> None:
        """Remove what was staged, unless a swap still needs it."""
        if self._swapping:
            log.error(
                f"Run {self.run_id!r} was not swapped in whole. To finish that, run this job "
                f"again, or `spark-clustereval repair {self.flag}`."
            )
        elif self.staging.used:
            self.staging.clean_up()
