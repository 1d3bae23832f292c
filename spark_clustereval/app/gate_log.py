"""The gates' outcomes in words: a few lines for each gate, however many slices it covers."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, Row, Window
from pyspark.sql import functions as F

from spark_clustereval.app.gates import Gate
from spark_clustereval.reporting.rendering import Verdicts
from spark_clustereval.results.threshold_curve import threshold_text

_SHOWN = 5
_OUTCOMES = _FAILS, _NOT_JUDGED, _PASSES = "fails", "is not judged", "passes"


class Line(NamedTuple):
    # A level of `logging`. It is ERROR for a failure.
    level: int
    text: str
    outcome: str


def parameter_name(options: Mapping[str, Any]) -> str:
    """Return what a run's column `parameter` holds."""
    return "threshold" if "thresholds" in options else options.get("parameter_name") or "k"


def explain(gates: Sequence[Gate], verdicts: DataFrame, parameter: str = "k") -> list[Line]:
    outcome = F.when(~F.col("passed"), _FAILS).when(F.isnull("passed"), _NOT_JUDGED)
    verdicts = verdicts.withColumn("outcome", outcome.otherwise(_PASSES))
    counts = {(g, o): n for g, o, n in verdicts.groupBy("gate", "outcome").count().collect()}
    merit = F.when(F.col("kind") == "floor", F.col("judged")).otherwise(-F.col("judged"))
    worst_first = Window.partitionBy("gate", "outcome").orderBy(
        F.col("slice_col").isNotNull(), merit, "clustering", "parameter", "slice"
    )
    ranked = verdicts.withColumn("place", F.row_number().over(worst_first))
    rows = sorted(ranked.where(F.col("place") <= _SHOWN).collect(), key=lambda row: row.place)
    lines = []
    for gate in dict.fromkeys(gate.text for gate in gates):
        total = sum(counts.get((gate, each), 0) for each in _OUTCOMES)
        for each in _OUTCOMES:
            lines += [
                _line(row, parameter) for row in rows if (row.gate, row.outcome) == (gate, each)
            ]
            if (count := counts.get((gate, each), 0)) > _SHOWN:
                text = f"{gate} {each} for {count:,} of {total:,} values"
                lines.append(lines[-1]._replace(text=f"{text}; the table `gates` has all."))
    return lines


def verdicts_of(lines: Sequence[Line]) -> Verdicts:
    """Return the lines as a report shows them."""
    return Verdicts(*([line.text for line in lines if line.outcome == each] for each in _OUTCOMES))


def _line(row: Row, parameter: str) -> Line:
    scope = [
        row.clustering,
        None if row.parameter is None else f"{parameter} = {threshold_text(row.parameter)}",
    ]
    scope.append(row.slice_col and f"{row.slice_col} = {row.slice}")
    where = ", ".join(filter(None, scope)) or "the run"
    detail = "; ".join(filter(None, [_measure(row), row.note]))
    text = f"{row.gate} {row.outcome} for {where}: {detail}"
    return Line(logging.ERROR if row.outcome == _FAILS else logging.INFO, text, row.outcome)


def _measure(row: Row) -> str | None:
    if row.judged is None:
        return None
    if row.kind in ("drop", "rise"):
        before = f"{row.previous_value:.6g} in run {row.previous_run_id!r}"
        return f"{row.judged:.6g} (from {before} to {row.value:.6g})"
    if row.judged != row.value:
        return f"{row.judged:.6g} (an end of the interval around {row.value:.6g})"
    return f"{row.judged:.6g}"
