"""Looking for tables among the folders of an input: what it finds, and what it costs."""

import threading
from collections import Counter

import pytest

import spark_clustereval as ce
from spark_clustereval.sources.source import Source
from spark_clustereval.sources.table_formats import refuse_files_of_a_table
from tests.support.counting_store import counting_store


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("{}")


def check(spark, uri, names):
    refuse_files_of_a_table(spark, Source(uri), [f"{uri}/{name}" for name in sorted(names)])


def test_a_folder_takes_one_call_and_waits_for_no_other(spark, tmp_path):
    # For a folder of a single file, Hadoop makes a second call.
    names = [f"day={day}/{part}.parquet" for day in range(1, 97) for part in "ab"]
    touch(tmp_path / "input", *names)
    calls = []
    waiting = set()
    sixteen_at_once = threading.Event()

    def on_call(path):
        calls.append(path)
        if path.startswith("input/day=") and not path.endswith(".parquet"):
            waiting.add(path)
            if len(waiting) >= 16:
                sixteen_at_once.set()
            # If the calls came in turn, the first would wait in vain.
            assert sixteen_at_once.wait(20)

    with counting_store(tmp_path, on_call) as uri:
        check(spark, f"{uri}/input", names)
    by_folder = Counter(path.split("/")[1] for path in calls if path.startswith("input/day="))
    # Every glob also names the first file.
    del by_folder["day=1"]
    assert list(by_folder.values()) == [1] * 95
    assert len(calls) <= 96 + 150


@pytest.mark.parametrize(
    ("format", "mark"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Paimon", "snapshot/LATEST"),
    ],
)
@pytest.mark.runtime
def test_one_table_among_many_folders_is_found(spark, tmp_path, format, mark):
    root = tmp_path / "in [put],{a}"
    table = "day=2 {a,b}[*]%3A"
    names = [f"day={day}/data/part.parquet" for day in range(40)] + [f"{table}/data/part.parquet"]
    touch(root, *names, "day=3/metadata/notes.json", "day=4/snapshot/a.json")
    check(spark, f"file://{root}", names)
    touch(root, f"{table}/{mark}")
    with pytest.raises(ce.InputError, match=f"{format} table at") as refusal:
        check(spark, f"file://{root}", names)
    assert f"{root}/{table}. " in str(refusal.value)
