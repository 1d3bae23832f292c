"""Writing one run's tables in an order that leaves a killed run recognisably unfinished."""

from __future__ import annotations

import hashlib
import os
import random
import re
import time
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.app.destinations import (
    CatalogSchema,
    DeltaFolder,
    Destination,
    ParquetFolder,
)
from spark_clustereval.app.migrations import migrate
from spark_clustereval.app.parser import Options
from spark_clustereval.app.source import Source, explained
from spark_clustereval.app.spark_errors import kinds_of
from spark_clustereval.app.tables import SCHEMAS, columns_of
from spark_clustereval.errors import InputError

# Two runs that create a table at once conflict, and the loser need only try again.
_CONFLICTS = (
    "Concurrent",
    "ProtocolChanged",
    "MetadataChanged",
    "ALREADY_EXISTS",
    "DELTA_PATH_EXISTS",
)
_ATTEMPTS = 5


class Store:
    def __init__(self, spark: SparkSession, options: Options, run_id: str) -> None:
        self.spark, self.run_id = spark, run_id
        # A hash is safe in any path or query, and Spark cannot read it back as a number.
        self.run_key = "r" + hashlib.sha256(run_id.encode()).hexdigest()[:32]
        self.destination = _destination(spark, options)
        self.flag = (
            f"--output {options.output}"
            if options.output
            else f"--output-schema {options.output_schema}"
        )

    def check(self, sources: Iterable[Source]) -> None:
        """Fail now if the tables are the input, are not ours, or cannot be written."""
        for source in sources:
            if self._overlaps(source):
                raise InputError(f"{self.flag} would write into {source}. Choose another output.")
        with explained(f"Cannot write to {self.flag}"):
            migrate(self.destination, self.flag)
            for table in SCHEMAS.keys() - {"runs"}:
                self.destination.exists(table)
            self.put("runs", self._empty(), replace=False)

    def replace_results(self, tables: Mapping[str, DataFrame]) -> None:
        """Write all of the run's tables but `runs`, replacing those of an earlier run of this id.

        The earlier run's row in `runs` is removed first, so it stops counting before any of its
        results change.
        """
        for table in SCHEMAS:
            if (
                table not in tables
                and self.destination.exists(table)
                and not self.own(table).isEmpty()
            ):
                self.put(table, self._empty())
        for table, frame in tables.items():
            self.put(table, frame)

    def own(self, table: str) -> DataFrame:
        return self.destination.read(table).where(F.col("run_key") == self.run_key)

    def _empty(self) -> DataFrame:
        return self.spark.range(0).select()

    def put(self, table: str, frame: DataFrame, replace: bool = True) -> None:
        present = set(frame.columns)
        values = {"run_id": F.lit(self.run_id)}
        for name, kind in columns_of(table).items():
            values[name] = (F.col(name) if name in present else F.lit(None)).cast(kind)
        values["run_key"] = F.lit(self.run_key)
        rows = frame.select(*(value.alias(name) for name, value in values.items()))
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                return self.destination.write(table, rows, self.run_key, replace)
            except Exception as error:
                kinds = " ".join([type(error).__name__, *kinds_of(error)])
                if attempt == _ATTEMPTS or not any(each in kinds for each in _CONFLICTS):
                    raise
                time.sleep(random.uniform(0, attempt))

    def _overlaps(self, source: Source) -> bool:
        place = self.destination.place
        if isinstance(self.destination, CatalogSchema):
            *schema, table = (source.table or "").replace("`", "").lower().split(".")
            schema = schema or [self.spark.catalog.currentDatabase().lower()]
            ours = place.replace("`", "").lower().split(".")
            return table in SCHEMAS and all(
                a == b for a, b in zip(ours[::-1], schema[::-1], strict=False)
            )
        if source.path is None:
            return False
        read, written = (
            path.rstrip("/") + "/"
            if re.match(r"(?!file:)\w+:/", path)
            else os.path.realpath(re.sub("^file:/+", "/", path)) + "/"
            for path in (source.path, place)
        )
        # The input may be a glob, which covers the output if it matches one of its parents.
        parts, pattern = written.split("/"), read.split("/")[:-1]
        inside = len(parts) > len(pattern) and all(map(fnmatchcase, parts, pattern))
        return (
            inside
            or written.startswith(read)
            or any(read.startswith(f"{written}{t}/") for t in SCHEMAS)
        )


def _destination(spark: SparkSession, options: Options) -> Destination:
    if options.output:
        kind = DeltaFolder if options.output_format == "delta" else ParquetFolder
        return kind(spark, options.output.rstrip("/"), options.output_format or "parquet")
    # The default is Delta on Databricks, whose catalog takes no managed Parquet table.
    on_databricks = "DATABRICKS_RUNTIME_VERSION" in os.environ
    format = options.output_format or ("delta" if on_databricks else "parquet")
    return CatalogSchema(spark, options.output_schema, format)
