"""Explaining each argument of a public function from the one place where it is declared."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from spark_clustereval.options import OPTIONS

Function = TypeVar("Function", bound=Callable[..., Any])

HELP = {name: declared.help for name, declared in OPTIONS.items()} | {
    "df": "A Spark DataFrame with one row for each item.",
    "truth": "A separate DataFrame that holds the labels. It is joined by id_col.",
    "metrics": "The names of the metrics to compute. By default, all that the columns allow, "
    "except the few that cost work of their own.",
    "staging": "A folder, or a schema that exists, for a temporary table of the cluster-by-class "
    "counts where they are too many for the driver. A folder is a Path, or a text with a slash.",
    "baseline_col": "The column that holds each row's earlier cluster. In a baseline table, it is "
    "named like cluster_col by default.",
    "baseline": "A separate DataFrame that holds the earlier run. It is joined by id_col.",
    "baseline_id_col": "The baseline's id columns, if they are not named as in the input.",
    "output_col": "The name for the labels, if not label_col. It must be no column of df.",
    "color_col": "The column to colour the rows by, such as the clusters or the labels.",
    "dimensions": "The features to show, by position or by their name in features_col.",
    "components": "Without dimensions, this many principal components are shown: 2 or 3.",
    "sample_size": "The most rows to draw.",
    "cluster_cols": (
        "Existing cluster columns by k, by any other number, such as DBSCAN's eps, or by name."
    ),
    "metric": (
        "The score to recommend by, in place of the elbow. It is bcubed_f1 by default where "
        "there are labels, and either no features or named clusterings."
    ),
    "parameter_name": (
        "What the numbers of cluster_cols are called, or the estimator's param that ks are "
        "values of."
    ),
    "estimator": (
        "An MLlib KMeans, BisectingKMeans or GaussianMixture to fit, or a Pipeline that ends in "
        "one, in place of "
        "cluster_cols. Its own features, distance and weights are the defaults for those options."
    ),
    "ks": "The numbers of clusters to fit the estimator for.",
    "sweep": "The result of `sweep`.",
    "subject": (
        "A DataFrame to evaluate, or the result of `compare`, `sweep`, `threshold_curve` or "
        "`stability`."
    ),
    "pairs": "A DataFrame of scored pairs. Their order, self-pairs and repeats do not matter: of a "
    "repeated pair, the highest score counts.",
    "spark": "The session in which to read.",
    "output": "The folder that the jobs were given as --output.",
    "schema": "The schema that the jobs were given as --output-schema, in place of a folder.",
    "title": "The heading of the page.",
    "options": "For a DataFrame, the arguments of `Evaluation` and of its `report`.",
}


def documented(function: Function) -> Function:
    """Put a section "Args" into the docstring, before its example."""
    return _with_args(function, HELP)


def documented_with(**own: str) -> Callable[[Function], Function]:
    """Do as `documented` does, for a function that has arguments of its own."""
    return lambda function: _with_args(function, HELP | own)


def _with_args(function: Function, helps: Mapping[str, str]) -> Function:
    text, mark, example = inspect.cleandoc(function.__doc__ or "").partition(">>>")
    lines = [
        textwrap.fill(
            f"{name}: {helps[name]}", 92, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for name in inspect.signature(function).parameters
        if name != "self"
    ]
    example = textwrap.indent(mark + example, " " * 4)
    function.__doc__ = "\n".join([text.rstrip(), "", "Args:", *lines, "", "Example:", example])
    return function
