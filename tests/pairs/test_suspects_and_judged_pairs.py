"""Suspect clusters, judged pairs, a threshold under a condition, and a sample's population."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import spark_clustereval as ce
from spark_clustereval.results.threshold_curve import with_choice
from tests.support.graphs import clusters_at, mean_bcubed, random_pairs
from tests.support.oracles import assert_scores, table

LABELS, PAIRS = random_pairs(5, 60, 90)
CLUSTERS = clusters_at(60, PAIRS, 0.6)


@pytest.fixture(scope="module")
def df(spark):
    return spark.createDataFrame(
        pd.DataFrame({"id": range(60), "label": LABELS, "prediction": CLUSTERS})
    )


@pytest.fixture(scope="module")
def given(spark):
    return {"pairs": spark.createDataFrame(PAIRS), "id_col": "id"}


@pytest.mark.runtime
def test_suspects_against_brute_force(df, given):
    found = ce.suspect_clusters(df, conflict_cols=["label"], **given).toPandas()
    scores = np.full((60, 60), PAIRS.score.min())
    for left, right, score in PAIRS.sort_values("score").itertuples(index=False):
        scores[left, right] = scores[right, left] = score
    assert set(found.cluster) == set(np.flatnonzero(np.bincount(CLUSTERS) > 1))
    for row in found.itertuples():
        own = np.flatnonzero(row.cluster == CLUSTERS)
        whole = [t for t in set(PAIRS.score) if len(set(clusters_at(60, PAIRS, t)[own])) == 1]
        mean = np.mean([scores[pair] for pair in itertools.combinations(own, 2)])
        expected = len(own), pytest.approx(mean), max(whole), len(set(LABELS[own])) - 1
        assert (row.size, row.mean_score, row.weakest_link, row.n_conflicts) == expected
    order = list(zip(found.n_conflicts == 0, found.mean_score + found.weakest_link, strict=True))
    assert (order, list(found["rank"])) == (sorted(order), list(range(1, len(found) + 1)))


@pytest.mark.runtime
def test_ranking_the_suspects_reads_the_pairs_once(df, given, scans):
    found = ce.suspect_clusters(df, pairs=scans.watch(given["pairs"]), id_col="id")
    scans.taken()
    assert found.collect()
    assert scans.taken() == 1


@pytest.mark.slow
def test_suspects_by_a_distance_with_noise_and_missing_values(spark):
    rows = [
        ("a", 0, "Ann"),
        ("b", 0, " ann"),
        ("c", 0, None),
        ("d", 1, "x"),
        ("e", 1, ""),
        ("f", -1, "y"),
        ("g", -1, "z"),
    ]
    df = table(spark, rows, "id string, prediction int, name string")
    pairs = table(
        spark, [("a", "b", 1), ("d", "e", 2), ("f", "g", 7)], "id_l string, id_r string, score int"
    )
    options = {"pairs": pairs, "id_col": "id", "higher_is_closer": False}
    found = ce.suspect_clusters(df, conflict_cols="name", **options)
    assert [tuple(row) for row in found.collect()] == [(0, 3, 5, 7, 0, 1), (1, 2, 2, 2, 0, 2)]
    figure = ce.plots.cluster_graph(df, cluster=0, show_cols=["name"], **options)
    assert [each.text for each in figure.hotspots] == ["a | Ann", "b |  ann", "c | "]
    with pytest.raises(ce.InputError, match="no cluster 5"):
        ce.plots.cluster_graph(df, cluster=5, **options)


@pytest.fixture(scope="module")
def judged():
    pairs = PAIRS.query("id_l != id_r")
    ends = np.unique(np.sort(pairs[["id_l", "id_r"]].to_numpy(), axis=1), axis=0)
    return pd.DataFrame(
        {"id_l": ends[:, 1], "id_r": ends[:, 0], "match": LABELS[ends[:, 0]] == LABELS[ends[:, 1]]}
    )


@pytest.mark.runtime
@pytest.mark.slow
def test_judged_pairs_against_scikit_learn(spark, df, judged):
    typed = judged.assign(match=np.where(judged.match, " Yes", "n"))
    more = pd.DataFrame(
        [(7, 7, "yes"), (0, 59, ""), tuple(typed.iloc[0, [1, 0, 2]])], columns=list(typed)
    )
    options = {"pairs": spark.createDataFrame(pd.concat([typed, more])), "id_col": "id"}
    scores, joined = ce.score_pairs(df, **options), CLUSTERS[judged.id_l] == CLUSTERS[judged.id_r]
    values = metrics.precision_recall_fscore_support(judged.match, joined, average="binary")[:3]
    counts = metrics.confusion_matrix(judged.match, joined).ravel()
    names = ["judged_precision", "judged_recall", "judged_f1"]
    names += [
        "n_true_negatives",
        "n_false_positives",
        "n_false_negatives",
        "n_true_positives",
        "n_unanswered",
    ]
    assert_scores(scores, dict(zip(names, [*values, *counts, 1], strict=True)))
    assert "not the table" in scores.note("judged_precision")
    assert dict(pickle.loads(pickle.dumps(scores))) == dict(scores)
    wrong = judged[judged.match != joined]
    found = {(row.id_r, row.id_l, row.is_match) for row in ce.wrong_pairs(df, **options).collect()}
    assert found == set(wrong.itertuples(index=False))
    assert "wrongly merged" in ce.report(scores)


@pytest.mark.slow
def test_the_answers_of_splink_and_bad_ones(spark, df):
    def scored(rows, name="match"):
        pairs = table(spark, rows, f"id_l int, id_r int, {name} string")
        return ce.score_pairs(
            df.selectExpr("id", "id div 2 AS prediction"), pairs=pairs, id_col="id", match_col=name
        )

    degrees = [(0, 1, "0.9"), (2, 3, "0.1"), (0, 2, "0.5")]
    assert_scores(
        scored(degrees, "clerical_match_score"), {"judged_precision": 0.5, "judged_recall": 0.5}
    )
    refused = {
        "answer '0.1'": degrees,
        "both yes and no": [(0, 1, "y"), (1, 0, "n")],
        "lacks an id": [(0, 99, "y")],
    }
    for cause, rows in (refused | {"No pair": [(0, 1, "")]}).items():
        with pytest.raises(ce.InputError, match=cause):
            scored(rows)


def test_the_curve_of_judged_pairs(spark, df, given, judged):
    curve = ce.threshold_curve(df, judged=spark.createDataFrame(judged), **given)
    f1 = {}
    for threshold in curve.scores:
        clusters = clusters_at(60, PAIRS, threshold)
        f1[threshold] = metrics.f1_score(
            judged.match, clusters[judged.id_l] == clusters[judged.id_r]
        )
    assert {t: each["judged_f1"] for t, each in curve.scores.items()} == pytest.approx(f1)
    assert f1[curve.best()] == max(f1.values())
    assert "F1 on the judged pairs" in curve.notes[0]


@pytest.mark.slow
def test_the_most_recall_at_a_precision_is_of_all_thresholds(spark):
    rng, labels = np.random.default_rng(0), np.arange(900) // 3
    left = rng.integers(0, 897, 1500)
    right = left + rng.integers(1, 3, 1500)
    scores = rng.beta(np.where(labels[left] == labels[right], 6, 2), 3)
    pairs = pd.DataFrame({"id_l": left, "id_r": right, "score": scores})
    df = spark.range(900).selectExpr("id", "id div 3 AS label", "concat('<i>', id) AS name")
    options = {"label_col": "label", "id_col": "id", "show_cols": ["name"]}
    curve = ce.threshold_curve(df, pairs=spark.createDataFrame(pairs), **options)
    every = {t: mean_bcubed(clusters_at(900, pairs, t), labels) for t in scores[scores > 0.6]}
    expected = max(
        (round(recall, 12), t) for t, (precision, recall) in every.items() if precision >= 0.98
    )
    assert expected[1] not in curve.scores
    assert curve.best("bcubed_recall", where="bcubed_precision >= 0.98") == expected[1]
    assert curve.scores[expected[1]]["bcubed_recall"] == pytest.approx(expected[0])
    page = ce.report(curve, best="bcubed_recall", best_where="bcubed_precision >= 0.98")
    for text in ("Chosen threshold", "Of all thresholds", "Clusters to check first", "&lt;i&gt;"):
        assert text in page
    impossible = "bcubed_precision >= 1, n_clusters <= 5"
    assert curve.best(where=impossible) is None
    assert "none has" in with_choice(curve, None, impossible).notes[0]
    assert expected[1] not in curve.scores
    with pytest.raises(ce.InputError, match="floors and ceilings"):
        curve.best(where="silhouette >= 0")


@pytest.mark.slow
def test_later_and_deleted_records_are_left_out_of_an_estimate(spark):
    then = spark.range(120).selectExpr("id", "id div 4 AS person", "(id + 1) div 4 AS prediction")
    later = then.selectExpr("id + 1000 AS id", "person", "prediction")
    now, kept = then.where("id != 5").union(later).drop("person"), then.where("id != 5")
    options = {"id_col": "id", "label_col": "person", "design": "uniform"}
    sampled = {
        "truth": then.where("person % 3 = 1").select("id", "person"),
        "population": then.select("id"),
    }
    expected = ce.estimate_from_sample(
        kept.drop("person"), truth=sampled["truth"].where("id != 5"), **options
    )
    found = ce.estimate_from_sample(now, **sampled, **options)
    assert_scores(
        found,
        dict(expected)
        | {"n_only_in_input": 200, "n_added_since_labelling": 120, "n_deleted_since_labelling": 1},
    )
    # The later records still link the others.
    pairs = now.where("id < 1000").selectExpr(
        "id AS id_l", "1000 + 4 * least(prediction, 29) + prediction div 30 AS id_r", "0.9 AS score"
    )
    curve = ce.threshold_curve(now, pairs=pairs, **sampled, **options)
    assert_scores(
        curve.scores[0.9], {n: expected[n] for n in ("bcubed_precision", "bcubed_recall")}
    )
    change = ce.compare(now.selectExpr("*", "id AS old"), baseline_col="old", **sampled, **options)
    assert change.scores["bcubed_precision_change"] == pytest.approx(
        expected["bcubed_precision"] - 1
    )
    with pytest.raises(ce.InputError, match="population needs design"):
        ce.evaluate(now, id_col="id", population=then)
