"""The stored run that a gate compares with, and what finding it costs."""

import uuid

from spark_clustereval.runs.history import run_index
from tests.support.jobs import fails, run
from tests.support.oracles import partitions
from tests.support.places import Place
from tests.support.writing import write


def test_a_drop_is_measured_from_the_last_run_that_passed(spark, place, capsys):
    options = place.options | place.source("rows", partitions(spark, "ab cd", "abc d"))
    options["gates"] = "purity drop <= 0.1"
    run("evaluate", run_id="good", new_baseline=True, input_where="id != 'c'", **options)
    for run_id in ("bad", "still bad"):
        message = fails(capsys, "evaluate", code=3, run_id=run_id, **options)
        assert "purity drop <= 0.1 fails for prediction: 0.25" in message
    verdicts = place.read("gates").join(place.read("runs"), "run_id")
    assert sorted(verdicts.select("run_id", "passed", "status", "previous_run_id").collect()) == [
        ("bad", False, "failed_gates", "good"),
        ("good", None, "succeeded", None),
        ("still bad", False, "failed_gates", "good"),
    ]


def test_a_gated_run_of_computed_scores_takes_few_jobs(spark, tmp_path, of_rows, monkeypatch):
    place = Place(spark, "local", tmp_path)
    monkeypatch.setattr(run_index, "MAX_UNINDEXED", 3)
    for run_id in "wxyz":
        write(place, of_rows[4], run_id=run_id, gates="purity >= 0")
    monkeypatch.undo()
    assert not place.read("run_index").isEmpty()

    def jobs(call):
        group = uuid.uuid4().hex
        spark.sparkContext.setJobGroup(group, "")
        call()
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))

    def of_run(run_id, tables=None):
        gates = ["purity >= 0.5", "purity drop <= 0.1"]
        return jobs(lambda: write(place, of_rows[4], run_id=run_id, tables=tables, gates=gates))

    without_id, with_id, rerun = of_run(None), of_run("a"), of_run("a")
    assert 0 < max(without_id, with_id, rerun) <= 10
    of_table = jobs(lambda: of_rows[4].per_class().write.parquet(str(tmp_path / "alone")))
    assert of_run("b", "per_class") <= with_id + of_table
