"""Tell what changed between a baseline clustering and a new one."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.app import options as flags
from spark_clustereval.app.inputs import read_inputs
from spark_clustereval.app.options import Options, Parser, source_of
from spark_clustereval.app.reading import read
from spark_clustereval.app.run import Run, phase
from spark_clustereval.arguments import call
from spark_clustereval.errors import require_count
from spark_clustereval.extrinsic.comparison import compare
from spark_clustereval.frames.columns import find
from spark_clustereval.frames.matching import match_truth
from spark_clustereval.reporting import reports
from spark_clustereval.scores import with_entries


def add_options(parser: Parser) -> None:
    parser.flag("--cluster-col", "column of the new clusters", default="prediction")
    parser.flag("--baseline-col", "column of the earlier clusters")
    flags.add_source(parser, "baseline", "the earlier clusters, if not in the input")
    flags.add_row_options(parser, unclustered=False)
    parser.flag("--limit", "rows of splits and of merges", type=int, default=1000)


def check(options: Options, parser: Parser) -> None:
    flags.rows_of(options, options.cluster_col)
    require_count("limit", options.limit, 1, 10_000_000)
    apart = source_of(options, "baseline") is not None
    if not apart and not options.baseline_col:
        parser.error("Give --baseline-col, or --baseline with --id-col")
    if apart and not options.id_col:
        parser.error("--baseline needs --id-col")


def execute(run: Run) -> None:
    options, source = run.options, source_of(run.options, "baseline")
    column = options.baseline_col or options.cluster_col
    inputs = read_inputs(run, [options.cluster_col, *([] if source else [column])])
    df, name = inputs.labelled.df, column
    if source is not None:
        with phase("Matching the baseline"):
            earlier = read(run.spark, source, ids=[options.id_col, column])
            df, column = _with_baseline(run, df, earlier, column), "baseline cluster"
        name = f"{source.path or source.table}: {name}"
    with phase("Comparing"):
        result = call(compare, df, vars(options), baseline_col=column)
    scores = with_entries(result.scores, inputs.labelled.counts)
    run.add_scores(scores, options.cluster_col, baseline=name)
    for table, frame in (("splits", result.splits), ("merges", result.merges)):
        largest = frame.limit(options.limit)
        run.add_table(table, largest, clustering=options.cluster_col, baseline=name)
    if run.wants_report:
        run.sections.append(reports.of_comparison(result))


def _with_baseline(run: Run, df: DataFrame, earlier: DataFrame, column: str) -> DataFrame:
    id_col = run.options.id_col
    renamed = earlier.select(
        find(earlier, id_col, "id_col of the baseline table").column.alias(id_col),
        find(earlier, column, "baseline_col").column.alias("baseline cluster"),
    )
    weight_col = run.options.weight_col
    return match_truth(df, renamed, id_col, "baseline cluster", weight_col, "baseline").df
