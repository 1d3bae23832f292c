"""The public functions that write, read and repair stored runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from os import PathLike
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.options import (
    PlaceArguments,
    RepairOptions,
    RunArguments,
    TableArguments,
    moment,
    recordable,
)
from spark_clustereval.results.verdicts import Run
from spark_clustereval.runs.history.finished_metrics import finished_metrics
from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.kinds import Result, with_kind
from spark_clustereval.runs.kinds.assignments import ASSIGN_IDS
from spark_clustereval.runs.planning import plan_run
from spark_clustereval.runs.redaction import keeping_secrets
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.opening import open_destination, require_safe_commits
from spark_clustereval.runs.store.repairing import Repairs, repair
from spark_clustereval.runs.store.times import now
from spark_clustereval.runs.stored_registries import latest_registry
from spark_clustereval.runs.writer import Inputs, RunWriter
from spark_clustereval.signatures import REQUIRED, public_with
from spark_clustereval.spark.failures import explained


class _WriteArguments(RunArguments, TableArguments): ...


@public_with(
    _WriteArguments,
    {"dataset": REQUIRED},
    result=(
        "An Evaluation, or a list of those that differ only in cluster_col; or the result of "
        "`compare`, `drift`, `sweep`, `threshold_curve`, `stability`, `score_pairs`, `assign_ids`, "
        "`sample_for_review` or `estimate_from_review`."
    ),
    dataset="The name that trends and gates group runs by.",
)
def write_run(spark: SparkSession, result: Result, options: _WriteArguments) -> Run:
    """Store a result as a run, in the tables that the jobs write, and judge its gates.

    If a gate fails, the run is stored all the same, and then `GatesFailed` is raised. A drop or
    rise gate measures from the dataset's last good run, whether a job or this function wrote it.
    The first run has none, so give it `new_baseline=True`.

    A result of `assign_ids` is stored only on top of the registry that it continues, which
    `read_registry` gives. Of two jobs that continue one registry at once, at most one succeeds.

    >>> gates = ["bcubed_f1_adjusted >= 0.7", "bcubed_f1_adjusted drop <= 0.02"]
    >>> ce.write_run(spark, ev, schema="main.quality", dataset="products", gates=gates)
    """
    if not (isinstance(options.dataset, str) and options.dataset):
        raise InputError(f"dataset must be a name; got {options.dataset!r}.")
    flags = _as_flags(options)
    with keeping_secrets(flags):
        kind, storable = with_kind(result)
        recorded = recordable(storable.options)
        # A comparison may have been made with slices of its own, and drift with columns to show.
        for name in ("slice_col", "text_col", "cols", "show_cols"):
            if name in kind.options:
                flags[name] = flags[name] or recorded.get(name)
        plan = plan_run(kind, {**recorded, **flags})
        if options.names is not None and "names" not in kind.options:
            raise InputError(f"A run of {kind.job} takes no names.")
        with closing(RunWriter(spark, plan, Inputs())) as writer:
            writer.contents.name_clusters(options.names)
            kind.add(writer.contents, storable)
            return writer.write()


def _as_flags(options: _WriteArguments) -> dict[str, Any]:
    """Return the options under the names and in the forms that a job's flags give them."""
    flags = {
        name: str(value) if isinstance(value, PathLike) else value
        for name, value in recordable(options).items()
    }
    flags["output_schema"] = flags.pop("schema")
    if options.as_of is not None:
        flags["as_of"] = moment(options.as_of)
    if isinstance(options.older_than, timedelta):
        flags["older_than"] = options.older_than / timedelta(hours=1)
    for name in ("run_id", "reference_run"):
        if flags[name] is not None:
            flags[name] = str(flags[name])
    return flags


@public_with(PlaceArguments)
def read_runs(spark: SparkSession, options: PlaceArguments) -> DataFrame:
    """Return the metrics of every finished run that is stored in a folder or a schema.

    There is a row for each run and metric. It has `run_id`, the run's `job`, its `status`
    ("succeeded" or "failed_gates"), `trial`, the columns of the table `metrics`, and `as_of`, the
    time that the run stands for. Scores of the whole table have a null `slice_col`. The format of
    the tables is found by itself.

    >>> ce.read_runs(spark, output="results").where("metric = 'bcubed_f1'").show()
    """
    with opened_output(spark, options, "read") as destination:
        return finished_metrics(destination)


class _RegistryArguments(PlaceArguments):
    dataset: str
    run_id: str | None = None


@public_with(
    _RegistryArguments,
    dataset="The dataset whose runs of `assign_ids` were stored.",
    run_id="The id of a run that you are making again. The registry is that from before it.",
)
def read_registry(spark: SparkSession, options: _RegistryArguments) -> DataFrame:
    """Return the registry of the dataset's latest good run of `assign_ids`, for the next call.

    A run that failed its gates, or was a trial, does not count.

    >>> registry = ce.read_registry(spark, output="results", dataset="people")
    >>> ce.assign_ids(df, id_col="id", registry=registry)
    """
    with opened_output(spark, options, "read") as destination:
        of_dataset = (F.col("job") == ASSIGN_IDS.job) & (F.col("dataset") == options.dataset)
        runs = RunIndex(destination, of_dataset).runs(with_findings=False)
        ids = [run.id for run in runs]
        if options.run_id is not None and str(options.run_id) in ids:
            runs = runs[ids.index(str(options.run_id)) + 1 :]
        registry = latest_registry(destination, runs)
        if registry is None:
            raise InputError(
                f"{destination.title} holds no good run of assign_ids for dataset "
                f"{options.dataset!r}. The first time, call assign_ids without a registry."
            )
        return registry


@public_with(RepairOptions)
def repair_runs(spark: SparkSession, options: RepairOptions) -> Repairs:
    """Remove what dead jobs left in an output, and bring the output up to today's format.

    No finished run is touched, unless a rerun has replaced it. The result has `n_cleared`, the
    number of dead or replaced jobs whose rows were removed, and `restored`, the ids of the runs
    that an earlier release left half stored and that are whole again.

    >>> ce.repair_runs(spark, output="results").n_cleared
    """
    with (
        opened_output(spark, options, "repair") as destination,
        explained(f"Cannot repair {destination.title}"),
    ):
        require_safe_commits(destination, options.single_writer)
        # Without this table, every stored row would look like that of a dead job.
        if not destination.exists("runs"):
            raise InputError(
                f"{destination.title} holds no tables of these jobs. Name the place that they "
                "wrote to."
            )
        # This refuses an output of a later release.
        RunIndex(destination, F.lit(False)).format_versions()
        return repair(destination, dead_before=now() - options.longest_job)


@contextmanager
def opened_output(
    spark: SparkSession, options: PlaceArguments, action: str
) -> Iterator[Destination]:
    """Yield the output that the options name, and keep a password in its path out of any error."""
    with keeping_secrets({"output": str(options.output or "")}):
        yield open_destination(spark, options, action)
