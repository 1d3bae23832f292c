"""The options of the plots that draw a sample of the rows."""

from collections.abc import Sequence
from typing import Annotated

from spark_clustereval.declaring import Arguments, Option
from spark_clustereval.options.projection import ProjectionArguments

PLOTTED_ROWS = 4000


class SampleArguments(Arguments):
    """How many rows a plot draws."""

    sample_size: Annotated[int, Option("The most rows to draw.", parse=None)] = PLOTTED_ROWS


class GridArguments(SampleArguments):
    """The options of a grid of scatter plots."""

    color_col: Annotated[
        str | None,
        Option("The column to colour the rows by, such as the clusters or the labels.", parse=None),
    ] = None
    dimensions: Annotated[
        Sequence[int | str] | None,
        Option("The features to show, by position or by their name in features_col.", parse=None),
    ] = None


class ScatterArguments(GridArguments, ProjectionArguments):
    """The options of one scatter plot."""

    components: Annotated[
        int,
        Option("Without dimensions, this many principal components are shown: 2 or 3.", parse=None),
    ] = 2
