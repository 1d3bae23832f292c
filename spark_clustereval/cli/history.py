"""Print how a metric went over a dataset's runs, with the verdicts of their gates."""

from __future__ import annotations

from pyspark.sql import SparkSession

from spark_clustereval.cli import flags
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.runs.history.printing import history_tables
from spark_clustereval.runs.store.opening import open_destination


def add_options(parser: Parser) -> None:
    flag = flags.add_destination(parser, "what to show")
    flag(
        "--dataset", "The dataset's name. It may be left out if there is only one.", metavar="NAME"
    )
    flag(
        "--metric",
        "The metrics to show. By default, those with a gate, or else the main one.",
        list,
    )
    flag("--last", "How many of the latest runs to show.", int, default=30)


def execute(spark: SparkSession, options: Options) -> None:
    destination = open_destination(spark, flags.output_of(options), "read")
    print(*history_tables(destination, options.dataset, options.metric, options.last), sep="\n")
