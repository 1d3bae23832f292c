"""Judging a gate that begins with "each" on every group of `group_col`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.definitions import base_metric
from spark_clustereval.results.discounts import group_discount, group_discount_of_change
from spark_clustereval.results.gates import ROUNDING, Gate, Measurement, OfGroups
from spark_clustereval.results.scores import Score, Scores

NAMED_GROUPS = 5
# The fields of a `Measurement` that each group has for itself.
_OF_A_GROUP = (
    "value",
    "ci_low",
    "ci_high",
    "discount",
    "previous_value",
    "previous_discount",
    "previous_run_id",
)


class GroupScores(Scores):
    """The scores of a table with groups, whose `check` can judge a gate on each group.

    `table` returns `per_group` with a `group_id` of text, and `group_col` is that id's name.
    """

    __slots__ = ("_group_col", "_table")

    def __init__(
        self, entries: Mapping[str, Score], table: Callable[[], DataFrame], group_col: str
    ) -> None:
        super().__init__(entries)
        self._table = table
        self._group_col = group_col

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
    """Return the values of the few groups that decide a gate which every group must meet.

    They are the worst five groups that fail, or the worst group if none fails, followed by one
    group that has no baseline, if there is such a group. `mean` is the run's mean of the gate's
    metric. `table` is `per_group`. `earlier` holds the baseline's values, in the columns
    `group_id`, `previous_value`, `previous_discount` and `previous_run_id`.
    """
    scope = mean._replace(metric=gate.metric, ci_low=None, ci_high=None, previous_value=None)
    if gate.metric not in table.columns:
        return []
    discount = _discount(gate, mean, table)
    if mean.flattered or discount is None:
        # The gate fails for the run's noise, and not for any one group.
        return [scope._replace(flattered=True)]
    values = _judged(gate, table, discount, earlier)
    totals = (
        "count(value) AS defined",
        "count(excess) AS judged",
        f"count_if(excess > {ROUNDING}) AS failing",
        "count_if(value IS NULL AND excess IS NULL) AS skipped",
        "count_if(is_new) AS new",
        "min(IF(is_new, group_id, NULL)) AS first_new",
    )
    (counts,) = values.selectExpr(*totals).collect()
    if not counts.defined:
        return [scope._replace(value=None, note="no group has a value")]

    def measured(row: Row, standing: str | None = None) -> Measurement:
        fields = {name: row[name] for name in _OF_A_GROUP}
        if row.value is None:
            before = f"{row.previous_value:.6g} in run {row.previous_run_id!r}"
            fields["note"] = f"it had {before}, and now has no value"
        return scope._replace(**fields, slice_col=group_col, slice=row.group_id, standing=standing)

    ranked = values.dropna(subset="excess").orderBy(F.desc("excess"), "group_id")
    named_count = max(1, min(counts.failing, NAMED_GROUPS))
    deciding = [measured(row) for row in ranked.take(named_count)]
    if counts.new:
        (row,) = values.where(F.col("group_id") == counts.first_new).collect()
        others = f"{counts.new - 1:,} other groups have no baseline either"
        deciding.append(measured(row, others if counts.new > 1 else None))
    first, *rest = deciding
    standing = "; ".join(filter(None, [first.standing, *_standing(counts)]))
    return [first._replace(standing=standing or None), *rest]


def _standing(counts: Row) -> Iterator[str]:
    """Say how many groups were judged, how many failed, and how many were skipped."""
    if counts.judged == 1:
        yield "the only group that was judged"
    elif counts.judged:
        failing = f", with {counts.failing:,} failing" if counts.failing else ""
        yield f"the worst of {counts.judged:,} groups{failing}"
    if counts.skipped == 1:
        yield "1 group has no value, and was skipped"
    elif counts.skipped:
        yield f"{counts.skipped:,} groups have no value, and were skipped"


def _discount(gate: Gate, mean: Measurement, table: DataFrame) -> str | None:
    """Return SQL for what the gate takes off each group's value because noise raised it.

    The result is None if `table`, which is `per_group`, lacks the columns to compute that.
    """
    if mean.discount is None or gate.kind not in ("floor", "drop"):
        return "0D"
    if gate.metric.endswith("_change"):
        return group_discount_of_change(base_metric(gate.metric), table.columns)
    return group_discount(gate.metric)


def _judged(gate: Gate, table: DataFrame, discount: str, earlier: DataFrame | None) -> DataFrame:
    """Return each group's value, and the `excess` by which it breaks the gate's limit.

    A group fails if its excess is positive, and is not judged if that is null. `discount` is SQL
    for what to take off the value for noise. `earlier` holds the baseline's values by `group_id`.
    """
    name = gate.metric
    ends = []
    for end in ("ci_low", "ci_high"):
        source = f"{name}_{end}" if f"{name}_{end}" in table.columns else "double(NULL)"
        ends.append(f"{source} AS {end}")
    values = table.selectExpr(
        "group_id", f"double({name}) AS value", f"{discount} AS discount", *ends
    )
    if earlier is None:
        unknown = "double(NULL) AS previous_value", "string(NULL) AS previous_run_id"
        values = values.selectExpr("*", *unknown, "0D AS previous_discount")
    else:
        values = values.join(earlier, "group_id", "left").fillna({"previous_discount": 0.0})
    rise = _rise(gate, "previous_value", "value")
    drop = f"greatest(0, discount - previous_discount) - {rise}"
    if gate.relative:
        discounted = _rise(gate, "(previous_value - previous_discount)", "(value - discount)")
        drop = f"-least({rise}, {discounted})"
    judged = {
        "floor": "coalesce(ci_low, value) - discount",
        "ceiling": "coalesce(ci_high, value)",
        "rise": rise,
        "drop": drop,
    }
    excess = (F.expr(judged[gate.kind]) - gate.limit) * (-1 if gate.kind == "floor" else 1)
    # Otherwise a group could escape a drop gate by falling into one cluster.
    lost_its_value = F.expr("value IS NULL AND previous_value IS NOT NULL")
    values = values.withColumn("excess", F.when(lost_its_value, math.inf).otherwise(excess))
    return values.selectExpr("*", "value IS NOT NULL AND excess IS NULL AS is_new")


def _rise(gate: Gate, before: str, after: str) -> str:
    """Return SQL for how much a value rose, in the unit of the gate's limit. See `in_percent`."""
    # Infinity less infinity would be NaN.
    rise = f"IF({after} = {before}, 0, {after} - {before})"
    if not gate.relative:
        return rise
    return f"""CASE
        WHEN abs({rise}) <= {ROUNDING} THEN 0
        WHEN {before} = 0 THEN sign({rise}) * double('inf')
        WHEN abs({before}) = double('inf') THEN sign({rise}) * 100
        ELSE 100 * {rise} / abs({before})
    END"""
