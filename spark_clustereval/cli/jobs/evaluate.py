"""Score a clustering against labels, features or both, and write metric tables."""

from __future__ import annotations

from spark_clustereval.cli import flags
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.inputs.metric_names import wanted_metrics
from spark_clustereval.options import (
    BreakdownArguments,
    EvaluationArguments,
    KindArguments,
    LabelArguments,
    LabelOptions,
)
from spark_clustereval.registry import STORED_BREAKDOWNS


def add_options(parser: Parser) -> None:
    flag = parser.add_flags_under("what to score")
    flag("--cluster-col", "One or more columns of clusters to score.", list, default=["prediction"])
    parser.add_declared(flag, "metrics")
    flags.add_label_options(parser, LabelArguments)
    flags.add_feature_options(parser)
    parser.add_options("other kinds of truth and of clusters", KindArguments)
    flag = parser.add_options("breakdowns", BreakdownArguments)
    flag("--tables", f"The breakdowns to write, out of {', '.join(STORED_BREAKDOWNS)}.", list)


def check(options: Options, parser: Parser) -> None:
    if not options.cluster_col:
        parser.error("Give --cluster-col")
    has_features = bool(options.features_col or options.feature_cols)
    wanted_metrics(options.metrics, LabelOptions.of(vars(options)), has_features)


def execute(job: Job) -> None:
    options = job.options
    # Memberships take the place of the clusters.
    names = [] if options.membership_col else list(dict.fromkeys(options.cluster_col))
    df = job.read_input([*names, *(options.stability_cols or ())])
    given = job.arguments(df, EvaluationArguments, without=["cluster_col"])
    evaluations = [Evaluation(df, cluster_col=name, **given) for name in names or ["prediction"]]
    job.write(evaluations)
