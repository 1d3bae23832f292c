"""Gates over several runs of a job, as the log and the exit code show them."""

import pytest

from tests.support.jobs import fails, run


@pytest.fixture
def options(spark, tmp_path):
    """Two classes far apart. The clusters of day 1 follow them, and those of day 2 ignore them."""
    rows = spark.range(0, 120, 1, 1).selectExpr(
        "1 + id DIV 60 AS day",
        "id % 2 AS label",
        "CAST(id % 2 * 100 + id % 7 AS double) AS x",
        "IF(id < 60, id % 2, id DIV 2 % 2) AS prediction",
    )
    rows.write.parquet(str(tmp_path / "rows"))
    return {"input": tmp_path / "rows", "output": tmp_path / "out"}


def test_a_drop_is_caught_when_an_exact_silhouette_becomes_a_sampled_one(spark, options, capsys):
    options |= {"feature_cols": "x", "metrics": "silhouette"}
    run("evaluate", run_id="exact", input_where="day = 1", **options)
    options |= {"method": "sampled", "max_sample_size": 20, "gates": "silhouette drop <= 0.01"}
    log = fails(capsys, "evaluate", code=3, input_where="day = 2", **options)
    assert "in run 'exact'" in log
    assert "--input-where was 'day = 1' and is now 'day = 2'" in log
    stored = spark.read.parquet(f"{options['output']}/metrics").where("metric = 'silhouette'")
    assert {row.method for row in stored.collect()} == {"exact, euclidean", "sampled, euclidean"}


def test_a_trial_is_never_a_baseline_and_passing_gates_are_logged(options, capsys):
    options |= {"label_col": "label", "metrics": "purity"}
    run("evaluate", run_id="full", **options)
    run("evaluate", run_id="trial", input_where="day = 1", trial=True, **options)
    run("evaluate", gates="purity drop <= 0.01, purity >= 0.7", **options)
    log = capsys.readouterr().err
    assert "drop <= 0.01 passes for prediction: 0 (from 0.75 in run 'full' to 0.75)\n" in log
    assert "purity >= 0.7 passes for prediction: 0.75\n" in log
    assert "WARNING" not in log


def test_a_run_with_other_labels_is_no_baseline_and_the_log_warns(options, capsys):
    run("evaluate", run_id="by class", label_col="label", metrics="purity", **options)
    run("evaluate", label_col="day", metrics="purity", gates="purity drop <= 0.01", **options)
    assert (
        "WARNING: purity drop <= 0.01 passes unchecked for prediction: no earlier run is "
        "comparable. The last, 'by class', measured something else: --label-col was 'label' and "
        "is now 'day'"
    ) in capsys.readouterr().err
