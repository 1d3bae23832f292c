"""The passes of drift: the clusters' centroids, and the rows' distances from the baseline's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.geometry import moments as cluster_moments
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import Block, stored_values
from spark_clustereval.worker.rows.cluster_groups import centroid_distances
from spark_clustereval.worker.rows.decoding import Decoder, Tally

MAX_CLUSTERS, MAX_CENTROID_VALUES = 100_000, 2**23
DISTANCE_SCHEMA = "cluster long, from_top long, distance double"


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


def held_out_distances(blocks: Iterable[Block], moments: Moments) -> Iterator[pa.RecordBatch]:
    """Yield `DISTANCE_SCHEMA`: each row's distance to the centroid of the rest of its cluster."""
    sizes = moments.weights
    from_top = sizes.astype(np.int64) + 1 - outlier_rank(sizes)
    for block in blocks:
        own = block.recoded([moments.keys])
        distances = centroid_distances(block._replace(codes=own), moments)
        held_out = distances * quotient(sizes, sizes - 1, 0)[own[0]]
        columns = own[0].astype(np.int64), from_top[own[0]], held_out
        yield pa.RecordBatch.from_arrays(list(map(pa.array, columns)), list("abc"))


def count_outliers(blocks: Iterable[Block], moments: Moments, limits: Array) -> Array:
    """Count, for each cluster of `moments`, its rows and those farther out than its limit."""
    counts = np.zeros((2, len(limits)))
    for block in blocks:
        own = block.recoded([moments.keys])
        known = block._replace(codes=own).take(own[0] >= 0)
        if known.rows:
            beyond = centroid_distances(known, moments) > limits[known.codes[0]]
            counts += [np.bincount(known.codes[0], each, len(limits)) for each in (None, beyond)]
    return counts
