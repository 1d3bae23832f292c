"""Pictures of a sample of the rows: where they lie, and their silhouettes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from spark_clustereval.errors import percent
from spark_clustereval.features.plot_sample import PlotSample
from spark_clustereval.inputs.columns import same_column
from spark_clustereval.options import FeaturesCol
from spark_clustereval.reporting.charts.island_charts import (
    draw_islands,
    frame_islands,
    how_to_read,
)
from spark_clustereval.reporting.charts.islands import MAX_ISLANDS, Islands
from spark_clustereval.reporting.charts.map_names import Label, medoid, write_names
from spark_clustereval.reporting.charts.placement import Dimensions, Placement, feature_values
from spark_clustereval.reporting.charts.sample_groups import (
    MAX_GROUPS,
    Group,
    caption_of,
    groups_of,
)
from spark_clustereval.reporting.charts.style import (
    BLUE,
    COLORS,
    GREY,
    MARKERS,
    RED,
    Hotspot,
    NotebookFigure,
    new_figure,
    styled,
)
from spark_clustereval.reporting.page import Names
from spark_clustereval.reporting.wording import fixed, plain_id
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import NAMED

_MAX_ON_THE_MAP = 200
# Between two bands, as a share of the rows. It leaves the thinnest band room for its name.
_GAP = 0.05


def _scatter(axes: Any, values: Array, groups: Sequence[Group], size: float) -> list[Any]:
    """Draw each group's rows as dots, and return Matplotlib's artist for each group."""
    marks = []
    for index, (name, rows, pooled, _) in enumerate(groups):
        color = COLORS[index % len(COLORS)]
        marker = MARKERS[index // len(COLORS) % len(MARKERS)]
        if pooled:
            color = GREY
            marker = "X" if name == "(none)" else "o"
        # Smaller groups lie on top.
        layer = 1 if pooled else 3 - rows.mean()
        look = {"color": color, "marker": marker, "zorder": layer, "alpha": 0.75, "linewidths": 0}
        marks.append(axes.scatter(*values[rows].T, s=size, rasterized=True, **look))
    return marks


def _legend(figure: Figure, marks: list[Any], groups: Sequence[Group], size: float) -> None:
    # The space keeps a name that begins with an underscore, which Matplotlib would skip.
    names = [f" {group.name}" for group in groups]
    figure.legend(
        marks, names, loc="outside right center", markerscale=(40 / size) ** 0.5, handletextpad=0
    )


@styled
def scatter(
    sample: PlotSample, by: str, placement: Placement, named: Names | None = None
) -> NotebookFigure:
    """Draw the sampled rows as dots at `placement`, with a colour for each cluster.

    `by` is the name of the column that gave the colours. `named` returns what to call each.
    """
    if placement.islands is not None:
        return _island_map(sample, by, placement, placement.islands, named)
    values = placement.values
    names = placement.names
    by_tsne = placement.by_tsne
    # Where a legend would leave most clusters grey, the clusters can carry their own names.
    can_carry_names = (by_tsne or named is not None) and len(names) == 2
    on_the_map = can_carry_names and MAX_GROUPS < len(sample.block.keys[0]) <= _MAX_ON_THE_MAP
    most = _MAX_ON_THE_MAP if on_the_map else MAX_GROUPS
    remark = caption_of(sample, "largest", most)
    if on_the_map:
        remark += " Names that would cover a larger cluster's are left out."
    if by_tsne:
        remark += "\nt-SNE keeps neighbours together. The islands' sizes and gaps mean little."
    elif on_the_map and names[0].startswith("component"):
        remark += "\nIf the clusters overlap here, projection='tsne' may set them apart."
    figure = new_figure(f"Rows by {by}", remark, 7 if on_the_map else 5.4)
    groups = groups_of(sample, most=most, names=named)
    axes = figure.add_subplot(projection="3d" if len(names) == 3 else None)
    size = _dot_size(sample)
    marks = _scatter(axes, values, groups, size)
    if on_the_map:
        labels = [
            Label(group.name, medoid(values[group.rows]), group.cluster)
            for group in _by_size(sample, groups)
        ]
        figure.name_spots = _name_spots(axes, write_names(axes, labels, 7), by, named)
    else:
        _legend(figure, marks, groups, size)
    axes.set(**{f"{axis}label": name for axis, name in zip("xyz", names, strict=False)})
    if by_tsne:
        axes.set_axis_off()
    if len(names) == 2:
        figure.hotspots = _hotspots(axes, sample, values, by, named, _layers(groups, marks))
    return figure


def _island_map(
    sample: PlotSample, by: str, placement: Placement, islands: Islands, named: Names | None
) -> NotebookFigure:
    """Draw a map of islands. They carry their names, unless another column gives the colours."""
    is_by_island = same_column(by, placement.island_col)
    figure = new_figure(f"Rows by {by}", "", 7.4 if is_by_island else 6.6)
    axes = figure.add_subplot()
    frame_islands(axes, islands)
    size = _dot_size(sample)
    if is_by_island:
        groups = groups_of(sample, most=MAX_ISLANDS, names=named)
        draw_islands(axes, islands, size)
        labels = [
            Label(
                group.name,
                islands.centres[islands.island_of_row[group.rows.argmax()]],
                group.cluster,
            )
            for group in _by_size(sample, groups)
        ]
        boxes = write_names(axes, labels, 9 if len(labels) <= MAX_GROUPS else 7)
        figure.name_spots = _name_spots(axes, boxes, by, named)
        written = len(boxes)
        remark = caption_of(sample, "largest", most=None)
        if written < len(labels):
            remark += f" {written} clusters are named, the largest first, where there is room."
        layers: dict[str | None, float] = {group.cluster: 2 for group in groups if not group.pooled}
    else:
        groups = groups_of(sample)
        marks = _scatter(axes, islands.places, groups, size)
        _legend(figure, marks, groups, size)
        remark = caption_of(sample, "largest")
        layers = _layers(groups, marks)
    figure.texts[1].set_text(f"{remark}\n{how_to_read(placement, islands, is_by_island)}")
    figure.hotspots = _hotspots(axes, sample, islands.places, by, named, layers)
    return figure


def _dot_size(sample: PlotSample) -> float:
    return 30 if sample.block.rows < 300 else 11


def _by_size(sample: PlotSample, groups: Sequence[Group]) -> list[Group]:
    """Return the groups that are single clusters, the largest first."""
    clusters = [group for group in groups if not group.pooled]
    return sorted(clusters, key=lambda group: -sample.weights[group.rows].sum())


def _layers(groups: Sequence[Group], marks: Sequence[Any]) -> dict[str | None, float]:
    return {group.cluster: mark.get_zorder() for group, mark in zip(groups, marks, strict=True)}


def _hotspots(
    axes: Any,
    sample: PlotSample,
    values: Array,
    by: str,
    named: Names | None,
    layers: Mapping[str | None, float],
) -> list[Hotspot]:
    """Return a hotspot for the dots of each of the sample's keys, in the order of the keys."""
    spots = []
    for code, key in enumerate(sample.block.keys[0]):
        id_ = key[1:] if key[0] == NAMED else None
        dots = values[sample.block.codes[0] == code]
        spots.append(Hotspot(axes, dots, _tooltip(by, id_, named), id_, layer=layers.get(id_, 1)))
    return spots


def _name_spots(
    axes: Any, boxes: Mapping[str | None, Array], by: str, named: Names | None
) -> list[Hotspot]:
    return [
        Hotspot(axes, corners, _tooltip(by, id_, named), id_, is_box=True)
        for id_, corners in boxes.items()
    ]


def _tooltip(by: str, cluster: str | None, named: Names | None) -> str:
    name = "(none)" if cluster is None else (named or plain_id)(cluster)[:120]
    return f"{by}: {name}"


@styled
def pair_grid(
    sample: PlotSample, by: str, features_col: FeaturesCol, dimensions: Dimensions | None
) -> Figure:
    """Draw a scatter plot for each pair of the chosen features, by default of the first four."""
    width = sample.block.points.shape[1]
    values, names = feature_values(sample, features_col, dimensions or range(max(2, min(4, width))))
    figure = new_figure(f"Rows by {by}", caption_of(sample, "largest"), 7)
    groups = groups_of(sample)
    side = len(names) - 1
    grid = figure.subplots(side, side, sharex="col", sharey="row", squeeze=False)
    for row, column in itertools.product(range(side), repeat=2):
        axes = grid[row, column]
        if column > row:
            axes.remove()
            continue
        marks = _scatter(axes, values[:, [column, row + 1]], groups, 6)
        axes.set(
            xlabel=names[column] if row == side - 1 else "",
            ylabel=names[row + 1] if column == 0 else "",
        )
    _legend(figure, marks, groups, 6)
    return figure


@styled
def silhouette_bands(
    sample: PlotSample, values: Array, distance: str, named: Names | None, is_estimated: bool
) -> Figure:
    """Draw a band for each cluster from `values`, the silhouettes of the sampled rows."""
    codes = sample.block.codes[0]
    weights = sample.weights
    mean = np.average(values, weights=weights)
    # Ranked by their means alone, the worst of many clusters would be those seen in one row.
    groups = groups_of(sample, np.bincount(codes, weights * (values - mean)), names=named)
    groups.sort(
        key=lambda group: (
            group.pooled,
            np.average(values[group.rows], weights=weights[group.rows]),
        )
    )
    remark = (
        caption_of(sample, "that lower the mean most")
        + "\nA band is a cluster's rows, best on top, and as high as its share. "
        "The worst comes first."
    )
    if is_estimated:
        remark += "\nEach row's value is estimated from the centroids and a sample of each cluster."
    figure = new_figure(f"Silhouettes ({distance})", remark, 4 + 0.16 * len(groups))
    axes = figure.add_subplot()
    steps = np.linspace(0, 1, 200)
    left = min(-0.1, values.min() - 0.02)
    top = 0.0
    names = []
    ticks = []
    spots = []
    for name, rows, pooled, cluster in groups:
        order = np.argsort(-values[rows])
        reached = np.cumsum(weights[rows][order])
        band = values[rows][order][np.searchsorted(reached / reached[-1], steps)]
        share = reached[-1] / weights.sum()
        heights = top + share * steps
        axes.fill_betweenx(heights, np.maximum(band, 0), color=GREY if pooled else BLUE, lw=0.3)
        axes.fill_betweenx(heights, np.minimum(band, 0), color=RED, lw=0)
        share_text = f"{share:.0%}" if share >= 0.01 else "<1%"
        names.append(f"{name} ({share_text})")
        ticks.append(top + share / 2)
        subject = name if cluster is None else f"Cluster “{(named or plain_id)(cluster)[:120]}”"
        text = (
            f"{subject}: {percent(share)} of the rows. Those drawn have a silhouette of "
            f"{fixed(np.average(values[rows], weights=weights[rows]), 2)}."
        )
        corners = [(left, top - _GAP / 2), (1, top + share + _GAP / 2)]
        spots.append(Hotspot(axes, corners, text, cluster, is_box=True))
        top += share + _GAP
    figure.hotspots = spots
    label = (
        f"mean of the rows shown {fixed(mean, 2)}" if sample.left_out else f"mean {fixed(mean, 2)}"
    )
    axes.axvline(mean, color="black", linestyle="--", linewidth=1, label=label)
    axes.set_yticks(ticks, names)
    axes.set(xlim=(left, 1), ylim=(top, -_GAP))
    axes.set(
        xlabel="silhouette (below 0: closer to another cluster)", ylabel="cluster (share of rows)"
    )
    figure.legend(loc="outside upper right")
    return figure
