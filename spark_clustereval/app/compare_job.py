"""Tell what changed between a baseline clustering and a new one."""

from __future__ import annotations

from pyspark.sql import functions as F

from spark_clustereval.app import flags
from spark_clustereval.app.flags import source_of
from spark_clustereval.app.inputs import read_inputs
from spark_clustereval.app.log import log, phase
from spark_clustereval.app.parser import Options, Parser
from spark_clustereval.app.run import Run
from spark_clustereval.errors import require_choice, require_count
from spark_clustereval.inputs.columns import find, free_name
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.inputs.truth import match_table
from spark_clustereval.labels.comparison import check_design, compare_runs
from spark_clustereval.options import VariantOptions
from spark_clustereval.reporting.sections import of_comparison
from spark_clustereval.results.comparison import table_sizes
from spark_clustereval.scores import with_entries


def add_options(parser: Parser) -> None:
    flag = parser.add_flags_under("what to compare")
    flag("--cluster-col", "The column that holds the new clusters.", default="prediction")
    flag("--baseline-col", "The column that holds the earlier clusters.")
    flag("--limit", "The most rows to store in each of splits and merges.", int, default=1000)
    flag("--tables", "More tables to write: id_map, and moved_items, which needs --id-col.", list)
    flags.add_source(parser, "baseline", "the earlier clusters, if they are not in the input")
    flags.add_label_options(parser, unclustered="drop")
    parser.add_options("a truth that is a sample", VariantOptions, ("membership_col", "threshold"))


def check(options: Options, parser: Parser) -> None:
    flags.label_options(options, options.cluster_col)
    require_count("limit", options.limit, 1, 10_000_000)
    check_design(
        flags.label_options(options, options.cluster_col), VariantOptions.of(vars(options))
    )
    for table in options.tables or ():
        require_choice("Each of --tables", table, ("id_map", "moved_items"))
        if table == "moved_items" and not options.id_col:
            parser.error("The table moved_items needs --id-col")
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
            earlier = run.reader.read(source, ids=[*ids, column])
            fields = (find(earlier, each, f"of {source}") for each in dict.fromkeys([*ids, column]))
            kept = (field.column.alias(field.name) for field in fields)
            earlier = earlier.select(*kept, F.lit(True).alias(mark))
            keys = options.id_col, options.baseline_id_col
            matched = match_table(df, earlier, "baseline", [column], *keys, options.weight_col)
        df, column, in_both = matched.df, matched.names[column], in_both & F.col(mark).isNotNull()
        name = f"{source.path or source.table}: {name}"
    with phase("Comparing"), inputs.labelled.explaining_gaps():
        labels = inputs.labelled.renamed(flags.label_options(options, options.cluster_col))
        draws_col = inputs.labelled.column(options.draws_col)
        variant = VariantOptions(design=options.design, draws_col=draws_col)
        result = compare_runs(df, labels, column, in_both, variant)
    scores = with_entries(result.scores, inputs.labelled.counts)
    run.add_scores(scores, options.cluster_col, baseline=name)
    scope = {"clustering": options.cluster_col, "baseline": name}
    if "id_map" in run.planned_tables:
        run.add_table("id_map", result.id_map, **scope)
    if "moved_items" in run.planned_tables:
        ids = {"cluster": options.cluster_col, "baseline_cluster": column}
        both = (find(df, each, "column").column.alias(key) for key, each in ids.items())
        moved = result.moved_items.select(item_id(df, options.id_col).column.alias("id"), *both)
        run.add_table("moved_items", moved, **scope)
    cuts = []
    for table, total in table_sizes(scores).items():
        largest = getattr(result, table).limit(options.limit)
        run.add_table(table, largest, **scope)
        if total > options.limit:
            cuts.append(
                f"The table {table} holds only the {options.limit:,} largest of {total:,}. "
                "Raise --limit to store them all."
            )
            log.warning(cuts[-1])
    if run.wants_report:
        run.sections.append(of_comparison(result))
        run.sections[-1].findings += cuts
