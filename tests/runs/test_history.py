"""Slow decay: the reference run, the command `history`, `read_runs` and the report's trend."""

import pytest

import spark_clustereval as ce
from tests.support.jobs import fails, run


@pytest.fixture(scope="module")
def nights(spark, tmp_path_factory):
    """Purity falls by 0.009 a night."""
    folder = tmp_path_factory.mktemp("nights")
    rows = spark.range(1000).selectExpr("id", "0 AS prediction")
    options = {"label_col": "label", "dataset": "d", "output": folder / "out"}
    options["gates"] = "purity drop <= 0.01"
    for night in range(3):
        path = str(folder / f"night{night}")
        rows.selectExpr("*", f"id < {9 * night} AS label").write.parquet(path)
        run("evaluate", input=path, run_id=f"n{night}", new_baseline=night == 0, **options)
    return options | {"input": path}


@pytest.mark.slow
def test_a_reference_run_catches_what_the_last_run_lets_pass(spark, nights, tmp_path, capsys):
    report = tmp_path / "report.html"
    message = fails(capsys, "evaluate", 3, reference_run="n0", run_id="x", report=report, **nights)
    assert "fails for prediction: 0.018 (from 1 in run 'n0' to 0.982)" in message
    assert "precision of &#8220;prediction&#8221; went from 1 in run" in report.read_text()
    assert "over 4 runs" in report.read_text()

    run("history", output=nights["output"], dataset="d")
    lines = [" ".join(line.split()[2:]) for line in capsys.readouterr().out.splitlines()[3:]]
    assert lines == [
        "n0 succeeded 1 purity drop <= 0.01 is not judged",
        "n1 succeeded 0.991 -0.009 purity drop <= 0.01 passes",
        "n2 succeeded 0.982 -0.009 purity drop <= 0.01 passes",
        "x failed_gates 0.982 +0 purity drop <= 0.01 FAILS",
    ]


@pytest.mark.slow
def test_a_reference_that_cannot_serve(nights, capsys):
    options = nights | {"run_id": "x"}
    assert "The latest are" in fails(capsys, "evaluate", reference_run="n9", **options)
    message = fails(capsys, "evaluate", 3, reference_run="n0", **options | {"label_col": "id"})
    assert "the reference run 'n0' measured something else: --label-col" in message


def test_only_finished_runs_are_read(spark, nights, tmp_path, capsys):
    unfinished = spark.sql("SELECT 'n9' AS run_id, 'purity' AS metric")
    unfinished.write.parquet(str(nights["output"] / "metrics" / f"run_key=r{'0' * 32}"))
    found = ce.read_runs(spark, output=nights["output"]).where("metric = 'purity' AND run_id < 'x'")
    assert sorted(found.select("run_id", "status", "trial", "value").collect()) == [
        (f"n{night}", "succeeded", False, pytest.approx(1 - 0.009 * night)) for night in range(3)
    ]
    with pytest.raises(ce.InputError, match="holds no finished run"):
        ce.read_runs(spark, output=tmp_path)
    assert "holds no tables" in fails(capsys, "repair", output=tmp_path)
    assert "one of 'd'" in fails(capsys, "history", output=nights["output"], dataset="e")
    assert "They have: " in fails(capsys, "history", output=nights["output"], metric="sse")
