"""The clusters at a threshold, in the form in which a later job reads them without any option."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.columns import Field, find
from spark_clustereval.inputs.item_ids import record_text
from spark_clustereval.inputs.keys import storable
from spark_clustereval.inputs.missing_ids import Sign, as_clusters, cluster_signs
from spark_clustereval.options import IdCol, LabelOptions

_MARK = "~"
_PLAIN_SIGNS = (Sign.OTHER, Sign.ONE, Sign.BELOW_NOISE)


def stored_clusters(df: DataFrame, id_col: IdCol | None, cluster_col: str) -> DataFrame:
    """Return each record's `id` and `cluster` as text.

    The id is spelt as a registry spells it, so `assign_ids` knows a record from this table for the
    same one that it may have read from the records themselves.
    """
    cluster = find(df, cluster_col, "cluster_col")
    name = storable(cluster.column, cluster.type).cast(T.StringType())
    return df.select(record_text(df, id_col).alias("id"), _unmistakable(name).alias("cluster"))


def _unmistakable(name: Column) -> Column:
    """Put a mark before a cluster's name if it could be read as "no cluster", as -1 or NA could.

    A name that begins with the mark gets another, so that different names stay different.
    """
    field = Field("cluster", name, T.StringType())
    by_default = LabelOptions()
    is_plain = (
        as_clusters(field, by_default).column.isNotNull()
        & cluster_signs(field, by_default).isin(*_PLAIN_SIGNS)
        & ~name.startswith(_MARK)
    )
    return F.when(is_plain, name).otherwise(F.concat(F.lit(_MARK), name))
