"""Drivers that run at once, and drivers that die."""

import itertools
import os
import signal
import threading
from functools import partial

import pytest
from pyspark.sql import DataFrameWriter

import spark_clustereval as ce
from spark_clustereval.declaring import flag_of
from spark_clustereval.runs.store.in_folder import DeltaFolder, ParquetFolder
from spark_clustereval.runs.store.in_schema import CatalogSchema
from spark_clustereval.spark.staging import FolderStaging, SchemaStaging
from tests.runs.test_migrations import MID_SWAP, copy_into
from tests.support.jobs import run
from tests.support.oracles import partitions
from tests.support.places import Place
from tests.system.processes import finished, submit

# Everything by which a job changes what is stored.
STEPS = [(DataFrameWriter, "insertInto")]
STEPS += itertools.product(
    (ParquetFolder, DeltaFolder, CatalogSchema), ("_write", "_remove", "add_column")
)
STEPS += itertools.product((FolderStaging, SchemaStaging), ("_write", "_remove_all"))

pytestmark = pytest.mark.runtime


@pytest.fixture
def shared(spark, runtime, folder):
    """A place that other drivers see too, which the session's own catalog is not."""
    return Place(spark, runtime, None if runtime == "iceberg" else folder)


def rows_counted(place, run_id):
    """How many input rows the run has, by `read_runs` and by its table `per_class`."""
    metrics = ce.read_runs(place.spark, **place.keywords).where("metric = 'n_rows'")
    sizes = [row.value for row in metrics.where(metrics.run_id == run_id).collect()]
    return [*sizes, place.counting("per_class", run_id).selectExpr("sum(size)").first()[0]]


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
    assert rows_counted(shared, "a") == rows_counted(shared, "b") == [4, 4]
    run("repair", **shared.output)
    assert "metrics" in shared.leftovers()
    run("repair", older_than=0, **shared.output)
    assert shared.leftovers() == set()
    assert shared.finished("metrics", "b").where("metric = 'n_rows'").first().value == 4


def test_two_of_one_id_at_once_store_one_whole_run(spark, platform, shared):
    options = shared.options | shared.source("rows", partitions(spark, "ab cd", "abc d"))
    options |= {"tables": "per_class", "run_id": "a", "gates": "purity >= 1"}
    flags = [f"{flag_of(key)}={value}" for key, value in options.items()]
    bad = submit("jobs/evaluate.py", *flags, platform=platform)
    good = submit("jobs/evaluate.py", *flags, "--input-where=id != 'c'", platform=platform)
    said = [process.communicate(timeout=900)[0] for process in (good, bad)]
    codes = (good.returncode, bad.returncode)
    (status,) = [row.status for row in shared.read("runs").collect()]
    # A job that the other overtook ends with 1.
    assert codes in {"succeeded": [(0, 3), (0, 1)], "failed_gates": [(0, 3), (1, 3)]}[status], said
    assert rows_counted(shared, "a") == {"succeeded": [3, 3], "failed_gates": [4, 4]}[status]
    assert shared.leftovers() == set()


def killed_before(spark, step, call):
    """Call a function in a process that is killed before this step, and say which step that was.

    The result is None if the function ends first. The process shares the tests' warm JVM.
    """
    reading, writing = os.pipe()

    def dying(method):
        def counted(*arguments, **more):
            if next(steps) == step:
                table = next((each for each in arguments if isinstance(each, str)), "")
                os.write(writing, f"{method.__name__} {table}".strip("_ ").encode())
                os.kill(os.getpid(), signal.SIGKILL)
            return method(*arguments, **more)

        return counted

    def job():
        spark._jvm.SparkSession.setActiveSession(spark._jsparkSession)
        call()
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
    os.close(writing)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in (0, -signal.SIGKILL)
    with os.fdopen(reading) as pipe:
        return pipe.read() or None


def writer_of(place, size, **options):
    """A function that stores a run of so many rows, whose scores are computed."""
    rows = place.spark.range(size).selectExpr("id % 2 AS prediction", "id % 3 AS label")
    evaluation = ce.Evaluation(rows, label_col="label")
    evaluation.scores()
    options |= place.keywords | {"output_format": place.format, "dataset": "d"}
    return lambda: ce.write_run(place.spark, evaluation, tables="per_class", **options)


@pytest.mark.smoke
def test_a_kill_at_each_step_of_writing_replacing_and_pruning(spark, shared):
    writer_of(shared, 100, run_id="old")()
    writer_of(shared, 50, run_id="a")()
    stored, steps = 50, []
    for size in itertools.count(10):
        step = killed_before(spark, len(steps), writer_of(shared, size, run_id="a", keep_runs=1))
        # The second write to `runs` is the commit.
        if steps.count("write runs") == 2:
            stored = size
        assert rows_counted(shared, "a") == [stored, stored], steps
        if step is None:
            break
        steps.append(step)
        assert rows_counted(shared, "old") == [100, 100]
    writes = ["write runs", "write metrics", "write per_class", "write runs"]
    assert steps == [
        *writes,
        "remove runs",
        "remove per_class",
        "remove metrics",
        "remove per_class",
    ]
    assert rows_counted(shared, "old") == [100, None]
    # The query of the releases, which joins on `run_id`, is right again.
    sizes = shared.finished("metrics", "a").where("metric = 'n_rows'").collect()
    assert [row.value for row in sizes] == [stored]
    assert shared.leftovers() == set()


def test_a_kill_at_each_step_of_repairing(spark, shared):
    writer_of(shared, 50, run_id="a")()
    # The steps of the migration have tests of their own.
    ce.repair_runs(spark, **shared.keywords)
    assert killed_before(spark, 4, writer_of(shared, 20, run_id="a")) == "remove runs"
    assert killed_before(spark, 3, writer_of(shared, 30, run_id="a")) == "write runs"
    steps = []
    # Each repair takes up where the last one died, and gets one step further.
    repair = partial(ce.repair_runs, spark, older_than=0, **shared.keywords)
    while step := killed_before(spark, 1, repair):
        steps.append(step)
        assert rows_counted(shared, "a") == [20, 20]
        assert len(steps) < 10
    assert steps.count("remove per_class") == 2
    assert rows_counted(shared, "a") == [20, 20]
    assert (shared.read("runs").count(), shared.leftovers()) == (1, set())


def test_a_kill_at_each_step_of_writing_the_index(spark, shared, monkeypatch):
    monkeypatch.setattr("spark_clustereval.runs.history.run_index.MAX_UNINDEXED", 1)
    for run_id in ("first", "second"):
        writer_of(shared, 10, run_id=run_id)()
    write = writer_of(shared, 10, gates="purity drop <= 0")
    steps = []
    while "write run_index" not in steps:
        steps.append(killed_before(spark, len(steps), write))
        assert len(steps) < 10
    assert "remove run_index" in steps
    assert write().verdicts[0].previous_run_id == "second"
    assert not shared.read("run_index").where("run_id = 'first'").isEmpty()


def test_a_kill_at_each_step_of_adding_columns(spark, shared):
    copy_into(shared, run_ids=["two-tables", "staged"])

    def released():
        tables = (shared.finished(name, "two-tables") for name in ("splits", "merges", "id_map"))
        return [sorted(map(str, df.drop("entity_id", "group_id").collect())) for df in tables]

    before = released()
    repair = partial(ce.repair_runs, spark, **shared.keywords)
    # In a Parquet folder, adding a column is a write, and so counts as two steps.
    step = 2 if shared.format == "parquet" else 1
    for _ in range(2):
        assert killed_before(spark, step, repair).startswith("add_column")
        assert released() == before
    assert repair().restored == ["staged"]
    assert released() == before
    assert "group_id" in shared.read("id_map").columns
    assert shared.finished("id_map", "staged").count() > 1
    assert shared.leftovers() == set()


def test_a_kill_at_each_step_of_finishing_an_earlier_releases_swap(spark, runtime, folder):
    steps = []
    for position in itertools.count():
        # An earlier repair's work may be done for good, so each begins from the released output.
        place = Place(spark, runtime, None if runtime == "iceberg" else f"{folder}/{position}")
        copy_into(place, MID_SWAP, ("monday", "tuesday"))
        repair = partial(ce.repair_runs, spark, **place.keywords)
        step = killed_before(spark, position, repair)
        if step is None:
            break
        steps.append(step)
        assert rows_counted(place, "tuesday") in ([None], [24, 24])
        repair()
        assert rows_counted(place, "monday") == [96, 96]
        assert rows_counted(place, "tuesday") == [24, 24]
        assert place.leftovers() == set()
    assert {"write metrics", "write per_class", "write runs", "remove_all"} <= set(steps), steps
