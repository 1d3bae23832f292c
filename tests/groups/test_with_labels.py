"""The scores, tables and comparisons with labels, of many clusterings in one table."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.definitions import ONLY_BY_GROUP, ONLY_POOLED
from tests.groups.tables import WITH_LABELS, assert_each_as_alone, grouped_rows, values_of
from tests.support.oracles import assert_scores, label_metrics, partitions, table

# With groups, doing nothing is one cluster for each group, and not one for the whole table.
KNOW_THE_GROUPS = (*ONLY_BY_GROUP, *ONLY_POOLED)
OPTIONS = {"label_col": "label", "group_col": "name"}


@pytest.fixture(scope="module")
def rows():
    return grouped_rows(0, [1, 2, 9, 14, 30], noise=0.1)


@pytest.fixture(scope="module")
def df(spark, rows):
    return spark.createDataFrame(rows)


@pytest.fixture(scope="module")
def unique(df):
    """The same clustering as one, with the group in every id."""
    ids = {
        n: F.expr(f"IF(string({n}) = '-1', '-1', concat(name, ' ', {n}))")
        for n in ("prediction", "old", "label")
    }
    return df.withColumns(ids)


@pytest.mark.runtime
@pytest.mark.smoke
def test_ids_that_start_again_in_each_group_are_not_confused(spark):
    df = table(
        spark,
        [("a", 0, 0), ("a", 1, 1), ("b", 0, 1), ("b", 1, 0)],
        "name string, prediction int, label int",
    )
    ev = ce.Evaluation(df, **OPTIONS)
    assert_scores(
        ev.scores(), {"bcubed_f1": 1, "bcubed_f1_group_mean": 1, "n_groups": 2, "n_clusters": 4}
    )
    assert [row.f1 for row in ev.per_slice(slice_col="name").collect()] == [1, 1]
    assert ev.per_group().columns[:3] == ["name", "n_rows", "bcubed_precision"]


@pytest.mark.runtime
@pytest.mark.slow
def test_hundreds_of_groups_against_scikit_learn(spark, monkeypatch):
    monkeypatch.setattr("spark_clustereval.inputs.group_table.MAX_LISTED_GROUPS", 10)
    rows = grouped_rows(1, [*np.random.default_rng(0).integers(5, 25, 150), 400])
    ev = ce.Evaluation(spark.createDataFrame(rows.drop(columns="features")), **OPTIONS)
    found = {row.name: values_of(row) for row in ev.per_group().collect()}
    expected = {
        n: label_metrics(list(own.prediction), list(own.label)) for n, own in rows.groupby("name")
    }
    of_a_group = set(WITH_LABELS) - set(ONLY_POOLED)
    for name, values in expected.items():
        assert_scores(found[name], {n: v for n, v in values.items() if n in of_a_group}, rel=1e-8)
    means = pd.DataFrame(expected.values()).mean()
    assert_scores(ev.scores(), {f"{n}_group_mean": v for n, v in means.items() if n in of_a_group})


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"unlabelled": "drop", "weight_col": "whole"},
        {"unclustered": "singletons", "unlabelled": "singletons", "weight_col": "part"},
        {"unclustered": "one_cluster", "unlabelled": "drop", "include_self": False},
        {"unclustered": "drop", "unlabelled": "singletons", "min_class_size": 3},
        {"unclustered": "no_credit", "unlabelled": "no_credit", "weight_col": "whole"},
    ],
    ids=str,
)
def test_each_group_scores_as_it_would_alone(spark, options):
    df = spark.createDataFrame(grouped_rows(len(str(options)), [1, 7, 25], 0.15, 0.15))
    assert_each_as_alone(df, WITH_LABELS, label_col="label", beta=2, noise_label=-1, **options)


def test_pooled_scores_are_those_of_ids_made_unique(df, unique):
    options = {"metrics": WITH_LABELS, "beta": 2, "label_col": "label"}
    found, expected = ce.evaluate(df, group_col="name", **options), ce.evaluate(unique, **options)
    assert_scores(found, {n: v for n, v in expected.items() if n not in KNOW_THE_GROUPS})
    assert not set(found) & set(ONLY_BY_GROUP)
    with pytest.raises(KeyError, match="adjusted_rand_group_mean"):
        found["adjusted_rand"]
    assert dict(pickle.loads(pickle.dumps(found))) == dict(found)


def test_the_conll_scorer_adds_up_numerators_and_denominators(spark):
    cases = [
        ("a bc def", "a bcx dy z"),
        ("a bc def", "a bc def"),
        ("12345 67 89ABC", "12345 6789ABC"),
    ]
    first, *others = (
        partitions(spark, *c).withColumn("name", F.lit(i)) for i, c in enumerate(cases)
    )
    df = first.union(others[0]).union(others[1])
    scores = ce.bcubed(df, group_col="name", unclustered="no_credit", unlabelled="no_credit")
    expected = {
        "bcubed_precision": (17 / 6 + 6 + 64 / 7) / (7 + 6 + 12),
        "bcubed_recall": (10 / 3 + 6 + 12) / (6 + 6 + 12),
    }
    assert_scores(scores, expected)


@pytest.mark.parametrize("name", ["contingency", "per_class", "per_cluster", "merge_candidates"])
@pytest.mark.slow
def test_breakdowns_carry_the_group(df, unique, name):
    found = getattr(ce, name)(df.where("prediction >= 0"), **OPTIONS).toPandas()
    expected = getattr(ce, name)(unique.where("prediction != '-1'"), label_col="label").toPandas()
    ids = [c for c in expected if expected[c].map(type).eq(str).all()]
    for column in ids:
        found[column] = found.name + " " + found[column].astype(str)
    assert list(found) == ["name", *expected]
    # Of two classes that gain alike from a merge, a hash names one.
    kept = [c for c in expected if (name, c) != ("merge_candidates", "label")]
    found, expected = (
        each.sort_values(ids)[kept].reset_index(drop=True) for each in (found, expected)
    )
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_each_item_is_scored_within_its_group(df, unique):
    found, expected = (
        each.orderBy("name", "id").select("bcubed_precision", "bcubed_recall").collect()
        for each in (ce.per_item(df, **OPTIONS), ce.per_item(unique))
    )
    assert found == expected


@pytest.mark.runtime
def test_several_columns_and_a_truth_whose_ids_start_again(df, tmp_path):
    df = df.withColumn("the day", F.expr("date '2026-01-01' + int(id % 2)"))
    options = {"group_col": ["name", "the day"], "label_col": "label"}
    truth = df.select("name", "the day", "id", "label")
    with ce.Evaluation(
        df.drop("label"), truth=truth, id_col="id", staging=tmp_path, **options
    ) as ev:
        found = ev.per_group()
        assert found.dtypes[:2] == [("name", "string"), ("the day", "date")]
        assert ev.per_class().columns[:3] == ["name", "the day", "label"]
        assert ev.scores()["n_groups"] == 9
        assert_scores(ev.scores(), ce.evaluate(df, **options))
    assert ev.per_group().count() == 9


@pytest.mark.parametrize("missing", [None, " "])
@pytest.mark.slow
def test_a_row_without_a_group_is_refused(df, missing):
    df = df.withColumn("name", F.when(F.col("id") == 3, missing).otherwise(F.col("name")))
    calls = [
        lambda: ce.bcubed(df, group_col="name"),
        lambda: ce.per_class(df, group_col="name"),
        lambda: ce.silhouette(df, group_col="name"),
        lambda: ce.compare(df, baseline_col="old", group_col="name"),
    ]
    for call in calls:
        with pytest.raises(ce.InputError, match=r"'name' \(group_col\) is null.* in 3 rows"):
            call()


def test_labels_look_alike_only_within_a_group(spark):
    schema = "name int, prediction int, label string"
    apart = table(spark, [(0, 0, "Ann"), (1, 0, "ann")], schema)
    assert ce.bcubed(apart, group_col="name")["bcubed_f1"] == 1
    for call in (ce.bcubed, ce.per_class):
        with pytest.raises(ce.InputError, match="both 'Ann' and 'ann'"):
            call(apart.withColumn("name", F.lit(0)), group_col="name")


def test_what_has_no_meaning_by_group_is_refused(df):
    calls = [
        lambda: ce.describe_clusters(df, cols=["id"], group_col="name"),
        lambda: ce.stability(df, cluster_cols=["prediction", "old"], group_col="name"),
        lambda: ce.sweep(df, cluster_cols={"a": "prediction", "b": "old"}, **OPTIONS),
        lambda: ce.plots.contingency(df, **OPTIONS),
        lambda: ce.evaluate(df, design="uniform", **OPTIONS),
        lambda: ce.evaluate(df, features_col="features", metrics=["dbcv"], group_col="name"),
        lambda: ce.silhouette(df, engine="sql", group_col="name"),
        lambda: ce.evaluate(df, group_col="prediction"),
        lambda: ce.Evaluation(df).per_group(),
    ]
    for call in calls:
        with pytest.raises(ce.InputError, match="group_col"):
            call()


@pytest.mark.slow
def test_a_gate_on_each_group_names_the_worst(df):
    ev = ce.Evaluation(df, features_col="features", **OPTIONS)
    worst = ev.per_group().orderBy("bcubed_f1").first()
    assert [each.slice for each in ev.scores().check("each bcubed_f1 >= 0.01")] == [worst.name]
    # The groups of one and two rows have no silhouette, and are skipped.
    assert ev.scores().check("each silhouette >= -1", "bcubed_f1_group_mean >= 0.1")
    with pytest.raises(ce.GatesFailed, match=f"name = {worst.name}: .*of 5 groups, with 1 failing"):
        ev.scores().check(f"each bcubed_f1 >= {worst.bcubed_f1 + 1e-6}")
    with pytest.raises(ce.GatesFailed, match="Gate on adjusted_rand_group_mean"):
        ev.scores().check("adjusted_rand >= 0")
    with pytest.raises(ce.GatesFailed, match="no group has a value"):
        ce.silhouette(df.withColumn("prediction", F.lit(0)), group_col="name").check(
            "each silhouette >= 0"
        )
    with pytest.raises(ce.GatesFailed, match="no group_col"):
        ce.bcubed(df).check("each bcubed_f1 >= 0")


@pytest.mark.slow
def test_a_comparison_by_group(df, unique):
    change = ce.compare(df, baseline_col="old", **OPTIONS)
    rows = {row.name: values_of(row) for row in change.per_group.collect()}
    for name in ("g0", "g3", "g4"):
        alone = ce.compare(df.where(df.name == name), baseline_col="old", label_col="label").scores
        shared = [n for n in alone if n in rows[name]]
        assert {"baseline_adjusted_rand", "split_rate", "bcubed_f1_change"} <= set(shared)
        assert_scores(rows[name], {n: alone[n] for n in shared})
    changes = np.array([row["bcubed_f1_change"] for row in rows.values()])
    whole = ce.compare(unique, baseline_col="old", label_col="label")
    expected = {
        n: v for n, v in whole.scores.items() if n.removesuffix("_change") not in KNOW_THE_GROUPS
    }
    # With groups, the margin is that of their mean change.
    del expected["bcubed_f1_change_margin"]
    expected |= {"n_groups_better": sum(changes > 0), "n_groups_worse": sum(changes < 0)}
    assert_scores(change.scores, expected | {"bcubed_f1_group_mean_change": changes.mean()})
    low, high = change.scores.interval("bcubed_f1_group_mean_change")
    assert low < changes.mean() < high
    for name in ("splits", "merges", "id_map", "moved_items"):
        found = getattr(change, name)
        assert (found.columns[0], found.count()) == ("name", getattr(whole, name).count())
    assert change.scores.check("each bcubed_f1_change >= -1")
    page = ce.report(change)
    assert change.verdict == "tied"
    assert "they differ in too few groups to tell" in page
    assert "is better in 3 of 5 groups and worse in none" in page
