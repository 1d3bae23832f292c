"""What a truth that is a sample needs, alike in every function that takes one."""

from functools import partial

import numpy as np
import pytest

import spark_clustereval as ce
from benchmarks.sampled_truth import class_sums
from spark_clustereval.labels.ratio_estimates import bias_of_repeats, estimate, likely_draws


@pytest.fixture(scope="module")
def df(spark):
    """One class of 100 rows, cut in two, and 50 classes of two rows, of which 10 are labelled."""
    return spark.range(0, 200, 1, 1).selectExpr(
        "id",
        "IF(id < 100, id div 50, id div 2) AS prediction",
        "CASE WHEN id < 100 THEN 0 WHEN id < 120 THEN id div 2 END AS label",
        "IF(id < 100, 10, 1) AS hits",
    )


@pytest.fixture
def calls(spark, df):
    pairs = spark.sql("SELECT 0 AS id_l, 1 AS id_r, 0.5D AS score")
    return {
        "estimate": partial(ce.estimate_from_sample, df),
        "compare": partial(ce.compare, df, baseline_col="id", label_col="label"),
        "curve": partial(ce.threshold_curve, df, pairs=pairs, id_col="id", label_col="label"),
    }


@pytest.mark.parametrize("name", ["estimate", "compare", "curve"])
def test_the_same_options_are_refused_everywhere(calls, name):
    with pytest.raises(ce.InputError, match=r"drawn more than once.*Give draws_col"):
        calls[name](design="by_size")
    with pytest.raises(ce.InputError, match="draws_col needs design='by_size'"):
        calls[name](design="uniform", draws_col="hits")
    if name != "estimate":
        with pytest.raises(ce.InputError, match="draws_col needs design='by_size'"):
            calls[name](draws_col="hits", unlabelled="drop")
        with pytest.raises(ce.InputError, match="unlabelled='singletons' does not go with design"):
            calls[name](design="uniform", unlabelled="singletons")


def test_the_draws_give_the_true_recall(calls):
    scores = calls["estimate"](design="by_size", draws_col="hits")
    assert scores["bcubed_recall"] == pytest.approx((100 * 0.5 + 100 * 1) / 200)


def test_a_noise_row_is_a_cluster_of_its_own(df):
    noisy = df.selectExpr("label", "hits", "IF(id < 50, -1, prediction) AS prediction")
    scores = ce.estimate_from_sample(noisy, design="by_size", draws_col="hits")
    assert scores["bcubed_recall"] == pytest.approx((50 * 0.01 + 50 * 0.5 + 100 * 1) / 200)


def test_repeats_do_not_matter_among_classes_of_one_size(df):
    scores = ce.estimate_from_sample(df.where("id BETWEEN 100 AND 124"), design="by_size")
    assert scores["bcubed_recall"] == 1


@pytest.mark.parametrize("largest", [4, 30, 60, 100, 300, 3000])
def test_repeats_are_refused_where_ignoring_them_would_bias_the_scores(largest):
    labels = np.repeat(np.arange(5005), [*[largest] * 5, *[2] * 5000])
    # Only the large classes are split, which is the worst case.
    sums = class_sums(np.where(labels < 5, -1 - np.arange(len(labels)), labels), labels)
    true = estimate(sums, by_size=False)["bcubed_recall"].value
    rng, refused, missed = np.random.default_rng(0), 0, 0
    for _ in range(200):
        chosen = np.unique(rng.choice(labels, 200))
        once = sums._make(each[chosen] for each in sums)
        low, high = estimate(once, by_size=True)["bcubed_recall"].interval
        if bias_of_repeats(once, likely_draws(once.sizes, len(labels))):
            refused += 1
        else:
            missed += not low <= true <= high
    assert missed <= 10
    assert largest > 4 or refused <= 10
