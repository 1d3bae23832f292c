import html
import json
import re

import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from spark_clustereval.descriptions.samples import draw_sample, sample_of_texts
from spark_clustereval.inputs.columns import find
from spark_clustereval.reporting.naming import describe
from tests.support.jobs import fails, run


@pytest.fixture(scope="module")
def rows():
    """Three segments of 100 customers, and 20 customers that are noise."""
    random = np.random.default_rng(0)
    cluster = np.repeat([0, 1, 2, -1], [100, 100, 100, 20])
    income = random.lognormal(np.where(cluster == 0, 12, 10)).round()
    income[100:132] = np.nan
    texts = np.array(["the price of a parcel", "reset the password", "to pay a bill", "hello"])
    return pd.DataFrame(
        {
            "prediction": cluster,
            "label": np.where(np.arange(320) % 10, "usual", "odd"),
            "text": texts[cluster],
            "income": income,
            "plan": np.where(cluster == 2, "plus", "basic"),
            "country": random.choice(["fr", "de"], 320),
        }
    )


@pytest.fixture(scope="module")
def df(spark, rows):
    return spark.createDataFrame(rows).replace(float("nan"), None).coalesce(1)


def by_cluster(table):
    return {row.cluster: row for row in table.collect()}


@pytest.mark.runtime
def test_words_name_a_cluster_before_its_class_and_a_given_name_before_both(df):
    summary = ce.cluster_summary(df, text_col="text", label_col="label", names={"2.0": "Bills"})
    columns = ["cluster", "name", "size", "share", "words", "main_class", "main_class_share"]
    assert summary.columns == columns
    found = by_cluster(summary)
    names = {0: "parcel, price", 1: "password, reset", 2: "Bills"}
    assert {cluster: row.name for cluster, row in found.items()} == names
    assert found[2].words == "bill (100%), pay (100%); 100% of its rows hold “bill” or “pay”"
    assert found[0][2:4] == (100, 100 / 320)
    assert found[0][5:] == ("usual", 0.9)


@pytest.mark.slow
def test_features_under_gower_name_the_segments_in_the_summary_and_on_the_page(spark, df, rows):
    ev = ce.Evaluation(df, features_col=["income", "plan", "country"], distance="gower")
    found = by_cluster(ev.cluster_summary())
    medians = rows.income[:100].median(), rows.income[100:].median()
    assert "high income (median {:,.0f} against {:,.0f} else".format(*medians) in found[0].traits
    assert "income missing (32% against 0% elsewhere)" in found[1].traits
    assert found[2].name.startswith("plan = plus")
    assert not any("country" in row.traits for row in found.values())
    for cluster, row in by_cluster(ev.cluster_profiles()).items():
        assert found[cluster][-2:] == (row.silhouette, row.nearest_cluster)
    headings = re.findall("<h4>Cluster (.*?)</h4>", html.unescape(ev.report()))
    assert set(headings) == {f"{row.cluster} · {row.name}" for row in found.values()}
    for name in ("<script>x</script> $a_$", "Other"):
        page = ev.report(names=spark.createDataFrame([(0, name)], "cluster int, name string"))
        assert f"<h4>Cluster 0 · {name}</h4>" in html.unescape(page)
        assert "<script>x" not in page


@pytest.mark.slow
def test_numeric_features_give_traits_without_cols(df, rows):
    found = by_cluster(ce.cluster_summary(df.dropna(), features_col=["income", "prediction"]))
    assert f"high income (median {rows.income[:100].median():,.0f} against" in found[0].traits


@pytest.mark.slow
def test_of_very_many_clusters_each_has_a_row_and_the_largest_have_words(df, monkeypatch):
    monkeypatch.setattr("spark_clustereval.evaluation.summary.MAX_LISTED", 1)
    fewer = df.where("prediction = 1 OR label = 'usual'")
    found = by_cluster(ce.cluster_summary(fewer, text_col="text", names={2: "Bills"}))
    assert [found[cluster].name for cluster in range(3)] == ["0", "password, reset", "Bills"]
    assert found[0].words.startswith("not described")


def test_a_cluster_column_alone_gives_ids_and_weighted_sizes(spark):
    df = spark.sql("VALUES ('a', 1), ('a', 2), ('b', 1), ('c', 0) AS t(prediction, w)")
    summary = ce.cluster_summary(df, weight_col="w")
    assert sorted(map(tuple, summary.collect())) == [("a", "a", 3, 0.75), ("b", "b", 1, 0.25)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["a", "b"]}, "names must be a dict"),
        ({"names": {0: 5}}, "must map each cluster's id to a text"),
        ({"names": {0: "a", "0": "b"}}, "gives cluster '0' two names"),
        ({"names": {None: "a"}}, "without a cluster"),
        ({"names": {0: "a" * 201}}, "the limit is 200"),
        ({"names": {7: "a"}}, "fits no cluster. It has ids such as '7'"),
        ({"names": {0: "a", "topic 1": "b"}}, "the id 'topic 1', but .* of type bigint"),
        ({"names": pd.DataFrame({"cluster": [0], "name": ["a"]})}, r"createDataFrame\(names\)"),
        ({"group_col": "plan"}, "cluster_summary.*group_col"),
    ],
)
def test_what_is_refused(df, options, message):
    with pytest.raises(ce.InputError, match=message):
        ce.cluster_summary(df, **options)


def test_a_table_of_names_needs_its_two_columns(df):
    with pytest.raises(ce.InputError, match=r"'cluster'.*names"):
        ce.cluster_summary(df, names=df)
    with pytest.raises(ce.InputError, match="must hold text, not double"):
        ce.cluster_summary(df, names=df.selectExpr("prediction AS cluster", "income AS name"))


@pytest.mark.runtime
def test_a_weighted_sample_stands_for_its_cluster(spark):
    df = spark.range(0, 6000, 1, 2).selectExpr(
        "id div 5000 AS c", "IF(id % 10 = 0, 9, 1) AS w", "IF(id % 10 = 0, 'heavy', 'light') AS t"
    )
    sample = draw_sample(df, find(df, "c", "c"), {"0": 9000}, weight=df.w, text=find(df, "t", "t"))
    assert sample.sums(sample.weights) == pytest.approx([9000, 1800], rel=0.1)
    words = describe(sample)["0"].words
    assert int(re.search(r"heavy \((\d+)%", words)[1]) == pytest.approx(50, abs=5)
    assert "in a sample of 999" in words


def test_sets_of_texts_on_the_driver_are_told_apart(spark):
    texts = {"a": ["The red car"] * 5, "b": ["A blue car"] * 5 + [None]}
    described = describe(sample_of_texts(spark, texts))
    assert [described[id_].name for id_ in "ab"] == ["red", "blue"]


def test_function_words_are_no_terms(spark):
    df = spark.sql("VALUES (0, 'of the kite'), (1, 'parcel') AS t(prediction, text)")
    found = ce.describe_clusters(df, text_col="text", min_count=1).where("cluster = 0").collect()
    assert [(row.value, row.in_cluster) for row in found] == [("kite", pytest.approx(1 / 3))]


@pytest.mark.slow
def test_a_job_and_write_run_store_given_names_and_compare_across_them(
    spark, df, rows, tmp_path, capsys
):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "names.csv").write_text("Cluster;Name\n-1;Outliers\n0;007\n1;\n")
    options = {"input": tmp_path / "rows.csv", "output": tmp_path / "out", "dataset": "d"}
    options |= {"names": tmp_path / "names.csv", "tables": "cluster_summary"}
    run("evaluate", **options)
    ce.write_run(
        spark,
        ce.Evaluation(df),
        output=tmp_path / "out",
        dataset="d",
        tables="cluster_summary",
        names={2: "Bills"},
        gates="n_clusters drop <= 0",
    )
    stored = pd.read_parquet(tmp_path / "out" / "cluster_summary")
    assert sorted(stored.name) == ["0", "007", "1", "1", "2", "Bills"]
    recorded = [json.loads(text) for text in pd.read_parquet(tmp_path / "out" / "runs").options]
    assert {each.get("names") for each in recorded} == {str(tmp_path / "names.csv"), None}
    assert "one --cluster-col" in fails(capsys, "evaluate", cluster_col="plan,country", **options)


def test_a_report_on_stability_takes_names(df):
    stability = ce.stability(df.where("prediction >= 0"), cluster_cols=["prediction", "plan"])
    assert ">2 · Bills<" in html.unescape(ce.report(stability, names={2: "Bills"}))


@pytest.mark.slow
def test_a_report_on_a_comparison_names_only_the_new_clusters(spark):
    df = spark.range(0, 20, 1, 1).selectExpr("id div 10 AS prediction", "0 AS old")
    page = html.unescape(ce.report(ce.compare(df, baseline_col="old"), names={0: "Bills"}))
    assert "“0 · Bills” (10), “1” (10)" in page
    assert page.count("Bills") == 1
