"""The groups of one evaluation: their scores with labels and from features, side by side."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.features.groups.state import GroupedFeatures
from spark_clustereval.labels.grouped import GroupedLabels
from spark_clustereval.labels.grouped_sets import GroupedSets
from spark_clustereval.results.scores import Score


class Groups:
    """Holds the states that the wanted metrics need, which is one of the two or both."""

    def __init__(
        self, labels: GroupedLabels | GroupedSets | None, features: GroupedFeatures | None
    ) -> None:
        self._labels = labels
        self._features = features

    def scores(self) -> dict[str, Score]:
        labels = self._labels
        features = self._features
        with_labels = {} if labels is None else labels.scores(labels.metrics)
        # The labels' counts take precedence.
        return ({} if features is None else features.scores()) | with_labels

    @property
    def frame(self) -> DataFrame:
        """A row for each group: `group_id`, `n_rows`, the metrics, and then the other counts."""
        table, *others = (each.table.frame for each in (self._labels, self._features) if each)
        for other in others:
            own = [name for name in other.columns if name not in table.columns]
            # Only the labels know a group whose rows are all in a separate truth.
            table = table.join(other.select("group_id", *own), "group_id", "left")
        last = [name for name in table.columns if name.startswith("n_") and name != "n_rows"]
        return table.select(*(name for name in table.columns if name not in last), *last)
