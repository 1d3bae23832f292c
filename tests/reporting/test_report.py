import html
import re

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

import spark_clustereval as ce
from tests.support.jobs import fails, run
from tests.support.oracles import blobs, labelled, noisy_labels, points_table, row_silhouettes
from tests.support.reports import NAMES, awkward_report, figure_texts


@pytest.mark.runtime
@pytest.mark.smoke
def test_findings_and_text(spark):
    page = awkward_report(spark)
    text = html.unescape(page)
    assert "Merging clusters “0” and “4”, which split the class “<b>bold</b>”" in text
    assert "Item and macro recall disagree" in text
    assert re.search(r"One class causes \d+% of the lost recall: “<b>bold</b>”", text)
    assert "Cluster “5” has a negative silhouette" in text
    assert "<td>muc_f1</td>" in page
    assert page.isascii()
    assert not re.search("<script>alert|<i>|<b>bold", page)
    assert page.count("<script") == 1
    assert {*re.findall('href="#(.*?)"', page)} <= {*re.findall(' id="(.*?)"', page)}
    heat_map, *others = figure_texts(page)
    assert len(others) == 5
    assert all(f">{html.escape(name)}<" in heat_map for name in NAMES[:3])


@pytest.mark.slow
def test_a_comparison_report_as_a_file_and_a_table(spark, tmp_path):
    labelled(spark, *noisy_labels(0)).write.parquet(str(tmp_path / "in"))
    paths = {"input": tmp_path / "in", "output": tmp_path, "report": tmp_path / "new" / "r.html"}
    run("compare", baseline_col="label", store_report=True, **paths)
    page = paths["report"].read_text()
    assert "Of 6 baseline clusters" in page
    assert list(pd.read_parquet(tmp_path / "report").html) == [page]


@pytest.mark.parametrize("name", ["input.csv", "input.csv/r.html"])
def test_a_report_never_replaces_another_file(tmp_path, capsys, name):
    (tmp_path / "input.csv").write_text("mine")
    options = {"input": "a", "output": "b", "label_col": "l", "report": tmp_path / name}
    assert "Cannot write --report" in fails(capsys, "evaluate", **options)
    assert (tmp_path / "input.csv").read_text() == "mine"


def test_a_report_on_mostly_noise_gives_the_share_that_was_scored(spark):
    clusters = [0] * 4 + [1] * 4 + [-1] * 12
    df = points_table(spark, 10.0 * np.array(clusters) + np.sin(range(20)), clusters)
    page = ce.report(df, features_col="features", noise_label=-1, unclustered="drop")
    assert "than chance, but only 40% of the rows were scored" in page
    assert "Rows scored<b>8</b><small>of 20" in page
    assert "Only the first" not in page
    assert "Not shown: 12 rows" in figure_texts(page)[0]


def test_a_report_advises_to_split_a_catch_all_cluster(spark):
    clusters = np.r_[np.arange(55) % 11, [99] * 45]
    points = np.r_[10.0 * clusters[:55] + np.sin(range(55)), np.linspace(0, 100, 45)]
    page = ce.report(points_table(spark, points, clusters), features_col="features")
    assert re.search("Cluster “99” has a negative [^<]* try splitting it", html.unescape(page))
    assert "Only the first 8 are shown: cluster_profiles lists more" in page


def test_cut_tables_say_so_and_columns_may_have_our_internal_names(spark):
    df = spark.range(40).selectExpr(
        "id % 20 AS prediction", "id % 10 AS label", "1 AS _label", "'mine' AS _cluster"
    )
    page = ce.report(df, label_col="label", weight_col="_label", show_cols=["_cluster"])
    assert "Only the first 8 are shown: per_class lists more" in page
    assert "Only the first 5 are shown: merge_candidates lists more" in page
    assert "<td>mine</td>" in page


def cards_of(page):
    return dict(re.findall(r"<h4>Cluster ([^ <]+)(.*?)</article>", page, re.DOTALL))


@pytest.mark.parametrize("form", ["array", "sparse"])
def test_a_card_shows_its_own_typical_and_borderline_rows(spark, form):
    points, clusters = blobs(2, 90, clusters=3)
    points[points < 0] = 0
    df = points_table(spark, points, clusters)
    if form == "sparse":
        vectors = (Vectors.sparse(3, {i: x for i, x in enumerate(row) if x}) for row in points)
        df = spark.createDataFrame(
            list(zip(range(90), clusters.tolist(), vectors, strict=True)), df.columns
        )
    cards, rows = (
        cards_of(ce.report(df, features_col="features", id_col="id")),
        row_silhouettes(points, clusters),
    )
    for cluster, own in rows.groupby("cluster"):
        card = cards[str(cluster)]
        typical, borderline = (
            list(map(int, re.findall(rf"{kind}</td><td>(\d+)", card)))
            for kind in ("typical", "borderline")
        )
        assert (own.s[typical[0]], own.s[borderline[0]]) == pytest.approx(
            (own.s.max(), own.s.min())
        )
        assert f"<dd>{own.s.mean():.3f}</dd>" in card
        assert f">{own.nearest.mode()[0]}</a></dd>" in card


def test_many_clusters_get_cards_for_the_largest_and_the_worst(spark):
    df = spark.range(1000).selectExpr("id", "int(sqrt(id * 10)) AS prediction")
    page = ce.report(
        df.selectExpr("*", "IF(prediction = 12, id, -5 - prediction) AS label"),
        label_col="label",
        id_col="id",
    )
    cards = cards_of(page)
    assert {"12", "98"} <= cards.keys()
    assert "<td>odd one</td>" in cards["12"]
    assert (
        f"The other {df.select('prediction').distinct().count() - len(cards)} have no card" in page
    )


@pytest.mark.slow
def test_reports_on_soft_and_overlapping_clusters_and_a_sampled_truth(spark):
    df = spark.range(40).selectExpr(
        "IF(id < 10, array(0.6D, 0.4D), array(0D, 1D)) AS p",
        "IF(id < 10, array('x', 'y'), array('y')) AS sets",
        "id % 8 AS prediction",
        "string(id < 10) AS label",
        "IF(id % 8 < 3, id % 8, NULL) AS sampled",
    )
    soft = ce.report(df, membership_col="p")
    assert "75% have at least 90% of their membership in one cluster" in soft
    assert "<td>1</td><td>34</td><td>0.118</td><td>false</td><td>0.882</td>" in soft
    sets = ce.report(df, cluster_col="sets", overlapping=True)
    assert (
        "25% are in several clusters, and 0% in several classes. The clusters overlap more" in sets
    )
    assert "from 3 fully labelled classes" in ce.report(df, label_col="sampled", design="uniform")
    with pytest.raises(ce.InputError, match="features_col does not go with membership_col"):
        ce.report(df, membership_col="p", features_col="p")


def test_rows_with_equal_features_are_shown_once_with_their_whole_id(spark):
    rows = [
        (f"10.12345678{i}", i // 6, "odd" if i == 1 else str(i // 6), i // 6 + 0.5)
        for i in range(12)
    ]
    df = spark.createDataFrame(rows, ["id", "prediction", "label", "x"])
    page = ce.report(df, label_col="label", features_col="x", id_col="id")
    table = page.partition("Example rows of those clusters</h3>")[2].partition("</table>")[0]
    assert re.findall(r"10\.\d+", table) == ["10.123456781"]
