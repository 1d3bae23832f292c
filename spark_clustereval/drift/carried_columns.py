"""The caller's columns that a few rows carry to the driver, to be shown or to describe a topic."""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import Field, find, names_in, same_column
from spark_clustereval.inputs.examples import MAX_LENGTH, is_float, shown_columns
from spark_clustereval.inputs.item_ids import id_parts
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.options import BreakdownOptions, DriftArguments, LabelOptions

# Only so many clusters of a table, the largest, have example rows.
CLUSTERS_WITH_EXAMPLES = 2000
# A topic's words are taken from this much of each text, or of each array of words.
_CHARACTERS = 2000
_WORDS = 300


class CarriedColumns(NamedTuple):
    """Holds the columns of one table that the options name, apart from clusters and features."""

    # The columns of the example rows, by name.
    shown: dict[str, Column]
    # `text_col` and `cols`.
    described: list[Field]
    # The names of the shown columns that hold floats and are not ids.
    floats: list[str]

    def shown_texts(self) -> Column:
        """Return an array of the shown columns as text, cut one character past what is shown."""
        texts = (column.cast("string") for column in self.shown.values())
        return F.array(*(F.substring(text, 1, MAX_LENGTH + 1) for text in texts))

    def described_texts(self) -> Column:
        """Return an array of the described columns, as text that `local_table` reads back."""
        return F.array(*(text_of(_shortened(field), field.type) for field in self.described))


def carried_columns(df: DataFrame, columns: LabelOptions, asked: DriftArguments) -> CarriedColumns:
    """Find the columns that the options name in one table, or raise if it lacks one."""
    if names_in(asked.id_col):
        id_parts(df, asked.id_col)
    find(df, columns.cluster_col, "cluster_col")
    described = [find(df, name, "cols") for name in names_in(asked.cols)]
    if asked.text_col is not None:
        described.append(find(df, asked.text_col, "text_col"))
    shown = shown_columns(df, columns, BreakdownOptions.of(asked))
    # The two tables may name their clusters differently, and a card tells its cluster anyway.
    cluster_cols = (columns.cluster_col, asked.cluster_col, asked.baseline_col)
    for name in list(shown):
        if any(same_column(name, cluster_col) for cluster_col in cluster_cols):
            del shown[name]
    floats = [
        name
        for name in shown
        if is_float(find(df, name, "show_cols").type)
        and not any(same_column(name, id_name) for id_name in names_in(asked.id_col))
    ]
    described = list({field.name.lower(): field for field in described}.values())
    return CarriedColumns(shown, described, floats)


def require_like_types(of_input: CarriedColumns, of_baseline: CarriedColumns) -> None:
    """Refuse a described column whose values in the two tables cannot be compared."""
    for now, before in zip(of_input.described, of_baseline.described, strict=True):
        are_numbers = all(isinstance(field.type, T.NumericType) for field in (now, before))
        if not are_numbers and now.type.simpleString() != before.type.simpleString():
            raise InputError(
                f"Column {now.name!r} holds {now.type.simpleString()} in the input and "
                f"{before.type.simpleString()} in the baseline. Give it one type in both."
            )


def _shortened(field: Field) -> Column:
    if isinstance(field.type, T.StringType):
        return F.substring(field.column, 1, _CHARACTERS)
    if isinstance(field.type, T.ArrayType):
        return F.slice(field.column, 1, _WORDS)
    return field.column
