"""A quick, seeded part of the scorecard of the advice."""

import pytest

from benchmarks.scorecard import advice
from benchmarks.scorecard.shapes import GENERATED

SHAPES = {shape.name: shape for shape in GENERATED}


@pytest.mark.parametrize("name", [shape.name for shape in GENERATED if shape.without_groups])
def test_rows_without_groups_hardly_ever_fall_into_two(name):
    (rate,) = advice.false_splits(name, SHAPES[name].without_groups, 20)
    assert rate.share <= 0.05


def test_two_lumps_five_deviations_apart_are_found():
    (rate,) = advice.two_lumps(30)
    assert rate.share >= 0.9


@pytest.mark.parametrize("name", ["Gaussian", "flags", "ratings", "counts"])
def test_planted_faults_are_found(name):
    fused, cut = advice.planted_faults(SHAPES[name], 10)
    assert min(fused.share, cut.share) >= 0.9


def test_two_fused_groups_of_amounts_that_are_mostly_zero_are_mostly_found():
    assert advice.planted_faults(SHAPES["mostly zeros"], 20)[0].share >= 0.6


@pytest.mark.parametrize("name", ["skewed", "heavy-tailed"])
def test_a_merge_is_advised_for_the_halves_of_a_group_and_not_for_true_groups(name):
    _, false, found = advice.merges(SHAPES[name], 10)
    assert false.hits == 0
    assert found.share >= 0.9


def test_advice_that_is_carried_out_raises_the_silhouette():
    (rate,) = advice.rises(SHAPES["counts"], 4)
    assert rate.hits == 0


@pytest.mark.slow
def test_the_misplaced_rows_of_unequal_clusters_are_near_the_true_count():
    (rate,) = advice.misplaced_counts(4)
    assert rate.share == 1
