"""What is known of each finished run: whose it is, when it was, and what it measured."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.runs.history.changed_meanings import SKIPPED_GROUPS
from spark_clustereval.runs.history.comparability import Settings, settings_of
from spark_clustereval.runs.history.format_1 import CAUTIONS
from spark_clustereval.runs.redaction import options_to_store, without_credentials

MAX_RECORDS = 10_000
# The counts that tell whether an option or a default had any row to act on.
COUNTS = ("n_unclustered", "n_classes", "n_compared", "n_added", "n_removed")
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)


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


def record_columns() -> list[Column]:
    """Return what `record_of` needs of a row of `runs`."""
    plain = "run_key", "run_id", "job", "dataset", "input", "status", "options", "format_version"
    # As numbers, because Spark would give the times in the driver's own zone.
    times = F.unix_micros(as_of()).alias("as_of"), F.unix_micros("created_at").alias("began")
    version = F.get_json_object("versions", "$.spark_clustereval").alias("version")
    return [*map(F.col, plain), *times, version]


def record_of(row: Row, findings: str | None) -> Record:
    options = options_to_store(json.loads(row.options))
    record = Record(
        row.run_key,
        row.run_id,
        row.job,
        without_credentials(row.dataset),
        without_credentials(row.input or ""),
        _EPOCH + row.as_of * _MICROSECOND,
        _EPOCH + row.began * _MICROSECOND,
        row.status == "succeeded",
        settings_of(row.job, options, row.format_version, row.version or "0"),
    )
    return record if findings is None else record.knowing(**json.loads(findings))


def findings_of(metrics: DataFrame) -> DataFrame:
    """Return each `run_key` with its `findings`: what its counts and notes say about its rows."""
    counts = (F.max(F.when(F.col("metric") == n, F.col("value"))).alias(n) for n in COUNTS)
    pattern = F.lit(f"{CAUTIONS}|{SKIPPED_GROUPS}")
    cautions = F.flatten(F.collect_set(F.regexp_extract_all("note", pattern, 0)))
    found = F.struct(F.struct(*counts).alias("counts"), cautions.alias("cautions"))
    text = F.to_json(found, {"ignoreNullFields": "true"}).alias("findings")
    return metrics.where("slice_col IS NULL").groupBy("run_key").agg(text)


def nearest_first(runs: Sequence[Record]) -> Iterator[Sequence[Record]]:
    """Yield the runs in growing batches, for a search that usually ends at the first."""
    return filter(None, (runs[:1], runs[1:32], runs[32:]))


def counts_of(values: Iterable[tuple[str, Any]]) -> dict[str, float]:
    """Return the same counts from a run's own metrics and values."""
    counts: dict[str, float] = {}
    for metric, value in values:
        if metric in COUNTS and value is not None:
            counts[metric] = max(value, counts.get(metric, 0))
    return counts
