"""One run of a job: its phases, its results, and the record of it."""

from __future__ import annotations

import json
import logging
import platform
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.app.options import Options
from spark_clustereval.app.storage import Store
from spark_clustereval.app.tables import FORMAT_VERSION, columns_of
from spark_clustereval.scores import Scores
from spark_clustereval.version import __version__

log = logging.getLogger("spark_clustereval")


@contextmanager
def phase(name: str) -> Iterator[None]:
    log.info("%s ...", name)
    start = time.monotonic()
    yield
    log.info("%s took %.1f s", name, time.monotonic() - start)


class Run:
    def __init__(self, spark: SparkSession, job: str, options: Options) -> None:
        self.spark, self.job, self.options = spark, job, options
        self.created_at = datetime.now(timezone.utc)
        self.id = options.run_id or f"{self.created_at:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        self.input = options.input or options.input_table
        self.dataset = options.dataset or options.input_table or _file_name(options.input)
        self.tables: dict[str, DataFrame] = {}
        self.store = Store(spark, options.output, self.id)

    def add_table(self, name: str, frame: DataFrame, **constants: Any) -> None:
        kinds = columns_of(name)
        values = {field.name: _storable(field) for field in frame.schema if field.name in kinds}
        values |= {key: F.lit(value) for key, value in constants.items()}
        frame = frame.select(*(value.cast(kinds[key]).alias(key) for key, value in values.items()))
        if name in self.tables:
            frame = self.tables[name].unionByName(frame, allowMissingColumns=True)
        self.tables[name] = frame

    def add_scores(self, scores: Scores, clustering: str, **constants: Any) -> None:
        print(f"\n{clustering}\n{scores}\n", flush=True)
        self.add_table("metrics", scores.to_df(self.spark), clustering=clustering, **constants)

    def save(self) -> None:
        stamp = {"created_at": F.lit(self.created_at), "dataset": F.lit(self.dataset)}
        self.tables["metrics"] = self.tables["metrics"].withColumns(stamp).repartition(1)
        with phase(f"Writing run {self.id}"):
            self.store.write(self.tables)
            record = {
                "format_version": FORMAT_VERSION,
                "status": "succeeded",
                "job": self.job,
                "duration_seconds": (datetime.now(timezone.utc) - self.created_at).total_seconds(),
                "input": self.input,
                "options": json.dumps(vars(self.options), default=str),
                "versions": json.dumps(self._versions()),
            }
            row = self.spark.range(0, 1, 1, 1).withColumns({k: F.lit(v) for k, v in record.items()})
            self.store.finish(row.withColumns(stamp))

    def _versions(self) -> dict[str, str]:
        return {
            "spark_clustereval": __version__,
            "spark": self.spark.version,
            "python": platform.python_version(),
        }


def _storable(field: T.StructField) -> Column:
    """Ids of every type share a text column, so that all runs fit one table."""
    column = F.col(field.name)
    if isinstance(field.dataType, T.BinaryType):
        return F.hex(column)
    return F.to_json(column) if isinstance(field.dataType, T.StructType) else column


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]
