"""Finding finished runs without opening a file for each.

The table `run_index` is a copy of `runs` in one file. Each of its rows is stamped with the names of
the files that it was copied from, and is used only while `runs` has those very files. Every other
run is read from `runs` itself. So the copy may be stale, half written or gone, and no answer
changes.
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
from spark_clustereval.runs.history.records import (
    MAX_RECORDS,
    Record,
    as_of,
    findings_of,
    record_columns,
    record_of,
)
from spark_clustereval.runs.store.destinations import FIRST_KEY, RUN_KEY, Destination
from spark_clustereval.runs.store.tables import FORMAT_VERSION, columns_of
from spark_clustereval.spark.failures import cause_of, explained
from spark_clustereval.spark.staging import Staging

TABLE = "run_index"
# The copy is made again once it lacks so many runs. An output with fewer never has one.
MAX_UNINDEXED = 16
# Raise this when `findings_of` changes, so that no earlier copy is used.
_EDITION = 2


class _Search(NamedTuple):
    # The matching rows that the copy has, with their `findings`, and those of the other runs.
    indexed: list[Row]
    others: list[Row]


class RunIndex:
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        # As of the last search: the stamps of the runs that the copy lacks, and its useless keys.
        self._unindexed: dict[str, str] = {}
        self._outdated: set[str] = set()
        self._was_of_use = False

    def find(self, condition: Column, most: int = MAX_RECORDS) -> list[Record]:
        """Return the latest runs whose rows in `runs` meet the condition, the latest first."""
        search = self._search(condition)
        findings = {row.run_key: row.findings for row in search.indexed}
        rows = sorted([*search.indexed, *search.others], key=lambda row: (-row.as_of, -row.began))
        if keys := [row.run_key for row in rows[:most] if row.run_key not in findings]:
            found = findings_of(self._destination.rows_of("metrics", keys))
            findings |= {row.run_key: row.findings for row in found.collect()}
        return [record_of(row, findings.get(row.run_key)) for row in rows[:most]]

    def with_key(self, run_key: str) -> Record | None:
        """Return one run, without its findings."""
        rows = self._destination.rows_of("runs", [run_key]).select(*record_columns()).collect()
        return record_of(rows[0], None) if rows else None

    def datasets(self) -> list[str]:
        """Return the names of the finished runs' datasets, as they are stored."""
        rows = self._search(F.lit(True), [F.col("dataset")])
        return sorted({row.dataset for row in (*rows.indexed, *rows.others)})

    def require_known_format(self) -> None:
        self._search(F.lit(False))

    def refresh(self, staging: Staging) -> None:
        """Copy `runs` again, if the last search found that worth it. A failure only costs time."""
        # A run that was deleted must not live on in the copy.
        if len(self._unindexed) < MAX_UNINDEXED and self._outdated <= self._unindexed.keys():
            return
        destination = self._destination
        try:
            rows = self._copied(self._unindexed)
            if destination.exists(TABLE) and self._was_of_use:
                dropped = [[key] for key in {*self._outdated, *self._unindexed}]
                useless = driver_table(destination.spark, dropped, "indexed_key string")
                kept = destination.read(TABLE).join(useless, "indexed_key", "left_anti")
                # Staged, because a Parquet table cannot be overwritten from itself.
                rows = staging.put(rows.unionByName(kept.dropDuplicates(["indexed_key"])))
            destination.write(TABLE, rows.repartition(1), FIRST_KEY, replace=True)
        except Exception as error:
            log.info("The table %s was not brought up to date: %s", TABLE, cause_of(error))

    def _copied(self, stamps: Mapping[str, str]) -> DataFrame:
        """A key without a finished run gets a row too, so that its files are not opened again."""
        destination = self._destination
        keys = driver_table(destination.spark, list(stamps.items()), "run_key string, stamp string")
        rows = keys.join(destination.rows_of("runs", stamps), "run_key", "left")
        rows = rows.join(findings_of(destination.rows_of("metrics", stamps)), "run_key", "left")
        rows = rows.withColumns({"indexed_key": F.col("run_key"), "run_key": F.lit(FIRST_KEY)})
        return rows.select("run_id", *columns_of(TABLE), "run_key")

    def _search(self, condition: Column, columns: Collection[Column] = ()) -> _Search:
        """Find the rows that meet the condition, and refuse an output of a later release."""
        destination = self._destination
        if not destination.exists("runs"):
            return _Search([], [])
        columns = [*columns, F.col("format_version")] if columns else record_columns()
        condition |= F.col("format_version") > FORMAT_VERSION
        indexed: dict[str, Row | None] = {}
        if (stamps := self._stamps()) is None:
            others = destination.read("runs")
        else:
            copied = self._read_copy(condition, columns)
            indexed = {key: row for key, stamp, row in copied if stamps.get(key) == stamp}
            self._outdated = {key for key, stamp, _ in copied if stamps.get(key) != stamp}
            self._was_of_use = bool(indexed)
            self._unindexed = {key: stamps[key] for key in stamps.keys() - indexed.keys()}
            others = destination.rows_of("runs", self._unindexed)
        is_whole = stamps is not None and not self._unindexed
        found = _Search(
            [row for row in indexed.values() if row is not None],
            [] if is_whole else others.where(condition).select(*columns).collect(),
        )
        if any(row.format_version > FORMAT_VERSION for rows in found for row in rows):
            raise InputError(
                f"{destination.title} holds runs of a later release. Upgrade this one."
            )
        return found

    def _read_copy(self, condition: Column, columns: Collection[Column]) -> list[Row]:
        """Return each row's key and stamp, and its columns if it meets the condition."""
        try:
            if not self._destination.has_own(TABLE):
                return []
            rows = self._destination.read(TABLE).withColumn("run_key", F.col("indexed_key"))
            wanted = F.when(F.col("job").isNotNull() & condition, F.struct(*columns, "findings"))
            return rows.select("run_key", "stamp", wanted).collect()
        except Exception as error:
            # Another job may be writing it just now.
            log.debug("The table %s cannot be read: %s", TABLE, cause_of(error))
            return []

    def _stamps(self) -> dict[str, str] | None:
        """Return a hash of the names of each key's files, which no later write can have again."""
        names = defaultdict(list)
        paths = self._destination.files_of_runs() or ""
        for key, name in re.findall(rf"/run_key=({RUN_KEY})/([^\W_][\w.-]*)(?![\w./-])", paths):
            names[key].append(name)
        if not names:
            return None
        return {
            key: hashlib.sha256(f"{_EDITION} {sorted(files)}".encode()).hexdigest()[:16]
            for key, files in names.items()
        }


def stored_datasets(index: RunIndex, destination: Destination) -> list[str]:
    with explained(f"Cannot read {destination.title}"):
        if (datasets := index.datasets()) and destination.exists("metrics"):
            return datasets
    raise InputError(
        f"{destination.title} holds no finished run. Name the place that runs were written to."
    )


def finished_metrics(destination: Destination) -> DataFrame:
    stored_datasets(RunIndex(destination), destination)
    trial = F.get_json_object("options", "$.trial").eqNullSafe("true").alias("trial")
    runs = destination.read("runs")
    runs = runs.select("run_id", "created_at", "job", "status", trial, as_of().alias("as_of"))
    # The time keeps apart two runs of one id, should one replace the other during the query.
    joined = runs.join(destination.read("metrics"), ["run_id", "created_at"])
    return joined.select("run_id", "job", "status", "trial", *columns_of("metrics"), "as_of")
