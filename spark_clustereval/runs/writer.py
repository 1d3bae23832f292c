"""Writing one run: checking its place first, then storing its result and judging its gates."""

from __future__ import annotations

import json
import logging
import platform
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timezone
from functools import cache, partial
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.log import log, phase
from spark_clustereval.reporting.rendering import Verdicts, render
from spark_clustereval.results.gates import Baselines, judge, parse_gates
from spark_clustereval.results.scores import ROW_SCHEMA, with_noise_of
from spark_clustereval.results.verdicts import GatesFailed, Run, Verdict, failures, sentences
from spark_clustereval.runs import registries
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.history.baselines import gated_groups, gated_values
from spark_clustereval.runs.history.discounts import with_previous_discounts, with_slice_discounts
from spark_clustereval.runs.history.earlier_runs import History
from spark_clustereval.runs.history.records import counts_of
from spark_clustereval.runs.history.trend import trend_sections
from spark_clustereval.runs.ledger import Ledger
from spark_clustereval.runs.planning import planned_tables
from spark_clustereval.runs.recording import StorableResult
from spark_clustereval.runs.redaction import options_to_show, options_to_store
from spark_clustereval.runs.store.destinations import open_destination, require_safe_commits
from spark_clustereval.runs.store.input_paths import Input
from spark_clustereval.runs.store.storage import StagingLost, Store
from spark_clustereval.runs.store.tables import FORMAT_VERSION, SCHEMAS
from spark_clustereval.spark.failures import explained
from spark_clustereval.version import __version__

# A report lists a flag that is off only if that changes the scores.
_SHOWN_WHEN_FALSE = ("include_self", "higher_is_closer")
_USUAL_SETTINGS = {"encoding": "UTF-8", "escape": '"'}


class Inputs:
    """What is known about the tables that a run reads. A caller's DataFrame tells nothing."""

    def places(self) -> list[Input]:
        return []

    def pinned(self) -> dict[str, str]:
        """Return the options that would read the same versions again."""
        return {}

    def require_unchanged(self) -> None:
        """Raise if an input has changed since it was read."""


class RunWriter:
    """Writes one run. Making it refuses a run that could not be stored, before any work."""

    def __init__(
        self, spark: SparkSession, job: str, options: Mapping[str, Any], inputs: Inputs
    ) -> None:
        self._spark = spark
        self._job = job
        self._options = options
        self._inputs = inputs
        self._gates = parse_gates(options["gates"])
        self._created_at = datetime.now(timezone.utc)
        self._id = options["run_id"] or f"{self._created_at:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        tables = planned_tables(job, options)
        self._destination = destination = open_destination(spark, options, "write to")
        with explained(f"Cannot write to {destination.title}"):
            require_safe_commits(destination, options["single_writer"])
        self._store = Store(destination, self._id, is_unique=not options["run_id"])
        self._ledger = Ledger(destination, job, self._id, self._created_at, options)
        self.contents = RunContents(spark, options, tables, self._store.staging)
        try:
            self._store.check(inputs.places(), tables, self._ledger.index)
            self._ledger.settle_and_check(self._gates)
        except Exception:
            self.close()
            raise

    def write(self, recording: StorableResult, show: Callable[[str], None] = log.debug) -> Run:
        """Show the result as text and store it, and then raise `GatesFailed` if it fails a gate."""
        contents = self.contents
        show(recording.add_to(contents))
        if self._gates and recording.awaits_answers:
            log.info("The gates wait for the answers.")
            self._gates = []
        schema = f"clustering string, baseline string, parameter double, {ROW_SCHEMA}"
        contents.add_table("metrics", driver_table(self._spark, contents.metrics, schema))
        self._ledger.set_counts(counts_of((row[3], row[4]) for row in contents.metrics))
        with phase(f"Writing run {self._id}"):
            try:
                run = self._store_all()
            except StagingLost as loss:
                if not loss.run_is_gone:
                    raise
                log.info("Another process removed the staged tables, so they are written again.")
                self._store.start_again()
                run = self._store_all()
        # Only now, so that a run which is not stored leaves the last page as it was.
        if run.report is not None and isinstance(self._options["report"], str):
            Path(self._options["report"]).write_text(run.report)
            log.info("The report is in %s", self._options["report"])
        if not run.passed:
            raise GatesFailed("\n".join(failures(run.verdicts, self._parameter)), run.verdicts, run)
        return run

    def earlier_registry(self) -> DataFrame | None:
        """Return the registry of entity ids that this run continues, if its dataset has one."""
        return registries.latest_registry(self._destination, self._ledger.history().runs)

    def close(self) -> None:
        self._store.close()

    @property
    def _used_options(self) -> dict[str, Any]:
        """The options, with the time and the versions that were read, to repeat this very run."""
        as_of = self._ledger.own.as_of.isoformat()
        return {**self._options, **self._inputs.pinned(), "as_of": as_of}

    @property
    def _parameter(self) -> str:
        """What the run's column `parameter` holds."""
        return (
            "threshold" if self._job == "thresholds" else self._options.get("parameter_name", "k")
        )

    def _store_all(self) -> Run:
        store = self._store
        tables = self.contents.tables
        own = self._ledger.own
        stamp = {"created_at": F.lit(self._created_at), "dataset": F.lit(own.dataset)}
        history = cache(self._ledger.history)
        with store.blaming_lost_staging():
            # First, so that it is missing whenever staging was emptied during any later write.
            store.put("metrics", tables["metrics"].withColumns(stamp).coalesce(1))
            for table, frame in tables.items():
                if table != "metrics":
                    store.put(table, frame)
            self._inputs.require_unchanged()
            self._log_cut_merge_candidates()
            verdicts = self._judge(history) if self._gates else []
            run = Run(self._id, verdicts, None)
            if self.contents.wants_report:
                run = Run(self._id, verdicts, self._page(run, history(None)))
            if self._options["store_report"]:
                store.put("report", driver_table(self._spark, [[run.report]], "html string"))
        versions = {"spark_clustereval": __version__, "spark": self._spark.version}
        record = {
            "format_version": FORMAT_VERSION,
            "status": "succeeded" if run.passed else "failed_gates",
            "job": self._job,
            "duration_seconds": (datetime.now(timezone.utc) - self._created_at).total_seconds(),
            "input": own.input or None,
            "options": json.dumps(options_to_store(self._used_options), default=str),
            "versions": json.dumps(versions | {"python": platform.python_version()}),
        }
        columns = {name: F.lit(value) for name, value in record.items()} | stamp
        row = self._spark.range(0, 1, 1, 1).withColumns(columns)
        self._require_registry_kept(run)
        store.finish(row, lambda: self._ledger.require_replaceable(self._gates))
        return run

    def _require_registry_kept(self, run: Run) -> None:
        if (continued := self.contents.continued_registry) is None:
            return
        registries.require_continuation(self.earlier_registry(), continued, self._options)
        replaced = self._ledger.replaced()
        if replaced is None or not replaced.is_good or (run.passed and not self._options["trial"]):
            return
        # Stored, this run would take the good one's place, and so its registry away.
        kept = f"It is not stored, so the good run {self._id!r} and its registry stay as they are."
        if run.passed:
            raise InputError(f"A trial cannot replace a run that holds a registry. {kept}")
        raise GatesFailed("\n".join([*failures(run.verdicts), kept]), run.verdicts)

    def _judge(self, history_for: Callable[[str | None], History]) -> Sequence[Verdict]:
        history = History(self._ledger.own, [])
        earlier = self._ledger.metrics_of
        is_new = self._options["new_baseline"]
        if any(gate.needs_baseline for gate in self._gates) and not is_new:
            history = history_for(self._options["reference_run"])
        scores = self.contents.scores
        metrics = self._store.own("metrics")
        values = [
            with_noise_of(scores[each.clustering, each.parameter, each.metric], each)
            if each.slice_col is None
            else each
            for each in gated_values(self._gates, metrics, earlier, history)
        ]
        if history.own.settings["counts"].get("n_unclustered"):
            values = with_slice_discounts(values, metrics)
            values = with_previous_discounts(
                values, self._gates, self._destination.rows_of, history
            )
        baselines = Baselines(is_new, history.lack, history.remedy, self._job == "sweep")
        groups = None
        if "per_group" in self.contents.tables:
            name = ", ".join(names_in(self._options["group_col"]))
            stored = partial(self._destination.rows_of, "per_group")
            groups = gated_groups(self._store.own("per_group"), stored, history, name)
        verdicts = judge(self._gates, values, baselines, groups)
        self._store.put("gates", driver_table(self._spark, verdicts, SCHEMAS["gates"]))
        for passed, text in sentences(verdicts, self._parameter):
            log.log(logging.ERROR if passed is False else logging.INFO, "%s", text)
        return verdicts

    def _page(self, run: Run, history: History) -> str:
        options = options_to_show(self._used_options)
        sections = list(self.contents.sections)

        def matters(key: str) -> bool:
            role, _, setting = key.rpartition("_")
            if setting in _USUAL_SETTINGS:
                return bool(options[role]) and options[key] != _USUAL_SETTINGS[setting]
            return options[key] is not False or key in _SHOWN_WHEN_FALSE

        history = history._replace(own=history.own._replace(passed=run.passed))
        sections += trend_sections(self._ledger.metrics_of, history, self.contents.metrics)
        lines = sentences(run.verdicts, self._parameter)
        outcomes = (
            [text for passed, text in lines if passed is each] for each in (False, None, True)
        )
        used = {key: options[key] for key in filter(matters, options)} | {"run_id": self._id}
        title = f"Clustering report: {self._ledger.own.dataset}"
        page = render(title, sections, used, Verdicts(*outcomes) if lines else None)
        return type(page)(self.contents.secrets.strip(page))

    def _log_cut_merge_candidates(self) -> None:
        if "merge_candidates" not in self.contents.tables:
            return
        for name, rows in (
            self._store.own("merge_candidates").groupBy("clustering").count().collect()
        ):
            if rows == self._options["limit"]:
                log.warning(
                    f"The table merge_candidates stops at the {rows:,} best pairs of {name}. Raise "
                    f"{option_text('limit')} to see more."
                )
