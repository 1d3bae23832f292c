"""Finish every swap that was cut short, and remove what dead jobs staged."""

from __future__ import annotations

from pyspark.sql import SparkSession

from spark_clustereval.cli import flags
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.runs.store.destinations import open_destination
from spark_clustereval.runs.store.repairing import repair


def add_options(parser: Parser) -> None:
    parser.add_declared(flags.add_destination(parser, "what to repair"), "single_writer")


def execute(spark: SparkSession, options: Options) -> None:
    done = repair(open_destination(spark, vars(options), "repair"), options.single_writer)
    for run_id in done.restored:
        print(f"Run {run_id!r} is whole again, with the results of its latest job.")
    if not done.restored:
        print("No swap was cut short, so no run has changed.")
    if done.n_cleared:
        print(f"Unfinished jobs whose temporary tables were removed: {done.n_cleared}.")
