"""Drivers that run at once, and drivers that die."""

import itertools
import os
import signal
import threading

import pytest
from pyspark.sql import DataFrameWriter

import spark_clustereval as ce
from spark_clustereval.declaring import flag_of
from spark_clustereval.runs.store.destinations import (
    CatalogSchema,
    DeltaFolder,
    ParquetFolder,
)
from spark_clustereval.spark.staging import FolderStaging, SchemaStaging
from tests.runs.test_migrations import copy_into
from tests.support.jobs import run
from tests.support.oracles import partitions
from tests.support.places import Place
from tests.system.processes import finished, submit

# Everything by which a job changes what is stored.
STEPS = [(DataFrameWriter, "insertInto")]
STEPS += itertools.product((ParquetFolder, DeltaFolder, CatalogSchema), ("write", "add_column"))
STEPS += itertools.product((FolderStaging, SchemaStaging), ("_write", "remove", "_remove_all"))

pytestmark = pytest.mark.runtime


@pytest.fixture
def shared(spark, runtime, folder):
    """A place that other drivers see too, which the session's own catalog is not."""
    return Place(spark, runtime, None if runtime == "iceberg" else folder)


def rows_counted(place, run_id):
    """How many input rows each table of the run describes, to a reader who joins to `runs`."""
    sizes = [
        place.finished("metrics", run_id).where("metric = 'n_rows'").selectExpr("0", "value"),
        place.finished("per_class", run_id).selectExpr("1", "sum(size)"),
    ]
    return [size for _, size in sorted(sizes[0].union(sizes[1]).collect()) if size is not None]


def test_two_at_once_then_a_kill_inside_a_write(spark, platform, shared):
    options = shared.options | shared.source("rows", partitions(spark, "ab cd", "abc d"))
    flags = [f"{flag_of(key)}={value}" for key, value in options.items()] + ["--tables=per_class"]
    first = submit("jobs/evaluate.py", *flags, "--run-id=a", platform=platform)
    second = submit(
        "jobs/evaluate.py", *flags, "--run-id=b", "--gates=purity>=1", platform=platform
    )
    finished(first)
    assert "quality gates failed" in finished(second, code=3)
    assert rows_counted(shared, "a") == rows_counted(shared, "b") == [4, 4]

    flags += ["--run-id=b", "--input-where=id != 'c'"]
    finished(submit("tests/system/killed_job.py", *flags, platform=platform), code=-signal.SIGKILL)
    assert (rows_counted(shared, "a"), rows_counted(shared, "b")) == ([4, 4], [])
    run("repair", **shared.output)
    assert (rows_counted(shared, "a"), rows_counted(shared, "b")) == ([4, 4], [3, 3])
    assert shared.read("gates").isEmpty()


def test_two_of_one_id_at_once_store_one_whole_run(spark, platform, shared):
    options = shared.options | shared.source("rows", partitions(spark, "ab cd", "abc d"))
    options |= {"tables": "per_class", "run_id": "a", "gates": "purity >= 1"}
    flags = [f"{flag_of(key)}={value}" for key, value in options.items()]
    bad = submit("jobs/evaluate.py", *flags, platform=platform)
    good = submit("jobs/evaluate.py", *flags, "--input-where=id != 'c'", platform=platform)
    finished(good)
    finished(bad, code=3)
    (status,) = [row.status for row in shared.read("runs").collect()]
    assert rows_counted(shared, "a") == {"succeeded": [3, 3], "failed_gates": [4, 4]}[status]


def survives(spark, step, name="evaluate", **options):
    """Run a job in a process that is killed before this step. It shares the tests' warm JVM."""

    def dying(method):
        def counted(*arguments, **more):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return method(*arguments, **more)

        return counted

    def job():
        spark._jvm.SparkSession.setActiveSession(spark._jsparkSession)
        run(name, **options)
        os._exit(0)

    if (child := os.fork()) == 0:
        steps = itertools.count()
        for kind, method in STEPS:
            setattr(kind, method, dying(getattr(kind, method)))
        # A new thread gets a connection of its own to the JVM.
        thread = threading.Thread(target=job)
        thread.start()
        thread.join()
        os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code == 0


def test_a_kill_at_each_step_of_replacing_a_run(spark, shared, capsys):
    rows = spark.range(20).selectExpr("id", "id % 2 AS prediction", "id % 3 AS label")
    options = shared.options | shared.source("rows", rows) | {"tables": "per_class", "run_id": "a"}
    run("evaluate", **options)
    old, seen = [20, 20], []
    # Step 0 is the check that the output can be written.
    for step in itertools.count(1):
        new = [step, step]
        if survives(spark, step, input_where=f"id < {step}", **options):
            break
        before = rows_counted(shared, "a")
        assert before in (old, [], new)
        if step % 3 == 2:
            # The next job of that id finishes the swap, even if it gets no further than that.
            with pytest.raises(SystemExit):
                run("evaluate", reference_run="none", **options)
        else:
            run("repair", **shared.output)
        after = rows_counted(shared, "a")
        assert after in (old, new)
        seen.append(("old" if before == old else "new" if before else "none", after == new))
        old = after
    assert rows_counted(shared, "a") == new
    assert [state for state, _ in itertools.groupby(seen)] == [
        ("old", False),
        ("old", True),
        ("none", True),
        ("new", True),
    ]
    # Only `repair` removes what a dead job staged.
    run("repair", **shared.output)
    assert shared.destination().staged_keys() == set()


def stored_sizes(place):
    names = {key.removeprefix("output_"): value for key, value in place.output.items()}
    rows = ce.read_runs(place.spark, **names).where("metric = 'n_rows'")
    return dict(rows.select("run_id", "value").collect())


def test_a_kill_at_each_step_of_writing_a_new_run_and_the_index(spark, shared, monkeypatch):
    monkeypatch.setattr("spark_clustereval.runs.history.run_index.MAX_UNINDEXED", 1)
    options = shared.options | shared.source("rows", partitions(spark, "ab cd", "abc d"))
    options |= {"gates": "purity drop <= 0"}
    run("evaluate", run_id="first", new_baseline=True, **options)
    for step in itertools.count(1):
        if survives(spark, step, **options):
            break
        # A job that dies while it cleans up has stored its run.
        sizes = stored_sizes(shared)
        assert sizes == dict.fromkeys({"first", *sizes}, 4)
    # It wrote at least the index, `metrics`, `gates` and `runs`.
    assert step >= 4
    assert not shared.read("run_index").where("run_id = 'first'").isEmpty()
    sizes = stored_sizes(shared)
    assert len(sizes) > 1
    assert set(sizes.values()) == {4}
    finished_gates = shared.read("gates").join(shared.read("runs"), "run_id", "left_semi")
    assert "first" in {row.previous_run_id for row in finished_gates.collect()}


def test_a_kill_at_each_step_of_migrating_and_repairing(spark, shared):
    copy_into(shared)

    def released():
        tables = (shared.finished(name, "two-tables") for name in ("splits", "merges", "id_map"))
        return [sorted(map(str, df.drop("entity_id", "group_id").collect())) for df in tables]

    before = released()
    # Each of these processes adds one more of the four columns, and the repair then starts anew.
    for step in itertools.chain([1] * 4, itertools.count(2)):
        if survives(spark, step, "repair", **shared.output):
            break
        assert released() == before
    assert step > 10
    assert "group_id" in shared.read("id_map").columns
    assert stored_sizes(shared) == {"two-tables": 14, "staged": 10}
    assert shared.finished("id_map", "staged").count() > 1
    assert shared.destination().staged_keys() == set()
