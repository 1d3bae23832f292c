"""The passes of drift: the clusters' centroids, and then each row's distance and scores."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.drift import score_sums
from spark_clustereval.worker.drift.row_scores import SCORES, PooledClusters, score_rows
from spark_clustereval.worker.geometry import moments as cluster_moments
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import Block, stored_values
from spark_clustereval.worker.rows.decoding import Decoder, Tally

MAX_CLUSTERS, MAX_CENTROID_VALUES = 100_000, 2**23
BASELINE_SCHEMA = "cluster long, from_top long, distance double, sums array<double>"


class Centroids(NamedTuple):
    tally: Tally
    faulty: bool = False
    too_many: bool = False
    moments: Moments | None = None

    def merged(self, other: Centroids) -> Centroids:
        parts = [each.moments for each in (self, other) if each.moments is not None]
        faulty = self.faulty or other.faulty or len({p.centroids.shape[1] for p in parts}) > 1
        moments = cluster_moments.merge(parts) if parts and not faulty else None
        too_many = self.too_many or other.too_many or _are_too_many(moments)
        tally = self.tally.merged(other.tally)
        return Centroids(tally, faulty, too_many, None if too_many else moments)


def _are_too_many(moments: Moments | None) -> bool:
    if moments is None:
        return False
    values = stored_values(moments.centroids).sum()
    return bool(len(moments.keys) > MAX_CLUSTERS or values > MAX_CENTROID_VALUES)


def scaled_blocks(batches: Iterable[pa.RecordBatch], decoder: Decoder) -> Iterator[Block]:
    unit = decoder.distance.on_unit_sphere
    return (block.on_unit_sphere() if unit else block for block in decoder.blocks(batches))


def gather_centroids(batches: Iterable[pa.RecordBatch], decoder: Decoder) -> Centroids:
    parts: list[Moments] = []
    for block in scaled_blocks(batches, decoder):
        parts += cluster_moments.of_block(block.grouped())
        # Merging after every block would copy all the centroids each time.
        if sum(len(each.keys) for each in parts) > 3 * len(parts[0].keys):
            parts = [cluster_moments.merge(parts)]
            if _are_too_many(parts[0]):
                return Centroids(decoder.tally, too_many=True)
    moments = cluster_moments.merge(parts) if parts else None
    if _are_too_many(moments):
        return Centroids(decoder.tally, too_many=True)
    return Centroids(decoder.tally, decoder.faulty, False, moments)


def outlier_rank(sizes: Array) -> Array:
    """Return which of a cluster's distances, from the least, a new row exceeds one time in twenty.

    Below 19 rows, that is past the last.
    """
    return -(-19 * (sizes.astype(np.int64) + 1) // 20)


class InputMeasures(NamedTuple):
    sums: Array
    outliers: Array

    def merged(self, other: InputMeasures) -> InputMeasures:
        return InputMeasures(
            score_sums.merged(self.sums, other.sums), self.outliers + other.outliers
        )


def measure_input(
    blocks: Iterable[Block], pooled: PooledClusters, keys: list[str], limits: Array
) -> InputMeasures:
    """Sum each cluster's scores, and count its rows that lie farther out than its limit.

    `keys` are the input's keys for the clusters of `pooled`.
    """
    sums = score_sums.no_sums(len(keys), SCORES)
    outliers = np.zeros(len(keys))
    for block in _of_clusters(blocks, keys):
        clusters = block.codes[0]
        distances, scores = score_rows(block, pooled, in_baseline=False)
        score_sums.add_rows(sums, clusters, scores)
        outliers += np.bincount(clusters, distances > limits[clusters], len(keys))
    return InputMeasures(sums, outliers)


def measure_baseline(blocks: Iterable[Block], pooled: PooledClusters) -> Iterator[pa.RecordBatch]:
    """Yield `BASELINE_SCHEMA`, in rows of two kinds, so that one scan gives both.

    First comes each row's distance to the centroid of the rest of its cluster, which Spark sorts
    for the limit of the outliers. Then come each cluster's sums of scores, without a distance.
    """
    sizes = pooled.baseline.weights
    from_top = sizes.astype(np.int64) + 1 - outlier_rank(sizes)
    sums = score_sums.no_sums(len(sizes), SCORES)

    def batch(clusters: Array, distances: pa.Array, listed_sums: pa.Array) -> pa.RecordBatch:
        columns = [pa.array(clusters, pa.int64()), pa.array(from_top[clusters])]
        return pa.RecordBatch.from_arrays([*columns, distances, listed_sums], list("abcd"))

    for block in _of_clusters(blocks, pooled.baseline.keys):
        clusters = block.codes[0]
        distances, scores = score_rows(block, pooled, in_baseline=True)
        score_sums.add_rows(sums, clusters, scores)
        held_out = distances * held_out_factors(sizes)[clusters]
        yield batch(clusters, pa.array(held_out), pa.nulls(block.rows, pa.list_(pa.float64())))
    present = np.flatnonzero(score_sums.row_counts(sums))
    if len(present):
        values = pa.array(sums[present].ravel())
        offsets = pa.array(np.arange(len(present) + 1) * sums[0].size, pa.int32())
        listed_sums = pa.ListArray.from_arrays(offsets, values)
        yield batch(present, pa.nulls(len(present), pa.float64()), listed_sums)


def held_out_factors(sizes: Array) -> Array:
    """Return how many times as far a row is from the centroid of the others as from that of all."""
    return quotient(sizes, sizes - 1, 0)


def _of_clusters(blocks: Iterable[Block], keys: list[str]) -> Iterator[Block]:
    """Yield the rows of these clusters, coded by their positions among them."""
    for block in blocks:
        recoded = block._replace(codes=block.recoded([keys]))
        known = recoded.codes[0] >= 0
        if known.any():
            yield recoded if known.all() else recoded.take(known)
