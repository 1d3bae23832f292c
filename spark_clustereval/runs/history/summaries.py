"""What is known of each finished run: whose it is, when it was, and what it measured."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.runs.history.changed_meanings import SKIPPED_GROUPS
from spark_clustereval.runs.history.comparability import Settings, settings_of
from spark_clustereval.runs.history.format_1 import CAUTIONS
from spark_clustereval.runs.redaction import options_to_store, without_credentials
from spark_clustereval.runs.store.partitions import MAX_KEYS
from spark_clustereval.runs.store.times import from_micros

# The counts that tell whether an option or a default had any row to act on.
COUNTS = ("n_unclustered", "n_classes", "n_compared", "n_added", "n_removed")


class RunSummary(NamedTuple):
    """A run's row in `runs`, with the settings that decide which runs it can be compared with."""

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
        """Whether later runs may be measured from this one: it passed, and was no trial."""
        return self.passed and not self.settings.get("trial")

    def with_findings(
        self, counts: Mapping[str, float], cautions: Sequence[str] = ()
    ) -> RunSummary:
        """Add what the run found in its rows: the `COUNTS`, and the cautions in its notes."""
        return self._replace(settings={**self.settings, "counts": counts, "cautions": cautions})


def as_of() -> Column:
    """Return the time that a row of `runs` stands for."""
    return F.coalesce(F.get_json_object("options", "$.as_of").cast("timestamp"), "created_at")


def summary_columns() -> list[Column]:
    """Return the columns of `runs` that `summary_of` reads."""
    plain = "run_key", "run_id", "job", "dataset", "input", "status", "options", "format_version"
    return [
        *map(F.col, plain),
        F.unix_micros(as_of()).alias("as_of"),
        F.unix_micros("created_at").alias("created_at"),
        F.get_json_object("versions", "$.spark_clustereval").alias("version"),
    ]


def summary_of(row: Row, findings: str | None) -> RunSummary:
    """Read a row of `summary_columns`, and the run's text from `findings_of` if it has one."""
    options = options_to_store(json.loads(row.options))
    summary = RunSummary(
        key=row.run_key,
        id=row.run_id,
        job=row.job,
        dataset=without_credentials(row.dataset),
        input=without_credentials(row.input or ""),
        as_of=from_micros(row.as_of),
        created_at=from_micros(row.created_at),
        passed=row.status == "succeeded",
        settings=settings_of(row.job, options, row.format_version, row.version or "0"),
    )
    if findings is None:
        return summary
    return summary.with_findings(**json.loads(findings))


def findings_of(metrics: DataFrame) -> DataFrame:
    """Return each `run_key` with its `findings`: JSON of its `COUNTS` and its notes' cautions."""
    counts = [F.max(F.when(F.col("metric") == name, F.col("value"))).alias(name) for name in COUNTS]
    pattern = F.lit(f"{CAUTIONS}|{SKIPPED_GROUPS}")
    cautions = F.flatten(F.collect_set(F.regexp_extract_all("note", pattern, 0)))
    findings = F.struct(F.struct(*counts).alias("counts"), cautions.alias("cautions"))
    text = F.to_json(findings, {"ignoreNullFields": "true"}).alias("findings")
    return metrics.where("slice_col IS NULL").groupBy("run_key").agg(text)


def counts_of(values: Iterable[tuple[str, float | None]]) -> dict[str, float]:
    """Return the `COUNTS` of a run that is not stored yet, from its metrics' names and values."""
    counts: dict[str, float] = {}
    for metric, value in values:
        if metric in COUNTS and value is not None:
            counts[metric] = max(value, counts.get(metric, 0))
    return counts


def in_growing_batches(runs: Sequence[RunSummary]) -> Iterator[Sequence[RunSummary]]:
    """Yield the first run alone and then larger batches, for a search that usually ends at once."""
    start = 0
    for end in (1, 32, *range(MAX_KEYS, len(runs) + MAX_KEYS, MAX_KEYS)):
        if batch := runs[start:end]:
            yield batch
        start = end
