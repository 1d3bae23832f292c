"""Finding finished runs without opening a file for each.

The table `run_index` is a copy of `runs` in one file. Each of its rows has a *stamp*, a hash of the
names of the files that it was copied from, and is used only while `runs` has those very files.
Every other run is read from `runs` itself. So the copy may be stale, half written or gone, and no
answer changes.
"""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.log import log
from spark_clustereval.runs.history.summaries import (
    RunSummary,
    findings_of,
    summary_columns,
    summary_of,
)
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.keys import FIRST_KEY, PREFIX_LENGTH, RUN_KEY
from spark_clustereval.runs.store.tables import FORMAT_VERSION, columns_of
from spark_clustereval.spark.failures import cause_of
from spark_clustereval.spark.staging import Staging

TABLE = "run_index"
# A search returns at most so many of the latest runs.
MAX_RUNS = 10_000
# The copy is made again once it lacks so many runs. An output with fewer never has one.
MAX_UNINDEXED = 16
# Raise this when `findings_of` changes, so that no earlier copy is used.
_EDITION = 2


class _Entry(NamedTuple):
    """What one run key has in `runs`."""

    # None where the files of `runs` cannot be listed.
    stamp: str | None
    # None if the key has no commit.
    format_version: int | None = None
    # In microseconds, and None if the key has no commit.
    created_at: int | None = None
    # None also if the run does not meet the index's condition.
    row: Row | None = None


class RunIndex:
    """The finished runs whose rows in `runs` meet one condition.

    Each question lists the files of `runs` again, and reads only the runs that are new since the
    last question. Every question raises an InputError if the output is of a later release.
    """

    def __init__(self, destination: Destination, condition: Column, own_key: str = "") -> None:
        """`own_key` is the key of the run that the caller is writing, which is left out."""
        self._own_key = own_key
        self._destination = destination
        self._condition = condition
        self._has_listed = False
        self._entries: dict[str, _Entry] = {}
        self._findings: dict[str, str | None] = {}
        # The stamp of each key in the copy, once the copy has been read.
        self._copied: dict[str, str] | None = None

    def runs(self, *, with_findings: bool = True) -> list[RunSummary]:
        """Return the attempt that counts of each run id, the latest run first.

        The findings cost a Spark job, and are needed only to compare the runs' metrics.
        """
        self._update()
        return self.runs_as_last_listed(with_findings=with_findings)

    def runs_as_last_listed(self, *, with_findings: bool = True) -> list[RunSummary]:
        """Return what `runs` would have returned at the time of the last question, if any."""
        if not self._has_listed:
            self._update()
        commits = sorted(
            (entry.created_at, key)
            for key, entry in self._entries.items()
            if entry.created_at is not None and key != self._own_key
        )
        # Chosen before the condition is applied, because a rerun may be of another dataset.
        counting_keys = {key[:PREFIX_LENGTH]: key for _, key in commits}.values()
        rows = [row for key in counting_keys if (row := self._entries[key].row) is not None]
        latest = sorted(rows, key=lambda row: (row.as_of, row.created_at), reverse=True)
        latest = latest[:MAX_RUNS]
        if not with_findings:
            return [summary_of(row, None) for row in latest]
        self._read_findings({row.run_key for row in latest} - self._findings.keys())
        return [summary_of(row, self._findings[row.run_key]) for row in latest]

    def format_versions(self) -> set[int]:
        """Return the formats of all finished runs, whether they meet the condition or not."""
        self._update()
        return self._formats()

    def refresh_copy(self, staging: Staging) -> None:
        """Write the copy again, if the last question found that worth it. A failure costs time."""
        stamps = {key: entry.stamp for key, entry in self._entries.items() if entry.stamp}
        copied = self._copied or {}
        uncopied = {key: stamp for key, stamp in stamps.items() if copied.get(key) != stamp}
        removed = copied.keys() - stamps.keys()
        # A run that was removed must not live on in the copy.
        if len(uncopied) < MAX_UNINDEXED and not removed:
            return
        destination = self._destination
        try:
            rows = self._rows_for_the_copy(uncopied)
            if len(uncopied) < len(stamps):
                # Staged, because the rows that are kept are read from the table that is replaced.
                rows = staging.put(rows.unionByName(self._copy_without({*removed, *uncopied})))
            if destination.exists(TABLE):
                destination.remove(TABLE, [FIRST_KEY])
            destination.write(TABLE, rows.repartition(1), FIRST_KEY)
        except Exception as error:
            log.info("The table %s was not brought up to date: %s", TABLE, cause_of(error))

    def _update(self) -> None:
        self._has_listed = True
        destination = self._destination
        if not destination.exists("runs"):
            return
        stamps = _stamps(destination)
        if stamps is None:
            self._entries = self._entries_in(destination.read("runs"), {})
        else:
            if self._copied is None:
                self._read_copy(stamps)
            # A run may be replaced between the listing and the reading. Only a new listing
            # shows the run that took its place.
            while self._read_new_keys(stamps):
                stamps = _stamps(destination) or {}
        if max(self._formats(), default=0) > FORMAT_VERSION:
            raise InputError(
                f"{destination.title} holds runs of a later release. Upgrade this one."
            )

    def _read_new_keys(self, stamps: Mapping[str, str]) -> bool:
        """Bring the entries in line with a listing, and tell whether a key had no row to read."""
        entries = self._entries.items()
        self._entries = {key: entry for key, entry in entries if stamps.get(key) == entry.stamp}
        unread_keys = stamps.keys() - self._entries.keys() - {self._own_key}
        unread = {key: stamps[key] for key in unread_keys}
        if not unread:
            return False
        commits = self._entries_in(self._destination.rows_of("runs", unread), unread)
        self._entries |= {key: _Entry(stamp) for key, stamp in unread.items()}
        self._entries |= commits
        return len(commits) < len(unread)

    def _formats(self) -> set[int]:
        return {entry.format_version for entry in self._entries.values() if entry.format_version}

    def _entry_columns(self) -> list[Column]:
        """Return the fields of an `_Entry` after its stamp, as columns of `runs`."""
        is_wanted = F.col("job").isNotNull() & self._condition
        summary = F.when(is_wanted, F.struct(*summary_columns()))
        return [F.col("format_version"), F.unix_micros("created_at"), summary]

    def _entries_in(self, runs: DataFrame, stamps: Mapping[str, str]) -> dict[str, _Entry]:
        rows = runs.select("run_key", *self._entry_columns()).collect()
        return {key: _Entry(stamps.get(key), *fields) for key, *fields in rows}

    def _read_findings(self, keys: Collection[str]) -> None:
        if not keys:
            return
        metrics = self._destination.rows_of("metrics", keys)
        if len(keys) <= MAX_UNINDEXED:
            # In one partition, the aggregate needs no shuffle.
            metrics = metrics.coalesce(1)
        self._findings |= dict.fromkeys(keys)
        self._findings |= {row.run_key: row.findings for row in findings_of(metrics).collect()}

    def _read_copy(self, stamps: Mapping[str, str]) -> None:
        self._copied = {}
        try:
            if not self._destination.has_result_table(TABLE):
                return
            copy = self._destination.read(TABLE).withColumn("run_key", F.col("indexed_key"))
            findings = F.when(self._condition, F.col("findings"))
            rows = copy.select("run_key", "stamp", findings, *self._entry_columns()).collect()
        except Exception as error:
            # Another job may be writing it just now.
            log.debug("The table %s cannot be read: %s", TABLE, cause_of(error))
            return
        for key, stamp, findings_text, *fields in rows:
            self._copied[key] = stamp
            if stamps.get(key) == stamp:
                self._entries[key] = _Entry(stamp, *fields)
                if self._entries[key].row is not None:
                    self._findings[key] = findings_text

    def _rows_for_the_copy(self, stamps: Mapping[str, str]) -> DataFrame:
        """A key without a commit gets a row too, so that its files are not opened again."""
        destination = self._destination
        keys = driver_table(destination.spark, list(stamps.items()), "run_key string, stamp string")
        rows = keys.join(destination.rows_of("runs", stamps), "run_key", "left")
        rows = rows.join(findings_of(destination.rows_of("metrics", stamps)), "run_key", "left")
        rows = rows.withColumns({"indexed_key": F.col("run_key"), "run_key": F.lit(FIRST_KEY)})
        return rows.select("run_id", *columns_of(TABLE), "run_key")

    def _copy_without(self, keys: Collection[str]) -> DataFrame:
        destination = self._destination
        unwanted = driver_table(destination.spark, [[key] for key in keys], "indexed_key string")
        kept = destination.read(TABLE).join(unwanted, "indexed_key", "left_anti")
        return kept.dropDuplicates(["indexed_key"])


def _stamps(destination: Destination) -> dict[str, str] | None:
    """Return the stamp of each key in `runs`, or None if the table's files cannot be listed.

    No later write can have a stamp again, because Spark gives every file a new name.
    """
    paths = destination.files_of_runs() or ""
    names = defaultdict(list)
    for key, name in re.findall(rf"/run_key=({RUN_KEY})/([^\W_][\w.-]*)(?![\w./-])", paths):
        names[key].append(name)
    if not names:
        return None
    return {
        key: hashlib.sha256(f"{_EDITION} {sorted(files)}".encode()).hexdigest()[:16]
        for key, files in names.items()
    }
