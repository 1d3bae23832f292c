"""The tables of a comparison: which clusters split or merged, and which ids and rows moved."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.group_table import GroupTable
from spark_clustereval.inputs.groups import with_group_columns
from spark_clustereval.labels.cells import largest
from spark_clustereval.labels.kinds import Labels, SampledLabels
from spark_clustereval.labels.slice_changes import SliceChanges
from spark_clustereval.labels.stable_ids import StableIds
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.scores import Score
from spark_clustereval.results.slices import Slices
from spark_clustereval.spark.first_rows import first_rows


class ChangeTables(NamedTuple):
    """The lazy tables behind a `Comparison`, which asks for them by name."""

    splits: DataFrame
    merges: DataFrame
    ids: StableIds
    groups: GroupTable | None
    options: LabelOptions
    # The compared rows, with their labels.
    rows: DataFrame
    # The columns of the new clusters and of the baseline's.
    runs: tuple[Field, Field]
    slicing: SliceChanges
    # The baseline and the new run on the compared rows, if there are labels.
    before: Labels | None
    after: Labels | None

    def slices(self, slice_col: str) -> Slices:
        """Compute what changed for the rows with each value of a column."""
        return self.slicing.by(slice_col)

    def per_slice(self, slices: Slices) -> DataFrame:
        """Return the result of `slices` as a table with a row for each slice."""
        return self.slicing.table(slices)

    def scores_of_runs(self, metrics: Collection[str]) -> list[dict[str, Score]]:
        """Return the baseline's and the new run's scores with labels, on the compared rows.

        The comparison has computed the totals of both already. Without labels the list is empty.
        """
        if self.before is None or self.after is None:
            return []
        if isinstance(self.after, SampledLabels):
            columns = (self.runs[1].name, self.after.options.cluster_col)
            return [self.after.sample.compared_scores(column) for column in columns]
        return [self.before.scores(metrics), self.after.scores(metrics)]

    def first(self, name: str, count: int) -> DataFrame:
        """Return the `count` rows of "splits" or "merges" in which most items moved."""
        key = "baseline_cluster" if name == "splits" else "cluster"
        return first_rows(self.stored(name), _most_moved_first(key, self.options), count)

    def stored(self, name: str) -> DataFrame:
        """Return the named table as it is stored, with any group as the column `group_id`."""
        if name == "per_group":
            if self.groups is None:
                raise InputError(f"per_group needs {option_text('group_col')}.")
            return self.groups.frame
        if name in self._fields:
            return getattr(self, name)
        return getattr(self.ids, name)()

    def shown(self, name: str) -> DataFrame:
        """Return the named table as the caller sees it, with the group's original columns."""
        table = self.stored(name)
        return table if name == "moved_items" else with_group_columns(table, self.options)


def divided_clusters(cells: DataFrame, key: str, other: str, options: LabelOptions) -> DataFrame:
    """Return the clusters in column `key` whose rows lie in several clusters of column `other`.

    `moved` is the weight of a cluster's rows outside the cluster of `other` that holds most of
    them. The table is sorted by it, largest first.
    """
    if options.unclustered != "one_cluster":
        cells = cells.dropna(subset=key)
    groups = cells.groupBy(*options.group_keys, key).agg(
        F.sum("mass").alias("size"),
        F.round(F.sum(F.col("mass") / F.col("n"))).cast("long").alias("pieces"),
        F.expr(largest("n", other)).alias("main"),
    )
    return (
        groups.where("pieces > 1")
        .select(
            *options.group_keys,
            key,
            "size",
            F.col("pieces").alias(f"n_{other}s"),
            F.col("main.id").alias(f"main_{other}"),
            (F.col("size") + F.col("main.minus")).alias("moved"),
        )
        .orderBy(*_most_moved_first(key, options))
    )


def _most_moved_first(key: str, options: LabelOptions) -> list[Column | str]:
    return [F.desc("moved"), *options.group_keys, key]
