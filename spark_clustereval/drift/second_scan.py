"""The second scan of each table, which measures the rows against both tables' centroids."""

from __future__ import annotations

import operator
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.drift import evidence, statistics
from spark_clustereval.drift.first_scan import Census
from spark_clustereval.drift.samples import Sample, Sampler
from spark_clustereval.inputs.sharing import shuffled_once
from spark_clustereval.spark.executors import (
    Batches,
    explaining_missing_packages,
    fold,
    map_batches,
    pairwise,
    partition_number,
)
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.drift.drawn_rows import RowDrawer
from spark_clustereval.worker.drift.row_scores import (
    ALONG_THE_GAP,
    DISTANCE,
    SCORES,
    PooledClusters,
    pool,
)
from spark_clustereval.worker.drift.score_sums import POWERS, STATISTICS, row_counts
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.passes import drift as passes

# A cluster has wild rows if its variance is this many times that in the baseline.
_WILD = 10
# What a task found in the input, and the rows that it set aside.
_Measured = tuple[passes.InputMeasures, list[bytes]]


class Shapes(NamedTuple):
    """Holds what the features show of the clusters that both tables have.

    `now` and `sums` are of the input, and `before` and `baseline_sums` of the baseline. The sums
    are those of two scores of each row, as `worker.drift.row_scores` defines them. `outliers`
    counts the input's rows that lie farther from the baseline's centroid than 95% of its rows do.
    """

    now: Moments
    before: Moments
    sums: Array
    baseline_sums: Array
    # NaN where the baseline has too few rows to set a limit.
    outliers: Array
    # The clusters of the baseline in which one row makes up most of the squares.
    dominated: int = 0

    def evidence(self) -> dict[str, Array]:
        """Return the evidence that each cluster moved, that it spread, and that it tightened."""
        moved = evidence.of_move(self.sums[:, ALONG_THE_GAP], self.baseline_sums[:, ALONG_THE_GAP])
        spread = evidence.of_higher_scores(self.sums[:, DISTANCE], self.baseline_sums[:, DISTANCE])
        tightened = evidence.of_higher_scores(
            self.baseline_sums[:, DISTANCE], self.sums[:, DISTANCE]
        )
        current, baseline = statistics.variances(self.now, self.before)
        # A few wild rows in the input drag the pooled centroid away, and drown both scores. The
        # outliers are counted from the baseline's centroid, and still show what the rest did.
        has_wild_rows = current > _WILD * baseline
        spread = np.where(has_wild_rows, np.maximum(spread, self._more_outliers()), spread)
        tightened[has_wild_rows] = 0
        # A move alone also leaves the smaller table's rows farther from the pooled centroid. So it
        # gets that evidence wherever it changes the distances more than the variance does.
        is_move = statistics.squared_moves(self.now, self.before) > abs(current - baseline)
        return {
            "moved": np.where(is_move, np.max([moved, spread, tightened], axis=0), moved),
            "spread": np.where(is_move, 0, spread),
            "tightened": np.where(is_move, 0, tightened),
        }

    def _more_outliers(self) -> Array:
        """Return the evidence that each cluster has a higher share of outliers than before."""
        sizes = self.before.weights
        at_or_past_limit = sizes + 1 - passes.outlier_rank(sizes)
        outliers = np.nan_to_num(self.outliers)
        return evidence.of_higher_share(outliers, self.now.weights, at_or_past_limit, sizes + 1)


class SecondScans(NamedTuple):
    """Holds what the second scans found. `shapes` is None if no cluster is in both tables."""

    shapes: Shapes | None
    sample: Sample
    baseline_sample: Sample


def scan_again(
    now: Census,
    before: Census,
    in_input: Array,
    in_baseline: Array,
    sampler: Sampler,
    baseline_sampler: Sampler,
) -> SecondScans:
    """Scan both tables, to measure the clusters that they share and to draw a sample of each.

    The two arrays hold each cluster's position in the input and in the baseline, or -1.
    """
    both = (in_input >= 0) & (in_baseline >= 0)
    if not both.any():
        return SecondScans(None, _only_draw(sampler), _only_draw(baseline_sampler))
    assert now.moments is not None
    assert before.moments is not None
    new = now.moments.take(in_input[both])
    old = before.moments.take(in_baseline[both])
    pooled = pool(new, old)
    baseline_sums, limits, farthest, baseline_sample = _measure_baseline(baseline_sampler, pooled)
    (sums, outliers), sample = _measure_input(sampler, pooled, new.keys, limits)
    outliers = np.where(np.isnan(limits), np.nan, outliers)
    shapes = Shapes(new, old, sums, baseline_sums, outliers, _dominated(old, limits, farthest))
    return SecondScans(shapes, sample, baseline_sample)


def _only_draw(sampler: Sampler) -> Sample:
    """Scan a table for its sample alone."""
    plan = sampler.plan

    def draw(batches: Batches) -> list[bytes]:
        drawer = RowDrawer(plan)
        for batch in batches:
            drawer.keep_from(batch)
        return drawer.pieces()

    with sampler.table.working("Drawing a sample"):
        pieces = fold(sampler.rows(), draw, pairwise(operator.add))
    return sampler.read(pieces or [])


def _measure_baseline(
    sampler: Sampler, pooled: PooledClusters
) -> tuple[Array, Array, Array, Sample]:
    """Scan the baseline, and return three arrays with an entry for each cluster, and its sample.

    The arrays are the sums of the rows' scores that the tests of drift need, the distance from the
    centroid beyond which a row is an outlier, and the distance of the farthest row.
    """
    table = sampler.table
    decoder = table.decoder()
    plan = sampler.plan

    def measure(batches: Batches) -> Batches:
        drawer = RowDrawer(plan)
        blocks = passes.scaled_blocks(drawer.passing(batches), decoder())
        distances = passes.measure_baseline(blocks, pooled)
        return passes.with_drawn_rows(distances, drawer, partition_number())

    measured = map_batches(sampler.rows(), measure, f"{passes.BASELINE_SCHEMA}, drawn binary")
    totals = ["max(IF(place >= from_top AND copies > 0, distance, NULL))", "max(distance)"]
    for index in range(SCORES * STATISTICS):
        merge = "sum" if index % STATISTICS < POWERS else "max"
        totals.append(f"{merge}(sums[{index}])")
    totals.append("max(drawn) AS drawn")
    by_cluster = _near_the_limits(measured).groupBy("cluster").agg(*map(F.expr, totals))
    with table.working("Measuring the baseline's clusters"), explaining_missing_packages():
        collected = sorted(by_cluster.collect())
    rows = [row[:-1] for row in collected if row.drawn is None]
    if len(rows) != len(pooled.sizes):
        raise table.changed()
    values = np.array(rows, float)
    sums = values[:, 3:].reshape(-1, SCORES, STATISTICS)
    if (row_counts(sums) != pooled.baseline.weights).any():
        raise table.changed()
    limits = values[:, 1]
    farthest = values[:, 2]
    sample = sampler.read([row.drawn for row in collected if row.drawn is not None])
    return sums, limits, farthest, sample


def _near_the_limits(measured: DataFrame) -> DataFrame:
    """Keep only the rows of `measured` that give each cluster's sums and its limit for outliers.

    `measured` has rows of sums, and rows of distances from the centroid. Each distance is in a
    `band`, which is a range of distances, and only the band that holds the limit is kept. The added
    column `place` counts the cluster's rows that are at least as far out. Counting the bands first
    spares the task of a large cluster from sorting all its rows.
    """
    # Both uses read one shuffle, so the table is scanned once. Keys that could be null would get
    # a filter from the join, on one side only, and so a second shuffle.
    keys = {name: F.coalesce(name, F.lit(0)) for name in ("cluster", "band")}
    rows = shuffled_once(measured.withColumns(keys), *keys)
    bands = rows.groupBy(*keys).agg(
        F.expr("sum(copies) AS size"), F.expr("max(from_top) AS wanted")
    )
    above = "sum(size) OVER (PARTITION BY cluster ORDER BY band DESC) - size AS above"
    chosen = bands.selectExpr("*", above).where("above < wanted AND wanted <= above + size")
    needed = rows.join(chosen, list(keys), "left").where("above IS NOT NULL OR copies = 0")
    place = "above + sum(copies) OVER (PARTITION BY cluster ORDER BY distance DESC) AS place"
    return needed.selectExpr("*", place)


def _measure_input(
    sampler: Sampler, pooled: PooledClusters, keys: list[str], limits: Array
) -> tuple[passes.InputMeasures, Sample]:
    """Scan the input, and return each cluster's sums of row scores and outliers, and a sample.

    An outlier lies farther from the baseline's centroid than the cluster's entry in `limits`.
    """
    table = sampler.table
    decoder = table.decoder()
    plan = sampler.plan

    def measure(batches: Batches) -> _Measured:
        drawer = RowDrawer(plan)
        blocks = passes.scaled_blocks(drawer.passing(batches), decoder())
        return passes.measure_input(blocks, pooled, keys, limits), drawer.pieces()

    def merge(first: _Measured, second: _Measured) -> _Measured:
        return first[0].merged(second[0]), first[1] + second[1]

    with table.working("Measuring the new rows"):
        measured = fold(sampler.rows(), measure, pairwise(merge))
    if measured is None:
        raise table.changed()
    measures, pieces = measured
    if (row_counts(measures.sums) != pooled.input_sizes).any():
        raise table.changed()
    return measures, sampler.read(pieces)


def _dominated(baseline: Moments, limits: Array, farthest: Array) -> int:
    """Count the baseline's clusters in which one row has over 80% of the squared distances.

    Only clusters of at least 100 rows count, and only if their other rows are not all equal.
    """
    sizes = baseline.weights
    held_out_squares = baseline.squares * passes.held_out_factors(sizes) ** 2
    # Beside rows that are all equal, the one that differs hides nothing.
    others_vary = limits > 1.000001 * quotient(farthest, sizes - 1, 0)
    is_dominated = (sizes >= 100) & (farthest**2 > 0.8 * held_out_squares) & others_vary
    return int(np.count_nonzero(is_dominated))
