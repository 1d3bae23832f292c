"""One run of a job: its phases, its results, and the record of it."""

from __future__ import annotations

import json
import logging
import platform
import re
import uuid
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.app import flags
from spark_clustereval.app.destinations import concurrency_warning
from spark_clustereval.app.gate_log import explain, parameter_name
from spark_clustereval.app.gates import Gate, GatesFailed, judge
from spark_clustereval.app.history import History, read_history, reference_history
from spark_clustereval.app.log import log, phase
from spark_clustereval.app.parser import Options
from spark_clustereval.app.reading import Reader
from spark_clustereval.app.storage import Store
from spark_clustereval.app.tables import FORMAT_VERSION, columns_of
from spark_clustereval.app.trend import trend_sections
from spark_clustereval.reporting.page import Section
from spark_clustereval.reporting.rendering import render
from spark_clustereval.results.trend import Point
from spark_clustereval.scores import ROW_SCHEMA, Scores, metric_rows
from spark_clustereval.version import __version__


class Run:
    def __init__(
        self, spark: SparkSession, job: str, options: Options, gates: Sequence[Gate]
    ) -> None:
        self.spark, self.job, self.options = spark, job, options
        self.gates = gates
        # The tables that the job will write only because its options ask for them.
        self.planned_tables: list[str] = list(getattr(options, "tables", None) or ())
        self.created_at = datetime.now(timezone.utc)
        self.id = options.run_id or f"{self.created_at:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        self.input = getattr(options, "answers", None) or options.input or options.input_table
        self.dataset = (
            options.dataset or options.input_table or _file_name(options.input or self.input)
        )
        self.tables: dict[str, DataFrame] = {}
        self.wants_report = bool(options.report or options.store_report)
        self.sections: list[Section] = []
        self.metrics: list[tuple[Any, ...]] = []
        self.once_stored: list[Callable[[], None]] = []
        self.reader = Reader(spark)
        destination = flags.open_destination(spark, options, "write to")
        self.store = Store(destination, flags.destination_flag(options), self.id)

    def check_output(self) -> None:
        """Fail now, not after the work, if the run could not be stored or judged."""
        self.store.check(flags.sources_of(self.options), self.planned_tables)
        if warning := concurrency_warning(self.store.destination):
            log.warning("WARNING: %s", warning)
        if self.options.reference_run is not None:
            self._history(self.options.reference_run)

    def _history(self, reference: str | None = None) -> History:
        runs, options = self.store.destination.read("runs"), vars(self.options)
        if reference is not None:
            return reference_history(runs, self.job, reference, self.id, options)
        return read_history(runs, self.job, self.dataset, self.store.run_key, options)

    def _other_metrics(self) -> DataFrame | None:
        destination = self.store.destination
        if not destination.exists("metrics"):
            return None
        return destination.read("metrics").where(F.col("run_key") != self.store.run_key)

    @property
    def _used_options(self) -> dict[str, Any]:
        """The options, with the versions that were pinned, so that they repeat this very run."""
        pinned = {f"{role}_version": version for role, version in self.reader.versions.items()}
        return vars(self.options) | pinned

    def add_table(self, name: str, frame: DataFrame, **constants: Any) -> None:
        kinds = columns_of(name)
        values = {field.name: storable(field) for field in frame.schema if field.name in kinds}
        values |= {key: F.lit(value) for key, value in constants.items()}
        frame = frame.select(*(value.cast(kinds[key]).alias(key) for key, value in values.items()))
        if name in self.tables:
            frame = self.tables[name].unionByName(frame, allowMissingColumns=True)
        self.tables[name] = frame

    def add_scores(
        self,
        scores: Scores,
        clustering: str,
        baseline: str | None = None,
        parameter: float | None = None,
        show: bool = True,
    ) -> None:
        if show:
            print(f"\n{clustering}\n{scores}\n", flush=True)
        scope = (clustering, baseline, None if parameter is None else float(parameter))
        self.metrics += [(*scope, *row) for row in metric_rows(scores)]

    def _add_report(self) -> None:
        options = self._used_options

        def matters(key: str) -> bool:
            role, _, setting = key.rpartition("_")
            usual = {"encoding": "UTF-8", "escape": '"'}
            return setting not in usual or bool(options[role] and options[key] != usual[setting])

        used = {key: value for key, value in options.items() if value is not False and matters(key)}
        used |= {"run_id": self.id, "include_self": options.get("include_self")}
        if (earlier := self._other_metrics()) is not None:
            own = Point(self.id, round(1e6 * self.created_at.timestamp()), True)
            self.sections += trend_sections(earlier, self._history(), own, self.metrics)
        page = render(f"Clustering report: {self.dataset}", self.sections, used)
        if self.options.report:
            Path(self.options.report).write_text(page)
            log.info("The report is in %s", self.options.report)
        if self.options.store_report:
            self.add_table("report", self.spark.createDataFrame([(str(page),)], "html string"))

    def save(self) -> None:
        schema = f"clustering string, baseline string, parameter double, {ROW_SCHEMA}"
        self.add_table("metrics", self.spark.createDataFrame(self.metrics, schema))
        if self.wants_report:
            self._add_report()
        stamp = {"created_at": F.lit(self.created_at), "dataset": F.lit(self.dataset)}
        self.tables["metrics"] = self.tables["metrics"].withColumns(stamp).repartition(1)
        with phase(f"Writing run {self.id}"):
            for table, frame in self.tables.items():
                self.store.put(table, frame)
            self.reader.require_unchanged()
            self._log_cut_merge_candidates()
            failed = self._judge(self.gates) if self.gates else []
            record = {
                "format_version": FORMAT_VERSION,
                "status": "failed_gates" if failed else "succeeded",
                "job": self.job,
                "duration_seconds": (datetime.now(timezone.utc) - self.created_at).total_seconds(),
                "input": self.input,
                "options": json.dumps(self._used_options, default=str),
                "versions": json.dumps(self._versions()),
            }
            row = self.spark.range(0, 1, 1, 1).withColumns({k: F.lit(v) for k, v in record.items()})
            self.store.finish(row.withColumns(stamp))
        for action in self.once_stored:
            action()
        if failed:
            raise GatesFailed("\n".join(failed))

    def _log_cut_merge_candidates(self) -> None:
        if "merge_candidates" in self.tables:
            for name, rows in (
                self.store.own("merge_candidates").groupBy("clustering").count().collect()
            ):
                if rows == self.options.limit:
                    log.warning(
                        f"The table merge_candidates stops at the {rows:,} best pairs of {name}. "
                        "Raise --limit to see more."
                    )

    def _judge(self, gates: Sequence[Gate]) -> list[str]:
        metrics, others = self.store.own("metrics"), self._other_metrics()
        metrics = metrics if others is None else metrics.unionByName(others)
        history = self._history(self.options.reference_run)
        self.store.put("gates", judge(gates, metrics, history, self.store.run_key))
        lines = explain(gates, self.store.own("gates"), parameter_name(vars(self.options)))
        for level, text in lines:
            log.log(level, "%s", text)
        return [text for level, text in lines if level == logging.ERROR]

    def _versions(self) -> dict[str, str]:
        return {
            "spark_clustereval": __version__,
            "spark": self.spark.version,
            "python": platform.python_version(),
        }


def storable(field: T.StructField) -> Column:
    """Return the column with binary values as hex and structs as JSON.

    Ids of every type are stored in a text column, so that all runs fit one table.
    """
    column = F.col(field.name)
    if isinstance(field.dataType, T.BinaryType):
        return F.hex(column)
    return F.to_json(column) if isinstance(field.dataType, T.StructType) else column


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]
