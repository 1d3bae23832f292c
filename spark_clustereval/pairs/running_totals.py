"""Sums of what the merges change, from the closest link down to each cutoff.

The merges stay on the executors. Only a few rows for each cutoff reach the driver.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.inputs.sharing import shuffled_once
from spark_clustereval.results.curve_notes import TIE
from spark_clustereval.spark.executors import explaining_missing_packages
from spark_clustereval.spark.ranking import with_step

GRID_SIZE = 100
# A score that is undefined, or that a condition rules out, ranks last.
_RANK = "coalesce(rint(({}) / {}D), double('-inf'))"


class Totals(NamedTuple):
    """Holds what the merges down to one cutoff add up to.

    `largest` is the size of the largest cluster, and every other field is a sum. The fields are the
    columns of `MERGES` and its variants in `worker/graphs/kruskal.py`, which explains them.
    """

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
    """Return the totals at each cutoff. Every merge in `changes` must reach the lowest cutoff."""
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
        # Every field after `largest` is a sum.
        added = (before + more for before, more in zip(running[1:], step[1:], strict=True))
        running = Totals._make([max(running.largest, step.largest), *added])
        totals[cutoff] = running
    return totals


def totals_on_grid(
    changes: DataFrame, rankings: Sequence[str], cutoffs: Sequence[float], f1: str | None
) -> tuple[dict[float, Totals], dict[float, float]]:
    """Return the totals at quantiles of the merges' scores, and where each ranking is highest.

    The grid also has those of `cutoffs` that some merge reaches.
    A ranking is SQL over the fields of `Totals`, and is computed at every score. The grid cuts the
    scores into steps, so that no task has to run through all of them.

    `f1` is such SQL too. The second result has the lowest F1 in the step of each returned cutoff,
    so F1 is no lower anywhere between that cutoff and the next higher one.
    """
    # The grid, the steps' sums and the running sums read one shuffle, so the links are solved once.
    changes = shuffled_once(changes.withColumn("part", F.expr("hash(score) % 1024")), "part")
    names = _summed_in(changes)
    by_score = changes.groupBy("part", "score").agg(*_sums(changes))
    # Each score counts once, or a much repeated one would take up most of the grid.
    quantiles = F.percentile_approx("score", np.linspace(0, 1, GRID_SIZE).tolist())
    given = F.array(*map(F.lit, cutoffs)).cast("array<double>")
    grid = by_score.agg(F.array_sort(F.array_union(quantiles, given)).alias("cutoffs"))
    max_steps = GRID_SIZE + len(cutoffs)
    by_step = _by_step(changes.crossJoin(F.broadcast(grid)), max_steps)
    running = _running(by_score, by_step, max_steps)
    fields = ["largest", *names]
    # The lowest score of a step has the totals of the step's cutoff.
    ranks = [F.expr("-score"), *(F.expr(_RANK.format(sql, TIE)) for sql in rankings)]
    best = (F.max(F.struct(rank.alias("rank"), "score", *fields)) for rank in ranks)
    trough = F.expr(f"min(coalesce(double({f1 or 'NULL'}), double('-inf')))")
    with explaining_missing_packages():
        steps = running.groupBy("cutoff").agg(trough, *best).collect()
    if not steps:
        return {}, {}
    starts, lowest_f1, lowest_of_steps, *best_by_ranking = zip(*steps, strict=True)
    grid_points = dict(zip(starts, lowest_of_steps, strict=True))
    points = dict(grid_points)
    for cutoff in cutoffs:
        # A step without a merge has the totals of the next higher one.
        higher = [start for start in starts if start >= cutoff]
        if higher:
            points[cutoff] = grid_points[min(higher)]
    points |= {point.score: point for point in map(max, best_by_ranking)}
    totals = {
        cutoff: Totals(**{name: point[name] for name in fields}) for cutoff, point in points.items()
    }
    if f1 is None:
        return totals, {}
    of_steps = dict(zip(starts, lowest_f1, strict=True))
    troughs = {}
    for cutoff in points:
        # In a step without a merge, F1 is that of the next higher cutoff throughout.
        start = max(start for start in (*starts, *cutoffs) if start <= cutoff)
        troughs[cutoff] = of_steps.get(start, math.inf)
    return totals, troughs


def _running(by_score: DataFrame, steps: DataFrame, max_steps: int) -> DataFrame:
    """Return the running totals from the highest score down to each score.

    A step is the range of scores between two points of the grid, and `steps` has each step's sums.
    A score's totals are the sums of all higher steps, plus a running sum within the score's step.
    """
    names = _summed_in(by_score)
    kinds = dict(steps.dtypes)

    def of_higher_steps(name: str, combined: str) -> str:
        higher = "filter(steps, other -> other.cutoff > this_step.cutoff)"
        total = f"aggregate({higher}, {kinds[name]}(0), (so_far, step) -> {combined})"
        return f"transform(steps, this_step -> {total}) AS before_{name}"

    listed = steps.agg(F.sort_array(F.collect_list(F.struct(*steps.columns))).alias("steps"))
    before = listed.selectExpr(
        "steps.cutoff AS cutoffs",
        of_higher_steps("largest", "greatest(so_far, step.largest)"),
        *(of_higher_steps(name, f"so_far + step.{name}") for name in names),
    )
    placed = with_step(by_score.crossJoin(F.broadcast(before)), "score", max_steps).selectExpr(
        "cutoffs[step] AS cutoff",
        "score",
        "largest",
        *names,
        *(f"before_{name}[step] AS before_{name}" for name in ("largest", *names)),
    )
    so_far = Window.partitionBy("cutoff").orderBy(F.desc("score"))
    so_far = so_far.rowsBetween(Window.unboundedPreceding, Window.currentRow)
    return placed.select(
        "cutoff",
        "score",
        F.greatest("before_largest", F.max("largest").over(so_far)).alias("largest"),
        *((F.col(f"before_{name}") + F.sum(name).over(so_far)).alias(name) for name in names),
    )


def _summed_in(changes: DataFrame) -> list[str]:
    """Return the fields of `Totals` that are sums, and that this table has as columns."""
    return [name for name in Totals._fields[1:] if name in changes.columns]


def _sums(changes: DataFrame) -> list[Column]:
    return [
        F.max("largest").alias("largest"),
        *(F.sum(name).alias(name) for name in _summed_in(changes)),
    ]


def _by_step(changes: DataFrame, max_steps: int) -> DataFrame:
    """Sum the merges by the highest cutoff that each reaches in the array column `cutoffs`."""
    steps = with_step(changes, "score", max_steps).groupBy(F.expr("cutoffs[step]").alias("cutoff"))
    return steps.agg(*_sums(changes))
