"""The elbow and the index curves."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from spark_clustereval.definitions import METRICS
from spark_clustereval.reporting.charts.style import (
    BLUE,
    GREY,
    RED,
    Hotspot,
    literal,
    new_figure,
    styled,
)
from spark_clustereval.reporting.metric_names import metric_name
from spark_clustereval.results.sweep import Sweep, is_named, parameter_of, shown_metrics
from spark_clustereval.results.sweep_ranking import Key, key_text


@styled
def curves(sweep: Sweep) -> Figure:
    """Draw a panel for each of a sweep's scores that has a better and a worse direction."""
    names = [name for name in shown_metrics(sweep) if METRICS[name].larger_is_better is not None]
    marks_elbow = "sse" in names and not is_named(sweep)
    rows = (len(names) + 1) // 2
    figure = new_figure(_title(sweep), _caption(sweep, marks_elbow), 1 + 2.3 * rows)
    spots = []
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, 2, place)
        marked = sweep.elbow if name == "sse" and marks_elbow else sweep.best(name)
        spots += _draw_panel(axes, sweep, name, marked)
        _label_keys(axes, sweep)
    figure.hotspots = spots
    return figure


def _title(sweep: Sweep) -> str:
    article = "a " if is_named(sweep) else ""
    choice = "none is recommended" if sweep.recommended is None else key_text(sweep.recommended)
    return f"Choosing {article}{parameter_of(sweep)}: {choice}"


def _caption(sweep: Sweep, marks_elbow: bool) -> str:
    parameter = literal(parameter_of(sweep))
    elbow = "the elbow, and " if marks_elbow else ""
    caption = f"A ring marks {elbow}each score's best {parameter}."
    if sweep.recommended is not None:
        caption += f" The dashed line is the recommended {parameter}."
    results = sweep.scores.values()
    if any("silhouette" in scores and scores.interval("silhouette") for scores in results):
        caption += "\nThe silhouette is sampled: the band is its 95% interval."
    return caption


def _draw_panel(axes: Any, sweep: Sweep, metric: str, marked: Key) -> list[Hotspot]:
    """Draw one metric against k with a ring at the k `marked`, and return the dots' tooltips."""
    ks = list(sweep.scores)
    results = list(sweep.scores.values())
    named = is_named(sweep)
    x = list(range(len(ks))) if named else ks
    values = np.array([scores[metric] for scores in results])
    values[~np.isfinite(values)] = np.nan
    axes.plot(x, values, "o" if named else "o-", color=BLUE, markersize=5 if named else 3)

    bounds = [
        scores.interval(metric) or (value, value)
        for scores, value in zip(results, values, strict=True)
    ]
    low, high = zip(*bounds, strict=True)
    if named:
        axes.vlines(x, low, high, color=BLUE, alpha=0.25, lw=8)
    else:
        axes.fill_between(x, low, high, color=BLUE, alpha=0.25, lw=0)
    if metric == "silhouette" and "silhouette_chance" in results[0]:
        chance = [scores["silhouette_chance"] for scores in results]
        axes.plot(x, chance, "_" if named else ":", color=GREY, label="chance")
        axes.legend(fontsize=8)
    if marked is not None:
        place = ks.index(marked)
        axes.scatter(x[place], values[place], 110, "none", edgecolors=RED, linewidths=2)
    if sweep.recommended is not None:
        axes.axvline(x[ks.index(sweep.recommended)], color=GREY, linestyle="--", zorder=0)

    hint = "higher is better" if METRICS[metric].larger_is_better else "lower is better"
    if metric == "sse" and (values > 0).all() and values.max() > 10 * values.min():
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(LogFormatter())
        axes.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=False))
        hint = "log scale"
    axes.set_title(f"{metric_name(metric)} ({hint})", loc="left", size=9)

    spots = []
    for k, position, value in zip(ks, x, values, strict=True):
        text = f"{parameter_of(sweep)} {key_text(k)}: {metric_name(metric)} {value:.4g}"
        spots.append(Hotspot(axes, [(position, value)], text))
    return spots


def _label_keys(axes: Any, sweep: Sweep) -> None:
    """Label the horizontal axis with the clusterings' names, or with their parameter."""
    ks = list(sweep.scores)
    if is_named(sweep):
        names = [literal(k, 14) for k in ks]
        axes.set_xticks(range(len(ks)), names, rotation=90 if len(ks) > 4 else 0)
        axes.margins(0.2)
    else:
        axes.set_xlabel(literal(parameter_of(sweep)))
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=all(k == int(k) for k in ks)))
