"""The yardstick of the silhouette: what k-means scores on rows that have no groups."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from spark_clustereval.features.silhouette.estimates import with_interval
from spark_clustereval.features.state import Clustering
from spark_clustereval.registry import computes
from spark_clustereval.results.scores import Score, undefined
from spark_clustereval.worker.arrays import Array, Points
from spark_clustereval.worker.geometry.distances import manhattan_tiles, squared_tiles
from spark_clustereval.worker.geometry.k_means import k_means
from spark_clustereval.worker.geometry.silhouette import from_means, from_squares, silhouettes
from spark_clustereval.worker.rows.blocks import is_sparse, squared_norms
from spark_clustereval.worker.sampling.intervals import Estimate
from spark_clustereval.worker.sampling.priority_sample import pooled_draw
from spark_clustereval.worker.sampling.quantiles import student_95

# A draw has the table's rows, up to this many in all, or this many a cluster if that is more.
_ROWS, _ROWS_A_CLUSTER = 4000, 20
# Of rows, times clusters, times dimensions. At this limit the draws take about a minute.
_MAX_WORK, _LEAST_WIDTH = 2**34, 32
# The rows that give the covariance, those of them that span wider rows, and those that are scored.
_SAMPLED, _SPANNING, _SCORED = 10_000, 1000, 500
_DRAWS_OF_EACH, _DRAWS = 2, 5


@computes
def silhouette_chance(clustering: Clustering) -> Score:
    state = clustering.features
    sample = state.summary_for_sampling().priority_sample
    drawn, chances = pooled_draw(sample, _SAMPLED)
    block, sizes = sample.block.take(drawn), clustering.sizes
    with state.table.working("Clustering random rows for silhouette_chance"):
        return chance_of(
            block.points,
            block.weights / chances,
            round(sizes.weight),
            round(sizes.clusters),
            state.options.distance,
            state.options.seed,
        )


def chance_of(
    points: Points, weights: Array, rows: int, clusters: int, distance: str, seed: int
) -> Score:
    """Return the yardstick for a table of `rows`, of which these are a weighted sample."""
    rows = min(rows, max(_ROWS, _ROWS_A_CLUSTER * clusters))
    wide = is_sparse(points) or points.shape[1] > _SPANNING
    if wide and distance == "manhattan":
        return undefined(f"under this distance it takes up to {_SPANNING:,} dense dimensions")
    if rows * clusters * np.clip(points.shape[1], _LEAST_WIDTH, _SPANNING) > _MAX_WORK:
        return undefined(f"k-means with {clusters:,} clusters of this width would take too long")
    if wide:
        points, weights = _within_their_span(points[:_SPANNING]), weights[:_SPANNING]
    mean = np.average(points, axis=0, weights=weights)
    centred = points - mean
    variances, axes = np.linalg.eigh((centred.T * (weights / weights.sum())) @ centred)
    deviations, random = np.sqrt(variances.clip(0)), np.random.default_rng(int(seed) % 2**64)
    shape = (rows, len(deviations))

    def scored(draw: Callable[[], Array]) -> float:
        drawn = draw() * deviations
        if distance == "manhattan":
            # Only this distance depends on the axes.
            drawn = drawn @ axes.T
        if distance == "cosine":
            drawn += mean @ axes
            drawn /= np.sqrt(squared_norms(drawn)).clip(1e-300)[:, None]
        return _silhouette(drawn, k_means(drawn, clusters, random), distance)

    kinds = {
        "a Gaussian": lambda: random.standard_normal(shape, np.float32),
        "a uniform box": lambda: (random.random(shape, np.float32) - 0.5) * math.sqrt(12),
    }
    found = {name: [scored(draw) for _ in range(_DRAWS_OF_EACH)] for name, draw in kinds.items()}
    higher = max(found, key=lambda name: sum(found[name]))
    values = found[higher] + [scored(kinds[higher]) for _ in range(_DRAWS - _DRAWS_OF_EACH)]
    # The interval is for one more draw, because the user's table would be one.
    half_width = student_95(_DRAWS - 1) * np.std(values, ddof=1) * math.sqrt(1 + 1 / _DRAWS)
    note = f"k-means on {_DRAWS} draws of {rows:,} rows from {higher}"
    return with_interval(Estimate(sum(values) / _DRAWS, half_width), f"simulated, {distance}", note)


def _within_their_span(points: Points) -> Array:
    """Return coordinates with the same lengths and angles, in no more dimensions than rows."""
    points = points.astype(np.float64)
    products = points @ points.T
    values, vectors = np.linalg.eigh(products.toarray() if is_sparse(products) else products)
    return vectors * np.sqrt(values.clip(0))


def _silhouette(points: Array, clusters: Array, distance: str) -> float:
    """Return the mean silhouette of the first rows, which are in random order, against all."""
    from scipy import sparse

    _, own, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    shares = sparse.csr_matrix((1 / sizes[own], (own, np.arange(len(own)))))
    queries, own = points[:_SCORED], own[:_SCORED]
    if distance == "manhattan":
        means = [shares @ tile for _, tile in manhattan_tiles(points, queries)]
    else:
        tiles = squared_tiles(points, queries)
        means = [shares @ from_squares(tile, distance) for _, tile in tiles]
    to_own, separation, _ = from_means(np.hstack(means), own)
    return float(silhouettes(to_own, separation, sizes[own].astype(float)).mean())
