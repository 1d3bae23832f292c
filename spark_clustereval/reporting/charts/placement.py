"""Chooses where the sampled rows lie in a scatter plot: by features, components or islands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spark_clustereval.errors import InputError
from spark_clustereval.features.plot_sample import PlotSample, plot_sample, plotted_silhouettes
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.options import FeaturesCol, Projection
from spark_clustereval.reporting.charts.islands import (
    Islands,
    WholeTable,
    islands_of_rows,
    lay_out,
    share_set_apart,
)
from spark_clustereval.reporting.charts.projection import (
    coordinates_for_codes,
    principal_components,
    tsne,
)
from spark_clustereval.reporting.charts.style import literal
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import NAMED, Block

Dimensions = Sequence[int | str]
# Principal components distort less, so islands must set this much more of the dots apart.
_CLEARER_BY = 0.1


class Placement(NamedTuple):
    """Holds where each sampled row lies in a picture, and the names of the axes."""

    values: Array
    names: Sequence[str]
    by_tsne: bool = False
    islands: Islands | None = None
    # For a map of islands: the column that gave them, and the share of the variance that two
    # principal components would have kept.
    island_col: str = ""
    variance_kept: float = 0.0


@computed_once
def placed_rows(
    state: FeatureState,
    size: int,
    dimensions: Dimensions | None,
    components: int,
    projection: Projection | None,
) -> Placement:
    """Return where each of `size` sampled rows lies in a picture. Several charts share this.

    The axes are the features in `dimensions`, if given. Otherwise there are `components` axes:
    t-SNE's if `projection` is "tsne", the features themselves if they are exactly that many, or
    else their principal components. Without a `projection`, islands take the place of two
    components that keep under half of the variance and hide the clusters.
    """
    options = state.options
    sample = plot_sample(state, size)
    block = sample.block
    if block.coded:
        block = block._replace(points=coordinates_for_codes(block.points))
    if projection == "tsne":
        if dimensions is not None:
            raise InputError("Give either dimensions or projection='tsne'.")
        points = _as_measured(state, block).points
        return Placement(tsne(points, components, options.seed), [""] * components, True)
    if dimensions is not None or (not block.coded and block.points.shape[1] == components):
        assert options.features_col is not None
        chosen = dimensions or range(components)
        return Placement(*feature_values(sample, options.features_col, chosen))
    values, shares = principal_components(block.points, components)
    if projection is None and components == 2 and 0 < shares.sum() < 0.5:
        islands = _clearer_islands(state, size, block, values)
        if islands is not None:
            column = state.table.clustering.cluster_col
            return Placement(islands.places, ["", ""], False, islands, column, shares.sum())
    return Placement(
        values, [f"component {i + 1} ({share:.0%} of variance)" for i, share in enumerate(shares)]
    )


def _clearer_islands(
    state: FeatureState, size: int, block: Block, components: Array
) -> Islands | None:
    """Return a map of islands, or None if it would not show the clusters better than `components`.

    `block` holds the plotted rows, with coordinates whatever their distance is.
    """
    weights = plot_sample(state, size).weights
    island_of_row = islands_of_rows(block, weights)
    is_clustered = np.array([key[0] == NAMED for key in block.keys[0]])[block.codes[0]]
    is_mostly_pooled = 2 * weights[island_of_row >= 0].sum() < weights[is_clustered].sum()
    # Fractional weights leave no silhouettes, without which islands would hide all overlap.
    if island_of_row.max() < 1 or is_mostly_pooled or state.first_pass.fractional:
        return None
    needed = share_set_apart(components, island_of_row) + _CLEARER_BY
    if needed > 1:
        return None
    table = None
    if state.summary.moments and not block.coded:
        table = WholeTable(state.summary.moments[0], _as_measured(state, state.draws.sample.block))
    silhouettes = plotted_silhouettes(state, size)
    seed = state.options.seed
    islands = lay_out(_as_measured(state, block), island_of_row, silhouettes, table, seed)
    return islands if share_set_apart(islands.places, island_of_row) >= needed else None


def _as_measured(state: FeatureState, block: Block) -> Block:
    """Return the rows as the distance sees them, which for cosine is without their lengths."""
    return block.on_unit_sphere() if state.options.cosine else block


def feature_values(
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
