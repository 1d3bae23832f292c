"""One run of a job: its phases, its results, and the record of it."""

from __future__ import annotations

import json
import logging
import platform
import uuid
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.app import flags
from spark_clustereval.app.destinations import require_safe_commits
from spark_clustereval.app.gate_log import Line, explain, parameter_name, verdicts_of
from spark_clustereval.app.gates import Gate, GatesFailed, judge
from spark_clustereval.app.history import History
from spark_clustereval.app.ledger import Ledger
from spark_clustereval.app.log import log, phase
from spark_clustereval.app.parser import Options
from spark_clustereval.app.reading import Reader
from spark_clustereval.app.records import counts_of
from spark_clustereval.app.redaction import Secrets, options_to_show, options_to_store
from spark_clustereval.app.source import explained
from spark_clustereval.app.storage import StagingLost, Store
from spark_clustereval.app.tables import FORMAT_VERSION, columns_of
from spark_clustereval.app.trend import trend_sections
from spark_clustereval.reporting.page import Section
from spark_clustereval.reporting.rendering import render
from spark_clustereval.scores import ROW_SCHEMA, Scores, metric_rows
from spark_clustereval.version import __version__

# The tables that a job writes whatever its options, besides `runs` and `metrics`.
_ALWAYS_WRITTEN = {"compare": ["splits", "merges"]}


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
        self.tables: dict[str, DataFrame] = {}
        self.wants_report = bool(options.report or options.store_report)
        self.sections: list[Section] = []
        self.metrics: list[tuple[Any, ...]] = []
        self.once_stored: list[Callable[[], None]] = []
        self.reader = Reader(spark)
        self._secrets = Secrets(vars(options))
        destination = flags.open_destination(spark, options, "write to")
        self.store = Store(
            destination, flags.destination_flag(options), self.id, not options.run_id
        )
        self._ledger = Ledger(destination, job, self.id, self.created_at, vars(options))

    @property
    def dataset(self) -> str:
        return self._ledger.own.dataset

    @dataset.setter
    def dataset(self, name: str) -> None:
        self._ledger.name_dataset(name)

    def check_output(self) -> None:
        """Fail now, not after the work, if the run could not be stored or judged."""
        with explained(f"Cannot write to {self.store.flag}"):
            require_safe_commits(self.store.destination, self.options.single_writer)
        tables = [*self.planned_tables, *_ALWAYS_WRITTEN.get(self.job, ())]
        if self.gates:
            tables.append("gates")
        if self.options.store_report:
            tables.append("report")
        self.store.check(flags.sources_of(self.options), tables)
        self._ledger.enter(self.gates)

    @property
    def _used_options(self) -> dict[str, Any]:
        """The options, with the time and the versions that were read, to repeat this very run."""
        pinned = {f"{role}_version": version for role, version in self.reader.versions.items()}
        return vars(self.options) | pinned | {"as_of": self._ledger.own.as_of.isoformat()}

    def add_table(self, name: str, frame: DataFrame, **constants: Any) -> None:
        kinds = columns_of(name)
        values = {field.name: storable(field) for field in frame.schema if field.name in kinds}
        values |= {key: F.lit(self._safe(value)) for key, value in constants.items()}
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
        self.metrics += [tuple(map(self._safe, (*scope, *row))) for row in metric_rows(scores)]

    def _safe(self, value: Any) -> Any:
        return self._secrets.strip(value) if isinstance(value, str) else value

    def _page(self, lines: Sequence[Line], passed: bool) -> str:
        options = options_to_show(self._used_options)

        def matters(key: str) -> bool:
            role, _, setting = key.rpartition("_")
            usual = {"encoding": "UTF-8", "escape": '"'}
            return setting not in usual or bool(options[role] and options[key] != usual[setting])

        # These two change the scores when they are false.
        used = {
            key: value
            for key, value in options.items()
            if matters(key) and (value is not False or key in ("include_self", "higher_is_closer"))
        }
        sections = list(self.sections)
        if (earlier := self._ledger.other_metrics()) is not None:
            history = self._ledger.history()
            history = history._replace(own=history.own._replace(passed=passed))
            sections += trend_sections(earlier, history, self.metrics)
        title, verdicts = (
            f"Clustering report: {self.dataset}",
            verdicts_of(lines) if lines else None,
        )
        return self._secrets.strip(render(title, sections, used | {"run_id": self.id}, verdicts))

    def save(self) -> None:
        schema = f"clustering string, baseline string, parameter double, {ROW_SCHEMA}"
        self.add_table("metrics", self.spark.createDataFrame(self.metrics, schema))
        self._ledger.learn(
            counts_of((metric, value) for _, _, _, metric, value, *_ in self.metrics)
        )
        with phase(f"Writing run {self.id}"):
            try:
                failed, page = self._write()
            except StagingLost as loss:
                if not loss.run_is_gone:
                    raise
                log.info("Another process removed the staged tables, so they are written again.")
                self.store.start_again()
                failed, page = self._write()
        # Only now, so that a run which is not stored leaves the last page as it was.
        if page is not None and self.options.report:
            Path(self.options.report).write_text(page)
            log.info("The report is in %s", self.options.report)
        for action in self.once_stored:
            action()
        if failed:
            raise GatesFailed("\n".join(failed))

    def _write(self) -> tuple[list[str], str | None]:
        """Store the run, and return the failures of its gates and its report."""
        stamp = {"created_at": F.lit(self.created_at), "dataset": F.lit(self.dataset)}
        with self.store.blaming_lost_staging():
            # First, so that it is missing whenever staging was emptied during any later write.
            self.store.put("metrics", self.tables["metrics"].withColumns(stamp).repartition(1))
            for table, frame in self.tables.items():
                if table != "metrics":
                    self.store.put(table, frame)
            self.reader.require_unchanged()
            self._log_cut_merge_candidates()
            lines = self._judge(self.gates) if self.gates else []
            failed = [line.text for line in lines if line.level == logging.ERROR]
            page = self._page(lines, passed=not failed) if self.wants_report else None
            if self.options.store_report:
                self.store.put("report", self.spark.createDataFrame([(str(page),)], "html string"))
        record = {
            "format_version": FORMAT_VERSION,
            "status": "failed_gates" if failed else "succeeded",
            "job": self.job,
            "duration_seconds": (datetime.now(timezone.utc) - self.created_at).total_seconds(),
            "input": self._ledger.own.input,
            "options": json.dumps(options_to_store(self._used_options), default=str),
            "versions": json.dumps(self._versions()),
        }
        row = self.spark.range(0, 1, 1, 1).withColumns({k: F.lit(v) for k, v in record.items()})
        self.store.finish(
            row.withColumns(stamp), lambda: self._ledger.require_replaceable(self.gates)
        )
        return failed, page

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

    def _judge(self, gates: Sequence[Gate]) -> list[Line]:
        if any(gate.needs_baseline for gate in gates):
            history = self._ledger.history(self.options.reference_run)
            earlier = self._ledger.other_metrics()
        else:
            history, earlier = History(self._ledger.own, []), None
        self.store.put("gates", judge(gates, self.store.own("metrics"), earlier, history))
        lines = explain(gates, self.store.own("gates"), parameter_name(vars(self.options)))
        for line in lines:
            log.log(line.level, "%s", line.text)
        return lines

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
