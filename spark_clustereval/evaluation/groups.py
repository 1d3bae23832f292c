"""The groups of one evaluation: their scores with labels and from features, side by side."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.features.groups.state import GroupedFeatures
from spark_clustereval.inputs.group_table import GroupTable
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
        self.labels = labels
        self.features = features

    def scores(self) -> dict[str, Score]:
        """Return the scores of the whole table, pooled over its groups or as their means."""
        with_labels = {} if self.labels is None else self.labels.scores(self.labels.metrics)
        with_features = {} if self.features is None else self.features.scores()
        # The labels' counts take precedence.
        return with_features | with_labels

    @property
    def frame(self) -> DataFrame:
        """A row for each group: `group_id`, `n_rows`, the metrics, and then the other counts."""
        return self._joined([table.frame for table in self._tables])

    @property
    def with_costs(self) -> DataFrame:
        """The same as `frame`, with what each group loses of a pooled score as `<metric>_loss`."""
        return self._joined([table.with_costs for table in self._tables])

    @property
    def _tables(self) -> list[GroupTable]:
        return [state.table for state in (self.labels, self.features) if state is not None]

    @staticmethod
    def _joined(frames: list[DataFrame]) -> DataFrame:
        table, *others = frames
        for other in others:
            added = [name for name in other.columns if name not in table.columns]
            # Only the labels know a group whose rows are all in a separate truth.
            table = table.join(other.select("group_id", *added), "group_id", "left")
        counts = [name for name in table.columns if name.startswith("n_") and name != "n_rows"]
        leading = [name for name in table.columns if name not in counts]
        return table.select(*leading, *counts)
