"""Small jobs, whose time is all overhead: beside a year of stored runs, and on a few records."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pyspark.sql import functions as F

from benchmarks.harness import as_long, in_turn, once, session
from spark_clustereval.cli.main import main
from spark_clustereval.runs.history.run_index import MAX_UNINDEXED
from spark_clustereval.runs.store.keys import new_key

RUNS = 1000
DATASETS = 10
FORMAT = "delta" if os.environ.get("DELTA") else "parquet"
_ids = itertools.count()


def _job(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        main(list(map(str, arguments)))


@contextlib.contextmanager
def _folder() -> Iterator[Path]:
    session()
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def _nightly(rows: Path, output: Path, *more: str) -> None:
    _job(
        *("evaluate", "--input", rows, "--label-col", "label", "--dataset", "d0"),
        *("--output", output, "--output-format", FORMAT, "--run-id", f"night {next(_ids)}"),
        *("--gates", "bcubed_f1 >= 0.1,bcubed_f1 drop <= 0.01"),
        *("--report", output.with_suffix(".html"), *more),
    )


def _copy_a_run(one: Path, output: Path, numbers: range) -> None:
    """Store a real run again under many ids, datasets and days, each in files of its own."""
    spark = session()
    copies = spark.createDataFrame(
        [(f"run {n}", new_key(f"run {n}"), f"d{n % DATASETS}", n) for n in numbers],
        "run_id string, run_key string, dataset string, n int",
    )
    for table in ("runs", "metrics", "gates"):
        own = spark.read.load(str(one / table), FORMAT)
        rows = own.drop(*copies.columns).crossJoin(copies)
        began = F.expr("timestamp_seconds(1700000000 + n * 8640)")
        rows = rows.withColumn("created_at", began)
        if table == "runs":
            options = F.regexp_replace("options", '"as_of": "[^"]*"', '"as_of": null')
            rows = rows.withColumn(
                "options",
                F.replace(options, F.lit('"d0"'), F.expr("""concat('"', dataset, '"')""")),
            )
        writer = rows.select(own.columns).repartition(2, "run_key").write.partitionBy("run_key")
        writer.save(str(output / table), FORMAT, "append")


def beside_stored_runs() -> None:
    """With DELTA=1 in the environment of `make test-delta`, the tables are Delta tables."""
    with _folder() as folder:
        rows = folder / "rows"
        one = folder / "one"
        year = folder / "year"
        made = session().range(1000).selectExpr("id % 7 AS prediction", "id % 5 AS label")
        made.write.parquet(str(rows))
        _nightly(rows, one, "--new-baseline")
        # The timed jobs meet half as many runs that the index lacks as there can be, as on average.
        late = MAX_UNINDEXED // 2 - 3
        _copy_a_run(one, year, range(RUNS - late))
        first = once(lambda: _nightly(rows, year))
        _copy_a_run(one, year, range(RUNS - late, RUNS))

        def alone() -> None:
            _nightly(rows, folder / f"new{next(_ids)}", "--new-baseline")

        alone()
        jobs = in_turn({"year": lambda: _nightly(rows, year), "none": alone})
        as_long(f"a job beside {RUNS:,} runs, {FORMAT}", jobs["year"], jobs["none"], 2)
        as_long("the first job there, which builds the index", first, jobs["none"])
        shown = {
            name: lambda output=output: _job("history", "--output", output, "--dataset", "d0")
            for name, output in (("year", year), ("none", one))
        }
        histories = in_turn(shown, 7)
        as_long(f"history beside {RUNS:,} runs, {FORMAT}", *histories.values(), 2)


def thresholds_on_eight_records() -> None:
    with _folder() as folder:
        records = "".join(f"{n},{'aaabbccd'[n]}\n" for n in range(8))
        (folder / "records.csv").write_text(f"id,label\n{records}")
        (folder / "pairs.csv").write_text("id_l,id_r,score\n0,1,0.9\n1,2,0.8\n3,4,0.7\n2,3,0.4\n")
        given = "--input", folder / "records.csv", "--label-col", "label", "--output"

        def thresholds() -> None:
            pairs = "--pairs", folder / "pairs.csv", "--id-col", "id", "--score-col", "score"
            _job("thresholds", *pairs, *given, folder / "out")

        def evaluate() -> None:
            _job("evaluate", "--cluster-col", "id", *given, folder / "out")

        in_turn({"thresholds": thresholds, "evaluate": evaluate}, 2)
        found = in_turn({"thresholds": thresholds, "evaluate": evaluate}, 5)
        as_long("the job thresholds on 8 records, beside evaluate", *found.values())


if __name__ == "__main__":
    # Delta's environment lacks what the other benchmarks import.
    beside_stored_runs()
