"""Scores over a dataset's runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from spark_clustereval.definitions import HEADLINES
from spark_clustereval.reporting.charts.style import BLUE, RED, Hotspot, literal, new_figure, styled
from spark_clustereval.results.trend import Point


def _text(point: Point) -> str:
    text = f"Run “{point.run_id}”: {point.value:.4g}"
    return text if point.passed else f"{text}, failed its gates"


@styled
def draw_trends(trends: Mapping[tuple[str, str], Sequence[Point]]) -> Figure:
    """Draw a panel for each clustering and metric, with the runs in the order of time."""
    rows = (len(trends) + 1) // 2
    remark = "Each dot is a comparable run, and the last is this one. A cross failed its gates."
    figure = new_figure("Scores by run", remark, 0.8 + 2 * rows)
    for place, ((clustering, metric), points) in enumerate(trends.items(), 1):
        axes = figure.add_subplot(rows, min(2, len(trends)), place)
        x = np.arange(len(points))
        values = np.array([point.value for point in points])
        axes.plot(x, values, "o-", color=BLUE, markersize=3)
        bounds = np.array([(point.low, point.high) for point in points], float)
        axes.vlines(x, bounds[:, 0], bounds[:, 1], color=BLUE, alpha=0.4)
        spots = [
            Hotspot(axes, [(run, point.value)], _text(point)) for run, point in enumerate(points)
        ]
        figure.hotspots = [*figure.hotspots, *spots]
        failed = np.array([not point.passed for point in points])
        axes.scatter(x[failed], values[failed], 60, RED, marker="x", zorder=3)
        ticks = np.unique(np.linspace(0, len(points) - 1, 3).round().astype(int))
        axes.set_xticks(ticks, [literal(points[tick].run_id, 16) for tick in ticks], size=7)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.set_title(f"{HEADLINES[metric]} of {literal(clustering)}", loc="left", size=9)
    return figure
