"""The default title of each kind of page, which names what the page is about."""

from __future__ import annotations

from collections.abc import Sequence

from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.options import CurveRecord, EvaluationArguments
from spark_clustereval.pairs.judged import JudgedScores
from spark_clustereval.reporting.wording import clipped, counted, joined
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.stability import Stability
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve


def title_of_evaluation(options: EvaluationArguments) -> str:
    """Return the title of a page on one clustering, from the columns that it is judged by."""
    title = f"Clusters {_quoted(options.cluster_col)}"
    if options.membership_col:
        title = f"Soft clusters {_quoted(options.membership_col)}"
    elif options.overlapping:
        title = f"Overlapping clusters {_quoted(options.cluster_col)}"
    if options.label_col:
        sampled = "a sample of " if options.design else ""
        title += f" against {sampled}{_quoted(options.label_col)}"
    elif options.features_col:
        title += f" on {_quoted(options.features_col)}"
    if options.group_col:
        title += f", by {_quoted(options.group_col)}"
    return title


def title_of_result(result: object) -> str:
    """Return the title of the page on a finished result."""
    if isinstance(result, Comparison):
        options = result.options
        old = "its baseline" if options.has_baseline_table else _quoted(options.baseline_col)
        groups = f", by {_quoted(options.group_col)}" if options.group_col else ""
        return f"{_quoted(options.cluster_col)} compared with {old}{groups}"
    if isinstance(result, Drift):
        return f"Drift of {_quoted(result.options.cluster_col)} since the baseline"
    if isinstance(result, Sweep):
        features = result.options.features_col
        subject = f" of {_quoted(features)}" if features else ""
        return f"A sweep of {counted(len(result.scores), 'clustering')}{subject}"
    if isinstance(result, ThresholdCurve):
        return _title_of_curve(result.options)
    if isinstance(result, Stability):
        return f"Stability of {_quoted(result.options.cluster_col)}"
    if isinstance(result, Assignment):
        return f"Lasting ids for {_quoted(result.options.cluster_col)}"
    assert isinstance(result, JudgedScores)
    return f"Clusters {_quoted(result.options.cluster_col)} against judged pairs"


def _title_of_curve(options: CurveRecord | None) -> str:
    title = "Thresholds for pairs"
    if options is not None and options.id_col:
        title += f" of {_quoted(options.id_col)}"
    if options is not None and options.label_col:
        title += f", against {_quoted(options.label_col)}"
    return title


def _quoted(columns: str | Sequence[str] | None) -> str:
    """Return up to two columns by name, and more by their number, so that a phone has room."""
    names = names_in(columns)
    if len(names) > 2:
        return counted(len(names), "column")
    return joined([f"“{clipped(name, 30)}”" for name in names])
