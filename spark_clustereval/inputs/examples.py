"""A few rows of the input for a reader to look at."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import require_count
from spark_clustereval.inputs.columns import Field, find, free_name, names_in, same_column
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.options import BreakdownOptions, LabelOptions

MAX_LENGTH = 120
ROWS_A_CASE = 3
# A report's rows show the columns that describe the clusters only until they have this many.
_FILLED_TO = 6
MAX_SHOWN_COLUMNS = 20
# A number with more decimals was computed, and not typed in.
_TYPED_DECIMALS = 6
Texts = list[str | None]


def shown_columns(
    df: DataFrame, options: LabelOptions, asked: BreakdownOptions
) -> dict[str, Column]:
    """Choose the columns of a report's example rows. Each is one that an option names."""
    require_count("The number of show_cols", len(names_in(asked.show_cols)), 0, MAX_SHOWN_COLUMNS)
    main_columns = (
        *names_in(options.id_col),
        options.label_col,
        options.cluster_col,
        asked.text_col,
    )
    names = {name.lower(): name for name in (*main_columns, *names_in(asked.show_cols)) if name}
    for name in names_in(asked.cols):
        if len(names) < _FILLED_TO:
            names.setdefault(name.lower(), name)
    return {name: find(df, name, "show_cols").column for name in names.values()}


class Lookup(NamedTuple):
    """Finds example rows for many cases, such as many clusters, through one added column.

    It takes the place of a separate condition for each case, which would be too slow.
    """

    # The number of each case. Those that the same rows meet share one.
    cases: Sequence[int]
    # Adds a column of this name, with the number of the case that a row meets, or null.
    mark: Callable[[DataFrame, str], DataFrame]
    # The rows of a case cover as many values of this column as they can, before any repeats.
    piece: Column | None = None
    # How many rows each case gets, by its number, if that is not `ROWS_A_CASE`.
    rooms: Sequence[int] = ()


def lookup_of_ids(ids: Field, texts: Sequence[str]) -> Lookup:
    """Return a lookup with a case for each of some different ids, as `text_of` spells them."""

    def mark(df: DataFrame, name: str) -> DataFrame:
        kinds = {name: T.IntegerType(), f"{name}_id": ids.type}
        wanted = local_table(df.sparkSession, enumerate(texts), kinds)
        return df.join(F.broadcast(wanted), ids.column == F.col(f"{name}_id"), "left")

    return Lookup(range(len(texts)), mark)


def example_rows(
    df: DataFrame,
    columns: Sequence[Column],
    cases: Sequence[Column],
    *lookups: Lookup,
    uncut: Sequence[Column] = (),
) -> list[list[list[str | None]]]:
    """Return a few example rows for each condition in `cases`, and then for each lookup's cases.

    Each gets up to `ROWS_A_CASE` rows, or its room in its lookup. They are those with the lowest
    hashes, so the choice is arbitrary but repeatable, and a large piece tends to come before a
    small one. A row is a list of the `columns` as text, cut one character past `MAX_LENGTH`, and
    then the texts `uncut`, whose length the caller must bound. One scan finds all the rows.
    """
    count = len(cases)
    reasons = [F.when(case, index) for index, case in enumerate(cases)]
    # For each list of rows to return, its position in `examples`.
    places = list(range(count))
    rooms = [ROWS_A_CASE] * count
    no_piece = F.lit(None).cast("long")
    pieces = [no_piece] * count
    for number, lookup in enumerate(lookups):
        name = free_name(f"_case{number}", df)
        df = lookup.mark(df, name)
        reasons.append(F.col(name) + count)
        places += [count + case for case in lookup.cases]
        count += len(lookup.cases)
        rooms += lookup.rooms or [ROWS_A_CASE] * len(lookup.cases)
        pieces.append(no_piece if lookup.piece is None else F.xxhash64(lookup.piece))
    examples: list[list[list[str | None]]] = [[] for _ in range(count)]
    if not count:
        return examples
    met = [
        F.struct(reason.alias("reason"), piece.alias("piece"))
        for reason, piece in zip(reasons, pieces, strict=True)
    ]
    texts = F.array(*map(cut_text, columns), *uncut)
    picked = (
        df.where(F.coalesce(*reasons).isNotNull())
        .select(F.inline(F.array(*met)), texts.alias("texts"))
        .where("reason IS NOT NULL")
    )
    most = max(rooms)
    order = "xxhash64(texts)"
    if any(lookup.piece is not None for lookup in lookups):
        turn = f"row_number() OVER (PARTITION BY reason, piece ORDER BY {order}) AS turn"
        picked = picked.selectExpr("*", turn).where(f"turn <= {most}")
        order = f"turn, {order}"
    rank = f"row_number() OVER (PARTITION BY reason ORDER BY {order}) AS rank"
    # A constant bound lets Spark drop most rows before it shuffles them.
    picked = picked.selectExpr("reason", "texts", rank).where(f"rank <= {most}")
    room = F.split(F.lit(",".join(map(str, rooms))), ",")[F.col("reason")].cast("int")
    for row in sorted(picked.where(F.col("rank") <= room).collect(), key=lambda row: row.rank):
        examples[row.reason].append(row.texts)
    return [examples[place] for place in places]


def cut_text(column: Column) -> Column:
    """Return a column as text, cut one character past `MAX_LENGTH`."""
    return F.substring(column.cast("string"), 1, MAX_LENGTH + 1)


def by_piece(rows: Sequence[Texts], place: int) -> list[Texts]:
    """Return the rows with those of one piece together. A row names its piece at `place`."""
    pieces = list(dict.fromkeys(row[place] for row in rows))
    return sorted(rows, key=lambda row: pieces.index(row[place]))


class ShownColumns:
    """Holds the columns that a page shows of a table's rows. Iterating gives their names.

    Long decimals are rounded, except in the columns that `ids` names.
    """

    def __init__(self, df: DataFrame, names: Sequence[str], ids: Sequence[str]) -> None:
        self._df = df
        self._names = list({name.lower(): name for name in names}.values())
        self.columns = []
        self._are_rounded = []
        for name in self._names:
            _, column, kind = find(df, name, "show_cols")
            is_id = any(same_column(name, id_name) for id_name in ids)
            self.columns.append(column)
            self._are_rounded.append(is_float(kind) and not is_id)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def fetch(
        self, cases: Sequence[Column], *lookups: Lookup, uncut: Sequence[Column] = ()
    ) -> list[list[Texts]]:
        """Return the `example_rows` of these columns, rounded."""
        fetched = example_rows(self._df, self.columns, cases, *lookups, uncut=uncut)
        return [list(map(self.rounded, rows)) for rows in fetched]

    def rounded(self, row: Texts) -> Texts:
        """Return a row that begins with these columns, with its long decimals rounded."""
        width = len(self._names)
        return [*rounded_row(row[:width], self._are_rounded), *row[width:]]


def is_float(kind: T.DataType) -> bool:
    return isinstance(kind, T.FloatType | T.DoubleType)


def rounded_row(row: Texts, are_rounded: Sequence[bool]) -> Texts:
    """Shorten computed numbers, such as 0.30000000000000004, in the columns that are so marked."""
    return [
        _rounded(text) if text and is_rounded else text
        for text, is_rounded in zip(row, are_rounded, strict=True)
    ]


def _rounded(text: str) -> str:
    value = float(text)
    if not math.isfinite(value) or value == 0:
        return text
    if not 1e-9 <= abs(value) < 1e16:
        return f"{value:.5g}"
    plain = np.format_float_positional(value, trim="0")
    whole, _, decimals = plain.lstrip("-").partition(".")
    if len(decimals) <= _TYPED_DECIMALS and len(whole) + len(decimals.rstrip("0")) <= 15:
        return plain
    return np.format_float_positional(value, max(5, len(whole)), fractional=False, trim="-")
