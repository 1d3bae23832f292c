import shutil
from pathlib import Path

from spark_clustereval.app import migrations, tables
from spark_clustereval.app.destinations import ParquetFolder


def test_older_runs_go_through_each_later_step_in_order(spark, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1" / "runs", tmp_path / "runs")
    destination, steps = ParquetFolder(spark, str(tmp_path), "parquet"), []
    assert set(migrations.STEPS) == set(range(1, tables.FORMAT_VERSION))
    monkeypatch.setattr(migrations, "STEPS", {n: lambda _, n=n: steps.append(n) for n in range(4)})
    monkeypatch.setattr(tables, "FORMAT_VERSION", 3)
    migrations.migrate(destination, "the output")
    assert steps == [1, 2]
