"""Parquet files, without the columns whose types Spark cannot read."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from spark_clustereval.errors import InputError
from spark_clustereval.log import log
from spark_clustereval.sources.files import Files
from spark_clustereval.sources.source import Source, keep_rows
from spark_clustereval.spark.failures import has_kind
from spark_clustereval.spark.folders import literal_path

# The types that Spark's Parquet reader gives to these Arrow types.
_TYPES: dict[pa.DataType, T.DataType] = {
    pa.uint8(): T.ShortType(),
    pa.uint16(): T.IntegerType(),
    pa.uint32(): T.LongType(),
    pa.uint64(): T.DecimalType(20, 0),
    pa.null(): T.IntegerType(),
    **{pa.duration(unit): T.LongType() for unit in ("s", "ms", "us", "ns")},
}
_FOOTER_BYTES = 2**25
_REMEDY = (
    "In pandas, convert float16 with astype('float32'), datetime64[ns] with "
    "astype('datetime64[us]') and other types with astype(str), and save the file again."
)


def read_parquet(files: Files, source: Source, needed: Sequence[str]) -> DataFrame:
    """Read Parquet files, and apply the source's filter.

    A column of a type that Spark cannot read is left out, or refused if it is among `needed`.
    """
    try:
        df = files.load("parquet")
    except Exception as error:
        # Spark gives no schema if it cannot read one column. Spark 3.5 has the numbered classes.
        if not has_kind(error, "PARQUET_TYPE_", "UNSUPPORTED_TIME_TYPE", "_LEGACY_ERROR_TEMP_117"):
            raise
    else:
        return keep_rows(df, source)
    schema = T.StructType()
    left_out = []
    for field in _arrow_schema(files.spark, str(source.path)):
        try:
            schema.add(field.name, _spark_type(field.type))
        except TypeError:
            fault = f"Spark cannot read column {field.name!r} of {source}, of type {field.type}"
            if field.name.lower() in map(str.lower, needed):
                raise InputError(f"{fault}. {_REMEDY}") from None
            log.info("%s, so it is left out.", fault)
            left_out.append(field.name)
    advice = f"Spark cannot read {', '.join(left_out)}, so no filter can use it. {_REMEDY}"
    return keep_rows(files.load("parquet", schema), source, advice)


def _arrow_schema(spark: SparkSession, path: str) -> pa.Schema:
    """Return the Arrow schema of the smallest file, since Spark can fetch only whole files."""
    files = spark.read.format("binaryFile")
    listing = files.load(path).where("length > 0").select("length", "path")
    smallest = listing.orderBy("length", "path").take(1)[0]
    file = unquote(smallest.path)
    local_path = re.sub("^file:/+", "/", file)
    if os.path.isfile(local_path):
        readable = local_path
    else:
        tail = files.load(literal_path(file)).selectExpr(f"substring(content, -{_FOOTER_BYTES})")
        (last_bytes,) = tail.collect()[0]
        readable = pa.BufferReader(bytes(last_bytes))
    with pq.ParquetFile(readable, coerce_int96_timestamp_unit="us") as parquet:
        return parquet.schema_arrow


def _spark_type(arrow_type: pa.DataType) -> T.DataType:
    """Return the Spark type for an Arrow type, or raise TypeError if Spark cannot read it."""
    if pa.types.is_struct(arrow_type):
        return T.StructType(
            [T.StructField(field.name, _spark_type(field.type)) for field in arrow_type]
        )
    if pa.types.is_map(arrow_type):
        return T.MapType(_spark_type(arrow_type.key_type), _spark_type(arrow_type.item_type))
    if pa.types.is_dictionary(arrow_type):
        return _spark_type(arrow_type.value_type)
    if pa.types.is_nested(arrow_type) or pa.types.is_fixed_size_list(arrow_type):
        return T.ArrayType(_spark_type(arrow_type.value_type))
    if pa.types.is_time(arrow_type) or (
        pa.types.is_timestamp(arrow_type) and arrow_type.unit == "ns"
    ):
        raise TypeError(arrow_type)
    return _TYPES.get(arrow_type) or from_arrow_type(arrow_type, prefer_timestamp_ntz=True)
