"""Finding the sampled rows in the input again, by their cluster and their features."""

from __future__ import annotations

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.features.table import FeatureTable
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


def lookup_of(table: FeatureTable, block: Block) -> Lookup:
    """Return a case for each row of the block. Rows with the same features meet the same case.

    The sample carries no other column, which would slow every pass. A row is known by a weighted
    sum of its features, which is worth taking only if its first value is one of the sample's.
    """
    points, features = block.points.astype(np.float64), table.features
    if block.coded:
        points = _folded(points)
        features = features._replace(values=F.transform(features.values, lambda x: x % _FOLD))
    columns = np.unique(points.indices) if block.sparse else np.arange(points.shape[1])
    used = points[:, columns]
    digests, sizes = used @ np.sin(columns + 1.0), np.asarray(abs(used).sum(axis=1)).ravel()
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
    keys = [
        block.keys[0][code] if block.keys[0][code][0] == NAMED else POOLED
        for code in block.codes[0]
    ]
    lows, highs = digests - _ROUNDING * sizes, digests + _ROUNDING * sizes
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
            F.when(F.col(digest).isNotNull(), F.coalesce(key_of(table.ids[0]), F.lit(POOLED))),
        )
        return df.join(
            F.broadcast(wanted),
            F.expr(f"{key}_own = {key} AND {digest} BETWEEN {low} AND {high}"),
            "left",
        )

    return Lookup(cases, mark)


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
