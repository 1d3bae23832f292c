"""What the tables by row shuffle, send to every task, and write to the executors' disks."""

import os
from pathlib import Path

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import spark_clustereval as ce
from benchmarks.shapes import block_of
from spark_clustereval.features.cross_join import row_plan
from spark_clustereval.spark import executors
from spark_clustereval.worker.passes.first_pass import FirstPassPlan, summarise_blocks
from spark_clustereval.worker.rows.spool import scratch_file
from tests.support.oracles import blobs, points_table, row_silhouettes, table


def plan_of(df, capsys):
    df.explain()
    return capsys.readouterr().out


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
@pytest.mark.runtime
@pytest.mark.slow
def test_rows_are_scored_where_they_lie(spark, large_table_paths, capsys, distance):
    points, clusters = blobs(0, 1500)
    options = {"distance": distance, "method": "sampled", "reference_size": 200, "id_col": "id"}
    scored = ce.silhouette_samples(points_table(spark, points, clusters), **options)
    plan = plan_of(scored.where("silhouette < 0"), capsys)
    assert "Exchange" not in plan
    assert plan.count("ArrowEvalPython") == 1
    found = scored.toPandas().sort_values("id")
    errors = abs(found.silhouette.to_numpy() - row_silhouettes(points, clusters, distance).s)
    assert errors.mean() < {"euclidean": 0.005, "cosine": 1e-9, "manhattan": 0.03}[distance]
    method = "exact" if distance == "cosine" else "sampled references"
    assert set(found.silhouette_method) == {f"{method}, {distance}"}


@pytest.mark.runtime
def test_wide_rows_keep_their_other_columns(spark, capsys):
    points, clusters = blobs(1, 40, width=2500, clusters=2)
    clusters[0] = 1 - clusters[0]
    rows = [(i, int(clusters[i]), Vectors.dense(points[i]), {"n": i}) for i in range(40)]
    df = table(spark, rows, ["id", "prediction", "features", "more"])
    df = df.withColumn("prediction", F.expr("IF(id = 39, -1, prediction)"))
    ev = ce.Evaluation(df, features_col="features")
    found = sorted(ev.silhouette_samples().collect())
    assert [row[:4] for row in found] == sorted(map(tuple, df.collect()))
    expected = [*row_silhouettes(points[:39], clusters[:39]).s, 0]
    assert [row.silhouette for row in found] == pytest.approx(expected)
    misplaced = ev.misplaced_rows()
    assert "Exchange" not in plan_of(misplaced, capsys)
    assert [(row.id, row.features) for row in misplaced.collect()] == [(0, rows[0][2])]


def test_closures_shrink_to_their_limit_or_are_refused(spark, large_table_paths, monkeypatch):
    limit = 400_000
    monkeypatch.setattr("spark_clustereval.spark.added_columns.MAX_CLOSURE_BYTES", limit)
    monkeypatch.setattr("spark_clustereval.features.cross_join.REFERENCE_BYTES", limit / 4)
    points, clusters = blobs(2, 600, width=128, clusters=10)
    assert points.nbytes > 1.5 * limit
    clusters[0] = (clusters[0] + 1) % 10
    df = points_table(spark, points, clusters)
    ev = ce.Evaluation(df, features_col="features", method="sampled", id_col="id")
    scored = ev.silhouette_samples()
    assert scored.agg(F.avg("silhouette")).first()[0] == pytest.approx(
        row_silhouettes(points, clusters).s.mean(), abs=0.003
    )
    assert [row.id for row in ev.misplaced_rows().collect()] == [0]
    sizes = []
    pickled = executors.pickled
    monkeypatch.setattr(executors, "pickled", lambda f: sizes.append(pickled(f)) or sizes[-1])
    for make in (ev.silhouette_samples, ev.misplaced_rows):
        make()
        assert len(sizes[-1]) < 1.1 * limit
    monkeypatch.setattr("spark_clustereval.spark.added_columns.MAX_CLOSURE_BYTES", limit / 10)
    with pytest.raises(ce.InputError, match=r"10 clusters in column 'prediction' take over"):
        ev.misplaced_rows()


def test_heavy_tails_keep_enough_references(spark, large_table_paths, monkeypatch):
    # That is about three references for each cluster.
    monkeypatch.setattr("spark_clustereval.features.cross_join.REFERENCE_BYTES", 2700)
    rng = np.random.default_rng(0)
    clusters = rng.integers(0, 10, 1500)
    points = 2 * rng.standard_normal((10, 8))[clusters] + rng.standard_t(2, (1500, 8))
    df = points_table(spark, points, clusters)
    found = ce.silhouette_samples(df, method="sampled", id_col="id").toPandas().sort_values("id")
    assert abs(found.silhouette.to_numpy() - row_silhouettes(points, clusters).s).mean() < 0.025


@pytest.mark.parametrize(
    ("distance", "method", "error"),
    [("euclidean", "exact", 1e-9), ("cosine", "auto", 1e-9), ("euclidean", "sampled", 0.003)],
)
@pytest.mark.slow
def test_a_group_takes_more_rows_than_it_holds_at_once(
    spark, large_table_paths, monkeypatch, distance, method, error
):
    monkeypatch.setattr("spark_clustereval.features.table.MAX_BROADCAST_CLUSTERS", 1)
    monkeypatch.setattr("spark_clustereval.features.cross_join.REFERENCE_BYTES", 0)
    monkeypatch.setattr("spark_clustereval.worker.passes.cross_join.GROUP_ROWS", 32)
    points, clusters = blobs(3, 800, width=64, clusters=100, apart=1)
    df = points_table(spark, points, clusters)
    found = ce.silhouette_samples(df, distance=distance, method=method, id_col="id").toPandas()
    expected = row_silhouettes(points, clusters, distance).s
    assert abs(found.sort_values("id").silhouette.to_numpy() - expected).mean() < error


@pytest.mark.parametrize(("distance", "references"), [("cosine", 0), ("euclidean", 512)])
def test_the_copies_of_ten_thousand_wide_clusters_add_up_to_the_table(distance, references):
    rows = 10**8
    block = block_of(np.ones((2, 768), np.float32), [0, 1])
    summary = summarise_blocks([block], FirstPassPlan(1))._replace(rows=rows, values=rows * 768)
    plan = row_plan(summary, distance, 10_000, references)
    a_copy = 10_000 * 768 * (8 + 4 * plan.usual_references)
    assert 0.9 < plan.groups * a_copy / (rows * 768 * 4) < 1.01


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc to find an open file")
@pytest.mark.runtime
def test_workers_spill_to_the_local_directories_of_spark(spark):
    def spill(_):
        with scratch_file(1) as file:
            file.write(b"more than fits")
            return os.readlink(f"/proc/self/fd/{file.fileno()}"), os.environ["SPARK_LOCAL_DIRS"]

    path, folders = executors.fold(spark.range(0, 1, 1, 1), spill, next)
    assert os.path.dirname(path) in map(os.path.realpath, folders.split(","))
