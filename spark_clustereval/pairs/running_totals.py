"""Sums of what the merges change, from the closest link down to each cutoff.

The merges stay on the executors. Only a few rows for each cutoff reach the driver.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.inputs.sharing import shuffled_once
from spark_clustereval.results.threshold_curve import TIE
from spark_clustereval.spark.executors import explaining_missing_packages
from spark_clustereval.spark.ranking import with_step

GRID_SIZE = 100
# A score that is undefined, or that a condition rules out, ranks last.
_RANK = "coalesce(rint(({}) / {}D), double('-inf'))"


class Totals(NamedTuple):
    """Holds the sums of a task's columns over the merges down to one cutoff."""

    largest: int = 1
    merges: int = 0
    singletons: int = 0
    precision: float = 0.0
    recall: float = 0.0
    predicted: float = 0
    shared: float = 0
    precision_macro: float = 0.0
    recall_macro: float = 0.0
    joined: int = 0
    joined_matches: int = 0
    faults: int = 0


def totals_at(changes: DataFrame, cutoffs: Sequence[float]) -> dict[float, Totals]:
    """Return the totals at each of the cutoffs, which every merge must reach one of."""
    rising = sorted(set(cutoffs))
    changes = changes.withColumn("cutoffs", F.array(*map(F.lit, rising)))
    with explaining_missing_packages():
        rows = _by_step(changes, len(rising)).collect()
    steps = {}
    for row in rows:
        sums = row.asDict()
        cutoff = sums.pop("cutoff")
        steps[cutoff] = Totals(**sums)
    totals = {}
    running = Totals()
    for cutoff in reversed(rising):
        step = steps.get(cutoff, Totals())
        added = (before + more for before, more in zip(running[1:], step[1:], strict=True))
        totals[cutoff] = running = Totals._make([max(running.largest, step.largest), *added])
    return totals


def totals_on_grid(changes: DataFrame, rankings: Sequence[str]) -> dict[float, Totals]:
    """Return the totals at quantiles of the merges' scores, and where each ranking is highest.

    A ranking is SQL over the fields of `Totals`, and is computed at every score. The grid cuts the
    scores into steps, so that no task has to run through all of them.
    """
    # The grid, the steps' sums and the running sums read one shuffle, so the links are solved once.
    changes = shuffled_once(changes.withColumn("part", F.expr("hash(score) % 1024")), "part")
    names = _summed_in(changes)
    by_score = changes.groupBy("part", "score").agg(*_sums(changes))
    # Each score counts once, or a much repeated one would take up most of the grid.
    quantiles = F.percentile_approx("score", np.linspace(0, 1, GRID_SIZE).tolist())
    grid = by_score.agg(F.array_distinct(quantiles).alias("cutoffs"))
    running = _running(by_score, _by_step(changes.crossJoin(F.broadcast(grid)), GRID_SIZE))
    point = ["score", "largest", *names]
    # The lowest score of a step is its point of the grid.
    ranks = [F.expr("-score"), *(F.expr(_RANK.format(sql, TIE)) for sql in rankings)]
    best = (F.max(F.struct(rank.alias("rank"), *point)) for rank in ranks)
    with explaining_missing_packages():
        steps = running.groupBy("step").agg(*best).drop("step").collect()
    chosen = [step[0] for step in steps]
    chosen += [max(candidates) for candidates in list(zip(*steps, strict=True))[1:]]
    return {row.score: Totals(**{name: row[name] for name in point[1:]}) for row in chosen}


def _running(by_score: DataFrame, steps: DataFrame) -> DataFrame:
    """Return the totals down to each score: those of the higher steps, and of its own so far."""
    names = _summed_in(by_score)
    kinds = dict(steps.dtypes)

    def of_higher_steps(name: str, combined: str) -> str:
        higher = "filter(steps, other -> other.cutoff > own.cutoff)"
        total = f"aggregate({higher}, {kinds[name]}(0), (so_far, step) -> {combined})"
        return f"transform(steps, own -> {total}) AS before_{name}"

    listed = steps.agg(F.sort_array(F.collect_list(F.struct(*steps.columns))).alias("steps"))
    before = listed.selectExpr(
        "steps.cutoff AS cutoffs",
        of_higher_steps("largest", "greatest(so_far, step.largest)"),
        *(of_higher_steps(name, f"so_far + step.{name}") for name in names),
    )
    placed = with_step(by_score.crossJoin(F.broadcast(before)), "score", GRID_SIZE).selectExpr(
        "step",
        "score",
        "largest",
        *names,
        *(f"before_{name}[step] AS before_{name}" for name in ("largest", *names)),
    )
    so_far = Window.partitionBy("step").orderBy(F.desc("score"))
    so_far = so_far.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    return placed.select(
        "step",
        "score",
        F.greatest("before_largest", F.max("largest").over(so_far)).alias("largest"),
        *((F.col(f"before_{name}") + F.sum(name).over(so_far)).alias(name) for name in names),
    )


def _summed_in(changes: DataFrame) -> list[str]:
    return [name for name in Totals._fields[1:] if name in changes.columns]


def _sums(changes: DataFrame) -> list[Column]:
    return [F.max("largest").alias("largest"), *(F.sum(n).alias(n) for n in _summed_in(changes))]


def _by_step(changes: DataFrame, most: int) -> DataFrame:
    steps = with_step(changes, "score", most).groupBy(F.expr("cutoffs[step]").alias("cutoff"))
    return steps.agg(*_sums(changes))
