"""Silhouettes from the clusters' moments and a few references of each."""

import numpy as np
import pytest
from sklearn.metrics import silhouette_samples

import spark_clustereval as ce
from benchmarks.shapes import block_of
from spark_clustereval.features.draws import Draws
from spark_clustereval.features.silhouette import by_references
from spark_clustereval.options import SilhouetteOptions
from spark_clustereval.worker.passes.first_pass import FirstPassPlan, summarise_blocks
from tests.support.oracles import blobs, feature_metrics, points_table


def first_pass(block, capacity):
    return summarise_blocks([block], FirstPassPlan(capacity, far_rows=True))


def references_of(summary):
    return by_references.of_first_pass(summary, Draws(summary), 0.01)


def mean_of(summary):
    options = SilhouetteOptions(tolerance=0.01)
    return by_references.mean_silhouette(summary, Draws(summary), references_of(summary), options)


@pytest.mark.parametrize("seed", range(6))
def test_the_identity_is_exact_where_every_row_is_a_reference(seed):
    rng = np.random.default_rng(seed)
    points, clusters = blobs(seed, 120, clusters=8)
    points[:3] *= 200
    clusters[3], weights = 99, rng.integers(1, 4, 120) ** (seed % 2)
    block = block_of(points, clusters)._replace(weights=weights * 1.0)
    sampled = references_of(first_pass(block, 120))
    assert sampled.far.rows >= 1
    scores = by_references.scored_rows(sampled, np.arange(120))
    true = silhouette_samples(np.repeat(points, weights, axis=0), np.repeat(clusters, weights))
    true = true[np.cumsum(weights) - 1][np.argsort(block.priorities)]
    assert scores.values == pytest.approx(true, abs=1e-5)


def test_variance_that_the_sample_does_not_explain_takes_the_second_pass():
    points, clusters = blobs(0, 20_000, width=8, apart=5)
    block = block_of(points, clusters)
    block.points[np.argsort(-block.priorities)[:10]] *= 300
    found = first_pass(block, 8000)
    assert mean_of(found).mean.half_width <= 0.01
    # As if each far row had been alone in its task, where it lies on its cluster's centroid.
    missed = found.far_rows._replace(block=block.take(np.argsort(block.priorities)[:1000]))
    with pytest.raises(by_references.NeedsSecondPass, match="biased"):
        mean_of(found._replace(far_rows=missed))


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.table.sample_capacity", lambda *_: 1500)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.runtime
@pytest.mark.slow
def test_it_scans_once_and_says_why_where_it_cannot(spark, scans, small_sample, caplog, distance):
    points, clusters = blobs(0, 4000, width=6)
    points[:2] *= 100
    df, true = (
        scans.watch(points_table(spark, points, clusters)),
        feature_metrics(points, clusters, distance),
    )
    options = {"distance": distance, "method": "sampled", "id_col": "id"}
    found = ce.silhouette(df, tolerance=0.02, **options)
    assert scans.taken() == 1
    for name in ("silhouette", "silhouette_macro"):
        low, high = found.interval(name)
        assert low < true[name] < high < low + 0.05
    with caplog.at_level("INFO", "spark_clustereval"):
        ce.silhouette(df, tolerance=1e-4, **options)
    assert scans.taken() > 1
    assert "one pass is not enough, as its" in caplog.text


def test_the_partitions_do_not_change_it(spark, small_sample):
    points, clusters = blobs(1, 4000, width=6)
    points[:20] *= 30
    df = points_table(spark, points, clusters)
    options = {"method": "sampled", "id_col": "id", "tolerance": 0.02}
    one, several = (ce.silhouette(df.repartition(n), **options) for n in (1, 5))
    assert one["silhouette"] == pytest.approx(several["silhouette"], abs=1e-9)


@pytest.mark.parametrize(("first_pass_describes", "expected_scans"), [(True, 2), (False, 3)])
@pytest.mark.slow
def test_every_call_takes_them_on_wide_rows(
    spark, scans, small_sample, monkeypatch, first_pass_describes, expected_scans
):
    if not first_pass_describes:
        monkeypatch.setattr("spark_clustereval.worker.passes.first_pass._PER_CLUSTER", 3)
    # No row is measured against all rows.
    monkeypatch.setattr("spark_clustereval.features.silhouette.scorer.candidates", None)
    points, clusters = blobs(2, 4000, width=48, clusters=12, apart=0.4)
    points[:2] *= 50
    df = scans.watch(points_table(spark, points, clusters))
    options = {"features_col": "features", "method": "sampled", "id_col": "id", "tolerance": 0.01}
    alone = ce.silhouette(df, **options)
    assert scans.taken() == 1
    assert ce.evaluate(df, **options).interval("silhouette") == alone.interval("silhouette")
    assert scans.taken() == 2
    evaluation = ce.Evaluation(df, **options)
    profiles = evaluation.cluster_profiles().toPandas().set_index("cluster").sort_index()
    assert evaluation.scores().interval("silhouette") == alone.interval("silhouette")
    plot = evaluation.plots.silhouette()
    assert scans.taken() == expected_scans
    assert "estimated" in " ".join(text.get_text() for text in plot.texts)
    truth = np.bincount(clusters, silhouette_samples(points, clusters)) / np.bincount(clusters)
    assert ((profiles.ci_low < truth) & (truth < profiles.ci_high)).sum() >= 11
    assert np.median(abs(profiles.silhouette - truth)) < 0.003


@pytest.mark.parametrize("ids", ["prediction", "string(prediction)"])
@pytest.mark.runtime
@pytest.mark.slow
def test_very_uneven_partitions_draw_the_same_sample_with_one_more_scan(
    spark, small_sample, monkeypatch, capsys, ids
):
    points, clusters = blobs(1, 4000, width=6)
    clusters[:20] = 9
    df = points_table(spark, points, clusters, w=1 + np.arange(4000) % 2).coalesce(1)
    df = df.selectExpr("id", "features", "w", f"{ids} AS prediction")
    options = {"method": "sampled", "id_col": "id", "tolerance": 0.02, "weight_col": "w"}
    # Only the sample is drawn again.
    monkeypatch.setattr("spark_clustereval.worker.sampling.far_rows._SPARE_ROWS", 1000)
    first = ce.silhouette(df, **options)
    monkeypatch.setattr("spark_clustereval.worker.passes.first_pass._UNEVENNESS", 0.01)
    monkeypatch.setattr("spark_clustereval.features.progress.QUIET_SECONDS", 0.01)
    assert ce.silhouette(df, **options).interval("silhouette") == first.interval("silhouette")
    assert "from uneven partitions" in capsys.readouterr().err
