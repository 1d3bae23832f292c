"""Traits and names, from samples that are made without Spark."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

from benchmarks.cluster_names import quiz, score
from benchmarks.customers import customers
from benchmarks.scorecard.traits import false_alarms, sample_of
from spark_clustereval.descriptions.samples import ClusterSample, Values
from spark_clustereval.descriptions.standing_out import traits_of
from spark_clustereval.reporting.naming import describe


def of_texts(*clusters):
    codes = np.repeat(np.arange(len(clusters)), [len(texts) for texts in clusters])
    words = [text.split() for texts in clusters for text in texts]
    ones = np.ones(len(codes))
    return ClusterSample(
        [str(code) for code in range(len(clusters))], codes, ones, ones, words=words
    )


def names(*samples, **options):
    return [description.name for description in describe(*samples, **options).values()]


def test_shuffled_clusters_rarely_have_any_trait():
    random = np.random.default_rng(1)
    assert false_alarms(customers(500, random), 150, random) <= 3


def test_a_trait_must_be_both_large_and_beyond_chance():
    def traits(rows, first, second):
        plans = [["plus"] * count + ["basic"] * (rows - count) for count in (first, second)]
        table = pd.DataFrame({"plan": np.concatenate(plans)})
        return describe(sample_of(table, np.repeat([0, 1], rows)))["0"].traits

    assert traits(100_000, 24_000, 22_000).startswith("no clear trait")
    assert traits(10, 7, 3).startswith("no clear trait")
    assert traits(100, 70, 30).startswith("plan = plus (70% against 30% elsewhere)")


def test_a_number_has_its_median_and_its_missing_share():
    table = customers(2000, np.random.default_rng(0))
    sample = sample_of(table[["income", "refunds"]], table.plan)
    free = table.income[table.plan == "free"]
    others = table.income[table.plan != "free"].dropna()
    (low,) = [t for t in traits_of(sample)["free"] if (t.column.name, t.kind) == ("income", "low")]
    wins = mannwhitneyu(others, free.dropna()).statistic / len(others) / free.count()
    assert (low.median, low.median_elsewhere) == (free.median(), others.median())
    assert (low.strength, low.missing) == pytest.approx((2 * wins - 1, free.isna().mean()))
    described = describe(sample)
    assert f"income missing ({free.isna().mean():.0%} against" in described["free"].traits


def test_amounts_that_are_mostly_zero_and_days_are_spelt_so_that_they_differ():
    refunds = np.concatenate([np.arange(200) < 80, np.arange(200) < 10]) * 5.0
    sample = sample_of(pd.DataFrame({"refunds": refunds}), np.repeat([0, 1], 200))
    assert "median 0, and above it in 40% against 5% elsewhere" in describe(sample)["0"].traits
    days = Values("joined", "time", np.repeat([0.0, 365], 200))
    dated = describe(dataclasses.replace(sample, columns=[days]))
    assert dated["1"].traits.startswith("late joined (median 1971-01-01 against 1970-01-01")


def test_a_whole_weight_counts_as_so_many_rows():
    table = pd.DataFrame({"plan": ["plus", "basic", "plus", "basic"]})
    weights = np.array([70.0, 30, 30, 70])
    sample = dataclasses.replace(sample_of(table, [0, 0, 1, 1], weights), repeats=weights)
    assert names(sample) == ["plan = plus", "plan = basic"]


def test_names_that_would_be_alike_get_what_tells_them_apart():
    twins = [["perl module"] * 95 + [f"perl module {word}"] * 5 for word in ("xml", "dates")]
    assert names(of_texts(*twins, ["fonts"] * 2000)) == [
        "module, perl, xml",
        "module, perl, dates",
        "fonts",
    ]
    table = pd.DataFrame({"plan": ["plus"] * 200 + ["free"] * 2000})
    table["age"] = [39] * 100 + [41] * 100 + [20, 60] * 1000
    segments = sample_of(table, np.repeat([0, 1, 2], [100, 100, 2000]))
    assert names(segments)[:2] == ["plan = plus, lower age", "plan = plus, higher age"]


def test_a_name_never_calls_one_column_both_high_and_lower():
    table = pd.DataFrame({"visits": [50] * 100 + [90] * 100 + [1, 2] * 1000})
    segments = sample_of(table, np.repeat([0, 1, 2], [100, 100, 2000]))
    assert names(segments)[:2] == ["fairly high visits", "very high visits"]


def test_clusters_that_nothing_tells_apart_are_numbered_by_size():
    sample = of_texts(["kite"] * 5, ["kite"] * 9, ["parcel"] * 9)
    assert names(sample) == ["kite (2 of 2)", "kite (1 of 2)", "parcel"]
    assert names(sample, given={"0": "Parcel"}) == ["Parcel (2 of 2)", "kite", "parcel (1 of 2)"]


def test_a_cluster_has_its_best_words_however_few_or_common_they_are():
    few = of_texts(["the kite"], ["a parcel"], ["of the"])
    assert names(few) == ["kite", "parcel", "no words"]
    (alone,) = describe(of_texts(["blue kite"] * 6 + ["kite"] * 6)).values()
    assert alone.name == "kite, blue"
    assert alone.summary.endswith("though no word sets it apart")


def test_the_key_of_a_quiz_names_the_cluster_whose_rows_are_shown(tmp_path, capsys):
    summary = pd.DataFrame({"cluster": range(6), "name": [f"name{n}" for n in range(6)]})
    rows = pd.DataFrame({"prediction": range(6), "text": [f"row{n}" for n in range(6)]})
    questions, key = quiz(summary, rows, np.random.default_rng(0))
    for question, line in zip(questions.split("## ")[1:], key.splitlines(), strict=True):
        assert f"{line[-1]}. name{question.partition('row')[2][0]}" in question
    (tmp_path / "key").write_text(key)
    (tmp_path / "answers").write_text(key[:12])
    score(tmp_path / "key", tmp_path / "answers")
    assert capsys.readouterr().out == "3 of 6 right, 50%; at least 80%: MISSED\n"
