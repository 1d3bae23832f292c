"""Components, the threshold curve and weak links, through Spark."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from tests.support.graphs import clusters_at, mean_bcubed, random_pairs
from tests.support.oracles import assert_scores, label_metrics

LABELS, PAIRS = random_pairs(3)
SIDES = [
    f"{kind}_{side}" for kind in ("bcubed", "pairwise") for side in ("precision", "recall", "f1")
]


@pytest.fixture(scope="module")
def df(spark):
    columns = {f"at{t}": clusters_at(40, PAIRS, t / 10) for t in (3, 5)}
    return spark.createDataFrame(pd.DataFrame({"id": range(40), "label": LABELS, **columns}))


@pytest.fixture(scope="module")
def given(spark):
    return {"pairs": spark.createDataFrame(PAIRS), "id_col": "id"}


def test_components_are_named_by_their_smallest_id(df, given):
    found = ce.clusters_from_pairs(df, threshold=0.5, component_col="at3", **given).toPandas()
    assert list(found.columns) == [*df.columns, "prediction"]
    assert list(found.prediction) == list(found.groupby("at5").id.transform("min"))
    assert len(found) == 40


@pytest.mark.runtime
@pytest.mark.smoke
@pytest.mark.slow
def test_ids_of_two_columns_and_of_another_type_in_the_pairs(spark):
    df = spark.sql("VALUES ('a', 1), ('b', 1), ('b', 2), ('c', 1) AS t(source, n)")
    pairs = spark.sql("VALUES ('b', '2', 'a', '1'), ('b', '1', 'b', '2') AS t(s1, n1, s2, n2)")
    names = {"id_col": ["source", "n"], "left_col": ["s1", "n1"], "right_col": ["s2", "n2"]}
    found = ce.clusters_from_pairs(df, pairs=pairs, **names)
    assert sorted(row.prediction for row in found.collect()) == [("a", 1)] * 3 + [("c", 1)]
    links = ce.weak_links(found, pairs=pairs, **names).select("id_l", "id_r", "score", "size_l")
    assert links.collect() == [(("a", 1), ("b", 2), None, 1), (("b", 1), ("b", 2), None, 1)]


@pytest.mark.parametrize(
    "options", [{}, {"component_col": "at3"}, {"thresholds": [0.95, 0.5, 0.55, 0.2]}], ids=str
)
@pytest.mark.slow
def test_the_curve_has_the_scores_of_each_clustering(df, given, options):
    curve = ce.threshold_curve(df, label_col="label", **given, **options)
    merging = {
        t
        for t in set(PAIRS.score)
        if len({clusters_at(40, PAIRS, u).max() for u in (t, t + 0.05)}) > 1
    }
    twentieths = {n / 20 for n in range(21) if PAIRS.score.min() <= n / 20 <= PAIRS.score.max()}
    ends = {t for t in (0.001, 0.01, 0.99, 0.999) if PAIRS.score.min() <= t <= PAIRS.score.max()}
    assert list(curve.scores) == sorted(options.get("thresholds", merging | twentieths | ends))
    for threshold, scores in curve.scores.items():
        clusters = clusters_at(40, PAIRS, threshold)
        sizes = np.bincount(clusters)
        expected = {"n_clusters": len(sizes), "largest_cluster_size": sizes.max()}
        if sizes.max() > 1:
            expected |= {name: label_metrics(clusters, LABELS)[name] for name in SIDES}
        assert_scores(scores, expected | {"singleton_share": (sizes == 1).sum() / 40})
    best = max(scores["bcubed_f1"] for scores in curve.scores.values())
    assert pickle.loads(pickle.dumps(curve)).scores[curve.best("bcubed_f1")]["bcubed_f1"] == best


@pytest.mark.parametrize(
    "policy",
    [{"unlabelled": each} for each in ("drop", "singletons", "no_credit")]
    + [{"design": "by_size", "draws_col": "hits"}],
    ids=str,
)
@pytest.mark.slow
def test_the_curve_with_some_labels_missing(df, given, policy):
    rows, truth = (
        df.drop("label"),
        df.where("label % 3 > 0").selectExpr("id", "string(label) AS label", "label AS hits"),
    )
    options = {"truth": truth, "label_col": "label", **policy}
    curve = ce.threshold_curve(rows, thresholds=[0.5, 0.8], **given, **options)
    found = curve.scores[0.5]
    score = ce.estimate_from_sample if "design" in policy else ce.evaluate
    expected = score(rows, cluster_col="at5", id_col="id", **options)
    assert_scores(found, {name: expected[name] for name in found.keys() & expected.keys()})
    if "design" in policy:
        assert curve.best("bcubed_f1_macro") in curve.scores
    assert found.interval("bcubed_f1") == pytest.approx(expected.interval("bcubed_f1"))


def test_without_labels_the_curve_tells_where_a_giant_forms(spark):
    pairs = spark.range(99).selectExpr(
        "id AS id_l", "id + 1 AS id_r", "IF(id % 2 = 0, 0.9, 0.4) AS score"
    )
    curve = ce.threshold_curve(spark.range(100), pairs=pairs, id_col="id")
    assert "below 0.45: at 0.4 the largest has grown from 2 items to 100" in curve.notes[0]
    rows = curve.to_df(spark).where("metric = 'n_clusters'").select("threshold", "value").collect()
    assert rows == [(0.4, 1), *((percent / 100, 50) for percent in range(45, 91, 5))]
    assert "A giant cluster forms" in ce.report(curve)
    with pytest.raises(ce.InputError, match="needs label_col"):
        curve.best("bcubed_f1")


@pytest.mark.runtime
def test_weak_links_and_what_cutting_each_does(df, given):
    found = ce.weak_links(
        df, cluster_col="at5", threshold=0.5, label_col="label", **given
    ).collect()
    linking = PAIRS.query("score >= 0.5 and id_l != id_r")
    expected = nx.bridges(nx.from_pandas_edgelist(linking, "id_l", "id_r"))
    assert sorted([row.id_l, row.id_r] for row in found) == sorted(map(sorted, expected))

    def f1(pairs):
        return 2 / sum(1 / each for each in mean_bcubed(clusters_at(40, pairs, 0), LABELS))

    for row in found:
        rest = linking[~linking[["id_l", "id_r"]].isin([row.id_l, row.id_r]).all(axis=1)]
        clusters = clusters_at(40, rest, 0)
        assert row.size_l == (clusters == clusters[row.id_l]).sum()
        assert row.f1_change == pytest.approx(f1(rest) - f1(linking))
    assert found[0].f1_change == max(row.f1_change for row in found) > 0


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("1, 2, double(NULL)", {}, r"null or NaN in 1 of the pairs, such as \(1, 2\)"),
        ("1, 77, 0.1D", {}, r"lacks an id of 1 of the pairs, such as 77 in \(1, 77\)"),
        ("NULL, 2, 0.6D", {}, r"lacks an id of 1 of the pairs, such as null in \(null, 2\)"),
        ("1, 2, 0.6D", {"id_col": "label"}, "repeats"),
        ("1, 2, 0.6D", {"output_col": "LABEL"}, "exists already"),
    ],
)
@pytest.mark.slow
def test_bad_pairs(spark, df, given, row, options, message):
    pairs = given["pairs"].union(spark.sql(f"SELECT {row}"))
    with pytest.raises(ce.InputError, match=message):
        ce.clusters_from_pairs(df, threshold=0.5, **{"pairs": pairs, "id_col": "id"} | options)
    if "output_col" not in options:
        with pytest.raises(ce.InputError, match=message):
            ce.threshold_curve(df, **{"pairs": pairs, "id_col": "id"} | options)


def test_a_printed_threshold_gives_the_same_clusters(spark):
    rows = spark.createDataFrame([(i, i // 2) for i in range(4)], ["id", "label"])
    pairs = spark.createDataFrame([(0, 1, 2 / 3), (2, 3, 2 / 3)], ["id_l", "id_r", "score"])
    curve = ce.threshold_curve(rows, pairs=pairs, id_col="id", label_col="label")
    printed = float(repr(curve).splitlines()[1].split()[0])
    assert curve.scores[printed]["bcubed_f1"] == 1
    with pytest.raises(KeyError, match="thresholds="):
        curve.scores[0.9]


@pytest.mark.parametrize("ids", [[-1, 1, -2, 2], ["-1", "b", "", "c"], ["NA", "na", "X", "x"]])
@pytest.mark.slow
def test_no_id_of_an_item_is_taken_for_noise(spark, ids):
    rows = spark.createDataFrame(list(zip(ids, "aabb", strict=True)), ["id", "label"])
    pairs = spark.createDataFrame([(*ids[:2], 0.9), (*ids[2:], 0.8)], ["id_l", "id_r", "score"])
    curve = ce.threshold_curve(rows, pairs=pairs, id_col="id", label_col="label")
    assert [curve.scores[t]["bcubed_recall"] for t in (0.8, 0.9)] == [1, 0.75]
    assert curve.scores[0.8]["n_unclustered"] == 0
    found = ce.clusters_from_pairs(rows, pairs=pairs, id_col="id", threshold=0.8)
    assert ce.bcubed(found, noise_label=[] if "NA" in ids else None)["bcubed_f1"] == 1


@pytest.mark.slow
def test_noise_and_missing_labels(spark):
    rows = spark.sql(
        "VALUES (0, 0, 'Cat'), (1, 0, 'cat'), (2, -1, 'NA'), (3, -1, 'NA') "
        "AS t(id, prediction, label)"
    )
    pairs = spark.sql("VALUES (0, 1, 0.9), (2, 3, 0.8) AS t(id_l, id_r, score)")
    given = {"pairs": pairs, "id_col": "id", "label_col": "label"}
    with pytest.raises(ce.InputError, match="missing_label"):
        ce.threshold_curve(rows, **given)
    given |= {"missing_label": "NA", "unlabelled": "singletons", "label_spelling": "merge"}
    curve = ce.threshold_curve(rows, **given)
    assert (curve.best(), curve.scores[0.9]["bcubed_f1"]) == (0.9, 1)
    (link,) = ce.weak_links(rows, threshold=0.5, **given).collect()
    assert (link.id_l, link.recall_change) == (0, -0.25)
    assert [row[:2] for row in ce.sample_for_review(rows, id_col="id").collect()] == [(0, 1)]


def test_text_ids_that_collide_as_the_pairs_numbers(spark):
    rows = spark.createDataFrame([("007",), ("7",), ("8",), ("x",), ("y",)], ["id"])
    given = {"pairs": spark.createDataFrame([(7, 8)], ["id_l", "id_r"]), "id_col": "id"}
    with pytest.raises(ce.InputError, match="'007' and '7', which collide as numbers"):
        ce.clusters_from_pairs(rows, **given)
    found = ce.clusters_from_pairs(rows.where("id != '7'"), **given)
    assert sorted(row.prediction for row in found.collect()) == ["007", "007", "x", "y"]


@pytest.mark.slow
def test_ids_that_pandas_saved_as_floats_are_named(spark):
    df = spark.createDataFrame([("1", 0), ("2", 0)], "id string, prediction int")
    pairs = spark.createDataFrame([("1.0", "2")], "id_l string, id_r string")
    cause = "has '1' where the other has '1.0': pandas saves"
    with pytest.raises(ce.InputError, match=cause):
        ce.clusters_from_pairs(df.select("id"), pairs=pairs, id_col="id").collect()
    truth = pairs.toDF("id", "label")
    with pytest.raises(ce.InputError, match=cause):
        ce.evaluate(df, truth=truth, id_col="id", label_col="label")


def test_a_table_of_splink_gets_the_advice_that_fits_it(spark):
    table = type("SparkDataFrame", (), {"__module__": "splink.internals.spark.dataframe"})()
    with pytest.raises(ce.InputError, match=r"as_spark_dataframe\(\)"):
        ce.clusters_from_pairs(spark.range(2), pairs=table, id_col="id")
