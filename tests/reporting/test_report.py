import html
import re

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

import spark_clustereval as ce
from spark_clustereval.reporting.wording import fixed, shown
from tests.support.jobs import fails, run
from tests.support.oracles import blobs, labelled, noisy_labels, points_table, row_silhouettes
from tests.support.planting import gaussians, plant
from tests.support.reports import NAMES, awkward_report, figure_texts


@pytest.mark.runtime
@pytest.mark.smoke
@pytest.mark.slow
def test_findings_and_text(spark):
    page = awkward_report(spark)
    text = html.unescape(page)
    assert (
        "Merging clusters “0 · class <b>bold</b> (1 of 2)” and “4 · class <b>bold</b> (2 of 2)”, "
        "which split the class “<b>bold</b>”" in text
    )
    assert "Item and macro recall disagree" in text
    assert re.search(r"One class causes \d+% of the lost recall: “<b>bold</b>”", text)
    assert re.search("Cluster “5 · mixed: [^”]*” has a negative silhouette", text)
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


def test_a_report_names_a_catch_all_cluster(spark):
    clusters = np.r_[np.arange(55) % 11, [99] * 45]
    points = np.r_[10.0 * clusters[:55] + np.sin(range(55)), np.linspace(0, 100, 45)]
    page = ce.report(points_table(spark, points, clusters), features_col="features")
    assert re.search("“99[^”]*” is a catch-all", html.unescape(page))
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


@pytest.mark.parametrize(
    ("form", "naming"), [("array", "id_col"), ("array", "show_cols"), ("sparse", "show_cols")]
)
@pytest.mark.slow
def test_a_card_shows_its_own_typical_and_borderline_rows(spark, form, naming):
    points, clusters = blobs(2, 90, clusters=3)
    points[points < 0] = 0
    df = points_table(spark, points, clusters)
    if form == "sparse":
        vectors = (Vectors.sparse(3, {i: x for i, x in enumerate(row) if x}) for row in points)
        df = spark.createDataFrame(
            list(zip(range(90), clusters.tolist(), vectors, strict=True)), df.columns
        )
    cards, rows = (
        cards_of(ce.report(df, features_col="features", **{naming: "id"})),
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


@pytest.mark.slow
def test_of_too_many_entities_the_faulty_ones_come_first_with_their_records(spark):
    """The largest classes are perfect. One small class is split, and three share a cluster."""
    df = spark.range(7000).selectExpr("id", "IF(id < 300, id div 10, id div 3) AS label")
    df = df.selectExpr(
        "*", "IF(label IN (500, 501, 502), 500, IF(id = 3000, 9999, label)) AS prediction"
    )
    page = ce.report(df, label_col="label", id_col="id")
    text, cards = html.unescape(page), cards_of(page)
    assert "Merges cost more than splits" in text
    assert "Start by splitting the cluster “500 · mixed: 500, 501”" in text
    assert next(iter(cards)) == "500"
    assert set(cards) == {"500", "1000", "9999"}
    assert "“500” 33%, “501” 33%, “502” 33%" in html.unescape(cards["500"])
    assert "<td>odd one</td>" in cards["500"]
    assert "<td>split off</td><td>3000</td>" in page
    assert "The other 2,260 are left out" in page
    heat_map = figure_texts(page)[0]
    assert all(f">{label}<" in heat_map for label in (500, 501, 502, 1000))
    assert ">0<" not in heat_map
    assert "all others" not in heat_map


@pytest.mark.slow
@pytest.mark.parametrize("word", ["w", "語" * 30])
def test_two_thousand_clusters_are_all_reachable_within_the_size_limit(spark, word):
    df = spark.range(12_000).selectExpr(
        "id",
        "id % 2000 AS prediction",
        f"concat('{word}', id % 2000 div 2) AS label",
        "array(id % 2000 + sin(id), cos(id)) AS features",
        f"repeat('{word}', 4) AS text",
    )
    page = ce.report(
        df, label_col="label", features_col="features", id_col="id", show_cols=["text"]
    )
    places = set(re.findall(r' id="(s1-c\d+)"', page))
    assert len(page) <= 3_000_000
    assert len(places) == 2000
    # A cluster without a card is its own row of the list, which needs no link to itself.
    rows = set(re.findall(r'<tr id="(s1-c\d+)"', page))
    assert set(re.findall(r'href="#(s1-c\d+)"', page)) | rows == places
    assert "To keep this page small" in page


@pytest.mark.slow
def test_the_advice_of_a_page_is_that_of_the_tables(spark):
    points, clusters = gaussians(1200, 8, 8)
    planted = plant(points, clusters, 0)
    ev = ce.Evaluation(
        points_table(spark, points, planted.clusters), features_col="features", id_col="id"
    )
    pair, moved = ev.similar_clusters().first(), ev.misplaced_rows().count()
    page = html.unescape(ev.report())
    assert f"Try splitting “{planted.fused}”, which would raise the silhouette by about 0." in page
    assert f"; or merging “{pair.cluster_a}” with “{pair.cluster_b}”, which would raise" in page
    assert f"For {moved} rows, most of the nearest neighbours are in one other cluster." in page
    clean = ce.report(points_table(spark, points, clusters), features_col="features")
    assert "No split or merge is advised" in clean


def test_a_name_has_the_best_words_and_the_list_says_how_much_they_cover(spark):
    texts = "CASE id % 3 WHEN 0 THEN IF(id % 4 = 0, 'this is a kite', 'this is the parcel') "
    texts += "WHEN 1 THEN concat('word', id % 40) ELSE 'password reset' END AS text"
    page = html.unescape(
        ce.report(spark.range(1200).selectExpr("id % 3 AS prediction", texts), text_col="text")
    )
    assert set(re.findall("<h4>Cluster (.*?)</h4>", page)) == {
        "0 · parcel, kite",
        "1 · word0, word1, word10, word11",
        "2 · password, reset",
    }
    assert "parcel (75%), kite (25%)" in page
    assert ">10% of its rows hold “word0”, “word1”, “word10” or “word11”</td>" in page


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        (
            {"cluster_col": "new", "baseline_col": "old", "label_col": "label"},
            "“new”, is better than “old”",
        ),
        (
            {"cluster_col": "old", "baseline_col": "new", "label_col": "label"},
            "“old”, is worse than “new”",
        ),
        ({"cluster_col": "new", "baseline_col": "old"}, "is better than “old” is undecided"),
    ],
)
@pytest.mark.slow
def test_a_comparison_has_a_verdict_and_shows_pieces_and_rows(spark, options, verdict):
    df = spark.range(90).selectExpr(
        "id",
        "id div 30 AS label",
        "id div 30 AS new",
        "id div 60 + 7 AS old",
        "concat('n', id) AS name",
        "'secret' AS email",
    )
    page = html.unescape(ce.report(ce.compare(df, **options), show_cols=["name"]))
    assert verdict in page
    assert "“0” (30), “1” (30)" in page
    assert re.search("<td>7</td><td>1</td><td>n[345][0-9]</td>", page)
    assert "secret" not in page


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.00021, "0.00021"),
        (-1e-12, "0"),
        (-0.0, "0"),
        (-0.0004, "-0.0004"),
        ('{"id":{"a":7,"b":"x"}}', "7 / x"),
    ],
)
def test_numbers_and_ids_are_plain(value, text):
    assert shown(value) == text
    assert fixed(-0.0004, 3) == "0.000"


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
    assert ">1</td><td>34</td><td>0.118</td><td>false</td><td>0.882</td>" in soft
    sets = ce.report(df, cluster_col="sets", overlapping=True)
    assert (
        "25% are in several clusters, and 0% in several classes. The clusters overlap more" in sets
    )
    assert "from 3 fully labelled classes" in ce.report(df, label_col="sampled", design="uniform")
    with pytest.raises(ce.InputError, match="features_col does not go with membership_col"):
        ce.report(df, membership_col="p", features_col="p")


@pytest.mark.slow
def test_rows_with_equal_features_are_shown_once_with_their_whole_id(spark):
    rows = [
        (f"10.12345678{i}", i // 6, "odd" if i == 1 else str(i // 6), i // 6 + 0.5)
        for i in range(12)
    ]
    df = spark.createDataFrame(rows, ["id", "prediction", "label", "x"])
    page = ce.report(df, label_col="label", features_col="x", id_col="id")
    table = page.partition('class="records"')[2].partition("</table>")[0]
    assert re.findall(r"odd one</td><td>(10\.\d+)", table) == ["10.123456781"]


@pytest.mark.slow
def test_the_answer_names_noise_and_splits_a_single_cluster(spark):
    points, labels = gaussians(100, 2, 2)
    df = points_table(spark, points, np.where(np.arange(100) < 40, -1, labels), label=labels)
    assert "Start with the 40% of the rows that have no cluster" in ce.report(df, label_col="label")
    single = ce.report(points_table(spark, points, 0 * labels), features_col="features")
    assert "Try splitting “0”" in html.unescape(single)
