"""A quick part of the scorecard: equally good clusterings tie, and a true lead is named."""

from functools import partial

import numpy as np
import pytest

from benchmarks.scorecard.shapes import OFFLINE
from benchmarks.scorecard.ties import ENTITIES, measured, of_silhouettes, of_topics
from spark_clustereval.worker.sampling.paired import paired_interval

SHAPES = {shape.name: shape for shape in OFFLINE}
CONTESTS = {
    "topics": partial(of_topics, SHAPES["Gaussian"]),
    "unequal topics": partial(of_topics, SHAPES["sizes of 1 to 1,000"]),
    "entities": ENTITIES["500 entities"],
    "stray rows": ENTITIES["entities with stray rows"],
    "silhouette": partial(of_silhouettes, SHAPES["heavy-tailed"], rows=150),
}


@pytest.mark.parametrize("name", CONTESTS)
@pytest.mark.slow
def test_false_winners_are_rare_and_a_lead_of_four_errors_is_named(name):
    false, found = measured("better", name, CONTESTS[name], seeds=500)
    assert false.share <= 0.07
    assert found.share >= 0.9


@pytest.mark.parametrize("groups", [3, 10, 30, 3000])
@pytest.mark.parametrize("changing", [1, 0.2, 0.05])
def test_the_paired_interval_covers_the_mean_of_the_population(groups, changing):
    covered = 0
    for seed in range(1000):
        random = np.random.default_rng(seed)
        changes = random.exponential(0.1, groups) * (random.random(groups) < changing)
        moments = changes.mean(), changes.var(), abs(changes).max(), np.count_nonzero(changes)
        low, high = paired_interval(groups, *moments)
        covered += low <= 0.1 * changing <= high
    assert covered >= 940
