"""A job reads only the runs that it needs, and the index never changes an answer."""

import shutil
from pathlib import Path

import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.runs.history import run_index
from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.store.keys import new_key, prefix_of
from spark_clustereval.spark import folders
from tests.support.jobs import run
from tests.support.oracles import partitions

DROP = ["purity drop <= 0.1"]


@pytest.fixture(autouse=True)
def early_index(monkeypatch):
    monkeypatch.setattr(run_index, "MAX_UNINDEXED", 2)


@pytest.fixture(scope="module")
def results(spark):
    found = {"good": "ab cd", "bad": "abcd"}
    return {
        n: ce.Evaluation(partitions(spark, "ab cd", c), label_col="label") for n, c in found.items()
    }


@pytest.fixture(scope="module")
def five_runs(spark, results, tmp_path_factory):
    """The index has all but the last."""
    output = tmp_path_factory.mktemp("five")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run_index, "MAX_UNINDEXED", 2)
        for run_id in ("x1", "d1", "x2", "d2", "x3"):
            ce.write_run(spark, results["good"], output=output, dataset=run_id[0], run_id=run_id)
    return output


@pytest.fixture
def output(five_runs, tmp_path):
    return Path(shutil.copytree(five_runs, tmp_path / "out"))


def folder_of(output, table, run_id):
    (folder,) = (output / table).glob(f"run_key={prefix_of(run_id)}*")
    return folder


def baseline(spark, results, **options):
    written = ce.write_run(spark, results["good"], dataset="d", gates=DROP, trial=True, **options)
    return written.verdicts[0].previous_run_id


def test_no_file_of_an_unneeded_run_or_table_is_opened(spark, results, output, capsys):
    unneeded = [folder_of(output, "metrics", run_id) for run_id in ("x1", "x2", "x3")]
    unneeded += [folder_of(output, "runs", run_id) for run_id in ("x1", "d1", "x2", "d2")]
    for file in (file for folder in unneeded for file in folder.glob("*.parquet")):
        file.write_bytes(b"unreadable")
    run("history", output=output, dataset="d")
    assert {"d1", "d2"} <= set(capsys.readouterr().out.split())
    unasked = output / "per_class" / f"run_key={new_key('now')}"
    unasked.mkdir(parents=True)
    (unasked / "part.parquet").write_bytes(b"unreadable")
    assert baseline(spark, results, output=output, report=True, run_id="now") == "d2"


@pytest.mark.parametrize("fate", ["removed", "damaged"])
def test_an_index_that_is_lost_changes_no_answer(spark, results, output, fate):
    (file,) = (output / "run_index").glob("*/*.parquet")
    file.unlink() if fate == "removed" else file.write_bytes(b"unreadable")
    assert baseline(spark, results, output=output) == "d2"
    assert spark.read.parquet(str(output / "run_index")).count() == 5


def test_a_run_that_is_deleted_by_hand_leaves_the_index(spark, results, output):
    shutil.rmtree(folder_of(output, "runs", "d2"))
    assert baseline(spark, results, output=output) == "d1"
    assert spark.read.parquet(str(output / "run_index")).where("run_id = 'd2'").isEmpty()


def test_a_baseline_is_found_far_back(spark, results, output):
    other = partitions(spark, "ab", "ab").withColumnRenamed("prediction", "other")
    ev = ce.Evaluation(other, cluster_col="other", label_col="label")
    for _ in range(2):
        ce.write_run(spark, ev, output=output, dataset="d")
    assert baseline(spark, results, output=output) == "d2"


@pytest.mark.runtime
def test_a_run_that_is_replaced_is_read_again(spark, results, place):
    names = {key.removeprefix("output_"): value for key, value in place.output.items()}
    names["output_format"] = place.format
    for run_id in (None, "b", None):
        ce.write_run(spark, results["good"], dataset="d", run_id=run_id, **names)
    assert place.read("run_index").where("run_id = 'b'").first().status == "succeeded"
    with pytest.raises(ce.GatesFailed):
        ce.write_run(spark, results["bad"], dataset="d", run_id="b", gates=["purity >= 1"], **names)
    records = RunIndex(place.destination(), F.lit(True)).runs()
    assert [(each.id == "b", each.passed) for each in records] == [
        (False, True),
        (True, False),
        (False, True),
    ]
    assert all(each.settings["counts"]["n_classes"] == 2 for each in records)


def test_no_listing_starts_a_task_for_each_run(spark, results, output, monkeypatch):
    """Spark's own listing would, and it quietly takes over wherever Hadoop's fails."""
    listed, listing_of = [], folders.listing_of
    monkeypatch.setattr(folders, "listing_of", lambda s, *p: listed.extend(p) or listing_of(s, *p))
    assert baseline(spark, results, output=output, run_id="d3") == "d2"
    assert [path for path in listed if "_clustereval_run_" not in path] == []
