import math

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.clustering import BisectingKMeans, GaussianMixture, KMeans
from pyspark.ml.functions import array_to_vector
from sklearn import cluster, metrics

import spark_clustereval as ce
from spark_clustereval.results.scores import Score
from tests.support.jobs import metric_values, run
from tests.support.oracles import assert_scores, blobs, feature_metrics, points_table


def scores_of(k, rows, sse, silhouette=math.nan, calinski_harabasz=math.nan):
    values = {"n_clusters": k, "n_rows": rows, "n_unclustered": 0, "sse": sse}
    values |= {"silhouette": silhouette, "calinski_harabasz": calinski_harabasz}
    values["davies_bouldin"] = 1 - silhouette
    return ce.Scores({name: Score(v, method="exact, euclidean") for name, v in values.items()})


def sweep_without_spark(points, ks=range(2, 17)):
    found = {}
    for k in ks:
        fit = cluster.KMeans(k, n_init=3, random_state=0).fit(points)
        indices = (
            f(points, fit.labels_)
            for f in (metrics.silhouette_score, metrics.calinski_harabasz_score)
        )
        found[k] = scores_of(k, len(points), fit.inertia_, *indices)
    return ce.Sweep(found)


@pytest.mark.parametrize(("k", "width"), [(2, 2), (3, 8), (5, 2), (7, 32), (10, 4), (13, 8)])
def test_blobs_give_their_k(k, width):
    result = sweep_without_spark(blobs(k, 600, width, k, apart=60 / width)[0])
    assert (result.recommended, result.elbow) == (k, k)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 20])
def test_uniform_noise_has_no_structure(width):
    result = sweep_without_spark(np.random.default_rng(width).random((1000, width)))
    assert (result.recommended, result.elbow) == (None, None)
    assert "no clear structure" in result.notes[0]


def test_a_straight_line_has_no_elbow():
    assert ce.Sweep({k: scores_of(k, 100, 70 - 10 * k) for k in range(1, 7)}).elbow is None


def test_existing_columns_with_cautions(spark, large_table_paths):
    points, labels = blobs(0, 200, clusters=3, apart=20)
    columns = {"one": 0 * labels, "two": labels % 2, "bad": np.arange(200) % 4}
    df = points_table(spark, points, labels, **columns)
    names = {4.0: "one", 2.0: "two", 1.0: "prediction", 0.5: "bad"}
    result = ce.sweep(df, cluster_cols=names, label_col="prediction", distance="sqeuclidean")
    assert_scores(result.scores[2], feature_metrics(points, labels % 2, "sqeuclidean"))
    assert (result.recommended, result.best("bcubed_f1"), result.indices_agree) == (1, 1, True)
    assert "k = 4 gives only one cluster" in repr(result)
    assert "SSE rises from k = 1 to k = 0.5" in result._repr_html_()
    assert result.to_df(spark).where("metric = 'sse'").count() == 4
    with pytest.raises(ce.InputError, match="'sse2' is not a score"):
        result.best("sse2")


def test_sampled_columns_share_passes_and_keep_their_intervals(spark, scans, large_table_paths):
    points, labels = blobs(1, 1500)
    df = scans.watch(points_table(spark, points, labels, halves=labels // 2))
    options = {"method": "sampled", "max_sample_size": 90, "id_col": "id"}
    result = ce.sweep(df, cluster_cols={4: "prediction", 2: "halves"}, **options)
    assert scans.taken() == 2
    for k, clusters in ((4, labels), (2, labels // 2)):
        low, high = result.scores[k].interval("silhouette")
        assert low < feature_metrics(points, clusters)["silhouette"] < high < low + 0.05
    assert "edge of the range" in result.notes[-1]


@pytest.mark.parametrize("kind", [BisectingKMeans, GaussianMixture])
@pytest.mark.slow
def test_estimators(spark, kind):
    df = points_table(spark, *blobs(2, 90, clusters=2, apart=20))
    result = ce.sweep(df, estimator=kind(seed=1, maxIter=4), ks=[1, 2], label_col="prediction")
    assert [scores["n_clusters"] for scores in result.scores.values()] == [1, 2]
    assert result.scores[2]["sse"] < result.scores[1]["sse"]


def test_bad_calls(spark):
    df = points_table(spark, [0, np.nan], [0, 1])
    for options, message in [
        ({}, "either cluster_cols"),
        ({"cluster_cols": {"two": "prediction", 3: "id"}}, "must be a number"),
        ({"estimator": KMeans(), "ks": [2]}, "in 1 row"),
    ]:
        with pytest.raises(ce.InputError, match=message):
            ce.sweep(df, **options)


@pytest.mark.slow
def test_the_job_with_assignments_in_their_own_file(spark, tmp_path):
    points, labels = blobs(0, 90, width=2, clusters=3, apart=30)
    pd.DataFrame(points, columns=["x", "y"]).to_csv(tmp_path / "points.csv", index_label="id")
    fits = {
        f"k{k}": cluster.KMeans(k, n_init=1, random_state=0).fit_predict(points) for k in (2, 3, 4)
    }
    pd.DataFrame(fits).to_csv(tmp_path / "fits.csv", index_label="id")
    files = {"input": tmp_path / "points.csv", "assignments": tmp_path / "fits.csv"}
    files |= {"output": tmp_path, "report": tmp_path / "r.html"}
    truth = pd.DataFrame({"label": [*labels, 0]})
    truth.to_csv(tmp_path / "truth.csv", index_label="id")
    files |= {"truth": tmp_path / "truth.csv", "label_col": "label", "unclustered": "singletons"}
    run("sweep", id_col="id", feature_cols="x,y", cluster_cols="k2,k3,4=k4", **files)
    assert metric_values(spark, tmp_path, "parameter IS NULL")["recommended_k"] == 3
    # The id that only the truth has is a cluster of its own, and has no features to score.
    assert_scores(
        metric_values(spark, tmp_path, "parameter = 3"),
        feature_metrics(points, labels) | {"n_only_in_truth": 1, "n_clusters": 3 + 1},
    )
    assert "Recommended: k = 3" in files["report"].read_text()


@pytest.mark.slow
def test_the_estimators_own_column_distance_and_weights(spark):
    points, labels = blobs(2, 40, clusters=2, apart=20)
    df = points_table(spark, points, labels, w=[2] * 40).selectExpr(
        "features AS scaled", "array(sin(id)) AS features", "w", "prediction AS label"
    )
    kmeans = KMeans(featuresCol="scaled", distanceMeasure="cosine", weightCol="w", maxIter=2)
    result = ce.sweep(df, estimator=kmeans.setSeed(1), ks=[2], label_col="label")
    assert result.scores[2].method("silhouette") == "exact, cosine"
    assert (result.scores[2]["bcubed_f1"], result.scores[2]["total_weight"]) == (1, 80)
    assert "fitted" not in repr(result)
    assert "weighted by the estimator's weightCol" in repr(result)
    other = ce.sweep(df, estimator=kmeans, ks=[1], features_col="w", distance="manhattan")
    assert "features_col='w', not with the estimator's featuresCol, 'scaled'" in repr(other)
    assert "fitted by cosine distance, but the silhouette uses manhattan" in repr(other)


@pytest.mark.parametrize("unclustered", ["drop", "singletons", "one_cluster"])
@pytest.mark.slow
def test_ids_that_only_the_truth_has_do_not_move_the_elbow(spark, unclustered):
    points, labels = blobs(2, 60, clusters=2, apart=20)
    finer = {f"k{k}": np.where(labels, np.arange(60) % (k - 1) + 1, 0) for k in (2, 3)}
    df = points_table(spark, points, labels, **finer)
    options = {"cluster_cols": {2: "k2", 3: "k3"}, "unclustered": unclustered}
    truth = spark.range(61).selectExpr("id", "id % 2 AS label")
    alone = ce.sweep(df, **options)
    joined = ce.sweep(df, truth=truth, id_col="id", label_col="label", **options)
    assert joined.recommended == joined.elbow == alone.elbow == 2
    assert joined.elbow_clarity == pytest.approx(alone.elbow_clarity)
    # The scores with labels do leave that id out, and one more note says so.
    notes = [note for note in joined.notes if "(1 of 61)" not in note]
    assert notes.pop(1).startswith("The labels prefer k = 3")
    assert tuple(notes) == alone.notes


@pytest.mark.slow
def test_columns_named_like_those_that_fitting_adds(spark):
    points, labels = blobs(2, 40, clusters=2, apart=20)
    df = points_table(spark, points, labels).selectExpr(
        "features AS _vector", "id % 2 AS _K1", "2 AS _probability", "id AS _k2"
    )
    options = {"features_col": "_vector", "label_col": "_k1", "weight_col": "_PROBABILITY"}
    result = ce.sweep(df, estimator=GaussianMixture(seed=1, maxIter=2), ks=[1, 2], **options)
    assert [(s["n_classes"], s["total_weight"]) for s in result.scores.values()] == [(2, 80)] * 2


@pytest.mark.slow
def test_assignments_do_not_stand_in_for_labels_of_the_same_name(spark, tmp_path):
    rows = pd.DataFrame({"id": range(4), "x": [1.0, 2, 8, 9], "k2": [0, 1, 0, 1]})
    rows.to_parquet(tmp_path / "rows.parquet")
    rows.assign(k2=[0, 0, 1, 1]).to_parquet(tmp_path / "fits.parquet")
    files = {"input": tmp_path / "rows.parquet", "assignments": tmp_path / "fits.parquet"}
    options = {"id_col": "id", "feature_cols": "x", "cluster_cols": "k2", "label_col": "k2"}
    run("sweep", output=tmp_path, **files, **options)
    assert metric_values(spark, tmp_path, "parameter = 2")["bcubed_f1"] == 0.5


def test_an_estimator_finds_ml_vectors_in_any_letter_case(spark):
    df = points_table(spark, [1, 2, 8, 9], [0] * 4).select(array_to_vector("features").alias("V"))
    result = ce.sweep(df, estimator=KMeans(seed=1, maxIter=2), ks=[2], features_col="v")
    assert result.scores[2]["sse"] == pytest.approx(1)
