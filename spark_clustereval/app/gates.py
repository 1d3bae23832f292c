"""Quality gates: demands on a run's metrics, and whether the run meets each."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.app.history import CANDIDATES, History
from spark_clustereval.errors import InputError
from spark_clustereval.registry import CURVE_RESULTS, FLATTERED_BY_NOISE, METRICS, SWEEP_RESULTS

_SYNTAX = re.compile(
    r"(?P<overall>overall\s+)?(?P<metric>\w+)(\s+(?P<change>drop|rise))?\s*(?P<sign>[<>]=)\s*"
    r"(?P<limit>[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)"
)
# What must be the same for an earlier value to be comparable, besides the options of its run.
_SCOPE = ("clustering", "parameter", "slice_col", "slice", "metric")
_ROUNDING = 1e-12
_CHANGES = ("drop", "rise")
_FLATTERED = (
    "this metric leaves out the run's noise, so it improves when the clustering gives up on more "
    "rows. Add a gate such as 'noise_share <= 0.1', or give --unclustered."
)


class GatesFailed(Exception):
    """The input was sound and the run is stored, but it fails a gate."""


class Gate(NamedTuple):
    text: str
    metric: str
    # floor, ceiling, drop or rise.
    kind: str
    limit: float
    overall: bool

    @property
    def needs_baseline(self) -> bool:
        return self.kind in _CHANGES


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


def judge(
    gates: Sequence[Gate], own: DataFrame, earlier: DataFrame | None, history: History
) -> DataFrame:
    """Return a row for each gate and each value of this run that it covers, with the outcome.

    `own` and `earlier` are rows of `metrics`. A gate that covers no value gets one row, and fails.
    `passed` is null for a value that is not judged, which fails nothing.
    """
    names = sorted({gate.metric for gate in gates})
    previous = _previous(
        _scoped(own.limit(0) if earlier is None else earlier, names), history, names
    )
    clustering = F.to_json(F.struct("clustering", "parameter"))
    noise = own.where("metric = 'n_unclustered' AND slice_col IS NULL").select(
        clustering.alias("of"), F.col("value").alias("n_noise")
    )
    values = _scoped(own, names).join(previous, "scope", "left")
    values = values.withColumn("of", clustering).join(noise, "of", "left")
    schema = "gate string, metric string, kind string, bound double, overall boolean"
    demands = own.sparkSession.createDataFrame(list(dict.fromkeys(gates)), schema)
    covers = (F.col("metric") == F.col("found")) & ~(F.col("overall") & F.col("sliced"))
    pairs = demands.join(values.withColumnRenamed("metric", "found"), covers, "left")
    limits_noise = any(g.metric == "noise_share" and g.kind in ("ceiling", "rise") for g in gates)
    return _verdicts(pairs, history, limits_noise or bool(history.own.settings["unclustered"]))


def _scoped(metrics: DataFrame, names: Sequence[str]) -> DataFrame:
    # As text, because nulls in a scope must match.
    return metrics.where(F.col("metric").isin(list(names))).withColumns(
        {"scope": F.to_json(F.struct(*_SCOPE)), "sliced": F.col("slice_col").isNotNull()}
    )


def _previous(earlier: DataFrame, history: History, names: Sequence[str]) -> DataFrame:
    """Return each scope's baseline. Where there is none, the first candidate stays to say why."""
    candidates = earlier.sparkSession.createDataFrame(history.candidates(names), CANDIDATES)
    best_first = Window.partitionBy("scope").orderBy(F.desc("comparable"), "age")
    # The time keeps apart two runs of one id, should one replace the other meanwhile.
    earlier = earlier.withColumn("began", F.unix_micros("created_at"))
    return (
        earlier.join(candidates, ["run_key", "began", "metric", "sliced"])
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


def _verdicts(pairs: DataFrame, history: History, noise_is_settled: bool) -> DataFrame:
    kind, value, before, bound = map(F.col, ("kind", "value", "previous_value", "bound"))
    is_change = kind.isin(*_CHANGES)
    skipped = is_change & F.lit(bool(history.own.settings.get("new_baseline")))

    def fall(high: Column, low: Column) -> Column:
        # Infinity less infinity would be NaN.
        return F.when(high == low, 0.0).otherwise(high - low)

    judged = (
        F.when(skipped, F.lit(None))
        .when(kind == "floor", F.coalesce("ci_low", value))
        .when(kind == "ceiling", F.coalesce("ci_high", value))
        .when(kind == "drop", fall(before, value))
        .otherwise(fall(value, before))
    )
    pairs, judged = pairs.withColumn("judged", judged), F.col("judged")
    holds = F.when(kind == "floor", judged >= bound - _ROUNDING).otherwise(
        judged <= bound + _ROUNDING
    )
    flattered = F.col("metric").isin(*FLATTERED_BY_NOISE) & (F.col("n_noise") > 0)
    flattered &= F.lit(not noise_is_settled)
    # New slices, ks and thresholds turn up, and are spared if the gate compared something else.
    # A sweep has a clustering for each k.
    in_sweep = F.lit(history.own.job == "sweep")
    may_be_new = F.col("sliced") | F.col("parameter").isNotNull() | in_sweep
    peers = Window.partitionBy("gate", F.when(~in_sweep, F.col("clustering")))
    spared = may_be_new & (F.count(judged).over(peers) > 0)
    no_baseline = F.coalesce("remark", F.lit(history.lack))
    outcomes = [
        (skipped, F.lit(None), F.lit("this run is a new baseline")),
        (F.isnull("found"), F.lit(False), F.lit("this run has no such metric")),
        (value.isNull(), F.lit(False), F.coalesce("note", F.lit("undefined"))),
        (flattered, F.lit(False), F.lit(_FLATTERED)),
        (judged.isNotNull(), holds, F.when(is_change, F.col("remark"))),
        (spared, F.lit(None), no_baseline),
    ]
    passed, note = F.lit(False), F.concat(no_baseline, F.lit(f". {history.remedy}."))
    for applies, verdict, text in reversed(outcomes):
        passed, note = (
            F.when(applies, verdict).otherwise(passed),
            F.when(applies, text).otherwise(note),
        )
    return pairs.withColumns({"passed": passed, "note": note})
