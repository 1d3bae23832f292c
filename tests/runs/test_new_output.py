"""Two jobs of one run id that begin the same new output."""

import pytest

from spark_clustereval.runs.history.run_index import RunIndex
from spark_clustereval.runs.store import storage
from spark_clustereval.runs.store.destinations import ParquetFolder


@pytest.mark.parametrize(("other_succeeds", "writes"), [(False, 3), (True, 1)])
def test_a_job_outlasts_writes_that_the_other_undoes(
    spark, tmp_path, monkeypatch, other_succeeds, writes
):
    write, calls = ParquetFolder.write, []

    def undone_twice(*arguments):
        calls.append(arguments)
        if other_succeeds or len(calls) > 2:
            write(*arguments)
        if len(calls) <= 2:
            raise FileNotFoundError("_temporary")

    monkeypatch.setattr(ParquetFolder, "write", undone_twice)
    monkeypatch.setattr(storage.random, "uniform", lambda low, high: 0)
    output = ParquetFolder(spark, str(tmp_path), "parquet")
    storage.Store(output, "nightly", is_unique=False).check([], [], RunIndex(output))
    assert len(calls) == writes
    assert output.read("runs").isEmpty()
