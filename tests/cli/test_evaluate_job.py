import json
import subprocess
import sys

import pytest

from tests.support.jobs import fails, metric_values, run
from tests.support.oracles import assert_scores, blobs, feature_metrics, label_metrics, points_table

POINTS, CLUSTERS = blobs(0, 60, width=2)
LABELS = POINTS[:, 0].round().astype(int) + 100
EXPECTED = label_metrics(CLUSTERS, LABELS) | feature_metrics(POINTS, CLUSTERS)


@pytest.fixture(scope="module")
def rows(spark):
    return points_table(spark, POINTS, CLUSTERS, label=LABELS, x=POINTS[:, 0], y=POINTS[:, 1])


@pytest.fixture(scope="module")
def source(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "points"
    rows.write.parquet(str(path))
    return path


@pytest.mark.parametrize("kind", ["orc", "json", "csv"])
@pytest.mark.slow
def test_formats(spark, rows, tmp_path, kind):
    rows.drop("features").write.option("header", True).save(str(tmp_path / "in"), kind)
    run("evaluate", input=tmp_path / "in", label_col="label", feature_cols="x,y", output=tmp_path)
    assert_scores(metric_values(spark, tmp_path), EXPECTED)


@pytest.mark.runtime
def test_tables_and_log(spark, source, tmp_path, capsys):
    run("evaluate", input=source, label_col="label", run_id="007", output=tmp_path)
    metrics = spark.read.parquet(str(tmp_path / "metrics"))
    assert metrics.schema.simpleString() == (
        "struct<run_id:string,created_at:timestamp,dataset:string,clustering:string,"
        "baseline:string,parameter:double,slice_col:string,slice:string,metric:string,value:double,"
        "ci_low:double,ci_high:double,method:string,note:string,run_key:string>"
    )
    row = metrics.first()
    assert (row.run_id, row.dataset, row.clustering) == ("007", "points", "prediction")
    (record,) = spark.read.parquet(str(tmp_path / "runs")).collect()
    assert (record.run_id, record.status, record.format_version) == ("007", "succeeded", 3)
    assert json.loads(record.options)["label_col"] == "label"
    printed = capsys.readouterr()
    assert "bcubed_f1" in printed.out
    assert "Scoring took" in printed.err


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("label_column: label", "Unknown key 'label_column'"),
        ("tolerance: tight", "Key 'tolerance'"),
        ("distance: [cosine, euclidean]", "Key 'distance'"),
        ("seed: {a: 1}", "Key 'seed'"),
        ("seed: 1\nseed: 2", "'seed' is there twice"),
        ("- a", "key: value"),
        ("a: [", "Cannot read the config"),
    ],
)
def test_config_mistakes_name_the_key(tmp_path, capsys, config, message):
    (tmp_path / "c.yaml").write_text(config)
    assert message in fails(capsys, "evaluate", config=tmp_path / "c.yaml")


@pytest.mark.runtime
def test_mistakes_end_in_one_message(spark, source, tmp_path, capsys):
    good = {"input": source, "label_col": "label", "output": tmp_path}
    (tmp_path / "file").touch()
    for change, message in [
        ({"label_col": "lable"}, "lable"),
        ({"input": tmp_path / "nowhere"}, "nowhere"),
        ({"output": tmp_path / "file"}, "Cannot write to --output"),
        ({"noise_label": 0, "unclustered": "error"}, "unclustered"),
        ({"nonsense": 1}, "--nonsense"),
    ]:
        assert message in fails(capsys, "evaluate", **good | change)


def test_options_are_checked_before_spark_starts():
    command = [sys.executable, "jobs/evaluate.py", "--input=a", "--output=b", "--beta=0"]
    done = subprocess.run(command, capture_output=True, text=True, env={"PYTHONPATH": "."})
    assert done.returncode == 2
    assert done.stderr.startswith("error: --beta must be")
