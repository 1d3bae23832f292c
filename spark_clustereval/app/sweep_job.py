"""Score a clustering for each k, and recommend one."""

from __future__ import annotations

import math
import re

from spark_clustereval.app import flags
from spark_clustereval.app.flags import source_of
from spark_clustereval.app.inputs import read_inputs
from spark_clustereval.app.parser import Options, Parser, names
from spark_clustereval.app.log import phase
from spark_clustereval.app.run import Run
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.truth import Matched, match_table
from spark_clustereval.registry import SWEEP_RESULTS
from spark_clustereval.reporting.sections import of_sweep
from spark_clustereval.results.sweep import INDICES, Sweep
from spark_clustereval.scores import Score, Scores
from spark_clustereval.selection.sweep import MAX_CLUSTERINGS, sweep

_ESTIMATORS = {
    "kmeans": "KMeans",
    "bisecting_kmeans": "BisectingKMeans",
    "gaussian_mixture": "GaussianMixture",
}


def add_options(parser: Parser) -> None:
    flag = parser.add_flags_under("what to sweep")
    flag("--cluster-cols", "Existing cluster columns, such as k2,k3 or 0.5=fine,1=coarse.", list)
    flag(
        "--estimator",
        "The model to fit for each of --ks, in place of those.",
        choices=tuple(_ESTIMATORS),
    )
    flag("--ks", "The numbers of clusters to fit, such as 2-10,15,20.", list, type=ks)
    flags.add_source(parser, "assignments", "the cluster columns, if they are not in the input")
    flags.add_label_options(parser)
    flags.add_silhouette_options(parser, "engine")


def ks(text: str) -> list[int]:
    ends = [[int(end) for end in part.split("-", 1)] for part in names(text)]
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
    flags.label_options(options, "prediction")
    if flags.silhouette_options(options).features_col is None:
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
    wanted = list(columns.values())
    inputs = read_inputs(run, [] if source else wanted)
    df, estimator, scored = inputs.df, None, columns
    matched = Matched(df, {})
    if source is not None:
        with phase("Matching the assignments"):
            ids = options.assignments_id_col or options.id_col
            other = run.reader.read(source, ids=[*ids, *wanted])
            keys = options.id_col, options.assignments_id_col
            matched = match_table(df, other, "assignments", wanted, *keys, options.weight_col)
            df, scored = matched.df, {k: matched.names[name] for k, name in columns.items()}
    if options.estimator:
        from pyspark.ml import clustering

        estimator = getattr(clustering, _ESTIMATORS[options.estimator])(seed=options.seed)
    with phase("Sweeping"), matched.explaining_gaps():
        groups = flags.label_options(options, ""), flags.silhouette_options(options)
        given = {key: value for group in groups for key, value in group.items()}
        del given["cluster_col"], given["engine"]
        result = sweep(
            df,
            cluster_cols=scored or None,
            estimator=estimator,
            ks=options.ks,
            truth=inputs.truth,
            **given,
        )
    print(f"\n{result}\n", flush=True)
    for k, scores in result.scores.items():
        name = columns.get(k, options.estimator)
        run.add_scores(scores, name, parameter=k, show=False)
    run.add_scores(_recommendation(result), "sweep", show=False)
    if run.wants_report:
        run.sections.append(of_sweep(result))


def _recommendation(result: Sweep) -> Scores:
    values = [result.recommended, result.elbow, result.elbow_clarity, result.indices_agree]
    named = zip(SWEEP_RESULTS, [*values, *map(result.best, INDICES)], strict=True)
    scores = {name: Score(math.nan if v is None else v, method="sweep") for name, v in named}
    scores["recommended_k"] = scores["recommended_k"]._replace(note=" ".join(result.notes))
    return Scores(scores)
