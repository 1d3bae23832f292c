"""Scores without labels, on cases that were reported against other tools."""

import math

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors

import spark_clustereval as ce
from tests.support.oracles import assert_scores, points_table, table

FOUR_POINTS = {"silhouette": 0.899749373, "davies_bouldin": 0.1, "calinski_harabasz": 200}


def scored(spark, points, clusters, **options):
    return ce.evaluate(points_table(spark, points, clusters), features_col="features", **options)


@pytest.mark.parametrize(
    ("points", "clusters", "expected"),
    [
        ([0, 1, 10], [0, 0, 1], {"silhouette": (0.9 + 8 / 9) / 3}),
        ([1, 2, 3, 4], [0, 0, 1, 1], {"silhouette": 7 / 15}),
        (np.array([0, 1, 10, 11]) + 1e9, [0, 0, 1, 1], FOUR_POINTS),
        ([5, 5, 5, 5], [0, 0, 1, 1], {"silhouette": 0}),
        ([0.1] * 6, [0, 0, 0, 1, 1, 1], {"silhouette": 0, "sse": 0}),
        ([-1, 1, -2, 2], [0, 0, 1, 1], {"davies_bouldin": math.inf}),
        ([0, 0, 9, 9], [0, 0, 1, 1], {"calinski_harabasz": math.inf, "silhouette": 1}),
        ([0, 2, 10, 12, 14], [0, 0, 1, 1, 1], {"sse": 10}),
    ],
)
def test_known_answers(spark, points, clusters, expected):
    assert_scores(scored(spark, points, clusters), expected)


def test_the_result_names_its_distance_and_method(spark):
    df = points_table(spark, np.array([1, 2, 3, 4]) + 1e9, [0, 0, 1, 1])
    scores = ce.silhouette(df, distance="sqeuclidean")
    assert_scores(scores, {"silhouette": 0.723076923})
    assert scores.method("silhouette") == "exact, sqeuclidean"
    assert scores.interval("silhouette") is None


@pytest.mark.runtime
@pytest.mark.smoke
@pytest.mark.slow
def test_every_feature_type(spark, tmp_path):
    rows = [
        (c, x, 0, [float(x), 0.0], [float(x), 0.0], [x, 0], Vectors.dense(x, 0), sparse, mixed)
        for x, c in [(0, 0), (1, 0), (10, 1), (11, 1)]
        for sparse in [Vectors.sparse(2, {0: x} if x else {})]
        for mixed in [sparse if x % 2 else Vectors.dense(x, 0)]
    ]
    names = ["floats", "doubles", "integers", "dense", "sparse", "mixed"]
    df = table(spark, rows, ["prediction", "x", "y", *names])
    df.withColumn("floats", df.floats.cast("array<float>")).write.parquet(str(tmp_path / "t"))
    stored = spark.read.parquet(str(tmp_path / "t"))
    for features in [*names, ["x", "y"], "x"]:
        assert_scores(ce.evaluate(stored, features_col=features), FOUR_POINTS)
    assert_scores(ce.evaluate(df, features_col="mixed"), FOUR_POINTS)


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("one_cluster", 0.418015),
        ("singletons", 0.599833),
        ("drop", 0.899749),
        ("no_credit", 0.599833),
    ],
)
def test_noise(spark, policy, expected):
    clusters = [0, 0, 1, 1, -1, -1]
    scores = scored(spark, [0, 1, 10, 11, -50, 60], clusters, noise_label=-1, unclustered=policy)
    assert_scores(scores, {"silhouette": expected, "n_unclustered": 2}, rel=2e-6)


@pytest.mark.parametrize("seed", range(3))
def test_sampling_keeps_a_small_cluster(spark, seed):
    df = points_table(spark, [*np.linspace(0, 1, 998), 50, 51], [0] * 998 + [1, 1])
    scores = ce.silhouette(df, method="sampled", max_sample_size=50, seed=seed)
    assert scores["n_sampled"] == 50
    assert scores["silhouette"] == pytest.approx(0.993293049, abs=0.005)


@pytest.mark.parametrize(("clusters", "why"), [([0, 0, 0], "one cluster"), ([0, 1, 2], "alone")])
def test_undefined_with_a_note(spark, clusters, why):
    scores = scored(spark, [0, 1, 5], clusters)
    for name in ("silhouette", "silhouette_macro", "davies_bouldin", "calinski_harabasz"):
        assert math.isnan(scores[name])
        assert why in scores.note(name)
    assert scores["sse"] == pytest.approx(14 if why == "one cluster" else 0)
