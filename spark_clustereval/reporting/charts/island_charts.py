"""The dots of a map of islands, and the caption that says how to read it."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np

from spark_clustereval.errors import percent
from spark_clustereval.reporting.charts.islands import MAX_ISLANDS, SHAPE, Islands
from spark_clustereval.reporting.charts.placement import Placement
from spark_clustereval.reporting.charts.style import COLORS, GREY, literal
from spark_clustereval.worker.arrays import Array

_CAPTION_LETTERS = 130
# A name could not be read on black dots.
_COLORS = [color for color in COLORS if color != "#000000"]


def frame_islands(axes: Any, islands: Islands) -> None:
    """Hide the axes, which have no meaning, and set their limits so that islands look round."""
    low = islands.places.min(axis=0)
    high = islands.places.max(axis=0)
    half_sides = 0.52 * max((high - low) / [SHAPE, 1]) * np.array([SHAPE, 1])
    x_limits, y_limits = ((low + high) / 2)[:, None] + np.outer(half_sides, [-1, 1])
    axes.set(xlim=x_limits, ylim=y_limits)
    axes.set_axis_off()


def draw_islands(axes: Any, islands: Islands, size: float) -> None:
    """Draw the rows in their islands' colours, and hollow if they lie nearer to another cluster."""
    look = {"s": size, "rasterized": True, "alpha": 0.75}
    has_island = islands.island_of_row >= 0
    axes.scatter(*islands.places[~has_island].T, color=GREY, marker="X", linewidths=0, **look)
    colors = _colors(islands.centres)[islands.island_of_row]
    hollow = islands.is_nearer_to_another
    filled = has_island & ~hollow
    axes.scatter(*islands.places[filled].T, c=colors[filled], linewidths=0, **look)
    axes.scatter(
        *islands.places[hollow].T,
        edgecolors=colors[hollow],
        facecolors="none",
        linewidths=0.6,
        **look,
    )


def _colors(centres: Array) -> Array:
    """Give each island in turn the colour that is farthest from it, so that neighbours differ."""
    chosen = []
    # From each island to the nearest one of each colour.
    distances = np.full((len(centres), len(_COLORS)), np.inf)
    for island, centre in enumerate(centres):
        color = distances[island].argmax()
        chosen.append(_COLORS[color])
        from_here = np.linalg.norm(centres - centre, axis=1)
        distances[:, color] = np.minimum(distances[:, color], from_here)
    return np.array(chosen)


def how_to_read(placement: Placement, islands: Islands, is_by_island: bool) -> str:
    """Return the lines of a caption that say what places on the map mean, and what they do not."""
    sentences = [
        f"Two principal components keep only {percent(placement.variance_kept)} of the variance, "
        f"so each value of “{literal(placement.island_col)}” is drawn as an island, and near ones "
        "tend to be neighbours.",
        "Even meaningless clusters would look apart: gaps and long distances mean nothing, and an "
        "island's size follows its dots, not its spread.",
    ]
    if not is_by_island:
        sentences.append("An island of several colours is a cluster that mixes them.")
    elif islands.is_nearer_to_another.any():
        sentences.append(
            "Hollow dots show the overlap: those rows are on average nearer to another cluster, "
            "and lean towards the nearest other island."
        )
    else:
        sentences.append("No row shown is on average nearer to another cluster than to its own.")
    if (islands.island_of_row < 0).any():
        rows = "without a cluster"
        if len(islands.centres) == MAX_ISLANDS:
            rows = f"outside the {MAX_ISLANDS} largest clusters"
        marks = " (grey crosses)" if is_by_island else ""
        sentences.append(f"Rows {rows}{marks} lie around their nearest island, however far it is.")
        if is_by_island and islands.is_nearer_to_another.any():
            sentences.append("The cluster that a hollow dot is nearer to may be of those rows.")
    return textwrap.fill(" ".join(sentences), _CAPTION_LETTERS, break_long_words=False)
