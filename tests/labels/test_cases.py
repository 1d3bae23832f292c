"""Scores with labels, on cases whose answers are published or were reported against other tools."""

import math

import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from tests.support.oracles import assert_scores, labelled, partitions, table


@pytest.mark.parametrize(
    ("classes", "clusters", "precision", "recall"),
    [
        ("12345 67 89ABC", "12345 6789ABC", 16 / 21, 1),
        ("12345 67 89ABC", "1234589ABC 67", 7 / 12, 1),
        ("abc def", "abcdef", 1 / 2, 1),
    ],
)
def test_published_bcubed(spark, classes, clusters, precision, recall):
    scores = ce.bcubed(partitions(spark, classes, clusters))
    assert_scores(scores, {"bcubed_precision": precision, "bcubed_recall": recall})


@pytest.mark.parametrize(
    ("criterion", "metric", "worse", "better"),
    [
        ("homogeneity", "bcubed_precision", 88 / 147, 34 / 49),
        ("homogeneity", "bcubed_recall", 73 / 105, 73 / 105),
        ("completeness", "bcubed_recall", 5 / 8, 1),
        ("rag bag", "bcubed_precision", 22 / 45, 5 / 9),
        ("small clusters", "bcubed_recall", 9 / 13, 57 / 65),
    ],
)
def test_bcubed_meets_the_four_criteria(criteria_scores, criterion, metric, worse, better):
    first, second = criteria_scores[criterion]
    assert (first[metric], second[metric]) == pytest.approx((worse, better))
    assert first["bcubed_f1"] < second["bcubed_f1"]


def test_conll_rule(spark):
    df = partitions(spark, "a bc def", "a bcx dy z")
    scores = ce.evaluate(df, label_col="label", unclustered="no_credit", unlabelled="no_credit")
    expected = {"bcubed_precision": 17 / 42, "bcubed_recall": 5 / 9, "adjusted_rand": math.nan}
    assert_scores(scores, expected | {"n_unclustered": 2, "n_unlabelled": 3, "n_rows": 9})
    assert "no_credit" in scores.note("adjusted_rand")


def test_information_retrieval_textbook(spark):
    rows = [(i, x) for i, group in enumerate(["xxxxxo", "xooood", "xxddd"]) for x in group]
    scores = ce.evaluate(table(spark, rows, "prediction int, label string"), label_col="label")
    expected = {"purity": 12 / 17, "rand": 92 / 136, "adjusted_rand": 60 / 247}
    assert_scores(scores, expected | {"normalized_mutual_info": 0.3645617719})


def test_variants(spark):
    df = partitions(spark, "abc", "ab c")
    assert_scores(ce.bcubed(df), {"bcubed_recall": 5 / 9, "best_cluster_recall_macro": 2 / 3})
    assert_scores(ce.bcubed(df, include_self=False), {"bcubed_recall": 1 / 3})
    assert_scores(ce.bcubed(df, beta=2), {"bcubed_fbeta": 5 * (5 / 9) / (4 + 5 / 9)})
    df = partitions(spark, "123 45 67 8", "12 35 4 678")
    both = ("bcubed_precision", "bcubed_recall")
    assert_scores(ce.bcubed(df), dict.fromkeys(both, 17 / 24) | {"bcubed_precision_macro": 31 / 48})
    assert_scores(ce.bcubed(df, include_self=False), dict.fromkeys(both, 1 / 2))


def test_products_of_pair_counts_do_not_overflow(spark):
    df = spark.range(200_000).selectExpr("id % 2 AS label", "(id + int(id < 50000)) % 2 prediction")
    expected = {
        "adjusted_rand": 0.2499962499624996,
        "fowlkes_mallows": 0.6249962499624996,
        "normalized_mutual_info": 0.188721875540866,
    }
    assert_scores(ce.evaluate(df, label_col="label"), expected, rel=1e-13)


@pytest.mark.runtime
@pytest.mark.smoke
def test_pair_counts_do_not_overflow(spark):
    df = labelled(spark, [0, 0, 1, 1], [0, 1, 0, 1], w=[3 * 10**9, 10**9, 10**9, 3 * 10**9])
    scores = ce.evaluate(df, label_col="label", weight_col="w")
    assert scores["adjusted_rand"] == pytest.approx(0.24999999990625, rel=1e-14)


@pytest.mark.slow
def test_adjusted_mutual_info_with_thousands_of_groups(spark, compiled):
    df = spark.range(1_000_000).selectExpr("id % 8000 AS label", "id % 7000 AS prediction")
    assert_scores(ce.evaluate(df, label_col="label"), {"adjusted_mutual_info": 0.58785361537})


@pytest.mark.parametrize("groups", ["a b c d", "abcd", "a", "ab cde"])
def test_identical_partitions_score_one(spark, groups):
    scores = dict(ce.evaluate(partitions(spark, groups, groups), label_col="label"))
    assert scores.pop("variation_of_information") == scores.pop("noise_share") == 0
    trivial, adjusted = scores.pop("bcubed_f1_trivial"), scores.pop("bcubed_f1_adjusted")
    assert adjusted == 1 if groups == "ab cde" else trivial == 1
    unbounded = ("n_", "mutual_info", "largest", "singleton")
    assert {value for name, value in scores.items() if not name.startswith(unbounded)} == {1}


def test_one_side_constant(spark):
    df = spark.range(1000).select(F.lit(0).alias("label"), (F.col("id") == 0).alias("prediction"))
    scores = ce.evaluate(df, label_col="label")
    assert [scores[f"adjusted_{name}"] for name in ("rand", "mutual_info")] == [0, 0]
    assert scores["normalized_mutual_info"] == 0


@pytest.mark.runtime
def test_no_pairs_on_one_side(spark):
    df = partitions(spark, "ab c", "a b c")
    assert_scores(
        ce.evaluate(df, label_col="label"), {"pairwise_precision": 1, "pairwise_recall": 0}
    )
    swapped = ce.evaluate(df, cluster_col="label", label_col="prediction")
    assert_scores(swapped, {"pairwise_precision": 0, "pairwise_recall": 1})


@pytest.mark.parametrize(
    ("policy", "recall"),
    [("drop", 1), ("singletons", 0.5), ("no_credit", 0.125), ("one_cluster", 0.75)],
)
def test_missing_items(spark, policy, recall):
    scores = ce.bcubed(partitions(spark, "ab cd", "a"), unclustered=policy)
    assert_scores(scores, {"bcubed_recall": recall, "n_unclustered": 3})


@pytest.mark.parametrize("clusters", ["12345 6789ABC", "1234589ABC 67"])
def test_muc_cannot_tell_the_two_wrong_merges_of_bagga_and_baldwin_apart(spark, clusters):
    scores = ce.evaluate(partitions(spark, "12345 67 89ABC", clusters), label_col="label")
    assert_scores(scores, {"muc_precision": 9 / 10, "muc_recall": 1})


def test_muc_counts_the_links_of_rows_without_credit(spark):
    df = labelled(spark, [None, None, "p", "p"], list("xyyy"))
    scores = ce.evaluate(df, label_col="label", unclustered="no_credit")
    assert_scores(scores, {"muc_precision": 1, "muc_recall": 0.5, "muc_f1": 2 / 3})
    # The CoNLL scorer's case with a spurious and a missing mention: 1 of 3 links on each side.
    policies = {"unclustered": "no_credit", "unlabelled": "no_credit"}
    scores = ce.evaluate(partitions(spark, "a bc def", "a bcx dy z"), label_col="label", **policies)
    assert_scores(scores, {"muc_precision": 1 / 3, "muc_recall": 1 / 3})
