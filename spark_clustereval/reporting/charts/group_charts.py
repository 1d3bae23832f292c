"""How a score, or its change, is spread over the groups; and the clusters' shares under drift."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from spark_clustereval.reporting.charts.style import (
    BLUE,
    GREY,
    RED,
    Hotspot,
    literal,
    new_figure,
    styled,
)
from spark_clustereval.worker.arrays import Array


@styled
def draw_spread(title: str, axis: str, edges: Array, counts: Array, mean: float) -> Figure:
    """Draw a histogram of the groups' values from its `edges` and `counts`, and mark the mean."""
    figure = new_figure(title, "Each bar counts groups. The line marks their mean.", 3.2)
    axes = figure.add_subplot()
    axes.bar(edges[:-1], counts, np.diff(edges), align="edge", color=BLUE, edgecolor="white")
    axes.axvline(mean, color=RED)
    axes.set(xlabel=axis, ylabel="groups")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    figure.hotspots = [
        Hotspot(
            axes,
            [(low, counts.max()), (high, 0)],
            f"{low:.3g} to {high:.3g}: {count:,.0f} groups",
            is_box=True,
        )
        for low, high, count in zip(edges, edges[1:], counts, strict=False)
    ]
    return figure


@styled
def draw_shares_of_drift(title: str, names: Sequence[str], rows: Sequence[Any]) -> Figure:
    """Draw each cluster's share of the rows now, beside its share in the baseline."""
    remark = "The clusters with the strongest evidence of a change come first."
    figure = new_figure(title, remark, 1.4 + 0.3 * len(rows))
    axes = figure.add_subplot()
    places = np.arange(len(rows))
    axes.barh(
        places - 0.2, [100 * row.baseline_share for row in rows], 0.4, color=GREY, label="baseline"
    )
    axes.barh(places + 0.2, [100 * row.share for row in rows], 0.4, color=BLUE, label="now")
    axes.set_yticks(places, [literal(name) for name in names])
    axes.set(xlabel="% of the rows", ylim=(len(rows) - 0.5, -0.5))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
