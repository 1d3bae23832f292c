"""Writes the clusters' names on a map, so that none covers another."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spark_clustereval.worker.arrays import Array

# The width of a letter and the height of a line on a map, as shares of its axes, for each point of
# the font's size.
_LETTER = 0.00118
_LINE = 0.0032
_LETTERS_A_LINE = 18
# More names than this would hide the dots, and cost more time than the rest of the map.
_MAX_NAMES = 100
_BOX = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}


class Label(NamedTuple):
    """Holds a cluster's name, escaped for Matplotlib, and the place that the name belongs to."""

    name: str
    place: Array
    cluster: str | None


def write_names(axes: Any, labels: Sequence[Label], size: float) -> dict[str | None, Array]:
    """Write each name unless an earlier one is in its way.

    Return the two corners of each written name by its cluster, in the coordinates of the data.
    """
    boxes = {}
    low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
    # The centre and the half sides of each name that has been written, as shares of the axes.
    centres = np.empty((0, 2))
    halves = np.empty((0, 2))
    for name, place, cluster in labels:
        lines = _lines(name)
        half = size * np.array([_LETTER * (max(map(_width, lines)) + 1), _LINE * len(lines)]) / 2
        for step in (0, 0.5, -0.5, 1, -1):
            # A name slides inwards, so that all of it is on the map.
            moved = (place - low) / (high - low) + [0, step * size * _LINE]
            centre = np.clip(moved, half, 1 - half)
            if (abs(centres - centre) >= halves + half).any(axis=1).all():
                break
        else:
            continue
        centres = np.vstack([centres, centre])
        halves = np.vstack([halves, half])
        x, y = low + (high - low) * centre
        text = axes.text(
            x, y, "\n".join(lines), ha="center", va="center", size=size, bbox=_BOX, zorder=4
        )
        text.set_in_layout(False)
        boxes[cluster] = low + (high - low) * np.array([centre - half, centre + half])
        if len(centres) == _MAX_NAMES:
            break
    return boxes


def _lines(name: str) -> list[str]:
    # The first letters of a clipped word would take a line and say nothing.
    name = re.sub(r", \w{0,5}…$", ",…", name)
    # A break within a word could part a dollar sign from the backslash that escapes it.
    return textwrap.wrap(name, _LETTERS_A_LINE, break_long_words=False) or [name]


def _width(line: str) -> float:
    """Return about how many ordinary letters the line is wide."""
    width = 0.0
    for letter in line:
        if unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw@%…":
            width += 1.65
        elif letter.isupper():
            width += 1.2
        elif letter in " ,.·ijlft":
            width += 0.6
        else:
            width += 1
    return width


def medoid(values: Array) -> Array:
    """Return the point, among the first 300, whose summed distance to those is the least.

    Unlike a mean, it lies among the points even if they form several clumps.
    """
    some = values[:300]
    return some[np.linalg.norm(some[:, None] - some, axis=2).sum(axis=1).argmin()]
