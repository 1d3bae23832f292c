"""The one-call function that makes an HTML report of a table or of a finished result."""

from __future__ import annotations

from contextlib import closing
from typing import cast

from pyspark.sql import DataFrame

from spark_clustereval.declaring import Arguments
from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import EvaluationStates
from spark_clustereval.labels.choosing import kind_option
from spark_clustereval.options import (
    OPTIONS,
    ChoiceArguments,
    EvaluationArguments,
    ReportArguments,
)
from spark_clustereval.reporting.page import Report
from spark_clustereval.reporting.rendering import render
from spark_clustereval.reporting.sections import SECTIONS, require_plot_extra, section_of
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.scores import Scores
from spark_clustereval.results.stability import Stability
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve, with_choice
from spark_clustereval.signatures import public_with


class _Report(EvaluationArguments, ReportArguments, ChoiceArguments): ...


@public_with(
    _Report,
    subject="A DataFrame to evaluate, or the result of `compare`, `drift`, `sweep`, "
    "`threshold_curve`, `stability`, `score_pairs` or `assign_ids`.",
    best="For a threshold curve, the metric to choose a threshold by. By default it is F1.",
)
def report(
    subject: DataFrame
    | Comparison
    | Drift
    | Sweep
    | ThresholdCurve
    | Stability
    | Assignment
    | Scores,
    options: _Report,
) -> Report:
    """Return one HTML page that works offline, as a string. It needs the extra `plot`.

    For a truth that is a sample, give `design`. For soft clusters, give `membership_col`. For sets
    of clusters, give `overlapping=True`.

    >>> Path("report.html").write_text(ce.report(df, label_col="category"))
    """
    require_plot_extra()
    if type(subject) in SECTIONS:
        return _report_on_result(subject, options)
    return _report_on_table(cast(DataFrame, subject), options)


def _report_on_result(result: object, options: _Report) -> Report:
    taken = ["title"]
    if isinstance(result, Comparison):
        taken.append("show_cols")
    if isinstance(result, ThresholdCurve):
        taken += ChoiceArguments.declared
    refused = [name for name in _changed(options) if name not in taken]
    if refused:
        raise InputError(f"A report on a finished result takes no {', '.join(refused)}.")
    if isinstance(result, ThresholdCurve):
        result = with_choice(result, options.best, options.best_where)
    return render(options.title, [section_of(result, options.show_cols)], {})


def _report_on_table(df: DataFrame, options: _Report) -> Report:
    refused = _changed(ChoiceArguments.of(options))
    if refused:
        raise InputError(
            f"A report on a DataFrame takes no {', '.join(refused)}. Only a report on the result "
            "of threshold_curve chooses a threshold."
        )
    if kind_option(options) is not None:
        options = options.replace(label_col=options.label_col or "label")
    with closing(EvaluationStates(df, options)) as states:
        return states.report(ReportArguments.of(options))


def _changed(options: Arguments) -> list[str]:
    """Return the names of the options that do not have their defaults."""
    return [name for name, value in options.items() if value != OPTIONS[name].default]
