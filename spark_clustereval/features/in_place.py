"""The caller's rows with values that each task computes for its own rows, without a shuffle."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.features.table import FeatureTable
from spark_clustereval.spark.added_columns import with_computed
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.passes.row_values import Compute, row_values
from spark_clustereval.worker.rows.decoding import INVALID


def with_row_values(
    table: FeatureTable,
    summary: FeatureSummary,
    kept: Sequence[Column],
    compute: Compute,
    schema: str,
) -> DataFrame:
    """Return the input's rows with the columns of `schema`, which `compute` finds in each task.

    The other columns are the struct `row` of the `kept` columns, the cluster's `key`, and two
    flags: `scored` for a row of positive weight, and `is_noise` for a row that is left out because
    it has no cluster.
    """
    rows = table.df.select(
        F.struct(*kept).alias("row"),
        table.key(table.ids[0]).alias("key0"),
        table.weight.alias("weight"),
        *table.features.columns(),
    )
    inputs = rows.columns[1:]
    decoder = table.decoder()
    column_count = len(schema.split(","))
    rows = with_computed(
        rows,
        inputs,
        lambda batch: row_values(batch, decoder(), compute, column_count),
        schema,
        summary.values / summary.rows,
    )
    weight = F.col("weight")
    is_noise = (weight < 0) & (weight > float(INVALID))
    added = {"key": F.col("key0"), "scored": weight > 0, "is_noise": is_noise}
    return rows.withColumns(added).drop(*inputs)
