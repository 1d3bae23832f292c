"""Quality gates: demands on a run's metrics, and whether the run meets each."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.app.history import History
from spark_clustereval.errors import InputError
from spark_clustereval.registry import CURVE_RESULTS, METRICS, SWEEP_RESULTS

_SYNTAX = re.compile(
    r"(?P<overall>overall\s+)?(?P<metric>\w+)(\s+(?P<change>drop|rise))?\s*(?P<sign>[<>]=)\s*"
    r"(?P<limit>[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)"
)
# What must be the same for an earlier value to be comparable, besides the options of its run.
_SCOPE = ("clustering", "parameter", "slice_col", "slice", "metric")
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
    metric, known = found["metric"], [*METRICS, *SWEEP_RESULTS, *CURVE_RESULTS]
    if metric.removesuffix("_change") not in known:
        close = difflib.get_close_matches(metric, known) or known
        raise InputError(f"gates: unknown metric {metric!r}. Try: {', '.join(close)}.")
    kind = found["change"] or ("floor" if found["sign"] == ">=" else "ceiling")
    return Gate(text, metric, kind, float(found["limit"]), bool(found["overall"]))


def judge(gates: Sequence[Gate], metrics: DataFrame, history: History, run_key: str) -> DataFrame:
    """Return a row for each gate and each value of this run that it covers, with the outcome.

    A gate that covers no value gets one row, and fails.
    """
    spark, names = metrics.sparkSession, sorted({gate.metric for gate in gates})
    # As text, because nulls in a scope must match.
    relevant = metrics.where(F.col("metric").isin(names)).withColumns(
        {"scope": F.to_json(F.struct(*_SCOPE)), "sliced": F.col("slice_col").isNotNull()}
    )
    candidates = spark.createDataFrame(
        history.candidates(names),
        "run_key string, metric string, sliced boolean, comparable boolean, remark string",
    )
    # Where no run is comparable, the latest one stays, to say why not.
    best_first = Window.partitionBy("scope").orderBy(F.desc("comparable"), F.desc("created_at"))
    previous = (
        relevant.join(candidates, ["run_key", "metric", "sliced"])
        .where("value IS NOT NULL")
        .withColumn("place", F.row_number().over(best_first))
        .where("place = 1")
        .select(
            "scope",
            "remark",
            F.when(F.col("comparable"), F.col("value")).alias("previous_value"),
            F.when(F.col("comparable"), F.col("run_id")).alias("previous_run_id"),
        )
    )
    own = relevant.where(F.col("run_key") == run_key).join(previous, "scope", "left")
    schema = "gate string, metric string, kind string, bound double, overall boolean"
    demands = spark.createDataFrame(list(dict.fromkeys(gates)), schema)
    covers = (F.col("metric") == F.col("found")) & ~(F.col("overall") & F.col("sliced"))
    pairs = demands.join(own.withColumnRenamed("metric", "found"), covers, "left")
    return _verdicts(pairs, history)


def _verdicts(pairs: DataFrame, history: History) -> DataFrame:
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
        .when(judged.isNull(), F.coalesce("remark", F.lit(history.lack)))
        .when(kind.isin("drop", "rise"), F.col("remark"))
    )
    # A reference stays as it is, so a gate that it cannot serve would pass unchecked for ever.
    # A slice is spared, because new ones turn up.
    unchecked = F.col("sliced") | F.lit(not history.chosen)
    verdict = value.isNotNull() & F.coalesce(holds, unchecked)
    return pairs.withColumns({"judged": judged, "passed": verdict, "note": note})
