"""Reading ids that are whole numbers, however they were saved: as 1, 1.0, "1" or "1e+00"."""

from __future__ import annotations

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.columns import (
    Field,
)

_WHOLE_TEXT = r"^\s*([+-]?\d+)(\.0*)?\s*$"
_EXPONENT = r"^\s*[+-]?\d(\.\d{1,15})?[eE]\+?\d{1,2}\s*$"


def as_long(field: Field) -> Column:
    """Return ids as longs, with null for any that is no whole number in a long's range."""
    if isinstance(field.type, T.IntegralType):
        return field.column.cast("long")
    whole = as_decimal(field, 19)
    return F.when(whole.between(-(2**63), 2**63 - 1), whole.cast("long"))


def as_decimal(field: Field, digits: int) -> Column:
    """Return ids as decimals, or null where one is no whole number of up to `digits` digits."""
    column = field.column
    if isinstance(field.type, T.FloatType | T.DoubleType):
        column = _exact_long(column, 24 if isinstance(field.type, T.FloatType) else 53)
    text = column.cast("string")
    text = F.regexp_extract(F.coalesce(_spelt_out(text), text), _WHOLE_TEXT, 1)
    return F.when(text.rlike(rf"^[+-]?0*\d{{1,{digits}}}$"), text.cast(f"decimal({digits},0)"))


def _exact_long(number: Column, bits: int) -> Column:
    """Cast whole numbers below 2^bits to long, and give null for any others.

    Past 2^bits, neighbouring ids have already been rounded into one.
    """
    return F.when((F.abs(number) < 2**bits) & (number == F.rint(number)), number.cast("long"))


def _spelt_out(text: Column) -> Column:
    """Return the digits of an id such as 1e+05, and null for any other text."""
    return F.when(text.rlike(_EXPONENT), _exact_long(text.cast("double"), 53).cast("string"))


def without_exponent(text: Column) -> Column:
    """Spell out ids that R wrote with an exponent, such as 1e+05, and leave others alone.

    Only a text with "e+" is changed, because one such as 1e5 may be a hexadecimal id.
    """
    return F.coalesce(F.when(text.contains("e+"), _spelt_out(text)), text)
