"""Gates over several runs of a job, as the log and the exit code show them."""

import os
from datetime import datetime, timezone

import pytest

import spark_clustereval as ce
from tests.support.jobs import fails, metric_values, run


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
    assert "--input-where differs" in log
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


@pytest.mark.slow
def test_a_changed_option_fails_until_a_new_baseline_is_accepted(spark, options, capsys):
    options |= {"metrics": "purity", "gates": "purity drop <= 0.01, purity >= 0.4"}
    run("evaluate", run_id="by class", label_col="label", new_baseline=True, **options)
    assert "is not judged for prediction: this run is a new baseline" in capsys.readouterr().err
    options["label_col"] = "day"
    assert (
        "purity drop <= 0.01 fails for prediction: no earlier run is comparable. The last good "
        "one, 'by class', measured something else: --label-col was 'label' and is now 'day'"
    ) in fails(capsys, "evaluate", 3, run_id="b", **options)
    # A new baseline must still meet its floors.
    fails(
        capsys, "evaluate", 3, run_id="c", new_baseline=True, **options | {"gates": "purity >= 1"}
    )
    run("evaluate", run_id="d", new_baseline=True, **options)
    run("evaluate", run_id="e", **options)
    assert "in run 'd'" in capsys.readouterr().err
    run("history", output=options["output"])
    changes = [line.split()[3:6] for line in capsys.readouterr().out.splitlines()[4:]]
    assert [row[2] == "+0" for row in changes] == [False, False, False, True]


@pytest.mark.slow
def test_a_fixed_run_id_cannot_replace_its_only_baseline(spark, options, capsys):
    options |= {"label_col": "label", "gates": "purity drop <= 0.01", "run_id": "nightly"}
    run("evaluate", input_where="day = 1", new_baseline=True, **options)
    options["input_where"] = "day = 2"
    for change in ({}, {"label_col": "day"}):
        assert "would replace the only run" in fails(capsys, "evaluate", **options | change)
    assert metric_values(spark, options["output"])["purity"] == 1
    assert "from 1 in run 'nightly'" in fails(capsys, "evaluate", 3, **options | {"run_id": "own"})
    run("evaluate", new_baseline=True, **options)
    assert metric_values(spark, options["output"], "run_id = 'nightly'")["purity"] == 0.5


@pytest.mark.slow
def test_files_of_one_name_in_two_folders_are_two_datasets(spark, options, tmp_path, capsys):
    rows = spark.read.parquet(str(options["input"]))
    for day in (1, 2):
        rows.where(f"day = {day}").write.parquet(str(tmp_path / f"day{day}" / "data"))
    first, second = ({"input": tmp_path / f"day{day}" / "data"} for day in (1, 2))
    options |= {"label_col": "label", "metrics": "purity", "gates": "purity drop <= 0.01"}
    run("evaluate", run_id="a", new_baseline=True, **options | first)
    assert "To continue its history, give --dataset data." in fails(
        capsys, "evaluate", 3, run_id="b", **options | second
    )
    assert "give --dataset data." in fails(capsys, "evaluate", run_id="a", **options | second)
    run("evaluate", run_id="c", new_baseline=True, **options | second)
    run("evaluate", run_id="d", **options | {"input": f"file:{os.path.abspath(first['input'])}/"})
    assert "from 1 in run 'a'" in capsys.readouterr().err
    run("evaluate", run_id="e", **options | {"input": os.path.relpath(second["input"])})
    assert "from 0.5 in run 'c'" in capsys.readouterr().err
    assert "from 1 in run 'd'" in fails(capsys, "evaluate", 3, dataset="data", **options | second)
    names = spark.read.parquet(f"{options['output']}/runs").where("length(run_id) = 1")
    assert dict(names.select("run_id", "dataset").collect()) == {
        **dict.fromkeys("ad", "data"),
        **dict.fromkeys("bce", str(second["input"])),
    }


@pytest.mark.slow
def test_a_backfill_is_judged_in_its_own_time(spark, options, capsys):
    options |= {"label_col": "label", "metrics": "purity", "gates": "purity drop <= 0.01"}
    good, poor = ({"input_where": f"day = {day}"} for day in (1, 2))
    run("evaluate", run_id="march", as_of="2020-03-01", new_baseline=True, **options | poor)
    run("evaluate", run_id="today", **options | good)
    for time in ({"as_of": "2020-04-01T02:00+02:00"}, {}):
        run("evaluate", run_id="april", **options | poor | time)
        assert "from 0.5 in run 'march'" in capsys.readouterr().err
    assert "in run 'today'" in fails(capsys, "evaluate", 3, run_id="tomorrow", **options | poor)
    stored = ce.read_runs(spark, output=options["output"]).where("metric = 'purity'")
    times = stored.orderBy("as_of").selectExpr("run_id", "unix_seconds(as_of)").collect()
    assert [run_id for run_id, _ in times] == ["march", "april", "today", "tomorrow"]
    assert times[1][1] == datetime(2020, 4, 1, tzinfo=timezone.utc).timestamp()


@pytest.mark.slow
def test_the_report_of_a_failed_run_begins_with_the_verdicts(spark, options, tmp_path, capsys):
    options |= {"label_col": "label", "report": tmp_path / "report.html", "store_report": True}
    run("evaluate", input_where="day = 1", gates="purity >= 0.9", **options)
    assert "This run passed its quality gates" in options["report"].read_text()
    fails(capsys, "evaluate", 3, run_id="bad", gates="purity >= 0.9, rand >= 0", **options)
    page = options["report"].read_text()
    assert "<title>Failed its gates." in page
    top = page[page.index("<h1>") : page.index("<nav")]
    assert "This run failed its quality gates" in top
    assert top.index("0.75, which is 0.15 below the floor") < top.index("1 gate passed")
    assert "Run &#8220;bad&#8221;: 0.625, failed its gates" in page
    stored = spark.read.parquet(f"{options['output']}/report").where("run_id = 'bad'")
    assert stored.first().html == page


@pytest.mark.slow
def test_a_rerun_neither_revokes_a_new_baseline_nor_blocks_a_remedy(spark, tmp_path, capsys):
    for night in ("monday", "tuesday"):
        (tmp_path / night).mkdir()
        (tmp_path / night / "rows.csv").write_text("prediction,label\n0,a\n0,a\n1,b\n")
    options = {"label_col": "label", "output": tmp_path / "out", "gates": "purity drop <= 0"}
    options["input"] = tmp_path / "monday" / "rows.csv"
    for run_id in ("first", "accepted"):
        run("evaluate", run_id=run_id, new_baseline=True, **options)
    assert "--new-baseline" in fails(capsys, "evaluate", run_id="accepted", **options)
    options |= {"input": tmp_path / "tuesday" / "rows.csv", "run_id": "moved"}
    assert "give --dataset rows.csv" in fails(capsys, "evaluate", code=3, **options)
    run("evaluate", dataset="rows.csv", **options)
