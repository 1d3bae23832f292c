"""A quick version of the coverage benchmark."""

import numpy as np
import pytest

from benchmarks.accuracy import cluster_coverage_of, coverage_of
from benchmarks.shapes import shapes


@pytest.mark.slow
@pytest.mark.parametrize("one_pass", [True, False])
def test_intervals_cover_on_awkward_shapes(one_pass):
    found = {name: coverage_of(*shape, 30, one_pass) for name, shape in shapes(5000).items()}
    covered = np.array([each.covered[0] for each in found.values()])
    assert covered.mean() >= 0.92
    assert covered.min() >= 0.8
    assert max(each.errors[:, 0].mean() for each in found.values()) < 0.001


@pytest.mark.slow
def test_the_intervals_of_clusters_cover_on_awkward_shapes():
    found = {name: cluster_coverage_of(*shape, 6) for name, shape in shapes(5000).items()}
    assert np.mean([each.covered for each in found.values()]) >= 0.95
    assert min(each.covered for each in found.values()) >= 0.88
    assert found["2,000 small clusters"].by_references == 1
    assert found["heavy tails"].by_references == 0
