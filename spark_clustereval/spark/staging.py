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

SparkType = TypeVar("SparkType", bound=T.DataType)


@contextmanager
def tidying() -> Iterator[None]:
    """Turn a failure to remove temporary tables into a warning, since no result depends on it."""
    try:
        yield
    except Exception as error:
        log.warning("Temporary tables could not be removed: %s", cause_of(error))


def _nullable(data_type: SparkType, *, by_position: bool = False) -> SparkType:
    """Return the type with nulls allowed at every level.

    With `by_position`, the fields of every struct are also named c0, c1 and so on, and lose their
    metadata.
    """
    nullable: Any = data_type
    if isinstance(data_type, T.StructType):
        nullable = T.StructType()
        for position, field in enumerate(data_type):
            field_type = _nullable(field.dataType, by_position=by_position)
            if by_position:
                nullable.add(f"c{position}", field_type)
            else:
                nullable.add(field.name, field_type, metadata=field.metadata)
    elif isinstance(data_type, T.ArrayType):
        nullable = T.ArrayType(_nullable(data_type.elementType, by_position=by_position))
    elif isinstance(data_type, T.MapType):
        key_type = _nullable(data_type.keyType, by_position=by_position)
        value_type = _nullable(data_type.valueType, by_position=by_position)
        nullable = T.MapType(key_type, value_type)
    return cast(SparkType, nullable)


def _with_schema(df: DataFrame, schema: T.StructType) -> DataFrame:
    """Give the columns, and the fields inside them, the schema's names and types, by position."""
    numbered_names = [f"c{position}" for position in range(len(schema))]
    columns = [
        F.col(name).cast(field.dataType).alias(field.name, metadata=field.metadata)
        for name, field in zip(numbered_names, schema, strict=True)
    ]
    return df.toDF(*numbered_names).select(*columns)


class Staging(ABC):
    """A set of temporary tables in a `place`, which is a folder or a catalog schema.

    The stored name of each table holds the staging's `name`, so that a staging removes no table
    but those written under that name.
    """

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
        original_schema = _nullable(df.schema)
        stored_schema = _nullable(df.schema, by_position=True)
        table = table or f"t{uuid.uuid4().hex[:12]}"
        written = self.put_named(_with_schema(df, stored_schema), table)
        return _with_schema(written, original_schema)

    def put_named(self, df: DataFrame, table: str) -> DataFrame:
        """Write the rows with their column names, and return a DataFrame that reads them back.

        Another process can then `get` the table. Every catalog must accept the column names.
        """
        self.used = True
        self._write(df, table)
        return self.get(table, df.schema)

    def clean_up(self) -> None:
        """Remove all tables of this staging. A failure is only logged."""
        with tidying():
            self._remove_all()
            self.used = False

    @abstractmethod
    def get(self, table: str, schema: T.StructType | str) -> DataFrame:
        """Read a table that `put_named` wrote with this schema."""

    @abstractmethod
    def tables(self) -> set[str]:
        """Return the names of this staging's tables, whichever process wrote them."""

    @abstractmethod
    def remove(self, table: str) -> None: ...

    @abstractmethod
    def _write(self, df: DataFrame, table: str) -> None: ...

    @abstractmethod
    def _remove_all(self) -> None: ...


class FolderStaging(Staging):
    """Keeps each temporary table as Parquet files, in a hidden subfolder of a folder."""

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
    """Keeps each temporary table in a catalog schema, with the staging's name as a prefix."""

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
            for field in _nullable(schema)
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
        self._spark.catalog.createTable(self._full_name(table), schema=_nullable(df.schema))
        df.write.insertInto(self._full_name(table))

    def _remove_all(self) -> None:
        for table in self.tables():
            self.remove(table)


def staging_at(spark: SparkSession, place: str | os.PathLike[str]) -> Staging:
    """Return a new, empty staging in a folder or in an existing catalog schema.

    A path object, or a text with a slash, names a folder. Any other text names a schema.
    """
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
