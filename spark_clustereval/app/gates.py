"""Quality gates: demands on a run's metrics, and the verdict on each."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.catalog import METRICS, SWEEP_RESULTS
from spark_clustereval.errors import InputError

_SYNTAX = re.compile(
    r"(?P<overall>overall\s+)?(?P<metric>\w+)(\s+(?P<change>drop|rise))?\s*(?P<sign>[<>]=)\s*"
    r"(?P<limit>[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)"
)
# What must be the same for an earlier value to be comparable.
_SCOPE = ("dataset", "clustering", "parameter", "slice_col", "slice", "metric", "method")
_ROUNDING = 1e-12


class GatesFailed(Exception):
    """The input was sound and the run is stored, but it fails a gate."""


class Gate(NamedTuple):
    text: str
    metric: str
    # floor, ceiling, drop or rise.
    kind: str
    limit: float
    overall: bool


def parse_gate(text: str) -> Gate:
    found = _SYNTAX.fullmatch(text.strip())
    if found is None or (found["change"] and found["sign"] == ">="):
        raise InputError(
            f"gates: cannot read {text!r}. Write 'purity >= 0.8', 'sse <= 50', "
            "'purity drop <= 0.01' or 'sse rise <= 5'; put 'overall' first to spare slices."
        )
    metric, known = found["metric"], [*METRICS, *SWEEP_RESULTS]
    if metric.removesuffix("_change") not in known:
        close = difflib.get_close_matches(metric, known) or known
        raise InputError(f"gates: unknown metric {metric!r}. Try: {', '.join(close)}.")
    kind = found["change"] or ("floor" if found["sign"] == ">=" else "ceiling")
    return Gate(text, metric, kind, float(found["limit"]), bool(found["overall"]))


def judge(gates: Sequence[Gate], metrics: DataFrame, runs: DataFrame, run_key: str) -> DataFrame:
    """A row for each gate and each of this run's values that it covers, or for its lack of any."""
    relevant = metrics.where(F.col("metric").isin([gate.metric for gate in gates]))
    # As text, because nulls in a scope must match.
    relevant = relevant.withColumn("scope", F.to_json(F.struct(*_SCOPE)))
    is_own = F.col("run_key") == run_key
    passed = runs.where((F.col("status") == "succeeded") & ~is_own).select("run_key")
    latest = F.row_number().over(Window.partitionBy("scope").orderBy(F.desc("created_at")))
    previous = (
        relevant.join(passed, "run_key")
        .where("value IS NOT NULL")
        .withColumn("latest", latest)
        .where("latest = 1")
        .selectExpr("scope", "value AS previous_value", "run_id AS previous_run_id")
    )
    own = (
        relevant.where(is_own).join(previous, "scope", "left").withColumnRenamed("metric", "found")
    )
    schema = "gate string, metric string, kind string, bound double, overall boolean"
    demands = metrics.sparkSession.createDataFrame(gates, schema)
    covers = (F.col("metric") == F.col("found")) & (~F.col("overall") | F.isnull("slice_col"))
    return _verdicts(demands.join(own, covers, "left"))


def _verdicts(pairs: DataFrame) -> DataFrame:
    kind, value, before, bound = map(F.col, ("kind", "value", "previous_value", "bound"))

    def fall(high: Column, low: Column) -> Column:
        # Infinity less infinity would be NaN.
        return F.when(high == low, 0.0).otherwise(high - low)

    judged = (
        F.when(kind == "floor", F.coalesce("ci_low", value))
        .when(kind == "ceiling", F.coalesce("ci_high", value))
        .when(kind == "drop", fall(before, value))
        .otherwise(fall(value, before))
    )
    holds = F.when(kind == "floor", judged >= bound - _ROUNDING).otherwise(
        judged <= bound + _ROUNDING
    )
    note = (
        F.when(F.isnull("found"), "this run has no such metric")
        .when(value.isNull(), F.coalesce("note", F.lit("undefined")))
        .when(judged.isNull(), "no earlier run to compare with")
    )
    verdict = value.isNotNull() & F.coalesce(holds, F.lit(True))
    return pairs.withColumns({"judged": judged, "passed": verdict, "note": note})


def failures(verdicts: DataFrame) -> list[str]:
    """The first few, in words."""
    lines = []
    for row in (
        verdicts.where("NOT passed").orderBy("gate", "clustering", "slice").limit(20).collect()
    ):
        scope = [row.clustering, None if row.parameter is None else f"k = {row.parameter:g}"]
        scope.append(row.slice_col and f"{row.slice_col} = {row.slice}")
        where = ", ".join(filter(None, scope)) or "the run"
        lines.append(f"{row.gate} fails for {where}: {row.note or format(row.judged, '.6g')}")
    return lines
