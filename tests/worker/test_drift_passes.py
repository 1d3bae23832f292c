"""What the passes of drift send to a task, and what one task gets from them."""

import numpy as np
import pytest
from scipy import sparse

from benchmarks.scorecard.drift import block_of, census_of
from benchmarks.scorecard.shapes import Table
from spark_clustereval.definitions import DISTANCES
from spark_clustereval.spark.executors import pickled
from spark_clustereval.worker.drift.row_scores import pool
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.passes import drift as passes
from spark_clustereval.worker.rows.decoding import Decoder

ROWS = 50_000
RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.standard_normal((ROWS, 2))
ANGLES = RANDOM.uniform(0, 2 * np.pi, ROWS // 2)
HALF_RING = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]) * (1 + 1e-6 * NORMAL[::2, :1])
SHAPES = {
    "normal": NORMAL,
    "one wild row": np.vstack([NORMAL, [[1e4, 0]]]),
    "thin ring": np.vstack([HALF_RING, -HALF_RING]),
    "ratings": RANDOM.integers(1, 4, (ROWS, 2)).astype(float),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_distances_of_one_cluster_spread_over_many_bands(shape):
    points = SHAPES[shape]
    block = block_of(Table(points, np.zeros(len(points), int)), "euclidean")
    moments = census_of(block).moments
    rows, _ = passes.measure_baseline([block], pool(moments, moments))
    rows = rows.to_pandas().sort_values("distance")
    assert rows.copies.sum() == len(points)
    assert rows.band.is_monotonic_increasing
    assert rows.band.value_counts().max() < ROWS / 500


def sparse_centroids(values, first_column):
    clusters = passes.MAX_CLUSTERS
    each = values // clusters
    columns = np.tile(first_column + np.arange(each), clusters)
    starts = each * np.arange(clusters + 1)
    centroids = sparse.csr_matrix((np.ones(len(columns)), columns, starts), (clusters, 2**24))
    sizes = np.full(clusters, 2.0)
    return Moments([f"={n}" for n in range(clusters)], sizes + 0, sizes, centroids, sizes / 2)


def test_the_most_sparse_centroids_that_are_accepted_fit_a_closure():
    def gathered(moments):
        nothing = passes.Centroids(Decoder(1, DISTANCES["euclidean"]).tally)
        return nothing.merged(nothing._replace(moments=moments))

    most = passes.MAX_SPARSE_CENTROID_VALUES
    assert gathered(sparse_centroids(most + passes.MAX_CLUSTERS, 0)).too_many
    # No position is in both tables, so the gaps have twice as many values.
    now, before = (gathered(sparse_centroids(most, first)).moments for first in (0, 1000))
    pooled = pool(now, before)
    keys = now.keys
    limits = np.ones(len(keys))
    closure = pickled(lambda blocks: passes.measure_input(blocks, pooled, keys, limits))
    assert len(closure) < 100e6
