"""The second scan of each table, which measures the rows against both tables' centroids."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.drift import evidence, statistics
from spark_clustereval.drift.first_scan import Census
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.inputs.sharing import shuffled_once
from spark_clustereval.spark.executors import (
    explaining_missing_packages,
    fold,
    map_batches,
    pairwise,
)
from spark_clustereval.worker.arrays import Array, quotient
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


def measure_shapes(
    now: Census, before: Census, in_input: Array, in_baseline: Array
) -> Shapes | None:
    """Scan both tables to measure the clusters that they share, or return None if they share none.

    The two arrays hold each cluster's position in the input and in the baseline, or -1.
    """
    both = (in_input >= 0) & (in_baseline >= 0)
    if not both.any():
        return None
    assert now.moments is not None
    assert before.moments is not None
    assert now.table is not None
    assert before.table is not None
    new = now.moments.take(in_input[both])
    old = before.moments.take(in_baseline[both])
    pooled = pool(new, old)
    baseline_sums, limits, farthest = _measure_baseline(before.table, pooled)
    sums, outliers = _measure_input(now.table, pooled, new.keys, limits)
    outliers = np.where(np.isnan(limits), np.nan, outliers)
    return Shapes(new, old, sums, baseline_sums, outliers, _dominated(old, limits, farthest))


def _measure_baseline(table: FeatureTable, pooled: PooledClusters) -> tuple[Array, Array, Array]:
    """Scan the baseline, and return three arrays with an entry for each cluster.

    They are the sums of the rows' scores that the tests of drift need, the distance from the
    centroid beyond which a row is an outlier, and the distance of the farthest row.
    """
    decoder = table.decoder()
    measured = map_batches(
        table.rows(False),
        lambda batches: passes.measure_baseline(passes.scaled_blocks(batches, decoder()), pooled),
        passes.BASELINE_SCHEMA,
    )
    totals = ["max(IF(place >= from_top AND copies > 0, distance, NULL))", "max(distance)"]
    for index in range(SCORES * STATISTICS):
        merge = "sum" if index % STATISTICS < POWERS else "max"
        totals.append(f"{merge}(sums[{index}])")
    by_cluster = _near_the_limits(measured).groupBy("cluster").agg(*map(F.expr, totals))
    with table.working("Measuring the baseline's clusters"), explaining_missing_packages():
        rows = sorted(by_cluster.collect())
    if len(rows) != len(pooled.sizes):
        raise table.changed()
    values = np.array(rows, float)
    sums = values[:, 3:].reshape(-1, SCORES, STATISTICS)
    if (row_counts(sums) != pooled.baseline.weights).any():
        raise table.changed()
    limits = values[:, 1]
    farthest = values[:, 2]
    return sums, limits, farthest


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
    table: FeatureTable, pooled: PooledClusters, keys: list[str], limits: Array
) -> passes.InputMeasures:
    """Scan the input, and return each cluster's sums of row scores and its count of outliers.

    An outlier lies farther from the baseline's centroid than the cluster's entry in `limits`.
    """
    decoder = table.decoder()
    with table.working("Measuring the new rows"):
        measures = fold(
            table.rows(False),
            lambda batches: passes.measure_input(
                passes.scaled_blocks(batches, decoder()), pooled, keys, limits
            ),
            pairwise(passes.InputMeasures.merged),
        )
    if measures is None or (row_counts(measures.sums) != pooled.input_sizes).any():
        raise table.changed()
    return measures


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
