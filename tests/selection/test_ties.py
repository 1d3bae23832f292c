"""Which clusterings of a sweep tie, and that one which loses changes nothing."""

import numpy as np
import pytest
from sklearn import metrics

import spark_clustereval as ce
from benchmarks.scorecard.ties import change_and_margin
from spark_clustereval.results.scores import Score
from spark_clustereval.selection.margins import Margins
from spark_clustereval.worker.sampling.influences import NOISE, influences_of
from tests.support.oracles import blobs, points_table


def scores_of(silhouette, noise=0, **more):
    values = {"n_rows": 1000, "n_clusters": 4, "n_unclustered": noise, "silhouette": silhouette}
    values |= {"sse": 100, "calinski_harabasz": 50, "davies_bouldin": 1, "silhouette_chance": 0.3}
    return ce.Scores({name: Score(value) for name, value in (values | more).items()})


def drawn_scores(random, level):
    return scores_of(
        level + random.choice([0, 0.001, 0.02, 0.1]) * random.random(),
        noise=random.choice([0, 0, 0, 30]),
        calinski_harabasz=random.uniform(1, 100),
        silhouette_chance=random.uniform(0, 0.6),
        bcubed_f1=level + 0.05 * random.random(),
    )


@pytest.mark.parametrize("unclustered", [None, "drop"])
@pytest.mark.parametrize("metric", [None, "silhouette", "bcubed_f1"])
def test_adding_a_named_clustering_that_loses_changes_no_recommendation(metric, unclustered):
    options = {"metric": metric, "unclustered": unclustered, "margin": lambda *_: 0.01}
    outcomes = set()
    for seed in range(300):
        random = np.random.default_rng(seed)
        scores = {f"run {n}": drawn_scores(random, 0.5) for n in range(random.integers(1, 6))}
        before = ce.Sweep(scores, **options)
        after = ce.Sweep({"loser": drawn_scores(random, 0.3)} | scores, **options)
        assert (after.recommended, after.tied) == (before.recommended, before.tied)
        outcomes.add((before.recommended is None, len(before.tied) > 1))
    assert len(outcomes) == (2 if metric else 3)


def test_a_lead_within_the_tolerance_recommends_nothing_with_or_without_a_noisy_loser():
    scores = {"a": scores_of(0.6), "b": scores_of(0.60008, calinski_harabasz=40)}
    for more in ({}, {"noisy": scores_of(0.2, noise=100)}):
        result = ce.Sweep(scores | more)
        assert (result.recommended, result.tied) == (None, ["b", "a"])
        assert "b has the best silhouette, but it ties with a" in result.notes[0]
    assert ce.Sweep(scores, tolerance=1e-5).recommended == "b"
    chosen = ce.Sweep(scores, metric="silhouette")
    assert chosen.recommended == "b"
    assert "It ties with a" in chosen.notes[0]


def test_a_noisy_loser_hides_no_elbow():
    sse = {2: 900, 3: 500, 4: 100, 5: 95, 6: 90}
    scores = {k: scores_of(0.8 - abs(k - 4) / 10, n_clusters=k, sse=sse[k]) for k in sse}
    assert ce.Sweep(scores | {7: scores_of(0.1, noise=500, n_clusters=7, sse=1)}).recommended == 4


def test_without_centroids_the_best_silhouette_must_beat_chance():
    scores = {"copy": scores_of(0.845, silhouette_chance=0.845), "real": scores_of(0.237)}
    result = ce.Sweep(scores, has_centroids=False)
    assert result.recommended is None
    assert "no better than chance" in result.notes[0]


def test_a_numbered_sweep_says_which_k_the_labels_prefer():
    scores = {
        k: scores_of(0.4 + k / 100, n_clusters=k, sse=1200 / k, bcubed_f1=0.9 - abs(k - 4) / 10)
        for k in range(2, 7)
    }
    result = ce.Sweep(scores)
    assert result.notes[0].startswith("No k stands out")
    assert result.notes[1].startswith("The labels prefer k = 4: its BCubed F1 is 0.900")
    assert ce.report(result).count("The labels prefer k = 4") == 1
    assert "The labels prefer" not in repr(ce.Sweep(scores, metric="bcubed_f1"))


def test_a_rows_influence_is_what_one_more_copy_of_it_does_to_the_silhouette():
    points, clusters = blobs(0, 400, clusters=3, apart=3)
    clusters[:30] = (clusters[:30] + 1) % 3
    clusters[30:50] = NOISE

    def silhouette(rows):
        kept = rows[clusters[rows] != NOISE]
        return metrics.silhouette_samples(points[kept], clusters[kept]).sum() / len(rows)

    rows = np.arange(400)
    ones = np.ones(400)
    influences = influences_of(metrics.pairwise_distances(points), clusters[None], ones, ones)
    moves = [400 * (silhouette(np.append(rows, row)) - silhouette(rows)) for row in rows[::10]]
    assert influences.values[0, ::10] == pytest.approx(moves, abs=0.03)


@pytest.fixture(scope="module")
def runs(spark):
    points, labels = blobs(0, 90, clusters=3, apart=20)
    place = np.arange(90)
    columns = {"near": np.where(place, labels, (labels + 1) % 3)}
    columns["noisy"] = np.where(place < 45, labels, -1)
    return points_table(spark, points, labels, label=labels, **columns), labels, columns


def test_one_row_is_no_lead_by_the_silhouette_and_a_noisy_loser_leaves_the_margin(
    runs, monkeypatch
):
    margins = []

    def recorded(*arguments, between=Margins.between):
        margins.append(between(*arguments))
        return margins[-1]

    monkeypatch.setattr(Margins, "between", recorded)
    columns = {"exact": "prediction", "near": "near"}
    for more in ({}, {"noisy": "noisy"}):
        result = ce.sweep(runs[0], cluster_cols=columns | more)
        assert (result.recommended, result.tied) == (None, ["exact", "near"])
    assert margins[0] == pytest.approx(margins[1])


def test_a_lead_that_no_margin_can_reach_costs_no_scan(spark, scans):
    rows = spark.range(0, 600, 1, 1).selectExpr("id % 3 AS label", "id % 3 AS a", "id % 2 AS b")
    result = ce.sweep(scans.watch(rows), cluster_cols={"a": "a", "b": "b"}, label_col="label")
    assert (result.tied, scans.taken()) == (["a"], 2)


def test_a_sweep_by_labels_names_its_ties(runs):
    df, labels, columns = runs
    names = {"exact": "prediction", "near": "near", "noisy": "noisy"}
    result = ce.sweep(df.drop("features"), cluster_cols=names, label_col="label")
    change, margin = change_and_margin(labels, columns["near"], labels)
    assert 0 < change < margin
    assert (result.recommended, result.tied) == ("exact", ["exact", "near"])
    assert "It ties with near" in result.notes[0]
    assert "its lead is within the margin" in ce.report(result)
