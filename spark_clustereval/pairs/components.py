"""The connected components of the links, as clusters."""

from __future__ import annotations

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.inputs.columns import Field, free_name, has_column, quoted
from spark_clustereval.inputs.item_ids import count_unique_ids
from spark_clustereval.inputs.keys import id_of_compact
from spark_clustereval.inputs.missing_ids import as_clusters
from spark_clustereval.options import LabelOptions
from spark_clustereval.pairs.links import Links
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.worker.graphs.links import component_roots


def with_components(links: Links, output_col: str, unpaired: str = "singletons") -> DataFrame:
    """Check the rows and the pairs, and add a column with the smallest id of each component.

    A row in no link has its own id there, or else null if `unpaired` is "null".
    """
    require_choice("unpaired", unpaired, ("singletons", "null"))
    df, ids = links.df, links.ids
    if not isinstance(output_col, str) or not output_col:
        raise InputError(f"output_col must be a column name; got {output_col!r}.")
    if has_column(df, output_col):
        raise InputError(f"Column {output_col!r} (output_col) exists already. Choose another name.")
    count_unique_ids(df, ids)
    if (crossing := links.check()).links:
        raise links.refuse(crossing)
    # A pair of an item with itself says that the item is known, and alone.
    by_group = links.by_group(self_pairs=unpaired == "null")
    roots = map_batches(by_group, component_roots, "id string, root string")
    item, own, smallest = (
        id_of_compact(F.col("id"), ids.type),
        free_name("_id", df),
        free_name("_min", df),
    )
    # Named -1 or blank, a whole component would later be read as having no cluster.
    plain = as_clusters(Field(ids.name, item, ids.type), LabelOptions()).column
    name = F.coalesce(*(F.min(each).over(Window.partitionBy("root")) for each in (plain, item)))
    named = roots.select(item.alias(own), name.alias(smallest))
    cluster = F.col(smallest) if unpaired == "null" else F.coalesce(F.col(smallest), ids.column)
    return df.join(named, ids.column == F.col(own), "left").select(
        *map(quoted, df.columns), cluster.alias(output_col)
    )
