"""Noise gets the right value with no option, in every function, evaluator and job."""

import html
import math

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from sklearn import metrics
from sklearn.cluster import HDBSCAN

import spark_clustereval as ce
from spark_clustereval.definitions import OF_INFORMATION
from tests.support.jobs import metric_values, run
from tests.support.oracles import (
    assert_scores,
    blobs,
    feature_metrics,
    label_metrics,
    labelled,
    overlapping_metrics,
    points_table,
    row_silhouettes,
)

POINTS, CLUSTERS = [0, 1, 10, 11, -50, 60], [0, 0, 1, 1, -1, -1]


def each_alone(clusters):
    clusters = np.asarray(clusters)
    return np.where(clusters < 0, 10**6 + np.arange(len(clusters)), clusters)


def default_scores(clusters, classes):
    """Noise is one cluster in the scores of information, and singletons in the others."""
    pooled = label_metrics(np.maximum(clusters, -1), classes)
    return label_metrics(each_alone(clusters), classes) | {n: pooled[n] for n in OF_INFORMATION}


@pytest.fixture(scope="module")
def found():
    """What HDBSCAN makes of blobs among scattered rows. It marks rows of inf -2, and of NaN -3."""
    points, classes = blobs(1, 150, width=2, clusters=3, apart=6)
    scattered = np.random.default_rng(1).uniform(-25, 25, (60, 2))
    points = np.vstack([points, scattered, [[np.inf, 0], [np.nan, 0]]])
    clusters = HDBSCAN(min_cluster_size=15, copy=True).fit_predict(points)
    assert set(clusters) >= {-3, -2, -1, 0, 1}
    return points, clusters, np.append(classes, np.arange(62) % 3)


@pytest.mark.parametrize("kind", ["int", "double", "string"])
def test_noise_is_not_a_cluster_that_matches_a_class(spark, kind):
    df = labelled(spark, [0.0, 0, -1, -1, -1, -1], list("aabbbb"))
    df = df.withColumn("prediction", F.col("prediction").cast(kind))
    expected = {"bcubed_precision": 1, "bcubed_recall": 0.5, "n_unclustered": 4}
    assert_scores(ce.evaluate(df, label_col="label"), expected | {"n_clusters": 1})
    assert_scores(ce.overlapping_bcubed(df), expected)
    assert ce.bcubed(df, noise_label=[])["bcubed_f1"] == 1


@pytest.mark.slow
def test_every_route_to_bcubed_agrees(spark):
    df = labelled(spark, [0, 0, -1, -1, -2, -3], list("aabbbb"), part=list("xxyyyy"))
    soft = df.withColumn("probability", F.expr("map(prediction, 1.0D)"))
    ev = ce.Evaluation(df, label_col="label")
    recalls = {
        "soft": ce.soft_bcubed(soft)["bcubed_recall"],
        "soft sets": ce.soft_bcubed(soft, threshold=0.5)["bcubed_recall"],
        "sample": ce.estimate_from_sample(df, design="uniform")["bcubed_recall"],
        "evaluator": ce.ml.BCubedEvaluator(metricName="bcubed_recall").evaluate(df),
        "items": ce.per_item(df).agg(F.avg("bcubed_recall")).first()[0],
        "kept items": ev.per_item().agg(F.avg("bcubed_recall")).first()[0],
        "classes": 1 - ce.per_class(df).agg(F.sum("lost_recall")).first()[0],
        "slices": ev.per_slice(slice_col="part").selectExpr("sum(size * recall) / 6").first()[0],
    }
    assert recalls == pytest.approx(dict.fromkeys(recalls, 0.5))
    assert ce.soft_bcubed(soft)["n_clusters"] == 1


def test_noise_in_a_set_is_no_member(spark):
    rows = [([0], ["a"]), ([0, -1], ["a"]), ([-1], ["b"]), ([-1], ["b"])]
    df = spark.createDataFrame(rows, "prediction array<int>, label array<string>")
    expected = overlapping_metrics([[0], [0], [8], [9]], [labels for _, labels in rows])
    assert_scores(ce.overlapping_bcubed(df), expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 0.599833),
        ({"noise_label": -1}, 0.599833),
        ({"engine": "sql"}, 0.599833),
        ({"unclustered": "no_credit"}, 0.599833),
        ({"unclustered": "singletons"}, 0.599833),
        ({"unclustered": "one_cluster"}, 0.418015),
        ({"unclustered": "drop"}, 0.899749),
        ({"noise_label": []}, 0.418015),
    ],
)
def test_the_silhouette_of_noise(spark, options, expected):
    scores = ce.silhouette(points_table(spark, POINTS, CLUSTERS), **options)
    assert scores["silhouette"] == pytest.approx(expected, abs=1e-6)


def test_noise_is_nobodys_neighbour_and_counts_by_its_weight(spark):
    df = points_table(spark, [0, 1, 10, 11, 0.5], [0, 0, 1, 1, -1], w=[1, 1, 1, 1, 4])
    scores = ce.evaluate(df, features_col="features", weight_col="w")
    expected = {"silhouette": 0.899749373 / 2, "silhouette_macro": 0.899749373 / 2, "sse": 1}
    assert_scores(scores, expected | {"noise_weight": 4, "largest_cluster_share": 0.25}, 1e-8)
    assert ce.ml.SilhouetteEvaluator().evaluate(df) == pytest.approx(0.899749373 * 0.8)


def test_one_blob_among_noise_is_one_cluster(spark):
    df = points_table(spark, [0, 1, 2, 3, -50, 60, 90], [0, 0, 0, 0, -1, -1, -1])
    scores = ce.evaluate(df, features_col="features", metrics=["dbcv", "silhouette"])
    assert [scores.note(name) for name in ("dbcv", "silhouette")] == 2 * [
        "undefined: there is only one cluster"
    ]


def test_a_run_of_nothing_but_noise_is_a_result(spark):
    df = points_table(spark, range(4), [-1] * 4, label=list("aabb"), good=[0, 0, 1, 1])
    ev = ce.Evaluation(df, label_col="label", features_col="features")
    expected = {"bcubed_recall": 0.5, "noise_share": 1, "n_clusters": 0, "silhouette": math.nan}
    assert_scores(ev.scores(), expected)
    assert "every row is noise" in ev.report()
    assert ce.sweep(df, cluster_cols={"a": "prediction", "b": "good"}).best("silhouette") == "b"


@pytest.mark.runtime
def test_the_labels_of_hdbscan(spark, found):
    points, clusters, classes = found
    df, kept = points_table(spark, points, clusters, label=classes), clusters >= 0
    ev = ce.Evaluation(df, label_col="label", features_col="features", id_col="id")
    expected = default_scores(clusters, classes)
    expected |= feature_metrics(points[kept], clusters[kept])
    for name in ("silhouette", "silhouette_macro"):
        expected[name] *= kept.mean()
    expected |= {"noise_share": 1 - kept.mean(), "singleton_share": 1 - kept.mean()}
    expected["largest_cluster_share"] = np.bincount(clusters[kept]).max() / len(clusters)
    assert_scores(ev.scores(), expected)
    alone = ce.evaluate(df, features_col="features")
    assert_scores(alone, {name: expected[name] for name in alone if name in expected})

    by_row = np.zeros(len(clusters))
    by_row[kept] = row_silhouettes(points[kept], clusters[kept]).s
    rows = ev.silhouette_samples().orderBy("id").collect()
    assert [row.silhouette for row in rows] == pytest.approx(by_row)
    real = sorted(set(clusters[kept]))
    assert sorted(row.cluster for row in ev.cluster_profiles().collect()) == real
    described = ev.describe_clusters(cols=["label"]).collect()
    assert sorted(row.cluster for row in described) == real

    page = html.unescape(ev.report())
    assert f"calls {(~kept).sum()} rows noise" in page
    assert f"Silhouette<b>{expected['silhouette']:.3f}" in page
    assert f"Clusters<b>{len(real)}<" in page
    assert "Cluster -1" not in page


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_a_sampled_silhouette_with_noise(spark, large_table_paths, distance):
    points, clusters = blobs(2, 900, apart=3)
    kept = np.arange(900) % 10 >= 3
    df = points_table(spark, points, np.where(kept, clusters, -1))
    scores = ce.silhouette(df, distance=distance, method="sampled", max_sample_size=90)
    low, high = scores.interval("silhouette") or [scores["silhouette"]] * 2
    true = 0.7 * metrics.silhouette_score(points[kept], clusters[kept], metric=distance)
    assert low - 1e-9 <= true <= high + 1e-9
    assert high - low < 0.05


def test_the_jobs(spark, tmp_path, found):
    _, clusters, classes = found
    rows = pd.DataFrame({"id": range(len(classes)), "topic": clusters, "section": classes})
    rows.to_csv(tmp_path / "topics.csv", index=False)
    given = {"input": tmp_path / "topics.csv", "cluster_col": "topic"}
    run("evaluate", label_col="section", output=tmp_path / "a", **given)
    expected = default_scores(clusters, classes)
    assert_scores(metric_values(spark, tmp_path / "a"), expected)
    run("compare", baseline_col="section", output=tmp_path / "b", **given)
    rates = {"split_rate": 1 - expected["bcubed_recall"]}
    rates |= {"merge_rate": 1 - expected["bcubed_precision"], "n_removed": 0}
    rates["baseline_adjusted_rand"] = expected["adjusted_rand"]
    assert_scores(metric_values(spark, tmp_path / "b"), rates)


def test_a_cluster_that_became_noise_has_dissolved(spark):
    first, other = [0, 0, 1, 1, 2, 2], [0, 0, 1, 1, -1, -1]
    df = spark.createDataFrame(pd.DataFrame({"a": first, "b": other, "c": other}))
    result = ce.stability(df, cluster_cols=["a", "b", "c"])
    assert {row.cluster: row.jaccard for row in result.clusters.collect()} == {0: 1, 1: 1, 2: 0}
    agreement = (2 * metrics.adjusted_rand_score(first, each_alone(other)) + 1) / 3
    assert_scores(result.scores, {"n_dissolved": 1, "adjusted_rand": agreement})
    assert ce.stability(df, cluster_cols=["b", "a"]).scores["n_clusters"] == 2


@pytest.fixture(scope="module")
def runs(spark):
    """`timid` keeps only the tight cores of two blobs, and gives up on 92% of the rows."""
    points, clusters = blobs(3, 200, width=2, clusters=2, apart=6)
    centres = np.array([points[clusters == each].mean(axis=0) for each in (0, 1)])
    place = np.linalg.norm(points - centres[clusters], axis=1).argsort().argsort()
    columns = {"full": np.where(place < 190, clusters, -1)}
    columns["timid"] = np.where(place < 16, clusters, -1)
    columns["mixed"] = np.arange(200) % 3
    columns["mixed_timid"] = np.where(np.arange(200) < 30, columns["mixed"], -1)
    return points_table(spark, points, clusters, label=clusters, **columns)


@pytest.mark.parametrize("policy", [None, "drop"])
@pytest.mark.parametrize("metric", [None, "silhouette", "bcubed_f1"])
@pytest.mark.slow
def test_a_sweep_does_not_reward_giving_up(runs, policy, metric):
    labels = {"label_col": "label"} if metric == "bcubed_f1" else {}
    result = ce.sweep(
        runs, cluster_cols={5: "full", 50: "timid"}, unclustered=policy, metric=metric, **labels
    )
    assert (result.recommended, result.best("silhouette")) == (5, 5)
    assert [result.best(name) for name in ("sse", "davies_bouldin", "calinski_harabasz")] == [
        None
    ] * 3
    assert "From 5% to 92% of the rows are noise" in " ".join(result.notes)
    assert "favours" not in " ".join(result.notes)


def test_a_sweep_recommends_nothing_without_structure(runs):
    columns = {"a": "mixed", "b": "mixed_timid"}
    result = ce.sweep(runs, cluster_cols=columns, metric="dbcv", unclustered="drop")
    assert all(each["dbcv"] < 0 for each in result.scores.values())
    assert (result.recommended, result.best("dbcv")) == (None, None)
    assert "0 or less" in result.notes[0]


def test_sse_ranks_the_runs_of_least_noise(runs):
    columns = {"a": "mixed", "b": "prediction", "c": "timid"}
    assert ce.sweep(runs, cluster_cols=columns).best("sse") == "b"


def test_noise_wins_no_sweep_by_purity_and_is_no_unchanged_cluster(spark):
    df = labelled(spark, [0, 0, 0, 2, 2, -1], [0, 0, 1, 1, 1, 1], none=[-1] * 6)
    columns = {"none": "none", "some": "prediction"}
    assert (
        ce.sweep(df, cluster_cols=columns, label_col="label", metric="purity").recommended == "some"
    )
    same = ce.compare(df, baseline_col="prediction").scores
    assert_scores(same, {"n_clusters": 2, "n_baseline_clusters": 2, "n_unchanged": 2})
    assert ce.compare(df, cluster_col="none", baseline_col="prediction").scores["n_split_only"] == 2


def test_the_name_of_the_outliers_of_bertopic(spark):
    df = labelled(spark, ["0_cat", "0_cat", "-1_the_of", "-1_the_of"], [0, 0, 1, 1])
    with pytest.raises(ce.InputError, match=r"begins with -1_.*noise_label"):
        ce.bcubed(df)
    assert ce.bcubed(df, noise_label=["-1_the_of"])["bcubed_recall"] == 0.75
