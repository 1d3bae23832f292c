"""Pictures of a sample of the rows: where they lie, and their silhouettes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from spark_clustereval.errors import InputError
from spark_clustereval.frames.features import FeaturesCol
from spark_clustereval.intrinsic.shown import Shown
from spark_clustereval.kernels.arrays import Array
from spark_clustereval.kernels.blocks import NAMED
from spark_clustereval.kernels.projection import principal_components
from spark_clustereval.reporting.style import (
    BLUE,
    COLORS,
    GREY,
    MARKERS,
    RED,
    literal,
    natural,
    new_figure,
    styled,
)

MAX_GROUPS = len(COLORS) * len(MARKERS)
Dimensions = Sequence[int | str]


class Group(NamedTuple):
    name: str
    rows: Array
    pooled: bool


def _groups(shown: Shown, merit: Array | None = None) -> list[Group]:
    """The largest clusters, or those of least merit; then the rest, and rows without a cluster."""
    keys, codes = shown.block.keys[0], shown.block.codes[0]
    merit = -np.bincount(codes, shown.weights) if merit is None else merit
    named = [code for code in np.argsort(merit, kind="stable") if keys[code][0] == NAMED]
    own = sorted(named[:MAX_GROUPS], key=lambda code: natural(keys[code]))
    groups = [Group(literal(keys[code][1:]), codes == code, False) for code in own]
    groups.append(Group("all others", np.isin(codes, named[MAX_GROUPS:]), True))
    groups.append(Group("(none)", ~np.isin(codes, named), True))
    return [group for group in groups if group.rows.any()]


def _remark(shown: Shown, chosen: str, left_out: str = "") -> str:
    rows, total = shown.block.rows, shown.survey.rows
    remark = f"All {total:,} rows."
    if rows < total:
        remark = f"A sample of {rows:,} of {total:,} rows"
        remark += ", with more of each small group." if shown.survey.moments else "."
    many = sum(key[0] == NAMED for key in shown.block.keys[0]) > MAX_GROUPS
    remark += f" The {MAX_GROUPS} {chosen} are named; the rest, pooled." * many
    return f"{remark}\n{left_out}".strip()


def _columns(
    shown: Shown, features_col: FeaturesCol, dimensions: Dimensions
) -> tuple[Array, list[str]]:
    points = shown.block.points
    names, width = [] if isinstance(features_col, str) else list(features_col), points.shape[1]
    chosen: list[Any] = [names.index(d) if d in names else d for d in dimensions]
    if not all(isinstance(d, int | np.integer) and 0 <= d < width for d in chosen):
        raise InputError(
            f"dimensions must be positions from 0 to {width - 1}, or names in features_col; "
            f"got {list(dimensions)!r}."
        )
    values = points[:, chosen].toarray() if shown.block.sparse else points[:, chosen]
    return values, [literal(names[d] if names else f"{features_col}[{d}]") for d in chosen]


def _scatter(axes: Any, values: Array, groups: Sequence[Group], size: float) -> list[Any]:
    marks = []
    for index, (name, rows, pooled) in enumerate(groups):
        color, marker = COLORS[index % len(COLORS)], MARKERS[index // len(COLORS) % len(MARKERS)]
        if pooled:
            color, marker = GREY, "X" if name == "(none)" else "o"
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
    shown: Shown,
    by: str,
    features_col: FeaturesCol,
    dimensions: Dimensions | None,
    components: int,
    left_out: str = "",
) -> Figure:
    width = shown.block.points.shape[1]
    if dimensions is None and width != components:
        values, shares = principal_components(shown.block.points, components)
        names = [f"component {i + 1} ({share:.0%} of variance)" for i, share in enumerate(shares)]
    else:
        values, names = _columns(shown, features_col, dimensions or range(width))
    figure = new_figure(f"Rows by {by}", _remark(shown, "largest", left_out), 5.4)
    groups = _groups(shown)
    axes = figure.add_subplot(projection="3d" if len(names) == 3 else None)
    size = 30 if shown.block.rows < 300 else 11
    _legend(figure, _scatter(axes, values, groups, size), groups, size)
    axes.set(**{f"{axis}label": name for axis, name in zip("xyz", names, strict=False)})
    return figure


@styled
def pair_grid(
    shown: Shown, by: str, features_col: FeaturesCol, dimensions: Dimensions | None
) -> Figure:
    width = shown.block.points.shape[1]
    values, names = _columns(shown, features_col, dimensions or range(max(2, min(4, width))))
    figure, groups = new_figure(f"Rows by {by}", _remark(shown, "largest"), 7), _groups(shown)
    side = len(names) - 1
    grid = figure.subplots(side, side, sharex="col", sharey="row", squeeze=False)
    for row, column in itertools.product(range(side), repeat=2):
        axes = grid[row, column]
        if column > row:
            axes.remove()
            continue
        marks = _scatter(axes, values[:, [column, row + 1]], groups, 6)
        axes.set(xlabel=names[column] * (row == side - 1), ylabel=names[row + 1] * (column == 0))
    _legend(figure, marks, groups, 6)
    return figure


@styled
def silhouette_bands(shown: Shown, values: Array, distance: str, left_out: str = "") -> Figure:
    codes, weights = shown.block.codes[0], shown.weights
    mean = np.average(values, weights=weights)
    # Ranked by their means alone, the worst of many clusters would be those seen in one row.
    groups = _groups(shown, np.bincount(codes, weights * (values - mean)))
    groups.sort(key=lambda g: (g.pooled, np.average(values[g.rows], weights=weights[g.rows])))
    remark = (
        _remark(shown, "that lower the mean most", left_out)
        + "\nEach band is a cluster's rows, best on top; the worst cluster comes first."
    )
    figure = new_figure(f"Silhouettes ({distance})", remark, 2 + 0.24 * len(groups))
    axes, steps = figure.add_subplot(), np.linspace(0, 1, 200)
    names = []
    for index, (name, rows, pooled) in enumerate(groups):
        order = np.argsort(-values[rows])
        reached = np.cumsum(weights[rows][order])
        band = values[rows][order][np.searchsorted(reached / reached[-1], steps)]
        heights = index - 0.42 + 0.84 * steps
        axes.fill_betweenx(heights, np.maximum(band, 0), color=GREY if pooled else BLUE, lw=0)
        axes.fill_betweenx(heights, np.minimum(band, 0), color=RED, lw=0)
        share = reached[-1] / weights.sum()
        names.append(f"{name} ({f'{share:.0%}' if share >= 0.01 else '<1%'})")
    axes.axvline(mean, color="black", linestyle="--", linewidth=1, label=f"mean {mean:.2f}")
    axes.set_yticks(range(len(groups)), names)
    axes.set(xlim=(min(-0.1, values.min() - 0.02), 1), ylim=(len(groups) - 0.4, -0.6))
    axes.set(
        xlabel="silhouette (below 0: closer to another cluster)", ylabel="cluster (share of rows)"
    )
    figure.legend(loc="outside upper right")
    return figure
