"""Computing a table once for several uses, without a cache."""

from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def shuffled_once(df: DataFrame, *keys: str) -> DataFrame:
    """`df`, partitioned by `keys` in a shuffle that all its uses in one query read.

    Spark reuses a shuffle only if every use needs the same columns, and it cannot prune an array.
    A filter on a key would still move below the shuffle, and so repeat it.
    """
    others = (name for name in df.columns if name not in keys)
    packed = df.select(*keys, F.array(F.struct(*others)).alias("packed"))
    return packed.repartition(*keys).select(*keys, F.inline("packed"))
