"""Where a job's rows come from, and Spark's failures there as plain messages."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError


@dataclass(frozen=True)
class Source:
    path: str | None
    table: str | None = None
    format: str | None = None
    where: str | None = None
    encoding: str = "UTF-8"
    separator: str | None = None
    decimal: str | None = None
    null: Sequence[str] | None = None
    escape: str = '"'
    # "input" or "truth": the flags that set the above begin with it.
    role: str = "input"

    def __str__(self) -> str:
        return f"--{self.role} {self.path}" if self.path else f"--{self.role}-table {self.table}"

    def flag(self, setting: str) -> str:
        return f"--{self.role}-{setting}"


def resolved(df: DataFrame) -> DataFrame:
    """Connect raises nothing until it is asked for the schema."""
    df.schema  # noqa: B018
    return df


def keep_rows(df: DataFrame, source: Source) -> DataFrame:
    with explained(f"Cannot apply {source.flag('where')}"):
        return resolved(df.where(source.where)) if source.where else df


def literal_path(path: str) -> str:
    """Spark reads a path as a glob."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


def cause_of(error: Exception) -> str:
    """The line of a Spark error that says what is wrong, without the stack."""
    text = str(error).partition("JVM stacktrace:")[0].strip()
    causes = re.findall(r"^(?:Caused by)?: (?:[\w.$]+: )?(.+)", text, re.MULTILINE)
    return (causes[-1] if causes else text.partition("\n")[0]).partition(" SQLSTATE")[0][:500]


@contextmanager
def explained(what: str, advice: str = "") -> Iterator[None]:
    """Classic Spark, Connect and Delta share no exception class below Exception."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j", "delta")):
            raise
        raise InputError(f"{what}: {cause_of(error).rstrip('.')}. {advice}".strip()) from None
