"""Drivers that run at once, and drivers that die."""

import itertools
import os
import signal
import threading

import pytest

from spark_clustereval.declaring import flag_of
from spark_clustereval.runs.destinations import (
    CatalogSchema,
    DeltaFolder,
    ParquetFolder,
)
from spark_clustereval.spark.staging import FolderStaging, SchemaStaging
from tests.support.jobs import run
from tests.support.oracles import partitions
from tests.support.places import Place
from tests.system.processes import finished, submit

# Everything by which a job changes what is stored.
STEPS = [(kind, "write") for kind in (ParquetFolder, DeltaFolder, CatalogSchema)]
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


def survives(spark, step, **options):
    """Run a job in a process that is killed before this step. It shares the tests' warm JVM."""

    def dying(method):
        def counted(*arguments):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return method(*arguments)

        return counted

    def job():
        spark._jvm.SparkSession.setActiveSession(spark._jsparkSession)
        run("evaluate", **options)
        os._exit(0)

    if (child := os.fork()) == 0:
        steps = itertools.count()
        for kind, name in STEPS:
            setattr(kind, name, dying(getattr(kind, name)))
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
