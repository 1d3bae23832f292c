"""Score a clustering against labels, features or both, and write metric tables."""

from __future__ import annotations

from spark_clustereval.app import options as flags
from spark_clustereval.app.inputs import read_input
from spark_clustereval.app.options import Options, Parser
from spark_clustereval.app.run import Run, phase
from spark_clustereval.evaluation import score_each, wanted_metrics


def add_options(parser: Parser) -> None:
    parser.flag("--cluster-col", "one or more columns", type=flags.names, default=["prediction"])
    flags.add_row_options(parser)
    flags.add_feature_options(parser)
    parser.flag("--metrics", "by default, all that the columns allow", type=flags.names)


def check(options: Options) -> None:
    flags.rows_of(options, options.cluster_col[0])
    has_features = flags.geometry_of(options) is not None
    wanted_metrics(options.metrics, options.label_col is not None, has_features, options.beta)


def execute(run: Run) -> None:
    options = run.options
    df = read_input(run, options.cluster_col)
    clusterings = [flags.rows_of(options, name) for name in options.cluster_col]
    geometry = flags.geometry_of(options)
    with phase("Scoring"):
        results = score_each(
            df, clusterings, geometry, options.metrics, options.beta, options.include_self
        )
    for name, scores in zip(options.cluster_col, results, strict=True):
        run.add_scores(scores, name)
