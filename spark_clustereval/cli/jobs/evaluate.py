"""Score a clustering against labels, features or both, and write metric tables."""

from __future__ import annotations

from spark_clustereval.api.judged_pairs import score_pairs
from spark_clustereval.cli import flags
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.cli.truth_pairs import judged_pairs
from spark_clustereval.declaring import declared_in, flag_of
from spark_clustereval.definitions import STORED_BREAKDOWNS
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.inputs.metric_names import wanted_metrics
from spark_clustereval.log import phase
from spark_clustereval.options import (
    BreakdownArguments,
    ClusterArguments,
    EvaluationArguments,
    KindArguments,
    LabelArguments,
    LabelOptions,
)


def add_options(parser: Parser) -> None:
    """Add the job's flags. Most are made from the fields of the classes in `options`.

    For example, `--label-col` comes from the field `label_col`, which `LabelArguments` has.
    """
    flag = parser.add_flags_under("what to score")
    flag("--cluster-col", "One or more columns of clusters to score.", list, default=["prediction"])
    parser.add_declared(flag, "metrics")
    flags.add_label_options(parser, LabelArguments)
    flags.add_match_option(parser)
    parser.add_declared(parser.add_flags_under("judged pairs that have aged"), "missing_records")
    flags.add_feature_options(parser)
    parser.add_options("other kinds of truth and of clusters", KindArguments)
    flags.add_population(parser)
    flag = parser.add_options("breakdowns", BreakdownArguments)
    flag("--tables", f"The breakdowns to write, out of {', '.join(STORED_BREAKDOWNS)}.", list)
    flags.add_names(parser)


def check(options: Options, parser: Parser) -> None:
    if not options.cluster_col:
        parser.error("Give --cluster-col")
    has_features = bool(options.features_col or options.feature_cols)
    if options.truth_match_col:
        _check_judged_pairs(options, parser)
    elif options.missing_records != "error":
        parser.error("--missing-records needs --truth-match-col")
    wanted_metrics(options.metrics, LabelOptions.of(vars(options)), has_features)


def _check_judged_pairs(options: Options, parser: Parser) -> None:
    """Refuse the flags that scoring against judged pairs would ignore."""
    values = vars(options)
    for name, option in declared_in(EvaluationArguments, BreakdownArguments).items():
        is_used = name == "truth" or name in ClusterArguments.declared
        if not is_used and values.get(name, option.default) != option.default:
            parser.error(f"{flag_of(name)} does not go with --truth-match-col")
    for name in ("feature_cols", "tables", "names_table"):
        if values[name]:
            parser.error(f"{flag_of(name)} does not go with --truth-match-col")
    if len(options.cluster_col) > 1:
        parser.error("--truth-match-col scores one --cluster-col at a time")


def execute(job: Job) -> None:
    """Make an `Evaluation` for each column of clusters, and store them all as one run.

    The evaluations are lazy. Their scores are computed within `job.write`, by
    `runs.kinds.evaluations`.
    """
    options = job.options
    if options.truth_match_col:
        _score_judged_pairs(job)
        return
    # Memberships take the place of the clusters.
    names = [] if options.membership_col else list(dict.fromkeys(options.cluster_col))
    df = job.read_input([*names, *(options.stability_cols or ())])
    arguments = job.arguments(df, EvaluationArguments, without=["cluster_col"])
    evaluations = [
        Evaluation(df, cluster_col=name, **arguments) for name in names or ["prediction"]
    ]
    job.write(evaluations)


def _score_judged_pairs(job: Job) -> None:
    options = job.options
    id_width = len(options.id_col)
    # The runs of `score_pairs` in Python are of this kind too.
    job.name = "score_pairs"
    ends = options.truth_pairs
    df = job.read_input(options.cluster_col)
    arguments = job.arguments(df, ClusterArguments) | {"cluster_col": options.cluster_col[0]}
    arguments |= {
        "left_col": ends[:id_width],
        "right_col": ends[id_width:],
        "match_col": options.truth_match_col,
        "missing_records": options.missing_records,
    }
    with phase("Scoring the judged pairs"):
        scores = score_pairs(df, pairs=judged_pairs(job.reader, options, ends), **arguments)
    job.write(scores)
