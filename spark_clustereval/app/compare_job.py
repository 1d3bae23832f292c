"""Tell what changed between a baseline clustering and a new one."""

from __future__ import annotations

from spark_clustereval.api.variants import compare
from spark_clustereval.app import flags
from spark_clustereval.app.flags import source_of
from spark_clustereval.app.inputs import read_inputs
from spark_clustereval.app.log import log, phase
from spark_clustereval.app.parser import Options, Parser
from spark_clustereval.app.run import Run
from spark_clustereval.errors import require_choice, require_count
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.labels.sampled_truth import check_design
from spark_clustereval.options import ComparisonOptions, VariantOptions
from spark_clustereval.reporting.sections import of_comparison
from spark_clustereval.results.comparison import table_sizes


def add_options(parser: Parser) -> None:
    flag = parser.add_flags_under("what to compare")
    flag("--cluster-col", "The column that holds the new clusters.", default="prediction")
    flag("--baseline-col", "The column that holds the earlier clusters.")
    flag("--limit", "The most rows to store in each of splits and merges.", int, default=1000)
    flag("--tables", "More tables to write: id_map, and moved_items, which needs --id-col.", list)
    flags.add_source(parser, "baseline", "the earlier clusters, if they are not in the input")
    flags.add_label_options(parser)
    parser.add_options("runs that hold different rows", ComparisonOptions)
    parser.add_options("a truth that is a sample", VariantOptions, ("membership_col", "threshold"))


def check(options: Options, parser: Parser) -> None:
    flags.label_options(options, options.cluster_col)
    ComparisonOptions.of(vars(options))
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
    name = column = options.baseline_col or options.cluster_col
    inputs = read_inputs(run, [options.cluster_col, *([] if source else [column])], joining=False)
    df, earlier = inputs.df, None
    if source is not None:
        with phase("Reading the baseline"):
            ids = options.baseline_id_col or options.id_col
            earlier = run.reader.read(source, ids=[*ids, column])
        name = f"{source.path or source.table}: {column}"
    with phase("Comparing"):
        result = compare(
            df,
            baseline_col=column,
            baseline=earlier,
            baseline_id_col=options.baseline_id_col,
            min_overlap=options.min_overlap,
            truth=inputs.truth,
            design=options.design,
            draws_col=options.draws_col,
            **dict(flags.label_options(options, options.cluster_col).items()),
        )
    scores = result.scores
    run.add_scores(scores, options.cluster_col, baseline=name)
    scope = {"clustering": options.cluster_col, "baseline": name}
    if "id_map" in run.planned_tables:
        run.add_table("id_map", result.id_map, **scope)
    if "moved_items" in run.planned_tables:
        moved = result.moved_items
        # The clusters of a baseline table are the last column, whatever they are called there.
        names = {"cluster": options.cluster_col}
        names["baseline_cluster"] = column if earlier is None else moved.columns[-1]
        both = (find(moved, each, "column").column.alias(key) for key, each in names.items())
        moved = moved.select(item_id(moved, options.id_col).column.alias("id"), *both)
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
