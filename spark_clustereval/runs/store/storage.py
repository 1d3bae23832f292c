"""Writing one run's tables so that no finished run is lost, wherever the job stops.

A run counts once it has a row in `runs`, which is written last. A run whose id another job may have
too is first written whole to staging, and marked. From then on the swap only copies, so anyone can
repeat it until it is done.
"""

from __future__ import annotations

import hashlib
import random
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, Interfered
from spark_clustereval.log import log
from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.store.attempts import Attempt, Mark, marks_of
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.input_paths import Input, overlaps
from spark_clustereval.runs.store.migrations import migrate
from spark_clustereval.runs.store.partitions import no_rows
from spark_clustereval.runs.store.tables import SCHEMAS, columns_of
from spark_clustereval.spark.failures import explained, kinds_of
from spark_clustereval.spark.staging import tidying

# Two runs that create or commit to a table at once conflict, and the loser need only try again.
_CONFLICTS = (
    "Concurrent",
    "CommitFailedException",
    "ProtocolChanged",
    "MetadataChanged",
    "ALREADY_EXISTS",
    "AlreadyExists",
    "DELTA_PATH_EXISTS",
)
_ATTEMPTS = 5


class StagingLost(Interfered):
    """Another process removed what this one had staged."""

    def __init__(self, run_id: str, run_is_gone: bool = False) -> None:
        super().__init__(
            f"What run {run_id!r} staged is gone, so it is not stored. Run the job again, and do "
            "not run `repair` while a job is running."
        )
        # The swap had begun, so the id has no finished run now.
        self.run_is_gone = run_is_gone


def key_of_run(run_id: str) -> str:
    """Return a hash, which is safe in any path or query, and is never read back as a number."""
    return "r" + hashlib.sha256(run_id.encode()).hexdigest()[:32]


class StoredRun:
    """The rows that one run key has in a destination, and in that destination's staging."""

    def __init__(self, destination: Destination, run_key: str) -> None:
        self.destination = destination
        self.run_key = run_key
        self._migrated: set[str] = set()

    def stored(self, table: str) -> DataFrame:
        return self.destination.rows_of(table, [self.run_key])

    def finish_swap(self) -> str | None:
        """Swap in a run that another job staged whole, if there is one, and return its id.

        That job may be alive, and remove its tables at any moment. So they are copied first.
        """
        marks = marks_of(self.destination, self.run_key)
        if not marks:
            return None
        copy = Attempt(self.destination, self.run_key)
        try:
            found = self._copy_latest(marks, copy)
        except Exception:
            copy.staging.clean_up()
            if all(mark.stands() for mark in marks):
                raise
            # The job was alive, and has finished its own swap.
            return None
        for mark in marks:
            mark.remove()
        if found is not None:
            self._swap_in(copy, *found)
        copy.staging.clean_up()
        return found and found[0]

    def _copy_latest(
        self, marks: Sequence[Mark], copy: Attempt
    ) -> tuple[str, DataFrame, Mark] | None:
        """Copy the latest whole run, and return its id, its row for `runs` and the copy's mark."""
        rows = [(row, mark) for mark in marks if (row := mark.row()) is not None]
        for row, mark in sorted(rows, key=lambda each: -each[0].began):
            tables = row.tables.split()
            if unknown := set(tables) - SCHEMAS.keys():
                raise InputError(
                    f"A later release staged run {row.run_id!r}, with the table {min(unknown)}. "
                    "Upgrade this one."
                )
            if mark.stands(tables):
                for table in tables:
                    copy.put(table, self._shaped(table, mark.table(table), row.run_id))
                record = copy.staging.put(self._shaped("runs", mark.record(), row.run_id))
                own = copy.mark(record)
                if not mark.stands(tables):
                    raise StagingLost(row.run_id)
                return row.run_id, record, own
        return None

    def _swap_in(self, attempt: Attempt, run_id: str, record: DataFrame, mark: Mark) -> None:
        """Replace the run. If another process takes over meanwhile, wait and then start again."""
        while not self._copy_all(attempt, record, mark):
            mark.remove()
            mark = attempt.take_turn(record)
            if attempt.is_whole():
                continue
            if self._is_stored(attempt, record):
                break
            # A write of this process may have landed in the other one's run.
            self._write("runs", self._no_rows("runs"))
            mark.remove()
            raise StagingLost(run_id, run_is_gone=True)
        # Before the staged tables go, so that no later swap copies only some of them.
        with tidying():
            mark.remove()

    def _copy_all(self, attempt: Attempt, record: DataFrame, mark: Mark) -> bool:
        """Tell whether the run was copied with the mark standing from the start to the end."""
        tables = list(attempt.tables)
        # The old run stops counting before any of its results change.
        steps = [
            partial(self._clear, but=tables),
            *(partial(self._write, table, rows) for table, rows in attempt.tables.items()),
            partial(self._write, "runs", record),
        ]
        for step in steps:
            try:
                step()
            except Exception:
                if mark.stands(tables):
                    raise
            if not mark.stands(tables):
                return False
        return True

    def _is_stored(self, attempt: Attempt, record: DataFrame) -> bool:
        """Tell whether another process has stored this very attempt, with all of its rows."""
        if self.stored("runs").join(record, "created_at").count() != 1:
            return False
        return all(self.stored(table).count() == size for table, size in attempt.sizes.items())

    def _clear(self, but: Collection[str]) -> None:
        """Remove the run's rows, from `runs` first."""
        if not self.stored("runs").isEmpty():
            self._write("runs", self._no_rows("runs"))
        # Every job writes `metrics` first, so a key without any has no rows elsewhere.
        if self.stored("metrics").isEmpty():
            return
        for table in sorted(SCHEMAS.keys() & {*self.destination.names()} - {"runs", *but}):
            if self.destination.has_own(table) and not self.stored(table).isEmpty():
                self._write(table, self._no_rows(table))

    def _no_rows(self, table: str) -> DataFrame:
        return no_rows(self.destination.spark, table)

    def _shaped(self, table: str, frame: DataFrame, run_id: str) -> DataFrame:
        present = set(frame.columns)
        values = {"run_id": F.lit(run_id)}
        for name, kind in columns_of(table).items():
            values[name] = (F.col(name) if name in present else F.lit(None)).cast(kind)
        values["run_key"] = F.lit(self.run_key)
        return frame.select(*(value.alias(name) for name, value in values.items()))

    def _write(self, table: str, rows: DataFrame, replace: bool = True) -> None:
        if table not in self._migrated:
            migrate(self.destination, [table])
            self._migrated.add(table)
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

    def __init__(self, destination: Destination, run_id: str, is_unique: bool) -> None:
        """`is_unique` says that no other job has this id, so that nothing need be staged."""
        super().__init__(destination, key_of_run(run_id))
        self.title = destination.title
        self.run_id = run_id
        self._is_unique = is_unique
        self._attempt = Attempt(destination, self.run_key)
        self.staging = self._attempt.staging
        self._sources: list[Input] = []
        self._checked: set[str] = set()
        self._swapping = False

    def check(self, sources: Iterable[Input], planned: Collection[str], index: RunIndex) -> None:
        """Fail now if the tables are the input, are not ours, or cannot be written.

        It also migrates them, finishes a swap that an earlier job of this run id left, and brings
        the index up to date.
        """
        self._sources = list(sources)
        self._check_tables({"runs", "metrics", *planned})
        with explained(f"Cannot write to {self.title}"):
            index.require_known_format()
            migrate(self.destination, planned)
            self._migrated |= {*planned}
            if self._is_unique or not self.destination.exists("runs"):
                self._create_runs()
            else:
                # Another job may be writing this id's part of `runs`, so staging is tried instead.
                self.staging.put(self._no_rows("runs"))
            if not self._is_unique and self.finish_swap() is not None:
                log.info("Finished the swap that an earlier job of this run id left.")
        index.refresh(self.staging)

    def _create_runs(self) -> None:
        """Two jobs of one id that start an output share a folder, and may undo each other's write.

        Both may fail, and would fail again if both tried again at once.
        """
        attempts = 2 if self._is_unique else _ATTEMPTS
        for attempt in range(1, attempts + 1):
            try:
                return self._write("runs", self._no_rows("runs"), replace=False)
            except Exception:
                if attempt == attempts:
                    raise
            time.sleep(random.uniform(0, attempt))
            # With a unique id, this write is also the proof that the output can be written.
            if not self._is_unique and self.destination.exists("runs"):
                return

    def _check_tables(self, tables: set[str]) -> None:
        for source, path, table in self._sources:
            if overlaps(path, table, self.destination, tables):
                raise InputError(f"{self.title} would write into {source}. Choose another output.")
        with explained(f"Cannot write to {self.title}"):
            # `runs` comes first, and so decides the format of a schema's tables.
            for table in filter(tables.__contains__, SCHEMAS):
                self.destination.exists(table)
        self._checked |= tables

    def put(self, table: str, frame: DataFrame) -> None:
        if table not in self._checked:
            self._check_tables({table})
        rows = self._shaped(table, frame, self.run_id)
        if self._is_unique:
            self._write(table, rows)
        else:
            self._attempt.put(table, rows)

    def own(self, table: str) -> DataFrame:
        """Read back what this job has `put`, and never another's."""
        return self.stored(table) if self._is_unique else self._attempt.tables[table]

    @contextmanager
    def blaming_lost_staging(self) -> Iterator[None]:
        """Name the removal of what was staged as the cause of a failure."""
        try:
            yield
        except Exception:
            # Spark itself may be what failed, and then the first error says more.
            is_lost = False
            with suppress(Exception):
                is_lost = not self._attempt.is_whole()
            if is_lost:
                raise StagingLost(self.run_id) from None
            raise

    def start_again(self) -> None:
        self._attempt.start_again()

    def finish(self, record: DataFrame, require_replaceable: Callable[[], None]) -> None:
        """Make the run count, with this row in `runs`.

        The function is asked once no other job can write this id, and may raise to keep its run.
        """
        row = self._shaped("runs", record, self.run_id)
        if self._is_unique:
            self._write("runs", row)
            return
        mark = self._attempt.take_turn(row)
        try:
            require_replaceable()
            if not self._attempt.is_whole():
                raise StagingLost(self.run_id)
            self._swapping = True
            self._swap_in(self._attempt, self.run_id, row, mark)
        except StagingLost:
            self._swapping = False
            raise
        finally:
            if not self._swapping:
                mark.remove()
        self._swapping = False

    def close(self) -> None:
        """Remove what was staged, unless a swap still needs it."""
        if self._swapping:
            log.error(
                f"Run {self.run_id!r} was not swapped in whole. To finish that, run this job "
                f"again, or repair {self.title} with `spark-clustereval repair` or `repair_runs`."
            )
        elif self.staging.used:
            self.staging.clean_up()
