"""Finding the connected components that break a rule, and solving each again in one task.

A component that breaks no rule skips no link, at its threshold or at any stricter one. So only the
others need their links taken one by one.
"""

from __future__ import annotations

from functools import reduce

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field
from spark_clustereval.pairs import tasks
from spark_clustereval.pairs.links import Links
from spark_clustereval.spark.executors import map_batches
from spark_clustereval.spark.lineage import Lineage
from spark_clustereval.worker.graphs.forests import ROOTS
from spark_clustereval.worker.graphs.ruled import TAKEN_LINKS, ruled_roots, taken_links

# Up to so many keys are sent to every executor, which saves shuffling all the pairs.
_BROADCAST_KEYS = 2_000_000


class TooLargeForRules(InputError):
    """A component that breaks a rule is larger than a task can solve."""


def with_matches(pairs: DataFrame, decided: DataFrame | None, closeness: float) -> DataFrame:
    """Return the pairs, and each yes of the decisions as a further pair of this closeness."""
    if decided is None:
        return pairs
    return pairs.union(decided.where("match").select("key", "other", F.lit(closeness)))


class BrokenComponents:
    """Holds the components that break a rule. The constructor raises if one outgrows a task.

    Args:
        linking: The scored pairs that reach the threshold.
        decided: The result of `Rules.decided`.
        roots: The `key` and `root` of the items that those pairs and the matches link.
    """

    def __init__(
        self,
        links: Links,
        linking: DataFrame,
        decided: DataFrame | None,
        one_per: Field | None,
        roots: DataFrame,
        lineage: Lineage,
    ) -> None:
        self._links = links
        self._linking = linking.where("key != other")
        self._decided = decided
        self._one_per = one_per
        # The `key` of each item in such a component, and the component as `group_id`.
        self.members = lineage.cut(self._members_among(roots))
        sizes = self.members.groupBy("group_id").count()
        totals = sizes.selectExpr("sum(count)", "max(struct(count, group_id))")
        items, largest = totals.collect()[0]
        self.items: int = items or 0
        if not self.items:
            return
        try:
            self._require_at_most(tasks.FOR_RULES.items, "records", *largest)
            if links.counts.links > tasks.FOR_RULES.links:
                counts = self._in_groups(self._linking).groupBy("group_id").count()
                (most,) = counts.selectExpr("max(struct(count, group_id))").collect()[0]
                if most is not None:
                    self._require_at_most(tasks.FOR_RULES.links, "links", *most)
        except TooLargeForRules:
            lineage.release(self.members)
            raise

    def outside(self, rows: DataFrame) -> DataFrame:
        """Return the rows whose `key` is in none of these components."""
        return rows.join(self._for_joins(), "key", "left_anti")

    def roots(self) -> DataFrame:
        """Return the `key` and `root` of these components' items that the rules leave linked."""
        return map_batches(self._rows(0.0), ruled_roots, ROOTS)

    def taken_links(self, closeness: float) -> DataFrame:
        """Return the links that merge clusters in these components. A yes has this closeness."""
        return map_batches(self._rows(closeness), taken_links, TAKEN_LINKS)

    def _members_among(self, roots: DataFrame) -> DataFrame:
        broken = []
        if self._decided is not None:
            noes = self._decided.where("NOT match").selectExpr(
                "key AS one", "other", "explode(array(key, other)) AS key"
            )
            broken.append(_with_repeats(roots.join(F.broadcast(noes), "key"), "one", "other"))
        if self._one_per is not None:
            values = self._links.items(self._one_per.column.alias("value"))
            valued = roots.join(values.where("value IS NOT NULL"), "key")
            broken.append(_with_repeats(valued, "value"))
        broken_roots = reduce(lambda some, more: some.union(more), broken)
        if self._one_per is None:
            # There are no more of them than decisions.
            broken_roots = F.broadcast(broken_roots)
        return roots.join(broken_roots, "root", "left_semi").selectExpr("key", "root AS group_id")

    def _for_joins(self) -> DataFrame:
        return F.broadcast(self.members) if self.items <= _BROADCAST_KEYS else self.members

    def _in_groups(self, rows: DataFrame) -> DataFrame:
        return rows.join(self._for_joins(), "key")

    def _rows(self, closeness: float) -> DataFrame:
        """Return the items, links and decisions, as `worker.graphs.ruled` reads them."""
        value = F.lit(None).cast("long") if self._one_per is None else self._one_per.column
        items = self._links.items(self._links.ids.column.alias("id"), value.alias("value"))
        group = Window.partitionBy("group_id")
        number = F.col("value")
        if self._one_per is not None:
            number = F.when(number.isNotNull(), F.dense_rank().over(group.orderBy("value")))
        # Only numbers reach the task, so long ids and values cost it no memory.
        items = self._in_groups(items).select(
            "key",
            "group_id",
            F.row_number().over(group.orderBy("id")).alias("place"),
            number.cast("long").alias("value"),
        )
        pairs = self._linking.withColumn("match", F.lit(None).cast("boolean"))
        if self._decided is not None:
            pairs = pairs.union(self._decided.select("key", "other", F.lit(closeness), "match"))
        rows = items.unionByName(self._in_groups(pairs), allowMissingColumns=True)
        return tasks.sorted_by_group(rows)

    def _require_at_most(self, limit: int, what: str, count: int, group_id: int) -> None:
        if count <= limit:
            return
        named = self._links.items(self._links.ids.column.cast("string"))
        (_, example) = named.where(F.col("key") == group_id).collect()[0]
        raise TooLargeForRules(
            f"The links around the record {example} form a component of {count:,} {what} that "
            f"breaks a rule of {option_text('decisions')} or {option_text('one_per')}. One task "
            f"must solve it, and takes up to {limit:,} {what}. Use a stricter threshold, or leave "
            "out the pairs that tie so many records together."
        )


def _with_repeats(rows: DataFrame, *marks: str) -> DataFrame:
    """Return each `root` under which two rows agree in these columns."""
    return rows.groupBy("root", *marks).count().where("count > 1").select("root")
