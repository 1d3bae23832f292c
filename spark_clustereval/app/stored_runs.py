"""Reading the runs that the jobs have stored."""

from __future__ import annotations

from os import PathLike

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.app.destinations import Destination, destination_of
from spark_clustereval.app.migrations import stored_versions
from spark_clustereval.app.records import as_of
from spark_clustereval.app.redaction import keeping_secrets
from spark_clustereval.app.source import explained
from spark_clustereval.app.tables import columns_of
from spark_clustereval.documentation import documented
from spark_clustereval.errors import InputError


@documented
def read_runs(
    spark: SparkSession, *, output: str | PathLike[str] | None = None, schema: str | None = None
) -> DataFrame:
    """Return the metrics of every finished run that the jobs stored in a folder or a schema.

    There is a row for each run and metric. It has `run_id`, the run's `job`, its `status`
    ("succeeded" or "failed_gates"), `trial`, the columns of the table `metrics`, and `as_of`, the
    time that the run stands for. Scores of the whole table have a null `slice_col`. The format of
    the tables is found by itself.

    >>> ce.read_runs(spark, output="results").where("metric = 'bcubed_f1'").show()
    """
    if not hasattr(type(spark), "createDataFrame"):
        raise InputError(
            f"The first argument must be a SparkSession; got a {type(spark).__name__}."
        )
    if bool(output) == bool(schema):
        raise InputError("Give either output or schema.")
    folder = str(output or "")
    name = f"output={folder!r}" if output else f"schema={schema!r}"
    with keeping_secrets({"output": folder}), explained(f"Cannot read {name}"):
        return finished_metrics(destination_of(spark, folder, schema), name)


def finished_metrics(destination: Destination, name: str) -> DataFrame:
    if not stored_versions(destination, name) or not destination.exists("metrics"):
        raise InputError(f"{name} holds no finished run. Name the place that a job wrote to.")
    trial = F.get_json_object("options", "$.trial").eqNullSafe("true").alias("trial")
    runs = destination.read("runs")
    runs = runs.select("run_id", "created_at", "job", "status", trial, as_of().alias("as_of"))
    # The time keeps apart two runs of one id, should one replace the other during the query.
    joined = runs.join(destination.read("metrics"), ["run_id", "created_at"])
    return joined.select("run_id", "job", "status", "trial", *columns_of("metrics"), "as_of")
