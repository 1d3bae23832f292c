"""What the docs claim, held true."""

import re
from pathlib import Path

import pytest

from spark_clustereval.definitions import METRICS
from spark_clustereval.runs.store.tables import SCHEMAS, columns_of
from spark_clustereval.version import __version__
from tests.support.cases import CRITERIA
from tests.support.oracles import points_table


def page(name):
    return Path("docs/reference", name).read_text("utf-8")


def code_under(text, heading, language="python"):
    return re.search(rf"{heading}\n.*?```{language}\n(.*?)```", text, re.DOTALL)[1]


def test_the_table_of_criteria(criteria_scores):
    rows = re.findall(r"^\| `(\w+)` \|((?: (?:yes|no) \|){4})$", page("choosing-a-metric.md"), re.M)
    assert len(rows) >= 10
    for metric, claims in rows:
        sign = 1 if METRICS[metric].larger_is_better else -1
        gains = [
            sign * (criteria_scores[c][1][metric] - criteria_scores[c][0][metric]) for c in CRITERIA
        ]
        assert re.findall(r"\w+", claims) == ["yes" if g > 1e-12 else "no" for g in gains], metric


def test_every_metric_and_stored_column_is_documented():
    assert [name for name in METRICS if f"`{name}`" not in page("metrics.md")] == []
    for table in SCHEMAS:
        (line,) = re.findall(rf"^\| `{table}` \|.*", page("tables.md"), re.M)
        listed = re.findall(r"`(\w+)` (?:[a-z]+)", line)
        # The page describes the many doubles of `per_group` in words.
        columns = [
            n for n, kind in columns_of(table).items() if (table, kind) != ("per_group", "double")
        ]
        assert listed == columns


def test_the_changelog_begins_with_this_version():
    assert re.search(r"^## (.*)", Path("CHANGELOG.md").read_text("utf-8"), re.M)[1] == __version__


@pytest.mark.slow
def test_the_readme_example(spark):
    names = {"spark": spark}
    exec(code_under(Path("README.md").read_text("utf-8"), "## In Python"), names)
    assert names["scores"]["bcubed_recall"] == pytest.approx(11 / 15)


@pytest.mark.slow
def test_logging_to_mlflow(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    mlflow = pytest.importorskip("mlflow")
    df = points_table(spark, [1, 2, 3, 4], [0, 0, 1, 1], label=[0, 0, 0, 1])
    exec(code_under(page("notebooks.md"), "## MLflow"), {"df": df})
    run = mlflow.last_active_run()
    assert run.data.metrics["silhouette"] == pytest.approx(7 / 15)
    assert [file.path for file in mlflow.MlflowClient().list_artifacts(run.info.run_id)] == [
        "silhouette.png"
    ]


def test_the_trend_query(spark):
    fixture = Path("tests/fixtures/format-1").resolve()
    query = code_under(page("tables.md"), "# Result tables", "sql").replace("digits", "rows")
    for table in ("metrics", "runs"):
        query = query.replace(f" {table} ", f" parquet.`{fixture / table}` ")
    assert [(row.run_id, row.status) for row in spark.sql(query).collect()] == [
        ("evaluate", "succeeded")
    ]
