"""Tell what changed between a baseline clustering and a new one."""

from __future__ import annotations

from spark_clustereval.api.comparisons import compare
from spark_clustereval.cli import flags
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.log import phase
from spark_clustereval.options import ComparisonArguments, DesignArguments, LabelArguments
from spark_clustereval.options.comparisons import SLICE_HELP


def add_options(parser: Parser) -> None:
    flag = parser.add_options("what to compare", ComparisonArguments, without=["slice_col"])
    flag("--slice-col", SLICE_HELP)
    parser.add_declared(flag, "cluster_col", "limit", "show_cols")
    flag("--tables", "More tables to write: id_map, and moved_items, which needs --id-col.", list)
    flags.add_source(parser, "baseline", "the earlier clusters, if they are not in the input")
    flags.add_label_options(parser, LabelArguments)
    flags.add_design_options(parser)
    flags.add_names(parser)


def check(options: Options, parser: Parser) -> None:
    has_baseline_table = flags.source_of(options, "baseline") is not None
    if not has_baseline_table and not options.baseline_col:
        parser.error("Give --baseline-col, or --baseline with --id-col")
    if has_baseline_table and not options.id_col:
        parser.error("--baseline needs --id-col")


def execute(job: Job) -> None:
    options = job.options
    baseline_col = options.baseline_col or options.cluster_col
    has_baseline_table = flags.source_of(options, "baseline") is not None
    cluster_cols = [options.cluster_col]
    if not has_baseline_table:
        cluster_cols.append(baseline_col)
    df = job.read_input(cluster_cols)
    arguments = job.arguments(df, LabelArguments, DesignArguments, ComparisonArguments)
    arguments["baseline"] = job.read_beside("baseline", [baseline_col])
    with phase("Comparing"):
        result = compare(df, **arguments)
    job.write(result)
