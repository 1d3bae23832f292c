"""Computing a table once for several uses, without a cache."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.keys import from_text
from spark_clustereval.spark.folders import is_connect
from spark_clustereval.spark.settings import setting

State = TypeVar("State")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
_MAX_ROWS_IN_A_PLAN = 20_000
_MAX_REPEATED_CHARACTERS = 2**20
_UPLOADED_FROM = "spark.sql.session.localRelationCacheThreshold"
_PLAIN_TYPES = {
    kind.simpleString(): kind
    for kind in (T.StringType(), T.DoubleType(), T.LongType(), T.IntegerType(), T.BooleanType())
}


def shuffled_once(df: DataFrame, *keys: str) -> DataFrame:
    """Repartition `df` by `keys`, in one shuffle that all its uses in a query share.

    Spark reuses a shuffle only if every use needs the same columns, and it cannot prune an array.
    A filter on a key would still move below the shuffle, and so repeat it.
    """
    others = (name for name in df.columns if name not in keys)
    packed = df.select(*keys, F.array(F.struct(*others)).alias("packed"))
    return packed.repartition(*keys).select(*keys, F.inline("packed"))


def _is_uploaded(spark: SparkSession, characters: int) -> bool:
    """Tell whether Spark Connect would send so much data once, and name it in a plan by a hash."""
    if not is_connect(spark):
        return False
    threshold = setting(spark, _UPLOADED_FROM)
    # Without a known threshold, assume the costlier case: the data is repeated in the plan.
    if threshold is None or not threshold.isdecimal():
        return False
    return characters >= int(threshold)


def suits_a_plan(spark: SparkSession, characters: int) -> bool:
    """Tell whether a `local_table` of this size may be used several times in one query.

    Spark Connect spells a table out for each use, and limits a plan to 128 MiB.
    """
    is_small = characters <= _MAX_REPEATED_CHARACTERS
    return is_small or not is_connect(spark) or _is_uploaded(spark, characters)


def local_table(
    spark: SparkSession, rows: Iterable[Sequence[Any]], columns: Mapping[str, T.DataType]
) -> DataFrame:
    """Return rows from the driver as a DataFrame of one partition, so that no query on it shuffles.

    The rows travel inside the plan as one text. `createDataFrame` would start a Python worker for
    every query, unless the session happens to have Arrow turned on. Ids are given as `text_of`
    spells them.
    """
    text = json.dumps(
        [[None if value is None else str(value) for value in row] for row in rows],
        ensure_ascii=False,
    )
    # The empty piece keeps the optimizer from unpacking the text into a huge literal.
    unfolded = F.concat(F.lit(text), F.expr("substring(string(id), 1, 0)"))
    table = spark.range(0, 1, 1, 1)
    if len(text) > _MAX_REPEATED_CHARACTERS and _is_uploaded(spark, len(text)):
        table = spark.createDataFrame([(text,)], "text string").coalesce(1)
        unfolded = F.col("text")
    table = table.select(F.explode(F.from_json(unfolded, "array<array<string>>")))
    typed = (
        from_text(F.expr(f"col[{i}]"), kind).alias(name)
        for i, (name, kind) in enumerate(columns.items())
    )
    return table.select(*typed)


def driver_table(spark: SparkSession, rows: Sequence[Sequence[Any]], schema: str) -> DataFrame:
    """Return rows of texts, numbers and booleans as a DataFrame with this schema."""
    if len(rows) > _MAX_ROWS_IN_A_PLAN:
        return spark.createDataFrame(list(map(tuple, rows)), schema)
    fields = (field.split() for field in schema.split(","))
    return local_table(spark, rows, {name: _PLAIN_TYPES[kind] for name, kind in fields})


def computed_once(
    function: Callable[Concatenate[State, Arguments], Result],
) -> Callable[Concatenate[State, Arguments], Result]:
    """Decorate a function so that it runs once for each state and set of further arguments.

    The state is the first argument. The results are kept on it, and so live as long as it does.
    """

    @functools.wraps(function)
    def remembering(state: State, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        results = vars(state).setdefault("_computed", {})
        key = (function, args, tuple(kwargs.items()))
        if key not in results:
            results[key] = function(state, *args, **kwargs)
        return results[key]

    return remembering
