"""Ids that often stand for "none", such as -1 and the text NaN, but are scored as real groups."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable

from pyspark.sql import types as T

# scikit-learn marks outliers with these numbers, and pandas, R and SQL exports leave these texts.
_NUMBERS = (-1, -2, -3)
PLACEHOLDERS = (
    *(f"{number}{ending}" for ending in ("", ".0") for number in _NUMBERS),
    *("NaN", "nan", "None", "NULL", "null", "<NA>", "NA", "N/A", ""),
)


def placeholder_code(name: str, kind: T.DataType) -> str:
    """Return SQL that is 0 for an ordinary id, and else its position in `PLACEHOLDERS`, from 1."""
    if isinstance(kind, T.NumericType):
        return f"IF({name} IN {_NUMBERS}, -int({name}), 0)"
    if not isinstance(kind, T.StringType):
        return "0"
    # Nearly all ids are ruled out by the cheaper test.
    position = f"int(array_position(array{PLACEHOLDERS}, decode(binary({name}), 'ISO-8859-1')))"
    return f"IF(octet_length({name}) <= 4, {position}, 0)"


def placeholders_of(codes: Iterable[int]) -> tuple[str, ...]:
    return tuple(PLACEHOLDERS[code - 1] for code in sorted(set(codes)) if code)


def lookalikes(labels: Iterable[str]) -> tuple[str, str] | None:
    """Find two labels that differ only in case, Unicode form, outer spaces or a closing stop."""
    seen: dict[str, str] = {}
    for label in sorted(set(labels)):
        plain = unicodedata.normalize("NFKC", label).casefold().strip().removesuffix(".")
        if plain in seen:
            return seen[plain], label
        seen[plain] = label
    return None
