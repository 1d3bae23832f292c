"""Making sets of clusters and of labels from a table with a row for each membership."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import find, has_column, id_field, names_in, weight_column
from spark_clustereval.inputs.groups import as_grouped
from spark_clustereval.options import LabelOptions


def one_row_an_item(
    df: DataFrame, truth: DataFrame | None, options: LabelOptions
) -> tuple[DataFrame, DataFrame | None]:
    """Return the input and its truth with a row for each id, and its memberships as arrays.

    Without `id_col`, each row is one item already, and both tables are returned unchanged.
    """
    assert options.label_col is not None, "check_kind requires labels with overlapping clusters."
    ids = names_in(options.id_col)
    _refuse_sets_as_text(df, options.cluster_col)
    _refuse_sets_as_text(df if truth is None else truth, options.label_col)
    if not ids:
        return df, truth
    if truth is not None:
        # The join refuses null ids.
        truth_ids = names_in(options.truth_id_col) or ids
        truth = _gathered(truth, truth_ids, [options.label_col], options)
        return _gathered(df, ids, [options.cluster_col], options), truth
    for name in ids:
        if not df.where(id_field(df, name, "id_col").column.isNull()).isEmpty():
            raise InputError(
                f"Column {name!r} ({option_text('id_col')}) is null in some rows. Every row needs "
                "an id."
            )
    return _gathered(df, ids, [options.cluster_col, options.label_col], options), None


def _refuse_sets_as_text(df: DataFrame, name: str) -> None:
    """Raise if a column holds a text such as "[a, b]", which would count as a single id."""
    _, column, kind = find(df, name, f"{option_text('cluster_col')} or {option_text('label_col')}")
    if not isinstance(kind, T.StringType):
        return
    examples = df.where(column.rlike(r"^[\[{].*,.*[\]}]$")).select(column.alias("text")).take(1)
    if examples:
        text = examples[0].text
        raise InputError(
            f"Column {name!r} holds {text[:60]!r} as text, which would count as one id. Give "
            f"arrays, or one row for each member, with {option_text('id_col')}."
        )


def _gathered(
    df: DataFrame, ids: Sequence[str], set_cols: Sequence[str], options: LabelOptions
) -> DataFrame:
    """Return a row for each id, with the values of each of `set_cols` collected into an array.

    An id counts within its group, if the table has the group's columns.
    """
    weight_col = options.weight_col
    columns = []
    for name in {name.lower(): name for name in set_cols}.values():
        _, column, kind = find(
            df, name, f"{option_text('cluster_col')} or {option_text('label_col')}"
        )
        members = F.collect_set(column)
        is_array = isinstance(kind, T.ArrayType)
        columns.append((F.flatten(members) if is_array else members).alias(name))
    if weight_col is not None and has_column(df, weight_col):
        # An item whose rows disagree has no weight, which is refused.
        weight = weight_column(df, weight_col)
        agree = (F.min(weight) == F.max(weight)) & (F.count(weight) == F.count("*"))
        columns.append(F.when(agree, F.min(weight)).alias(weight_col))
    groups = [name for name in names_in(options.group_col) if has_column(df, name)]
    names = {name.lower(): name for name in (*groups, *ids)}.values()
    keys = (as_grouped(id_field(df, name, "id_col"), options).column.alias(name) for name in names)
    return df.groupBy(*keys).agg(*columns)
