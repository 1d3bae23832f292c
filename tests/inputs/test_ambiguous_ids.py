"""Ids that may or may not mean "none" are refused, and each remedy that the error names works."""

import ast
import base64
import hashlib
import itertools
import re
import string

import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.inputs.spelling import lookalikes
from tests.support.jobs import fails, metric_values, run
from tests.support.oracles import assert_scores, labelled, points_table

# Each gives the number of rows without a cluster.
OF_CLUSTERS = {
    "sizes": lambda df, **kw: ce.evaluate(df, **kw)["n_unclustered"],
    "table": lambda df, **kw: ce.contingency(df, **kw).where("cluster IS NULL").count(),
    "sets": lambda df, **kw: ce.overlapping_bcubed(df, **kw)["n_unclustered"],
    "sample": lambda df, **kw: ce.estimate_from_sample(df, design="uniform", **kw)["n_unclustered"],
    "silhouette": lambda df, **kw: ce.silhouette(df, **kw)["n_unclustered"],
    "sql": lambda df, **kw: ce.silhouette(df, engine="sql", **kw)["n_unclustered"],
    "compare": lambda df, **kw: ce.compare(df, baseline_col="id", **kw).scores["n_unclustered"],
}
# Each gives the number of classes.
OF_LABELS = {
    "scores": lambda df, **kw: ce.bcubed(df, **kw)["n_classes"],
    "kept": lambda df, **kw: ce.Evaluation(df, label_col="label", **kw).per_class().count(),
    "table": lambda df, **kw: ce.per_class(df, **kw).count(),
    "sample": lambda df, **kw: ce.estimate_from_sample(df, design="uniform", **kw)["n_classes"],
    "soft": lambda df, **kw: ce.soft_bcubed(
        df.withColumn("probability", F.array(F.lit(1.0))), **kw
    )["n_classes"],
}


def rows(spark, clusters):
    return points_table(spark, range(len(clusters)), clusters, label=range(len(clusters)))


def suggested(error, option):
    return ast.literal_eval(re.search(rf"{option}=(\[.+?\])", str(error.value))[1])


@pytest.mark.parametrize("scorer", OF_CLUSTERS)
def test_minus_one_among_hashes(spark, scorer):
    df, score = rows(spark, [-70, -70, 5, 5, -1]), OF_CLUSTERS[scorer]
    with pytest.raises(ce.InputError, match="-1 beside ids below -3") as error:
        score(df)
    assert score(df, noise_label=suggested(error, "noise_label")) == 1
    assert score(df, noise_label=[]) == 0


@pytest.mark.parametrize(
    ("clusters", "cause", "noise"),
    [
        ([1, 1, -1], "only -1 and 1", 1),
        (["1", "-1.0", "-1"], "only -1 and 1", 2),
        (["-12", "a", "-3"], "-2 or -3 beside ids below -3", 1),
        (["a", "NaN", "None", "-1"], "the text 'NaN' and 'None'", 3),
        (["a", "NULL", "NA"], "the text 'NULL' and 'NA'", 2),
    ],
)
@pytest.mark.runtime
def test_ambiguous_clusters(spark, clusters, cause, noise):
    df = rows(spark, clusters)
    with pytest.raises(ce.InputError, match=cause) as error:
        ce.evaluate(df)
    assert ce.evaluate(df, noise_label=suggested(error, "noise_label"))["n_unclustered"] == noise
    assert ce.evaluate(df, noise_label=[])["n_clusters"] == len(set(clusters))


@pytest.mark.parametrize(
    ("clusters", "noise"),
    [([-70, -4, 3], 0), ([1, 1, -2], 1), ([0, 1, -1], 1), (["-x", "-1", "Nancy"], 1)],
)
def test_clusters_that_are_clear(spark, clusters, noise):
    assert ce.evaluate(rows(spark, clusters))["n_unclustered"] == noise


@pytest.mark.runtime
def test_structs(spark):
    def scores(last, **options):
        ids = f"named_struct('block', 'b', 'n', named_struct('id', IF(id < 2, 0, {last})))"
        df = spark.range(4).selectExpr(f"{ids} AS prediction", "id DIV 2 AS label")
        return ce.bcubed(df, **options)

    with pytest.raises(ce.InputError, match="no cluster to 2 rows"):
        scores("NULL")
    assert scores("NULL", unclustered="singletons")["bcubed_recall"] == 0.75
    with pytest.raises(ce.InputError, match="-1 in a field of its struct") as error:
        scores(-1)
    assert scores(-1, noise_label=suggested(error, "noise_label"))["bcubed_recall"] == 0.75
    assert scores(-1, noise_label=[])["bcubed_recall"] == 1
    df = spark.range(2).selectExpr("0 AS prediction", "struct(IF(id = 0, 'a', '')) AS label")
    with pytest.raises(ce.InputError, match="no label to 1 row"):
        ce.bcubed(df)


@pytest.mark.parametrize("missing", [None, "", " \t"])
def test_a_missing_cluster_is_not_noise(spark, missing):
    df = rows(spark, ["a", "a", "b", "b", "-1", missing])
    for score in (ce.bcubed, ce.silhouette, ce.overlapping_bcubed):
        with pytest.raises(ce.InputError, match="some of those are not noise"):
            score(df)


@pytest.mark.parametrize(
    "score",
    [
        lambda df, **kw: ce.silhouette(df, **kw)["silhouette"],
        lambda df, **kw: ce.evaluate(df, label_col="label", **kw)["adjusted_rand"],
        lambda df, **kw: ce.estimate_from_sample(df, design="uniform", **kw)["bcubed_f1"],
        lambda df, **kw: ce.sample_for_review(df, id_col="id", size=1, **kw).count(),
        lambda df, **kw: ce.stability(df, cluster_cols=["prediction", "label"], **kw).scores[
            "adjusted_rand"
        ],
    ],
)
def test_each_policy_that_the_error_names_gives_a_value(spark, score):
    df = points_table(spark, [0, 1, 5, 6, 9], ["a", "a", "b", "b", None], label=[0, 0, 1, 1, 1])
    with pytest.raises(ce.InputError, match="Set unclustered") as error:
        score(df)
    policies = re.findall(r"to '(\w+)'", str(error.value))
    assert policies == ["singletons", "drop"]
    assert all(score(df, unclustered=policy) > 0 for policy in policies)


@pytest.mark.parametrize("scorer", OF_LABELS)
def test_labels_that_may_mean_none(spark, scorer):
    df, score = labelled(spark, [0, 1, 2, 3], ["a", "b", "NaN", "-1"]), OF_LABELS[scorer]
    with pytest.raises(ce.InputError, match="holds 'NaN' and -1") as error:
        score(df)
    policy = {} if scorer == "sample" else {"unlabelled": "drop"}
    assert score(df, missing_label=suggested(error, "missing_label"), **policy) == 2
    assert score(df, missing_label=[]) == 4


def test_labels_of_a_perfect_clustering(spark):
    def scores(labels, **options):
        return ce.bcubed(labelled(spark, [0, 0, 1, 1], labels), **options)

    assert scores([1, 1, -1, -1])["bcubed_f1"] == 1
    with pytest.raises(ce.InputError, match="holds -1"):
        scores([0, -1, 1, -1])
    for policy, recall in {"drop": 1, "no_credit": 1, "singletons": 1}.items():
        found = scores([0, -1, 1, -1], missing_label=-1, unlabelled=policy)
        assert_scores(found, {"bcubed_recall": recall, "n_unlabelled": 2})
    with pytest.raises(ce.InputError, match="no label to 2 rows"):
        scores(["a", "", "b", " "])


@pytest.mark.parametrize("scorer", OF_LABELS)
def test_labels_that_look_alike(spark, scorer):
    labels = ["Cat", "cat ", "Cafe\u0301", "caf\xe9.", "dog"]
    df, score = labelled(spark, [0, 0, 1, 1, 2], labels), OF_LABELS[scorer]
    with pytest.raises(ce.InputError, match=r"both 'Cafe\u0301' and 'caf\xe9.'.*label_spelling"):
        score(df)
    assert [score(df, label_spelling=each) for each in ("merge", "exact")] == [3, 5]


@pytest.mark.runtime
def test_lookalikes_in_sets_rows_and_plots(spark):
    df = points_table(spark, [0, 1, 5, 6], [0, 0, 1, 1], label=["Cat", "cat", "Dog", "Dog"])
    with pytest.raises(ce.InputError, match="both 'Cat' and 'cat'"):
        ce.overlapping_bcubed(df)
    assert ce.overlapping_bcubed(df, label_spelling="merge")["bcubed_f1"] == 1
    ev = ce.Evaluation(df, label_col="label", features_col="features", label_spelling="merge")
    assert [row.bcubed_precision for row in ev.per_item().collect()] == [1] * 4
    assert "&#183; class " in ev.report(show_cols=["id"])


PAIRS_OF_CAPITALS = list(itertools.product(string.ascii_uppercase, repeat=2))


@pytest.mark.parametrize(
    ("labels", "pair"),
    [
        (["Inc", "Inc.", "Ltd"], ("Inc", "Inc.")),
        (["Москва", "москва"], ("Москва", "москва")),
        (["Leeds", "York"], None),
        (["a3Xf", "A3xF", "zzzz"], ("A3xF", "a3Xf")),
        (["Type1", "type1", "Type2"], ("Type1", "type1")),
        (["Q1", "q1", "Q2"], ("Q1", "q1")),
        # Two sources that disagree, with many codes each.
        ([f"{letter}01" for letter in string.ascii_letters], ("A01", "a01")),
        (
            [*map("".join, PAIRS_OF_CAPITALS), *map(str.lower, map("".join, PAIRS_OF_CAPITALS))],
            ("AA", "aa"),
        ),
        (
            [f"{kind}Type{n}" for kind in ("Big", "big") for n in range(100, 400)],
            ("BigType100", "bigType100"),
        ),
        (["a3Xf", "A3xF", "a longer one"], ("A3xF", "a3Xf")),
        (["Route 6", "route 6"], ("Route 6", "route 6")),
    ],
)
def test_what_counts_as_a_lookalike(labels, pair):
    assert lookalikes(labels) == pair


def hashes(count, length):
    digests = (hashlib.md5(str(n).encode()).digest() for n in range(count))
    return [base64.b64encode(digest).decode()[:length] for digest in digests]


@pytest.mark.parametrize(("count", "length"), [(100, 2), (2000, 3), (10_000, 4), (60, 24)])
def test_generated_ids_may_differ_only_in_case(count, length):
    ids = hashes(count, length)
    assert lookalikes([*ids, *map(str.swapcase, ids[:3])]) is None


def test_counters_in_base_62_may_differ_only_in_case():
    digits = string.digits + string.ascii_letters
    assert lookalikes(f"0015000000{a}{b}" for a in digits for b in digits) is None


def in_regions(spark, regions):
    rows = [(0, "a", 0.0), (0, "b", 1.0), (1, "b", 10.0), (1, "b", 11.0)]
    rows = [
        (place, region, 7, *row)
        for place, (region, row) in enumerate(zip(regions, rows, strict=True))
    ]
    return spark.createDataFrame(rows, ["id", "region", "year", "prediction", "label", "x"])


OF_GROUPS = {
    "labels": lambda df, **given: ce.bcubed(df, **given)["n_groups"],
    "features": lambda df, **given: ce.silhouette(df, features_col=["x"], **given)["n_groups"],
    "sets": lambda df, **given: ce.overlapping_bcubed(df, id_col="id", **given)["n_groups"],
    "table": lambda df, **given: ce.per_class(df, **given).select("region").distinct().count(),
    "compare": lambda df, **given: ce.compare(df, baseline_col="label", **given).scores["n_groups"],
}


@pytest.mark.parametrize("scorer", OF_GROUPS)
def test_groups_that_look_alike(spark, scorer):
    df = in_regions(spark, ["North", "North", "North", "NORTH"])
    with pytest.raises(ce.InputError, match=r"'region' holds both 'NORTH' and 'North'.*group_spel"):
        OF_GROUPS[scorer](df, group_col="region")
    assert OF_GROUPS[scorer](df, group_col="region", group_spelling="merge") == 1


def test_groups_of_several_columns_look_alike_only_as_a_whole(spark):
    df = in_regions(spark, ["North", "North", "North", "North."])
    given = {"group_col": ["region", "year"]}
    with pytest.raises(ce.InputError, match=r"both 'North' and 'North\.'"):
        ce.bcubed(df, **given)
    assert ce.bcubed(df, group_spelling="exact", **given)["n_groups"] == 2
    assert ce.bcubed(df.withColumn("year", df.id == 3), **given)["n_groups"] == 2


def test_a_truth_joins_by_the_merged_groups(spark):
    df = in_regions(spark, ["North"] * 4).drop("label")
    truth = in_regions(spark, ["NORTH", "North", "north", "North."]).drop("prediction")
    given = {"id_col": "id", "group_col": ["region", "year"], "group_spelling": "merge"}
    scores = ce.bcubed(df, truth=truth, **given)
    assert_scores(scores, {"n_groups": 1, "n_rows": 4, "bcubed_precision_group_mean": 0.75})


def test_lookalikes_are_found_among_many_classes(spark, monkeypatch):
    monkeypatch.setattr("spark_clustereval.inputs.spelling.CHECKED_CLASSES", 0)
    monkeypatch.setattr("spark_clustereval.inputs.spelling.SAMPLED_CLASSES", 100)
    name = "concat(IF(id % 20 = 0, 'ZO\xcb ', 'zoe\u0308 '), id DIV 2)"
    df = spark.range(6000).selectExpr("id DIV 2 AS prediction", f"{name} AS label")
    for score in (ce.bcubed, ce.per_class):
        with pytest.raises(ce.InputError, match="label_spelling"):
            score(df)


@pytest.mark.slow
def test_the_remedies_as_flags(spark, tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("prediction,label\n1,NA\n1,NA\n-1,EU\n-1,eu\n")
    given = {"input": tmp_path / "rows.csv", "label_col": "label", "output": tmp_path / "out"}
    for flag, value in (("noise_label", "none"), ("missing_label", "none")):
        assert f"--{flag.replace('_', '-')} {value}" in fails(capsys, "evaluate", **given)
        given[flag] = value
    assert "--label-spelling merge" in fails(capsys, "evaluate", **given)
    run("evaluate", label_spelling="merge", **given)
    assert metric_values(spark, tmp_path / "out")["bcubed_f1"] == 1
