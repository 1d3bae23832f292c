"""Finish every swap that was cut short, and remove what dead jobs staged."""

from __future__ import annotations

from pyspark.sql import SparkSession

from spark_clustereval.app import flags
from spark_clustereval.app.attempts import marks_of
from spark_clustereval.app.destinations import require_safe_commits
from spark_clustereval.app.migrations import migrate
from spark_clustereval.app.parser import Options, Parser
from spark_clustereval.app.source import explained
from spark_clustereval.app.storage import StoredRun
from spark_clustereval.errors import InputError


def add_options(parser: Parser) -> None:
    flags.add_single_writer(flags.add_destination(parser, "what to repair"))


def execute(spark: SparkSession, options: Options) -> None:
    destination, name = (
        flags.open_destination(spark, options, "repair"),
        flags.destination_flag(options),
    )
    with explained(f"Cannot repair {name}"):
        require_safe_commits(destination, options.single_writer)
        migrate(destination, name)
        names, keys = destination.staged_names(), sorted(destination.staged_keys())
        if not keys and not destination.exists("runs"):
            raise InputError(
                f"{name} holds no tables of these jobs. Name the place that they wrote to."
            )
    swapped = 0
    for key in keys:
        if (run_id := StoredRun(destination, key).finish_swap()) is not None:
            print(f"Run {run_id!r} is whole again, with the results of its latest job.")
            swapped += 1
        # A mark that is there now is new, so its job is alive.
        if not marks_of(destination, key):
            for each in sorted(each for each in names if each.startswith(key)):
                destination.staging(each).clean_up()
    if not swapped:
        print("No swap was cut short, so no run has changed.")
    if len(keys) > swapped:
        print(f"Unfinished jobs whose temporary tables were removed: {len(keys) - swapped}.")
