"""A few rows of the input for a reader to look at."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import require_count
from spark_clustereval.inputs.columns import find, free_name, names_in
from spark_clustereval.options import BreakdownOptions, LabelOptions

MAX_LENGTH = 120
ROWS_A_CASE = 3
# A report's rows show the columns that describe the clusters only until they have this many.
_FILLED_TO = 6
MAX_SHOWN_COLUMNS = 20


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


def example_rows(
    df: DataFrame,
    columns: Sequence[Column],
    cases: Sequence[Column],
    *lookups: Lookup,
    uncut: Sequence[Column] = (),
) -> list[list[list[str | None]]]:
    """Return a few example rows for each condition in `cases`, and then for each lookup's cases.

    Each gets up to `ROWS_A_CASE` rows, those with the lowest hashes, so the choice is arbitrary but
    repeatable. A row is a list of the `columns` as text, cut one character past `MAX_LENGTH`, and
    then the texts `uncut`, whose length the caller must bound. One scan finds all the rows.
    """
    count = len(cases)
    reasons = [F.when(case, index) for index, case in enumerate(cases)]
    # For each list of rows to return, its position in `examples`.
    places = list(range(count))
    for number, lookup in enumerate(lookups):
        name = free_name(f"_case{number}", df)
        df = lookup.mark(df, name)
        reasons.append(F.col(name) + count)
        places += [count + case for case in lookup.cases]
        count += len(lookup.cases)
    examples: list[list[list[str | None]]] = [[] for _ in range(count)]
    if not count:
        return examples
    met = F.array(*reasons)
    cut = [F.substring(column.cast("string"), 1, MAX_LENGTH + 1) for column in columns]
    texts = F.array(*cut, *uncut)
    picked = (
        df.where(F.coalesce(*reasons).isNotNull())
        .select(F.explode(met).alias("reason"), texts.alias("texts"))
        .where("reason IS NOT NULL")
        .selectExpr("*", "row_number() OVER (PARTITION BY reason ORDER BY xxhash64(texts)) AS rank")
        .where(f"rank <= {ROWS_A_CASE}")
    )
    for row in sorted(picked.collect(), key=lambda row: row.rank):
        examples[row.reason].append(row.texts)
    return [examples[place] for place in places]
