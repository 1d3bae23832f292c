"""A clustering gains nothing in a score, a gate, a sweep or a tuner by calling rows noise."""

import html
import math

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.definitions import DISCOUNTED_BY_NOISE, OF_INFORMATION
from spark_clustereval.results.coverage import Coverage
from tests.support.oracles import assert_scores, label_metrics, labelled, points_table

# The silhouette of 0 1 10 11 in the clusters 0 0 1 1.
TIDY = 0.899749373


def verdicts_of(judge, *arguments, **options):
    """Return the verdicts of `check` or of `write_run`, whether or not they pass."""
    try:
        result = judge(*arguments, **options)
    except ce.GatesFailed as failure:
        return failure.verdicts
    return getattr(result, "verdicts", result)


def information(clusters, labels):
    expected = label_metrics(clusters, labels)
    return {name: expected[name] for name in OF_INFORMATION}


def test_finding_two_classes_of_fifty_is_little_information(spark):
    labels = np.arange(200) // 4
    timid = np.where(labels < 2, labels, -1)
    df = labelled(spark, timid, labels, coarse=labels // 5)
    columns = {"timid": "prediction", "coarse": "coarse"}
    sweep = ce.sweep(df, cluster_cols=columns, label_col="label", metric="normalized_mutual_info")
    assert sweep.scores["timid"]["v_measure"] == pytest.approx(0.095, abs=5e-4)
    assert_scores(sweep.scores["timid"], information(timid, labels))
    assert sweep.recommended == "coarse"
    # Both have a completeness of 1, and the first would win the tie.
    assert sweep.best("completeness") == "coarse"
    assert sweep.best("variation_of_information") is None
    alone = ce.evaluate(df, label_col="label", unclustered="singletons")
    assert alone["normalized_mutual_info"] == pytest.approx(0.855, abs=5e-4)


def test_the_information_of_noise_by_group_with_weights_and_lone_classes(spark):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "name": np.arange(120) // 20,
            "prediction": rng.integers(-2, 3, 120),
            "label": rng.choice(["a", "b", "c", ""], 120),
            "weight": rng.integers(1, 4, 120),
        }
    )
    rows.loc[rows.name == 0, "prediction"] = -1
    rows.loc[rows.name == 1, "prediction"] = 7
    # Halving all weights changes no entropy, but makes the sizes fractions.
    rows = rows[(rows.name < 4) | (rows.label != "")]
    df = spark.createDataFrame(rows.assign(weight=rows.weight / np.where(rows.name < 4, 1, 4)))
    options = {"label_col": "label", "weight_col": "weight", "unlabelled": "singletons"}
    groups = ce.per_group(df, group_col="name", **options).orderBy("name").toPandas()
    for name, group in rows.loc[rows.index.repeat(rows.weight)].groupby("name"):
        labels = [label or f"alone {place}" for place, label in enumerate(group.label)]
        expected = information(np.maximum(group.prediction, -1), labels)
        if name >= 4:
            expected["adjusted_mutual_info"] = math.nan
        assert_scores(groups.loc[name], expected)


def test_a_run_of_only_noise_fails_every_floor_on_a_pure_score(spark):
    df = labelled(spark, [-1] * 6, list("aabbcc"))
    metrics = [*DISCOUNTED_BY_NOISE, "variation_of_information", "noise_share"]
    metrics.remove("ceaf_e_precision")
    scores = ce.evaluate(df, label_col="label", metrics=metrics)
    gates = [f"{name} >= 0.1" for name in metrics[:-2]] + ["variation_of_information <= 9"]
    assert {each.passed for each in verdicts_of(scores.check, gates)} == {False}
    assert scores["purity"] == 1
    with pytest.raises(ce.GatesFailed, match=r"0 \(for a value of 1\); noise can.*unclustered"):
        scores.check("purity >= 0.9")
    assert scores.check("purity >= 1", "variation_of_information <= 9", "noise_share <= 1")
    assert ce.bcubed(df, unclustered="singletons").check("bcubed_precision >= 1")
    # A discount makes no ceiling easier.
    assert not verdicts_of(scores.check, "purity <= 0.5")[0].passed


def test_every_kind_of_truth_and_weights_are_discounted(spark):
    df = labelled(spark, [0, 0, 1, -1], list("aabc"), weight=[1, 1, 2, 12])
    weighted = ce.bcubed(df, weight_col="weight")
    for scores, expected in [(weighted, 0.25), (ce.overlapping_bcubed(df), 0.75)]:
        (verdict,) = verdicts_of(scores.check, "bcubed_precision >= 0.9")
        assert (verdict.value, verdict.judged) == pytest.approx((1, expected))
    sampled = ce.estimate_from_sample(df, design="uniform")
    (verdict,) = verdicts_of(sampled.check, "bcubed_precision >= 0.9")
    assert verdict.judged == pytest.approx(sampled.interval("bcubed_precision")[0] - 0.25)
    assert sampled["noise_share"] == 0.25


@pytest.mark.parametrize(("labelled_cluster", "judged"), [(-1, 0), (7, 1)])
def test_only_the_noise_among_the_scored_rows_counts(spark, labelled_cluster, judged):
    other_cluster = 3 if labelled_cluster == -1 else -1
    df = labelled(spark, [labelled_cluster] * 4 + [other_cluster] * 56, ["a"] * 4 + [""] * 56)
    scores = ce.bcubed(df, unlabelled="drop")
    assert verdicts_of(scores.check, "bcubed_precision >= 0.9")[0].judged == judged
    assert Coverage.of(scores, None).clustered_share == judged
    assert scores.check("bcubed_precision >= 0.9", "noise_share <= 0.95")


def test_a_baseline_is_discounted_by_its_scored_rows(spark, tmp_path):
    options = {"output": tmp_path, "dataset": "d", "gates": "bcubed_precision drop <= 0"}
    # One of the four labelled rows is noise, and then two are. Of all rows, ever fewer are.
    for is_first, clusters in [(True, [0, 0, 0, -1, -1, -1]), (False, [0, 0, -1, -1, 5, 5])]:
        df = labelled(spark, clusters, ["a"] * 4 + [""] * 2)
        ev = ce.Evaluation(df, label_col="label", unlabelled="drop")
        (verdict,) = verdicts_of(ce.write_run, spark, ev, new_baseline=is_first, **options)
    assert (verdict.passed, verdict.judged) == (False, 0.25)


def test_a_discount_that_rows_cannot_tell_passes_no_gate(spark):
    df = two_groups(spark, [0, 0, 1, -1]).withColumn("weight", F.expr("IF(id = 7, 993, 1)"))
    scores = ce.evaluate(df, label_col="label", group_col="name", weight_col="weight")
    gates = ["purity >= 0.5", "each purity >= 0.5", "purity_group_mean >= 0.5"]
    verdicts = verdicts_of(scores.check, gates)
    assert [each.passed for each in verdicts] == [False] * 3
    assert verdicts[0].judged == pytest.approx(0.007)
    assert scores.check(gates, "noise_share <= 0.2")
    sets = ce.overlapping_bcubed(df, weight_col="weight")
    assert not verdicts_of(sets.check, "bcubed_precision >= 0.5")[0].passed
    assert sets["noise_share"] == 1 / 8


def test_a_tuner_does_not_prefer_noise(spark):
    df = points_table(spark, [0, 1, 10, 11, 50], [0, 0, 1, 1, -1], label=list("aabbb"))
    assert ce.ml.BCubedEvaluator(metricName="purity").evaluate(df) == pytest.approx(0.8)
    with pytest.raises(ce.InputError, match=r"noise in 1 row\..*unclustered"):
        ce.ml.SilhouetteEvaluator(metricName="sse").evaluate(df)


@pytest.mark.parametrize("design", [None, "uniform"])
@pytest.mark.slow
def test_a_comparison_pays_for_added_noise(spark, design):
    df = labelled(spark, [-1] * 4, list("aabb"), old=[0, 0, 0, -1])
    scores = ce.compare(df, baseline_col="old", label_col="label", design=design).scores
    (verdict,) = verdicts_of(scores.check, "bcubed_precision_change >= 0")
    assert (verdict.passed, verdict.value) == (False, pytest.approx(1 / 3))
    # The precision of 2/3 counted for 3/4 of the rows, and now none counts.
    assert verdict.judged <= -0.5 + 1e-12


def two_groups(spark, second):
    clusters = [0, 0, 1, 1, *second]
    names = list("aaaabbbb")
    return points_table(spark, [0, 1, 10, 11] * 2, clusters, name=names, label=[0, 0, 1, 1] * 2)


@pytest.mark.parametrize(
    ("second", "value"), [([-1] * 4, 0), ([0] * 4, None), ([0, 1, 2, 3], None)], ids=str
)
def test_a_group_that_gives_up_counts_as_0_in_the_silhouette(spark, second, value):
    ev = ce.Evaluation(two_groups(spark, second), features_col="features", group_col="name")
    expected = dict.fromkeys(["silhouette", "silhouette_group_mean"], TIDY / 2)
    assert_scores(ev.scores(), expected | {"silhouette_macro_group_mean": TIDY / 2}, rel=1e-8)
    assert ev.per_group().where("name = 'b'").first().silhouette == value
    (verdict,) = verdicts_of(ev.scores().check, "each silhouette >= 0.5")
    assert verdict.passed is (value is None)
    assert ("1 group has no value, and was skipped" in verdict.note) is (value is None)
    if second == [0] * 4:
        assert "of a group is 0.45" in html.unescape(ev.report())


def test_a_comparison_by_group_pays_for_the_noise_of_each_group(spark):
    df = two_groups(spark, [-1] * 4).withColumn("old", F.expr("IF(name = 'a', label, 0)"))
    ev = ce.Evaluation(df, label_col="label", group_col="name", metrics=["purity", "noise_share"])
    gates = ["purity_change >= 0", "purity_group_mean_change >= 0", "each purity_change >= 0"]
    pooled, mean, group = verdicts_of(ev.compare(baseline_col="old").scores.check, gates)
    # The purity of b went from 0.5 to 1, of which nothing counts.
    assert (pooled.value, pooled.judged) == pytest.approx((0.25, -0.25))
    assert mean.passed is False
    assert (group.slice, group.value, group.judged) == ("b", 0.5, -0.5)


@pytest.mark.slow
def test_a_group_without_a_prediction_has_no_recall(spark):
    df = two_groups(spark, [-1] * 4).withColumn("old", F.col("label"))
    options = {"label_col": "label", "group_col": "name", "unclustered": "no_credit"}
    ev = ce.Evaluation(df, **options)
    means = {"bcubed_recall": 0.5, "bcubed_f1": 0.5, "muc_recall": 0.5, "bcubed_precision": 1}
    means |= {"noise_share": 0.5, "adjusted_rand": math.nan}
    assert_scores(ev.scores(), {f"{name}_group_mean": value for name, value in means.items()})
    assert not verdicts_of(ev.scores().check, "each bcubed_recall >= 0.1")[0].passed
    assert ev.per_slice(slice_col="name").where("slice = 'b'").first().f1 == 0
    change = ev.compare(baseline_col="old").scores
    assert_scores(change, {"n_groups_worse": 1, "bcubed_f1_group_mean_change": -0.5})


@pytest.mark.runtime
@pytest.mark.slow
def test_gates_on_stored_groups_and_slices_follow_the_noise(spark, tmp_path):
    rows = pd.DataFrame({"name": list("aaaaaaaabbcccc"), "label": [0, 0, 1, 1] * 3 + [2, 2]})
    rows["features"] = [[10.0 * label + place / 9] for place, label in enumerate(rows.label)]
    first = rows.label.where(rows.index != 0, -1)
    # In the second night, b is given up on, and c falls into one cluster.
    second = first.where(rows.name != "b", -1).where(rows.name != "c", 0)
    gates = [
        "bcubed_precision drop <= 0.01",
        "purity_group_mean drop <= 0.01",
        "each purity drop <= 0.01",
        "each silhouette drop <= 0.01",
    ]

    def night(clusters, **options):
        df = spark.createDataFrame(rows.assign(prediction=clusters))
        ev = ce.Evaluation(df, label_col="label", features_col="features", group_col="name")
        options |= {"output": tmp_path, "dataset": "d", "slice_col": "name", "gates": gates}
        verdicts = verdicts_of(ce.write_run, spark, ev, **options)
        return {(each.metric, each.slice): each for each in verdicts}

    night(first, new_baseline=True, run_id="first")
    verdicts = night(second)
    drops = {key: each.judged for key, each in verdicts.items() if each.judged is not None}
    # The noise of a is as it was, and so costs nothing.
    assert drops == pytest.approx(
        {
            ("bcubed_precision", None): (7 + 2 + 4) / 14 - (7 + 0 + 2) / 14,
            ("bcubed_precision", "a"): 0,
            ("bcubed_precision", "b"): 1,
            ("bcubed_precision", "c"): 0.5,
            ("purity_group_mean", None): 0.5,
            ("purity", "b"): 1,
            ("purity", "c"): 0.5,
        }
    )
    lost = verdicts["silhouette", "c"]
    assert lost.passed is False
    assert "in run 'first', and now has no value" in str(lost)
