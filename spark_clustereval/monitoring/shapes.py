"""The second scan of each table, which measures the rows against the baseline's centroids."""

from __future__ import annotations

import numpy as np
from pyspark.sql import functions as F

from spark_clustereval.features.table import FeatureTable
from spark_clustereval.monitoring.census import Census
from spark_clustereval.monitoring.statistics import Shapes
from spark_clustereval.spark.executors import (
    explaining_missing_packages,
    fold,
    map_batches,
    pairwise,
)
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.passes import drift as passes
from spark_clustereval.worker.rows.blocks import squared_norms


def measure_shapes(now: Census, before: Census, own: Array, theirs: Array) -> Shapes:
    """Return the shapes of the clusters that are at these positions in the two tables."""
    found, both = np.full((5, len(own)), np.nan), (own >= 0) & (theirs >= 0)
    if not both.any():
        return Shapes(found[0], found[1], found[2], 1.0, found[3], found[4])
    assert now.moments and before.moments and now.table and before.table  # noqa: PT018
    limits, beyond, directions, dominated = _limits(before.table, before.moments)
    new, old, limits = (
        now.moments.take(own[both]),
        before.moments.take(theirs[both]),
        limits[theirs[both]],
    )
    outliers = _outliers(now.table, old._replace(keys=new.keys), limits, new.weights)
    counts = (np.where(np.isnan(limits), np.nan, each) for each in (outliers, beyond[theirs[both]]))
    found[:, both] = [
        squared_norms(new.centroids - old.centroids),
        new.squares,
        old.squares,
        *counts,
    ]
    return Shapes(found[0], found[1], found[2], directions, found[3], found[4], dominated)


def _limits(table: FeatureTable, moments: Moments) -> tuple[Array, Array, float, int]:
    """Return the distance past which a row of each cluster is an outlier.

    The other results are `baseline_outliers`, `directions` and `dominated` of `Shapes`.
    """
    decoder = table.decoder()
    distances = map_batches(
        table.rows(False),
        lambda each: passes.held_out_distances(passes.scaled_blocks(each, decoder()), moments),
        passes.DISTANCE_SCHEMA,
    )
    farthest_first = "OVER (PARTITION BY cluster ORDER BY distance DESC)"
    places = f"row_number() {farthest_first} AS place", f"rank() {farthest_first} - 1 AS beyond"
    totals = [
        "count(*)",
        *(f"max(IF(place = from_top, {n}, NULL))" for n in ("distance", "beyond")),
    ]
    totals += [f"{total}(pow(distance, 2))" for total in ("avg", "var_pop", "max")]
    by_cluster = distances.selectExpr("*", *places).groupBy("cluster").agg(*map(F.expr, totals))
    with table.working("Measuring the baseline's clusters"), explaining_missing_packages():
        rows = sorted(by_cluster.collect())
    if [(row[0], row[1]) for row in rows] != list(enumerate(moments.weights.tolist())):
        raise table.changed()
    _, sizes, limits, beyond, means, variances, farthest = np.array(rows, float).T
    # Around a Gaussian in v equal directions, a squared distance varies by 2 / v of its square.
    # A few rows understate that, and count for less.
    weights = np.where(means > 0, np.maximum(sizes - 3, 0), 0)
    relative = quotient(variances, means**2, 0) * quotient(sizes, sizes - 2, 0)
    usual = float(quotient(weights @ relative, weights.sum(), 2))
    directions = float(np.clip(quotient(2, usual, 1), 1, moments.centroids.shape[1]))
    # Beside rows that are all equal, the one that differs hides nothing.
    others_vary = limits > 1.000001 * quotient(np.sqrt(farthest), sizes - 1, 0)
    dominated = np.count_nonzero((sizes >= 100) & (farthest > 0.8 * means * sizes) & others_vary)
    return limits, beyond, directions, int(dominated)


def _outliers(table: FeatureTable, centres: Moments, limits: Array, sizes: Array) -> Array:
    decoder = table.decoder()
    with table.working("Measuring the new rows"):
        found = fold(
            table.rows(False),
            lambda each: passes.count_outliers(
                passes.scaled_blocks(each, decoder()), centres, limits
            ),
            pairwise(np.add),
        )
    if found is None or (found[0] != sizes).any():
        raise table.changed()
    return found[1]
