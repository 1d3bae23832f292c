import html
import re

import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from tests.support.jobs import fails, run
from tests.support.oracles import labelled, noisy_labels, points_table
from tests.support.reports import NAMES, awkward_report, figure_texts


def test_findings_and_text(spark):
    page = awkward_report(spark)
    text = html.unescape(page)
    assert "Merging clusters “0” and “4”, which split the class “<b>bold</b>”" in text
    assert "Item and macro recall disagree" in text
    assert re.search(r"One class causes \d+% of the lost recall: “<b>bold</b>”", text)
    assert "Cluster “5” has a negative silhouette" in text
    assert "<td>muc_f1</td>" in page
    assert page.isascii()
    assert not re.search("<script|<i>|<b>bold", page)
    heat_map, *others = figure_texts(page)
    assert len(others) == 5
    assert all(f">{html.escape(name)}<" in heat_map for name in NAMES[:3])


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
    assert "stand well apart in feature space, but only 40% of the rows were scored" in page
    assert "Rows scored<b>8</b><small>of 20" in page
    assert "Only the first" not in page
    assert "12 rows more" in figure_texts(page)[0]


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
    page = ce.report(df, label_col="label", weight_col="_label")
    assert "Only the first 8 are shown: per_class lists more" in page
    assert "Only the first 5 are shown: merge_candidates lists more" in page
    assert "<td>mine</td>" in page
