"""Matching ids with the values that a caller names in `noise_label` or `missing_label`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation

from pyspark.sql import Column
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, parts_of
from spark_clustereval.options import NoiseLabel


def named_tests(raw: Field, named: NoiseLabel, option: str) -> list[Column]:
    """Return tests such that an id passes at least one if it equals a `named` value.

    A text that is named for a column of numbers raises an InputError, which mentions `option`.
    """
    several = isinstance(named, Iterable) and not isinstance(named, str | bytes)
    values: Iterable[object] = named if several else [named]  # type: ignore[assignment]
    values = [value for value in values if value is not None]
    if not values:
        return []
    tests = []
    for part in parts_of(raw):
        if not isinstance(part.type, T.NumericType):
            texts = [text for value in values for text in _spellings(value)]
            tests.append(part.column.cast("string").isin(texts))
            continue
        numbers = []
        for value in values:
            number = _as_number(value)
            if number is not None:
                numbers.append(number)
            elif isinstance(raw.type, T.NumericType):
                raise InputError(
                    f"{option_text(option, value)} is no number, but column {raw.name!r} holds "
                    "numbers. Give several values as a list."
                )
        tests += _tests_for_numbers(part, numbers)
    return tests


def _spellings(value: object) -> list[str]:
    """Return the texts that a named value may have in a column of text.

    pandas saves whole numbers as -1.0 once their column has a gap.
    """
    whole = re.fullmatch(r"(-?\d+)(\.0)?", str(value))
    if re.fullmatch("-0+1", str(value)):
        # The message that suggests -001 does not know how many zeros the column has.
        return [f"-{1:0{digits}}" for digits in range(2, 16)]
    return [whole[1], f"{whole[1]}.0"] if whole else [str(value)]


def _as_number(value: object) -> Decimal | None:
    try:
        return Decimal(str(int(value) if isinstance(value, bool) else value))
    except InvalidOperation:
        return None


def _tests_for_numbers(part: Field, numbers: Iterable[Decimal]) -> list[Column]:
    """Return tests that compare a numeric column with these numbers, exactly where possible."""
    longs = []
    doubles = []
    for number in numbers:
        is_long = number.is_finite() and abs(number) < 2**63 and number % 1 == 0
        if isinstance(part.type, T.IntegralType) and is_long:
            # Ids above 2^53 differ only as integers.
            longs.append(int(number))
        else:
            doubles.append(float(number))
    tests = [part.column.isin(longs)] if longs else []
    return tests + [part.column.cast("double") == number for number in doubles]
