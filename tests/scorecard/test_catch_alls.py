"""A quick, seeded part of the scorecard of the catch-alls."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from benchmarks.scorecard import catch_alls
from benchmarks.scorecard.advice import block_of
from benchmarks.scorecard.shapes import GENERATED
from spark_clustereval.worker.advice.catch_alls import catch_alls_among

SHAPES = {shape.name: shape for shape in GENERATED}


@pytest.mark.parametrize("name", ["skewed", "ratings", "mostly zeros"])
def test_planted_leftovers_are_the_only_catch_all(name):
    false, found = catch_alls.planted(SHAPES[name], 3)
    assert (false.hits, found.hits) == (0, 3)


def test_a_wide_group_with_a_place_of_its_own_is_no_catch_all():
    (rate,) = catch_alls.beside_a_wide_group(SHAPES["skewed"], 4)
    assert rate.hits == 0


def test_a_wide_segment_beside_one_tight_one_is_no_catch_all():
    random = np.random.default_rng(0)
    clusters = np.arange(400) % 4
    points = random.normal(np.array([-30, 0, 0, 30])[clusters], np.array([1, 1, 5, 1])[clusters])
    assert catch_alls.named(points[:, None], clusters, random) == set()


def test_of_random_clusters_none_is_singled_out():
    random = np.random.default_rng(0)
    assert catch_alls.named(random.random((600, 8)), np.arange(600) % 6, random) == set()


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
def test_the_contrast_is_the_energy_distance_to_the_other_rows(distance):
    random = np.random.default_rng(0)
    points, groups = SHAPES["Gaussian"].with_groups(300, random)
    clusters = catch_alls.with_leftovers(groups, random, 0.2)
    metric = distance.replace("manhattan", "cityblock")
    contrasts = []
    for cluster in range(6):
        inside = points[clusters == cluster]
        outside = points[clusters != cluster]
        within = pdist(inside, metric).mean() + pdist(outside, metric).mean()
        contrasts.append(1 - within / 2 / cdist(inside, outside, metric).mean())
    block = block_of(points, clusters, random)
    (catch_all,) = catch_alls_among(block, [block.keys[0][5]], distance)
    assert catch_all[1:] == pytest.approx((contrasts[5], np.median(contrasts[:5])))
