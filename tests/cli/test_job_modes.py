"""Breakdowns, separate truth, sets, samples and comparisons, through the command line."""

import json

import pandas as pd
import pytest

from spark_clustereval.definitions import STORED_BREAKDOWNS as TABLES
from tests.support.jobs import fails, metric_values, run
from tests.support.oracles import assert_scores, label_metrics, noisy_labels, overlapping_metrics

CLUSTERS, LABELS = noisy_labels(0)
OLD = noisy_labels(1)[0]
ROWS = pd.DataFrame({"id": range(60), "prediction": CLUSTERS, "old": OLD, "label": LABELS})


@pytest.fixture
def files(spark, tmp_path):
    ROWS.drop(columns="label").assign(month=ROWS.id % 2).to_parquet(tmp_path / "rows.parquet")
    ROWS[["label", "id"]].to_csv(tmp_path / "truth.csv", sep=";", index=False)
    paths = {"input": tmp_path / "rows.parquet", "truth": tmp_path / "truth.csv"}
    return paths | {"id_col": "id", "label_col": "label", "output": tmp_path}


def test_two_clusterings_with_slices(spark, files, tmp_path):
    run("evaluate", cluster_col="prediction,old", slice_col="month", **files)
    for name in ("prediction", "old"):
        whole = metric_values(spark, tmp_path, f"clustering = '{name}' AND slice_col IS NULL")
        assert_scores(whole, label_metrics(ROWS[name], LABELS) | {"n_only_in_truth": 0})
    halves = [metric_values(spark, tmp_path, f"clustering = 'old' AND slice = '{m}'") for m in "01"]
    assert sum(half["bcubed_recall"] for half in halves) / 2 == pytest.approx(
        whole["bcubed_recall"]
    )


@pytest.mark.slow
def test_every_breakdown_is_stored_whole(spark, tmp_path):
    # The last rows lie far off in two lumps, so that their cluster is a candidate to split.
    lumps = pd.DataFrame({"id": range(60, 100), "prediction": 99, "label": 0})
    lumps["x"] = 500 + 100 * (lumps.id % 2) + lumps.id / 10
    rows = pd.concat([ROWS.assign(x=ROWS.id), lumps]).drop(columns="old")
    rows.assign(shop=rows.prediction.astype(str)).to_parquet(tmp_path / "rows.parquet")
    options = {"label_col": "label", "features_col": "x", "min_purity": 0.5, "output": tmp_path}
    options |= {"show_cols": "id", "cols": "shop,x", "text_col": "shop"}
    run("evaluate", input=tmp_path / "rows.parquet", tables=",".join(TABLES), **options)
    stored = {name: pd.read_parquet(tmp_path / name) for name in TABLES}
    may_be_null = {"id", "group_id", "weight", "ci_low", "ci_high", "note"}
    for name, frame in stored.items():
        assert len(frame), name
        assert set(frame.columns[frame.isna().all()]) <= may_be_null, name
    assert sorted(json.loads(row)["id"] for row in stored["per_item"].row) == list(range(100))
    assert not any(len(pd.read_parquet(file)) for file in tmp_path.glob("_*/*/*.parquet"))
    recall = metric_values(spark, tmp_path)["bcubed_recall"]
    assert stored["per_class"].lost_recall.sum() == pytest.approx(1 - recall)


def test_sets_from_one_row_a_membership(spark, files, tmp_path):
    long = pd.concat([ROWS[["id", "prediction"]], ROWS[["id"]].assign(prediction=OLD)])
    long.to_parquet(files["input"], index=False)
    run("evaluate", overlapping=True, **files)
    expected = overlapping_metrics(zip(CLUSTERS, OLD, strict=True), LABELS[:, None])
    assert_scores(metric_values(spark, tmp_path), expected)


def test_memberships(spark, files, tmp_path):
    one_hot = [[float(c == k) for k in range(9)] for c in CLUSTERS]
    ROWS[["id"]].assign(p=one_hot).to_parquet(files["input"])
    run("evaluate", membership_col="p", **files)
    expected = label_metrics(CLUSTERS, LABELS)["bcubed_f1"]
    assert metric_values(spark, tmp_path)["bcubed_f1"] == pytest.approx(expected)


def test_sampled_truth(spark, files, tmp_path):
    run("evaluate", design="uniform", truth_where="label < 4", **files)
    row = pd.read_parquet(tmp_path / "metrics").set_index("metric").loc["bcubed_recall"]
    assert row.value == pytest.approx(
        label_metrics(CLUSTERS[LABELS < 4], LABELS[LABELS < 4])["bcubed_recall"]
    )
    assert (row.ci_low < row.value < row.ci_high, row.method) == (True, "estimated, uniform")


@pytest.mark.slow
def test_compare_with_an_earlier_table(spark, files, tmp_path):
    earlier = pd.DataFrame({"id": range(63), "prediction": [*OLD, 0, 0, 0]})
    earlier.to_csv(tmp_path / "earlier.csv", index=False)
    run("compare", baseline=tmp_path / "earlier.csv", limit=3, **files)
    change = label_metrics(CLUSTERS, LABELS)["purity"] - label_metrics(OLD, LABELS)["purity"]
    merge_rate = 1 - label_metrics(CLUSTERS, OLD)["bcubed_precision"]
    expected = {"n_removed": 3, "n_added": 0, "purity_change": change, "merge_rate": merge_rate}
    assert_scores(metric_values(spark, tmp_path), expected)
    assert [len(pd.read_parquet(tmp_path / name)) for name in ("splits", "merges")] == [3, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "uniform", "weight_col": "w"}, "--weight-col does not go with --design"),
        ({"threshold": 0.5}, "--threshold needs --membership-col"),
        ({"tables": "per_klass"}, "per_class"),
        ({"truth": "t.csv"}, "--truth needs --id-col"),
    ],
)
def test_options_that_do_not_go_together(capsys, options, message):
    assert message in fails(capsys, "evaluate", input="a", output="b", label_col="l", **options)


def test_text_that_would_be_misread(spark, tmp_path, capsys):
    (tmp_path / "rows.csv").write_text('prediction,label\n-1.0,a\n1.0,"[1, 2]"\n')
    options = {"input": tmp_path / "rows.csv", "label_col": "label", "output": tmp_path}
    options["noise_label"] = -1
    assert "no cluster to 1 row" in fails(capsys, "evaluate", unclustered="error", **options)
    assert "would count as one id" in fails(capsys, "evaluate", overlapping=True, **options)
