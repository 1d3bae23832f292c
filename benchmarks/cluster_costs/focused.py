"""Two costs that have aims of their own. Both can be counted for an earlier release too."""

from __future__ import annotations

import importlib
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from types import ModuleType
from unittest import mock

from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession

from benchmarks.cluster_costs.calls import FEATURES, Call
from benchmarks.cluster_costs.measuring import Measured, bytes_text, measure
from benchmarks.cluster_costs.tables import Shape, Tables

MAX_TABLES_SHUFFLED = 2
MAX_STATES = 64
DRIVER = "driver"


def measure_on_features(
    spark: SparkSession, function: Callable[[DataFrame], object], tables: Tables
) -> Measured:
    return measure(spark, Call("", FEATURES, lambda given: function(given.df)), tables)


def shuffled_tables(spark: SparkSession, package: ModuleType, folder: Path) -> None:
    """Print the bytes that the tables by cluster and by row shuffle, over the input's bytes."""
    print("| call | table | clusters | shuffled | tables shuffled | aim |\n" + "|---" * 6 + "|")
    for (rows, width), clusters in product([(200_000, 16), (200_000, 256)], [50, 5000]):
        tables = Tables(Shape(rows, clusters, partitions=4, width=width, giant=0), folder)
        for name in ("cluster_profiles", "silhouette_samples"):
            measured = measure_on_features(spark, getattr(package, name), tables)
            print(
                f"| `{name}` | {rows:,} × {width} | {clusters:,} "
                f"| {bytes_text(measured.costs.shuffled)} | {measured.tables_shuffled:.2f} "
                f"| {_verdict(measured.tables_shuffled, MAX_TABLES_SHUFFLED)} |",
                flush=True,
            )


def merged_states(spark: SparkSession, package: ModuleType, folder: Path) -> None:
    """Print the most states that one task and the driver merge for a silhouette."""
    tables = Tables(Shape(rows=100_000, clusters=50, partitions=1000, width=16, giant=0), folder)
    with counting_states(package) as states:
        costs = measure_on_features(spark, package.silhouette, tables).costs
    on_the_driver = states.pop(DRIVER, 0)
    in_a_task = max(states.values(), default=0)
    print("| `silhouette` on 1,000 partitions | count | aim |\n|---|---|---|")
    print(f"| most states merged by one task | {in_a_task} | {_verdict(in_a_task, MAX_STATES)} |")
    print(
        f"| states merged by the driver | {on_the_driver} | {_verdict(on_the_driver, MAX_STATES)} |"
    )
    print(f"| most sent by one partition | {bytes_text(costs.sent)} | |")
    print(f"| most received by one task | {bytes_text(costs.received)} | |")
    print(f"| sent to the driver | {bytes_text(costs.to_driver)} | |", flush=True)


@contextmanager
def counting_states(package: ModuleType) -> Iterator[Counter[str]]:
    """Count the states that `fold` gives to `merge`, by task. The counts are there on leaving."""
    fold = importlib.import_module(f"{package.__name__}.spark.executors").fold
    counts = Counter()
    with tempfile.NamedTemporaryFile("r") as marks, ExitStack() as patches:

        def counted_fold(df, summarise, merge, *more):
            return fold(df, summarise, _leaving_marks(merge, marks.name), *more)

        for name, module in list(sys.modules.items()):
            if name.startswith(f"{package.__name__}.") and vars(module).get("fold") is fold:
                patches.enter_context(mock.patch.object(module, "fold", counted_fold))
        yield counts
        counts.update(marks.read().split())


def _leaving_marks(merge: Callable, path: str) -> Callable:
    """Make a merge write its task's id to a file, once for each state. Local tasks share a disk."""

    def marked(state):
        task = TaskContext.get()
        with open(path, "a") as file:
            file.write(f"{DRIVER if task is None else task.taskAttemptId()}\n")
        return state

    return lambda states: merge(map(marked, states))


def _verdict(value: float, aim: float) -> str:
    return f"at most {aim}: {'met' if value <= aim else 'MISSED'}"
