import numpy as np
import pandas as pd
import pytest
from pyspark.ml.clustering import GaussianMixture
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.definitions import BCUBED
from tests.support.jobs import run
from tests.support.oracles import (
    assert_scores,
    blobs,
    label_metrics,
    labelled,
    noisy_labels,
    overlapping_metrics,
    partitions,
    points_table,
    table,
)

PLAIN = ("bcubed_precision", "bcubed_recall", "bcubed_f1")


@pytest.fixture(params=["pairs", "subsets"])
def either_way(request, monkeypatch):
    if request.param == "subsets":
        monkeypatch.setattr(
            "spark_clustereval.labels.overlapping.set_scores.MAX_PAIRED_COMBINATIONS", 0
        )


def sets_table(spark, clusters, labels):
    rows = list(zip(clusters, labels, strict=True))
    return table(spark, rows, "prediction array<int>, label array<int>")


def random_sets(rng, rows, most):
    return [rng.integers(0, 10, rng.integers(1, most + 1)).tolist() for _ in range(rows)]


@pytest.mark.parametrize(
    ("clusters", "precision", "recall"),
    [("123 123 1245 67", 181 / 210, 1), ("123 45 67", 1, 24 / 35), ("12345 67", 31 / 35, 33 / 35)],
)
@pytest.mark.runtime
@pytest.mark.slow
def test_published(spark, clusters, precision, recall):
    sides = (
        [[i for i, group in enumerate(text.split()) if item in group] for item in "1234567"]
        for text in (clusters, "123 1245 67")
    )
    scores = ce.overlapping_bcubed(sets_table(spark, *sides))
    assert_scores(scores, {"bcubed_precision": precision, "bcubed_recall": recall})


@pytest.mark.parametrize("most", [3, 8])
@pytest.mark.slow
def test_random_sets_match_python_bcubed(spark, either_way, most):
    rng = np.random.default_rng(most)
    sides = [random_sets(rng, 40, most) for _ in range(2)]
    sides = [side + side[:9] for side in sides]
    assert_scores(ce.overlapping_bcubed(sets_table(spark, *sides)), overlapping_metrics(*sides))


@pytest.mark.parametrize(
    ("unclustered", "unlabelled"),
    [("singletons", "no_credit"), ("one_cluster", "drop"), ("no_credit", "drop")],
)
def test_one_element_sets_give_plain_bcubed(spark, either_way, unclustered, unlabelled):
    df = labelled(spark, *noisy_labels(0), w=np.arange(60) % 4).replace(1, None, "label")
    options = {"unclustered": unclustered, "unlabelled": unlabelled, "weight_col": "w"}
    plain = ce.bcubed(df, noise_label=1, **options)
    sets = df.withColumn("prediction", F.array("prediction"))
    found = ce.overlapping_bcubed(sets, noise_label=1, **options)
    assert_scores(found, {name: plain[name] for name in (*PLAIN, "n_unclustered", "n_unlabelled")})


def test_large_sets_are_scored_in_few_groups_and_refused_in_many(spark):
    clusters, labels = [list(range(40)), list(range(30, 60)), [1]], [[1, 2], [2], [3]]
    found = ce.overlapping_bcubed(sets_table(spark, clusters, labels))
    assert_scores(found, overlapping_metrics(clusters, labels))
    many = spark.range(20_001).selectExpr("sequence(id, id + 15) AS prediction", "id AS label")
    with pytest.raises(ce.InputError, match=r"17 clusters and classes.*Raise threshold"):
        ce.overlapping_bcubed(many)


@pytest.mark.slow
def test_one_hot_memberships_give_plain_bcubed(spark):
    clusters, labels = noisy_labels(1)
    rows = [
        (int(label), (3 * np.eye(9)[c]).tolist(), {f"c{c}": 1.0}, Vectors.sparse(9, {int(c): 1}))
        for c, label in zip(clusters, labels, strict=True)
    ]
    df = table(spark, rows, ["label", "array", "map", "sparse"])
    expected = {k: v for k, v in label_metrics(clusters, labels).items() if k in BCUBED}
    for column in df.columns[1:]:
        assert_scores(ce.soft_bcubed(df, membership_col=column), expected | {"n_rows": 60})
    found = ce.soft_bcubed(df, membership_col="sparse", threshold=1)
    assert_scores(found, {name: expected[name] for name in PLAIN})


@pytest.mark.runtime
@pytest.mark.slow
def test_a_gaussian_mixture_as_it_is(spark):
    points, labels = blobs(0, 80, apart=1)
    df = points_table(spark, points, labels).select(
        F.col("prediction").alias("label"), array_to_vector("features").alias("features")
    )
    fitted = GaussianMixture(k=3, seed=1, maxIter=3).fit(df).transform(df)
    found = fitted.collect()
    memberships = np.array([row.probability.toArray() for row in found])
    cells = np.eye(4)[[row.label for row in found]].T @ memberships
    expected = {
        "bcubed_precision": (cells**2 / cells.sum(axis=0)).sum() / 80,
        "bcubed_recall": (cells**2 / cells.sum(axis=1)[:, None]).sum() / 80,
    }
    assert_scores(ce.soft_bcubed(fitted), expected)
    sets = [np.flatnonzero(each >= 0.2) for each in memberships]
    expected = overlapping_metrics(sets, [[row.label] for row in found])
    assert_scores(ce.soft_bcubed(fitted, threshold=0.2), expected)


def test_missing_and_bad_memberships(spark):
    schema = "label int, probability array<float>"
    df = table(spark, [(0, [0.7, 0.0]), (0, None), (1, [0.0, 0.0]), (1, [0.0, 0.7])], schema)
    plain = ce.bcubed(partitions(spark, "ab cd", "a d"), unclustered="singletons")
    for threshold in (None, 0.7):
        with pytest.raises(ce.InputError, match="'probability' gives no cluster to 2 rows"):
            ce.soft_bcubed(df, threshold=threshold)
        found = ce.soft_bcubed(df, threshold=threshold, unclustered="singletons")
        assert_scores(found, {name: plain[name] for name in PLAIN})
    with pytest.raises(ce.InputError, match="membership in 3 rows"):
        ce.soft_bcubed(table(spark, [(0, [x]) for x in (-1.0, None, np.nan)], schema))


def test_web_people_search(spark):
    rows = [("Ann", 1, "x"), ("Ann", 2, "x"), ("Ann", 2, "y"), ("Bo", 1, "x"), ("Bo", 2, "y")]
    df = spark.createDataFrame(rows, ["name", "page", "label"]).withColumn("prediction", F.lit("c"))
    given = {"group_col": "name", "id_col": "page", "label_col": "label", "overlapping": True}
    clusters = df.drop("label").distinct()
    scores = ce.evaluate(clusters, truth=df.drop("prediction"), **given)
    expected = {"bcubed_precision_group_mean": 0.75, "bcubed_recall_group_mean": 0.9375}
    assert_scores(scores, expected | {"n_groups": 2, "n_rows": 4})
    assert scores.check("each bcubed_recall >= 0.8")
    with pytest.raises(ce.GatesFailed, match="Bo"):
        scores.check("each bcubed_precision >= 0.8")


def test_groups_of_sets_match_python_bcubed(spark, either_way):
    rng = np.random.default_rng(0)
    groups = {
        name: [random_sets(rng, size, 3) for _ in range(2)] for name, size in enumerate([5, 20, 11])
    }
    rows = [(name, *row) for name, sides in groups.items() for row in zip(*sides, strict=True)]
    df = table(spark, rows, "name int, prediction array<int>, label array<int>")
    evaluation = ce.Evaluation(df, label_col="label", group_col="name", overlapping=True)
    expected = [overlapping_metrics(*sides) for sides in groups.values()]
    for row in evaluation.per_group().collect():
        assert_scores(row.asDict(), expected[row.name])
    for name in ("bcubed_precision", "bcubed_recall"):
        values = [each[name] for each in expected]
        assert evaluation.scores()[f"{name}_group_mean"] == pytest.approx(np.mean(values))
        assert evaluation.scores()[name] == pytest.approx(np.average(values, weights=[5, 20, 11]))


def test_a_group_of_sets_earns_no_precision_by_giving_up(spark):
    rows = [("a", [0], [1]), ("a", [0], [1]), ("b", [-1], [1]), ("b", [-1], [2])]
    df = table(spark, rows, "name string, prediction array<int>, label array<int>")
    scores = ce.overlapping_bcubed(df, group_col="name")
    for metric in ("bcubed_precision", "bcubed_precision_group_mean", "each bcubed_precision"):
        with pytest.raises(ce.GatesFailed):
            scores.check(f"{metric} >= 0.6")
    assert scores.check("bcubed_precision_group_mean >= 0.5")


@pytest.mark.parametrize(
    ("either_way", "policy"),
    [("pairs", "no_credit"), ("subsets", "one_cluster")],
    indirect=["either_way"],
)
@pytest.mark.slow
def test_groups_of_one_element_sets_give_plain_bcubed(spark, either_way, policy):
    rows = [
        ("a", 1, 1),
        ("a", 1, 2),
        ("a", None, 2),
        ("b", None, 1),
        ("b", None, 2),
        ("c", 1, None),
    ]
    df = table(spark, rows, "name string, prediction int, label int")
    given = {"group_col": "name", "label_col": "label", "beta": 2}
    given |= {"unclustered": policy, "unlabelled": "drop"}
    columns = ["name", "n_rows", "n_unclustered", "n_unlabelled", *PLAIN, "bcubed_fbeta"]
    plain = ce.per_group(df, metrics=columns[4:], **given).select(columns).collect()
    sets = ce.per_group(df, overlapping=True, **given).select(columns).collect()
    for ours, theirs in zip(sorted(sets), sorted(plain), strict=True):
        assert ours.asDict() == pytest.approx(theirs.asDict())


@pytest.mark.slow
def test_the_job_stores_and_reports_groups_of_sets(spark, tmp_path):
    (tmp_path / "rows.csv").write_text(
        "name,page,prediction,label\nAnn,1,c,x\nAnn,2,c,x\nAnn,2,c,y\nBo,1,c,x\nBo,2,c,y\n"
    )
    given = {"group_col": "name", "id_col": "page", "label_col": "label", "overlapping": True}
    page = tmp_path / "page.html"
    run("evaluate", input=tmp_path / "rows.csv", output=tmp_path / "out", report=page, **given)
    stored = pd.read_parquet(tmp_path / "out" / "per_group")
    assert sorted(stored.bcubed_recall) == [0.875, 1]
    assert "Of 2 groups, none is perfect." in page.read_text()
