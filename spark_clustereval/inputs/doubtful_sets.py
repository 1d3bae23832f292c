"""Features that Jaccard's distance would misread: counts as tokens, or measurements as indicators.

The first scan of the features gathers *signs*: bits that record what the arrays hold, such as a
repeated value. Only if they leave a doubt is the column read again, to count the rows that look
wrong.
"""

from __future__ import annotations

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.vectors import Doubts

# The signs hold the low bits of each array's length, and those of its complement. The lengths
# differ if some bit was seen both set and clear.
_LENGTH_BITS = 10
_LENGTH_MASK = 2**_LENGTH_BITS - 1
_REPEATS = 1 << 2 * _LENGTH_BITS
_BEYOND_ONE = _REPEATS << 1
_MEASURED = _REPEATS << 2


def token_doubts(df: DataFrame, field: Field) -> Doubts:
    """Return a check that refuses arrays of integers that look like counts and not like tokens."""
    tokens = field.column
    repeats = F.size(F.array_distinct(tokens)) < F.size(tokens)
    beyond_one = F.exists(tokens, lambda token: ~token.between(-1, 1))

    def refuse(seen: int) -> None:
        cause = None
        if not seen & _BEYOND_ONE:
            cause = "arrays of no integers but 0, 1 and -1"
        elif seen & _REPEATS and not _lengths_differ(seen):
            # A set of ids may repeat one by accident, but not in most rows.
            repeating, with_zero = _shares(df, tokens, repeats, F.array_contains(tokens, 0))
            if max(repeating, with_zero) > 0.5:
                habit = "repeat a value" if repeating > 0.5 else "hold a 0"
                cause = f"arrays of integers that all have one length, and most of which {habit}"
        if cause:
            raise InputError(
                f"Column {field.name!r} ({option_text('features_col')}) holds {cause}. Jaccard's "
                "distance would take the values for tokens, whatever their places. If they are "
                "indicators or counts, cast them to array<boolean>, or in a text file write [true, "
                f"false]. If they are tokens, set {option_text('category_cols', [field.name])}."
            )

    signs = _length_signs(tokens) + _sign(repeats, _REPEATS) + _sign(beyond_one, _BEYOND_ONE)
    return Doubts(signs, refuse)


def indicator_doubts(df: DataFrame, name: str, values: Column, width: Column | None) -> Doubts:
    """Return a check that refuses numbers that do not look like indicators or counts.

    It refuses arrays of different lengths, and a column in which most rows hold no 0 and are not
    all 1. `width` is the length of an ML vector, which may leave its zeros out of `values`.
    """
    is_full = F.forall(values, lambda value: value != 0)
    if width is not None:
        is_full &= F.size(values) == width
    is_measured = is_full & F.exists(values, lambda value: value != 1)

    def refuse(seen: int) -> None:
        if _lengths_differ(seen):
            lengths = F.when(values.isNotNull(), F.size(values))
            least, most = df.agg(F.min(lengths), F.max(lengths)).collect()[0]
            raise InputError(
                f"Column {name!r} ({option_text('features_col')}) holds arrays of floats or "
                f"booleans, which are read as indicators, but its lengths run from {least} to "
                f"{most}. If the values are tokens, make them integers or texts, or set "
                f"{option_text('category_cols', [name])}."
            )
        if seen & _MEASURED and _shares(df, values, is_measured)[0] > 0.5:
            raise InputError(
                f"Column {name!r} ({option_text('features_col')}) holds numbers of which none is 0 "
                "in most rows. Jaccard's distance sees only which numbers are not 0, so those rows "
                f"would all be alike. For measurements, set {option_text('distance', 'euclidean')} "
                f"or {option_text('distance', 'gower')}. For indicators, convert the numbers to "
                "booleans."
            )

    lengths = _length_signs(values) if width is None else F.lit(0)
    return Doubts(lengths + _sign(is_measured, _MEASURED), refuse)


def _sign(condition: Column, bit: int) -> Column:
    return F.when(condition, bit).otherwise(0)


def _length_signs(values: Column) -> Column:
    """Encode each array's length as bits, whose `bit_or` over the rows `_lengths_differ` reads."""
    length = F.size(values).bitwiseAND(_LENGTH_MASK)
    both = length + F.shiftleft(_LENGTH_MASK - length, _LENGTH_BITS)
    return F.when(values.isNotNull(), both).otherwise(0)


def _lengths_differ(seen: int) -> bool:
    """Tell from the `bit_or` of `_length_signs` whether arrays of different lengths were seen."""
    return bool(seen & (seen >> _LENGTH_BITS) & _LENGTH_MASK)


def _shares(df: DataFrame, values: Column, *conditions: Column) -> Row:
    """Among the rows whose `values` are not null, return the share that meets each condition."""
    means = (F.avg(_sign(condition, 1)) for condition in conditions)
    return df.where(values.isNotNull()).agg(*means).collect()[0]
