"""Truth in its own table, and truth for a sample of the classes."""

import numpy as np
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from benchmarks.sampled_truth import class_sums, coverage, geometric_population
from spark_clustereval.labels.ratio_estimates import estimate
from tests.support.oracles import assert_scores, label_metrics, labelled, noisy_labels, table


@pytest.fixture(scope="module")
def clustered(spark):
    rows = [(1, 0, 0.0), (2, 0, 1.0), (7, 1, 10.0), (2**53 + 1, 1, 11.0)]
    return table(spark, rows, "id long, prediction int, x double")


def truth_of(spark, ids, kind="string"):
    return table(spark, [(each, "a") for each in ids], f"id {kind}, label string")


@pytest.mark.runtime
def test_text_ids_match_and_one_sided_ids_are_counted(spark, clustered):
    truth = truth_of(spark, ["1", "2.0", "007", str(2**53), "9"])
    options = {"truth": truth, "id_col": "id", "label_col": "label", "features_col": "x"}
    with pytest.raises(ce.InputError, match="no cluster to 2 rows"):
        ce.evaluate(clustered, **options)
    scores = ce.evaluate(clustered, unclustered="singletons", unlabelled="drop", **options)
    expected = {"n_only_in_input": 1, "n_only_in_truth": 2, "bcubed_recall": 7 / 25}
    assert_scores(scores, expected | {"silhouette": 0.899749373})
    joined = ce.join_truth(clustered, truth=truth, id_col="id", weight_col="x")
    assert sorted(joined.collect())[2:4] == [(7, 1, 10.0, "a"), (9, None, 1.0, "a")]


@pytest.mark.parametrize(
    ("ids", "kind", "message"),
    [
        ([1, 2, 2], "int", "truth table: '2' is repeated"),
        (["7", "007"], "string", "'007' and '7' collide"),
        (["1", "x2", "2.5"], "string", r"fails the cast.*'2.5', 'x2'.* in 2 rows"),
        ([1.0, 2.0**53], "double", "fails the cast"),
        ([1, None], "int", "is null in 1 row"),
        ([3, 4], "int", "No id .* matches.*'3', '4'"),
        ([True], "boolean", "Cast one of them"),
    ],
)
@pytest.mark.runtime
def test_bad_ids(spark, clustered, ids, kind, message):
    with pytest.raises(ce.InputError, match=message):
        ce.join_truth(clustered, truth=truth_of(spark, ids, kind), id_col="id")


def test_a_sample_of_every_class_gives_the_true_scores(spark):
    clusters, labels = noisy_labels(0)
    df = labelled(spark, clusters, labels, hits=np.bincount(labels)[labels])
    expected = {
        name: value
        for name, value in label_metrics(clusters, labels).items()
        if name.startswith(("bcubed", "pairwise"))
    }
    assert_scores(ce.estimate_from_sample(df, design="uniform"), expected)
    assert_scores(ce.estimate_from_sample(df, design="by_size", draws_col="hits"), expected)
    with pytest.raises(ce.InputError, match="one whole number"):
        ce.estimate_from_sample(df, design="by_size", draws_col="prediction")


def test_unlabelled_rows_count_in_the_clusters(spark):
    clusters, labels = noisy_labels(1)
    df = labelled(spark, clusters, labels).withColumn("label", F.expr("IF(label < 4, label, NULL)"))
    scores = ce.estimate_from_sample(df, design="by_size")
    sums = class_sums(clusters, labels)
    for name, found in estimate(sums._make(each[:4] for each in sums), by_size=True).items():
        assert (scores[name], *scores.interval(name)) == pytest.approx(
            (found.value, *found.interval)
        )
    per_class = sums.precision[:4] / sums.sizes[:4]
    assert scores["bcubed_precision"] == pytest.approx(per_class.mean())
    assert f"standard error {per_class.std(ddof=1) / 2:.5f}" in scores.note("bcubed_precision")


@pytest.mark.parametrize("by_size", [False, True])
def test_intervals_cover(by_size):
    covered = coverage(*geometric_population(), by_size, seeds=200)
    assert len(covered) == 11
    assert min(covered.values()) >= 0.9
