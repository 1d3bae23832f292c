"""The public functions that write, read and repair stored runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.options import (
    OPTIONS,
    OutputArguments,
    PlaceArguments,
    RunArguments,
    TableArguments,
    moment,
    recordable,
)
from spark_clustereval.results.threshold_curve import ThresholdCurve, with_choice
from spark_clustereval.results.verdicts import Run
from spark_clustereval.runs import registries
from spark_clustereval.runs.history.run_index import RunIndex, finished_metrics
from spark_clustereval.runs.recording import Result, storable_result
from spark_clustereval.runs.redaction import keeping_secrets
from spark_clustereval.runs.store.destinations import open_destination
from spark_clustereval.runs.store.repairing import Repairs, repair
from spark_clustereval.runs.writer import Inputs, RunWriter
from spark_clustereval.signatures import REQUIRED, public_with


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

    >>> gates = ["bcubed_f1_adjusted >= 0.7", "bcubed_f1_adjusted drop <= 0.02"]
    >>> ce.write_run(spark, ev, schema="main.quality", dataset="products", gates=gates)
    """
    if not (isinstance(options.dataset, str) and options.dataset):
        raise InputError(f"dataset must be a name; got {options.dataset!r}.")
    with normalised_options(options) as own:
        if isinstance(result, ThresholdCurve):
            result = with_choice(result, options.best, options.best_where)
        recording = storable_result(result)
        writer = RunWriter(spark, recording.job, {**recording.options, **own}, Inputs())
        with closing(writer):
            return writer.write(recording)


@public_with(PlaceArguments)
def read_runs(spark: SparkSession, options: PlaceArguments) -> DataFrame:
    """Return the metrics of every finished run that is stored in a folder or a schema.

    There is a row for each run and metric. It has `run_id`, the run's `job`, its `status`
    ("succeeded" or "failed_gates"), `trial`, the columns of the table `metrics`, and `as_of`, the
    time that the run stands for. Scores of the whole table have a null `slice_col`. The format of
    the tables is found by itself.

    >>> ce.read_runs(spark, output="results").where("metric = 'bcubed_f1'").show()
    """
    with normalised_options(options) as own:
        return finished_metrics(open_destination(spark, own, "read"))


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
    dataset = options.dataset
    run_id = options.run_id
    with normalised_options(options) as own:
        destination = open_destination(spark, own, "read")
        of_dataset = (F.col("job") == registries.JOB) & (F.col("dataset") == dataset)
        runs = RunIndex(destination).find(of_dataset)
        ids = [run.id for run in runs]
        earlier = runs[ids.index(run_id) + 1 :] if run_id in ids else runs
        found = registries.latest_registry(destination, earlier)
        if found is None:
            raise InputError(
                f"{destination.title} holds no good run of assign_ids for dataset {dataset!r}. The "
                "first time, call assign_ids without a registry."
            )
        return found


@public_with(OutputArguments)
def repair_runs(spark: SparkSession, options: OutputArguments) -> Repairs:
    """Finish every rerun that was cut short, and remove the temporary tables of dead ones.

    The result has `restored`, the ids of the runs that are whole again, and `n_cleared`, the number
    of unfinished runs whose temporary tables were removed.

    >>> ce.repair_runs(spark, output="results").restored
    """
    with normalised_options(options) as own:
        return repair(open_destination(spark, own, "repair"), own["single_writer"])


@contextmanager
def normalised_options(options: PlaceArguments) -> Iterator[dict[str, Any]]:
    """Yield the options in the form that flags give, and keep their secrets out of any error."""
    if bool(options.output) == bool(options.schema):
        raise InputError("Give either output or schema.")
    own = {
        name: str(v) if isinstance(v, PathLike) else v for name, v in recordable(options).items()
    }
    own["output_schema"] = own.pop("schema")
    if isinstance(own.get("best_where"), str):
        # A text under a key that ends in _where would be hidden as a filter on the input.
        own["best_where"] = [own["best_where"]]
    if own.get("output_format") is not None:
        require_choice("output_format", own["output_format"], OPTIONS["output_format"].choices)
    for name, convert in (("as_of", moment), ("run_id", str), ("reference_run", str)):
        if own.get(name) is not None:
            own[name] = convert(own[name])
    with keeping_secrets(own):
        yield own
