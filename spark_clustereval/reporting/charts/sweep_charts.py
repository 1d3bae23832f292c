"""The elbow and the index curves."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from spark_clustereval.registry import METRICS
from spark_clustereval.reporting.charts.style import BLUE, GREY, RED, new_figure, styled
from spark_clustereval.results.sweep import INDICES, Sweep


@styled
def curves(sweep: Sweep) -> Figure:
    ks, results = list(sweep.scores), list(sweep.scores.values())
    names = [n for n in ("sse", *INDICES, "bcubed_f1", "adjusted_rand") if n in results[0]]
    found = sweep.recommended is not None
    title = f"Choosing k: {sweep.recommended:g}" if found else "Choosing k: none is recommended"
    remark = "A ring marks the elbow, and each score's best k."
    remark += " The dashed line is the recommended k." * found
    if any(each.interval("silhouette") for each in results):
        remark += "\nThe silhouette is sampled: the band is its 95% interval."
    figure = new_figure(title, remark, 1 + 1.15 * len(names))
    for axes, name in zip(figure.subplots(len(names) // 2, 2).flat, names, strict=True):
        values = np.array([each[name] for each in results])
        values[~np.isfinite(values)] = np.nan
        axes.plot(ks, values, "o-", color=BLUE, markersize=3)
        bounds = [each.interval(name) or (v, v) for each, v in zip(results, values, strict=True)]
        axes.fill_between(ks, *zip(*bounds, strict=True), color=BLUE, alpha=0.25, lw=0)
        marked = sweep.elbow if name == "sse" else sweep.best(name)
        if marked is not None:
            axes.scatter(
                marked, values[ks.index(marked)], 110, "none", edgecolors=RED, linewidths=2
            )
        if found:
            axes.axvline(sweep.recommended, color=GREY, linestyle="--", zorder=0)
        hint = "higher is better" if METRICS[name].larger_is_better else "lower is better"
        if name == "sse" and (values > 0).all():
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(LogFormatter())
            axes.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=False))
            hint = "log scale"
        axes.set_title(f"{name} ({hint})", loc="left", size=9)
        axes.set_xlabel("k")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=all(k == int(k) for k in ks)))
    return figure
