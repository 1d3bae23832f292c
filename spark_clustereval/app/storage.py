"""Writing one run's tables without touching any other run."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.app.tables import SCHEMAS, columns_of
from spark_clustereval.errors import InputError


class Store:
    """A folder of tables, each with one subfolder a run."""

    def __init__(self, spark: SparkSession, folder: str, run_id: str) -> None:
        self.spark, self.folder, self.run_id = spark, folder.rstrip("/"), run_id
        # A hash is safe in any path, and Spark cannot read it back as a number.
        self.run_key = "r" + hashlib.sha256(run_id.encode()).hexdigest()[:32]

    def check(self) -> None:
        """Fail now if the tables are not ours or cannot be written."""
        self._tables_with_this_run()
        try:
            self._write("runs", self._empty(), "append")
        except Exception as error:
            cause = re.search(r"Exception: (.*)", str(error))
            raise InputError(
                f"Cannot write to --output {self.folder}: {cause[1] if cause else error}"
            ) from None

    def write(self, tables: Mapping[str, DataFrame]) -> None:
        """Everything but the row in `runs`. An earlier run of this id stops counting first."""
        stale = self._tables_with_this_run() - tables.keys() - {"runs"}
        for table in ("runs", *stale):
            self._write(table, self._empty())
        for table, frame in tables.items():
            self._write(table, frame)

    def finish(self, run: DataFrame) -> None:
        self._write("runs", run)

    def _empty(self) -> DataFrame:
        return self.spark.range(0).select()

    def _write(self, table: str, frame: DataFrame, mode: str = "overwrite") -> None:
        present = set(frame.columns)
        columns = (
            (F.col(name) if name in present else F.lit(None)).cast(kind).alias(name)
            for name, kind in columns_of(table).items()
        )
        stored = frame.select(F.lit(self.run_id).alias("run_id"), *columns)
        stored.write.mode(mode).parquet(f"{self.folder}/{table}/run_key={self.run_key}")

    def _tables_with_this_run(self) -> set[str]:
        found = set()
        for table in SCHEMAS:
            literal = re.sub(r"([*?\[\]{}\\])", r"\\\1", f"{self.folder}/{table}")
            reader = self.spark.read.format("binaryFile").option("recursiveFileLookup", True)
            try:
                files = reader.load(literal).inputFiles()
            except AnalysisException:
                continue
            for file in files:
                ours = re.search(rf"/{table}/run_key=(r[0-9a-f]{{32}})/[^/]+\.parquet$", file)
                if ours is None:
                    raise InputError(
                        f"{self.folder}/{table} holds a file that these jobs did not write: "
                        f"{file}. Choose another --output."
                    )
                if ours[1] == self.run_key:
                    found.add(table)
        return found
