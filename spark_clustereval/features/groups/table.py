"""The caller's table as the executors see it, with all the rows of a group in one task."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.features.feature_columns import FeatureColumns
from spark_clustereval.features.groups.scaling import standardised_by_group, within_group_ranges
from spark_clustereval.inputs.groups import group_field
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.options import LabelOptions, SilhouetteOptions


class GroupedFeatureTable(FeatureColumns):
    """Builds the columns for a table whose features are scaled, and rows shuffled, by group."""

    shuffle_key = "group_id"

    def __init__(self, df: DataFrame, clustering: LabelOptions, options: SilhouetteOptions) -> None:
        if options.engine == "sql":
            raise InputError(f"{option_text('group_col')} needs {option_text('engine', 'numpy')}.")
        super().__init__(df, [clustering], options)
        self.group = group_field(df, clustering)
        # `df` is about to get further columns, which no result shows.
        self.input = df
        features = self._raw_features
        weight = self._raw_weight
        if options.distance == "gower":
            self.df, features = within_group_ranges(df, features, weight, self.group.column)
        elif options.scale is not None:
            self.df, features = standardised_by_group(df, features, weight, self.group.column)
        self.features = features

    def by_group(self, carried: DataFrame | None = None) -> DataFrame:
        """Return the rows with each group in one partition, sorted by cluster.

        Pass the result of `carrying` as `carried` to reuse its shuffle.
        """
        if carried is None:
            columns = self._group_id, *self._with_priority, *self.signs()
            rows = self.df.select(*columns).repartition("group_id")
        else:
            rows = carried.drop("row", "key", "scored", "is_noise")
        return rows.sortWithinPartitions("group_id", "key0")

    @property
    def _group_id(self) -> Column:
        return compact_key(self.group).alias("group_id")

    def _for_shuffle(self) -> list[Column]:
        return [self._group_id, *super()._for_shuffle()]
