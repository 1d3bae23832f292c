"""Timing several contenders side by side, on one local Spark."""

from __future__ import annotations

import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from benchmarks.workloads import as_lists, path_of
from tests.support.sessions import delta_settings

REPEATS = int(os.environ.get("REPEATS", "3"))


class Timed(NamedTuple):
    seconds: float
    result: Any


@cache
def session() -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    return (
        SparkSession.builder.master("local[2]")
        .config(map=delta_settings() if os.environ.get("DELTA") else {})
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.memory", "2g")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.log.level", "ERROR")
        .getOrCreate()
    )


def load(workload: str) -> DataFrame:
    return session().read.parquet(path_of(workload))


def points_frame(points: np.ndarray, clusters: np.ndarray) -> DataFrame:
    return session().createDataFrame(
        pa.table({"prediction": clusters, "features": as_lists(points)})
    )


def drain(df: DataFrame) -> None:
    df.write.format("noop").mode("overwrite").save()


def once(work: Callable[[], Any]) -> Timed:
    start = time.perf_counter()
    result = work()
    return Timed(time.perf_counter() - start, result)


def race(
    contenders: Mapping[str, Callable[[DataFrame], Any]], df: DataFrame, repeats: int = REPEATS
) -> dict[str, Timed]:
    """Median times of runs taken in turn, after each has warmed up on one of the table's files."""
    for work in contenders.values():
        warm_up(work, df)
    return in_turn({name: partial(work, df) for name, work in contenders.items()}, repeats)


def warm_up(work: Callable[[DataFrame], Any], df: DataFrame) -> None:
    work(session().read.parquet(min(df.inputFiles())))


def in_turn(
    contenders: Mapping[str, Callable[[], Any]], repeats: int = REPEATS
) -> dict[str, Timed]:
    runs: dict[str, list[Timed]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, work in contenders.items():
            runs[name].append(once(work))
            print(f"  {name}: {runs[name][-1].seconds:.2f} s", file=sys.stderr)
    return {
        name: Timed(statistics.median(run.seconds for run in each), each[0].result)
        for name, each in runs.items()
    }


def as_long(title: str, ours: Timed, peer: Timed, target: float | None = None) -> None:
    ratio = ours.seconds / peer.seconds
    verdict = (
        "" if target is None else f"at most {target}: {'met' if ratio <= target else 'MISSED'}"
    )
    _print_row(title, ours, peer, f"{ratio:.2f} times as long", verdict)


def as_fast(title: str, ours: Timed, peer: Timed, target: float) -> None:
    ratio = peer.seconds / ours.seconds
    verdict = f"at least {target}: {'met' if ratio >= target else 'MISSED'}"
    _print_row(title, ours, peer, f"{ratio:.1f} times as fast", verdict)


def _print_row(title: str, ours: Timed, peer: Timed, ratio: str, verdict: str) -> None:
    cells = (title, f"{ours.seconds:.3g} s", f"{peer.seconds:.3g} s", ratio, verdict)
    print(f"| {' | '.join(cells)} |", flush=True)
