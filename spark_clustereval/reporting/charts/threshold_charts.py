"""The scores and the largest cluster against the threshold."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from spark_clustereval.reporting.charts.style import COLORS, GREY, Hotspot, new_figure, styled
from spark_clustereval.reporting.page import heading_of
from spark_clustereval.reporting.threshold_advice import plain_threshold
from spark_clustereval.results.scores import bounds_of
from spark_clustereval.results.threshold_curve import ThresholdCurve, curve_cells


@styled
def draw_curve(curve: ThresholdCurve) -> Figure:
    thresholds = np.array(list(curve.scores))
    results = list(curve.scores.values())
    best = curve.best() if curve.main_metric else None
    kind = str(curve.main_metric).removesuffix("_f1")
    bound = "at least" if curve.higher_is_closer else "at most"
    remark = f"A pair links if its score is {bound} the threshold."
    if best is not None:
        remark += " The dashed line has the best F1."
    chosen = curve.choice and curve.choice.threshold
    if chosen is not None:
        remark += " The solid one is the choice."
    # A matcher's scores crowd, most often against 1, where an even axis would show nothing.
    finite = np.isfinite(thresholds)
    quartiles = np.quantile(thresholds[finite] if finite.any() else 0, np.linspace(0, 1, 5))
    crowded = finite.sum() > 4 and np.diff(quartiles).min() < 0.03 * np.ptp(quartiles)
    x = np.arange(len(thresholds)) if crowded else np.where(finite, thresholds, np.nan)
    if best is not None and curve.scores[best].interval(f"{kind}_f1"):
        remark += "\nThe bands are 95% intervals."
    if crowded:
        remark += (
            "\nThe scores crowd together, so the thresholds stand at even steps, in their order."
        )
    figure = new_figure("Choosing a threshold", remark, 6)
    top, bottom = figure.subplots(2, sharex=True)
    if best is None:
        lines = {"n_clusters": "clusters"}
        axis_name = "clusters"
    else:
        lines = {f"{kind}_precision": "precision", f"{kind}_recall": "recall", f"{kind}_f1": "F1"}
        axis_name = "BCubed" if kind == "bcubed" else "judged pairs"
    for (name, label), color in zip(lines.items(), COLORS, strict=False):
        values = [scores[name] for scores in results]
        top.plot(x, values, ".-", color=color, label=label, markersize=4)
        low, high = zip(*(bounds_of(scores, name) for scores in results), strict=True)
        top.fill_between(x, low, high, color=color, alpha=0.2, lw=0)
    top.set_ylabel(axis_name)
    largest = [scores["largest_cluster_size"] for scores in results]
    bottom.plot(x, largest, ".-", color=COLORS[5], markersize=4)
    bottom.set(yscale="log", ylabel="items in the largest cluster", xlabel="threshold")
    bottom.yaxis.set_major_formatter(FuncFormatter(lambda size, _: f"{size:,.0f}"))
    header, *cells = curve_cells(curve, list(curve.scores))
    header = list(map(heading_of, header))
    texts = [", ".join(map(" ".join, zip(header, row, strict=True))) for row in cells]
    figure.hotspots = [
        Hotspot(axes, [point], text)
        for axes in (top, bottom)
        for line in axes.lines
        for point, text in zip(np.asarray(line.get_xydata()), texts, strict=True)
    ]
    if crowded:
        ticks = np.unique(np.linspace(0, len(x) - 1, 11).round().astype(int))
        labels = [plain_threshold(curve, threshold) for threshold in thresholds[ticks]]
        bottom.set_xticks(ticks, labels, rotation=35, ha="right")
    if best is not None:
        top.legend()
        for axes in (top, bottom):
            axes.axvline(x[list(thresholds).index(best)], color=GREY, linestyle="--", zorder=0)
            if chosen is not None:
                axes.axvline(x[list(thresholds).index(chosen)], color="black", zorder=0)
    return figure
