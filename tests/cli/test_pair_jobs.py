"""The jobs of entity resolution."""

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from tests.support.graphs import clusters_at, mean_bcubed, random_pairs
from tests.support.jobs import fails, metric_values, run

LABELS, PAIRS = random_pairs(3)
CLUSTERS = clusters_at(40, PAIRS, 0.5)


@pytest.fixture
def options(tmp_path):
    columns = {"id": range(40), "person": LABELS, "prediction": CLUSTERS, "name": "=1+1"}
    rows = pd.DataFrame(
        columns | {"old": clusters_at(40, PAIRS, 0.7), "city": np.arange(40) % 2, "born": 1}
    )
    rows.assign(sampled=rows.person.where(rows.person < 8).astype("Int64")).to_csv(
        tmp_path / "rows.csv", index=False
    )
    return {"input": tmp_path / "rows.csv", "id_col": "id", "output": tmp_path / "out"}


def stored(options, table):
    return pd.read_parquet(options["output"] / table)


@pytest.mark.slow
def test_the_thresholds_job(spark, options, tmp_path, capsys):
    PAIRS.to_parquet(tmp_path / "pairs.parquet")
    options |= {"pairs": tmp_path / "pairs.parquet"}
    nightly = options | {"config": "conf/thresholds.yaml", "output": tmp_path / "nightly"}
    assert "bcubed_f1_adjusted >= 0.5 fails" in fails(capsys, "thresholds", 3, **nightly)
    options |= {"label_col": "person", "weak_links": 0.5, "gates": "best_bcubed_f1 >= 0.8"}
    message = fails(capsys, "thresholds", 3, report=tmp_path / "r.html", **options)
    best = metric_values(spark, options["output"], "parameter IS NULL")
    precision, recall = mean_bcubed(clusters_at(40, PAIRS, best["best_threshold"]), LABELS)
    assert best["best_bcubed_f1"] == pytest.approx(2 / (1 / precision + 1 / recall))
    assert "best_bcubed_f1 >= 0.8 fails" in message
    at_half = metric_values(spark, options["output"], "parameter = 0.5")
    assert at_half["bcubed_precision"] == pytest.approx(mean_bcubed(CLUSTERS, LABELS)[0])
    links = stored(options, "weak_links")
    assert f"{len(links)} links are each all that holds" in (tmp_path / "r.html").read_text()
    assert links.f1_change.notna().all()


@pytest.mark.slow
def test_a_truth_of_pairs_that_leaves_rows_out(spark, options, tmp_path, capsys):
    chain = [f"{i},{i + 1}" for i in range(39) if LABELS[i] == LABELS[i + 1]]
    (tmp_path / "truth.csv").write_text("\n".join(["a,b", *chain]))
    options |= {"truth": tmp_path / "truth.csv", "truth_pairs": "a,b", "run_id": "r"}
    paired = np.bincount(LABELS)[LABELS] > 1
    assert f"leave out {(~paired).sum()} of the 40 rows" in fails(capsys, "evaluate", **options)
    for policy, kept in (("singletons", slice(None)), ("drop", paired)):
        run("evaluate", unlabelled=policy, **options)
        values = metric_values(spark, options["output"])
        assert (values["bcubed_precision"], values["bcubed_recall"]) == pytest.approx(
            mean_bcubed(CLUSTERS[kept], LABELS[kept])
        )


@pytest.mark.slow
def test_a_truth_of_judged_pairs(spark, tmp_path, capsys):
    # As labels, these ids would look like noise, a missing value and two spellings of one.
    (tmp_path / "rows.csv").write_text("id,prediction\n-1,0\nb,0\nNA,1\nc,1\nX,2\ny,2\nx,3\nz,3")
    pairs = ["-1,b,1.0", "NA,c,1.0", "X,y,1.0", "x,z,1.0", "b,NA,0.0"]
    lines = ["a,b,clerical_match_score,judge", *(f"{pair},Ann" for pair in pairs)]
    (tmp_path / "truth.csv").write_text("\n".join(lines))
    options = {"input": tmp_path / "rows.csv", "truth": tmp_path / "truth.csv", "id_col": "id"}
    options |= {"truth_pairs": "a,b", "output": tmp_path / "out", "run_id": "r"}
    for where in ({}, {"truth_where": "judge = 'Ann'"}):
        message = fails(capsys, "evaluate", **options, **where)
        assert "'clerical_match_score'" in message
        assert "--truth-where" in message
    assert "lists 0 pairs" in fails(capsys, "evaluate", truth_where="judge = 'Bo'", **options)
    for where, recall in (("`clerical_match_score` = 1", 1), ("true", 0.75)):
        run("evaluate", truth_where=where, **options)
        assert metric_values(spark, tmp_path / "out")["bcubed_recall"] == recall


@pytest.mark.slow
def test_the_thresholds_job_with_distances_or_no_pairs(spark, options, tmp_path, capsys):
    pairs = PAIRS.assign(distance=10 - (10 * PAIRS.score).round()).drop(columns="score")
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    pairs[:0].to_csv(tmp_path / "none.csv", index=False)
    options |= {"pairs": tmp_path / "pairs.csv", "score_col": "distance", "thresholds": 5}
    assert "--higher-is-closer false" in fails(capsys, "thresholds", **options)
    options |= {"higher_is_closer": "false", "weak_links": 5}
    empty = options | {"pairs": tmp_path / "none.csv"}
    assert "pairs is empty" in fails(capsys, "thresholds", **empty)
    run("thresholds", **options)
    assert metric_values(spark, options["output"])["n_clusters"] == len(set(CLUSTERS))
    assert stored(options, "weak_links").score.between(1, 5).all()


@pytest.mark.slow
def test_a_review_from_the_sheet_to_the_gate(spark, options, tmp_path, capsys):
    sheet = tmp_path / "review.xlsx"
    run("review", config="conf/review.yaml", sheet=sheet, run_id="r", size=2000, **options)
    header, *rows = load_workbook(sheet).active.values
    assert header[2:6] == ("id (A)", "id (B)", "name (A)", "name (B)")
    answers = pd.DataFrame(rows, columns=header).sort_values("id (B)")
    answers["match"] = (
        LABELS[answers["id (A)"].astype(int)] == LABELS[answers["id (B)"].astype(int)]
    )
    answers[1:].to_csv(tmp_path / "back.csv", sep=";", index=False)
    back = {"answers": tmp_path / "back.csv", "gates": "bcubed_precision >= 0.99", "run_id": "r"}
    assert "does not hold the pairs" in fails(capsys, "review", output=tmp_path / "other", **back)
    fails(capsys, "review", 3, output=options["output"], report=tmp_path / "r.html", **back)
    values = metric_values(spark, options["output"])
    assert values["bcubed_precision"] == pytest.approx(mean_bcubed(CLUSTERS, LABELS)[0], abs=0.04)
    assert (values["n_unanswered"], stored(options, "runs").dataset[0]) == (1, "people")
    assert stored(options, "review_pairs").is_match.sum() == answers.match[1:].sum()
    assert "to be a match, and disagrees" in (tmp_path / "r.html").read_text()


def test_a_design_with_tables_and_slices(spark, options):
    (options["output"] / "id_map").mkdir(parents=True)
    (options["output"] / "id_map" / "mine.txt").write_text("A table of the user's own.")
    options |= {"label_col": "sampled", "design": "uniform", "slice_col": "city"}
    run("evaluate", tables="per_class,per_cluster,per_item", **options)
    items = stored(options, "per_item").dropna(subset="bcubed_precision")
    assert len(items) == (LABELS < 8).sum()
    even = metric_values(spark, options["output"], "slice = '0'")
    assert even["bcubed_recall"] == pytest.approx(
        items[items.id.astype(int) % 2 == 0].bcubed_recall.mean()
    )
    assert even["n_rows"] == 20
    clusters = stored(options, "per_cluster").set_index("cluster").sort_index()
    assert list(clusters.precision) == pytest.approx(
        list(items.groupby("cluster").bcubed_precision.mean())
    )
    assert len(stored(options, "per_class")) == len(set(LABELS[LABELS < 8]))


def test_compare_with_a_design_and_the_id_map(spark, options):
    options |= {
        "label_col": "sampled",
        "design": "by_size",
        "draws_col": "born",
        "baseline_col": "old",
    }
    run("compare", tables="id_map,moved_items", **options)
    change = stored(options, "metrics").set_index("metric").loc["bcubed_f1_change"]
    assert change.ci_low < change.value < change.ci_high
    ids = stored(options, "id_map")
    assert (ids.status == "kept").sum() == len(set(CLUSTERS))
    assert len(stored(options, "moved_items")) == 40 - ids.overlap.sum()


def test_a_sweep_of_named_runs_without_features(spark, options, capsys):
    run("sweep", cluster_cols="old,truth=person", label_col="person", **options)
    assert "Recommended: truth, by its bcubed_f1 of 1." in capsys.readouterr().out
    f1 = stored(options, "metrics").query("metric == 'bcubed_f1'")
    assert (sorted(f1.clustering), f1.parameter.count()) == (["old", "truth"], 0)
