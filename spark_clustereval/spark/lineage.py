"""Cutting a table off from the query that made it, so that work in rounds does not pile up."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.errors import InputError
from spark_clustereval.log import log
from spark_clustereval.spark.failures import has_kind
from spark_clustereval.spark.staging import Staging, staging_at, tidying

Result = TypeVar("Result")
StagingPlace = str | os.PathLike[str] | Staging | None
_ATTEMPTS = 3


class Lineage:
    """Writes tables to a staging place if there is one, and else to the executors' own disks."""

    def __init__(self, spark: SparkSession, place: StagingPlace) -> None:
        self._spark = spark
        self._is_own = not isinstance(place, Staging)
        self._staging = (
            place if place is None or isinstance(place, Staging) else staging_at(spark, place)
        )
        self._staged: list[tuple[DataFrame, str]] = []

    @cached_property
    def can_cut(self) -> bool:
        if self._staging is not None:
            return True
        try:
            self._spark.range(0, 0, 1, 1).localCheckpoint()
        except Exception:
            # Each platform that lacks it refuses in its own way.
            return False
        return True

    def require(self, what: str) -> None:
        if not self.can_cut:
            raise InputError(
                f"{what} Spark then works in rounds, and this platform keeps no local checkpoint "
                "between them. Give staging: a folder or a schema for temporary tables."
            )

    def cut(self, df: DataFrame) -> DataFrame:
        """Compute the rows now, and return a table that reads them. Without a place, do nothing."""
        if self._staging is None:
            return df.localCheckpoint() if self.can_cut else df
        name = f"t{uuid.uuid4().hex[:12]}"
        self._staged.append((self._staging.put(df, name), name))
        return self._staged[-1][0]

    def cut_for_next_round(self, df: DataFrame) -> DataFrame:
        """Like `cut`, for a table that joins of it will replace, again and again.

        A checkpoint keeps Spark's estimate of the size, and a join multiplies estimates. Their
        digits would triple in each round, until planning takes longer than the work. Spark drops
        the estimate only for a table that has one column twice, and logs a warning when it does.
        """
        if self._staging is not None:
            return self.cut(df)
        names = df.columns
        return self.cut(df.select(*names, names[0])).toDF(*names, "repeated").drop("repeated")

    def release(self, *tables: DataFrame) -> None:
        """Remove staged tables. Spark removes a checkpoint itself, once nothing refers to it."""
        for entry in [each for each in self._staged if any(each[0] is table for table in tables)]:
            assert self._staging is not None
            with tidying():
                self._staging.remove(entry[1])
            self._staged = [each for each in self._staged if each is not entry]

    def keep_only(self, *tables: DataFrame) -> None:
        self.release(*(own for own, _ in self._staged if not any(own is each for each in tables)))

    def close(self) -> None:
        self.keep_only()
        if self._staging is not None and self._is_own and self._staging.used:
            self._staging.clean_up()

    def surviving_executors(self, work: Callable[[], Result]) -> Result:
        """Begin the work again if an executor dies, since its checkpoints go with it."""
        for _ in range(_ATTEMPTS - 1):
            try:
                return work()
            except Exception as error:
                # Spark 3.5 has no error class for this.
                lost = has_kind(error, "CHECKPOINT_RDD_BLOCK") or "Checkpoint block rdd_" in str(
                    error
                )
                if not lost:
                    self.close()
                    raise
                log.warning(
                    "An executor was lost, so the work begins again. With staging it need not."
                )
        return work()
