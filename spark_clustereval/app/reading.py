"""Reading a table or files of any supported format."""

from __future__ import annotations

import re
from collections.abc import Sequence
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.app.csv_files import read_csv
from spark_clustereval.app.parquet_files import read_parquet
from spark_clustereval.app.source import Source, explained, keep_rows, resolved
from spark_clustereval.app.text_vectors import with_vector
from spark_clustereval.errors import InputError

_FORMATS = {
    **dict.fromkeys(("csv", "tsv", "txt", "tab"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    "orc": "orc",
}


def read(
    spark: SparkSession,
    source: Source,
    *,
    ids: Sequence[str] = (),
    numbers: Sequence[str] = (),
    vectors: Sequence[str] = (),
) -> DataFrame:
    """Read a source's table or files, and apply its filter.

    `ids`, `numbers` and `vectors` name the columns that the job needs. In a CSV file they identify
    the header and decide the types.
    """
    with explained(f"Cannot read {source}"):
        df = _load(spark, source, ids, numbers, vectors)
        wanted = [name.lower() for name in vectors]
        for name, kind in df.dtypes:
            if kind == "string" and name.lower() in wanted:
                df = with_vector(df, name, source)
        return df


def _load(
    spark: SparkSession,
    source: Source,
    ids: Sequence[str],
    numbers: Sequence[str],
    vectors: Sequence[str],
) -> DataFrame:
    if source.path is None:
        return keep_rows(resolved(spark.table(str(source.table))), source)
    if source.format == "delta" or (source.format is None and is_delta(spark, source.path)):
        with explained(f"Cannot read {source} as a Delta table"):
            return keep_rows(resolved(spark.read.format("delta").load(source.path)), source)
    listing = spark.read.format("binaryFile").load(source.path)
    files = sorted(unquote(file) for file in listing.inputFiles())
    if not files:
        raise InputError(f"{source} holds no data: it has no files.")
    kind = source.format or _format_of(files, source)
    if kind == "csv":
        partitions = listing.columns[4:]
        return read_csv(spark, source, files, partitions, ids, numbers, vectors)
    if kind == "parquet":
        return read_parquet(spark, source, [*ids, *numbers, *vectors])
    if kind != "json":
        return keep_rows(resolved(spark.read.format(kind).load(source.path)), source)
    # Told that it is UTF-8, Spark replaces bad bytes; left alone, it refuses them.
    encoding = None if source.encoding.upper() == "UTF-8" else source.encoding
    advice = f"JSON needs one object a line; for other text, set {source.flag('encoding')}."
    with explained(f"Cannot read {source}", advice):
        df = resolved(spark.read.json(source.path, mode="FAILFAST", encoding=encoding))
    return keep_rows(df, source)


def is_delta(spark: SparkSession, path: str) -> bool:
    return bool(files_under(spark, f"{path.rstrip('/')}/_delta_log"))


def files_under(spark: SparkSession, path: str) -> list[str]:
    """List the files under a path, except those whose names begin with a dot or an underscore."""
    reader = spark.read.format("binaryFile").options(
        recursiveFileLookup=True, ignoreMissingFiles=True
    )
    try:
        return [unquote(file) for file in reader.load(path).inputFiles()]
    except AnalysisException:
        return []


def _format_of(files: Sequence[str], source: Source) -> str:
    endings = (re.sub(r"\.(gz|bz2|deflate|zst|snappy|lz4)$", "", f.lower()) for f in files)
    examples = {_FORMATS.get(e.rpartition(".")[2]): f for e, f in zip(endings, files, strict=True)}
    (kind, *others) = examples
    if kind is None or others:
        names = " and ".join(file.rpartition("/")[2] for file in examples.values())
        raise InputError(
            f"Cannot tell one format from the file names of {source} ({names}). Set "
            f"{source.flag('format')} to parquet, orc, json or csv, or pick files with a glob. "
            "Save a workbook as CSV first."
        )
    return kind
