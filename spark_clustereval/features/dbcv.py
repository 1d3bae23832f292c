"""DBCV, the density-based validity index (Moulavi et al., 2014).

A sample is sparser than its table and has another DBCV, so every cluster is solved whole: on the
driver if the first pass brought all rows there, and otherwise in tasks.
"""

from __future__ import annotations

import functools
import math

from pyspark.sql import functions as F

from spark_clustereval.definitions import computes
from spark_clustereval.features.state import Clustering
from spark_clustereval.results.scores import Score, undefined
from spark_clustereval.spark.executors import explaining_missing_packages, shuffle_states
from spark_clustereval.worker.arrays import stable_order
from spark_clustereval.worker.passes.cross_join import GROUP_VALUES
from spark_clustereval.worker.passes.dbcv import (
    SCHEMA,
    Sums,
    score_group,
    send_trees,
    solve,
    sums_of,
)
from spark_clustereval.worker.rows.blocks import NAMED, Block

# A tree takes time with the square of its rows, and the separations with that of the table's.
MAX_CLUSTER_ROWS = 50_000
MAX_CLUSTER_VALUES = 2**24
MAX_ROWS = 5_000_000
MAX_VALUES = 2**28
MAX_CLUSTERS = 100_000
_ROWS_A_TASK = 20_000
_ROWS_A_GROUP = 2**17


@computes
def dbcv(clustering: Clustering) -> Score:
    """Return DBCV, or an undefined score if the table is too costly or has too few clusters."""
    state = clustering.features
    if state.options.method != "exact":
        excess = _excess(clustering)
        if excess:
            return undefined(f"{excess}. Set method='exact' to compute it however long that takes")
    sample = state.summary.priority_sample
    distance = state.options.distance
    with state.table.working("Solving the clusters for DBCV"):
        if state.is_small:
            sums = sums_on_the_driver(sample.block, clustering.position, distance)
        else:
            sums = _sums_in_tasks(clustering)
    if not math.isclose(sums.weight, clustering.sizes.weight):
        raise state.table.changed()
    if not sums.clusters:
        return undefined("no cluster has two rows")
    if sums.clusters < 2:
        return undefined("there is only one cluster of two or more rows")
    weight = sums.weight + clustering.counts.unclustered_weight
    return Score(sums.validity / weight, method=f"exact, {distance}")


def _excess(clustering: Clustering) -> str | None:
    """Return which limit on DBCV's cost the table exceeds, or None if it is within all."""
    state = clustering.features
    sizes = clustering.sizes
    rows = state.summary.rows
    width = max(1.0, state.summary.values / state.summary.rows)
    limit = min(MAX_ROWS, int(MAX_VALUES / width))
    if rows > limit:
        return f"the table has {rows:,} rows, and the limit at this width is {limit:,}"
    limit = min(MAX_CLUSTER_ROWS, int(MAX_CLUSTER_VALUES / width))
    if min(rows, sizes.largest) <= limit and sizes.clusters - sizes.singletons <= MAX_CLUSTERS:
        return None
    # Those sizes are weights, and may be of noise. What costs is the rows of real clusters.
    table = state.table
    key = table.key(table.ids[clustering.position])
    counts = table.df.where((table.weight > 0) & key.startswith(NAMED)).groupBy(key).count()
    largest, clusters = counts.selectExpr("max(count)", "count_if(count > 1)").collect()[0]
    if clusters > MAX_CLUSTERS:
        return f"there are {clusters:,} clusters, and the limit is {MAX_CLUSTERS:,}"
    if clusters and largest > limit:
        return f"a cluster has {largest:,} rows, and the limit at this width is {limit:,}"
    return None


def sums_on_the_driver(block: Block, position: int, distance: str) -> Sums:
    """Return DBCV's sums for the clustering at `position`, from a block that holds all rows."""
    by_cluster = block.take(stable_order(block.codes[position]))
    solved = list(solve([by_cluster], position, distance))
    return sums_of(solved, (tree for tree, _ in solved if tree is not None), distance)


def _sums_in_tasks(clustering: Clustering) -> Sums:
    """Return the sums that DBCV is computed from, for a table that the driver does not hold.

    One shuffle builds each cluster's minimum spanning tree, and a second compares the trees.
    """
    state = clustering.features
    position = clustering.position
    table = state.table
    summary = state.summary
    distance = state.options.distance
    groups = math.ceil(max(summary.rows / _ROWS_A_GROUP, summary.values / GROUP_VALUES))
    # A stated number, because Spark would coalesce these small but slow partitions.
    tasks = max(math.ceil(summary.rows / _ROWS_A_TASK), 2 * groups)
    rows = table.rows(drawing=False)
    key = f"key{position}"
    decoder = table.decoder()
    if "weight" in rows.columns:
        rows = rows.where(F.col("weight") > 0)
    by_group = shuffle_states(
        rows.repartition(tasks, key).sortWithinPartitions(key),
        lambda batches: send_trees(solve(decoder().blocks(batches), position, distance), groups),
        functools.partial(score_group, distance=distance),
        groups,
        SCHEMA,
    )
    with explaining_missing_packages():
        group_sums = by_group.collect()
    return Sums(
        math.fsum(row.validity for row in group_sums),
        sum(row.clusters for row in group_sums),
        math.fsum(row.weight for row in group_sums),
    )
