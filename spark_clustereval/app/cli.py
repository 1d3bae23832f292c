"""The command line of every job: for spark-submit, the console and a Databricks wheel task."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pyspark.sql import SparkSession

from spark_clustereval.app import compare_job, evaluate_job, sweep_job
from spark_clustereval.app.flags import add_output_options, add_source
from spark_clustereval.app.gates import GatesFailed, parse_gate
from spark_clustereval.app.parser import Parser
from spark_clustereval.app.report_file import check_report_path
from spark_clustereval.app.run import Run, log, phase
from spark_clustereval.app.spark_errors import has_kind, is_bad_input, message_of
from spark_clustereval.errors import InputError
from spark_clustereval.reporting.sections import require_plot_extra
from spark_clustereval.version import __version__

JOBS = {"evaluate": evaluate_job, "compare": compare_job, "sweep": sweep_job}
BAD_INPUT, GATES_FAILED = 2, 3


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the job that the arguments name, and exit with 2 for bad input or 3 for failed gates.

    On success it returns, because Databricks takes even `sys.exit(0)` for a failure.
    """
    job, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if job in ("-h", "--help"):
        summaries = "".join(f"\n  {name:10}{module.__doc__}" for name, module in JOBS.items())
        print(f"usage: spark-clustereval JOB [--help] [flags]\n{summaries}")
    elif job == "--version":
        print(f"spark-clustereval {__version__}")
    else:
        try:
            with _logging():
                _run(job, rest)
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(BAD_INPUT) from None
        except GatesFailed as failure:
            print(f"quality gates failed:\n{failure}", file=sys.stderr)
            raise SystemExit(GATES_FAILED) from None


def _run(name: str, arguments: Sequence[str]) -> None:
    if name not in JOBS:
        raise InputError(f"The first argument must be a job: {', '.join(JOBS)}; got {name!r}.")
    job = JOBS[name]
    parser = Parser(name, job.__doc__)
    parser.add_argument("--version", action="version", version=f"spark-clustereval {__version__}")
    add_source(parser, "input", "the clustered rows")
    job.add_options(parser)
    add_output_options(parser)
    options = parser.parse(arguments)
    if not (options.input or options.input_table):
        parser.error("Give --input or --input-table")
    if not (options.output or options.output_schema):
        parser.error("Give --output or --output-schema")
    gates = [parse_gate(text) for text in options.gates or ()]
    if (options.truth or options.truth_table) and not (options.id_col and options.label_col):
        parser.error("--truth needs --id-col and --label-col")
    job.check(options, parser)
    if options.report or options.store_report:
        require_plot_extra()
    if options.report:
        check_report_path(options.report)
    with _session(name) as spark, _unreadable_files():
        run = Run(spark, name, options)
        with run.cleanup:
            job.execute(run)
            run.save(gates)


@contextmanager
def _session(job: str) -> Iterator[SparkSession]:
    """Yield the active session and leave it running, or start one and stop it afterwards."""
    active = SparkSession.getActiveSession()
    if active is not None or "DATABRICKS_RUNTIME_VERSION" in os.environ:
        yield active or SparkSession.builder.getOrCreate()
        return
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        # Not under spark-submit: local workers must be the Python that has our dependencies.
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with phase("Starting Spark"):
        builder = SparkSession.builder.appName(f"spark-clustereval {job}")
        # Spark 4 reads windows-1252 and most other encodings only with this setting.
        builder = builder.config("spark.sql.legacy.javaCharsets", True)
        spark = builder.config("spark.log.level", "ERROR").getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()


@contextmanager
def _unreadable_files() -> Iterator[None]:
    """Turn Spark's errors for a damaged file or a failed cast into an InputError.

    These show only when the rows are read, which may be anywhere in the job.
    """
    try:
        yield
    except Exception as error:
        unreadable = "FAILED_READ_FILE", "CANNOT_READ_FILE", "CAST_INVALID_INPUT"
        # Spark 3.5 has no error class for a damaged Parquet file.
        parquet = "org.apache.parquet.hadoop.ParquetFileReader"
        if not (has_kind(error, *unreadable, parquet) and is_bad_input(error)):
            raise
        raise InputError(f"Cannot read the input: {message_of(error, *unreadable)}") from None


@contextmanager
def _logging() -> Iterator[None]:
    handler, level = logging.StreamHandler(), log.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
