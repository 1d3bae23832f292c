"""Writing one run: checking the output first, then storing its contents and judging its gates."""

from __future__ import annotations

import json
import logging
import platform
import uuid
from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.log import log, phase
from spark_clustereval.options import moment
from spark_clustereval.results.verdicts import GatesFailed, Run, Verdict, failures, sentences
from spark_clustereval.runs.history.comparability import settings_of
from spark_clustereval.runs.history.dataset_history import DatasetHistory
from spark_clustereval.runs.history.datasets import absolute, short_name
from spark_clustereval.runs.history.earlier_runs import EarlierRuns
from spark_clustereval.runs.history.summaries import RunSummary, counts_of
from spark_clustereval.runs.judging import judge_run
from spark_clustereval.runs.planning import RunPlan
from spark_clustereval.runs.pruning import prune
from spark_clustereval.runs.redaction import options_to_store
from spark_clustereval.runs.run_page import page_of_run
from spark_clustereval.runs.store.attempts import Attempt, leaving_rows_behind
from spark_clustereval.runs.store.input_paths import InputPlace, overlaps
from spark_clustereval.runs.store.migrations import migrate
from spark_clustereval.runs.store.opening import open_destination, require_safe_commits
from spark_clustereval.runs.store.tables import FORMAT_VERSION, SCHEMAS
from spark_clustereval.runs.store.times import now
from spark_clustereval.runs.stored_registries import RegistryLine
from spark_clustereval.spark.failures import explained
from spark_clustereval.spark.folders import working_folder
from spark_clustereval.version import __version__


class Inputs:
    """What is known about the tables that a run reads.

    A job knows their paths and versions. This base class is for `write_run`, which knows neither.
    """

    def places(self) -> list[InputPlace]:
        """Return the paths and tables, which the run must not write into."""
        return []

    def pinned(self) -> dict[str, str]:
        """Return the options that would read the same versions again."""
        return {}

    def require_unchanged(self) -> None:
        """Raise if an input has changed since it was read."""


class RunWriter:
    """Writes one run. Making it refuses a run that could not be stored, before any work is done.

    Fill `contents` from a result, and then call `write`. Always call `close`.
    """

    def __init__(self, spark: SparkSession, plan: RunPlan, inputs: Inputs) -> None:
        self._spark = spark
        self._plan = plan
        self._inputs = inputs
        self._began = now()
        self._id = plan.options.run_id or f"{self._began:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        self._destination = open_destination(spark, plan.options, "write to")
        self._attempt = Attempt(self._destination, self._id, self._began)
        self._history = DatasetHistory(self._destination, self._summary(), plan.options)
        self._registries = RegistryLine(self._destination, self._history, self._attempt)
        self.contents = plan.empty_contents(spark, self._attempt.staging)
        try:
            self._prepare_output()
            self._history.settle_dataset_and_time()
            self._history.require_replaceable(plan.gates)
            if "id_registry" in plan.tables:
                self._registries.join(is_dated=plan.options.as_of is not None)
            if plan.options.reference_run is not None:
                # This refuses a reference that does not exist.
                self._history.baseline_candidates()
        except BaseException:
            self.close()
            raise

    def earlier_registry(self) -> DataFrame | None:
        """Return the registry of entity ids that this run continues, if its dataset has one."""
        return self._registries.earlier_registry()

    def write(self) -> Run:
        """Store `contents` as the run, and then raise `GatesFailed` if the run fails a gate."""
        contents = self.contents
        self._require_writable(contents.tables.keys() - {"metrics", *self._plan.tables})
        scores = [(score.metric, score.value) for score in contents.measurements]
        self._history.set_counts(counts_of(scores))
        if contents.is_registry:
            self._registries.require_parent(contents.continued_registry)
        with phase(f"Writing run {self._id}"):
            with self._attempt.blaming_removal():
                self._write_tables()
                self._history.refresh()
                run = self._with_report(Run(self._id, self._judge(), None))
            # Asked again, because another job may have stored this id meanwhile.
            self._history.require_replaceable(self._plan.gates)
            if contents.is_registry:
                dead_before = now() - self._plan.options.longest_job
                self._registries.claim(contents.continued_registry, run, dead_before)
            self._attempt.commit(self._row_of_runs(run))
        self._prune(run)
        # Only now, so that a run which is not stored leaves the last page as it was.
        report_path = self._plan.options.report
        if run.report is not None and isinstance(report_path, str):
            Path(report_path).write_text(run.report)
            log.info("The report is in %s", report_path)
        if not run.passed:
            message = "\n".join(failures(run.verdicts, contents.parameter_name))
            raise GatesFailed(message, run.verdicts, run)
        return run

    def close(self) -> None:
        """Remove the temporary tables, and the rows of a run that was not stored."""
        self._attempt.close()

    def _summary(self) -> RunSummary:
        """Describe the run as far as its options tell."""
        options = self._plan.options
        recorded = options_to_store(self._plan.recorded)
        path = recorded.get("input")
        if path:
            path = absolute(path, working_folder(self._spark))
        as_of: datetime = self._began if options.as_of is None else moment(options.as_of)
        summary = RunSummary(
            key=self._attempt.key,
            id=self._id,
            job=self._plan.job,
            dataset="",
            input=recorded.get("answers") or recorded.get("input_table") or path or "",
            as_of=as_of,
            created_at=self._began,
            passed=True,
            settings=settings_of(self._plan.job, recorded),
        )
        # Until the rows are read, they are taken to have no noise, which rules out no baseline.
        summary = summary.with_findings({"n_unclustered": 0})
        return summary._replace(dataset=options.dataset or short_name(summary))

    def _prepare_output(self) -> None:
        """Refuse an output that cannot take the run, and migrate one of an earlier format."""
        destination = self._destination
        with explained(f"Cannot write to {destination.title}"):
            require_safe_commits(destination, self._plan.options.single_writer)
        self._require_writable({"runs", "metrics", *self._plan.tables})
        with explained(f"Cannot write to {destination.title}"):
            formats = self._history.index.format_versions()
            # A job commits in today's format only after it has migrated the whole output.
            if destination.exists("runs") and FORMAT_VERSION not in formats:
                for run_id in migrate(destination):
                    log.info("Run %r, which an earlier release left half stored, is whole.", run_id)
                self._history.refresh()
            self._history.index.refresh_copy(self._attempt.staging)
            self._attempt.open()

    def _require_writable(self, tables: Collection[str]) -> None:
        """Refuse tables that would land in an input, or whose names something else has."""
        if not tables:
            return
        title = self._destination.title
        for place in self._inputs.places():
            if overlaps(place, self._destination, tables):
                raise InputError(f"{title} would write into {place.title}. Choose another output.")
        with explained(f"Cannot write to {title}"):
            # In the order of SCHEMAS, so that `runs` decides the format of a schema's tables.
            for table in SCHEMAS:
                if table in tables:
                    self._destination.exists(table)

    def _write_tables(self) -> None:
        """Write the scores to `metrics`, and then every other table of the contents."""
        dataset = F.lit(self._history.new_run.dataset)
        self._attempt.write_metrics(self.contents.metrics().withColumn("dataset", dataset))
        for table, rows in self.contents.tables.items():
            if table != "metrics":
                self._attempt.write(table, rows)
        self._inputs.require_unchanged()
        if "merge_candidates" in self.contents.tables:
            self._warn_of_cut_merge_candidates()

    def _warn_of_cut_merge_candidates(self) -> None:
        rows = self._destination.rows_of("merge_candidates", [self._attempt.key])
        for clustering, count in rows.coalesce(1).groupBy("clustering").count().collect():
            if count == self._plan.table_options.limit:
                log.warning(
                    f"The table merge_candidates stops at the {count:,} best pairs of "
                    f"{clustering}. Raise {option_text('limit')} to see more."
                )

    def _judge(self) -> Sequence[Verdict]:
        """Judge the gates, and store and log their verdicts."""
        if not self._plan.gates:
            return []
        if self.contents.awaits_answers:
            log.info("The gates wait for the answers.")
            return []
        verdicts = judge_run(self._plan, self.contents, self._history, self._destination.rows_of)
        self._attempt.write("gates", driver_table(self._spark, verdicts, SCHEMAS["gates"]))
        for passed, text in sentences(verdicts, self.contents.parameter_name):
            log.log(logging.ERROR if passed is False else logging.INFO, "%s", text)
        return verdicts

    def _with_report(self, run: Run) -> Run:
        """Make the run's page if one is wanted, and store it if that is wanted too."""
        if not self._plan.wants_report:
            return run
        judged = self._history.new_run._replace(passed=run.passed)
        earlier = EarlierRuns(judged, self._history.runs_before())
        options = self._options_to_repeat()
        page = page_of_run(self.contents, run.verdicts, options, earlier, self._destination.rows_of)
        if self._plan.options.store_report:
            self._attempt.write("report", driver_table(self._spark, [[page]], "html string"))
        return Run(self._id, run.verdicts, page)

    def _options_to_repeat(self) -> dict[str, Any]:
        """Return the options that would repeat this run, with its time and input versions."""
        as_of = self._history.new_run.as_of.isoformat()
        return {**self._plan.recorded, **self._inputs.pinned(), "as_of": as_of}

    def _row_of_runs(self, run: Run) -> DataFrame:
        summary = self._history.new_run
        versions = {
            "spark_clustereval": __version__,
            "spark": self._spark.version,
            "python": platform.python_version(),
        }
        values = {
            "format_version": FORMAT_VERSION,
            "status": "succeeded" if run.passed else "failed_gates",
            "job": summary.job,
            "duration_seconds": (now() - self._began).total_seconds(),
            "dataset": summary.dataset,
            "input": summary.input or None,
            "options": json.dumps(options_to_store(self._options_to_repeat()), default=str),
            "versions": json.dumps(versions),
        }
        columns = {name: F.lit(value) for name, value in values.items()}
        return self._spark.range(0, 1, 1, 1).withColumns(columns)

    def _prune(self, run: Run) -> None:
        keep_runs = self._plan.options.keep_runs
        if keep_runs is None:
            return
        remedy = f"The next run with {option_text('keep_runs')} tries again"
        with phase("Pruning old runs"), leaving_rows_behind("old runs", remedy):
            runs = self._history.runs_once_stored(run.passed)
            prune(self._destination, runs, keep_runs, self._attempt.key)
