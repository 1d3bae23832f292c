"""What a page is called, and the options that it refuses."""

import html
import re
from types import SimpleNamespace

import pytest

import spark_clustereval as ce
from spark_clustereval.api.report_options import _MAKERS
from spark_clustereval.options import EvaluationArguments
from spark_clustereval.reporting.drift_cards import card_of_cluster, card_of_topic
from spark_clustereval.reporting.titles import title_of_evaluation
from spark_clustereval.results.drift import Description, DriftDetails, NewTopic
from spark_clustereval.runs.kinds import KINDS


@pytest.fixture(scope="module")
def df(spark):
    return spark.range(12).selectExpr(
        "id", "id % 3 AS prediction", "id % 2 AS old", "double(id) AS x"
    )


@pytest.mark.parametrize(
    ("options", "title"),
    [
        ({}, "Clusters “prediction”"),
        ({"features_col": ["a", "b", "c"]}, "Clusters “prediction” on 3 columns"),
        ({"label_col": "l", "group_col": "g"}, "Clusters “prediction” against “l”, by “g”"),
        ({"label_col": "l", "design": "uniform"}, "Clusters “prediction” against a sample of “l”"),
        ({"label_col": "l", "membership_col": "p"}, "Soft clusters “p” against “l”"),
    ],
)
def test_the_title_of_a_table_names_its_columns(options, title):
    assert title_of_evaluation(EvaluationArguments(**options)) == title


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"projection": "pca"}, "projection .* needs features_col"),
        ({"projection": "pca", "features_col": "x", "group_col": "old"}, "group_col has no map"),
        ({"projection": "pca", "features_col": "x", "metrics": ["sse"]}, "needs silhouette"),
        ({"top": 3}, "top .* needs text_col or cols"),
        ({"distance": "cosine"}, "distance only with features_col"),
        ({"beta": 2.0}, "beta only with label_col"),
    ],
)
def test_an_option_that_the_page_on_a_table_would_not_use_is_refused(df, options, message):
    with pytest.raises(ce.InputError, match=message):
        ce.report(df, **options)


def test_a_finished_result_has_its_title_and_says_where_an_option_belongs(df):
    change = ce.compare(df, baseline_col="old")
    with pytest.raises(ce.InputError, match="compare takes id_col"):
        ce.report(change, id_col="id")
    with pytest.raises(ce.InputError, match="A report on a DataFrame takes projection"):
        ce.report(change, projection="pca")
    headings = re.findall("<(?:title|h1)>(.*?)<", html.unescape(ce.report(change)))
    assert headings[:2] == ["“prediction” compared with “old”"] * 2
    assert set(_MAKERS) == {job for job, kind in KINDS.items() if kind.section}


def test_what_has_no_page_is_refused_with_the_way_to_get_one(df):
    with pytest.raises(ce.InputError, match=r"got Evaluation\. An Evaluation has the method"):
        ce.report(ce.Evaluation(df))


@pytest.mark.slow
def test_the_winner_is_clear_though_both_tables_call_their_column_alike(spark):
    right = spark.range(400).selectExpr("id", "id % 100 AS label", "id % 100 AS prediction")
    merged = right.selectExpr("id", "id % 50 AS prediction")
    change = ce.compare(right, baseline=merged, id_col="id", label_col="label")
    assert "so the new one wins." in ce.report(change)


def test_drift_calls_neither_a_topic_nor_the_noise_a_cluster():
    topic = NewTopic(1, 50, 0.1, 20, "0", "0", {"0": 1.0}, [], [])
    details = DriftDetails([topic], None, [], {}, {topic.id: Description("zebra")})
    assert card_of_topic(topic, details).heading == "New topic 1 · zebra"
    sizes = dict.fromkeys(["size", "baseline_size", "share", "baseline_share"], 1)
    rest = dict.fromkeys(["change", "centroid_shift", "outlier_share", "cluster"])
    rows = [SimpleNamespace(baseline_cluster=id_, **sizes, **rest) for id_ in (None, "7")]
    headings = [card_of_cluster(row, details).heading for row in rows]
    assert headings == ["Noise", "The baseline's cluster 7"]


def test_drift_rounds_the_doubles_of_example_rows_but_not_their_ids(df):
    rows = df.selectExpr("prediction", "x + 1 / 3 AS id", "1234567 + 1 / 3 AS amount")
    page = ce.report(ce.drift(rows, baseline=rows, id_col="id", show_cols=["amount"]))
    shown = re.findall("<td>input</td><td>(.*?)</td><td>(.*?)</td>", page)
    assert {amount for _, amount in shown} == {"1234567"}
    assert {float(id_) for id_, _ in shown} <= {n + 1 / 3 for n in range(12)}
