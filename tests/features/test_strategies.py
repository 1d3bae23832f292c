"""The choice between exact and sampled silhouettes, and each path that a large table can take."""

import math

import numpy as np
import pytest

import spark_clustereval as ce
from spark_clustereval.features.costs import Shape
from spark_clustereval.features.silhouette.strategy import Strategy, estimated_seconds
from spark_clustereval.options import SilhouetteOptions
from tests.support.oracles import assert_scores, blobs, feature_metrics, points_table

SILHOUETTE = "spark_clustereval.features.silhouette"


def assert_covered(scores, expected, width):
    low, high = scores.interval("silhouette")
    assert low < expected["silhouette"] < high < low + width


@pytest.mark.parametrize(
    ("options", "broadcast", "expected"),
    [
        ({}, True, "control variate"),
        ({}, False, "pooled sample"),
        ({"method": "exact"}, True, "cross join"),
        ({"distance": "cosine"}, True, "closed form"),
        ({"distance": "cosine", "method": "sampled"}, True, "closed form sample"),
    ],
)
def test_each_strategy_is_taken_and_gives_the_value(
    spark, large_table_paths, monkeypatch, caplog, options, broadcast, expected
):
    monkeypatch.setattr(f"{SILHOUETTE}.strategy._NEGLIGIBLE", -math.inf)
    if not broadcast:
        monkeypatch.setattr("spark_clustereval.features.table.MAX_BROADCAST_CLUSTERS", 1)
    points, clusters = blobs(0, 1500)
    options = {"method": "auto" if options else "sampled", "max_sample_size": 100} | options
    with caplog.at_level("INFO", "spark_clustereval"):
        scores = ce.silhouette(points_table(spark, points, clusters), id_col="id", **options)
    assert f"strategy is {expected!r}" in caplog.text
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
        exact, sampled = Strategy.CROSS_JOIN, Strategy.CONTROL_VARIATE
        return estimated_seconds(exact, shape, options) / estimated_seconds(sampled, shape, options)

    assert 1 < saving(10**5) < saving(10**6) / 5 < saving(10**7) / 25


def test_a_closed_form_is_sampled_only_where_that_saves_time(spark, large_table_paths, monkeypatch):
    points, clusters = blobs(0, 3000)
    df, expected = (
        points_table(spark, points, clusters),
        feature_metrics(points, clusters, "cosine"),
    )
    options = {"distance": "cosine", "method": "sampled", "max_sample_size": 500, "id_col": "id"}
    assert_scores(ce.silhouette(df, **options), {"silhouette": expected["silhouette"]})
    monkeypatch.setattr(f"{SILHOUETTE}.strategy._NEGLIGIBLE", -1)
    scores = ce.silhouette(df, **options)
    assert scores.method("silhouette") == "sampled, cosine"
    assert 300 < scores["n_sampled"] <= 500
    assert_covered(scores, expected, 0.2)


def test_a_sampled_first_phase_honours_weights(spark, large_table_paths, monkeypatch):
    monkeypatch.setattr(f"{SILHOUETTE}.sampled._CHEAP_CONTROL", 0)
    monkeypatch.setattr(f"{SILHOUETTE}.sampled._MIN_FIRST_PHASE", 400)
    points, clusters = blobs(1, 2000)
    weights = np.where(clusters == 0, 4, 1)
    df = points_table(spark, points, clusters, w=weights)
    options = {"features_col": "features", "weight_col": "w", "id_col": "id"}
    options |= {"method": "sampled", "tolerance": 0.05}
    scores = ce.evaluate(df, **options)
    expected = feature_metrics(np.repeat(points, weights, axis=0), np.repeat(clusters, weights))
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
    ],
    ids=["by a shuffle", "in fewer tasks"],
)
def test_other_ways_to_score_a_sample_agree(spark, large_table_paths, monkeypatch, setting, value):
    df = points_table(spark, *blobs(2, 1500))
    options = {"method": "sampled", "max_sample_size": 90, "id_col": "id"}
    usual = ce.silhouette(df, **options)
    monkeypatch.setattr(setting, value)
    monkeypatch.setattr(f"{SILHOUETTE}.scorer._MAX_PASSES", 0)
    assert_scores(ce.silhouette(df, **options), usual)


def test_tables_refuse_too_many_clusters_and_the_report_does_not(spark, monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.state.MAX_TABLE_CLUSTERS", 3)
    monkeypatch.setattr("spark_clustereval.reporting.diagnosis.MAX_COMPARED_CLUSTERS", 2)
    df = points_table(spark, *blobs(3, 60, clusters=5))
    evaluation = ce.Evaluation(df, features_col="features")
    for table in ("silhouette_samples", "cluster_profiles", "cluster_examples"):
        with pytest.raises(ce.InputError, match=r"has 5 clusters, where the limit is 3.*'exact'"):
            getattr(evaluation, table)()
    assert "silhouette" in evaluation.report()
    assert ce.cluster_profiles(df, method="exact").count() == 5
