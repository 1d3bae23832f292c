"""Finding the sampled rows in the input again, by their ids or by their features.

The sample carries no other column of the input, which would slow every pass.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.features.table import FeatureTable
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.examples import Lookup
from spark_clustereval.inputs.keys import key_of
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.worker.arrays import Array, Points, joined_ranges
from spark_clustereval.worker.rows.blocks import NAMED, POOLED, Block, is_sparse

# Of a row's sum of magnitudes. The sample may hold its features as float32.
_ROUNDING = 1e-7
# The code of a category is so large that it would drown a row's numbers. Its remainder does not.
_FOLD = 1009.0


class _Range(NamedTuple):
    """Holds a cluster's key, and the bounds within which a row's digest matches a sampled row.

    A digest is a weighted sum of a row's features.
    """

    key: str
    low: float
    high: float


def lookup_of(table: FeatureTable, block: Block, df: DataFrame) -> Lookup:
    """Return a lookup that finds in `df` the rows of `block`, which is a sample of the table."""
    # Joining a truth may spell the ids differently, and a repeated id names no single row.
    has_same_ids = df is table.df and bool(names_in(table.clustering.id_col))
    if has_same_ids and len(np.unique(block.priorities)) == block.rows:
        return _by_ids(table, block)
    return _by_features(table, block)


def _by_ids(table: FeatureTable, block: Block) -> Lookup:
    """Return a lookup that finds the sampled rows by their cluster and their sampling priority.

    A priority comes from a hash of the row's id, so the lookup need not compare features.
    """
    rows = list(zip(range(block.rows), _keys_of(block), block.priorities.tolist(), strict=True))

    def mark(df: DataFrame, name: str) -> DataFrame:
        key = f"{name}_key"
        priority = f"{name}_priority"
        kinds = {name: T.IntegerType(), key: T.StringType(), priority: T.DoubleType()}
        wanted = local_table(df.sparkSession, rows, kinds)
        row_priority = F.when(table.weight > 0, table.priority() / table.weight)
        is_wanted = (row_priority == F.col(priority)) & (_row_key(table) == F.col(key))
        return df.join(F.broadcast(wanted), is_wanted, "left")

    return Lookup(range(block.rows), mark)


def _by_features(table: FeatureTable, block: Block) -> Lookup:
    """Return a lookup that finds the sampled rows by their cluster and their digest.

    A digest is a weighted sum of a row's features. Rows of one cluster with equal features cannot
    be told apart, and get the same number in the lookup. To save time, the digest is computed only
    for a row whose first value is also the first value of a sampled row.
    """
    points = block.points.astype(np.float64)
    features = table.features
    if block.coded:
        points = _folded(points)
        features = features._replace(values=F.transform(features.values, lambda x: x % _FOLD))
    columns = np.unique(points.indices) if block.sparse else np.arange(points.shape[1])
    used = points[:, columns]
    digests = used @ np.sin(columns + 1.0)
    magnitudes = np.asarray(abs(used).sum(axis=1)).ravel()
    firsts = _first_values(points, features.indices is not None)
    rounded = np.append(firsts, 0).clip(-1e38, 1e38).astype(np.float32)
    listed = ", ".join(f"{value!r}D" for value in np.unique(rounded).tolist())
    lows = digests - _ROUNDING * magnitudes
    highs = digests + _ROUNDING * magnitudes
    bounds = zip(_keys_of(block), lows.tolist(), highs.tolist(), strict=True)
    cases, ranges = _joined([_Range(key, low, high) for key, low, high in bounds])

    def term(value: Column, position: Column) -> Column:
        if features.indices is not None:
            position = F.coalesce(F.get(features.indices, position), position)
        return value * F.sin(position + 1.0)

    def mark(df: DataFrame, name: str) -> DataFrame:
        key = f"{name}_key"
        low = f"{name}_low"
        high = f"{name}_high"
        first = f"{name}_first"
        digest = f"{name}_digest"
        kinds = {
            name: T.IntegerType(),
            key: T.StringType(),
            low: T.DoubleType(),
            high: T.DoubleType(),
        }
        numbered = [(case, *bounds) for case, bounds in enumerate(ranges)]
        wanted = local_table(df.sparkSession, numbered, kinds)
        first_value = F.coalesce(F.get(features.values, 0), F.lit(0))
        df = df.withColumn(first, first_value.cast("float").cast("double"))
        total = F.aggregate(F.transform(features.values, term), F.lit(0.0), lambda a, b: a + b)
        df = df.withColumn(digest, F.when(F.expr(f"{first} IN ({listed})"), total))
        df = df.withColumn(f"{key}_own", F.when(F.col(digest).isNotNull(), _row_key(table)))
        is_match = F.expr(f"{key}_own = {key} AND {digest} BETWEEN {low} AND {high}")
        return df.join(F.broadcast(wanted), is_match, "left")

    return Lookup(cases, mark)


def _first_values(points: Points, input_is_sparse: bool) -> Array:
    """Return the first value that each row stores in the input. Empty sparse rows give none."""
    if is_sparse(points):
        has_values = np.diff(points.indptr) > 0
        return points.data[points.indptr[:-1][has_values]]
    if input_is_sparse:
        return points[np.arange(len(points)), (points != 0).argmax(axis=1)]
    return points[:, 0]


def _keys_of(block: Block) -> list[str]:
    """Return the key of each sampled row's cluster. All rows without a cluster share one."""
    keys = [key if key[0] == NAMED else POOLED for key in block.keys[0]]
    return [keys[code] for code in block.codes[0]]


def _row_key(table: FeatureTable) -> Column:
    """Return each input row's cluster key, in which all rows without a cluster share `POOLED`."""
    return F.coalesce(key_of(table.ids[0]), F.lit(POOLED))


def _folded(points: Points) -> Points:
    """Return the codes of categories or tokens modulo `_FOLD`, so that none dominates a sum.

    A sparse row is a set whose codes are its column indices. They become its values, in order.
    """
    if not is_sparse(points):
        return np.fmod(points, _FOLD)
    sizes = np.diff(points.indptr)
    places = joined_ranges(np.zeros_like(sizes), sizes)
    parts = points.indices % _FOLD, places, points.indptr
    return type(points)(parts, (len(sizes), max(1, sizes.max())))


def _joined(ranges: list[_Range]) -> tuple[list[int], list[_Range]]:
    """Merge the ranges that overlap. Return each range's new position, and the merged ranges.

    Otherwise a row would come out of the lookup once for each of its duplicates in the sample.
    """
    places = [0] * len(ranges)
    joined: list[_Range] = []
    for bounds, row in sorted(zip(ranges, range(len(ranges)), strict=True)):
        last = joined[-1] if joined else None
        if last is not None and last.key == bounds.key and bounds.low <= last.high:
            joined[-1] = last._replace(high=max(bounds.high, last.high))
        else:
            joined.append(bounds)
        places[row] = len(joined) - 1
    return places, joined
