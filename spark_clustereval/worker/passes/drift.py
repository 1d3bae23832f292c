"""The passes of drift: the clusters' centroids, and then each row's distance and scores."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, quotient, run_starts, stable_order
from spark_clustereval.worker.drift import score_sums
from spark_clustereval.worker.drift.drawn_rows import RowDrawer
from spark_clustereval.worker.drift.row_scores import SCORES, PooledClusters, score_rows
from spark_clustereval.worker.geometry import moments as cluster_moments
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import Block, is_sparse, stored_values
from spark_clustereval.worker.rows.decoding import Decoder, Tally

MAX_CLUSTERS = 100_000
# The second pass sends each task the baseline's centroids and the gaps to the input's. That takes
# 12 bytes a value, and up to 28 if they are sparse, since the two may have no position in common.
MAX_CENTROID_VALUES = 2**23
MAX_SPARSE_CENTROID_VALUES = 3_000_000
BASELINE_SCHEMA = (
    "cluster long, from_top long, band long, distance double, copies long, sums array<double>"
)
_BASELINE_NAMES = [field.split()[0] for field in BASELINE_SCHEMA.split(",")]
# Without these bits, a double tells numbers apart that differ by a thousandth.
_FINE_BITS = 42


class Centroids(NamedTuple):
    """The result of the first pass over one table: its counts of rows and its clusters' moments.

    `moments` is None if there are no rows or `too_many` clusters. If the features are `faulty`, it
    must not be used. `values` counts the numbers that the features of the clustered rows store.
    """

    tally: Tally
    faulty: bool = False
    too_many: bool = False
    moments: Moments | None = None
    values: int = 0

    def merged(self, other: Centroids) -> Centroids:
        parts = [moments for moments in (self.moments, other.moments) if moments is not None]
        widths = {part.centroids.shape[1] for part in parts}
        faulty = self.faulty or other.faulty or len(widths) > 1
        moments = cluster_moments.merge(parts) if parts and not faulty else None
        too_many = self.too_many or other.too_many or _are_too_many(moments)
        tally = self.tally.merged(other.tally)
        values = self.values + other.values
        return Centroids(tally, faulty, too_many, None if too_many else moments, values)


def _are_too_many(moments: Moments | None) -> bool:
    if moments is None:
        return False
    values = stored_values(moments.centroids).sum()
    most = MAX_SPARSE_CENTROID_VALUES if is_sparse(moments.centroids) else MAX_CENTROID_VALUES
    return bool(len(moments.keys) > MAX_CLUSTERS or values > most)


def scaled_blocks(batches: Iterable[pa.RecordBatch], decoder: Decoder) -> Iterator[Block]:
    """Decode the batches, and scale the rows to length 1 if the distance calls for that."""
    unit = decoder.distance.on_unit_sphere
    return (block.on_unit_sphere() if unit else block for block in decoder.blocks(batches))


def gather_centroids(batches: Iterable[pa.RecordBatch], decoder: Decoder) -> Centroids:
    """Return the moments of one partition's clusters, or stop early if they are too many."""
    parts: list[Moments] = []
    values = 0
    for block in scaled_blocks(batches, decoder):
        values += int(stored_values(block.points).sum())
        parts += cluster_moments.of_block(block.grouped())
        # Merging after every block would copy all the centroids each time.
        if sum(len(part.keys) for part in parts) > 3 * len(parts[0].keys):
            parts = [cluster_moments.merge(parts)]
            if _are_too_many(parts[0]):
                return Centroids(decoder.tally, too_many=True)
    moments = cluster_moments.merge(parts) if parts else None
    if _are_too_many(moments):
        return Centroids(decoder.tally, too_many=True)
    return Centroids(decoder.tally, decoder.faulty, False, moments, values)


def outlier_rank(sizes: Array) -> Array:
    """Return the rank of the distance that a new row exceeds one time in twenty, for each cluster.

    Ranks count from 1 at the least distance. In a cluster of under 19 rows, the rank is past the
    last.
    """
    # This is 19 (size + 1) / 20, rounded up in whole numbers.
    return -(-19 * (sizes.astype(np.int64) + 1) // 20)


class InputMeasures(NamedTuple):
    """Holds, for each cluster of the input, the sums of its rows' drift scores, and its outliers.

    `sums` has the layout that `drift.score_sums` describes, and `outliers` is a count.
    """

    sums: Array
    outliers: Array

    def merged(self, other: InputMeasures) -> InputMeasures:
        return InputMeasures(
            score_sums.merged(self.sums, other.sums), self.outliers + other.outliers
        )


def measure_input(
    blocks: Iterable[Block], pooled: PooledClusters, keys: list[str], limits: Array
) -> InputMeasures:
    """Sum the drift scores of the input's rows by cluster, and count each cluster's outliers.

    An outlier lies farther from the baseline's centroid than its cluster's entry in `limits`.
    `keys` are the input's keys for the clusters of `pooled`. Rows of other clusters are skipped.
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

    First come the distances from each row to the centroid of the rest of its cluster, among which
    Spark finds the limit of the outliers. Equal ones are sent once, with their `copies`. Then come
    each cluster's sums of scores, with its greatest distance and without copies.
    """
    sizes = pooled.baseline.weights
    from_top = sizes.astype(np.int64) + 1 - outlier_rank(sizes)
    factors = held_out_factors(sizes)
    typical = np.sqrt(pooled.baseline.variances) * factors
    sums = score_sums.no_sums(len(sizes), SCORES)
    farthest = np.zeros(len(sizes))

    def batch(clusters: Array, distances: Array, copies: Array, listed: pa.Array) -> pa.RecordBatch:
        bands = distance_bands(distances, typical[clusters])
        columns = [clusters.astype(np.int64), from_top[clusters], bands, distances, copies]
        return pa.RecordBatch.from_arrays([*map(pa.array, columns), listed], _BASELINE_NAMES)

    for block in _of_clusters(blocks, pooled.baseline.keys):
        distances, scores = score_rows(block, pooled, in_baseline=True)
        score_sums.add_rows(sums, block.codes[0], scores)
        clusters, held_out, copies = _distinct(block.codes[0], distances * factors[block.codes[0]])
        lasts = np.append(run_starts(clusters)[1:], len(clusters)) - 1
        farthest[clusters[lasts]] = np.maximum(farthest[clusters[lasts]], held_out[lasts])
        yield batch(clusters, held_out, copies, pa.nulls(len(copies), pa.list_(pa.float64())))
    present = np.flatnonzero(score_sums.row_counts(sums))
    if len(present):
        values = pa.array(sums[present].ravel())
        offsets = pa.array(np.arange(len(present) + 1) * sums[0].size, pa.int32())
        listed_sums = pa.ListArray.from_arrays(offsets, values)
        yield batch(present, farthest[present], np.zeros(len(present), np.int64), listed_sums)


def with_drawn_rows(
    measured: Iterable[pa.RecordBatch], drawer: RowDrawer, partition: int
) -> Iterator[pa.RecordBatch]:
    """Add the column `drawn` to the batches of `measure_baseline`, and a last row that fills it.

    That row holds the rows which `drawer` set aside. Its cluster is negative and differs for each
    partition, so that the row passes through Spark's grouping by cluster.
    """
    names = [*_BASELINE_NAMES, "drawn"]
    for batch in measured:
        yield pa.RecordBatch.from_arrays([*batch.columns, pa.nulls(len(batch), pa.binary())], names)
    for piece in drawer.pieces():
        numbers = [pa.array([number]) for number in (-1 - partition, 0, 0, 0.0, 0)]
        no_sums = pa.nulls(1, pa.list_(pa.float64()))
        yield pa.RecordBatch.from_arrays([*numbers, no_sums, pa.array([piece], pa.binary())], names)


def _distinct(clusters: Array, distances: Array) -> tuple[Array, Array, Array]:
    """Return the distinct pairs of a cluster and a distance, in order, with their counts."""
    order = np.argsort(distances)
    order = order[stable_order(clusters[order])]
    differs = (np.diff(clusters[order]) != 0) | (np.diff(distances[order]) != 0)
    starts = np.flatnonzero(np.append(True, differs))
    return clusters[order[starts]], distances[order[starts]], np.diff(starts, append=len(order))


def distance_bands(distances: Array, typical: Array) -> Array:
    """Return the number of each distance's bin. A greater distance never has a lower number.

    A bin spans a thousandth of the distance at most. In many dimensions all distances lie near
    `typical`, so it also spans at most a thousandth of the difference from that.
    """
    bands = np.zeros(len(distances), np.int64)
    for values in (distances, distances - typical):
        # The bits of a positive double rise with its value.
        magnitudes = np.abs(values).view(np.int64) >> _FINE_BITS
        bands += np.where(values < 0, -magnitudes, magnitudes)
    return bands


def held_out_factors(sizes: Array) -> Array:
    """Return size / (size - 1) for each cluster.

    A row is this many times as far from the centroid of its cluster's other rows as from the
    centroid of all of them.
    """
    return quotient(sizes, sizes - 1, 0)


def _of_clusters(blocks: Iterable[Block], keys: list[str]) -> Iterator[Block]:
    """Yield the rows whose cluster is among `keys`, with codes that are positions in `keys`."""
    for block in blocks:
        recoded = block._replace(codes=block.recoded([keys]))
        known = recoded.codes[0] >= 0
        if known.any():
            yield recoded if known.all() else recoded.take(known)
