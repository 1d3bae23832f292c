"""Where an option leaves rows out, the result says so where a reader looks."""

import html

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from tests.support.jobs import metric_values, run
from tests.support.oracles import assert_scores, blobs, labelled, points_table

SCORERS = {
    "bcubed": lambda df, **kw: ce.bcubed(df, **kw).note("bcubed_f1"),
    "overlapping": lambda df, **kw: ce.overlapping_bcubed(df, **kw).note("bcubed_f1"),
    "sample": lambda df, **kw: ce.estimate_from_sample(df, design="uniform", **kw).note(
        "bcubed_f1"
    ),
    "silhouette": lambda df, **kw: ce.silhouette(df, **kw).note("silhouette"),
    "sql": lambda df, **kw: ce.silhouette(df, engine="sql", **kw).note("silhouette"),
    "sizes": lambda df, **kw: ce.evaluate(df, **kw).note("largest_cluster_size"),
    "compare": lambda df, **kw: ce.compare(df, baseline_col="label", **kw).scores.note(
        "split_rate"
    ),
}


@pytest.mark.parametrize("scorer", SCORERS)
def test_the_share_of_dropped_noise_is_given(spark, scorer):
    df = points_table(spark, range(8), [0, 0, 1, 1, -1, -2, -2, -3], label=list("aabbabab"))
    assert "50% of the rows (4 of 8)" in SCORERS[scorer](df, unclustered="drop")


def test_a_comparison_on_few_labelled_rows_says_what_it_hides(spark, tmp_path, capsys):
    rows = pd.DataFrame({"old": np.arange(20) // 2, "prediction": np.arange(20) // 10})
    rows.assign(label=["a", "a", *[None] * 18]).to_parquet(tmp_path / "in.parquet")
    paths = {"input": tmp_path / "in.parquet", "output": tmp_path, "report": tmp_path / "r.html"}
    run("compare", baseline_col="old", label_col="label", unlabelled="drop", **paths)
    notes = pd.read_parquet(tmp_path / "metrics").set_index("metric").note
    for text in (notes["bcubed_f1_change"], capsys.readouterr().out, paths["report"].read_text()):
        assert "90% of the rows (18 of 20)" in text
        assert "hides wrong merges" in text
    assert notes["split_rate"] is None


def test_a_comparison_that_drops_noise_leads_with_those_rows(spark):
    old = np.arange(100) // 5
    df = labelled(spark, np.where(np.arange(100) < 10, old, -1), old)
    options = {"baseline_col": "label"}
    change = ce.compare(df, unclustered="drop", **options)
    assert_scores(change.scores, {"split_rate": 0, "n_unchanged": 2, "n_removed": 90})
    assert "(90 of 100) were left out" in repr(change).splitlines()[0]
    assert "90 lost their cluster" in change.scores.note("split_rate")
    page = html.unescape(ce.report(change))
    assert "(90 of 100) were left out" in page.partition("</nav>")[2].split("<li>")[1]
    assert "Rows compared<b>10</b><small>of 100" in page
    assert "Clusters<b>2</b><small>of the rows compared" in page
    assert "Rows<b>" not in page
    with pytest.raises(ce.InputError, match="no cluster to 90 rows"):
        ce.compare(df, unclustered="error", **options)
    lost = ce.compare(df, unclustered="no_credit", **options).scores
    assert_scores(lost, {"split_rate": 0.9, "merge_rate": 0, "n_clusters": 2})


def test_a_cut_table_says_so_in_the_log_and_the_report(spark, tmp_path, capsys):
    rows = pd.DataFrame({"old": range(24), "prediction": np.arange(24) // 2})
    rows.to_parquet(tmp_path / "in.parquet")
    paths = {"input": tmp_path / "in.parquet", "output": tmp_path, "limit": 5}
    run("compare", baseline_col="old", report=tmp_path / "r.html", **paths)
    log, page = capsys.readouterr().err, (tmp_path / "r.html").read_text()
    assert all("merges holds only the 5 largest of 12" in text for text in (log, page))
    assert "Shows 10 of 12 rows." in page
    assert "splits holds only" not in log
    assert metric_values(spark, tmp_path)["n_merged_clusters"] == 12
    run("evaluate", cluster_col="old", label_col="prediction", tables="merge_candidates", **paths)
    assert "merge_candidates stops at the 5 best" in capsys.readouterr().err


def changing(df, flag):
    """Its clusters are others on every scan, once the file `flag` exists."""

    def redraw(batches):
        import numpy as np

        for batch in batches:
            drawn = np.random.default_rng().integers(0, 10**6, len(batch))
            yield batch.assign(prediction=drawn) if flag.exists() else batch

    return df.mapInPandas(redraw, df.schema)


@pytest.mark.parametrize("table", [ce.per_item, ce.silhouette_samples])
def test_rows_that_change_between_scans_get_an_error_and_no_nulls(spark, tmp_path, table):
    points, clusters = blobs(0, 40)
    df = changing(points_table(spark, points, clusters, label=clusters), tmp_path / "flag")
    lazy = table(df)
    (tmp_path / "flag").touch()
    with pytest.raises(ce.InputError, match="changed between two passes"):
        table(df)
    nulls = lazy.where(F.isnull(lazy.columns[-2]))
    with pytest.raises(Exception, match="changed between two passes"):
        nulls.collect()
