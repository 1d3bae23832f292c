"""Running one call on one shape of table, and counting its costs."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from pyspark.sql import SparkSession

from benchmarks.cluster_costs.calls import Call, Given, finish
from benchmarks.cluster_costs.tables import Tables
from spark_clustereval.spark import executors
from tests.support.event_log import Costs, costs_of

# With fewer, an even share of a stage could pass for a task that takes most of it.
MIN_SHUFFLE_PARTITIONS = 4


class Measured(NamedTuple):
    costs: Costs
    largest_closure: int
    # The bytes of the columns that the call reads.
    table_bytes: int

    @property
    def tables_shuffled(self) -> float:
        return self.costs.shuffled / self.table_bytes


def measure(spark: SparkSession, call: Call, tables: Tables) -> Measured:
    table = getattr(tables, call.input.table)
    df = table.read(spark, call.input.columns)
    rows = {table.folder: table.rows}
    table_bytes = table.bytes_of(call.input.columns)
    pairs = None
    if call.input.pair_columns:
        pairs = tables.pairs.read(spark, call.input.pair_columns)
        rows[tables.pairs.folder] = tables.pairs.rows
        table_bytes += tables.pairs.bytes_of(call.input.pair_columns)

    partitions = max(MIN_SHUFFLE_PARTITIONS, tables.shape.partitions)
    closures = [0]
    pickled = executors.pickled

    def pickled_and_measured(function):
        payload = pickled(function)
        closures.append(len(payload))
        return payload

    with tempfile.TemporaryDirectory() as folder:
        given = Given(spark, df, pairs, Path(folder))
        if call.prepare is not None:
            given = given._replace(prepared=call.prepare(given))
        with mock.patch.object(executors, "pickled", pickled_and_measured):
            costs = costs_of(spark, lambda: finish(call.run(given)), rows, partitions)
    return Measured(costs, max(closures), table_bytes)


def bytes_text(count: float) -> str:
    if count >= 999_500:
        return f"{count / 1e6:,.1f} MB"
    return f"{count / 1e3:.0f} kB"
