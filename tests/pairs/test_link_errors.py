"""The causes of the wrong pairs, against a listing of all pairs and against `evaluate`."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.pairs import link_errors as counting
from spark_clustereval.pairs.link_errors import CAUSES, CAUSES_OF_MISSED, CAUSES_OF_WRONG

SIZE = 24


def random_case(seed):
    """Rows with noise and gaps, and pairs with ties, repeats in both orders and self-pairs."""
    rng = np.random.default_rng(seed)
    labels = [None if label == 4 else f"c{label}" for label in rng.integers(0, 5, SIZE)]
    rows = list(zip(range(SIZE), rng.integers(-1, 3, SIZE).tolist(), labels, strict=True))
    left, right = rng.integers(0, SIZE, (2, 300)).tolist()
    scores = rng.choice([0.2, 0.5, 0.8], 300).tolist()
    keys = [[None, 0, 1][place] for place in rng.integers(0, 3, 300)]
    return rows, list(zip(left, right, scores, keys, strict=True))


def listed(rows, pairs, unclustered, unlabelled, sign=1):
    """Go through every pair of rows. Return the count of each cause and key, and the right ones."""
    if unclustered == "drop":
        rows = [row for row in rows if row[1] != -1]
    if unlabelled == "drop":
        rows = [row for row in rows if row[2] is not None]
    errors = Counter()
    right = 0
    for (a, cluster_a, label_a), (b, cluster_b, label_b) in combinations(rows, 2):
        together = cluster_a == cluster_b and (cluster_a != -1 or unclustered == "one_cluster")
        same = label_a == label_b and label_a is not None
        right += together and same
        if together == same:
            continue
        repeats = [(sign * score, key) for *ends, score, key in pairs if set(ends) == {a, b}]
        if not repeats:
            errors["never_scored" if same else "joined_through_others", None] += 1
            continue
        closest = max(score for score, _ in repeats)
        keys = [key for score, key in repeats if score == closest]
        if closest >= sign * 0.5:
            cause = "kept_apart" if same else "wrong_link"
        else:
            cause = "scored_too_low" if same else "joined_through_others"
        errors[cause, None if None in keys else min(keys)] += 1
    return errors, right


def frames(spark, rows, pairs):
    return (
        spark.createDataFrame(rows, "id long, prediction int, label string"),
        spark.createDataFrame(pairs, "id_l long, id_r long, score double, match_key int"),
    )


def assert_adds_up(found, right, scores):
    missed = sum(row.n_pairs for row in found if row.cause in CAUSES_OF_MISSED)
    wrong = sum(row.n_pairs for row in found if row.cause in CAUSES_OF_WRONG)
    assert scores["pairwise_recall"] == pytest.approx(right / (right + missed))
    assert scores["pairwise_precision"] == pytest.approx(right / (right + wrong))


@pytest.mark.parametrize(
    ("seed", "unclustered", "unlabelled"),
    [
        (0, None, "singletons"),
        pytest.param(1, "one_cluster", "drop", marks=pytest.mark.slow),
        pytest.param(2, "drop", "singletons", marks=pytest.mark.slow),
    ],
)
def test_equals_a_listing_and_adds_up_to_evaluate(spark, seed, unclustered, unlabelled):
    rows, scored = random_case(seed)
    df, pairs = frames(spark, rows, scored)
    options = {"label_col": "label", "unclustered": unclustered, "unlabelled": unlabelled}
    found = ce.link_errors(df, pairs=pairs, id_col="id", threshold=0.5, by="match_key", **options)
    assert found.dtypes == [("cause", "string"), ("match_key", "int"), ("n_pairs", "bigint")]
    found = found.collect()
    expected, right = listed(rows, scored, unclustered, unlabelled)
    assert {cause for cause, _ in expected} == set(CAUSES)
    assert sorted(map(tuple, found), key=repr) == sorted(
        ((*key, count) for key, count in expected.items()), key=repr
    )
    metrics = ["pairwise_precision", "pairwise_recall"]
    assert_adds_up(found, right, ce.evaluate(df, metrics=metrics, **options))


@pytest.mark.slow
@pytest.mark.runtime
def test_two_id_columns_a_separate_truth_and_a_distance(spark):
    rows, scored = random_case(3)
    df, pairs = frames(spark, rows, scored)

    def parts(name, side):
        return {f"source{side}": F.expr(f"string({name} % 2)"), name: F.expr(f"{name} div 2")}

    df = df.withColumns(parts("id", ""))
    df = df.withColumn("prediction", F.expr("IF(prediction < 0, NULL, struct(prediction))"))
    pairs = pairs.withColumns(parts("id_l", "_l") | parts("id_r", "_r"))
    options = {
        "truth": df.drop("prediction").dropna(),
        "id_col": ["source", "id"],
        "label_col": "label",
        "unlabelled": "singletons",
        "unclustered": "singletons",
    }
    found = ce.link_errors(
        df.drop("label"),
        pairs=pairs,
        left_col=["source_l", "id_l"],
        right_col=["source_r", "id_r"],
        threshold=0.5,
        higher_is_closer=False,
        **options,
    ).collect()
    expected, right = listed(rows, scored, "singletons", "singletons", sign=-1)
    assert found == [
        (cause, sum(count for key, count in expected.items() if key[0] == cause))
        for cause in CAUSES
    ]
    metrics = ["pairwise_precision", "pairwise_recall"]
    assert_adds_up(found, right, ce.evaluate(df.drop("label"), metrics=metrics, **options))


def test_pairs_without_a_score_are_counted_and_never_listed(spark):
    """There are billions of them. The only pair has no score column, and so is a link."""
    half = 50_000
    df = spark.range(0, 2 * half, 1, 1).selectExpr("id", "id % 2 AS prediction", "7 AS label")
    pairs = spark.range(1).selectExpr("id AS id_l", "id + 1 AS id_r")
    found = dict(ce.link_errors(df, pairs=pairs, id_col="id", label_col="label").collect())
    assert found == dict.fromkeys(CAUSES, 0) | {"never_scored": half**2 - 1, "kept_apart": 1}


@pytest.mark.slow
def test_what_has_no_exact_answer_is_refused(spark, monkeypatch):
    df = spark.range(0, 4, 1, 1).selectExpr("id", "2 AS prediction", "id + 5 AS label")
    pairs = spark.range(0, 3, 1, 1).selectExpr(
        "id AS id_l", "id + 1 AS id_r", "0.9D AS score", "array(id) AS rules", "1 AS cause"
    )

    def refused(message, df=df, kind=ce.InputError, **options):
        given = {"pairs": pairs, "id_col": "id", "label_col": "label", "threshold": 0.5}
        with pytest.raises(kind, match=message):
            ce.link_errors(df, **given | {"higher_is_closer": True} | options)

    refused("weight_col", kind=TypeError, weight_col="id")
    refused("design", kind=TypeError, design="uniform")
    refused("needs the true classes", label_col=None)
    refused("one plain value", by="rules")
    refused("two columns 'cause'", by="cause")
    refused("two columns 'SCORE'", by=["score", "SCORE"])
    refused("no_credit", missing_label=5, unlabelled="no_credit")
    refused("repeats 4 of its ids", df.union(df))
    refused("lacks an id of 1 of the pairs", df.where("id < 3"))
    monkeypatch.setattr(counting, "MAX_ROWS", 2)
    refused("over 2 rows", by="id_l")
