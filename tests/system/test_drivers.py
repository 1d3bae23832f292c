"""Drivers that run at once, and drivers that die."""

import signal

from tests.support.jobs import run
from tests.system.processes import CSV, finished, submit


def test_two_at_once_then_a_killed_rerun(spark, runtime, tmp_path):
    (tmp_path / "rows.csv").write_text(CSV)
    kind = "delta" if runtime == "delta" else "parquet"
    options = {"input": tmp_path / "rows.csv", "label_col": "label", "tables": "per_class"}
    options |= {"output": tmp_path / "out", "output_format": kind}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]

    def rows(table, run_id):
        df = spark.read.load(str(tmp_path / "out" / table), kind)
        return sorted(map(str, df.where(df.run_id == run_id).collect()))

    def whole(run_id):
        return [rows(table, run_id) for table in ("runs", "per_class", "metrics")]

    first = submit("jobs/evaluate.py", *flags, "--run-id=a", runtime=runtime)
    second = submit("jobs/evaluate.py", *flags, "--run-id=b", "--gates=purity>=1", runtime=runtime)
    finished(first)
    assert "quality gates failed" in finished(second, code=3)
    before = whole("a")
    assert list(map(len, whole("b"))) == list(map(len, before)) == [1, 2, 33]

    killed = submit("tests/system/killed_job.py", *flags, "--run-id=b", runtime=runtime)
    finished(killed, code=-signal.SIGKILL)
    assert whole("a") == before
    assert rows("runs", "b") == []

    run("evaluate", run_id="b", **options)
    assert list(map(len, whole("b"))) == [1, 2, 33]
