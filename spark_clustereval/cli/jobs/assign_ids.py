"""Give the clusters ids that last from run to run, and keep their registry."""

from __future__ import annotations

from spark_clustereval.api.entity_ids import assign_ids
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import free_name
from spark_clustereval.log import phase
from spark_clustereval.options import ClusterArguments


def add_options(parser: Parser) -> None:
    parser.add_options("the clusters", ClusterArguments)


def check(options: Options, parser: Parser) -> None:
    if not (options.id_col and options.dataset):
        parser.error("Give --id-col, and --dataset, which names the registry")


def execute(job: Job) -> None:
    options = job.options
    df = job.read_input([options.cluster_col])
    registry = job.earlier_registry()
    if registry is None and not options.new_baseline:
        # A misspelt dataset would otherwise give every entity a new id.
        raise InputError(
            f"This output has no earlier registry of dataset {options.dataset!r}. Check that name. "
            "To begin one, with a new id for every cluster, give --new-baseline once."
        )
    arguments = job.arguments(df, ClusterArguments)
    arguments["output_col"] = free_name("entity_id", df)
    with phase("Assigning the ids"):
        result = assign_ids(df, registry=registry, staging=job.staging, **arguments)
    job.write(result)
