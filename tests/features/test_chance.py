"""The yardstick of the silhouette, and what the sweep and the report make of it."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import silhouette_score

import spark_clustereval as ce
from benchmarks.accuracy import false_alarms, judged, without_groups
from spark_clustereval.features.chance import chance_of
from spark_clustereval.results.chance import beats_chance
from tests.support.oracles import blobs, points_table


@pytest.mark.parametrize("kind", ["a stretched Gaussian", "a uniform box"])
@pytest.mark.parametrize(("rows", "k"), [(600, 4), (2000, 100)])
@pytest.mark.slow
def test_rows_without_groups_are_no_better_than_chance(kind, rows, k):
    assert false_alarms(kind, rows, k) <= 1


@pytest.mark.parametrize("distance", ["euclidean", "sqeuclidean", "cosine", "manhattan"])
def test_it_is_what_scikit_learn_scores_on_such_rows(distance):
    points = np.random.default_rng(0).random((2000, 3)) * [3, 2, 1] - [1.5, 1, -1]
    fitted = (
        points / np.linalg.norm(points, axis=1, keepdims=True) if distance == "cosine" else points
    )
    clusters = KMeans(6, n_init=1, random_state=0).fit_predict(fitted)
    found = chance_of(points, np.ones(2000), 2000, 6, distance, 0)
    assert found.value == pytest.approx(
        silhouette_score(points, clusters, metric=distance), abs=0.04
    )


def test_the_digits_are_better_than_chance_dense_or_sparse():
    digits = load_digits().data
    scores = judged(digits, KMeans(10, n_init=1, random_state=0).fit_predict(digits))
    assert scores["silhouette"] < 0.25
    assert beats_chance(scores)
    found = chance_of(
        sparse.csr_matrix(digits[:300]), np.ones(300), len(digits), 10, "euclidean", 0
    )
    assert found.value == pytest.approx(scores["silhouette_chance"], abs=0.03)


def test_it_is_undefined_past_its_limit_and_0_for_equal_rows():
    assert "too long" in chance_of(np.eye(3), np.ones(3), 10**7, 10**5, "euclidean", 0).note
    assert chance_of(np.ones((9, 2)), np.ones(9), 9, 3, "euclidean", 0).value == 0


def test_a_closed_form_on_a_large_table_keeps_a_sample_for_it(spark, large_table_paths, scans):
    df = scans.watch(points_table(spark, *blobs(0, 400, apart=5)))
    metrics = ["silhouette", "silhouette_chance"]
    scores = ce.evaluate(df, features_col="features", distance="sqeuclidean", metrics=metrics)
    assert (beats_chance(scores), scans.taken()) == (True, 2)


@pytest.mark.slow
def test_the_sweep_and_the_report_judge_by_it(spark):
    # Halving a line scores 0.6, which the textbook's bands call a reasonable structure.
    points = without_groups("a uniform box", 500, 0) * [30, 1, 1]
    fits = {k: KMeans(k, n_init=1, random_state=0).fit_predict(points) for k in range(2, 6)}
    df = points_table(spark, points, fits[2], **{f"k{k}": fit for k, fit in fits.items()})
    result = ce.sweep(df, cluster_cols={k: f"k{k}" for k in fits})
    assert result.scores[2]["silhouette"] > 0.55
    assert result.recommended is None
    assert "No silhouette here is better than chance." in result.notes
    assert "are no better than chance" in ce.report(df, features_col="features")
    wide = points_table(spark, *blobs(0, 400, width=100, apart=0.35))
    assert ce.silhouette(wide)["silhouette"] < 0.1
    assert "are better than chance" in ce.report(wide, features_col="features")


def test_a_seed_from_numpy_is_the_same_seed():
    points = without_groups("a uniform box", 100, 0)
    plain, typed = (
        chance_of(points, np.ones(100), 100, 3, "euclidean", s) for s in (1, np.int64(1))
    )
    assert plain == typed
