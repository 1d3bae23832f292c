"""Samples for a person to label or review, and the estimates from the answers."""

import itertools
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from pyspark.sql import functions as F
from scipy.stats import binom, binomtest, chisquare

import spark_clustereval as ce
from spark_clustereval.options import LabellingRecord, LabelOptions
from spark_clustereval.review import labelling
from spark_clustereval.review.estimates import (
    Answers,
    estimate_with_interval,
    scores_of_answers,
)
from tests.support.graphs import mean_bcubed
from tests.support.oracles import labelled

NEW, OLD = np.array([0, 0, 0, 0, 1, 1, 2, 3, 3]), np.array([0, 0, 1, 1, 1, 2, 2, 3, 3])
LABELS = np.array([0, 0, 0, 1, 1, 1, 2, 3, 4])


@pytest.fixture(scope="module")
def df(spark):
    return labelled(spark, NEW, LABELS, old=OLD, id=range(9))


def answered(pairs):
    label = F.array(*map(F.lit, LABELS.tolist()))
    same = F.get(label, F.col("id_l").cast("int")) == F.get(label, F.col("id_r").cast("int"))
    return pairs.withColumn("match", F.when(same, " Yes").otherwise("FALSE"))


@pytest.mark.parametrize("baseline_col", [None, "old"])
def test_pairs_are_drawn_by_what_they_add_to_precision(df, baseline_col):
    pairs = ce.sample_for_review(df, id_col="id", size=20_000, baseline_col=baseline_col)
    weights = Counter()
    for sign, clusters in [(1, NEW), (-1, OLD)][: 2 if baseline_col else 1]:
        for i, j in itertools.combinations(range(9), 2):
            weights[i, j] += sign * (clusters[i] == clusters[j]) / (clusters == clusters[i]).sum()
    weights = {pair: weight for pair, weight in weights.items() if weight}
    rows = {(row.id_l, row.id_r): row for row in pairs.collect()}
    assert {p: row.sign for p, row in rows.items()} == {p: np.sign(w) for p, w in weights.items()}
    shares = np.abs(list(weights.values())) / np.abs(list(weights.values())).sum()
    assert chisquare([rows[pair].draws for pair in weights], 20_000 * shares).pvalue > 0.001

    scores = ce.estimate_from_review(answered(pairs))
    name = "bcubed_precision" + "_change" * bool(baseline_col)
    true = mean_bcubed(NEW, LABELS)[0] - (mean_bcubed(OLD, LABELS)[0] if baseline_col else 0)
    low, high = scores.interval(name)
    assert set(scores) == {name, "review_match_share", "n_reviewed", "n_unanswered"}
    assert low - 0.005 < true < high + 0.005 < low + 0.03
    assert "nothing about recall" in scores.note(name)


def test_a_sample_does_not_depend_on_the_partitions(df):
    for draw in (ce.sample_for_review, ce.sample_for_labelling):
        one, other = (
            sorted(draw(each, id_col="id", size=7).collect()) for each in (df, df.repartition(3))
        )
        assert one == other
        assert sum(row.draws for row in one) == 7


def test_missing_and_bad_answers(df):
    reviewed = answered(ce.sample_for_review(df, id_col="id"))
    some = reviewed.withColumn("match", F.expr("IF(id_l = 0, '', match)")).where("id_l != 7")
    for rows in (some, some.drop("pair")):
        scores = ce.estimate_from_review(rows)
        low, high = scores.interval("bcubed_precision")
        assert low < mean_bcubed(NEW, LABELS)[0] < high
        assert scores["n_unanswered"] == 4
    with pytest.raises(ce.InputError, match=r"The pair \(7, 8\) has the answer 'maybe'"):
        ce.estimate_from_review(
            reviewed.withColumn("match", F.expr("IF(id_l = 7, 'maybe', match)"))
        )
    with pytest.raises(ce.InputError, match="is there 2 times"):
        ce.estimate_from_review(reviewed.union(reviewed))
    with pytest.raises(ce.InputError, match="nothing changed"):
        ce.sample_for_review(df, id_col="id", baseline_col="prediction")


def review_of(answers):
    design = {"metric": "bcubed_precision", "base": 0, "gain": 1, "loss": 0, "note": None}
    pair = SimpleNamespace(sign=1, draws=1, n_pairs=len(answers), **design)
    return scores_of_answers([pair] * len(answers), answers).interval("bcubed_precision")


def test_skipped_pairs_may_have_either_answer_but_stopping_early_is_a_smaller_sample():
    def exact(matches, draws):
        return binomtest(matches, draws).proportion_ci()

    answers = [True] * 90 + [False] * 10
    assert review_of(answers + [None] * 300) == pytest.approx(exact(90, 100))
    assert review_of([None] * 20 + answers) == pytest.approx(
        (exact(90, 120).low, exact(110, 120).high)
    )


def test_a_reviewer_who_marks_only_the_matches():
    with pytest.raises(ce.InputError, match=r"empty answer may mean no\. Answer those pairs"):
        review_of([None, True, True] * 100)
    low, high = review_of([False, True, True] * 100)
    assert low < 2 / 3 < high
    assert review_of([None] + [True] * 299)[1] == 1


@pytest.mark.parametrize("rate", [0.5, 0.9, 0.985, 0.999])
def test_the_interval_covers_and_is_near_wilson_s(rate):
    covered = 0
    for matches in range(401):
        _, low, high = estimate_with_interval(0, 1, 0, Answers(400, matches), Answers(0, 0))
        covered += binom.pmf(matches, 400, rate) * (low <= rate <= high)
        if matches % 20 == 0 or matches > 390:
            assert high - low <= 1.5 * np.ptp(
                binomtest(matches, 400).proportion_ci(method="wilson")
            )
    assert covered >= 0.95


def test_a_drawn_record_gets_the_first_others_of_its_cluster(spark, monkeypatch):
    monkeypatch.setattr(labelling, "MAX_CANDIDATES", 3)
    clusters = dict(zip("abcdefghi", [0, 0, 0, 0, 0, 0, 1, 1, -1], strict=True))
    df = spark.createDataFrame(list(clusters.items()), "id string, prediction int")
    options = LabelOptions(cluster_col="prediction", label_col=None, id_col="id")
    sample = labelling.draw_entities(df, options, ["id"], LabellingRecord(size=200))
    found = {"".join(record for record, _ in each) for each in sample.records.values()}
    assert found == {"abcd", "bacd", "cabd", "dabc", "eabc", "fabc", "gh", "hg", "i"}
