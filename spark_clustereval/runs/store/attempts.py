"""Writing one run so that no finished run is lost, wherever the job stops and whoever else writes.

Each attempt has a run key of its own, and writes each table once. Its row in `runs` comes last, and
is the commit. Of the commits of one run id, the latest counts. An attempt is removed only once a
later one is committed, so the latest commit is always whole, and no lock is needed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, Interfered, option_text
from spark_clustereval.log import log
from spark_clustereval.runs.store.claims import Claim
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.keys import new_key, prefix_of, staging_name
from spark_clustereval.runs.store.partitions import no_rows
from spark_clustereval.runs.store.stored_attempts import (
    StoredAttempt,
    counting_attempt,
    outdated_keys,
    owners_of,
    remove_attempts,
    stored_attempts,
)
from spark_clustereval.runs.store.tables import columns_of
from spark_clustereval.runs.store.times import MICROSECOND
from spark_clustereval.spark.failures import cause_of

_REPAIR = "Run `spark-clustereval repair` or `repair_runs` later"


@contextmanager
def leaving_rows_behind(whose: str, remedy: str) -> Iterator[None]:
    """Warn and go on if the block cannot remove some rows, since no result depends on that."""
    try:
        yield
    except Exception as error:
        log.warning(f"The rows of {whose} could not be removed: {cause_of(error)}. {remedy}.")


class Attempt:
    """One try at storing a run.

    Call `open`, `write_metrics`, `write` for each further table, and `commit`. Always call `close`.
    If only one of several jobs may commit, call `claim` just before `commit`.
    """

    def __init__(self, destination: Destination, run_id: str, began: datetime) -> None:
        self._destination = destination
        self._run_id = run_id
        self.key = new_key(run_id)
        self.created_at = began
        self._began = began
        self.staging = destination.staging(staging_name(self.key, began))
        self._claim: Claim | None = None
        self._tables_begun: list[str] = []
        self._has_written_metrics = False
        self._may_be_committed = False
        self._known_commits: dict[str, datetime] = {}
        # The caller has checked that it may replace these, if it commits.
        self._commits_before_metrics: set[str] = set()

    def open(self) -> None:
        """Write no rows to `runs`, which creates that table and proves the right to write."""
        self.write("runs", no_rows(self._destination.spark, "runs"))

    def follow(self, created_at: datetime) -> None:
        """Sort after an attempt of that time, whatever the clocks say. Call it before any rows."""
        self.created_at = max(self.created_at, created_at + MICROSECOND)

    def write_metrics(self, metrics: DataFrame) -> None:
        """Write the scores, with a `created_at` later than any that the run id has stored."""
        # Clocks differ, so the time at which this job began may not be later.
        for other in self._other_attempts():
            self.follow(other.created_at)
        self._commits_before_metrics = set(self._known_commits)
        self.write("metrics", metrics.coalesce(1))
        self._has_written_metrics = True

    def write(self, table: str, rows: DataFrame) -> None:
        """Write this attempt's rows of a table. The columns that `rows` lacks are null."""
        self._tables_begun.append(table)
        self._destination.write(table, self._as_stored(table, rows), self.key)

    def claim(self, subject: str, dead_before: datetime, check_commits: Callable[[], None]) -> None:
        """Raise an InputError unless this is the only run id that is about to store the subject.

        A job that began before `dead_before` is no rival. `check_commits` raises an InputError if
        the committed runs rule this one out.
        """
        name = staging_name(self.key, self._began)
        self._claim = Claim(self._destination, name, subject, dead_before, check_commits)
        self._claim.stake()

    def commit(self, row_of_runs: DataFrame) -> None:
        """Make this attempt the run, and remove the attempts that it replaces.

        It raises `Interfered` if a later attempt replaces this one, or if its rows were removed.
        """
        self._require_latest(self._attempts_if_committed())
        # A write that fails may have landed all the same, so from here on `close` removes nothing.
        self._may_be_committed = True
        self.write("runs", row_of_runs)
        self._withdraw_if_claim_was_lost()
        attempts = self._attempts_if_committed()
        self._withdraw_if_id_was_taken()
        outdated = outdated_keys(attempts)
        if any(attempt.key == self.key and not attempt.has_metrics for attempt in attempts):
            outdated.add(self.key)
        with leaving_rows_behind("an attempt that was replaced", _REPAIR):
            remove_attempts(self._destination, outdated)
        self._require_latest(attempts)

    @contextmanager
    def blaming_removal(self) -> Iterator[None]:
        """If the block fails because another process removed this attempt's rows, say so."""
        try:
            yield
        except Exception:
            attempts = None
            # Spark itself may be what failed, and then the first error says more.
            with suppress(Exception):
                attempts = self._attempts_if_committed()
            if attempts is not None:
                self._require_latest(attempts)
            raise

    def close(self) -> None:
        """Remove the temporary tables, and all rows of an attempt that did not get to commit."""
        if self._claim is not None:
            self._claim.withdraw()
        if not self._may_be_committed:
            with leaving_rows_behind("this unfinished attempt", _REPAIR):
                self._remove_rows()
        if self.staging.used:
            self.staging.clean_up()

    def _withdraw_if_claim_was_lost(self) -> None:
        """Remove this attempt and raise, if a rival took it for dead and went ahead."""
        if self._claim is None:
            return
        try:
            self._claim.confirm()
        except InputError:
            remove_attempts(self._destination, [self.key])
            raise

    def _withdraw_if_id_was_taken(self) -> None:
        """Remove this attempt and raise, if another job or dataset has just committed its id."""
        new_commits = self._known_commits.keys() - self._commits_before_metrics
        if not new_commits or len(owners_of(self._destination, {*new_commits, self.key})) < 2:
            return
        remove_attempts(self._destination, [self.key])
        raise Interfered(
            f"Another job or dataset took the id {self._run_id!r} while this run was being "
            f"written, so this run is not stored. Give it another {option_text('run_id')}."
        )

    def _remove_rows(self) -> None:
        # Backwards, so that `metrics`, by which others find an attempt, outlasts the other tables.
        for table in reversed(self._tables_begun):
            present = self._destination.keys_in(table, self.key)
            self._destination.remove(table, present)
        self._tables_begun = []

    def _other_attempts(self) -> list[StoredAttempt]:
        prefix = prefix_of(self._run_id)
        others = stored_attempts(self._destination, prefix, self._known_commits, self.key)
        self._known_commits = {
            other.key: other.created_at for other in others if other.is_committed
        }
        return others

    def _attempts_if_committed(self) -> list[StoredAttempt]:
        """Return the stored attempts of the run id, with this one counted as committed."""
        others = self._other_attempts()
        has_metrics = True
        if self._has_written_metrics:
            has_metrics = bool(self._destination.keys_in("metrics", self.key))
        return [*others, StoredAttempt(self.created_at, self.key, True, has_metrics)]

    def _require_latest(self, attempts: list[StoredAttempt]) -> None:
        counting = counting_attempt(attempts)
        if counting is not None and counting.key == self.key:
            return
        if counting is not None and counting[:2] > (self.created_at, self.key):
            raise Interfered(
                f"Another job stored run {self._run_id!r} while this one was writing it. The other "
                "job's run is whole and counts, and this one is not stored."
            ) from None
        raise Interfered(
            f"The rows of run {self._run_id!r} were removed while it was being written, so it is "
            "not stored. Run the job again. If `repair` removed them, give it a longer "
            f"{option_text('older_than')}."
        ) from None

    def _as_stored(self, table: str, rows: DataFrame) -> DataFrame:
        given = set(rows.columns)
        columns = [F.lit(self._run_id).alias("run_id")]
        for name, kind in columns_of(table).items():
            if name == "created_at":
                value = F.lit(self.created_at)
            elif name in given:
                value = F.col(name)
            else:
                value = F.lit(None)
            columns.append(value.cast(kind).alias(name))
        return rows.select(*columns, F.lit(self.key).alias("run_key"))
