"""Score a clustering for each k, and recommend one."""

from __future__ import annotations

import math
import re
from typing import Any

from spark_clustereval.app import flags
from spark_clustereval.app.flags import source_of
from spark_clustereval.app.inputs import read_inputs
from spark_clustereval.app.log import phase
from spark_clustereval.app.parser import Options, Parser, names
from spark_clustereval.app.run import Run
from spark_clustereval.documentation import HELP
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
    flag(
        "--cluster-cols",
        "Existing cluster columns: by number, as k2,k3 or 0.5=fine,1=coarse, or by name, as "
        "kmeans,hdbscan or old=run1,new=run2.",
        list,
    )
    flag(
        "--estimator",
        "The model to fit for each of --ks, in place of those.",
        choices=tuple(_ESTIMATORS),
    )
    flag("--ks", "The numbers of clusters to fit, such as 2-10,15,20.", list, type=ks)
    flag("--metric", HELP["metric"], metavar="NAME")
    flag("--parameter-name", HELP["parameter_name"], default="k", metavar="NAME")
    flags.add_source(parser, "assignments", "the cluster columns, if they are not in the input")
    flags.add_label_options(parser)
    flags.add_silhouette_options(parser, "engine")


def ks(text: str) -> list[int]:
    ends = [[int(end) for end in part.split("-", 1)] for part in names(text)]
    return [k for each in ends for k in range(each[0], each[-1] + 1)[: MAX_CLUSTERINGS + 1]]


def _columns(options: Options) -> dict[Any, str]:
    """Return the columns by their numbers, or else, if they do not all tell one, by their names."""
    entries = options.cluster_cols or ()
    found = [
        re.fullmatch(r"(?P<k>-?\d+(\.\d+)?)=(?P<name>.+)", entry)
        or re.fullmatch(r"(?P<name>[^\d=]*(?P<k>\d+(\.\d+)?)[^\d=]*)", entry)
        for entry in entries
    ]
    pairs: list[tuple[Any, str]] = [(float(each["k"]), each["name"]) for each in found if each]
    if len(pairs) < len(entries):
        pairs = [(entry.partition("=")[0], entry.partition("=")[2] or entry) for entry in entries]
    keys = [key for key, _ in pairs]
    for entry, key in zip(entries[::-1], keys[::-1], strict=True):
        if keys.count(key) > 1:
            raise InputError(
                f"--cluster-cols cannot tell a k of its own from {entry!r}. Write K=COLUMN, or "
                "NAME=COLUMN."
            )
    return dict(pairs)


def check(options: Options, parser: Parser) -> None:
    flags.label_options(options, "prediction")
    if flags.silhouette_options(options).features_col is None and (
        options.estimator or not options.label_col
    ):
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
        # Without the flag, a column that happens to be called "features" is not meant.
        unmeant = given["features_col"] is None and "features" not in map(
            str.lower, [*wanted, options.label_col]
        )
        result = sweep(
            df.drop("features") if unmeant else df,
            cluster_cols=scored or None,
            estimator=estimator,
            ks=options.ks,
            metric=options.metric,
            parameter_name=options.parameter_name,
            truth=inputs.truth,
            **given,
        )
    print(f"\n{result}\n", flush=True)
    for k, scores in result.scores.items():
        if isinstance(k, str):
            run.add_scores(scores, k, show=False)
        else:
            run.add_scores(scores, columns.get(k, options.estimator), parameter=k, show=False)
    run.add_scores(_recommendation(result), "sweep", show=False)
    if run.wants_report:
        run.sections.append(of_sweep(result))


def _recommendation(result: Sweep) -> Scores:
    values = [result.recommended]
    if "sse" in next(iter(result.scores.values())):
        values += [
            result.elbow,
            result.elbow_clarity,
            result.indices_agree,
            *map(result.best, INDICES),
        ]
    scores = {
        # A name is no number, so the note holds it.
        name: Score(math.nan, None, "sweep", v)
        if v is None or isinstance(v, str)
        else Score(v, method="sweep")
        for name, v in zip(SWEEP_RESULTS, values, strict=False)
    }
    scores["recommended_k"] = scores["recommended_k"]._replace(note=" ".join(result.notes))
    return Scores(scores)
