"""Advice finds planted faults, agrees with brute force, and leaves sound clusters alone."""

import html

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from scipy.stats import norm
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import silhouette_score
from sklearn.neighbors import NearestNeighbors

import spark_clustereval as ce
from benchmarks.scorecard.advice import block_of, sampled, truly_misplaced
from spark_clustereval.worker.advice.neighbours import misplaced_in
from spark_clustereval.worker.advice.quotas import voter_quotas
from spark_clustereval.worker.advice.silhouette_change import silhouette_changes
from spark_clustereval.worker.advice.splitting import best_split
from tests.support.jobs import fails, run
from tests.support.oracles import points_table
from tests.support.planting import found_by, gaussians, plant

ADVICE = (ce.split_candidates, ce.similar_clusters, ce.misplaced_rows)


@pytest.mark.parametrize(("rows", "width"), [(15, 2), (200, 1), (200, 3), (40, 100), (200, 100)])
def test_one_gaussian_of_any_shape_is_hardly_ever_split(rows, width):
    random = np.random.default_rng(rows + width)
    shapes = (random.random(width) ** random.integers(0, 8) for _ in range(150))
    found = [
        best_split(random.standard_normal((rows, width)) * s + 1e6, np.ones(rows), random)
        for s in shapes
    ]
    assert sum(each is not None for each in found) <= 1


def test_the_gain_of_two_points_is_what_a_gaussian_leaves():
    points = np.repeat([[0.0, 0, 0], [3, 4, 4]], [700, 300], axis=0)
    split = best_split(points, np.ones(1000), np.random.default_rng(0))
    assert split.gain == pytest.approx(1 - 2 / np.pi, abs=0.01)
    assert split.smaller.tolist() == [False] * 700 + [True] * 300
    assert best_split(points[:701], np.ones(701), np.random.default_rng(0)) is None


@pytest.mark.parametrize("counts", [[700, 300, 0], [210, 210, 90], [450, 450, 10]])
def test_a_cluster_of_the_rows_with_either_of_two_flags_is_not_split(counts):
    points = np.repeat([[1.0, 0], [0, 1], [1, 1]], counts, axis=0)
    assert best_split(points, np.ones(len(points)), np.random.default_rng(0)) is None


def test_a_flat_cluster_is_not_split_however_it_is_turned():
    random = np.random.default_rng(0)
    for _ in range(10):
        points = random.random((1000, 2)) * [10, 1] @ random.standard_normal((2, 4))
        assert best_split(points, np.ones(1000), random) is None


def test_clusters_of_independent_flags_are_not_split(spark):
    points = (np.random.default_rng(0).random((2000, 4)) < 0.3).astype(float)
    clusters = KMeans(5, n_init=1, random_state=0).fit_predict(points)
    assert ce.split_candidates(points_table(spark, points, clusters)).isEmpty()


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_the_silhouette_change_is_that_of_taking_the_step(spark, distance):
    points, groups = gaussians(400, 5, 5)
    weights = 1 + np.arange(400) % 3
    clusters = np.where(groups == 1, 0, groups)
    clusters[(groups == 2) & (points[:, 0] > 0)] = 5
    clusters[groups == 4] = -1

    def silhouette(clusters):
        rows = np.repeat(np.flatnonzero(groups < 4), weights[groups < 4])
        score = silhouette_score(points[rows], clusters[rows], metric=distance)
        return score * len(rows) / weights.sum()

    rows = zip(clusters.tolist(), points.tolist(), weights.tolist(), strict=True)
    df = spark.createDataFrame(list(rows), ["prediction", "features", "w"])
    ev = ce.Evaluation(df, features_col="features", weight_col="w", distance=distance)
    before = ev.scores()["silhouette"]
    (split,) = ev.split_candidates().collect()
    (pair,) = ev.similar_clusters().collect()
    after_split = silhouette(np.where(groups == 1, 1, clusters))
    after_merge = silhouette(np.where(groups == 2, 2, clusters))
    assert split.silhouette_change == pytest.approx(after_split - before, abs=1e-5)
    assert pair.silhouette_change == pytest.approx(after_merge - before, abs=1e-5)
    pooled = ce.similar_clusters(df, unclustered="one_cluster")
    assert pooled.first().silhouette_change is None


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_the_silhouette_change_from_a_sample_of_many_clusters(distance):
    points, groups = gaussians(3000, 30, 30, apart=7)
    clusters = np.minimum(groups, 28)
    random = np.random.default_rng(0)
    rows = sampled(block_of(points, clusters, random, distance), lambda *_: 40)
    cut = rows.points[rows.rows_of(28), 29] > rows.points[rows.rows_of(28), 28]
    changes = silhouette_changes(rows, {28: cut}, [(0, 1)], distance == "cosine")
    before = silhouette_score(points, clusters, metric=distance)
    for change, after in zip(changes, [groups, np.maximum(clusters, 1)], strict=True):
        true = silhouette_score(points, after, metric=distance) - before
        assert abs(change.value - true) <= change.margin < abs(true) / 2


def test_the_opening_does_not_advise_a_split_that_lowers_the_silhouette(spark):
    points, groups = gaussians(300, 3, 3, apart=6)
    points[groups == 2] += 100
    ev = ce.Evaluation(points_table(spark, points, groups // 2), features_col="features")
    true = silhouette_score(points, groups) - silhouette_score(points, groups // 2)
    assert ev.split_candidates().first().silhouette_change == pytest.approx(true, abs=1e-5)
    assert true < 0
    page = html.unescape(ev.report())
    assert "no candidate would clearly raise the silhouette" in page
    assert "Cluster “0” falls most clearly into two" in page


@pytest.mark.slow
def test_misplaced_rows_beside_a_cluster_of_a_thousandth_the_size(spark):
    cluster = "int(id >= 200000)"
    df = spark.range(0, 200_200, 1, 2).selectExpr(
        f"{cluster} AS prediction", f"randn(1) + 3.5 * {cluster} AS x", "randn(11) AS y"
    )
    near = df.where("x > 1.5 OR prediction = 1").toPandas()
    rows = np.flatnonzero((near.x > 2) | (near.prediction == 1))
    true = truly_misplaced(near[["x", "y"]].to_numpy(), near.prediction.to_numpy(), rows).sum()
    assert true / 1.5 <= ce.misplaced_rows(df, features_col=["x", "y"]).count() <= 1.5 * true


def test_tiny_clusters_neither_lose_their_rows_nor_take_those_of_a_giant():
    random = np.random.default_rng(0)
    clusters = np.repeat([0, 1, 2], [100_000, 15, 15])
    points = random.standard_normal((len(clusters), 2))
    points[clusters == 1] += 12
    # The other tiny cluster is a clump inside the giant, which has few voters around it.
    points[clusters == 2] = points[clusters == 2] / 1000 + [2, 0]
    points[0] = 12
    block = block_of(points, clusters, random)
    moves = misplaced_in(block, sampled(block, lambda *_: 200), against_all=False)
    assert moves.rows.tolist() == [0]
    assert moves.suggested.tolist() == [1]


def test_a_huge_table_of_like_clusters_takes_fewer_voters():
    assert voter_quotas(np.full(4, 50_000.0), 384).tolist() == [2000] * 4
    assert voter_quotas(np.full(4, 2.0**24), 384).tolist() == [100] * 4


@pytest.mark.parametrize("width", [2, 384, 1536])
def test_voters_are_drawn_at_one_rate_within_the_size_of_a_closure(width):
    rows = np.array([5, 300, 1e6, 3e6, 9e6])
    quotas = voter_quotas(rows, width)
    assert quotas[:2].tolist() == [5, 100]
    assert quotas[2:] / quotas[2] == pytest.approx([1, 3, 9], rel=0.01)
    assert quotas.sum() == pytest.approx(min(8000, 2**23 / width), abs=3)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_planted_faults_in_the_digits_and_the_neighbours_of_scikit_learn(spark, distance):
    points, digits = load_digits(return_X_y=True)
    points = points + np.random.default_rng(0).random(points.shape) / 100
    planted = plant(points, digits, 1)
    df = points_table(spark, points, planted.clusters)
    ev = ce.Evaluation(df, features_col="features", distance=distance)
    fused, cut, moved = found_by(ev, planted)
    assert fused
    assert cut
    assert moved >= 0.9
    near = planted.clusters[
        NearestNeighbors(n_neighbors=10, metric=distance).fit(points).kneighbors()[1]
    ]
    votes = np.array([np.bincount(each, minlength=11) for each in near])
    expected = {
        (row, each.argmax(), each.max() / 10, f"exact, {distance}")
        for row, each in enumerate(votes)
        if each.max() > 5 and each.argmax() != planted.clusters[row]
    }
    found = ev.misplaced_rows().select("id", "suggested_cluster", "share", "suggestion_method")
    assert set(map(tuple, found.collect())) == expected


def test_the_overlap_is_that_of_two_gaussians(spark):
    points, clusters = gaussians(6000, 40, 3, apart=2**0.5)
    points[clusters == 2] += 50
    (pair,) = ce.similar_clusters(points_table(spark, points, clusters)).collect()
    assert (pair.cluster_a, pair.cluster_b, pair.size_a) == (0, 1, 2000)
    assert pair.overlap == pytest.approx(2 * norm.cdf(-1), abs=0.02)


@pytest.mark.runtime
@pytest.mark.parametrize("form", ["array", "sparse"])
@pytest.mark.smoke
@pytest.mark.slow
def test_a_large_table_with_noise_weights_and_text_ids(spark, large_table_paths, form):
    points, clusters = gaussians(3000, 8, 6)
    planted = plant(points, clusters, 0)
    names = [f"c{each}" for each in planted.clusters]
    vectors = [
        each.tolist() if form == "array" else Vectors.sparse(5000, dict(enumerate(each)))
        for each in points
    ]
    rows = [
        *zip(range(3000), names, vectors, [1, 2] * 1500, strict=True),
        (3000, "-1", vectors[0], 1),
    ]
    df = spark.createDataFrame(rows, ["id", "topic", "v", "w"])
    ev = ce.Evaluation(df, cluster_col="topic", features_col="v", weight_col="w", id_col="id")
    split, pair = ev.split_candidates().first(), ev.similar_clusters().first()
    assert (split.cluster, split.method) == (f"c{planted.fused}", "sampled, euclidean")
    assert split.size == sum(w for _, name, _, w in rows if name == split.cluster)
    assert {pair.cluster_a, pair.cluster_b} == {f"c{each}" for each in planted.halves}
    found = {row.id: row for row in ev.misplaced_rows().collect()}
    assert [found[row].suggested_cluster for row in planted.moved] == [
        f"c{n}" for n in planted.homes
    ]
    assert {row.suggestion_method for row in found.values()} == {"sampled references, euclidean"}
    assert 3000 not in found


@pytest.mark.parametrize("large", [False, True])
def test_nothing_is_advised_on_clean_blobs_however_small_some_are(spark, request, large):
    if large:
        request.getfixturevalue("large_table_paths")
    points, clusters = gaussians(1600, 30, 8)
    kept = (clusters < 5) | (np.arange(1600) < 8 * (clusters - 4) ** 2)
    ev = ce.Evaluation(points_table(spark, points[kept], clusters[kept]), features_col="features")
    assert [getattr(ev, each.__name__)().count() for each in ADVICE] == [0, 0, 0]


def test_the_tables_by_cluster_take_a_scan_only_if_the_sample_is_thin(spark, scans, monkeypatch):
    df = scans.watch(
        spark.range(0, 3000, 1, 1).selectExpr(
            "id % 3 AS prediction", "array(sin(id) + id % 2 * 9) AS features"
        )
    )
    monkeypatch.setattr("spark_clustereval.features.table.sample_capacity", lambda *_: capacity)
    for capacity, expected in ((900, 1), (90, 2)):
        ev = ce.Evaluation(df, features_col="features")
        assert ev.split_candidates().count() == ev.similar_clusters().count() == 3
        assert scans.taken() == expected, capacity


@pytest.mark.parametrize("advice", ADVICE)
def test_what_is_refused(spark, advice):
    df = points_table(spark, *gaussians(20, 2, 2))
    with pytest.raises(
        ce.InputError, match="needs distance='euclidean' or 'cosine'; got 'manhattan'"
    ):
        advice(df, distance="manhattan")
    with pytest.raises(ce.InputError, match="group_col"):
        advice(df, group_col="id")


def test_too_many_clusters_are_refused(spark, large_table_paths, monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.cluster_rows.MAX_VALUES", 100)
    with pytest.raises(ce.InputError, match="Advice takes 12 rows of every cluster"):
        ce.split_candidates(points_table(spark, *gaussians(200, 5, 5)))


@pytest.mark.slow
def test_the_job_stores_the_advice(spark, tmp_path, capsys):
    points, clusters = gaussians(600, 6, 6)
    planted = plant(points, clusters, 0)
    points_table(spark, points, planted.clusters).write.parquet(str(tmp_path / "rows"))
    options = {"input": tmp_path / "rows", "features_col": "features", "output": tmp_path / "out"}
    options["tables"] = ",".join(each.__name__ for each in ADVICE)
    assert "needs --id-col" in fails(capsys, "evaluate", **options)
    run("evaluate", id_col="id", **options)
    splits, pairs, rows = (spark.read.parquet(f"{tmp_path}/out/{each.__name__}") for each in ADVICE)
    assert splits.orderBy("gain").tail(1)[0].cluster == str(planted.fused)
    assert {int(each) for each in pairs.select("cluster_a", "cluster_b").first()} == planted.halves
    assert set(planted.moved) <= {int(row.id) for row in rows.collect()}


@pytest.mark.parametrize("small", [0, 2])
def test_equal_rows_in_two_clusters_are_a_merge_and_not_misplaced(spark, small):
    points = np.repeat([[0.1, 0.7], [5.3, 5.1]], [60, 30], axis=0)
    df = points_table(spark, points, np.repeat([small, 1, -5], [12, 48, 30]))
    assert ce.misplaced_rows(df).isEmpty()
    assert [row.overlap for row in ce.similar_clusters(df).collect()] == [1]
