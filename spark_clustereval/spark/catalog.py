"""Naming, describing and dropping the tables of a catalog."""

from __future__ import annotations

import re
from contextlib import suppress

from pyspark.sql import SparkSession

from spark_clustereval.spark.failures import unlogged_errors

_NAME_PART = r"`(?:[^`]|``)+`|[\w-]+"


def quoted_name(name: str) -> str | None:
    """Return a dotted name as it is safe to put in a query, or None for any other text."""
    if not re.fullmatch(rf"({_NAME_PART})(\.({_NAME_PART}))*", name):
        return None
    return ".".join(
        part if part[0] == "`" else f"`{part}`" for part in re.findall(_NAME_PART, name)
    )


def text_literal(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def details_of(spark: SparkSession, table: str) -> dict[str, str]:
    """Return what the catalog says of a table, such as its "Provider" and "Location"."""
    rows = spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()
    headings = [index for index, row in enumerate(rows) if row[0].startswith("# Detailed Table")]
    # Above that heading stand the columns, which may have any name.
    return {row[0]: row[1] for row in rows[headings[-1] :]} if headings else {}


def provider_of(spark: SparkSession, table: str) -> str:
    """Return a table's format in lower case, or "" for a view."""
    return details_of(spark, table).get("Provider", "").lower()


def tables_named(spark: SparkSession, schema: str, prefix: str) -> set[str]:
    """Return the names in a schema that begin with the prefix, which is a word."""
    return {row[1] for row in spark.sql(f"SHOW TABLES IN {schema} LIKE '{prefix}*'").collect()}


def drop_table(spark: SparkSession, table: str) -> None:
    # Without PURGE, Iceberg keeps the files of a dropped table. A catalog that removes such files
    # itself, as Nessie and S3 Tables do, refuses it.
    if provider_of(spark, table) == "iceberg":
        with suppress(Exception), unlogged_errors():
            spark.sql(f"DROP TABLE {table} PURGE")
            return
    spark.sql(f"DROP TABLE IF EXISTS {table}")
