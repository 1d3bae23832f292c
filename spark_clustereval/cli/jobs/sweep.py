"""Score a clustering for each k, and recommend one."""

from __future__ import annotations

import re
from typing import Any

from spark_clustereval.cli import flags
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.parser import Options, Parser, names
from spark_clustereval.errors import InputError
from spark_clustereval.log import phase
from spark_clustereval.options import FeatureArguments, LabelArguments, SweepArguments
from spark_clustereval.selection.sweep import MAX_CLUSTERINGS, sweep

_ESTIMATORS = {
    "kmeans": "KMeans",
    "bisecting_kmeans": "BisectingKMeans",
    "gaussian_mixture": "GaussianMixture",
}


def add_options(parser: Parser) -> None:
    flag = parser.add_options("what to sweep", SweepArguments)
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
    flags.add_source(parser, "assignments", "the cluster columns, if they are not in the input")
    flags.add_label_options(parser, LabelArguments)
    flags.add_feature_options(parser, "engine")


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
    has_features = options.features_col or options.feature_cols
    if not has_features and (options.estimator or not options.label_col):
        parser.error("Give --features-col or --feature-cols")
    fits = bool(options.estimator)
    if bool(_columns(options)) == fits or fits != bool(options.ks):
        parser.error("Give either --cluster-cols, or --estimator and --ks")
    if flags.source_of(options, "assignments") and not (options.id_col and options.cluster_cols):
        parser.error("--assignments needs --id-col and --cluster-cols")


def execute(job: Job) -> None:
    options = job.options
    columns = _columns(job.options)
    wanted = list(columns.values())
    df = job.read_input([] if flags.source_of(options, "assignments") else wanted)
    given = job.arguments(df, LabelArguments, FeatureArguments, SweepArguments)
    given["assignments"] = job.read_beside("assignments", wanted)
    # Without the flag, a column that happens to be called "features" is not meant.
    if not given["features_col"] and "features" not in map(str.lower, [*wanted, options.label_col]):
        df = df.drop("features")
    if options.estimator:
        from pyspark.ml import clustering

        given["estimator"] = getattr(clustering, _ESTIMATORS[options.estimator])(seed=options.seed)
    with phase("Sweeping"):
        result = sweep(df, cluster_cols=columns or None, ks=options.ks, **given)
    job.write(result)
