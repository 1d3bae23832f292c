"""Executors in processes of their own. Run with --runtime cluster."""

import os
import signal
import time

import psutil
import pyspark
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.pairs import tasks
from tests.support.oracles import assert_scores, blobs, feature_metrics, label_metrics, points_table

POINTS, CLUSTERS = blobs(0, 400)
LABELS = POINTS[:, 0].round().astype(int)


@pytest.fixture
def df(spark, runtime, large_table_paths):
    assert runtime == "cluster"
    return points_table(spark, POINTS, CLUSTERS, label=LABELS).repartition(4, "id")


@pytest.mark.smoke
def test_executors_cannot_import_the_package_and_need_not(df):
    with pytest.raises(Exception, match="not on the executors"):
        df.mapInArrow(lambda _: __import__("spark_clustereval"), df.schema).collect()
    expected = feature_metrics(POINTS, CLUSTERS)
    scores = ce.evaluate(df, label_col="label", missing_label=[], features_col="features")
    assert_scores(scores, expected | label_metrics(CLUSTERS, LABELS))
    assert ce.misplaced_rows(df).count() < df.count()
    profiles = ce.cluster_profiles(df).agg(F.avg("silhouette")).first()[0]
    rows = ce.silhouette_samples(df).agg(F.avg("silhouette")).first()[0]
    assert (rows, profiles) == pytest.approx((expected["silhouette"], expected["silhouette_macro"]))


@pytest.mark.parametrize("method", ["exact", "sampled"])
def test_a_killed_executor_changes_no_result(df, tmp_path, method):
    options = {"method": method, "max_sample_size": 50, "id_col": "id"}
    undisturbed = ce.evaluate(df, features_col="features", **options)
    marks, victim = tmp_path / "marks", tmp_path / "victim"

    def kill_in_the_second_pass(batches):
        with marks.open("a") as file:
            file.write("x")
        if marks.stat().st_size >= 7 and not victim.exists():
            executor = next(p for p in psutil.Process().parents() if p.name() == "java")
            assert "CoarseGrainedExecutorBackend" in " ".join(executor.cmdline())
            victim.write_text(str(executor.pid))
            os.kill(executor.pid, signal.SIGKILL)
        yield from batches

    disturbed = df.mapInArrow(kill_in_the_second_pass, df.schema)
    scores = ce.evaluate(disturbed, features_col="features", **options)
    assert not psutil.pid_exists(int(victim.read_text()))
    assert_scores(scores, undisturbed, rel=1e-12)


def test_groups_and_drift_need_no_package_on_the_executors(df):
    rows = df.withColumn("half", F.col("id") % 2)
    scores = ce.evaluate(
        rows, group_col="half", label_col="label", missing_label=[], features_col="features"
    )
    halves = [feature_metrics(POINTS[n::2], CLUSTERS[n::2])["silhouette"] for n in (0, 1)]
    assert scores["silhouette_group_mean"] == pytest.approx(sum(halves) / 2)
    assert ce.drift(df, baseline=df, features_col="features").scores["centroid_shift"] == 0


def kill_an_executor_in_round_two(monkeypatch):
    killed = []

    def kill_before_the_second_round(text):
        if "round 2" in text and not killed:
            java = (p for p in psutil.Process().children(recursive=True) if p.name() == "java")
            killed.append(
                next(p for p in java if "CoarseGrainedExecutorBackend" in " ".join(p.cmdline()))
            )
            killed[0].kill()

    monkeypatch.setattr(
        "spark_clustereval.pairs.contraction.announce", kill_before_the_second_round
    )
    return killed


@pytest.mark.parametrize("staged", [False, True])
def test_the_rounds_outlive_a_killed_executor(spark, monkeypatch, tmp_path, staged):
    monkeypatch.setattr(tasks, "FOR_COMPONENTS", tasks.Capacity(30, 30))
    killed = kill_an_executor_in_round_two(monkeypatch)
    pairs = spark.range(199).where("id % 50 < 49").selectExpr("id AS id_l", "id + 1 AS id_r")
    staging = tmp_path if staged else None
    found = ce.clusters_from_pairs(spark.range(200), pairs=pairs, id_col="id", staging=staging)
    assert found.where("prediction = id div 50 * 50").count() == 200
    assert killed


def test_a_curve_in_rounds_outlives_a_killed_executor(spark, monkeypatch):
    monkeypatch.setattr(tasks, "FOR_MERGES", tasks.Capacity(60, 60))
    killed = kill_an_executor_in_round_two(monkeypatch)
    pairs = spark.range(199).selectExpr(
        "id AS id_l", "id + 1 AS id_r", "IF(id % 50 < 49, 0.9D, 0.5D) AS score"
    )
    monkeypatch.setattr(tasks, "FOR_COMPONENTS", tasks.Capacity(60, 60))
    curve = ce.threshold_curve(spark.range(200), pairs=pairs, id_col="id", thresholds=[0.5, 0.9])
    assert [each["n_clusters"] for each in curve.scores.values()] == [1, 4]
    assert curve.scores[0.9]["largest_cluster_size"] == 50
    assert killed


@pytest.mark.skipif(pyspark.__version__ < "4", reason="Spark 3.5 keeps one copy of a checkpoint")
def test_lasting_ids_outlive_an_executor_that_is_killed_after_the_call(spark):
    def pid_of_the_executor(batches):
        executor = next(p for p in psutil.Process().parents() if p.name() == "java")
        assert "CoarseGrainedExecutorBackend" in " ".join(executor.cmdline())
        for batch in batches:
            yield batch.assign(pid=executor.pid)[["pid"]]

    # Both executors must be there, besides the driver, even if an earlier test killed one.
    deadline = time.monotonic() + 60
    while spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() < 3:
        assert time.monotonic() < deadline
        time.sleep(0.2)
    df = spark.range(0, 200, 1, 4).selectExpr("id", "id div 3 AS prediction")
    result = ce.assign_ids(df, id_col="id")
    tables = result.rows, result.registry, result.events
    before = [sorted(table.collect()) for table in tables]
    # The victim is one that holds rows of the registry.
    holder = result.registry.mapInPandas(pid_of_the_executor, "pid long")
    os.kill(holder.collect()[0].pid, signal.SIGKILL)
    assert [sorted(table.collect()) for table in tables] == before
