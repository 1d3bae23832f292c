"""What a piece of work would cost on a cluster, counted from Spark's event log.

Spark's listener is attached only while the work runs, so the session needs no log of its own.
"""

from __future__ import annotations

import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pyspark.sql import SparkSession

Event = dict[str, Any]

# These make Spark plan a small table as it would plan a large one.
AS_ON_A_CLUSTER = {
    # Otherwise every small shuffle ends in one task, whether or not its keys spread.
    "spark.sql.adaptive.coalescePartitions.enabled": "false",
    # Otherwise a small side of a join goes through the driver, in place of a shuffle.
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    # Each file is one partition.
    "spark.sql.files.openCostInBytes": "128m",
}
# Every task's result holds its metrics, which take up to about this much.
METRICS_BYTES = 8000


class Costs(NamedTuple):
    jobs: int
    # The rows read from the table that is read most often, as a multiple of its rows.
    scans: float
    shuffled: int
    # The most that one task receives from a shuffle.
    received: int
    # The same, among the tasks that receive more than the rest of their stage together.
    # More partitions would not relieve such a task.
    unspread: int
    # The most that one task of a first stage writes to a shuffle.
    sent: int
    # The tasks' results, which include collects through Arrow and the tables to broadcast.
    to_driver: int


def costs_of(
    spark: SparkSession, work: Callable[[], Any], tables: Mapping[Path, int], partitions: int
) -> Costs:
    """Run the work, with shuffles of so many partitions, and count its costs.

    `tables` gives the rows of each input's Parquet folder.
    """
    settings = AS_ON_A_CLUSTER | {"spark.sql.shuffle.partitions": str(partitions)}
    with tempfile.TemporaryDirectory() as folder:
        with _settings(spark, settings), _logging_to(spark, Path(folder)):
            work()
        (log,) = Path(folder).glob("[!.]*")
        with log.open(encoding="utf-8") as lines:
            events = [json.loads(line) for line in lines]
    tasks = [each for each in events if "Task Metrics" in each]
    results = [t["Task Metrics"]["Result Size"] for t in tasks if t["Task Type"] == "ResultTask"]
    by_stage = defaultdict(list)
    for task in tasks:
        by_stage[task["Stage ID"]].append(_received(task))
    stages = by_stage.values()
    return Costs(
        jobs=sum(each["Event"] == "SparkListenerJobStart" for each in events),
        scans=_scans(events, tasks, tables),
        shuffled=sum(map(_written, tasks)),
        received=max(map(_received, tasks), default=0),
        unspread=max((max(each) for each in stages if 2 * max(each) > sum(each)), default=0),
        sent=max((_written(task) for task in tasks if not _received(task)), default=0),
        to_driver=sum(max(0, size - METRICS_BYTES) for size in results),
    )


@contextmanager
def _settings(spark: SparkSession, settings: Mapping[str, str]) -> Iterator[None]:
    before = {key: spark.conf.get(key, None) for key in settings}
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, value in before.items():
            if value is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, value)


@contextmanager
def _logging_to(spark: SparkSession, folder: Path) -> Iterator[None]:
    jvm = spark._jvm
    context = spark.sparkContext._jsc.sc()
    conf = context.getConf()
    conf.set("spark.eventLog.compress", "false")
    conf.set("spark.eventLog.rolling.enabled", "false")
    listener = jvm.org.apache.spark.scheduler.EventLoggingListener(
        "costs", jvm.scala.Option.empty(), jvm.java.net.URI(folder.as_uri()), conf
    )
    listener.start()
    # Events arrive late, so those of earlier work must be gone, and those of this work all there.
    context.listenerBus().waitUntilEmpty(60_000)
    context.addSparkListener(listener)
    try:
        yield
    finally:
        context.listenerBus().waitUntilEmpty(60_000)
        context.removeSparkListener(listener)
        listener.stop()


def _received(task: Event) -> int:
    read = task["Task Metrics"]["Shuffle Read Metrics"]
    return read["Local Bytes Read"] + read["Remote Bytes Read"]


def _written(task: Event) -> int:
    return task["Task Metrics"]["Shuffle Write Metrics"]["Shuffle Bytes Written"]


def _scans(events: list[Event], tasks: list[Event], tables: Mapping[Path, int]) -> float:
    """Count by the plans' scans, since a task's input also holds checkpoints and staged tables."""
    table_of_counter = {}
    nodes = [each["sparkPlanInfo"] for each in events if "sparkPlanInfo" in each]
    while nodes:
        node = nodes.pop()
        nodes += node["children"]
        location = node.get("metadata", {}).get("Location", "")
        for table in tables:
            if location.endswith(f"{table}]"):
                (rows,) = (m for m in node["metrics"] if m["name"] == "number of output rows")
                table_of_counter[rows["accumulatorId"]] = table
    rows_read = Counter()
    for task in tasks:
        for counter in task["Task Info"]["Accumulables"]:
            if counter["ID"] in table_of_counter:
                rows_read[table_of_counter[counter["ID"]]] += int(counter["Update"])
    return max((rows / tables[table] for table, rows in rows_read.items()), default=0.0)
