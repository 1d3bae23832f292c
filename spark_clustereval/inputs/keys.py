"""Converting ids of any type to text that the executors can compare, and back again."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.columns import Field
from spark_clustereval.worker.rows.blocks import NAMED

# The default formats keep only milliseconds.
_JSON = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "timeZone": "UTC",
}


def _casts_both_ways(kind: T.DataType) -> bool:
    return isinstance(kind, T.NumericType | T.StringType | T.BooleanType | T.DateType)


def text_of(column: Column, kind: T.DataType) -> Column:
    """Return the ids as text that differs for different ids, and is null where the id is."""
    if isinstance(kind, T.FloatType | T.DoubleType):
        column = F.when(column == 0, F.lit(0).cast(kind)).otherwise(column)
    if _casts_both_ways(kind):
        return column.cast(T.StringType())
    return F.when(column.isNotNull(), F.to_json(F.struct(column.alias("id")), _JSON))


def key_of(field: Field) -> Column:
    """Return ids as text keys that are equal where Spark would group the ids. Null stays null.

    A key is the character `NAMED` and then the id, so it cannot clash with the keys that are made
    up for rows without a cluster.
    """
    _, column, kind = field
    text = text_of(column, kind)
    if "collate" in kind.simpleString():
        # Spellings that the collation holds equal must agree on one.
        spelling = F.min(text.cast("binary")).over(Window.partitionBy(column))
        text = spelling.cast(T.StringType())
    return F.concat(F.lit(NAMED), text)


def compact_key(field: Field) -> Column:
    """Return ids of an integer type as longs, which is faster, and any others as `key_of` does."""
    return field.column.cast("long") if isinstance(field.type, T.IntegralType) else key_of(field)


def id_of_compact(key: Column, kind: T.DataType) -> Column:
    """Return the id of type `kind` behind a `compact_key`, which may have been cast to text."""
    return key.cast(kind) if isinstance(kind, T.IntegralType) else id_of(key, kind)


def id_of(key: Column, kind: T.DataType) -> Column:
    """Undo `key_of`, giving null for a key that was made up for rows without a cluster."""
    return from_text(F.when(key.startswith(NAMED), key.substr(F.lit(2), F.length(key))), kind)


def from_text(text: Column, kind: T.DataType) -> Column:
    """Return the id that `text_of` spelt as this text."""
    if _casts_both_ways(kind):
        return text.cast(kind)
    return F.from_json(text, T.StructType([T.StructField("id", kind)]), _JSON).getField("id")


def with_text_ids(df: DataFrame, *names: str) -> DataFrame:
    """Spell these columns as text, in which ids of every type can be shown and compared."""
    if not names:
        # Spark Connect refuses `withColumns` without a column.
        return df
    kinds = {field.name: field.dataType for field in df.schema}
    return df.withColumns({name: text_of(F.col(name), kinds[name]) for name in names})


def storable(column: Column, kind: T.DataType) -> Column:
    """Return the column with binary values as hex and structs as JSON.

    Ids of every type are stored in a text column, so that all runs fit one table.
    """
    if isinstance(kind, T.BinaryType):
        return F.hex(column)
    return F.to_json(column) if isinstance(kind, T.StructType) else column
