"""The mathematics, without Spark."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist

from spark_clustereval.definitions import DISTANCES
from spark_clustereval.worker.geometry.distances import squared_tiles
from spark_clustereval.worker.labels.expected_mutual_info import Histograms, expected_information
from spark_clustereval.worker.rows import decoding


def literal_expected_mi(first, second):
    total, result = sum(first), 0.0
    for a, count_a in Counter(first).items():
        for b, count_b in Counter(second).items():
            mean = a * b / total
            reach = 12 * mean**0.5 + 40
            n = np.arange(max(1, int(mean - reach)), min(a, b, int(mean + reach)) + 1)
            chances = stats.hypergeom.pmf(n, total, a, b)
            result += count_a * count_b * (chances * n * np.log(n / mean)).sum()
    return result / total


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([5, 3, 1, 1], [9, 1]),
        (list(range(1, 260)), [33_000, 600, 69, 1]),
        ([6_000_000, 2_000_000], [5_000_000, 3_000_000]),
    ],
    ids=["small", "crowded octaves", "large means"],
)
@pytest.mark.slow
def test_expected_mutual_info(first, second):
    sides = (np.array([*Counter(each).items()], float).T for each in (first, second))
    (found,) = expected_information(*(Histograms(np.zeros(len(n), int), n, c) for n, c in sides), 1)
    assert found == pytest.approx(literal_expected_mi(first, second), rel=1e-10, abs=1e-9)


def all_squares(references, queries):
    return np.hstack([tile.copy() for _, tile in squared_tiles(references, queries)])


@pytest.mark.parametrize("seed", range(5))
def test_distances_keep_their_digits_among_far_apart_crowds(seed):
    rng = np.random.default_rng(seed)
    crowds = 1e9 * rng.standard_normal((3, 5))
    points = crowds[rng.integers(0, 3, 400)] + rng.integers(0, 2, (400, 1)) * rng.random((400, 5))
    expected = cdist(points[:300], points, "sqeuclidean")
    np.testing.assert_allclose(all_squares(points[:300], points), expected, rtol=1e-8, atol=0)


def test_sparse_distances():
    points = sparse.random(60, 10_000, 0.01, "csr", random_state=0)
    expected = cdist(points.toarray(), points.toarray(), "sqeuclidean")
    np.testing.assert_allclose(all_squares(points, points), expected, rtol=1e-12, atol=0)


def test_decoder_honours_slices_and_bounds_its_blocks(monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_VALUES", 40)
    points = np.arange(200.0).reshape(100, 2)
    columns = {"key0": ["=a"] * 100, "values": points.tolist(), "priority": [0.5] * 100}
    batch = pa.RecordBatch.from_pydict(columns)
    blocks = list(
        decoding.Decoder(1, DISTANCES["euclidean"]).blocks([batch.slice(0, 0), batch.slice(7, 80)])
    )
    assert max(block.rows for block in blocks) <= 30
    np.testing.assert_array_equal(np.vstack([block.points for block in blocks]), points[7:87])
