"""The groups of one evaluation: their scores with labels and from features, side by side."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.features.groups.state import GroupedFeatures
from spark_clustereval.labels.grouped import GroupedLabels
from spark_clustereval.labels.grouped_sets import GroupedSets
from spark_clustereval.results.scores import Score


class Groups:
    """Joins the scores with labels to the scores from features, for the groups of `group_col`.

    `labels` or `features` is None if no wanted metric needs it. At least one of the two is given.
    """

    def __init__(
        self, labels: GroupedLabels | GroupedSets | None, features: GroupedFeatures | None
    ) -> None:
        self._labels = labels
        self._features = features

    def scores(self) -> dict[str, Score]:
        """Return the scores of the whole table, pooled over its groups or as their means."""
        with_labels = {} if self._labels is None else self._labels.scores(self._labels.metrics)
        with_features = {} if self._features is None else self._features.scores()
        # The labels' counts take precedence.
        return with_features | with_labels

    @property
    def frame(self) -> DataFrame:
        """A row for each group: `group_id`, `n_rows`, the metrics, and then the other counts."""
        states = [state for state in (self._labels, self._features) if state is not None]
        table, *others = (state.table.frame for state in states)
        for other in others:
            added = [name for name in other.columns if name not in table.columns]
            # Only the labels know a group whose rows are all in a separate truth.
            table = table.join(other.select("group_id", *added), "group_id", "left")
        counts = [name for name in table.columns if name.startswith("n_") and name != "n_rows"]
        leading = [name for name in table.columns if name not in counts]
        return table.select(*leading, *counts)
