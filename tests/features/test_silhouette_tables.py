"""Each row's and each cluster's silhouette, and the SQL engine, against brute force."""

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import spark_clustereval as ce
from tests.support.oracles import (
    assert_scores,
    blobs,
    feature_metrics,
    points_table,
    row_silhouettes,
    table,
)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.runtime
def test_exact_rows(spark, distance):
    points, clusters = blobs(0, 120)
    points[:9], clusters[-1] = points[0], 99
    weights = 1 + np.arange(120) % 2 * (clusters != 99)
    df = points_table(spark, points, clusters, w=weights)
    found = (
        ce.silhouette_samples(df, distance=distance, weight_col="w").toPandas().sort_values("id")
    )
    repeated = (np.repeat(each, weights, axis=0) for each in (points, clusters))
    expected = row_silhouettes(*repeated, distance).iloc[np.cumsum(weights) - 1]
    assert list(found.columns[:4]) == df.columns
    columns = ["compactness", "separation", "nearest_cluster", "silhouette"]
    assert found[columns].to_numpy() == pytest.approx(expected.iloc[:, 1:].to_numpy())
    assert set(found.silhouette_method) == {f"exact, {distance}"}


def test_one_point_cluster_and_dropped_noise(spark):
    df = points_table(spark, [0, 1, 10, 5], [0, 0, 1, -1])
    found = ce.silhouette_samples(df, noise_label=-1, unclustered="drop").orderBy("id").collect()
    assert [row.silhouette for row in found] == [pytest.approx(0.9), pytest.approx(8 / 9), 0, None]


def test_sampled_references_see_far_outliers(spark):
    points, clusters = blobs(1, 4000)
    points[:4] *= 1000
    df = points_table(spark, points, clusters)
    found = ce.silhouette_samples(df, method="sampled", reference_size=300, id_col="id").toPandas()
    errors = found.sort_values("id").silhouette.to_numpy() - row_silhouettes(points, clusters).s
    assert 0 < abs(errors).mean() < 0.03
    assert set(found.silhouette_method) == {"sampled references, euclidean"}


def test_examples(spark):
    points, clusters = blobs(2, 80)
    found = ce.cluster_examples(points_table(spark, points, clusters), examples=2).toPandas()
    ids = found.sort_values("example_rank").groupby(["prediction", "example"]).id.agg(list)
    for cluster, rows in row_silhouettes(points, clusters).groupby("cluster"):
        assert ids[cluster, "typical"] == list(rows.a.nsmallest(2).index)
        assert ids[cluster, "worst"] == list(rows.s.nsmallest(2).index)


@pytest.mark.parametrize(
    ("method", "resident"), [("exact", True), ("sampled", True), ("sampled", False)]
)
@pytest.mark.runtime
def test_profiles(spark, monkeypatch, method, resident):
    if not resident:
        monkeypatch.setattr("spark_clustereval.features.table.MAX_BROADCAST_CLUSTERS", 1)
    points, clusters = blobs(3, 2000, apart=1)
    clusters[:5] = 4
    df = points_table(spark, points, clusters)
    found = ce.cluster_profiles(df, method=method, max_sample_size=800, id_col="id", seed=1)
    found = found.toPandas().set_index("cluster").sort_index()
    rows = row_silhouettes(points, clusters).groupby("cluster")
    assert list(found["size"]) == list(rows.size())
    assert found.davies_bouldin_term.mean() == pytest.approx(
        feature_metrics(points, clusters)["davies_bouldin"]
    )
    assert found.spread[4] == pytest.approx(
        np.linalg.norm(points[:5] - points[:5].mean(0), axis=1).mean()
    )
    exact, truth = found.ci_low.isna(), rows.s.mean()
    assert list(exact) == [method == "exact"] * 4 + [True]
    assert list(found.silhouette[exact]) == pytest.approx(list(truth[exact]))
    assert (truth.between(found.ci_low, found.ci_high) | exact).all()
    assert not (found.ci_high - found.ci_low > 0.07).any()
    negative = rows.s.agg(lambda s: (s < 0).mean())
    assert list(found.negative_share) == pytest.approx(
        list(negative), abs=1e-9 if method == "exact" else 0.08
    )
    if method == "exact":
        assert list(found.nearest_cluster) == list(rows.nearest.agg(lambda n: n.mode()[0]))


def test_one_cluster_has_a_profile_but_no_silhouette(spark):
    (row,) = ce.cluster_profiles(points_table(spark, [0, 2], [7, 7])).collect()
    assert (row.cluster, row.spread, row.silhouette, row.nearest_cluster) == (7, 1, None, None)
    assert "one cluster" in row.note


@pytest.mark.slow
def test_davies_bouldin_alone_is_undefined_past_its_limit(spark):
    df = spark.range(40_002).selectExpr(
        "id div 2 AS prediction", "array(id div 2 * 10 + id % 2) AS x"
    )
    scores = ce.evaluate(df, features_col="x", max_sample_size=200)
    assert "more than 20,000" in scores.note("davies_bouldin")
    assert scores["silhouette"] == pytest.approx(1 - 1 / 9.5, abs=1e-3)
    assert scores["sse"] == pytest.approx(20_001 / 2)
    squared = ce.silhouette(df, features_col="x", distance="sqeuclidean", max_sample_size=200)
    assert squared.method("silhouette") == "sampled, sqeuclidean"
    assert squared["silhouette"] == pytest.approx(1 - 1 / 90.5, abs=1e-3)


@pytest.mark.parametrize("distance", ["cosine", "manhattan"])
@pytest.mark.runtime
def test_sql_engine_is_exact_on_small_tables(spark, distance):
    points, clusters = blobs(4, 60)
    points[::2, 1] = 0
    rows = [
        (int(c), Vectors.sparse(3, np.flatnonzero(x), x[x != 0]), 2)
        for c, x in zip(clusters, points, strict=True)
    ]
    df = table(spark, rows, ["prediction", "features", "w"])
    scores = ce.silhouette(df, distance=distance, engine="sql", weight_col="w")
    expected = feature_metrics(np.repeat(points, 2, axis=0), np.repeat(clusters, 2), distance)
    assert_scores(scores, {name: expected[name] for name in ("silhouette", "silhouette_macro")})


@pytest.mark.slow
def test_sql_engine_samples_both_sides_without_python(spark, compiled, monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.silhouette.sql.PAIRS", 5e5)
    points, clusters = blobs(5, 3000)
    df = points_table(spark, points, clusters)
    monkeypatch.setattr(type(df), "mapInArrow", None)
    scores = ce.evaluate(df, features_col="features", engine="sql", id_col="id")
    low, high = scores.interval("silhouette")
    assert low < feature_metrics(points, clusters)["silhouette"] < high < low + 0.15
    assert scores.method("silhouette") == "sampled on both sides, euclidean"
    assert "silhouette alone" in scores.note("sse")


@pytest.mark.runtime
def test_missing_packages_on_workers_name_the_sql_engine(spark):
    def without_numpy(batches):
        raise ModuleNotFoundError("No module named 'numpy'")

    df = points_table(spark, [0, 1], [0, 1])
    with pytest.raises(ce.InputError, match=r"lacks numpy.*engine='sql'"):
        ce.silhouette(df.mapInArrow(without_numpy, df.schema))


@pytest.mark.slow
def test_progress_and_the_cost_of_a_long_exact_run(spark, compiled, monkeypatch, capsys, caplog):
    monkeypatch.setattr("spark_clustereval.features.progress.QUIET_SECONDS", 0.01)
    df = spark.range(2_000_000).select(
        (F.col("id") % 2).alias("prediction"), F.col("id").alias("features")
    )
    ce.silhouette_samples(df, method="exact")
    assert "First pass over the features: running for" in capsys.readouterr().err
    assert "4.0e+12 pairs" in caplog.text
    ce.silhouette(df.limit(10), progress=False)
    assert "First pass" not in capsys.readouterr().err
