"""Scores that know their groups, and finding the groups that decide a gate on each."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.results.gates import ROUNDING, Gate, Measurement, OfGroups
from spark_clustereval.results.scores import Score, Scores

NAMED_GROUPS = 5


class GroupScores(Scores):
    """`table` returns `per_group` with a `group_id` of text, and `group_col` is that id's name."""

    __slots__ = ("_group_col", "_table")

    def __init__(
        self, entries: Mapping[str, Score], table: Callable[[], DataFrame], group_col: str
    ) -> None:
        super().__init__(entries)
        self._table, self._group_col = table, group_col

    def _of_groups(self) -> OfGroups:
        return lambda gate, mean: deciding_groups(gate, mean, self._table(), self._group_col)

    def __reduce__(self) -> tuple[Any, ...]:
        # A DataFrame cannot be pickled.
        return Scores, (self._entries,)


def deciding_groups(
    gate: Gate,
    mean: Measurement,
    table: DataFrame,
    group_col: str,
    earlier: DataFrame | None = None,
) -> list[Measurement]:
    """Return the worst groups that fail, or else the worst of all, and one that has no baseline.

    `table` is `per_group`. `earlier` has `group_id`, `previous_value` and `previous_run_id`.
    """
    scope = mean._replace(metric=gate.metric, ci_low=None, ci_high=None, previous_value=None)
    if gate.metric not in table.columns:
        return []
    if mean.flattered:
        # The gate fails for the run's noise, and not for any one group.
        return [scope]
    values = _judged(gate, table, earlier)
    excess = (gate.limit - F.col("judged")) * (1 if gate.kind == "floor" else -1)
    values = values.withColumn("fails", F.coalesce(excess > ROUNDING, F.lit(False)))
    totals = (
        "count(*)",
        "count(judged)",
        "count_if(fails)",
        "min(IF(judged IS NULL, group_id, NULL))",
    )
    defined, judged, failing, first_new = values.selectExpr(*totals).collect()[0]
    if not defined:
        return [scope._replace(value=None, note="no group has a value")]

    def measured(row: Any, standing: str | None) -> Measurement:
        own = {
            name: row[name]
            for name in ("value", "ci_low", "ci_high", "previous_value", "previous_run_id")
        }
        return scope._replace(**own, slice_col=group_col, slice=row.group_id, standing=standing)

    rows = values.dropna(subset="judged").orderBy(excess.desc(), "group_id")
    worst = rows.take(max(1, min(failing, NAMED_GROUPS)))
    standing = f"the worst of {judged:,} groups" + f", with {failing:,} failing" * bool(failing)
    found = [measured(row, None if place else standing) for place, row in enumerate(worst)]
    if first_new is not None:
        (row,) = values.where(F.col("group_id") == first_new).collect()
        others = defined - judged - 1
        found.append(
            measured(row, f"{others:,} other groups have no baseline either" if others else None)
        )
    return found


def _judged(gate: Gate, table: DataFrame, earlier: DataFrame | None) -> DataFrame:
    """Return the groups that have a value, with the number that the gate's limit is for."""
    name, nothing = gate.metric, "double(NULL)"
    ends = [
        f"{f'{name}_{end}' if f'{name}_{end}' in table.columns else nothing} AS {end}"
        for end in ("ci_low", "ci_high")
    ]
    values = table.selectExpr("group_id", f"double({name}) AS value", *ends).dropna(subset="value")
    if earlier is None:
        values = values.selectExpr(
            "*", f"{nothing} AS previous_value", "string(NULL) AS previous_run_id"
        )
    else:
        values = values.join(earlier, "group_id", "left")
    # Infinity less infinity would be NaN.
    rise = "IF(value = previous_value, 0, value - previous_value)"
    judged = {"floor": "coalesce(ci_low, value)", "ceiling": "coalesce(ci_high, value)"}
    judged |= {"rise": rise, "drop": f"-{rise}"}
    return values.selectExpr("*", f"{judged[gate.kind]} AS judged")
