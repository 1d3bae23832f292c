"""Adding columns that Python computes to a DataFrame, without moving its rows.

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
    """Tell whether the pickled value is small enough to be sent to every task with its code."""
    return len(executors.pickled(value)) <= MAX_CLOSURE_BYTES


def with_computed(
    df: DataFrame,
    inputs: Sequence[str],
    compute: Callable[[pa.Table], Sequence[Array]],
    schema: str,
    width: float,
) -> DataFrame:
    """Return `df` with further columns, which `compute` calculates on the executors.

    `compute` gets an Arrow table of the columns named in `inputs`, and returns one array for each
    column of `schema`. It may also get rows that are all nulls. `width` is about how many values a
    row of `df` holds, and decides how many rows `compute` gets at once.
    """
    payload = executors.pickled(compute)
    names = [field.split()[0] for field in schema.split(",")]
    enough_rows = min(_ROWS_AT_ONCE, _VALUES_AT_ONCE / max(1, width))

    def run(frames):  # type: ignore[no-untyped-def]
        function = pickle.loads(payload)
        for first_frame in frames:
            gathered = [first_frame]
            n_rows = len(first_frame)
            while n_rows < enough_rows:
                next_frame = next(frames, None)
                if next_frame is None:
                    break
                gathered.append(next_frame)
                n_rows += len(next_frame)
            table = pa.Table.from_pandas(pd.concat(gathered), preserve_index=False, nthreads=1)
            computed = pd.DataFrame(dict(zip(names, function(table), strict=True)))
            start = 0
            for frame in gathered:
                yield computed[start : start + len(frame)]
                start += len(frame)

    # Spark reads the kind of function from its annotations, which an executor must be able to load.
    run.__annotations__ = {"frames": Iterator[pd.DataFrame], "return": Iterator[pd.DataFrame]}
    # Spark would compute a deterministic function once more for a filter on its result.
    function = pandas_udf(run, schema).asNondeterministic()  # type: ignore[call-overload]
    copies = 1
    if df.sparkSession.version.startswith("3."):
        copies = math.ceil(width / _VALUES_A_ROW)
    rows = _with_fillers(df, copies) if copies > 1 else df
    rows = rows.withColumn("computed", function(F.struct(*inputs)))
    if copies > 1:
        rows = rows.where("copy = 1")
    return rows.select(*df.columns, "computed.*")


def _with_fillers(df: DataFrame, copies: int) -> DataFrame:
    """Follow each row with rows of nulls, because Spark 3.5 sizes its batches by rows alone.

    Each row becomes `copies` rows. The new column `copy` numbers them, and is 1 for the real row.
    """
    spread = df.selectExpr("*", f"explode(sequence(1, {copies})) AS copy")
    return spread.withColumns({name: F.expr(f"IF(copy = 1, {name}, NULL)") for name in df.columns})
