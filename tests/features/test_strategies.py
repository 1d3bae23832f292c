"""The choice between exact and sampled silhouettes, and each path that a large table can take."""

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
    ("distance", "shape", "exact", "sampled", "exact_is_cheaper"),
    [
        ("euclidean", Shape(200_000, 768, 1000, 8), "CROSS_JOIN", "CONTROL_VARIATE", False),
        ("euclidean", Shape(1000, 16, 50, 400), "ON_THE_DRIVER", "CONTROL_VARIATE", True),
        ("cosine", Shape(200_000, 768, 5000, 8), "CLOSED_FORM", "CLOSED_FORM_SAMPLE", False),
    ],
)
def test_costs_rank_the_strategies(distance, shape, exact, sampled, exact_is_cheaper):
    options = SilhouetteOptions(distance=distance)
    whole, part = (estimated_seconds(Strategy[each], shape, options) for each in (exact, sampled))
    assert (whole < part) == exact_is_cheaper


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
