"""Adding columns that Python computes to rows that stay where they are.

`mapInArrow` would take all of the caller's columns through Arrow, which loses user-defined types
and collations. Joining its result back would shuffle the table. A vectorised function does neither.
"""

from __future__ import annotations

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import pandas_udf

from spark_clustereval.spark import executors
from spark_clustereval.worker.arrays import Array

# Spark Connect limits a plan to 128 MiB, and a worker holds its closure several times.
MAX_CLOSURE_BYTES = 95_000_000
# Spark's batches may be small, and a matrix product is efficient only with many rows.
_ROWS_AT_ONCE = 2**16
_VALUES_AT_ONCE = 2**22
# On Spark 3.5, a batch then holds at most 82 MB of features.
_VALUES_A_ROW = 1024


def fits_a_closure(value: Any) -> bool:
    return len(executors.pickled(value)) <= MAX_CLOSURE_BYTES


def with_computed(
    df: DataFrame,
    inputs: Sequence[str],
    compute: Callable[[pa.Table], Sequence[Array]],
    schema: str,
    width: float,
) -> DataFrame:
    """Add the columns of `schema`, which `compute` returns for a table of the `inputs`.

    A row of `df` holds about `width` values. `compute` may also get rows that are all nulls.
    """
    payload = executors.pickled(compute)
    names = [field.split()[0] for field in schema.split(",")]
    enough = min(_ROWS_AT_ONCE, _VALUES_AT_ONCE / max(1, width))

    def run(frames):  # type: ignore[no-untyped-def]
        function = pickle.loads(payload)
        for first in frames:
            held = [first]
            rows = len(first)
            while rows < enough and (following := next(frames, None)) is not None:
                held.append(following)
                rows += len(following)
            table = pa.Table.from_pandas(pd.concat(held), preserve_index=False, nthreads=1)
            found = pd.DataFrame(dict(zip(names, function(table), strict=True)))
            start = 0
            for frame in held:
                yield found[start : start + len(frame)]
                start += len(frame)

    # Spark reads the kind of function from these, and an executor must be able to load them.
    run.__annotations__ = {"frames": Iterator[pd.DataFrame], "return": Iterator[pd.DataFrame]}
    # Spark would compute a deterministic function once more for a filter on its result.
    function = pandas_udf(run, schema).asNondeterministic()  # type: ignore[call-overload]
    copies = math.ceil(width / _VALUES_A_ROW) if df.sparkSession.version.startswith("3.") else 1
    rows = _with_fillers(df, copies) if copies > 1 else df
    rows = rows.withColumn("computed", function(F.struct(*inputs)))
    if copies > 1:
        rows = rows.where("copy = 1")
    return rows.select(*df.columns, "computed.*")


def _with_fillers(df: DataFrame, copies: int) -> DataFrame:
    """Follow each row with empty ones, because Spark 3.5 sizes its batches by rows alone."""
    spread = df.selectExpr("*", f"explode(sequence(1, {copies})) AS copy")
    return spread.withColumns({name: F.expr(f"IF(copy = 1, {name}, NULL)") for name in df.columns})
