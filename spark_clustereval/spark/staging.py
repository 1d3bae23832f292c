"""Temporary tables in a folder or a schema that the caller names."""

from __future__ import annotations

import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.log import log
from spark_clustereval.spark.catalog import drop_table, quoted_name, tables_named
from spark_clustereval.spark.failures import cause_of, is_bad_input
from spark_clustereval.spark.folders import STRICT, files_under, literal_path, remove_folder

Kind = TypeVar("Kind", bound=T.DataType)


@contextmanager
def tidying() -> Iterator[None]:
    """Go on if temporary tables cannot be removed, since no result depends on that."""
    try:
        yield
    except Exception as error:
        log.warning("Temporary tables could not be removed: %s", cause_of(error))


def _nullable(kind: Kind, by_position: bool) -> Kind:
    found: Any = kind
    if isinstance(kind, T.StructType):
        found = T.StructType()
        for n, each in enumerate(kind):
            name, metadata = (f"c{n}", None) if by_position else (each.name, each.metadata)
            found.add(name, _nullable(each.dataType, by_position), metadata=metadata)
    elif isinstance(kind, T.ArrayType):
        found = T.ArrayType(_nullable(kind.elementType, by_position))
    elif isinstance(kind, T.MapType):
        found = T.MapType(
            _nullable(kind.keyType, by_position), _nullable(kind.valueType, by_position)
        )
    return cast(Kind, found)


def _as(df: DataFrame, schema: T.StructType) -> DataFrame:
    """Give the columns, and the fields inside them, the names and types of the schema."""
    numbered = df.toDF(*(f"c{n}" for n in range(len(schema))))
    return numbered.select(
        *(
            F.col(f"c{n}").cast(field.dataType).alias(field.name, metadata=field.metadata)
            for n, field in enumerate(schema)
        )
    )


class Staging(ABC):
    """Writes tables under a name of its own, and removes only those."""

    def __init__(self, spark: SparkSession, place: str, name: str) -> None:
        self._spark = spark
        self._place = place
        self._name = name
        # Whether this object has written anything that it has not removed.
        self.used = False

    def put(self, df: DataFrame, table: str | None = None) -> DataFrame:
        """Write the rows under a name that is new, and return a DataFrame that reads them back.

        A catalog may refuse the names of the caller's columns, so they are stored by position.
        """
        own = _nullable(df.schema, False)
        stored = _nullable(df.schema, True)
        written = self.put_named(_as(df, stored), table or f"t{uuid.uuid4().hex[:12]}")
        return _as(written, own)

    def put_named(self, df: DataFrame, table: str) -> DataFrame:
        """Like `put`, for columns of our own naming that another process may `get`."""
        self.used = True
        self._write(df, table)
        return self.get(table, df.schema)

    def clean_up(self) -> None:
        with tidying():
            self._remove_all()
            self.used = False

    @abstractmethod
    def get(self, table: str, schema: T.StructType | str) -> DataFrame: ...

    @abstractmethod
    def tables(self) -> set[str]:
        """Return the tables that are there, whichever process wrote them."""

    @abstractmethod
    def remove(self, table: str) -> None: ...

    @abstractmethod
    def _write(self, df: DataFrame, table: str) -> None: ...

    @abstractmethod
    def _remove_all(self) -> None: ...


class FolderStaging(Staging):
    @property
    def _folder(self) -> str:
        # Spark's readers skip a folder that begins with an underscore, so nobody else sees it.
        return f"{self._place}/_{self._name}"

    def get(self, table: str, schema: T.StructType | str) -> DataFrame:
        reader = self._spark.read.options(**STRICT).schema(schema)
        return reader.parquet(literal_path(f"{self._folder}/{table}"))

    def tables(self) -> set[str]:
        files = files_under(self._spark, literal_path(self._folder))
        return {file.split("/")[-2] for file in files}

    def remove(self, table: str) -> None:
        remove_folder(self._spark, f"{self._folder}/{table}")

    def _write(self, df: DataFrame, table: str) -> None:
        df.write.parquet(f"{self._folder}/{table}")

    def _remove_all(self) -> None:
        remove_folder(self._spark, self._folder)


class SchemaStaging(Staging):
    def _full_name(self, table: str) -> str:
        return f"{self._place}.{self._name}_{table}"

    def get(self, table: str, schema: T.StructType | str) -> DataFrame:
        df = self._spark.read.options(**STRICT).table(self._full_name(table))
        # A catalog schema may give text a default collation, under which "a" equals "A".
        collated = [name for name, type_name in df.dtypes if "collate" in type_name]
        if not collated:
            return df
        if isinstance(schema, str):
            schema = self._spark.createDataFrame([], schema).schema
        casts = {
            field.name: F.col(field.name).cast(field.dataType)
            for field in _nullable(schema, False)
            if field.name in collated
        }
        return df.withColumns(casts)

    def tables(self) -> set[str]:
        prefix = f"{self._name}_"
        return {
            name.removeprefix(prefix) for name in tables_named(self._spark, self._place, prefix)
        }

    def remove(self, table: str) -> None:
        drop_table(self._spark, self._full_name(table))

    def _write(self, df: DataFrame, table: str) -> None:
        # In two steps, because the REST catalogs of Glue and S3 Tables stage no creation.
        self._spark.catalog.createTable(self._full_name(table), schema=_nullable(df.schema, False))
        df.write.insertInto(self._full_name(table))

    def _remove_all(self) -> None:
        for table in self.tables():
            self.remove(table)


def staging_at(spark: SparkSession, place: str | os.PathLike[str]) -> Staging:
    """Return a staging of a new name. A path object, or a text with a slash, is a folder."""
    name = f"clustereval_staging_{uuid.uuid4().hex}"
    if isinstance(place, os.PathLike) or re.search(r"[/\\]", str(place)):
        return FolderStaging(spark, str(place).rstrip("/"), name)
    schema = quoted_name(str(place))
    if not (schema and _schema_exists(spark, schema)):
        raise InputError(
            f"{option_text('staging', place)} is not a schema that exists. Create the schema, or "
            f"name a folder with a slash, as in './{place}'."
        )
    return SchemaStaging(spark, schema, name)


def _schema_exists(spark: SparkSession, name: str) -> bool:
    try:
        return spark.catalog.databaseExists(name)
    except AnalysisException as error:
        if not is_bad_input(error):
            raise
        return False
