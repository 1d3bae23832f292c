"""Tell what changed between a baseline clustering and a new one."""

from __future__ import annotations

from pyspark.sql import functions as F

from spark_clustereval.app import options as flags
from spark_clustereval.app.inputs import read_inputs
from spark_clustereval.app.options import Options, Parser, source_of
from spark_clustereval.app.reading import read
from spark_clustereval.app.run import Run, log, phase
from spark_clustereval.errors import require_count
from spark_clustereval.extrinsic.comparison import compare_rows, table_sizes
from spark_clustereval.frames.columns import find, free_name
from spark_clustereval.frames.matching import match_table
from spark_clustereval.frames.policies import Rows
from spark_clustereval.reporting import reports
from spark_clustereval.scores import with_entries


def add_options(parser: Parser) -> None:
    parser.flag("--cluster-col", "column of the new clusters", default="prediction")
    parser.flag("--baseline-col", "column of the earlier clusters")
    flags.add_source(parser, "baseline", "the earlier clusters, if not in the input")
    flags.add_row_options(parser, unclustered="drop")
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
    inputs = read_inputs(run, [options.cluster_col, *([] if source else [column])], marked=True)
    df, name = inputs.labelled.df, column
    # A row that one of the runs does not hold was added or removed, whatever the policy.
    in_both = F.col(inputs.df.columns[-1]).isNotNull()
    if source is not None:
        with phase("Matching the baseline"):
            ids, mark = options.baseline_id_col or options.id_col, free_name("_in_baseline", df)
            earlier = read(run.spark, source, ids=[*ids, column])
            fields = (find(earlier, each, f"of {source}") for each in dict.fromkeys([*ids, column]))
            kept = (field.column.alias(field.name) for field in fields)
            earlier = earlier.select(*kept, F.lit(True).alias(mark))
            keys = options.id_col, options.baseline_id_col
            matched = match_table(df, earlier, "baseline", [column], *keys, options.weight_col)
        df, column, in_both = matched.df, matched.names[column], in_both & F.col(mark).isNotNull()
        name = f"{source.path or source.table}: {name}"
    with phase("Comparing"), inputs.labelled.explaining_gaps():
        rows = Rows.of(inputs.options(run))
        result = compare_rows(df, rows, column, options.beta, options.include_self, in_both)
    scores = with_entries(result.scores, inputs.labelled.counts)
    run.add_scores(scores, options.cluster_col, baseline=name)
    cuts = []
    for table, total in table_sizes(scores).items():
        largest = getattr(result, table).limit(options.limit)
        run.add_table(table, largest, clustering=options.cluster_col, baseline=name)
        if total > options.limit:
            cuts.append(
                f"The table {table} holds only the {options.limit:,} largest of {total:,}. "
                "Raise --limit to store them all."
            )
            log.warning(cuts[-1])
    if run.wants_report:
        run.sections.append(reports.of_comparison(result))
        run.sections[-1].findings += cuts
