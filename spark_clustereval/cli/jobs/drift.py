"""Tell whether the clusters of a fitted model still fit new rows, and which topics are new."""

from __future__ import annotations

from spark_clustereval.api.drift import DRIFT_HELP, drift
from spark_clustereval.cli import flags
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.declaring import flag_of
from spark_clustereval.drift.measuring import DRIFT_DISTANCES, check_drift_options
from spark_clustereval.log import phase
from spark_clustereval.options import OPTIONS, DriftArguments


def add_options(parser: Parser) -> None:
    flag = parser.add_flags_under("what to compare")
    parser.add_declared(flag, "cluster_col", "noise_label", "match")
    flag("--baseline-col", DRIFT_HELP["baseline_col"])
    flag("--unclustered", DRIFT_HELP["unclustered"], choices=OPTIONS["unclustered"].choices)
    flags.add_source(parser, "baseline", "the rows to measure from", is_joined=False)
    flag = flags.add_feature_options(parser, "distance", *DriftArguments.not_taken)
    flag("--distance", DRIFT_HELP["distance"], default="euclidean", choices=DRIFT_DISTANCES)
    flag = parser.add_flags_under("naming the clusters and the new topics, and showing their rows")
    for name in ("id_col", "text_col", "cols", "show_cols"):
        flag(flag_of(name), DRIFT_HELP[name], OPTIONS[name].parse)
    flags.add_names(parser)


def check(options: Options, parser: Parser) -> None:
    if flags.source_of(options, "baseline") is None:
        parser.error("Give --baseline, --baseline-table or --baseline-version")
    features = options.features_col or options.feature_cols
    check_drift_options(DriftArguments.of(vars(options)).replace(features_col=features))


def execute(job: Job) -> None:
    options = job.options
    df = job.read_input([options.cluster_col])
    arguments = job.arguments(df, DriftArguments, without=["names"])
    arguments["baseline"] = job.read_rows("baseline", [options.baseline_col or options.cluster_col])
    with phase("Measuring drift"):
        result = drift(df, **arguments)
    job.write(result)
