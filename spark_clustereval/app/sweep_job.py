"""Score a clustering for each k, and recommend one."""

from __future__ import annotations

import math
import re

from spark_clustereval.app import options as flags
from spark_clustereval.app.inputs import read_inputs
from spark_clustereval.app.options import Options, Parser, source_of
from spark_clustereval.app.reading import read
from spark_clustereval.app.run import Run, phase
from spark_clustereval.arguments import call
from spark_clustereval.catalog import SWEEP_RESULTS
from spark_clustereval.errors import InputError
from spark_clustereval.frames.matching import Matched, match_table
from spark_clustereval.reporting.reports import of_sweep
from spark_clustereval.scores import Score, Scores
from spark_clustereval.selection import MAX_CLUSTERINGS, sweep
from spark_clustereval.verdict import INDICES, Sweep

_ESTIMATORS = {
    "kmeans": "KMeans",
    "bisecting_kmeans": "BisectingKMeans",
    "gaussian_mixture": "GaussianMixture",
}


def add_options(parser: Parser) -> None:
    parser.list_flag("--cluster-cols", "such as k2,k3 or 0.5=fine,1=coarse")
    flags.add_source(parser, "assignments", "those columns, if not in the input")
    parser.flag("--estimator", "or fit this for each of --ks", choices=tuple(_ESTIMATORS))
    parser.list_flag("--ks", "such as 2-10,15,20", type=ks)
    flags.add_row_options(parser)
    flags.add_feature_options(parser, engine=False)


def ks(text: str) -> list[int]:
    ends = [[int(end) for end in part.split("-", 1)] for part in flags.names(text)]
    return [k for each in ends for k in range(each[0], each[-1] + 1)[: MAX_CLUSTERINGS + 1]]


def _columns(options: Options) -> dict[float, str]:
    columns = {}
    for entry in options.cluster_cols or ():
        found = re.fullmatch(r"(?P<k>-?\d+(\.\d+)?)=(?P<name>.+)", entry)
        found = found or re.fullmatch(r"(?P<name>\D*(?P<k>\d+(\.\d+)?)\D*)", entry)
        if found is None or float(found["k"]) in columns:
            raise InputError(
                f"--cluster-cols cannot tell a k of its own from {entry!r}. Write K=COLUMN."
            )
        columns[float(found["k"])] = found["name"]
    return columns


def check(options: Options, parser: Parser) -> None:
    flags.rows_of(options, "prediction")
    if flags.geometry_of(options) is None:
        parser.error("Give --features-col or --feature-cols")
    if bool(_columns(options)) == bool(options.estimator) or bool(options.estimator) != bool(
        options.ks
    ):
        parser.error("Give either --cluster-cols, or --estimator and --ks")
    if source_of(options, "assignments") and not (options.id_col and options.cluster_cols):
        parser.error("--assignments needs --id-col and --cluster-cols")


def execute(run: Run) -> None:
    options, source = run.options, source_of(run.options, "assignments")
    columns = _columns(options)
    names = list(columns.values())
    inputs = read_inputs(run, [] if source else names)
    df, estimator, scored = inputs.df, None, columns
    matched = Matched(df, {})
    if source is not None:
        with phase("Matching the assignments"):
            ids = options.assignments_id_col or options.id_col
            other = read(run.spark, source, ids=[*ids, *names])
            keys = options.id_col, options.assignments_id_col
            matched = match_table(df, other, "assignments", names, *keys, options.weight_col)
            df, scored = matched.df, {k: matched.names[name] for k, name in columns.items()}
    if options.estimator:
        from pyspark.ml import clustering

        estimator = getattr(clustering, _ESTIMATORS[options.estimator])(seed=options.seed)
    with phase("Sweeping"), matched.explaining_gaps():
        fixed = {
            "features_col": options.features_col or options.feature_cols,
            "estimator": estimator,
            "truth": inputs.truth,
        }
        result = call(sweep, df, vars(options), cluster_cols=scored or None, **fixed)
    print(f"\n{result}\n", flush=True)
    for k, scores in result.scores.items():
        name = columns.get(k, options.estimator)
        run.add_scores(scores, name, parameter=k, show=False)
    run.add_scores(_verdict(result), "sweep", show=False)
    if run.wants_report:
        run.sections.append(of_sweep(result))


def _verdict(result: Sweep) -> Scores:
    values = [result.recommended, result.elbow, result.elbow_clarity, result.indices_agree]
    named = zip(SWEEP_RESULTS, [*values, *map(result.best, INDICES)], strict=True)
    scores = {name: Score(math.nan if v is None else v, method="sweep") for name, v in named}
    scores["recommended_k"] = scores["recommended_k"]._replace(note=" ".join(result.notes))
    return Scores(scores)
