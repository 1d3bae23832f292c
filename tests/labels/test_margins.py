"""The margin of a comparison, and its verdict."""

import numpy as np
import pytest

import spark_clustereval as ce
from benchmarks.scorecard.ties import (
    bcubed_influences,
    change_and_margin,
    codes_of,
    with_merges_and_splits,
    with_strays,
)
from spark_clustereval.labels.margins import MAX_MERGED_CLASSES
from spark_clustereval.worker.sampling.paired import margin_bound
from tests.support.oracles import labelled

MARGIN = "bcubed_f1_change_margin"


def compared(df, **options):
    return ce.compare(df, baseline_col="old", label_col="label", **options)


def entities(seed=0, count=60):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(count), random.geometric(0.3, count))
    new, old = (with_merges_and_splits(labels, 0.3, random) for _ in range(2))
    return new, old, labels


def topics(seed=0, rows=120):
    random = np.random.default_rng(seed)
    labels = random.integers(0, 4, rows)
    return with_strays(labels, 0.1, random), with_strays(labels, 0.3, random), labels


def as_singletons(ids, is_alone):
    return np.where(is_alone, 1000 + np.arange(len(ids)), ids)


@pytest.mark.runtime
def test_one_changed_row_is_a_tie_and_the_margin_costs_no_scan(spark, scans):
    rows = spark.range(0, 500, 1, 2).selectExpr(
        "id % 5 AS label", "id % 5 AS old", "IF(id = 0, 1, id % 5) AS prediction"
    )
    result = compared(scans.watch(rows, partitions=2))
    assert scans.taken() == 3
    assert result.verdict == "tied"
    assert result.scores["bcubed_f1_change"] == pytest.approx(-0.00396, abs=1e-5)
    assert result.scores.interval("bcubed_f1_change") is None
    assert repr(result).startswith("Verdict: tied. bcubed_f1_change is -0.00396, within the margin")
    assert "Verdict: tied" in result._repr_html_()


@pytest.mark.parametrize(("draw", "unit"), [(topics, "row"), (entities, "entity")])
@pytest.mark.slow
def test_spark_gives_the_margin_that_the_scorecard_measures(spark, draw, unit):
    new, old, labels = draw()
    weights = np.random.default_rng(0).lognormal(0, 0.5, len(labels))
    weights[::3] = np.ceil(weights[::3])
    scores = compared(labelled(spark, new, labels, old=old, w=weights), weight_col="w").scores
    expected = change_and_margin(new, old, labels, weights)
    assert (scores["bcubed_f1_change"], scores[MARGIN]) == pytest.approx(expected)
    assert scores.method(MARGIN) == f"paired by {unit}"


def test_noise_unlabelled_rows_and_whole_weights_count_as_the_rows_they_stand_for(spark):
    new, old, labels = topics()
    place = np.arange(len(labels))
    weights = place % 3
    new = np.where(place % 7, new, -1)
    old = np.where(place % 11, old, -1)
    labels = np.where(place % 17, labels, np.nan)
    df = labelled(spark, new, labels, old=old, w=weights)
    scores = compared(df, weight_col="w", unlabelled="singletons").scores
    repeated = (np.repeat(each, weights) for each in (new, old, labels))
    expected = change_and_margin(*(as_singletons(ids, ~(ids >= 0)) for ids in repeated))
    assert (scores["bcubed_f1_change"], scores[MARGIN]) == pytest.approx(expected)


def f1_without_self(clusters, labels):
    """Under "no_credit" on both sides, where -1 is no cluster or no label."""
    cluster = (clusters[:, None] == clusters) & (clusters >= 0)
    label = (labels[:, None] == labels) & (labels >= 0)
    right = (cluster & label).sum(axis=1).clip(1) - 1
    precision = (right / (cluster.sum(axis=1) - 1))[clusters >= 0].mean()
    recall = (right / (label.sum(axis=1) - 1))[labels >= 0].mean()
    return 2 * precision * recall / (precision + recall)


@pytest.mark.slow
def test_the_margin_under_other_policies_agrees_with_the_jackknife(spark):
    new, old, labels = topics(rows=400)
    place = np.arange(400)
    new = np.where(place % 7, new, -1)
    labels = np.where(place % 9, labels, -1)
    kept = (np.delete([new, old, labels], row, axis=1) for row in place)
    changes = [f1_without_self(a, truth) - f1_without_self(b, truth) for a, b, truth in kept]
    # Two more rows are a class that is too small to count.
    df = labelled(spark, [*new, 0, 1], [*labels, 9, 9], old=[*old, 2, 2])
    policies = {"unclustered": "no_credit", "unlabelled": "no_credit", "missing_label": [-1]}
    scores = compared(df, include_self=False, min_class_size=3, **policies).scores
    assert scores[MARGIN] == pytest.approx(1.96 * np.sqrt(399 * np.var(changes)), rel=0.03)


def test_one_wrong_merge_of_large_entities_is_one_event_and_a_catch_all_is_many():
    labels = np.repeat(np.arange(100), 50)
    change, margin = change_and_margin(np.maximum(labels, 1), labels, labels)
    assert -margin < change < 0
    change, margin = change_and_margin(np.maximum(labels, 30), labels, labels)
    assert change < -margin


@pytest.mark.parametrize("draw", [topics, entities])
def test_no_margin_exceeds_the_bound_by_which_a_sweep_skips_it(draw):
    for seed in range(100):
        *runs, labels = map(codes_of, draw(seed))
        rows = len(labels)
        slopes = (bcubed_influences(run, labels, np.ones(rows))[0] for run in runs)
        deviation = sum(each.largest_deviation(rows, rows) for each in slopes)
        sizes = np.bincount(labels)
        bound = margin_bound(deviation**2, len(sizes), MAX_MERGED_CLASSES * sizes.max(), rows)
        assert change_and_margin(*runs, labels)[1] < bound


def test_four_rows_settle_nothing_even_if_all_of_them_improve():
    change, margin = change_and_margin([0, 0, 1, 1], [0, 0, 0, 0], [0, 0, 1, 1])
    assert 0 < change < margin


def test_two_seeds_of_k_means_that_differ_in_a_few_rows_are_tied():
    from sklearn.cluster import KMeans

    random = np.random.default_rng(0)
    labels = random.integers(0, 3, 500)
    points = 2 * np.eye(3)[labels] + random.standard_normal((500, 3))
    fits = [KMeans(3, n_init=1, random_state=seed).fit_predict(points) for seed in range(6)]
    changes, margins = np.abs([change_and_margin(fit, fits[0], labels) for fit in fits[1:]]).T
    assert changes.max() > 0
    assert (changes <= margins).all()


@pytest.mark.slow
def test_two_changed_groups_of_ten_are_too_few_to_tell(spark):
    df = spark.range(80).selectExpr(
        "id div 8 AS g", "id % 2 AS label", "id % 2 AS prediction", "IF(id < 16, 0, id % 2) AS old"
    )
    result = compared(df, group_col="g")
    low, _ = result.scores.interval("bcubed_f1_group_mean_change")
    assert result.scores[MARGIN] == pytest.approx(1 / 15 - low)
    assert result.verdict == "tied"
    assert "too few groups to tell" in repr(result)
