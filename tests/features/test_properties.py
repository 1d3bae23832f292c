"""Scores without labels against brute force, on every path that a table can take."""

import math

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from scipy import sparse
from sklearn import metrics

import spark_clustereval as ce
from tests.support.oracles import assert_scores, blobs, feature_metrics, points_table, table

DISTANCES = ["euclidean", "sqeuclidean", "cosine", "manhattan"]


@pytest.fixture(params=["driver", "resident", "partitioned"])
def path(request, monkeypatch):
    if request.param != "driver":
        request.getfixturevalue("large_table_paths")
    if request.param == "partitioned":
        monkeypatch.setattr("spark_clustereval.features.table.MAX_BROADCAST_CLUSTERS", 1)
        monkeypatch.setattr("spark_clustereval.features.cross_join.GROUP_ROWS", 200)


def test_the_oracle_is_scikit_learn():
    points, clusters = blobs(0, 100)
    expected = {
        "silhouette": metrics.silhouette_score(points, clusters),
        "davies_bouldin": metrics.davies_bouldin_score(points, clusters),
    }
    assert_scores(feature_metrics(points, clusters), expected, rel=1e-7)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.runtime
def test_exact_scores(spark, path, distance):
    seed = DISTANCES.index(distance)
    points, clusters = blobs(seed, 300, clusters=7)
    points[:30], clusters[-1] = points[0], 99
    df = points_table(spark, points, clusters).repartition(seed + 1)
    scores = ce.evaluate(df, features_col="features", distance=distance)
    assert_scores(scores, feature_metrics(points, clusters, distance))
    assert scores.method("silhouette") == f"exact, {distance}"


@pytest.mark.slow
def test_whole_weights_and_noise_equal_the_rewritten_table(spark, path):
    points, clusters = blobs(1, 200)
    weights = np.random.default_rng(0).integers(0, 4, 200)
    clusters[:8] = -1
    df = points_table(spark, points, clusters, w=weights)
    options = {"noise_label": -1, "unclustered": "singletons", "weight_col": "w"}
    scores = ce.evaluate(df, features_col="features", **options)
    points, clusters = np.repeat(points, weights, axis=0), np.repeat(clusters, weights)
    clusters = np.where(clusters < 0, 100 + np.arange(len(clusters)), clusters)
    with np.errstate(all="ignore"):
        expected = feature_metrics(points, clusters)
    assert_scores(scores, expected | {"davies_bouldin": math.inf, "total_weight": weights.sum()})


def test_fractional_weights(spark):
    points, clusters = blobs(2, 50)
    weights = np.random.default_rng(0).integers(1, 4, 50)
    df = points_table(spark, points, clusters, w=weights / 2)
    whole = feature_metrics(np.repeat(points, weights, axis=0), np.repeat(clusters, weights))
    expected = {"sse": whole["sse"] / 2, "davies_bouldin": whole["davies_bouldin"]}
    expected |= {"silhouette": math.nan, "calinski_harabasz": math.nan}
    assert_scores(ce.evaluate(df, features_col="features", weight_col="w"), expected)


@pytest.mark.parametrize(
    "relabel",
    [
        "prediction + 9007199254740992",
        "timestamp_micros(prediction)",
        "CASE WHEN prediction = 0 AND id % 2 = 0 THEN -0.0d ELSE double(prediction) END",
        "named_struct('a', prediction % 2, 'b', string(prediction div 2))",
    ],
)
@pytest.mark.runtime
def test_ids_of_any_type(spark, relabel):
    points, clusters = blobs(3, 60)
    df = points_table(spark, points, clusters).selectExpr("features", f"{relabel} AS prediction")
    assert_scores(ce.evaluate(df, features_col="features"), feature_metrics(points, clusters))


@pytest.mark.runtime
def test_ids_follow_their_collation(spark):
    if spark.version < "4":
        pytest.skip("Collations came with Spark 4")
    df = points_table(spark, [0, 1, 10, 11], ["a", "A", "b", "B"])
    df = df.selectExpr("features", "prediction COLLATE UTF8_LCASE AS prediction")
    assert_scores(ce.silhouette(df), {"silhouette": 0.899749373})


def test_tight_clusters_beside_a_distant_one(spark, path):
    points, clusters = blobs(4, 200)
    points[clusters == 0] += 1e9
    scores = ce.silhouette(points_table(spark, points, clusters))
    assert_scores(scores, {"silhouette": feature_metrics(points, clusters)["silhouette"]})


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
@pytest.mark.runtime
@pytest.mark.slow
def test_wide_sparse_rows(spark, distance):
    rng = np.random.default_rng(0)
    clusters = rng.integers(0, 5, 150)
    used = sparse.random(150, 60, 0.2, random_state=0).toarray() + np.eye(60)[clusters]
    columns = np.sort(rng.choice(2**18, 60, replace=False))
    rows = [
        (int(c), Vectors.sparse(2**18, columns[row != 0], row[row != 0]))
        for c, row in zip(clusters, used, strict=True)
    ]
    df = table(spark, rows, ["prediction", "features"])
    scores = ce.evaluate(df, features_col="features", distance=distance)
    assert_scores(scores, feature_metrics(used, clusters, distance))


def test_a_sample_holds_the_true_value_in_its_interval(spark, path):
    points, clusters = blobs(5, 1500)
    df = points_table(spark, points, clusters)
    scores = ce.silhouette(df, method="sampled", max_sample_size=90, tolerance=1e-5, id_col="id")
    expected = feature_metrics(points, clusters)
    for name in ("silhouette", "silhouette_macro"):
        low, high = scores.interval(name)
        assert low < expected[name] < high < low + 0.15
    assert scores.method("silhouette") == "sampled, euclidean"
    assert "max_sample_size" in scores.note("silhouette")


@pytest.mark.slow
def test_with_ids_the_sample_ignores_partitioning(spark):
    df = points_table(spark, *blobs(6, 30_000))
    first, second, reseeded = (
        ce.silhouette(df.repartition(parts), id_col="id", max_sample_size=600, seed=seed)
        for parts, seed in [(1, 0), (5, 0), (1, 1)]
    )
    assert first["silhouette"] == pytest.approx(second["silhouette"], rel=1e-12)
    assert first["silhouette"] != pytest.approx(reseeded["silhouette"], rel=1e-9)


def test_more_rows_are_drawn_until_the_tolerance_is_met(spark, monkeypatch):
    monkeypatch.setattr(
        "spark_clustereval.features.silhouette.against_all_rows._first_size", lambda *_: 40
    )
    df = points_table(spark, *blobs(7, 15_000))
    scores = ce.silhouette(df, method="sampled", tolerance=1e-4, id_col="id")
    low, high = scores.interval("silhouette")
    assert 40 < scores["n_sampled"] < 15_000
    assert high - low <= 2e-4
