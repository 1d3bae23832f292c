"""Naming, describing and dropping the tables of a catalog."""

from __future__ import annotations

import re
from contextlib import suppress

from pyspark.sql import SparkSession

from spark_clustereval.spark.failures import unlogged_errors

_NAME_PART = r"`(?:[^`]|``)+`|[\w-]+"


def quoted_name(name: str) -> str | None:
    """Return a dotted name with each part in backticks, or None if the text is no such name."""
    if not re.fullmatch(rf"({_NAME_PART})(\.({_NAME_PART}))*", name):
        return None
    parts = re.findall(_NAME_PART, name)
    return ".".join(part if part.startswith("`") else f"`{part}`" for part in parts)


def text_literal(text: str) -> str:
    """Return the text as a string literal of Spark SQL, with quotes and backslashes escaped."""
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def details_of(spark: SparkSession, table: str) -> dict[str, str]:
    """Return what the catalog says of a table, such as its "Provider" and "Location"."""
    rows = spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()
    entries = [(key, value) for key, value, *_ in rows]
    headings = [
        index for index, (key, _) in enumerate(entries) if key.startswith("# Detailed Table")
    ]
    if not headings:
        return {}
    # Above the last such heading stand the table's columns, which may have any name.
    return dict(entries[headings[-1] :])


def provider_of(spark: SparkSession, table: str) -> str:
    """Return a table's format in lower case, or "" for a view."""
    return details_of(spark, table).get("Provider", "").lower()


def tables_named(spark: SparkSession, schema: str, prefix: str) -> set[str]:
    """Return the names of a schema's tables that begin with `prefix`, which must be one word."""
    rows = spark.sql(f"SHOW TABLES IN {schema} LIKE '{prefix}*'").collect()
    return {name for _namespace, name, *_ in rows}


def drop_table(spark: SparkSession, table: str) -> None:
    """Drop a table, together with its files where the catalog allows that."""
    # Without PURGE, Iceberg keeps the files of a dropped table. A catalog that removes such files
    # itself, as Nessie and S3 Tables do, refuses it.
    if provider_of(spark, table) == "iceberg":
        with suppress(Exception), unlogged_errors():
            spark.sql(f"DROP TABLE {table} PURGE")
            return
    spark.sql(f"DROP TABLE IF EXISTS {table}")
