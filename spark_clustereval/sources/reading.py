"""Reading a table or files of any supported format."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, Interfered
from spark_clustereval.inputs.changes import watch_rows
from spark_clustereval.inputs.columns import quoted
from spark_clustereval.log import log
from spark_clustereval.sources.csv.reading import filtered_and_typed, read_csv
from spark_clustereval.sources.files import Files
from spark_clustereval.sources.parquet_files import read_parquet
from spark_clustereval.sources.snapshots import read_snapshot
from spark_clustereval.sources.source import Source, keep_rows
from spark_clustereval.sources.table_formats import (
    refuse_files_of_a_table,
    require_readable_by_path,
    table_format_at,
)
from spark_clustereval.sources.text_categories import with_list, with_times_and_booleans
from spark_clustereval.sources.text_vectors import with_vector
from spark_clustereval.sources.wanted import Wanted
from spark_clustereval.sources.workbooks import read_workbooks
from spark_clustereval.spark.failures import explained

_FORMAT_BY_EXTENSION = {
    "csv": "csv",
    "tsv": "csv",
    "txt": "csv",
    "tab": "csv",
    "json": "json",
    "jsonl": "json",
    "ndjson": "json",
    "parquet": "parquet",
    "pq": "parquet",
    "xlsx": "xlsx",
    "xlsm": "xlsx",
    "orc": "orc",
}


class Reader:
    """Reads the sources of one run, so that all of the run's queries see the same rows."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark
        # The version that was read of each Delta or Iceberg table, by the source's role.
        self.versions: dict[str, str] = {}
        # For every other source, a function that describes how it has changed since.
        self._watched: list[tuple[Source, Callable[[], str | None]]] = []

    def read(
        self,
        source: Source,
        *,
        ids: Sequence[str] = (),
        numbers: Sequence[str] = (),
        vectors: Sequence[str] = (),
        either: Sequence[str] = (),
        mixed: Sequence[str] = (),
        optional: Collection[str] = (),
    ) -> DataFrame:
        """Read a source's table or files, and apply its filter.

        `ids`, `numbers` and `vectors` name the columns that the job needs. In a CSV file they
        identify the header and decide the types. A column in `either` holds numbers there if all
        of its values are numbers, and otherwise text. `mixed` names features of any type: in CSV
        and JSON they may also hold booleans or times, unless they are in `ids` too, and a single
        one may hold lists. The source may lack the `optional` ones among these columns.
        """
        wanted = Wanted(ids, numbers, vectors, [*either, *mixed], optional)
        with explained(f"Cannot read {source}"):
            format = None
            if source.path:
                format = source.format or table_format_at(self._spark, source.path)
            if source.path is None or format in ("delta", "iceberg"):
                df = self._read_table(source, format, wanted.names)
            else:
                df, format = self._read_files(source, wanted)
            df = _with_nulls(df, _text_columns(df, wanted.either), source)
            for name in _text_columns(df, vectors):
                df = with_vector(df, name, source)
            if len(mixed) == 1:
                for name in _text_columns(df, mixed):
                    df = with_list(df, name, source)
            if format in ("csv", "json", "xlsx"):
                untyped = [name for name in mixed if name not in ids]
                df = with_times_and_booleans(df, _text_columns(df, untyped), source)
            return df

    def require_unchanged(self) -> None:
        """Raise if a source that was not read at a fixed version has changed since it was read."""
        while self._watched:
            source, describe_change = self._watched.pop()
            change = describe_change()
            if change:
                raise InputChanged(
                    f"{source} changed while the job read it: {change}. The run is not stored. "
                    "Run the job when nothing writes there, or on a copy, or on a Delta or "
                    "Iceberg table, which it reads at one version."
                )

    def _read_table(self, source: Source, format: str | None, needed: Sequence[str]) -> DataFrame:
        """Return the filtered rows of a table, read at one fixed version if that is possible.

        Otherwise a checksum of the `needed` columns is taken now, for `require_unchanged` to
        compare.
        """
        if format == "iceberg":
            require_readable_by_path(self._spark, source)
        read_as = f" as {format.title()}" if format else ""
        with explained(f"Cannot read {source}{read_as}"):
            snapshot = read_snapshot(self._spark, source, format)
        df = keep_rows(snapshot.df, source)
        if snapshot.version is not None:
            self.versions[source.role] = snapshot.version
            log.info("Reading %s at version %s", source, snapshot.version)
        else:
            self._watched.append((source, watch_rows(df, needed)))
        return df

    def _read_files(self, source: Source, wanted: Wanted) -> tuple[DataFrame, str]:
        """Return the rows of plain files, and their format."""
        if source.version is not None:
            raise InputError(
                f"{source.flag('version')} needs a Delta or Iceberg table, but {source} is plain "
                "files, which keep no versions."
            )
        files = Files(self._spark, str(source.path))
        if not files.names:
            raise InputError(f"{source} holds no data: it has no files.")
        self._watched.append((source, files.change))
        examples = _file_of_each_format(files.names)
        if {source.format, *examples} & {"parquet", "orc"}:
            refuse_files_of_a_table(self._spark, source, files.names)
        format = source.format or _only_format(examples, source)
        if format == "xlsx":
            text = read_workbooks(files, source, wanted)
            df = filtered_and_typed(text, source, wanted, semicolons=False)
        elif format == "csv":
            df = read_csv(self._spark, source, files.names, files.partitions, wanted)
        elif format == "parquet":
            df = read_parquet(files, source, wanted.names)
        elif format == "json":
            df = _read_json(files, source)
        else:
            df = keep_rows(files.load(format), source)
        return df, format


class InputChanged(Interfered):
    """A source changed during the job."""


def _read_json(files: Files, source: Source) -> DataFrame:
    options = {"mode": "FAILFAST"}
    # Told that it is UTF-8, Spark replaces bad bytes; left alone, it refuses them.
    if source.encoding.upper() != "UTF-8":
        options["encoding"] = source.encoding
    advice = f"JSON needs one object a line; for other text, set {source.flag('encoding')}."
    with explained(f"Cannot read {source}", advice):
        df = files.load("json", None, **options)
    return keep_rows(df, source)


def _text_columns(df: DataFrame, names: Sequence[str]) -> list[str]:
    """Return the named columns that hold text of any collation, as `df` spells their names."""
    lowered = [name.lower() for name in names]
    texts = [field.name for field in df.schema if isinstance(field.dataType, T.StringType)]
    return [name for name in texts if name.lower() in lowered]


def _with_nulls(df: DataFrame, names: Sequence[str], source: Source) -> DataFrame:
    """Turn the source's texts for a missing value into nulls, in the named columns."""
    if not (source.null and names):
        return df
    columns = {}
    for name in names:
        # The cast drops any collation, under which "NA" might also match the value "na".
        is_missing = quoted(name).cast(T.StringType()).isin(*source.null)
        columns[name] = F.when(~is_missing, quoted(name))
    return df.withColumns(columns)


def _file_of_each_format(files: Sequence[str]) -> dict[str | None, str]:
    """Return an example file for each format, by extension. An unknown format has the key None."""
    examples = {}
    for file in files:
        uncompressed = re.sub(r"\.(gz|bz2|deflate|zst|snappy|lz4)$", "", file.lower())
        extension = uncompressed.rpartition(".")[2]
        examples[_FORMAT_BY_EXTENSION.get(extension)] = file
    return examples


def _only_format(examples: dict[str | None, str], source: Source) -> str:
    """Return the format of the example files, or raise unless they share one that is known."""
    format = next(iter(examples))
    if format is None or len(examples) > 1:
        names = " and ".join(file.rpartition("/")[2] for file in examples.values())
        raise InputError(
            f"Cannot tell one format from the file names of {source} ({names}). Set "
            f"{source.flag('format')} to parquet, orc, json, csv or xlsx, or pick files with a "
            "glob. Save any other kind of spreadsheet as .xlsx first."
        )
    return format
