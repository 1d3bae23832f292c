"""Finding the sampled rows in the input again, by their ids or by their features.

The sample carries no other column of the input, which would slow every pass.
"""

from __future__ import annotations

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.features.table import FeatureTable
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.examples import Lookup
from spark_clustereval.inputs.keys import key_of
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.worker.arrays import Points, joined_ranges
from spark_clustereval.worker.rows.blocks import NAMED, POOLED, Block, is_sparse

# Of a row's sum of magnitudes. The sample may hold its features as float32.
_ROUNDING = 1e-7
# The code of a category is so large that it would drown a row's numbers. Its remainder is not.
_FOLD = 1009.0
# A cluster's key, and the lowest and the highest digest.
_Range = tuple[str, float, float]


def lookup_of(table: FeatureTable, block: Block, df: DataFrame) -> Lookup:
    """Return a case for each row of the block, which is a sample of the table, to find in `df`."""
    # Joining a truth may spell the ids differently, and a repeated id names no single row.
    has_same_ids = df is table.df and bool(names_in(table.clustering.id_col))
    if has_same_ids and len(np.unique(block.priorities)) == block.rows:
        return _by_ids(table, block)
    return _by_features(table, block)


def _by_ids(table: FeatureTable, block: Block) -> Lookup:
    """Know a row by its priority, which is a hash of its id. The scan then reads no features."""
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
    """Know a row by a weighted sum of its features, so rows with the same features share a case.

    The sum is worth taking only if the row's first value is one of the sample's.
    """
    points = block.points.astype(np.float64)
    features = table.features
    if block.coded:
        points = _folded(points)
        features = features._replace(values=F.transform(features.values, lambda x: x % _FOLD))
    columns = np.unique(points.indices) if block.sparse else np.arange(points.shape[1])
    used = points[:, columns]
    digests = used @ np.sin(columns + 1.0)
    sizes = np.asarray(abs(used).sum(axis=1)).ravel()
    firsts = (
        points.data[points.indptr[:-1][np.diff(points.indptr) > 0]]
        if block.sparse
        else points[:, 0]
    )
    if features.indices is not None and not block.sparse:
        firsts = points[np.arange(block.rows), (points != 0).argmax(axis=1)]
    listed = ", ".join(
        f"{value!r}D"
        for value in np.unique(np.append(firsts, 0).clip(-1e38, 1e38).astype(np.float32)).tolist()
    )
    keys = _keys_of(block)
    lows = digests - _ROUNDING * sizes
    highs = digests + _ROUNDING * sizes
    cases, ranges = _joined(list(zip(keys, lows.tolist(), highs.tolist(), strict=True)))

    def term(value: Column, position: Column) -> Column:
        if features.indices is not None:
            position = F.coalesce(F.get(features.indices, position), position)
        return value * F.sin(position + 1.0)

    def mark(df: DataFrame, name: str) -> DataFrame:
        key, low, high, first, digest = (
            f"{name}_{each}" for each in ("key", "low", "high", "first", "digest")
        )
        kinds = {
            name: T.IntegerType(),
            key: T.StringType(),
            low: T.DoubleType(),
            high: T.DoubleType(),
        }
        wanted = local_table(df.sparkSession, [(n, *row) for n, row in enumerate(ranges)], kinds)
        df = df.withColumn(
            first, F.coalesce(F.get(features.values, 0), F.lit(0)).cast("float").cast("double")
        )
        total = F.aggregate(F.transform(features.values, term), F.lit(0.0), lambda a, b: a + b)
        df = df.withColumn(digest, F.when(F.expr(f"{first} IN ({listed})"), total))
        df = df.withColumn(
            f"{key}_own",
            F.when(F.col(digest).isNotNull(), _row_key(table)),
        )
        return df.join(
            F.broadcast(wanted),
            F.expr(f"{key}_own = {key} AND {digest} BETWEEN {low} AND {high}"),
            "left",
        )

    return Lookup(cases, mark)


def _keys_of(block: Block) -> list[str]:
    """Return the key of each sampled row's cluster. All rows without a cluster share one."""
    keys = [key if key[0] == NAMED else POOLED for key in block.keys[0]]
    return [keys[code] for code in block.codes[0]]


def _row_key(table: FeatureTable) -> Column:
    """Return the same key as `_keys_of`, for a row of the input."""
    return F.coalesce(key_of(table.ids[0]), F.lit(POOLED))


def _folded(points: Points) -> Points:
    """Return the remainders of the codes, each at the place that it has in its row's list."""
    if not is_sparse(points):
        return np.fmod(points, _FOLD)
    sizes = np.diff(points.indptr)
    places = joined_ranges(np.zeros_like(sizes), sizes)
    parts = points.indices % _FOLD, places, points.indptr
    return type(points)(parts, (len(sizes), max(1, sizes.max())))


def _joined(ranges: list[_Range]) -> tuple[list[int], list[_Range]]:
    """Join the ranges that overlap, and return which of the joined ones each became.

    Otherwise a row would come out of the lookup once for each of its duplicates in the sample.
    """
    places = [0] * len(ranges)
    joined: list[_Range] = []
    for (key, low, high), row in sorted(zip(ranges, range(len(ranges)), strict=True)):
        if joined and joined[-1][0] == key and low <= joined[-1][2]:
            joined[-1] = (key, joined[-1][1], max(high, joined[-1][2]))
        else:
            joined.append((key, low, high))
        places[row] = len(joined) - 1
    return places, joined
