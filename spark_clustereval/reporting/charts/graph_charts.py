"""One cluster's records, and the scored pairs between them."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from spark_clustereval.pairs.suspects import ClusterLinks
from spark_clustereval.reporting.charts.cuts import weakest_side
from spark_clustereval.reporting.charts.style import BLUE, Hotspot, literal, new_figure, styled
from spark_clustereval.results.curve_notes import score_text
from spark_clustereval.worker.arrays import Array

# With more pairs than this, only the closest red link has its score written beside it.
_LABELLED_PAIRS = 15
RED = "#C00000"


@styled
def draw_cluster_graph(cluster: ClusterLinks) -> Figure:
    """Draw a cluster's records as numbered dots beside their list, and its pairs as lines."""
    count = len(cluster.records)
    pairs = cluster.pairs
    remark = "A line is a scored pair. The more alike the two, the shorter and darker it is."
    links = [(one, other, near) for one, other, near, _ in pairs if near >= cluster.cutoff]
    # Records that are not drawn may tie any two parts together.
    side = weakest_side(count, links) if cluster.size == count else None
    is_cut = [
        side is not None and closeness >= cluster.cutoff and side[one] != side[other]
        for one, other, closeness, _ in pairs
    ]
    if len(links) < len(pairs):
        remark += " A dotted one does not link."
    if cluster.size > count:
        remark += f"\nThese are the first {count} of its {cluster.size:,} records."
    elif count > 1:
        remark += f"\n{_what_to_cut(sum(is_cut))}"
    figure = new_figure(f"Cluster {cluster.name}", remark, max(3.4, 1.4 + 0.17 * count))
    axes, listing = figure.subplots(1, 2, width_ratios=[4, 5])
    scores = np.nan_to_num([pair[2] for pair in pairs], posinf=1e100, neginf=-1e100)
    strengths = np.ones(len(pairs))
    if len(set(scores)) > 1:
        strengths = (scores - scores.min()) / (scores.max() - scores.min())
    points = _layout(count, pairs, strengths)
    cut = [place for place in range(len(pairs)) if is_cut[place]]
    closest_cut = max(cut, key=lambda place: pairs[place][2], default=None)
    for place, (one, other, closeness, score) in enumerate(pairs):
        color = BLUE
        alpha = 0.2 + 0.7 * float(strengths[place])
        if is_cut[place]:
            color = RED
            alpha = 1
        style = "-" if closeness >= cluster.cutoff else ":"
        axes.plot(*points[[one, other]].T, style, color=color, alpha=alpha, lw=1.5, zorder=1)
        if place == closest_cut or len(pairs) <= _LABELLED_PAIRS:
            middle = 0.58 * points[one] + 0.42 * points[other]
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.8}
            axes.text(
                *middle,
                score_text(score, 3),
                size=7,
                ha="center",
                va="center",
                bbox=backing,
                zorder=2,
            )
    fills = "white" if side is None else np.where(side, "#D9D9D9", "white").tolist()
    axes.scatter(*points.T, 190, fills, edgecolors="black", zorder=3)
    texts = [" | ".join(value or "" for value in record) for record in cluster.records]
    for place, (point, text) in enumerate(zip(points, texts, strict=True)):
        axes.text(*point, str(place + 1), size=7, ha="center", va="center", zorder=4)
        listing.text(0, place, f"{place + 1}.  {literal(text, 66)}", size=8, va="center")
    figure.hotspots = [
        Hotspot(axes, [point], text) for point, text in zip(points, texts, strict=True)
    ]
    axes.margins(0.1)
    listing.set_ylim(max(count, 10) - 0.5, -0.5)
    for panel in (axes, listing):
        panel.set_axis_off()
    return figure


def _what_to_cut(links: int) -> str:
    """Say what the red links are, of which there are so many."""
    if not links:
        return "The links alone do not hold these records together."
    cut = "the red link" if links == 1 else f"all {links} red links"
    return f"To part the cluster where it is weakest, into grey and white, cut {cut}."


def _layout(count: int, pairs: list[tuple[int, int, float, float]], strengths: Array) -> Array:
    """Place the records at distances like their shortest paths, by stress majorisation."""
    from scipy.sparse.csgraph import shortest_path

    lengths = np.zeros((count, count))
    for (one, other, *_), strength in zip(pairs, strengths, strict=True):
        lengths[one, other] = 3 - 2 * strength
    wanted = shortest_path(lengths, directed=False)
    wanted[np.isinf(wanted)] = wanted[np.isfinite(wanted)].max() + 2
    angles = np.arange(count) * 2 * np.pi / count
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * wanted.max()
    for _ in range(200):
        gaps = points[:, None] - points
        ratios = wanted / np.maximum(np.linalg.norm(gaps, axis=2), 1e-9)
        points = (ratios[:, :, None] * gaps).sum(axis=1) / count
    return points
