"""Where a job's rows come from, and the filter that chooses among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from spark_clustereval.runs.redaction import without_credentials
from spark_clustereval.spark.failures import explained, unlogged_errors


@dataclass(frozen=True, repr=False)
class Source:
    """A path or a catalog table that a job reads, with the flags that say how to read it.

    Each field holds the flag of its name: `where` is --input-where or --truth-where.
    """

    path: str | None
    table: str | None = None
    format: str | None = None
    where: str | None = None
    encoding: str = "UTF-8"
    separator: str | None = None
    decimal: str | None = None
    null: Sequence[str] | None = None
    escape: str = '"'
    version: str | None = None
    sheet: str | None = None
    # "input" or "truth": the flags that set the above begin with it.
    role: str = "input"

    def __str__(self) -> str:
        return f"--{self.role} {self.name}" if self.path else f"--{self.role}-table {self.name}"

    @property
    def name(self) -> str:
        """The path without its credentials, or the table. Only this may be shown or stored."""
        return without_credentials(self.path) if self.path else str(self.table)

    def flag(self, setting: str) -> str:
        """Return the flag that sets a field of this source, such as --input-format."""
        return f"--{self.role}-{setting}"


def resolved(df: DataFrame) -> DataFrame:
    """Return `df` after making Spark analyse it, so that any error is raised here.

    Connect raises nothing until it is asked for the schema.
    """
    df.schema  # noqa: B018
    return df


def keep_rows(df: DataFrame, source: Source, advice: str = "") -> DataFrame:
    """Apply the source's filter, if it has one. `advice` ends the message of a bad filter."""
    if not source.where:
        return df
    with explained(f"Cannot apply {source.flag('where')}", advice), unlogged_errors():
        # Without the select, Connect reuses the known schema and never looks at the condition.
        return resolved(df.where(source.where).select("*"))
