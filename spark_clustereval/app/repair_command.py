"""Finish every swap that was cut short, and remove what dead jobs staged. No job may be running."""

from __future__ import annotations

from pyspark.sql import SparkSession

from spark_clustereval.app import flags
from spark_clustereval.app.migrations import stored_versions
from spark_clustereval.app.parser import Options, Parser
from spark_clustereval.app.source import explained
from spark_clustereval.app.storage import StoredRun
from spark_clustereval.errors import InputError


def add_options(parser: Parser) -> None:
    flags.add_destination(parser, "what to repair")


def execute(spark: SparkSession, options: Options) -> None:
    destination, name = (
        flags.open_destination(spark, options, "repair"),
        flags.destination_flag(options),
    )
    with explained(f"Cannot repair {name}"):
        stored_versions(destination, name)
        keys = sorted(destination.staged_keys())
        if not keys and not destination.exists("runs"):
            raise InputError(
                f"{name} holds no tables of these jobs. Name the place that they wrote to."
            )
    swapped = 0
    for key in keys:
        run = StoredRun(destination, key)
        if (run_id := run.finish_swap()) is not None:
            print(f"Run {run_id!r} is whole again, with the results of its latest job.")
            swapped += 1
        run.staging.clean_up()
    if not swapped:
        print("No swap was cut short, so no run has changed.")
    if len(keys) > swapped:
        print(f"Unfinished jobs whose temporary tables were removed: {len(keys) - swapped}.")
