"""Give the clusters ids that last from run to run, and keep their registry."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.api.entity_ids import assign_ids
from spark_clustereval.cli.flags import add_source
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.declaring import flag_of
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import find, free_name, names_in
from spark_clustereval.log import phase
from spark_clustereval.options import ClusterArguments, EntityIdArguments


def add_options(parser: Parser) -> None:
    parser.add_options("the clusters", ClusterArguments)
    parser.add_options("the ids", EntityIdArguments)
    add_source(parser, "forget", "the ids of the records that are to leave the registry")


def check(options: Options, parser: Parser) -> None:
    if not (options.id_col and options.dataset):
        parser.error("Give --id-col, and --dataset, which names the registry")
    if not (options.forget or options.forget_table):
        # A version alone would name the input itself, and the others would forget nothing.
        for name in ("forget_version", "forget_where", "forget_id_col"):
            if getattr(options, name):
                parser.error(f"{flag_of(name)} needs --forget or --forget-table")
    if options.forget_id_col and len(options.forget_id_col) != len(options.id_col):
        parser.error("--forget-id-col must name as many columns as --id-col")


def execute(job: Job) -> None:
    options = job.options
    forget = _read_forget(job)
    df = job.read_input([options.cluster_col, *names_in(options.existing_id_col)])
    registry = job.earlier_registry()
    if registry is None and not options.new_baseline:
        # A misspelt dataset would otherwise give every entity a new id.
        raise InputError(
            f"This output has no earlier registry of dataset {options.dataset!r}. Check that name. "
            "To begin one, give --new-baseline once. Every cluster then gets a new id, unless "
            "--existing-id-col names the ids to take over."
        )
    arguments = job.arguments(df, ClusterArguments, EntityIdArguments)
    if registry is None and options.namespace is None:
        arguments["namespace"] = options.dataset
    arguments["output_col"] = free_name("entity_id", df)
    with phase("Assigning the ids"):
        result = assign_ids(df, registry=registry, forget=forget, staging=job.staging, **arguments)
    job.write(result)


def _read_forget(job: Job) -> DataFrame | None:
    """Read the ids to forget, if the flags name any, under the names of the input's id columns."""
    options = job.options
    try:
        rows = job.read_beside("forget", [])
    except InputError as error:
        if options.forget_id_col or "The columns are" not in str(error):
            raise
        raise InputError(
            f"{error} If the ids to forget are under another name, give it as --forget-id-col."
        ) from None
    if rows is None:
        return None
    if options.forget_where:
        # A run stores its options, and this one may spell out the very ids.
        options.forget_where = "(not stored)"
    names = options.forget_id_col or options.id_col
    ids = [find(rows, name, "forget_id_col").column for name in names]
    return rows.select(*ids).toDF(*options.id_col)
