"""Pictures of a sample of the rows: where they lie, and their silhouettes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from spark_clustereval.errors import InputError, percent
from spark_clustereval.features.plot_sample import PlotSample
from spark_clustereval.options import FeaturesCol, SilhouetteOptions
from spark_clustereval.reporting.charts.projection import (
    coordinates_for_codes,
    principal_components,
    tsne,
)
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
    literal,
    new_figure,
    styled,
)
from spark_clustereval.reporting.page import Names
from spark_clustereval.reporting.wording import fixed, plain_id
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import NAMED

_MAX_ON_THE_MAP = 200
# The width of a letter and the height of a line on a map, as shares of its axes.
_LETTER = 0.008
_LINE = 0.024
# Between two bands, as a share of the rows. It leaves the thinnest band room for its name.
_GAP = 0.05
Dimensions = Sequence[int | str]


def _columns(
    sample: PlotSample, features_col: FeaturesCol, dimensions: Dimensions
) -> tuple[Array, list[str]]:
    """Return the sampled rows' values in the chosen features, and a name for each feature."""
    if sample.block.coded:
        raise InputError(
            "Under this distance, single features have no axes. Use the plot points without "
            "dimensions, or give numeric features and another distance."
        )
    points = sample.block.points
    names = [] if isinstance(features_col, str) else list(features_col)
    width = points.shape[1]
    chosen: list[Any] = [
        names.index(dimension) if dimension in names else dimension for dimension in dimensions
    ]
    if not all(
        isinstance(dimension, int | np.integer) and 0 <= dimension < width for dimension in chosen
    ):
        raise InputError(
            f"dimensions must be positions from 0 to {width - 1}, or names in features_col; "
            f"got {list(dimensions)!r}."
        )
    values = points[:, chosen].toarray() if sample.block.sparse else points[:, chosen]
    return values, [
        literal(names[dimension] if names else f"{features_col}[{dimension}]")
        for dimension in chosen
    ]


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


class Placement(NamedTuple):
    """Holds where each sampled row lies in a picture, and the names of the axes."""

    values: Array
    names: Sequence[str]
    by_tsne: bool = False


def place_rows(
    sample: PlotSample,
    options: SilhouetteOptions,
    dimensions: Dimensions | None,
    components: int,
    projection: str,
) -> Placement:
    """Return the coordinates of the sampled rows in a scatter plot, and the names of its axes.

    The axes are the features in `dimensions`, if given. Otherwise there are `components` axes:
    t-SNE's if `projection` is "tsne", the features themselves if they are exactly that many, or
    else their principal components.
    """
    block = sample.block
    if block.coded:
        block = block._replace(points=coordinates_for_codes(block.points))
    if projection == "tsne":
        if dimensions is not None:
            raise InputError("Give either dimensions or projection='tsne'.")
        points = (block.on_unit_sphere() if options.cosine else block).points
        return Placement(tsne(points, components, options.seed), [""] * components, True)
    if dimensions is None and (block.coded or block.points.shape[1] != components):
        values, shares = principal_components(block.points, components)
        return Placement(
            values,
            [f"component {i + 1} ({share:.0%} of variance)" for i, share in enumerate(shares)],
        )
    assert options.features_col is not None
    return Placement(*_columns(sample, options.features_col, dimensions or range(components)))


@styled
def scatter(
    sample: PlotSample, by: str, placement: Placement, named: Names | None = None
) -> NotebookFigure:
    """Draw the sampled rows as dots at `placement`, with a colour for each cluster.

    `by` is the name of the column that gave the clusters. `named` returns what to call each.
    """
    values, names, by_tsne = placement
    keys = sample.block.keys[0]
    codes = sample.block.codes[0]
    # Where a legend would leave most clusters grey, the clusters can carry their own names.
    can_carry_names = (by_tsne or named is not None) and len(names) == 2
    on_the_map = can_carry_names and MAX_GROUPS < len(keys) <= _MAX_ON_THE_MAP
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
    size = 30 if sample.block.rows < 300 else 11
    marks = _scatter(axes, values, groups, size)
    if on_the_map:
        _write_names(axes, values, sample.weights, groups)
    else:
        _legend(figure, marks, groups, size)
    axes.set(**{f"{axis}label": name for axis, name in zip("xyz", names, strict=False)})
    if by_tsne:
        axes.set_axis_off()
    if len(names) == 2:
        layers = {
            group.cluster: mark.get_zorder() for group, mark in zip(groups, marks, strict=True)
        }
        figure.hotspots = []
        for code, key in enumerate(keys):
            id_ = key[1:] if key[0] == NAMED else None
            name = "(none)" if id_ is None else (named or plain_id)(id_)[:120]
            text = f"{by}: {name}"
            figure.hotspots.append(
                Hotspot(axes, values[codes == code], text, id_, layer=layers.get(id_, 1))
            )
    return figure


def _write_names(axes: Any, values: Array, weights: Array, groups: Sequence[Group]) -> None:
    """Write each name on its cluster, the largest first, unless another is in the way."""
    low = values.min(axis=0)
    span = np.maximum(np.ptp(values, axis=0), 1e-300)
    box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}
    # The centre's x and y and the half width of each name that has been written.
    taken = np.empty((0, 3))
    clusters = [group for group in groups if not group.pooled]
    for group in sorted(clusters, key=lambda group: -weights[group.rows].sum()):
        # As shares of the axes. A name slides inwards, so that all of it is on the map.
        x, y = (_medoid(values[group.rows]) - low) / span
        half_width = _LETTER * (len(group.name) + 1) / 2
        x = min(max(x, half_width - 0.04), 1.04 - half_width)
        beside = taken[abs(taken[:, 0] - x) < taken[:, 2] + half_width]
        free_steps = [
            step for step in (0, _LINE, -_LINE) if (abs(beside[:, 1] - y - step) >= _LINE).all()
        ]
        if not free_steps:
            continue
        y += free_steps[0]
        taken = np.vstack([taken, [x, y, half_width]])
        position = low + span * [x, y]
        text = axes.text(
            *position, group.name, ha="center", va="center", size=7, bbox=box, zorder=4
        )
        text.set_in_layout(False)


def _medoid(values: Array) -> Array:
    """Return the point, among the first 300, whose summed distance to those is the least.

    Unlike a mean, it lies among the points even if they form several clumps.
    """
    some = values[:300]
    return some[np.linalg.norm(some[:, None] - some, axis=2).sum(axis=1).argmin()]


@styled
def pair_grid(
    sample: PlotSample, by: str, features_col: FeaturesCol, dimensions: Dimensions | None
) -> Figure:
    """Draw a scatter plot for each pair of the chosen features, by default of the first four."""
    width = sample.block.points.shape[1]
    values, names = _columns(sample, features_col, dimensions or range(max(2, min(4, width))))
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
