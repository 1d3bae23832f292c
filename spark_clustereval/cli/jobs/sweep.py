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
# An entry of --cluster-cols such as 0.5=fine, and one such as k2.
_NUMBER_AND_COLUMN = re.compile(r"(?P<k>-?\d+(\.\d+)?)=(?P<name>.+)")
_COLUMN_WITH_NUMBER = re.compile(r"(?P<name>[^\d=]*(?P<k>\d+(\.\d+)?)[^\d=]*)")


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
    """Return the numbers of a text such as 2-10,15. A long range is cut, and refused later."""
    numbers: list[int] = []
    for part in names(text):
        first, dash, last = part.partition("-")
        span = range(int(first), int(last if dash else first) + 1)
        numbers += span[: MAX_CLUSTERINGS + 1]
    return numbers


def _columns(options: Options) -> dict[Any, str]:
    """Return the columns of --cluster-cols by their numbers if all have one, or else by name."""
    entries = options.cluster_cols or ()
    matches = [
        _NUMBER_AND_COLUMN.fullmatch(entry) or _COLUMN_WITH_NUMBER.fullmatch(entry)
        for entry in entries
    ]
    keys: list[Any] = []
    columns = []
    for entry, match in zip(entries, matches, strict=True):
        if match and all(matches):
            keys.append(float(match["k"]))
            columns.append(match["name"])
        else:
            name, _, column = entry.partition("=")
            keys.append(name)
            columns.append(column or entry)
    # From the end, so that the error names the entry that repeats a key.
    for entry, key in zip(reversed(entries), reversed(keys), strict=True):
        if keys.count(key) > 1:
            raise InputError(
                f"--cluster-cols cannot tell a k of its own from {entry!r}. Write K=COLUMN, or "
                "NAME=COLUMN."
            )
    return dict(zip(keys, columns, strict=True))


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
    columns = _columns(options)
    wanted = list(columns.values())
    df = job.read_input([] if flags.source_of(options, "assignments") else wanted)
    arguments = job.arguments(df, LabelArguments, FeatureArguments, SweepArguments)
    arguments["assignments"] = job.read_beside("assignments", wanted)
    # Without the flag, a column that happens to be called "features" is not meant.
    if not arguments["features_col"] and "features" not in map(
        str.lower, [*wanted, options.label_col]
    ):
        df = df.drop("features")
    if options.estimator:
        from pyspark.ml import clustering

        estimator_class = getattr(clustering, _ESTIMATORS[options.estimator])
        arguments["estimator"] = estimator_class(seed=options.seed)
    with phase("Sweeping"):
        result = sweep(df, cluster_cols=columns or None, ks=options.ks, **arguments)
    job.write(result)
