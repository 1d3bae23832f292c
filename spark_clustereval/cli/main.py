"""The command line of every job: for spark-submit, the console and a Databricks wheel task."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

from pyspark.sql import SparkSession

from spark_clustereval.cli import history, repair
from spark_clustereval.cli.flags import add_output_options, add_source, check_truth
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.jobs import (
    assign_ids,
    compare,
    drift,
    evaluate,
    review,
    sweep,
    thresholds,
)
from spark_clustereval.cli.parser import Options, Parser, as_flag
from spark_clustereval.errors import InputError, Interfered, options_spelt_by
from spark_clustereval.labels.choosing import check_kind
from spark_clustereval.log import logging_to_stderr, phase
from spark_clustereval.options import (
    ComparisonOptions,
    EvaluationArguments,
    LabelOptions,
    SilhouetteOptions,
)
from spark_clustereval.results.gates import parse_gates
from spark_clustereval.results.verdicts import GatesFailed
from spark_clustereval.runs.kinds import KINDS
from spark_clustereval.runs.planning import plan_run
from spark_clustereval.runs.redaction import keeping_secrets, without_credentials
from spark_clustereval.sources.reading import InputChanged
from spark_clustereval.spark.failures import has_kind, is_bad_input, message_of
from spark_clustereval.version import __version__

JOBS = {
    "evaluate": evaluate,
    "compare": compare,
    "drift": drift,
    "sweep": sweep,
    "thresholds": thresholds,
    "review": review,
    "assign_ids": assign_ids,
}
# These work on stored runs, and store none of their own.
COMMANDS = {"history": history, "repair": repair}
# The exit codes.
WORTH_A_RETRY = 1
BAD_INPUT = 2
GATES_FAILED = 3


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the job that the arguments name, and exit with 2 for bad input or 3 for failed gates.

    On success it returns, because Databricks takes even `sys.exit(0)` for a failure.
    """
    if arguments is None:
        arguments = sys.argv[1:]
    name = arguments[0] if arguments else ""
    if name in ("-h", "--help"):
        print("usage: spark-clustereval JOB [--help] [flags]\n")
        for job, module in (JOBS | COMMANDS).items():
            print(f"  {job:12}{module.__doc__}")
        return
    if name == "--version":
        print(f"spark-clustereval {__version__}")
        return
    start = _run_command if name in COMMANDS else _run_job
    try:
        with logging_to_stderr():
            start(name, arguments[1:])
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(WORTH_A_RETRY if isinstance(error, Interfered) else BAD_INPUT) from None
    except GatesFailed as failure:
        print(f"quality gates failed:\n{failure}", file=sys.stderr)
        raise SystemExit(GATES_FAILED) from None


def _parser(name: str, description: str | None) -> Parser:
    parser = Parser(name, description)
    parser.add_argument("--version", action="version", version=f"spark-clustereval {__version__}")
    return parser


def _run_command(name: str, arguments: Sequence[str]) -> None:
    command = COMMANDS[name]
    parser = _parser(name, command.__doc__)
    command.add_options(parser)
    options = parser.parse(arguments)
    if not (options.output or options.output_schema):
        parser.error("Give --output or --output-schema")
    with (
        options_spelt_by(partial(as_flag, options)),
        keeping_secrets(vars(options)),
        _session(name) as spark,
    ):
        command.execute(spark, options)


def _run_job(name: str, arguments: Sequence[str]) -> None:
    if name not in JOBS:
        known = ", ".join(JOBS | COMMANDS)
        shown = without_credentials(name)
        raise InputError(f"The first argument must be a job: {known}; got {shown!r}.")
    job = JOBS[name]
    parser = _parser(name, job.__doc__)
    add_source(parser, "input", "the clustered rows")
    job.add_options(parser)
    add_output_options(parser)
    options = parser.parse(arguments)
    with options_spelt_by(partial(as_flag, options)), keeping_secrets(vars(options)):
        _check_and_run(name, parser, options)


def _check_and_run(name: str, parser: Parser, options: Options) -> None:
    """Refuse what the flags alone show to be wrong, and only then start Spark and the job."""
    if not (options.input or options.input_table or getattr(options, "answers", None)):
        parser.error("Give --input or --input-table")
    if not (options.output or options.output_schema):
        parser.error("Give --output or --output-schema")
    # The library checks all of this again, but only once Spark has started.
    parse_gates(options.gates)
    if "truth" in options:
        check_truth(options, parser)
    JOBS[name].check(options, parser)
    values = dict(vars(options))
    values["features_col"] = values.get("features_col") or values.get("feature_cols")
    for checked_options in (LabelOptions, SilhouetteOptions, ComparisonOptions):
        checked_options.of(values)
    check_kind(EvaluationArguments.of(values))
    plan_run(KINDS[name], values)
    with (
        _session(name) as spark,
        _unreadable_files(),
        closing(Job(spark, name, options)) as job,
        _blaming_changes(job),
    ):
        JOBS[name].execute(job)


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
def _blaming_changes(job: Job) -> Iterator[None]:
    """Name a change of the input as the cause of a failure, such as a file that has vanished."""
    try:
        yield
    except Exception:
        try:
            job.require_unchanged()
        except InputChanged as change:
            raise change from None
        except Exception:
            # Spark itself may be what failed, and the first error says more.
            pass
        raise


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
