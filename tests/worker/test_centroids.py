"""The kernels that serve many clusters, against brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from benchmarks.shapes import block_of
from spark_clustereval.worker.arrays import slices
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.geometry.silhouette import candidates, joined
from spark_clustereval.worker.passes.first_pass import FirstPassPlan, summarise_blocks


def clustered(clusters, width, scale=1.0, offset=0.0):
    """Return three rows of each cluster, their clusters' numbers, and the moments."""
    rng = np.random.default_rng(0)
    names = rng.permutation(3 * clusters) % clusters
    points = rng.standard_normal((clusters, width))[names] + rng.standard_normal(
        (len(names), width)
    )
    whole = block_of(points * scale + offset, names)
    blocks = [whole.take(part) for part in slices(whole.rows, 500)]
    moments = summarise_blocks(blocks, FirstPassPlan(10)).moments
    return whole.points, Centroids(moments).codes_of(whole)[0], moments


def mean_distances(points, codes, rows, metric):
    distances = cdist(points[:rows], points[np.argsort(codes)], metric)
    return distances.reshape(rows, -1, 3).mean(axis=2)


@pytest.mark.parametrize(
    ("clusters", "width", "scale", "offset"),
    [
        (300, 256, 1, 0),
        (300, 256, 1, 1e6),
        (300, 256, 1e40, 0),
        (300, 256, 1e-30, 0),
        (9000, 4, 1, 0),
    ],
)
def test_the_closed_form_is_exact(clusters, width, scale, offset):
    points, codes, moments = clustered(clusters, width, scale, offset)
    means, home = mean_distances(points, codes, 200, "sqeuclidean"), (np.arange(200), codes[:200])
    own, means[home] = means[home] * 1.5, np.inf
    nearest = np.empty((1, 200), np.intp)
    found = Centroids(moments).silhouettes(points[:200], codes[None, :200], "sqeuclidean", nearest)
    expected = (means.min(axis=1) - own) / np.maximum(means.min(axis=1), own)
    np.testing.assert_allclose(found[0], expected, atol=1e-9)
    np.testing.assert_array_equal(nearest[0], means.argmin(axis=1))


@pytest.mark.parametrize("clusters", [300, 9000])
def test_the_candidates_are_those_that_the_bounds_allow(clusters):
    points, codes, (moments,) = clustered(clusters, 4)
    own = codes[:200]
    found = joined(candidates(moments, points[:200], own, "euclidean", np.full(200, np.inf)))
    upper, home = mean_distances(points, codes, 200, "sqeuclidean"), (np.arange(200), own)
    lower = cdist(points[:200], moments.centroids, "sqeuclidean")
    upper[home], lower[home] = np.inf, 0
    np.testing.assert_array_equal(found[::-1], np.nonzero(lower <= upper.min(axis=1)[:, None]))
