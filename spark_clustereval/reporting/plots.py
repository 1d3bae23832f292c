"""The plots of one evaluation, drawn from the aggregates and samples that it has computed."""

from __future__ import annotations

from matplotlib.figure import Figure

from spark_clustereval.errors import InputError, require_count, rows_phrase
from spark_clustereval.features.plan import Question, Route
from spark_clustereval.features.plot_sample import PlotSample, plot_sample, plotted_silhouettes
from spark_clustereval.features.state import FeatureState
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.inputs.columns import same_column
from spark_clustereval.inputs.sharing import computed_once
from spark_clustereval.labels.highlights import class_highlights, heat_cells, size_bins
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import (
    DEFAULT_SAMPLE_SIZE,
    GridArguments,
    SampleArguments,
    ScatterArguments,
)
from spark_clustereval.reporting.charts import feature_charts, label_charts
from spark_clustereval.reporting.charts.placement import placed_rows
from spark_clustereval.reporting.page import Names
from spark_clustereval.reporting.sections import require_projection
from spark_clustereval.reporting.wording import plain_id
from spark_clustereval.signatures import public_with


class Plots:
    """Draws the plots of `Evaluation.plots`. Each method returns a Matplotlib figure."""

    def __init__(
        self,
        labels: LabelState,
        features: FeatureState | None,
        seed: int,
        names: Names | None = None,
    ) -> None:
        """`names` gives each cluster the name that it has in a report, in place of its id."""
        self._names = names
        self._labels = labels
        self._features = features
        self._seed = seed

    @public_with(ScatterArguments)
    def points(self, options: ScatterArguments) -> Figure:
        """Draw a sample of the rows in two or three dimensions, coloured by cluster.

        >>> ev.plots.points(color_col="category")
        """
        dimensions = None if options.dimensions is None else tuple(options.dimensions)
        n_dimensions = options.components if dimensions is None else len(dimensions)
        require_count("The number of dimensions", n_dimensions, 2, 3)
        require_projection(options.projection)
        state, sample, color_col = self._colored(options.color_col, options.sample_size)
        placed = placed_rows(
            state, options.sample_size, dimensions, options.components, options.projection
        )
        names = None if options.color_col else self._names
        return feature_charts.scatter(sample, color_col, placed, names)

    @public_with(GridArguments)
    def pairs(self, options: GridArguments) -> Figure:
        """Draw a scatter plot of every pair of `dimensions`, by default of the first four.

        >>> ev.plots.pairs(dimensions=[0, 2, 5])
        """
        if options.dimensions is not None:
            require_count("The number of dimensions", len(options.dimensions), 2, 10)
        state, sample, color_col = self._colored(options.color_col, options.sample_size)
        features_col = state.options.features_col
        assert features_col is not None
        return feature_charts.pair_grid(sample, color_col, features_col, options.dimensions)

    @public_with(SampleArguments)
    def silhouette(self, options: SampleArguments) -> Figure:
        """Draw the silhouettes of a sample of rows, in a band for each cluster.

        >>> ev.plots.silhouette()
        """
        sample_size = options.sample_size
        state = self._with_features(sample_size)
        moments = state.summary_for_table().moments
        if moments is not None and len(moments[0].keys) < 2:
            column = state.table.clustering.cluster_col
            raise InputError(f"A silhouette needs two clusters; column {column!r} has one.")
        sample = plot_sample(state, sample_size)
        values = plotted_silhouettes(state, sample_size)
        is_estimated = state.plan.clusters is Route.REFERENCES
        distance = state.options.distance
        return feature_charts.silhouette_bands(sample, values, distance, self._names, is_estimated)

    def contingency(self) -> Figure:
        """Draw a heat map of classes by clusters, ordered so that matches lie on the diagonal.

        >>> ev.plots.contingency()
        """
        cells = heat_cells(self._with_labels(), self._seed)
        return label_charts.draw_heat_map(cells, self._rows_left_out(), self._names or plain_id)

    def class_scores(self) -> Figure:
        """Draw each class's BCubed precision against its recall.

        >>> ev.plots.class_scores()
        """
        sample = class_highlights(self._with_labels(), self._seed).sample
        return label_charts.draw_class_dots(sample, round(self._labels.contingency.totals.classes))

    def cluster_sizes(self) -> Figure:
        """Draw what share of the clusters, and of the items, each range of sizes holds.

        >>> ev.plots.cluster_sizes()
        """
        self._labels.summarise()
        return label_charts.draw_size_bins(size_bins(self._labels))

    def _rows_left_out(self) -> str:
        """Return a sentence on the rows that the heat map lacks, or "" if it has all of them."""
        state = self._labels.contingency
        counts = {}
        if state.options.unclustered == "drop":
            counts["without a cluster"] = state.counts.unclustered
        if state.options.unlabelled != "singletons":
            counts["without a label"] = state.counts.unlabelled
        counts["in classes under min_class_size"] = round(state.totals.small_class_rows)
        phrases = [f"{rows_phrase(count)} {why}" for why, count in counts.items() if count]
        if not phrases:
            return ""
        return f"Left out: {' and '.join(phrases)}."

    def _with_labels(self) -> LabelState:
        """Return the state of the labels after checking its rows, or raise without `label_col`."""
        if self._labels.options.label_col is None:
            raise InputError("This plot needs label_col.")
        self._labels.summarise()
        return self._labels

    def _with_features(self, sample_size: int) -> FeatureState:
        """Return the state of the features, after checking that this many rows can be drawn."""
        if self._features is None:
            raise InputError("This plot needs features_col.")
        require_count("sample_size", sample_size, 10, DEFAULT_SAMPLE_SIZE)
        return self._features

    def _colored(self, color_col: str | None, size: int) -> tuple[FeatureState, PlotSample, str]:
        """Return a state of the features, a sample of `size` rows, and the column to colour by.

        The sample's clusters are the values of that column, which by default is the cluster's. A
        column other than the cluster or the label needs a new state, and so another scan.
        """
        state = self._with_features(size)
        clustering = state.table.clustering
        if color_col is None or same_column(color_col, clustering.cluster_col):
            return state, plot_sample(state, size), color_col or clustering.cluster_col
        if state.tagged and same_column(color_col, clustering.label_col):
            return state, plot_sample(state, size).by_label(), color_col
        state = _grouped_by(state, color_col)
        return state, plot_sample(state, size), color_col


@computed_once
def _grouped_by(state: FeatureState, column: str) -> FeatureState:
    """Return a state of the same features that takes the values of `column` as its clusters.

    Reading from the new state scans the table again.
    """
    table = state.table
    groups = table.clustering.replace(
        cluster_col=column, label_col=None, noise_label=[], unclustered="one_cluster"
    )
    return FeatureState(
        FeatureTable(table.df.where(table.weight > 0), [groups], table.options),
        Question(allows_tables=True),
    )
