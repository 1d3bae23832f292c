"""Score a matcher's pairs at every threshold, and find the links that clusters hang on."""

from __future__ import annotations

from spark_clustereval.api.curves import threshold_curve
from spark_clustereval.cli import flags
from spark_clustereval.cli.decisions import (
    add_decision_options,
    check_decisions,
    decision_arguments,
)
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.pair_files import read_scored_pairs
from spark_clustereval.cli.parser import Options, Parser, names
from spark_clustereval.cli.truth_pairs import judged_pairs
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.log import phase
from spark_clustereval.options import (
    CurveArguments,
    ItemArguments,
    PairArguments,
    TruthArguments,
)
from spark_clustereval.pairs.curve_search import checked_thresholds
from spark_clustereval.pairs.link_errors import by_fields
from spark_clustereval.results.gates import parse_gates


def add_options(parser: Parser) -> None:
    flags.add_source(parser, "pairs", "the scored pairs")
    flag = parser.add_options("what to score", PairArguments)
    flag(
        "--thresholds",
        "The thresholds to score. By default, all are tried, and the best and about 100 others are "
        "stored.",
        list,
        type=numbers,
    )
    parser.add_declared(flag, "best", "best_where")
    flag = parser.add_flags_under("looking into the clusters at one threshold")
    parser.add_declared(flag, "weak_links", "conflict_cols", "show_cols")
    flag("--tables", "More tables to write: clusters, link_errors or suspect_clusters.", list)
    parser.add_declared(flag, "by")
    add_decision_options(parser)
    flags.add_label_options(parser, ItemArguments, TruthArguments)
    flags.add_match_option(parser)
    flags.add_design_options(parser)


def numbers(text: str) -> list[float]:
    return [float(number) for number in names(text)]


def check(options: Options, parser: Parser) -> None:
    if flags.source_of(options, "pairs") is None or not options.id_col:
        parser.error("Give --pairs or --pairs-table, and --id-col")
    check_decisions(options, parser)
    checked_thresholds(options.thresholds)
    parse_gates(options.best_where)


def execute(job: Job) -> None:
    options = job.options
    source = flags.source_of(options, "pairs")
    assert source is not None
    named = (options.component_col, options.conflict_cols, options.one_per)
    df = job.read_input([name for names_of_flag in named for name in names_in(names_of_flag)])
    arguments = job.arguments(df, CurveArguments, without=["decisions"])
    with phase("Reading the pairs"):
        pairs = read_scored_pairs(job.reader, source, options, names_in(options.by))
    # A wrong column is refused now, and not after the curve.
    by_fields(pairs, names_in(options.by))
    arguments |= decision_arguments(job)
    if options.truth_match_col:
        ends = [*names_in(options.left_col), *names_in(options.right_col)]
        arguments |= {
            "judged": judged_pairs(job.reader, options, ends),
            "match_col": options.truth_match_col,
        }
    with phase("Scoring the thresholds"):
        curve = threshold_curve(
            df, pairs=pairs, thresholds=options.thresholds, staging=job.staging, **arguments
        )
    job.write(curve)
