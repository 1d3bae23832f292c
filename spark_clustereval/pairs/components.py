"""The connected components of the links, as clusters."""

from __future__ import annotations

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.inputs.columns import Field, free_name, has_column, id_field, quoted
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.inputs.missing_ids import as_clusters
from spark_clustereval.log import log
from spark_clustereval.options import LabelOptions
from spark_clustereval.pairs import tasks
from spark_clustereval.pairs.broken_components import (
    BrokenComponents,
    TooLargeForRules,
    with_matches,
)
from spark_clustereval.pairs.contraction import Size, component_roots_of
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.rules import Rules
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.spark.lineage import Lineage
from spark_clustereval.worker.graphs.forests import ROOTS, component_roots


def with_components(
    links: Links,
    output_col: str,
    lineage: Lineage,
    unpaired: str = "singletons",
    rules: Rules | None = None,
) -> DataFrame:
    """Check the rows and the pairs, and add a column with the smallest id of each component.

    A row in no link has its own id there, or else null if `unpaired` is "null". With `rules`, the
    components are those of the links that the rules take.
    """
    require_choice("unpaired", unpaired, ("singletons", "null"))
    df = links.df
    ids = links.ids
    if not isinstance(output_col, str) or not output_col:
        raise InputError(f"output_col must be a column name; got {output_col!r}.")
    if has_column(df, output_col):
        raise InputError(f"Column {output_col!r} (output_col) exists already. Choose another name.")
    size = Size(links.check(), links.counts.links)
    if rules is None:
        roots = lineage.surviving_executors(lambda: _roots(links, links.linking(), size, lineage))
    else:
        roots = lineage.surviving_executors(lambda: _ruled_roots(links, size.items, rules, lineage))
    if unpaired == "null":
        # A pair of an item with itself says that the item is known, and alone.
        known = links.linking().where("key = other").select("key").distinct()
        roots = roots.join(known, "key", "full").selectExpr("key", "coalesce(root, key) AS root")
    if links.ids_are_keys:
        roots = roots.withColumn("id", F.col("key").cast(ids.type))
    else:
        roots = roots.join(links.items(ids.column.alias("id")), "key")
    # Named -1 or blank, a whole component would later be read as having no cluster.
    usable_id = as_clusters(Field(ids.name, F.col("id"), ids.type), LabelOptions()).column
    component = Window.partitionBy("root")
    smallest_id = F.coalesce(F.min(usable_id).over(component), F.min("id").over(component))
    key_col = free_name("_key", df)
    smallest_col = free_name("_min", df)
    named = roots.select(F.col("key").alias(key_col), smallest_id.alias(smallest_col))
    cluster = F.col(smallest_col)
    if unpaired == "singletons":
        cluster = F.coalesce(cluster, ids.column)
    joined = df.join(named, links.key == F.col(key_col), "left")
    return joined.select(*map(quoted, df.columns), cluster.alias(output_col))


def broken_components(
    links: Links,
    linking: DataFrame,
    items: int,
    rules: Rules,
    decided: DataFrame | None,
    lineage: Lineage,
) -> tuple[DataFrame, BrokenComponents]:
    """Return the roots of the components of the links and matches, and those that break a rule.

    `linking` has some or all of `links.linking()`, and `decided` is the result of `Rules.decided`.
    """
    size = Size(items, links.counts.links + rules.matches)
    found = _roots(links, with_matches(linking, decided, 0.0), size, lineage)
    roots = lineage.cut_for_result(found)
    lineage.release(found)
    try:
        return roots, BrokenComponents(links, linking, decided, rules.one_per, roots, lineage)
    except TooLargeForRules:
        lineage.release(roots)
        raise


def _ruled_roots(links: Links, items: int, rules: Rules, lineage: Lineage) -> DataFrame:
    """Return the same as `_roots`, for the clusters that obey the rules."""
    decided = rules.decided(links, lineage)
    roots, broken = broken_components(links, links.linking(), items, rules, decided, lineage)
    if broken.items:
        unruled = roots
        roots = lineage.cut_for_result(broken.outside(unruled).union(broken.roots()))
        lineage.release(unruled)
    lineage.release(broken.members)
    if decided is not None:
        lineage.release(decided)
    return roots


def _roots(links: Links, linking: DataFrame, size: Size, lineage: Lineage) -> DataFrame:
    """Return the `key` of each linked item, and as `root` a key that stands for its component."""
    groups = hinted_groups(links, linking, size, tasks.FOR_COMPONENTS)
    if groups is None:
        return component_roots_of(links.items(), linking, size, lineage)
    return map_batches(tasks.by_group(groups, linking.drop("score")), component_roots, ROOTS)


def hinted_groups(
    links: Links, linking: DataFrame, size: Size, capacity: tasks.Capacity
) -> DataFrame | None:
    """Return each item's `key`, and its value of `component_col` as `group_id`.

    The result is None if there is no such column, or if the whole graph fits one task. It is also
    None, with a warning, if a link leaves its group or a group is too large for a task.
    """
    name = links.options.component_col
    if name is None or capacity.holds(*size):
        return None
    groups = links.items(compact_key(id_field(links.df, name, "component_col")).alias("group_id"))
    ends = linking.where("key != other").join(groups, "key")
    ends = ends.join(groups.toDF("other", "other_group"), "other")
    if not ends.where("NOT coalesce(group_id = other_group, false)").isEmpty():
        why = "some links leave their group"
    elif largest_group(groups.dropna()) > capacity.items:
        why = "a group is too large for one task"
    else:
        return groups
    log.warning(f"Column {name!r} (component_col) is not used, because {why}.")
    return None


def largest_group(groups: DataFrame) -> int:
    """Return the number of rows that the most frequent `group_id` has."""
    (largest,) = groups.groupBy("group_id").count().agg(F.max("count")).collect()[0]
    return largest or 0
