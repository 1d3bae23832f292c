import base64
import html
import re

import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from tests.jobs import fails, run
from tests.oracles import labelled, noisy_labels, points_table

NAMES = ["<b>bold</b>", "$x$", "中文", "<script>alert(1)</script>"]


def awkward_report(spark):
    """The first class is split in two, and each class gives one row to a stray cluster.

    One row has neither a cluster nor features.
    """
    labels = np.repeat(np.arange(4), [40, 10, 10, 10])
    clusters = np.where(np.arange(70) < 20, 4, labels)
    clusters[[0, 40, 50, 60]] = 5
    points = np.c_[10 * labels, np.sin(np.arange(70))]
    df = points_table(spark, points, clusters, label=np.array(NAMES)[labels])
    df = df.unionByName(spark.sql("SELECT '$x$' AS label"), allowMissingColumns=True)
    options = {"label_col": "label", "features_col": "features", "unclustered": "drop"}
    return ce.report(df, title="<i>title</i>", **options)


def figure_texts(page):
    return [base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]+)"', page)]


def test_findings_and_text(spark):
    page = awkward_report(spark)
    text = html.unescape(page)
    assert "Merging clusters “0” and “4”, which split the class “<b>bold</b>”" in text
    assert "Item and macro recall disagree" in text
    assert re.search(r"One class causes \d+% of the lost recall: “<b>bold</b>”", text)
    assert "Cluster “5” has a negative silhouette" in text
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
