"""The one-call function that makes an HTML report of a table or of a finished result."""

from __future__ import annotations

from contextlib import closing
from typing import cast

from pyspark.sql import DataFrame

from spark_clustereval.api.report_options import refuse_unused_by_result, refuse_unused_by_table
from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import EvaluationStates
from spark_clustereval.labels.choosing import kind_option
from spark_clustereval.options import (
    ChoiceArguments,
    EvaluationArguments,
    ReportArguments,
    TableOptions,
)
from spark_clustereval.reporting.page import Report
from spark_clustereval.reporting.rendering import render
from spark_clustereval.reporting.sections import require_plot_extra
from spark_clustereval.reporting.titles import title_of_result
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.scores import Scores
from spark_clustereval.results.stability import Stability
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.runs.kinds import find_kind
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
    of clusters, give `overlapping=True`. An option that the page would not use is refused.

    >>> Path("report.html").write_text(ce.report(df, label_col="category"))
    """
    require_plot_extra()
    kind = find_kind(subject)
    if kind is None or kind.section is None:
        _require_table(subject)
        return _report_on_table(cast(DataFrame, subject), options)
    refuse_unused_by_result(kind, options)
    title = title_of_result(subject) if options.title is None else options.title
    return render(title, [kind.section(subject, TableOptions.of(options))], {})


def _require_table(subject: object) -> None:
    # Spark's classic DataFrame and that of Connect share no class before Spark 4.
    if not hasattr(type(subject), "columns"):
        raise InputError(
            "report takes a DataFrame, or the result of compare, drift, sweep, threshold_curve, "
            f"stability, score_pairs or assign_ids; got {type(subject).__name__}. An Evaluation "
            "has the method report. For the page on a review, give report to write_run."
        )


def _report_on_table(df: DataFrame, options: _Report) -> Report:
    if kind_option(options) is not None:
        options = options.replace(label_col=options.label_col or "label")
    refuse_unused_by_table(options)
    with closing(EvaluationStates(df, options)) as states:
        return states.report(ReportArguments.of(options))
