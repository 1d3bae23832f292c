"""The silhouette from the first pass alone."""

import numpy as np
import pytest
from sklearn.metrics import silhouette_samples

import spark_clustereval as ce
from benchmarks.shapes import block_of
from spark_clustereval.features.costs import Shape
from spark_clustereval.features.silhouette.corrections import CorrectedScores
from spark_clustereval.features.silhouette.mean_distances import SampledClusters
from spark_clustereval.features.silhouette.one_pass import NeedsSecondPass, one_pass
from spark_clustereval.worker.passes.first_pass import FirstPassPlan, summarise_blocks
from tests.support.oracles import blobs, feature_metrics, points_table


def first_pass(block, capacity):
    return summarise_blocks([block], FirstPassPlan(capacity, far_rows=True))


@pytest.mark.parametrize("seed", range(6))
def test_the_identity_is_exact_where_every_row_is_a_reference(seed):
    rng = np.random.default_rng(seed)
    points, clusters = blobs(seed, 120, clusters=8)
    points[:3] *= 200
    clusters[3], weights = 99, rng.integers(1, 4, 120) ** (seed % 2)
    block = block_of(points, clusters)._replace(weights=weights * 1.0)
    sampled = SampledClusters(first_pass(block, 120), float32=False)
    assert sampled.far.rows >= 1
    rows = np.arange(120)
    home = sampled.to_own(rows)
    scores = CorrectedScores(sampled, home, sampled.measure(rows, *sampled.candidates(rows, home)))
    true = silhouette_samples(np.repeat(points, weights, axis=0), np.repeat(clusters, weights))
    true = true[np.cumsum(weights) - 1][np.argsort(block.priorities)]
    assert scores.values == pytest.approx(true, abs=1e-5)


def test_variance_that_the_sample_does_not_explain_takes_the_second_pass():
    points, clusters = blobs(0, 20_000, width=8, apart=5)
    block = block_of(points, clusters)
    block.points[np.argsort(-block.priorities)[:10]] *= 300
    found = first_pass(block, 8000)
    assert one_pass(found, Shape.of(found), "euclidean", 0.01).mean.half_width <= 0.01
    # As if each far row had been alone in its task, where it lies on its cluster's centroid.
    missed = found.far_rows._replace(block=block.take(np.argsort(block.priorities)[:1000]))
    with pytest.raises(NeedsSecondPass, match="biased"):
        one_pass(found._replace(far_rows=missed), Shape.of(found), "euclidean", 0.01)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.table.sample_capacity", lambda *_: 1500)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.runtime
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
