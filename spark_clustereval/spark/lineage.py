"""Cutting a table off from the query that made it, so that work in rounds does not pile up."""

from __future__ import annotations

import inspect
import os
import re
import uuid
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.errors import InputError
from spark_clustereval.log import log
from spark_clustereval.spark.failures import has_kind
from spark_clustereval.spark.settings import setting
from spark_clustereval.spark.staging import Staging, staging_at, tidying

Result = TypeVar("Result")
StagingPlace = str | os.PathLike[str] | Staging | None
_ATTEMPTS = 3
_LOST_FOR_GOOD = (
    f"Rows that were kept on an executor were missing in each of {_ATTEMPTS} attempts. If a table "
    "that this call was given is an earlier result or a local checkpoint, it went with its "
    "executor, so compute it again. With staging, a folder or a schema for temporary tables, no "
    "result depends on an executor."
)


class _StagedTable(NamedTuple):
    df: DataFrame
    name: str


class Lineage:
    """Stores the tables of a computation in rounds, so that no query repeats the earlier rounds.

    To *cut* a table is to compute and store its rows. They go to `place` if it is given, which is
    a folder, a catalog schema or a `Staging`. Otherwise they go to a local checkpoint, on the
    executors' disks.
    """

    def __init__(self, spark: SparkSession, place: StagingPlace) -> None:
        self._spark = spark
        # A staging that the caller made is also the caller's to clean up.
        self._owns_staging = not isinstance(place, Staging)
        if place is None or isinstance(place, Staging):
            self._staging = place
        else:
            self._staging = staging_at(spark, place)
        self._staged: list[_StagedTable] = []

    @cached_property
    def can_cut(self) -> bool:
        """Whether there is a staging place, or else the platform allows local checkpoints."""
        if self._staging is not None:
            return True
        try:
            self._spark.range(0, 0, 1, 1).localCheckpoint()
        except Exception:
            # Each platform that lacks it refuses in its own way.
            return False
        return True

    def require(self, what: str) -> None:
        """Raise unless tables can be cut. `what` is a sentence that says why they must be."""
        if not self.can_cut:
            raise InputError(
                f"{what} Spark then works in rounds, and this platform keeps no local checkpoint "
                "between them. Give staging: a folder or a schema for temporary tables."
            )

    def cut(self, df: DataFrame) -> DataFrame:
        """Compute and store the rows now, and return a DataFrame that reads the stored rows.

        If there is nowhere to store them, return `df` unchanged.
        """
        if self._staging is None:
            return df.localCheckpoint() if self.can_cut else df
        name = f"t{uuid.uuid4().hex[:12]}"
        stored = self._staging.put(df, name)
        self._staged.append(_StagedTable(stored, name))
        return stored

    def cut_for_result(self, df: DataFrame) -> DataFrame:
        """Cut a table that the caller gets, and that nothing can compute again once it is lost.

        A local checkpoint is then kept on two executors. Spark 3.5 has no way to ask for that.
        """
        if self._staging is not None or not self.can_cut:
            return self.cut(df)
        takes_level = "storageLevel" in inspect.signature(df.localCheckpoint).parameters
        # A local Spark has no second executor, and would warn of that for every block.
        is_local = re.fullmatch(r"local(\[.*\])?", setting(self._spark, "spark.master") or "")
        if is_local or not takes_level:
            return self.cut(df)
        return df.localCheckpoint(storageLevel=StorageLevel.MEMORY_AND_DISK_2)

    def cut_for_next_round(self, df: DataFrame) -> DataFrame:
        """Cut a table that each round joins with itself to make the table of the next round.

        A checkpoint keeps Spark's estimate of the size, and a join multiplies estimates. Their
        digits would triple in each round, until planning takes longer than the work. Spark drops
        the estimate only for a table that has one column twice, and logs a warning when it does.
        """
        if self._staging is not None:
            return self.cut(df)
        names = df.columns
        with_repeated_column = self.cut(df.select(*names, names[0]))
        return with_repeated_column.toDF(*names, "repeated").drop("repeated")

    def release(self, *tables: DataFrame) -> None:
        """Remove the stored rows of tables that `cut` returned.

        Spark removes a local checkpoint itself, once nothing refers to it.
        """
        for staged in list(self._staged):
            if not _is_among(staged.df, tables):
                continue
            assert self._staging is not None
            with tidying():
                self._staging.remove(staged.name)
            self._staged = [other for other in self._staged if other is not staged]

    def keep_only(self, *tables: DataFrame) -> None:
        """Remove the stored rows of every table that `cut` returned, except these tables."""
        unwanted = [staged.df for staged in self._staged if not _is_among(staged.df, tables)]
        self.release(*unwanted)

    def close(self) -> None:
        """Remove every staged table, and the staging's folder if this object made the staging."""
        self.keep_only()
        if self._staging is not None and self._owns_staging and self._staging.used:
            self._staging.clean_up()

    def surviving_executors(self, work: Callable[[], Result]) -> Result:
        """Return the result of `work`, and call it again if a lost executor took a checkpoint."""
        attempts = 0
        while True:
            try:
                return work()
            except Exception as error:
                attempts += 1
                if not _is_lost_checkpoint(error):
                    self.close()
                    raise
                if attempts == _ATTEMPTS:
                    self.close()
                    raise InputError(_LOST_FOR_GOOD) from error
                log.warning(
                    "An executor was lost, so the work begins again. With staging it need not."
                )


def _is_among(df: DataFrame, tables: Sequence[DataFrame]) -> bool:
    return any(df is table for table in tables)


def _is_lost_checkpoint(error: Exception) -> bool:
    # Spark 3.5 has no error class for this.
    return has_kind(error, "CHECKPOINT_RDD_BLOCK") or "Checkpoint block rdd_" in str(error)
