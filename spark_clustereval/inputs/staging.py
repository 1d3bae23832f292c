"""Temporary tables in a folder or a schema that the caller names."""

from __future__ import annotations

import os
import re
import uuid

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.errors import InputError

_NAME_PART = r"`(?:[^`]|``)+`|[\w-]+"


def literal_path(path: str) -> str:
    """Escape a path, which Spark would otherwise read as a glob."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


def quoted_schema(name: str) -> str | None:
    """Return SCHEMA or CATALOG.SCHEMA as it is safe to put in a query, or None for other text."""
    if not re.fullmatch(rf"({_NAME_PART})(\.({_NAME_PART}))*", name):
        return None
    return ".".join(
        part if part[0] == "`" else f"`{part}`" for part in re.findall(_NAME_PART, name)
    )


class Staging:
    """Writes tables under names of its own, and removes only those.

    A path object, or a text with a slash, is a folder. Any other text is a schema.
    """

    def __init__(self, spark: SparkSession, place: str | os.PathLike[str]) -> None:
        self._spark = spark
        self._written: list[str] = []
        self._is_folder = isinstance(place, os.PathLike) or bool(re.search(r"[/\\]", str(place)))
        self._place = str(place).rstrip("/") if self._is_folder else quoted_schema(str(place))
        if not self._is_folder and not (self._place and self._schema_exists(self._place)):
            raise InputError(
                f"staging={place!r} is not a schema that exists. Create the schema, or name a "
                f"folder with a slash, as in './{place}'."
            )

    def _schema_exists(self, name: str) -> bool:
        try:
            return self._spark.catalog.databaseExists(name)
        except AnalysisException:
            return False

    def put(self, df: DataFrame) -> DataFrame:
        """Write the rows, and return a DataFrame that reads them back."""
        name = f"clustereval_staging_{uuid.uuid4().hex}"
        if not self._is_folder:
            self._written.append(f"{self._place}.{name}")
            df.write.saveAsTable(self._written[-1])
            return self._spark.table(self._written[-1])
        # Spark's readers skip a folder that begins with an underscore, so nobody else sees it.
        self._written.append(f"{self._place}/_{name}")
        path = f"{self._written[-1]}/rows"
        df.write.parquet(path)
        return self._spark.read.schema(df.schema).parquet(literal_path(path))

    def clean_up(self) -> None:
        while self._written:
            name = self._written.pop()
            if self._is_folder:
                self._remove_folder(name)
            else:
                self._spark.sql(f"DROP TABLE IF EXISTS {name}")

    def _remove_folder(self, folder: str) -> None:
        # The DataFrame API cannot delete, so that takes Hadoop's own, which Connect does not have.
        jvm = vars(self._spark).get("_jvm")
        if jvm is None:
            self._spark.range(0, 0, 1, 1).write.mode("overwrite").parquet(f"{folder}/rows")
            return
        path = jvm.org.apache.hadoop.fs.Path(folder)
        settings = self._spark._jsparkSession.sessionState().newHadoopConf()
        path.getFileSystem(settings).delete(path, True)
