"""Rows scored against a few references of each cluster, and voters that are packed."""

import numpy as np
import pytest
from scipy import sparse

from benchmarks.shapes import block_of
from spark_clustereval.spark.executors import pickled
from spark_clustereval.worker.advice.cluster_rows import References
from spark_clustereval.worker.advice.neighbours import MoveFinder
from spark_clustereval.worker.advice.packing import packed
from spark_clustereval.worker.geometry.among_references import estimate
from spark_clustereval.worker.geometry.moments import of_block
from spark_clustereval.worker.sampling.references import (
    draw_references,
    merge_references,
    quotas_within,
    weigh_references,
)
from tests.support.oracles import blobs, row_silhouettes


def estimated(block, total, distance="euclidean"):
    (moments,) = of_block(block.grouped())
    quotas = quotas_within(total, 512, moments)
    samples = weigh_references(draw_references([block], moments, quotas), moments, quotas)
    assert samples.counts.sum() < 1.3 * total
    return estimate(block, [(moments, samples)], distance)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_all_rows_as_references_give_the_exact_values(kind, distance):
    points, clusters = blobs(0, 400, clusters=40)
    points[:9] = points[0]
    clusters[-1] = 99
    weights = 1 + np.arange(400) % 3 * (clusters != 99)
    block = block_of(points, clusters)._replace(points=kind(points), weights=weights * 1.0)
    block = block._replace(priorities=block.priorities / weights)
    repeated = (np.repeat(each, weights, axis=0) for each in (points, clusters))
    expected = row_silhouettes(*repeated, distance).iloc[np.cumsum(weights) - 1]
    found = estimated(block, 400, distance)
    assert found.compactness == pytest.approx(expected.a.to_numpy())
    assert found.separation == pytest.approx(expected.b.to_numpy())


@pytest.mark.parametrize("outliers", [0, 5])
def test_three_references_a_cluster_serve_wide_rows(outliers):
    points, clusters = blobs(1, 1500, width=128, clusters=50, apart=0.5)
    points[:outliers] *= 100
    found = estimated(block_of(points, clusters), 150)
    errors = abs(found.silhouette - row_silhouettes(points, clusters).s)
    assert errors.mean() < 0.004
    # That includes the rows that are references themselves.
    assert errors.max() < 0.04


def test_the_references_are_the_same_however_the_rows_are_split():
    block = block_of(*blobs(2, 1000))
    (moments,) = of_block(block.grouped())
    halves = (draw_references([block.take(slice(at, at + 500))], moments, 20) for at in (0, 500))
    whole = draw_references([block], moments, 20)
    assert np.array_equal(merge_references(*halves)[0].points, whole[0].points)


def twelve_of_each(points, clusters):
    block = block_of(points[:, :1].toarray() if sparse.issparse(points) else points, clusters)
    block = block._replace(points=points).grouped()
    bounds = np.arange(0, block.rows + 1, 12)
    return block, References(*of_block(block), block.points, block.weights, block.weights, bounds)


@pytest.mark.parametrize(("clusters", "width"), [(1000, 1536), (2**22 // 256, 256)])
def test_packed_voters_fit_a_closure(clusters, width):
    rows = 12 * clusters
    moments = of_block(block_of(np.zeros((clusters, width)), np.arange(clusters)))[0]
    points = np.broadcast_to(np.arange(width, dtype=float), (rows, width))
    voters = References(moments, points, np.ones(rows), np.ones(rows), np.arange(0, rows + 1, 12))
    assert points.nbytes > 128 * 2**20
    assert len(pickled(MoveFinder(packed(voters), False, False))) < 95e6


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_packed_voters_vote_alike(kind):
    rng = np.random.default_rng(0)
    clusters = np.arange(240) // 12
    points = 3 * rng.standard_normal((20, 64))[clusters] + rng.standard_normal((240, 64))
    strays = [0, 50, 100]
    points[strays] = points[[200, 220, 230]] + 0.1
    block, voters = twelve_of_each(kind(points * 1e50), clusters)
    rows, (suggested, _) = MoveFinder(packed(voters), False, False)(block)
    moves = dict(zip(block.codes[0, rows], suggested, strict=True))
    assert moves == {0: "=16", 4: "=18", 8: "=19"}
