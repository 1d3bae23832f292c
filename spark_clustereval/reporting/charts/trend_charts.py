"""Scores over a dataset's runs, with the bounds of their gates."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spark_clustereval.reporting.charts.style import BLUE, RED, Hotspot, literal, new_figure, styled
from spark_clustereval.reporting.metric_names import number, subject_name
from spark_clustereval.results.trend import Point, Subject, Trend, bound_value, judged_value
from spark_clustereval.results.verdicts import Verdict

_REMARK = (
    "Each dot is a comparable run, and the last is this one. A cross failed some gate.\n"
    "A dashed line is a gate's bound in this run. A drop's or a rise's begins at its baseline."
)
_PASSED = "#555555"


def _text(point: Point) -> str:
    text = f"Run “{point.run_id}”: {point.value:.4g}"
    return text if point.passed else f"{text}, failed its gates"


@styled
def draw_trends(trends: Mapping[Subject, Trend], parameter_name: str) -> Figure:
    """Draw a panel for each trend, with the runs in the order of time."""
    rows = (len(trends) + 1) // 2
    figure = new_figure("Scores by run", _REMARK, 0.9 + 2.1 * rows)
    for place, (subject, (points, verdicts)) in enumerate(trends.items(), 1):
        axes = figure.add_subplot(rows, min(2, len(trends)), place)
        _draw_points(axes, points)
        spots = [
            Hotspot(axes, [(run, point.value)], _text(point)) for run, point in enumerate(points)
        ]
        figure.hotspots = [*figure.hotspots, *spots]
        for verdict in verdicts:
            _draw_bound(axes, verdict, points)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize=7)
        name = subject_name(subject, parameter_name).removeprefix("the ")
        lines = textwrap.wrap(name[0].upper() + name[1:], 48, max_lines=3)
        axes.set_title("\n".join(literal(line, 60) for line in lines), loc="left", size=9)
    return figure


def _draw_points(axes: Axes, points: Sequence[Point]) -> None:
    x = np.arange(len(points))
    values = np.array([point.value for point in points])
    axes.plot(x, values, "o-", color=BLUE, markersize=3)
    intervals = np.array([(point.low, point.high) for point in points], float)
    axes.vlines(x, intervals[:, 0], intervals[:, 1], color=BLUE, alpha=0.4)
    failed = np.array([not point.passed for point in points])
    axes.scatter(x[failed], values[failed], 60, RED, marker="x", zorder=3)
    ticks = np.unique(np.linspace(0, len(points) - 1, 3).round().astype(int))
    axes.set_xticks(ticks, [literal(points[tick].run_id, 16) for tick in ticks], size=7)
    axes.ticklabel_format(axis="y", useOffset=False)


def _draw_bound(axes: Axes, verdict: Verdict, points: Sequence[Point]) -> None:
    """Draw a gate's bound, and mark what the last value counted as if that is something else."""
    bound = bound_value(verdict)
    if bound is None:
        return
    last = len(points) - 1
    run_ids = [point.run_id for point in points]
    start = run_ids.index(verdict.previous_run_id) if verdict.previous_run_id in run_ids else 0
    label = f"{verdict.kind} {number(bound, verdict.value)}"
    if verdict.kind in ("floor", "ceiling"):
        start = 0
    else:
        label = f"{verdict.kind.rpartition('_')[2]} allowed to {number(bound, verdict.value)}"
    color = RED if verdict.passed is False else _PASSED
    axes.plot([start, last], [bound, bound], "--", color=color, linewidth=1.2, label=label)
    judged = judged_value(verdict)
    if judged is not None and not math.isclose(judged, points[-1].value, abs_tol=1e-9):
        axes.plot(last, judged, "D", color=color, fillstyle="none", label="as judged")
