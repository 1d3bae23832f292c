"""The elbow and the index curves."""

from __future__ import annotations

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
from spark_clustereval.results.sweep import Sweep, is_named, parameter_of, shown_metrics
from spark_clustereval.results.sweep_ranking import key_text


@styled
def curves(sweep: Sweep) -> Figure:
    ks = list(sweep.scores)
    results = list(sweep.scores.values())
    names = [name for name in shown_metrics(sweep) if METRICS[name].larger_is_better is not None]
    named = is_named(sweep)
    parameter = parameter_of(sweep)
    x = list(range(len(ks))) if named else ks
    found = sweep.recommended is not None
    title = f"Choosing {'a ' if named else ''}{parameter}: "
    title += key_text(sweep.recommended) if found else "none is recommended"
    bends = "sse" in names and not named
    elbow = "the elbow, and " if bends else ""
    remark = f"A ring marks {elbow}each score's best {literal(parameter)}."
    if found:
        remark += f" The dashed line is the recommended {literal(parameter)}."
    if any("silhouette" in each and each.interval("silhouette") for each in results):
        remark += "\nThe silhouette is sampled: the band is its 95% interval."
    figure = new_figure(title, remark, 1 + 2.3 * (rows := (len(names) + 1) // 2))
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, 2, place)
        values = np.array([each[name] for each in results])
        values[~np.isfinite(values)] = np.nan
        axes.plot(x, values, "o" if named else "o-", color=BLUE, markersize=5 if named else 3)
        bounds = [each.interval(name) or (v, v) for each, v in zip(results, values, strict=True)]
        texts = (
            f"{parameter} {key_text(k)}: {name} {value:.4g}"
            for k, value in zip(ks, values, strict=True)
        )
        spots = (
            Hotspot(axes, [(at, value)], text)
            for at, value, text in zip(x, values, texts, strict=True)
        )
        figure.hotspots = [*figure.hotspots, *spots]
        low, high = zip(*bounds, strict=True)
        if named:
            axes.vlines(x, low, high, color=BLUE, alpha=0.25, lw=8)
        else:
            axes.fill_between(x, low, high, color=BLUE, alpha=0.25, lw=0)
        if name == "silhouette" and "silhouette_chance" in results[0]:
            chance = [each["silhouette_chance"] for each in results]
            axes.plot(x, chance, "_" if named else ":", color=GREY, label="chance")
            axes.legend(fontsize=8)
        marked = sweep.elbow if name == "sse" and bends else sweep.best(name)
        if marked is not None:
            axes.scatter(
                x[ks.index(marked)],
                values[ks.index(marked)],
                110,
                "none",
                edgecolors=RED,
                linewidths=2,
            )
        if found:
            axes.axvline(x[ks.index(sweep.recommended)], color=GREY, linestyle="--", zorder=0)
        hint = "higher is better" if METRICS[name].larger_is_better else "lower is better"
        if name == "sse" and (values > 0).all():
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(LogFormatter())
            axes.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=False))
            hint = "log scale"
        axes.set_title(f"{name} ({hint})", loc="left", size=9)
        if named:
            axes.set_xticks(x, [literal(k, 14) for k in ks], rotation=90 if len(ks) > 4 else 0)
            axes.margins(0.2)
            continue
        axes.set_xlabel(literal(parameter))
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=all(k == int(k) for k in ks)))
    return figure
