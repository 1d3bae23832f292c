"""The connected components of the links, as clusters."""

from __future__ import annotations

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.features.executors import map_batches
from spark_clustereval.inputs.columns import free_name, has_column, quoted
from spark_clustereval.inputs.item_ids import count_unique_ids
from spark_clustereval.inputs.keys import id_of_compact
from spark_clustereval.pairs.links import Links
from spark_clustereval.worker.graphs.links import component_roots


def with_components(links: Links, output_col: str) -> DataFrame:
    """Check the rows and the pairs, and add a column with the smallest id of each component."""
    df, ids = links.df, links.ids
    if not isinstance(output_col, str) or not output_col:
        raise InputError(f"output_col must be a column name; got {output_col!r}.")
    if has_column(df, output_col):
        raise InputError(f"Column {output_col!r} (output_col) exists already. Choose another name.")
    count_unique_ids(df, ids)
    if (crossing := links.check()).links:
        raise links.refuse(crossing)
    roots = map_batches(links.by_group(), component_roots, "id string, root string")
    item, own, smallest = (
        id_of_compact(F.col("id"), ids.type),
        free_name("_id", df),
        free_name("_min", df),
    )
    named = roots.select(
        item.alias(own), F.min(item).over(Window.partitionBy("root")).alias(smallest)
    )
    cluster = F.coalesce(F.col(smallest), ids.column).alias(output_col)
    return df.join(named, ids.column == F.col(own), "left").select(
        *map(quoted, df.columns), cluster
    )
