"""Remove what dead jobs left in an output, and bring it up to today's format."""

from __future__ import annotations

from pyspark.sql import SparkSession

from spark_clustereval.api.runs import repair_runs
from spark_clustereval.cli import flags
from spark_clustereval.cli.parser import Options, Parser


def add_options(parser: Parser) -> None:
    flag = flags.add_destination(parser, "what to repair")
    parser.add_declared(flag, "single_writer", "older_than")


def execute(spark: SparkSession, options: Options) -> None:
    repairs = repair_runs(
        spark,
        output=options.output,
        schema=options.output_schema,
        output_format=options.output_format,
        single_writer=options.single_writer,
        older_than=options.older_than,
    )
    for run_id in repairs.restored:
        print(f"Run {run_id!r} is whole again, with the results of its latest job.")
    if not repairs.restored:
        print("No run was left half stored, so no run has changed.")
    if repairs.n_cleared:
        print(f"Dead or replaced jobs whose rows were removed: {repairs.n_cleared}.")
