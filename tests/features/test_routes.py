"""The choice between exact and sampled silhouettes, and each path that a large table can take."""

import math

import numpy as np
import pytest

import spark_clustereval as ce
from spark_clustereval.features.costs import Shape
from spark_clustereval.features.plan import Route, estimated_seconds
from spark_clustereval.options import SilhouetteOptions
from tests.support.oracles import (
    assert_scores,
    blobs,
    feature_metrics,
    points_table,
    row_silhouettes,
)

SILHOUETTE = "spark_clustereval.features.silhouette"
NEGLIGIBLE = "spark_clustereval.features.plan._NEGLIGIBLE"


def assert_covered(scores, expected, width):
    low, high = scores.interval("silhouette")
    assert low < expected["silhouette"] < high < low + width


@pytest.mark.parametrize(
    ("options", "broadcast", "expected"),
    [
        ({}, True, "all rows"),
        ({}, False, "all rows"),
        ({"method": "exact"}, True, "cross join"),
        ({"distance": "cosine"}, True, "centroids"),
        ({"distance": "cosine", "method": "sampled"}, True, "centroids"),
    ],
)
@pytest.mark.slow
def test_each_route_is_taken_and_gives_the_value(
    spark, large_table_paths, monkeypatch, caplog, options, broadcast, expected
):
    monkeypatch.setattr(NEGLIGIBLE, -math.inf)
    if not broadcast:
        monkeypatch.setattr("spark_clustereval.features.table.MAX_BROADCAST_CLUSTERS", 1)
    points, clusters = blobs(0, 1500)
    options = {"method": "auto" if options else "sampled", "max_sample_size": 100} | options
    with caplog.at_level("INFO", "spark_clustereval"):
        scores = ce.silhouette(points_table(spark, points, clusters), id_col="id", **options)
    assert f"route is {expected!r}" in caplog.text
    true = feature_metrics(points, clusters, options.get("distance", "euclidean"))
    if options["method"] == "sampled":
        assert_covered(scores, true, 0.4)
    else:
        assert_scores(scores, {name: true[name] for name in ("silhouette", "silhouette_macro")})


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_sampling_pays_off_as_the_rows_grow(distance):
    options = SilhouetteOptions(distance=distance)

    def saving(rows):
        shape = Shape(rows, 32, 50, 8)
        exact = estimated_seconds(Route.CROSS_JOIN, True, shape, options)
        return exact / estimated_seconds(Route.ALL_ROWS, False, shape, options)

    assert 1 < saving(10**5) < saving(10**6) / 5 < saving(10**7) / 25


def test_a_closed_form_is_sampled_only_where_that_saves_time(spark, large_table_paths, monkeypatch):
    points, clusters = blobs(0, 3000)
    df, expected = (
        points_table(spark, points, clusters),
        feature_metrics(points, clusters, "cosine"),
    )
    options = {"distance": "cosine", "method": "sampled", "max_sample_size": 500, "id_col": "id"}
    assert_scores(ce.silhouette(df, **options), {"silhouette": expected["silhouette"]})
    monkeypatch.setattr(NEGLIGIBLE, -1)
    scores = ce.silhouette(df, **options)
    assert scores.method("silhouette") == "sampled, cosine"
    assert 300 < scores["n_sampled"] <= 500
    assert_covered(scores, expected, 0.2)


def test_a_sampled_control_variate_honours_weights(spark, large_table_paths, monkeypatch):
    monkeypatch.setattr(f"{SILHOUETTE}.against_all_rows._CHEAP_CONTROL", 0)
    monkeypatch.setattr(f"{SILHOUETTE}.against_all_rows._MIN_CONTROL_ROWS", 400)
    points, clusters = blobs(1, 2000)
    weights = np.where(clusters == 0, 4, 1)
    df = points_table(spark, points, clusters, w=weights)
    options = {"features_col": "features", "weight_col": "w", "id_col": "id"}
    options |= {"method": "sampled", "tolerance": 0.05, "distance": "manhattan"}
    scores = ce.evaluate(df, **options)
    repeated = np.repeat(points, weights, axis=0), np.repeat(clusters, weights)
    expected = feature_metrics(*repeated, "manhattan")
    assert_covered(scores, expected, 0.1)
    assert np.ptp(scores.interval("silhouette")) > 0.01
    assert ce.Evaluation(df, **options).scores()["silhouette"] == pytest.approx(
        scores["silhouette"]
    )


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        (f"{SILHOUETTE}.scorer.MAX_PAIRS_A_PASS", 1),
        ("spark_clustereval.features.costs.Shape.fewer_tasks", lambda *_: 3),
        (f"{SILHOUETTE}.scorer._MAX_VALUES_A_PASS", 150),
    ],
    ids=["by a shuffle", "in fewer tasks", "in several passes"],
)
@pytest.mark.slow
def test_other_ways_to_score_a_sample_agree(spark, large_table_paths, monkeypatch, setting, value):
    df = points_table(spark, *blobs(2, 1500))
    options = {"method": "sampled", "max_sample_size": 90, "id_col": "id"}
    usual = ce.silhouette(df, **options)
    monkeypatch.setattr(setting, value)
    assert_scores(ce.silhouette(df, **options), usual)


def test_tables_refuse_too_many_clusters_and_the_report_does_not(spark, monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.state.MAX_TABLE_CLUSTERS", 3)
    for module in ("features.profiles", "reporting.card_sources", "reporting.diagnosis"):
        monkeypatch.setattr(f"spark_clustereval.{module}.MAX_COMPARED_CLUSTERS", 2)
    df = points_table(spark, *blobs(3, 60, clusters=5))
    evaluation = ce.Evaluation(df, features_col="features")
    for table in ("silhouette_samples", "cluster_profiles", "cluster_examples"):
        with pytest.raises(ce.InputError, match=r"has 5 clusters, where the limit is 3.*'exact'"):
            getattr(evaluation, table)()
    assert "silhouette" in evaluation.report()
    assert ce.cluster_profiles(df, method="exact").count() == 5


@pytest.mark.parametrize(
    ("distance", "broadcast", "bytes_a_scan"),
    [("euclidean", True, 10**6), ("manhattan", True, 30_000), ("euclidean", False, 30_000)],
)
@pytest.mark.slow
def test_profiles_of_many_clusters_send_their_sample_to_the_rows(
    spark, large_table_paths, monkeypatch, distance, broadcast, bytes_a_scan
):
    monkeypatch.setattr("spark_clustereval.worker.passes.first_pass._PER_CLUSTER", 3)
    monkeypatch.setattr(f"{SILHOUETTE}.cluster_sample._USUAL_ROWS", 800)
    monkeypatch.setattr(f"{SILHOUETTE}.by_cluster.MAX_BYTES_A_SCAN", bytes_a_scan)
    monkeypatch.setattr("spark_clustereval.features.cross_join.row_scores", None)
    if not broadcast:
        monkeypatch.setattr("spark_clustereval.features.table.MAX_BROADCAST_CLUSTERS", 1)
    points, clusters = blobs(4, 3000, clusters=30)
    clusters[:5] = 30
    weights = 1 + np.arange(3000) % 3
    df = points_table(spark, points, clusters, w=weights)
    options = {"method": "sampled", "distance": distance, "id_col": "id", "weight_col": "w"}
    found = ce.cluster_profiles(df, **options).toPandas().set_index("cluster").sort_index()
    repeated = np.repeat(points, weights, axis=0), np.repeat(clusters, weights)
    truth = row_silhouettes(*repeated, distance).groupby("cluster").s.mean()
    assert list(found.ci_low.isna()) == [False] * 30 + [True]
    assert found.silhouette[30] == pytest.approx(truth[30])
    assert truth.between(found.ci_low, found.ci_high).sum() >= 27
    assert (found.silhouette - truth).abs().mean() < (0.015 if broadcast else 0.06)


def test_one_clustering_past_the_limit_leaves_another_its_davies_bouldin(spark, monkeypatch):
    for module in ("plan", "dispersion"):
        monkeypatch.setattr(f"spark_clustereval.features.{module}.MAX_COMPARED_CLUSTERS", 10)
    points, clusters = blobs(0, 60)
    df = points_table(spark, points, clusters, many=np.arange(60) // 2)
    columns = {4: "prediction", 30: "many"}
    sweep = ce.sweep(df, cluster_cols=columns, features_col="features", distance="cosine")
    expected = feature_metrics(points, clusters)["davies_bouldin"]
    assert sweep.scores[4]["davies_bouldin"] == pytest.approx(expected)
    assert math.isnan(sweep.scores[30]["davies_bouldin"])


def test_a_table_that_the_sample_holds_is_not_small_for_that(spark, monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.plan.MAX_AUTO_EXACT_ROWS", 100)
    points, clusters = blobs(0, 400)
    clusters[0] = (clusters[0] + 1) % 4
    df = points_table(spark, points, clusters)
    evaluation = ce.Evaluation(df, features_col="features", max_sample_size=100, method="exact")
    assert evaluation.misplaced_rows().first().suggestion_method == "sampled references, euclidean"
    assert evaluation.states.features.plan.mean is Route.CROSS_JOIN
