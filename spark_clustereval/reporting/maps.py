"""A report's maps of the rows, with a tooltip for each dot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.options import PLOTTED_ROWS, Projection
from spark_clustereval.reporting.cards import Cards
from spark_clustereval.reporting.plots import Plots
from spark_clustereval.reporting.wording import clipped

_TOOLTIP_BYTES = 110


def maps_of_rows(
    plots: Plots,
    features: FeatureState,
    projection: Projection | None,
    cards: Cards,
    rows: Sequence[str | None],
) -> list[Any]:
    """Draw a scatter plot coloured by cluster, and one by label if the input has labels.

    `rows` holds a tooltip for each dot of the first plot, or is empty.
    """
    colors = [None, *names_in(features.table.clustering.label_col)]
    figures: list[Any] = [
        plots.points(color_col=color_col, projection=projection) for color_col in colors
    ]
    codes = plot_sample(features, PLOTTED_ROWS).block.codes[0]
    by_cluster, *by_label = figures
    if rows:
        spots = []
        for code, spot in enumerate(by_cluster.hotspots):
            members = np.flatnonzero(codes == code).tolist()
            for point, member in zip(spot.points, members, strict=True):
                text = f"{spot.text}\n{_short(rows[member] or '')}".strip()
                spots.append(spot._replace(points=[point], text=text))
        by_cluster.hotspots = spots
    for figure in by_label:
        # Its groups are classes, which have no card.
        figure.hotspots = [spot._replace(cluster=None) for spot in figure.hotspots]
        figure.name_spots = [spot._replace(cluster=None) for spot in figure.name_spots]
    return figures


def _short(text: str) -> str:
    """Clip a tooltip to `_TOOLTIP_BYTES` of HTML, where a letter beyond ASCII takes about 8."""
    sizes = np.cumsum([1 if letter.isascii() else 8 for letter in text])
    return clipped(text, int((sizes <= _TOOLTIP_BYTES).sum()))
