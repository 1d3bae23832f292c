"""The metrics of all finished runs, as `read_runs` returns them."""

from __future__ import annotations

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.changes import unless_lost
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.history.summaries import as_of
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.keys import PREFIX_LENGTH
from spark_clustereval.runs.store.tables import columns_of
from spark_clustereval.spark.failures import explained


def require_finished_run(destination: Destination) -> None:
    with explained(f"Cannot read {destination.title}"):
        if RunIndex(destination, F.lit(False)).format_versions() and destination.exists("metrics"):
            return
    raise InputError(
        f"{destination.title} holds no finished run. Name the place that runs were written to."
    )


def finished_metrics(destination: Destination) -> DataFrame:
    """Return the rows of `metrics` that count, each with its run's job, status, trial and time."""
    require_finished_run(destination)
    # `runs` is opened first, so that the metrics of every commit in it were written by then.
    runs = counting_rows(destination.read("runs"))
    trial = F.get_json_object("options", "$.trial").eqNullSafe("true").alias("trial")
    runs = runs.select("run_key", "job", "status", trial, as_of().alias("as_of"))
    if destination.format == "parquet":
        joined = _joined_strictly(destination, runs)
    else:
        joined = runs.join(destination.read("metrics"), "run_key")
    return joined.select("run_id", "job", "status", "trial", *columns_of("metrics"), "as_of")


def _joined_strictly(destination: Destination, runs: DataFrame) -> DataFrame:
    """Join the runs to their metrics, so that a query fails if one of them is replaced meanwhile.

    The runs are read at once. Read later, plain Parquet files would show neither the run that was
    replaced nor its successor, and the id would just be missing.
    """
    keys_with_metrics = destination.keys_in("metrics")
    commits = runs.withColumn("as_of", F.unix_micros("as_of")).collect()
    schema = "run_key string, job string, status string, trial boolean, as_of bigint"
    runs = driver_table(destination.spark, commits, schema)
    metrics = destination.read("metrics")
    joined = runs.withColumn("as_of", F.timestamp_micros("as_of")).join(metrics, "run_key")

    whole = [(commit.run_key,) for commit in commits if commit.run_key in keys_with_metrics]
    expected = driver_table(destination.spark, whole, "run_key string")
    lost = expected.join(metrics, "run_key", "left_anti").agg(F.count("*").alias("n_lost"))
    error = InputError("A run was replaced after read_runs was called. Call read_runs again.")
    # This adds no row. Every column can fail, so that no filter of the caller's removes the check.
    failing = unless_lost(F.col("n_lost") > 0, F.lit(None), error)
    columns = [failing.cast(field.dataType).alias(field.name) for field in joined.schema]
    return joined.union(lost.where(failing.cast("boolean")).select(*columns))


def counting_rows(runs: DataFrame) -> DataFrame:
    """Keep the latest of the rows that each run id has in `runs`."""
    of_run_id = Window.partitionBy(F.substring("run_key", 1, PREFIX_LENGTH))
    latest_first = of_run_id.orderBy(F.desc("created_at"), F.desc("run_key"))
    return runs.withColumn("age", F.row_number().over(latest_first)).where("age = 1").drop("age")
