"""The table of results with a row for each group of `group_col`, and aggregates over the groups."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.groups import group_name, stored_group
from spark_clustereval.inputs.keys import id_of_compact
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.inputs.spelling import (
    checks_group_spelling,
    require_one_spelling,
    with_sampled_groups,
)
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.groups import GroupScores
from spark_clustereval.results.scores import Score, Scores, undefined
from spark_clustereval.spark.staging import Staging

# About so many groups come back with the totals, so that their table needs no pass of its own.
MAX_LISTED_GROUPS = 2000


class GroupTable:
    """A table with a row for each group, and aggregates over it, which are queried at once.

    The table is then kept if it is small or can be staged.

    Args:
        rows: A row for each group. Its `group_id` is the `keys.compact_key` of the group's id.
        kind: The type of the group's id.
        columns: The columns that `frame` has beside `group_id`.
        metrics: The columns whose `mean` may be asked for.
        totals: SQL aggregates over the groups. `aggregates` holds their values, by name.
        staging: Returns the place for temporary tables that is open at the moment, if any is.
        options: Their `group_spelling` says whether groups that look alike are refused.
        costs: Further columns, by which a report ranks the groups. Only `with_costs` has them.
    """

    def __init__(
        self,
        rows: DataFrame,
        kind: T.DataType,
        columns: Sequence[str],
        metrics: Sequence[str],
        totals: Mapping[str, str],
        staging: Callable[[], Staging | None],
        options: LabelOptions,
        costs: Sequence[str] = (),
    ) -> None:
        self.columns = columns
        self._costs = costs
        self._kind = kind
        self._staging = staging
        self._staged_in = staging()
        self._rows = rows
        self._staged = rows
        if self._staged_in is not None:
            self._staged = self._staged_in.put(rows)
        # Later partitions list fewer groups, so the total stays small however many there are.
        early = f"(place & {2**33 - 1}) * (shiftright(place, 33) + 1) < {MAX_LISTED_GROUPS}"
        listed = ["group_id", *columns, *costs]
        expressions = {
            **totals,
            **{f"mean of {name}": f"avg({name})" for name in metrics},
            **{f"count of {name}": f"count({name})" for name in metrics},
            "n_groups": "count(*)",
            "ungrouped": "coalesce(sum(IF(group_id IS NULL, n_rows, 0)), 0)",
            "listed": f"collect_list(IF({early}, struct({', '.join(listed)}), NULL))",
        }
        numbered = self._staged.selectExpr("*", "monotonically_increasing_id() AS place")
        group = Field("", id_of_compact(F.col("group_id"), kind), kind)
        if checks_group_spelling(group, options):
            numbered = with_sampled_groups(numbered, group)
            expressions["sampled groups"] = "collect_list(spelling)"
        values = numbered.selectExpr(*expressions.values()).collect()[0]
        self.aggregates: dict[str, Any] = dict(zip(expressions, values, strict=True))
        require_one_spelling(self.aggregates.pop("sampled groups", []), group_name(options))
        self.n_groups: int = self.aggregates["n_groups"]
        listed_groups = self.aggregates.pop("listed")
        if len(listed_groups) == self.n_groups:
            kinds = {name: rows.schema[name].dataType for name in listed}
            self._rows = local_table(rows.sparkSession, listed_groups, kinds)
            self._staged = self._rows

    @property
    def frame(self) -> DataFrame:
        """The row of each group, with `group_id` in its original type."""
        return self.with_costs.drop(*self._costs)

    @property
    def with_costs(self) -> DataFrame:
        """The same as `frame`, with the columns that say how much each group counts and loses."""
        rows = self._staged if self._staging() is self._staged_in else self._rows
        ids = id_of_compact(F.col("group_id"), self._kind).alias("group_id")
        return rows.select(ids, *self.columns, *self._costs)

    def mean(self, metric: str, if_none: Score | None = None) -> Score:
        """Return the metric's unweighted mean over the groups that have a value for it.

        If no group has one, return `if_none`, or else an undefined score.
        """
        count = self.aggregates[f"count of {metric}"]
        if not count:
            return if_none or undefined("no group has a value")
        note = f"of the {count:,} groups that have a value, out of {self.n_groups:,}"
        return Score(
            self.aggregates[f"mean of {metric}"], note=note if count < self.n_groups else None
        )


class HasFrame(Protocol):
    """Anything whose `frame` is a table with a row for each group."""

    @property
    def frame(self) -> DataFrame: ...


def scores_with_groups(
    scores: Mapping[str, Score], table: HasFrame | None, options: LabelOptions
) -> Scores:
    """Return the scores as a result, which carries the table of the groups' scores if given.

    With that table, a gate (a required limit on a metric) can be checked for each group.
    """
    if table is None:
        return Scores(scores)

    def with_stored_ids() -> DataFrame:
        frame = table.frame
        return frame.withColumn("group_id", stored_group(frame))

    return GroupScores(scores, with_stored_ids, group_name(options))
