"""What is known of each finished run: whose it is, when it was, and what it measured."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.runs.comparability import Settings, settings_of
from spark_clustereval.runs.destinations import Destination
from spark_clustereval.runs.earlier_releases import CAUTIONS
from spark_clustereval.runs.migrations import stored_versions
from spark_clustereval.runs.redaction import options_to_store, without_credentials
from spark_clustereval.runs.tables import columns_of
from spark_clustereval.spark.errors import explained

MAX_RECORDS = 10_000
# The counts that tell whether an option or a default had any row to act on.
COUNTS = ("n_unclustered", "n_classes", "n_compared", "n_added", "n_removed")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=timezone.utc), timedelta(microseconds=1)


class Record(NamedTuple):
    key: str
    id: str
    job: str
    dataset: str
    # The path or table that the run read, without credentials.
    input: str
    as_of: datetime
    created_at: datetime
    passed: bool
    settings: Settings

    @property
    def time(self) -> tuple[datetime, datetime]:
        """Orders runs by the time that they stand for, and then by when they ran."""
        return self.as_of, self.created_at

    @property
    def is_good(self) -> bool:
        """Whether later runs may be measured from this one."""
        return self.passed and not self.settings.get("trial")

    def knowing(self, counts: Mapping[str, float], cautions: Sequence[str] = ()) -> Record:
        return self._replace(settings={**self.settings, "counts": counts, "cautions": cautions})


def micros(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def as_of() -> Column:
    """Return the time that a row of `runs` stands for."""
    return F.coalesce(F.get_json_object("options", "$.as_of").cast("timestamp"), "created_at")


def read_records(runs: DataFrame, most: int = MAX_RECORDS) -> list[Record]:
    """Return the latest of these rows of `runs`, the latest first."""
    # As numbers, because Spark would give the times in the driver's own zone.
    times = {"as_of": F.unix_micros(as_of()), "began": F.unix_micros("created_at")}
    latest = runs.withColumns(times).drop("created_at").orderBy(F.desc("as_of"), F.desc("began"))
    return [
        Record(
            row.run_key,
            row.run_id,
            row.job,
            without_credentials(row.dataset),
            without_credentials(row.input or ""),
            _EPOCH + row.as_of * _MICROSECOND,
            _EPOCH + row.began * _MICROSECOND,
            row.status == "succeeded",
            settings_of(row.job, options_to_store(json.loads(row.options)), row.format_version),
        )
        for row in latest.limit(most).collect()
    ]


def with_findings(records: Sequence[Record], metrics: DataFrame | None) -> list[Record]:
    """Add what the runs' stored counts and notes say about their rows."""
    if metrics is None or not records:
        return list(records)
    rows = metrics.where(F.col("run_key").isin([r.key for r in records]) & F.isnull("slice_col"))
    counts = (F.max(F.when(F.col("metric") == n, F.col("value"))).alias(n) for n in COUNTS)
    cautions = F.collect_set(F.regexp_extract_all("note", F.lit(CAUTIONS), 0))
    totals = rows.groupBy("run_key").agg(F.flatten(cautions).alias("cautions"), *counts)
    found = {row.run_key: row for row in totals.collect()}
    return [
        record
        if (row := found.get(record.key)) is None
        else record.knowing({n: row[n] for n in COUNTS if row[n] is not None}, row.cautions)
        for record in records
    ]


def counts_of(values: Iterable[tuple[str, Any]]) -> dict[str, float]:
    """Return the same counts from a run's own metrics and values."""
    counts: dict[str, float] = {}
    for metric, value in values:
        if metric in COUNTS and value is not None:
            counts[metric] = max(value, counts.get(metric, 0))
    return counts


def finished_metrics(destination: Destination) -> DataFrame:
    with explained(f"Cannot read {destination.flag}"):
        if not stored_versions(destination) or not destination.exists("metrics"):
            raise InputError(
                f"{destination.flag} holds no finished run. Name the place that runs were written "
                "to."
            )
        trial = F.get_json_object("options", "$.trial").eqNullSafe("true").alias("trial")
        runs = destination.read("runs")
        runs = runs.select("run_id", "created_at", "job", "status", trial, as_of().alias("as_of"))
        # The time keeps apart two runs of one id, should one replace the other during the query.
        joined = runs.join(destination.read("metrics"), ["run_id", "created_at"])
        return joined.select("run_id", "job", "status", "trial", *columns_of("metrics"), "as_of")
