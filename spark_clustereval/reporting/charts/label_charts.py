"""Pictures of clusters against classes, and of the clusters' sizes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from spark_clustereval.errors import percent
from spark_clustereval.labels.highlights import HeatCells
from spark_clustereval.reporting.charts.style import (
    BLUE,
    COLORS,
    RED,
    Hotspot,
    literal,
    new_figure,
    styled,
)
from spark_clustereval.reporting.page import Names
from spark_clustereval.reporting.wording import plain_id, shown
from spark_clustereval.worker.arrays import Array


def _matched_first(matched: Array, totals: Array) -> list[int]:
    """Return the positions in `matched`, and then every other position whose total is not 0."""
    others = [place for place in np.flatnonzero(totals).tolist() if place not in matched]
    return [*matched, *others]


@styled
def draw_heat_map(cells: HeatCells, left_out: str = "", name: Names = plain_id) -> Figure:
    """Draw the share of each class that each cluster holds, with matches on the diagonal.

    `left_out` is a sentence for the caption, and `name` returns what to call a cluster.
    """
    from scipy.optimize import linear_sum_assignment

    classes, ids, counts, by_loss = cells
    clusters = [*map(name, ids)]
    if by_loss:
        # Pooled, the other classes would only say that they are in the other clusters.
        counts = np.vstack([counts[:-1], np.zeros(counts.shape[1])])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    # The last row pools the other classes. The last two columns are other clusters, and none.
    matched_rows, matched_columns = linear_sum_assignment(shares[:-1, :-2], maximize=True)
    rows = _matched_first(matched_rows, counts.sum(axis=1))
    columns = _matched_first(matched_columns, counts.sum(axis=0))
    pooled = counts[-1].any() or counts[:, -2].any()
    remark = (
        "Matches lie on the diagonal. A row spread out is a split class; a column, a mixed cluster."
    )
    if by_loss:
        remark += "\nThese are the classes that lose most precision and recall."
    elif pooled:
        remark += "\nThe largest classes and their clusters are named, and the rest pooled."
    figure = new_figure(
        "Where each class went",
        f"{remark}\n{left_out}".strip(),
        2.4 + 0.22 * len(rows) + 0.05 * min(26, max(map(len, clusters), default=0)),
    )
    axes = figure.add_subplot()
    shares = shares[np.ix_(rows, columns)]
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for row, column in zip(*np.nonzero(shares >= 0.005), strict=True):
        share = shares[row, column]
        color = "white" if share > 0.55 else "black"
        axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", size=7, color=color)
    column_names = [*clusters, "all others", "(no cluster)"]
    row_names = [*classes, "all others"]
    names = [literal(column_names[column], 26) for column in columns]
    upright = max(map(len, names)) * len(names) < 70
    axes.set_xticks(range(len(columns)), names, rotation=0 if upright else 90)
    axes.set_yticks(range(len(rows)), [literal(row_names[row]) for row in rows])
    axes.set(xlabel="cluster", ylabel="class")
    class_names = [*(f"Class “{plain_id(label)}”" for label in classes), "All other classes"]
    places = [f"in cluster “{cluster}”" for cluster in clusters]
    places += ["in all other clusters", "in no cluster"]
    linked_clusters = [*ids, None, None]
    spots = []
    for y, row in enumerate(rows):
        for x, column in enumerate(columns):
            text = (
                f"{class_names[row]} has {_items(counts[row, column])} "
                f"{places[column]}: {percent(shares[y, x])} of the class."
            )
            corners = [(x - 0.5, y - 0.5), (x + 0.5, y + 0.5)]
            spots.append(Hotspot(axes, corners, text, linked_clusters[column], is_box=True))
    figure.hotspots = spots
    figure.colorbar(image, label="share of the class", format=PercentFormatter(1))
    return figure


@styled
def draw_class_dots(rows: Sequence[Any], classes: int) -> Figure:
    """Draw a dot for each of these rows of `per_class`, at its recall and its precision.

    `classes` is the number of all classes, of which the rows may be a sample.
    """
    table = np.array([(row.size, row.precision, row.recall, row.f1) for row in rows], dtype=float)
    size, precision, recall, f1 = table.reshape(-1, 4).T
    remark = f"All {classes:,} classes." if classes != 1 else "The only class."
    if len(rows) < classes:
        remark = f"A sample of {len(rows):,} of {classes:,} classes, drawn by size."
    figure = new_figure(
        "BCubed by class", f"{remark} Area shows size; those that lose most are named."
    )
    axes = figure.add_subplot()
    areas = 8 + (500 if len(rows) < 100 else 150) * size / size.max(initial=1e-300)
    axes.scatter(recall, precision, areas, BLUE, alpha=0.5, linewidths=0, rasterized=True)
    worst = [index for index in np.argsort(size * (f1 - 1))[:10] if f1[index] < 1]
    axes.scatter(recall[worst], precision[worst], areas[worst], "none", edgecolors=RED)
    figure.hotspots = _spots_of_classes(axes, rows)
    while worst:
        # Dots that lie close together share one line of names, in the order of the dots.
        x = recall[worst[0]]
        y = precision[worst[0]]
        near = [i for i in worst if abs(recall[i] - x) < 0.08 and abs(precision[i] - y) < 0.04]
        worst = [index for index in worst if index not in near]
        near.sort(key=recall.__getitem__)
        if x > 0.6:
            side = "right"
            end = near[0]
            gap = -1
        else:
            side = "left"
            end = near[-1]
            gap = 1
        axes.annotate(
            literal(", ".join(plain_id(rows[index].label) for index in near), 40),
            (recall[end], precision[end]),
            (gap * (2 + areas[end] ** 0.5 / 2), 0),
            textcoords="offset points",
            bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
            ha=side,
            va="center",
        )
    axes.set(xlim=(0, 1.05), ylim=(0, 1.05))
    axes.set(
        xlabel="recall (low: the class is split)",
        ylabel="precision (low: mixed with other classes)",
    )
    return figure


def _spots_of_classes(axes: Any, rows: Sequence[Any]) -> list[Hotspot]:
    """Return a hotspot for each place that has a dot. It names the largest class there."""
    by_place = defaultdict(list)
    for row in rows:
        by_place[round(row.recall, 9), round(row.precision, 9)].append(row)
    spots = []
    for place, classes in by_place.items():
        row = max(classes, key=lambda row: row.size)
        text = (
            f"Class “{plain_id(row.label)[:60]}”: {_items(row.size)}, precision "
            f"{row.precision:.2f}, recall {row.recall:.2f}."
        )
        if len(classes) > 1:
            text += f" This dot stands for {len(classes):,} classes."
        spots.append(Hotspot(axes, [place], text, row.main_cluster))
    return spots


def _items(weight: float) -> str:
    """Return a number of items with its noun. With weights, it need not be whole."""
    return f"{shown(float(weight))} {'item' if weight == 1 else 'items'}"


@styled
def draw_size_bins(bins: Sequence[Any]) -> Figure:
    """Draw the share of the clusters and of the items at each cluster size.

    A bin holds an exponent n, and the clusters and the items of sizes from 2**n to below 2**(n+1).
    """
    octaves, clusters, items = np.array(bins, dtype=float).reshape(-1, 3).T
    remark = f"All {clusters.sum():,.0f} clusters." if clusters.sum() != 1 else "The only cluster."
    remark += " Rows without a cluster are not counted."
    figure = new_figure("Cluster sizes", remark, 3.6)
    axes = figure.add_subplot()
    axes.bar(
        octaves - 0.2, clusters / clusters.sum(), 0.4, color=BLUE, label="share of the clusters"
    )
    axes.bar(octaves + 0.2, items / items.sum(), 0.4, color=COLORS[1], label="share of the items")
    ticks = range(int(min(octaves, default=0)), int(max(octaves, default=0)) + 1)
    names = [f"{2**n:,}–{2 ** (n + 1) - 1:,}" if n else "1" for n in ticks]
    crowded = len(names) > 6
    rotation = 35 if crowded else 0
    axes.set_xticks(ticks, names, rotation=rotation, ha="right" if crowded else "center")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel("items in the cluster")
    figure.hotspots = [
        Hotspot(
            axes,
            [(n - 0.5, 0), (n + 0.5, axes.get_ylim()[1])],
            f"Clusters of size {names[ticks.index(int(n))]}: {count:,.0f}, with {_items(mass)}.",
            is_box=True,
        )
        for n, count, mass in zip(octaves, clusters, items, strict=True)
    ]
    figure.legend(loc="outside upper right", ncols=2)
    return figure


@styled
def draw_shares(title: str, what: str, names: Sequence[str], shares: Mapping[str, Array]) -> Figure:
    """Draw a bar chart of shares of the items, with one series for each entry of `shares`.

    `names` label the places on the horizontal axis, and `what` is the title of that axis.
    """
    figure = new_figure(title, "All items.", 3.6)
    axes = figure.add_subplot()
    width = 0.8 / len(shares)
    x = np.arange(len(names))
    for index, (label, values) in enumerate(shares.items()):
        axes.bar(
            x - 0.4 + index * width, values, width, align="edge", color=COLORS[index], label=label
        )
    _, top = axes.get_ylim()
    spots = []
    for place, name in enumerate(names):
        text = ", ".join(f"{label}: {percent(values[place])}" for label, values in shares.items())
        corners = [(place - 0.5, 0), (place + 0.5, top)]
        spots.append(Hotspot(axes, corners, f"{name}. {text}", is_box=True))
    figure.hotspots = spots
    axes.set_xticks(x, names)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel=what, ylabel="share of the items")
    if len(shares) > 1:
        figure.legend(loc="outside upper right", ncols=2)
    return figure
