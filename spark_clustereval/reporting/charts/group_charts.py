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
from spark_clustereval.reporting.wording import counted, shown
from spark_clustereval.worker.arrays import Array

# Beside a bar that is so many times as high, a bar would be too low to see on a linear scale.
_MAX_LINEAR_RATIO = 20


@styled
def draw_spread(
    title: str, axis: str, edges: Array, counts: Array, mean: float, left_out: str
) -> Figure:
    """Draw a histogram of the groups' values from its `edges` and `counts`, and mark the mean.

    `left_out` is a sentence on the groups that no bar counts, or is empty.
    """
    remark = f"Each bar counts groups. The line marks the mean of all. {left_out}"
    figure = new_figure(title, remark.strip(), 3.2)
    axes = figure.add_subplot()
    bars = axes.bar(edges[:-1], counts, np.diff(edges), align="edge", color=BLUE, edgecolor="white")
    axes.bar_label(bars, [f"{count:,.0f}" if count else "" for count in counts], fontsize=8)
    axes.axvline(mean, color=RED)
    axes.set(xlabel=axis, ylabel="groups")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    if counts.max() > _MAX_LINEAR_RATIO * counts[counts > 0].min():
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set_ylabel("groups (log scale)")
    axes.margins(y=0.1)
    figure.hotspots = [
        Hotspot(
            axes,
            [(low, counts.max()), (high, 0)],
            f"From {shown(float(low))} to under {shown(float(high))}: {counted(count, 'group')}",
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
