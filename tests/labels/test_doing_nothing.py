"""A clustering earns only what it gains over all singletons, or over one cluster."""

import math

import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from benchmarks.sampled_truth import class_sums, coverage
from spark_clustereval.labels.ratio_estimates import estimate_doing_nothing
from tests.support.oracles import labelled, partitions, trivial_f1

# 900 single records, and 50 true pairs.
IDS = np.arange(1000)
PEOPLE = np.where(IDS < 100, IDS // 2, IDS)


@pytest.mark.slow
def test_a_matcher_that_links_nothing_earns_nothing(spark):
    ev = ce.Evaluation(labelled(spark, IDS, PEOPLE), label_col="label")
    scores = ev.scores()
    assert scores["bcubed_f1"] == scores["bcubed_f1_trivial"] == pytest.approx(1.9 / 1.95)
    assert scores["bcubed_f1_adjusted"] == 0
    with pytest.raises(ce.GatesFailed):
        scores.check("bcubed_f1_adjusted >= 0.1")
    page = ev.report()
    assert "no better than doing nothing" in page
    assert "very well" not in page


@pytest.mark.parametrize(("classes", "clusters"), [("a b c", "ab c"), ("abc", "abc")])
def test_labels_that_doing_nothing_gets_right_grade_nothing(spark, classes, clusters):
    scores = ce.bcubed(partitions(spark, classes, clusters))
    assert scores["bcubed_f1_trivial"] == 1
    assert math.isnan(scores["bcubed_f1_adjusted"])
    assert "doing nothing is perfect" in scores.note("bcubed_f1_adjusted")


@pytest.mark.parametrize("labels", [[0, 0, 0, 1, 0, 0, 1, 1], [0, 1, 2, 3, 0, 0, 1, 2]])
def test_groups_have_the_scores_only_together(spark, labels):
    groups = [0, 0, 0, 0, 1, 1, 1, 1]
    df = labelled(spark, [0, 0, 1, 1, 0, 1, 2, 2], labels, shop=groups)
    ev = ce.Evaluation(df, label_col="label", group_col="shop")
    scores, trivial = ev.scores(), trivial_f1(labels, groups=groups)
    assert scores["bcubed_f1_trivial"] == pytest.approx(trivial)
    assert scores["bcubed_f1_adjusted"] == pytest.approx(
        (scores["bcubed_f1"] - trivial) / (1 - trivial)
    )
    assert "bcubed_f1_adjusted_group_mean" not in scores
    assert "bcubed_f1_adjusted" not in ev.per_group().columns


@pytest.mark.slow
def test_a_curve_can_be_chosen_by_the_adjusted_score(spark):
    records = spark.createDataFrame(pd.DataFrame({"id": IDS, "label": PEOPLE}))
    left = np.arange(0, 100, 2)
    pairs = spark.createDataFrame(pd.DataFrame({"id_l": left, "id_r": left + 1, "score": left}))
    curve = ce.threshold_curve(records, pairs=pairs, id_col="id", label_col="label")
    half = (2 * 0.975 / 1.975 - 1.9 / 1.95) / (1 - 1.9 / 1.95)
    assert curve.scores[50]["bcubed_f1_adjusted"] == pytest.approx(half)
    assert curve.best("bcubed_f1_adjusted") == 0
    assert curve.best("bcubed_precision", where="bcubed_f1_adjusted >= 0.5") == 50


def test_a_sample_of_all_classes_gives_the_exact_scores(spark):
    df = partitions(spark, "abc de f g", "ab cde fg")
    exact, estimated = ce.bcubed(df), ce.estimate_from_sample(df, design="uniform")
    for name in ("bcubed_f1_trivial", "bcubed_f1_adjusted"):
        assert estimated.interval(name) == pytest.approx((exact[name],) * 2)


@pytest.mark.parametrize("by_size", [False, True])
@pytest.mark.parametrize(("missed", "merged"), [(1, 0), (0.1, 0), (0, 0.03), (0.02, 0.002)])
def test_the_estimates_cover_where_few_records_have_a_duplicate(by_size, missed, merged):
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(10_000), random.geometric(0.9, 10_000))
    clusters = np.where(random.random(len(labels)) < missed, -1 - np.arange(len(labels)), labels)
    clusters = np.where(random.random(len(labels)) < merged, np.roll(clusters, 50), clusters)
    covered = coverage(clusters, labels, by_size, seeds=200)
    assert covered["bcubed_f1_adjusted"] >= 0.93
    assert covered["bcubed_f1_trivial"] >= 0.9


def test_a_sample_of_single_records_has_no_adjusted_score():
    estimates = estimate_doing_nothing(class_sums(IDS, IDS), False, 0.1, 10_000)
    assert math.isnan(estimates["bcubed_f1_adjusted"].value)


def test_a_review_in_which_every_answer_is_no_says_so_first(spark, tmp_path):
    df = spark.createDataFrame(
        pd.DataFrame({"id": IDS, "prediction": np.where(IDS < 80, IDS // 2, IDS)})
    )
    sample = ce.sample_for_review(df, id_col="id").selectExpr("*", "'no' AS match")
    scores = ce.estimate_from_review(sample, match_col="match")
    assert scores["bcubed_precision"] == pytest.approx(0.96)
    assert scores["review_match_share"] == 0
    run = ce.write_run(spark, scores, output=str(tmp_path), dataset="people", report=True)
    assert "Of 40 answered pairs, the reviewer found none to be a match" in run.report


@pytest.mark.slow
def test_a_coin_that_gives_up_on_half_of_the_rows_wins_nothing(spark):
    random = np.random.default_rng(0)
    topics = random.integers(0, 20, 1000)
    model = np.where(random.random(1000) < 0.4, topics, random.integers(0, 20, 1000))
    df = labelled(spark, random.integers(-1, 1, 1000), topics, model=model)

    for new, old in (("prediction", "model"), ("model", "prediction")):
        change = ce.compare(df, cluster_col=new, baseline_col=old, label_col="label")
        assert abs(change.scores["bcubed_f1_change"]) > change.scores["bcubed_f1_change_margin"]
        assert change.verdict == "tied"
    assert "has more noise" in repr(change)
    assert "has more noise" in ce.report(change)

    sweep = ce.sweep(df, cluster_cols={"coin": "prediction", "model": "model"}, label_col="label")
    assert sweep.scores["coin"]["bcubed_f1"] > sweep.scores["model"]["bcubed_f1"]
    assert sweep.recommended == "model"
    assert "hardly better than random" in ce.report(df, label_col="label")


@pytest.mark.slow
def test_noise_that_is_the_single_records_earns_its_score(spark):
    found = np.where(IDS < 100, PEOPLE, -1)
    df = labelled(spark, found, PEOPLE, nothing=IDS)
    assert (
        ce.compare(df, baseline_col="nothing", label_col="label", min_overlap=0).verdict == "better"
    )
    sweep = ce.sweep(df, cluster_cols={"all": "prediction", "none": "nothing"}, label_col="label")
    assert sweep.recommended == "all"
