"""The yardstick of the silhouette, and what the sweep and the report make of it."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize

import spark_clustereval as ce
from benchmarks.scorecard.chance import baskets, box, customers, documents, judged, one_hot
from spark_clustereval.features.chance import chance_of
from spark_clustereval.results.chance import beats_chance
from spark_clustereval.worker.chance.trial_silhouette import best_silhouette
from spark_clustereval.worker.chance.trials import Sample
from tests.support.oracles import blobs, points_table

DISTANCES = ["euclidean", "sqeuclidean", "cosine", "manhattan"]
SHAPE = (1000, 4)
WITHOUT_GROUPS = {
    "lognormal": lambda random: random.lognormal(size=SHAPE),
    "flags": lambda random: 1.0 * (random.random(SHAPE) < 0.3),
    "ratings": lambda random: random.choice(5, SHAPE, p=[0.05, 0.05, 0.1, 0.2, 0.6]) + 1.0,
    "counts": lambda random: 1.0 * random.poisson(0.3, SHAPE),
    "mostly zeros": lambda random: random.lognormal(3, 0.5, SHAPE) * (random.random(SHAPE) < 0.2),
    "one-hot": lambda random: one_hot(1000, random),
}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def k_means(points, count):
    return KMeans(count, n_init=1, random_state=0).fit_predict(points)


def sample_of(points, count):
    rows = points.shape[0]
    return Sample(points, np.ones(rows), np.arange(rows) % count)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("kind", WITHOUT_GROUPS)
def test_k_means_on_independent_columns_is_no_better_than_chance(kind, distance, random):
    points = WITHOUT_GROUPS[kind](random)
    if distance == "cosine":
        points = points[points.any(axis=1)]
    clusters = k_means(normalize(points) if distance == "cosine" else points, 5)
    assert beats_chance(judged(points, clusters, distance)) is False


@pytest.mark.parametrize("distance", DISTANCES)
def test_it_is_what_scikit_learn_scores_on_such_rows(distance, random):
    points = random.random((2000, 3)) * [3, 2, 1] - [1.5, 1, -1]
    clusters = k_means(normalize(points) if distance == "cosine" else points, 6)
    scores = judged(points, clusters, distance)
    assert scores["silhouette_chance"] == pytest.approx(scores["silhouette"], abs=0.04)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_matrix])
def test_a_draw_is_scored_as_scikit_learn_would(distance, stored, random):
    points = normalize(random.normal(size=(200, 3)))
    fits = [random.choice([0, 2, 5], 200), k_means(points, 4)]
    expected = silhouette_score(points, fits[1], metric=distance)
    assert best_silhouette(stored(points), fits, distance) == pytest.approx(expected)


def test_the_digits_are_better_than_chance_dense_sparse_or_very_wide(random):
    digits = load_digits().data[:400]
    clusters = k_means(digits, 10)
    spread = np.linalg.qr(random.normal(size=(1200, 64)))[0].T
    for points in (digits, sparse.csr_matrix(digits), digits @ spread):
        scores = judged(points, clusters)
        assert scores["silhouette"] < 0.25
        assert beats_chance(scores)


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
def test_sparse_documents_beat_chance_only_with_topics(distance, random):
    assert beats_chance(judged(*documents(300, random, segments=4), distance))
    points = documents(300, random).points
    assert beats_chance(judged(points, k_means(points, 4), distance)) is False


def test_outliers_set_apart_are_no_groups_but_a_rare_segment_is(random):
    points = random.normal(size=(1000, 3))
    lengths = np.linalg.norm(points, axis=1)
    assert beats_chance(judged(points, lengths == lengths.max())) is False
    is_rare = random.random(1000) < 0.04
    assert beats_chance(judged(points + np.outer(is_rare, [8, 0, 0]), is_rare))


@pytest.mark.parametrize(("distance", "draw"), [("gower", customers), ("jaccard", baskets)])
def test_without_centroids_segments_beat_chance(distance, draw, random):
    assert beats_chance(judged(*draw(400, random, segments=3), distance))


@pytest.mark.parametrize("copied", [[0], [0, 1]])
def test_a_copy_of_independent_categories_is_no_better_than_chance(copied, random):
    codes = 2.0 + random.integers(3, size=(600, 6))
    clusters = np.unique(codes[:, copied], axis=0, return_inverse=True)[1].ravel()
    scores = judged(codes, clusters, "hamming")
    assert scores["silhouette_chance"] == pytest.approx(scores["silhouette"], abs=0.02)
    assert beats_chance(scores) is False


def test_weights_count_as_repeated_rows(random):
    points, counts = np.unique(WITHOUT_GROUPS["flags"](random), axis=0, return_counts=True)
    clusters = k_means(points, 5)
    weighted = chance_of(Sample(points, counts, clusters), 1000, 5, "euclidean", 0)
    repeated = judged(points.repeat(counts, axis=0), clusters.repeat(counts))
    assert weighted.value == pytest.approx(repeated["silhouette_chance"])


def test_it_is_undefined_past_its_limits():
    for distance, clusters in (("euclidean", 10**5), ("gower", 201)):
        assert "too long" in chance_of(sample_of(np.eye(3), 3), 10**7, clusters, distance, 0).note
    assert "1,000 dense" in chance_of(sample_of(np.eye(3, 1001), 2), 3, 2, "manhattan", 0).note


@pytest.mark.parametrize("distance", [*DISTANCES, "gower", "hamming"])
def test_it_is_0_for_equal_rows(distance):
    assert chance_of(sample_of(np.ones((9, 2)), 3), 9, 3, distance, 0).value == 0


def test_it_is_0_for_empty_sparse_rows():
    for distance in ("euclidean", "jaccard"):
        assert chance_of(sample_of(sparse.csr_matrix((9, 5000)), 3), 9, 3, distance, 0).value == 0


def test_a_seed_from_numpy_is_the_same_seed(random):
    sample = sample_of(box(100, random), 3)
    plain, typed = (chance_of(sample, 100, 3, "euclidean", s) for s in (1, np.int64(1)))
    assert plain == typed


def test_a_closed_form_on_a_large_table_keeps_a_sample_for_it(spark, large_table_paths, scans):
    df = scans.watch(points_table(spark, *blobs(0, 400, apart=5)))
    metrics = ["silhouette", "silhouette_chance"]
    scores = ce.evaluate(df, features_col="features", distance="sqeuclidean", metrics=metrics)
    assert (beats_chance(scores), scans.taken()) == (True, 2)


def test_a_cluster_of_outliers_reaches_chance_though_the_draw_misses_it(spark, random, monkeypatch):
    monkeypatch.setattr("spark_clustereval.features.chance._SAMPLED", 30)
    points = random.lognormal(size=(600, 2))
    points[0, 0] = 1000
    df = points_table(spark, points, k_means(points, 2))
    scores = ce.evaluate(df, features_col="features", metrics=["silhouette", "silhouette_chance"])
    assert scores["silhouette_chance"] > 0.98
    assert beats_chance(scores) is False


def test_a_sweep_by_gower_does_not_recommend_a_copy_of_an_independent_column(spark, random):
    segments = random.integers(2, size=300)
    incomes = random.lognormal(10 + 1.5 * segments, 0.3)
    countries = random.choice(["DE", "FR"], 300).tolist()
    rows = zip(incomes.tolist(), countries, segments.tolist(), countries, strict=True)
    df = spark.createDataFrame(list(rows), "income double, country string, real int, copy string")
    result = ce.sweep(
        df,
        cluster_cols={"real": "real", "copy": "copy"},
        features_col=["income", "country"],
        distance="gower",
    )
    assert result.scores["copy"]["silhouette"] > 0.7 > result.scores["real"]["silhouette"]
    assert beats_chance(result.scores["copy"]) is False
    assert result.recommended is None
    assert "no better than chance" in result.notes[0]


@pytest.mark.slow
def test_a_report_by_jaccard_judges_sets_of_tokens(spark, random):
    points, clusters = baskets(200, random, segments=3)
    rows = [
        (int(c), [f"t{i}" for i in row.indices]) for c, row in zip(clusters, points, strict=True)
    ]
    df = spark.createDataFrame(rows, "prediction int, tags array<string>")
    page = ce.report(df, features_col="tags", distance="jaccard")
    assert "are better than chance" in page
    assert "more than the columns give on their own" in page


@pytest.mark.slow
def test_the_sweep_and_the_report_judge_by_it(spark, random):
    # Halving a line scores 0.6, which the textbook's bands call a reasonable structure.
    points = random.random((500, 3)) * [90, 2, 1]
    fits = {k: k_means(points, k) for k in range(2, 6)}
    df = points_table(spark, points, fits[2], **{f"k{k}": fit for k, fit in fits.items()})
    result = ce.sweep(df, cluster_cols={k: f"k{k}" for k in fits})
    assert result.scores[2]["silhouette"] > 0.55
    assert result.recommended is None
    assert "No silhouette here is better than chance." in result.notes
    assert "are no better than chance" in ce.report(df, features_col="features")
    wide = points_table(spark, *blobs(0, 400, width=100, apart=0.35))
    assert ce.silhouette(wide)["silhouette"] < 0.1
    assert "are better than chance" in ce.report(wide, features_col="features")


def test_it_ignores_the_order_of_the_rows_and_the_names_of_the_clusters(random):
    points, clusters = blobs(0, 60)
    weights = 1 + np.arange(60) % 3
    order = random.permutation(np.arange(60).repeat(weights))
    samples = [
        Sample(points, weights, clusters),
        Sample(points[order], np.ones(120), 9 - clusters[order]),
    ]
    weighted, repeated = (
        chance_of(each, 120, clusters.max() + 1, "euclidean", 0) for each in samples
    )
    assert weighted.value == pytest.approx(repeated.value, rel=1e-9)
