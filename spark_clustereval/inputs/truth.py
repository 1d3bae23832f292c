"""Joining a second table, of truth or of an earlier clustering, by id.

`match_truth` takes the input and an optional table of labels, and returns `Matched`: one table that
has both the clusters and the labels. Without a separate table, that is the input itself.
`labels.state.LabelState` takes it next.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, MissingIdError, option_text, rows_phrase
from spark_clustereval.inputs.columns import (
    Field,
    count_if,
    find,
    free_name,
    has_column,
    id_field,
    names_in,
    quoted,
    same_column,
    weight_column,
)
from spark_clustereval.inputs.groups import as_grouped, group_columns
from spark_clustereval.inputs.missing_ids import check_id_columns, cluster_field
from spark_clustereval.inputs.numeric_ids import as_decimal, as_long, without_exponent
from spark_clustereval.options import IdCol, LabelOptions
from spark_clustereval.results.scores import Score


class Matched(NamedTuple):
    """Holds the input, joined with the columns of a second table."""

    df: DataFrame
    counts: dict[str, Score]
    # Each column that was asked of the second table, with the name that it has in `df`.
    names: Mapping[str, str] = {}
    # Describes the ids that only one of the tables has. It costs a scan.
    unmatched: Callable[[], str] = str
    role: str = "truth"

    def column(self, name: str | None) -> str | None:
        """Return the name that a column of the second table has after the join."""
        if not name:
            return name
        return self.names.get(name, name)

    def renamed(self, options: LabelOptions) -> LabelOptions:
        """Return the options with the label column called what it is after the join."""
        return options.replace(label_col=self.column(options.label_col))

    @contextmanager
    def explaining_gaps(self) -> Iterator[None]:
        """In this block, add the unmatched ids to an error about missing clusters or labels.

        The error is left as it is unless ids that only one of the tables has may have caused it.
        """
        try:
            yield
        except MissingIdError as error:
            side = "n_only_in_truth" if error.policy == "unclustered" else "n_only_in_input"
            if self.role == "assignments":
                side = "n_only_in_input" if error.policy == "unclustered" else ""
            if side not in self.counts or not self.counts[side].value:
                raise
            raise InputError(f"{self.unmatched()} If that is as it should be: {error}") from None


def match_truth(
    df: DataFrame, truth: DataFrame | None, options: LabelOptions, draws_col: str | None = None
) -> Matched:
    """Return the input with the labels of `truth` joined to it, or unchanged if `truth` is None.

    `draws_col` says how often each class was sampled. It is joined too if `truth` has it.
    """
    if truth is None:
        return Matched(df, {})
    require_truth_options(truth, options)
    assert options.id_col
    assert options.label_col
    wanted = [options.label_col]
    if draws_col and has_column(truth, draws_col):
        wanted.append(draws_col)
    ids = joining_ids(df, truth, options, options.truth_id_col)
    return match_table(df, truth, "truth", wanted, *ids, options.weight_col, options)


def joining_ids(
    df: DataFrame, other: DataFrame, options: LabelOptions, other_id_col: IdCol | None
) -> tuple[list[str], list[str] | None]:
    """Return the names of the columns of `df` and of `other` to join on.

    The second list is None if `other` uses the same names. The columns of `group_col` are part of
    the key if both tables have them.
    """
    ids = names_in(options.id_col)
    other_ids = names_in(other_id_col)
    groups = [
        name
        for name in names_in(options.group_col)
        if has_column(df, name) and has_column(other, name)
        if not any(same_column(name, id_name) for id_name in ids)
    ]
    if not other_ids:
        return [*ids, *groups], None
    return [*ids, *groups], [*other_ids, *groups]


def check_columns(df: DataFrame, truth: DataFrame | None, options: LabelOptions) -> None:
    """Raise now if a column that the options name is missing or unusable. No row is read."""
    if truth is None:
        check_id_columns(df, options)
        weight_column(df, options.weight_col)
        group_columns(df, options)
        return
    cluster_field(df, options)
    require_truth_options(truth, options)
    for name in names_in(options.id_col):
        id_field(df, name, "id_col")
    if options.weight_col is not None and not has_column(truth, options.weight_col):
        weight_column(df, options.weight_col)


def require_truth_options(truth: DataFrame, options: LabelOptions) -> None:
    """Raise unless the options name an id, and a label column that the truth table has."""
    if not options.id_col or options.label_col is None:
        raise InputError(
            f"A truth table needs {option_text('id_col')} and {option_text('label_col')}."
        )
    find(truth, options.label_col, "in the truth table")


def match_table(
    df: DataFrame,
    other: DataFrame,
    role: str,
    wanted: Sequence[str],
    id_col: IdCol,
    other_id_col: IdCol | None = None,
    weight_col: str | None = None,
    groups: LabelOptions | None = None,
) -> Matched:
    """Return a full outer join of `df` and `other` by id, after a scan that checks the ids.

    The result has every column of `df`, the `wanted` columns of `other`, and any further column of
    `other` whose name `df` lacks. A wanted column is renamed if `df` has its name. `role`, such as
    "truth", names `other` in messages. Id columns that are in the `group_col` of `groups` match as
    its `group_spelling` says.
    """
    columns = {name: find(other, name, f"in the {role} table").column for name in wanted}
    input_side, other_side = _sides(df, other, role, id_col, other_id_col, groups)
    tables = (input_side, other_side)
    counts = _check_ids(*tables)

    names = {}
    for name in wanted:
        names[name] = free_name(f"{name} ({role})", df, other) if has_column(df, name) else name
    other_ids = [field.name for field in other_side.ids]
    taken = {name.lower() for name in (*df.columns, *wanted, *other_ids)}
    extra = [name for name in other.columns if name.lower() not in taken]
    places = range(len(other_ids))
    left_keys = [free_name(f"_left{place}", df, other) for place in places]
    right_keys = [free_name(f"_right{place}", df, other) for place in places]
    right_ids = [free_name(f"_id{place}", df, other) for place in places]
    left = df.select(*map(quoted, df.columns), *_named(input_side.keys, left_keys))
    right = other.select(
        *(column.alias(names[name]) for name, column in columns.items()),
        *map(quoted, extra),
        *_named(other_side.keys, right_keys),
        *_named([field.column for field in other_side.ids], right_ids),
    )
    equal = (F.col(one) == F.col(two) for one, two in zip(left_keys, right_keys, strict=True))
    joined = left.join(right, reduce(lambda first, second: first & second, equal), "full")

    # A row that only one table has takes its id from there, and weighs 1 if it lacks a weight.
    for place, field in enumerate(input_side.ids):
        identity = F.coalesce(left_keys[place], right_keys[place])
        if isinstance(field.type, T.StringType):
            identity = F.coalesce(field.column, F.col(right_ids[place]).cast("string"))
        joined = joined.withColumn(field.name, identity)
    if weight_col is not None:
        absent = F.isnull(left_keys[0] if has_column(df, weight_col) else right_keys[0])
        weight = find(joined, weight_col, "weight_col")
        one = F.lit(1).cast(weight.type)
        joined = joined.withColumn(weight_col, F.when(absent, one).otherwise(weight.column))
    joined = joined.drop(*left_keys, *right_keys, *right_ids)
    return Matched(joined, counts, names, lambda: _unmatched(tables, counts), role)


def _sides(
    df: DataFrame,
    other: DataFrame,
    role: str,
    id_col: IdCol,
    other_id_col: IdCol | None,
    groups: LabelOptions | None,
) -> tuple[_Side, _Side]:
    """Return the two tables of a join, each with its ids and with keys of a common type."""
    input_names = names_in(id_col)
    other_names = names_in(other_id_col or id_col)
    id_option = option_text("id_col")
    other_option = option_text(f"{role}_id_col")
    if len(input_names) != len(other_names):
        raise InputError(f"{id_option} and {other_option} must name the same number of columns.")
    option = other_option if other_id_col else f"{id_option}; or give {other_option} for this table"
    input_ids = [id_field(df, name, "id_col") for name in input_names]
    other_ids = [id_field(other, name, option) for name in other_names]
    spelling = groups or LabelOptions()
    key_pairs = [
        common_keys(as_grouped(input_id, spelling), as_grouped(other_id, spelling))
        for input_id, other_id in zip(input_ids, other_ids, strict=True)
    ]
    input_keys, other_keys = zip(*key_pairs, strict=True)
    return (
        _Side("the input", df, input_ids, input_keys),
        _Side(f"the {role} table", other, other_ids, other_keys),
    )


def _named(columns: Sequence[Column], names: Sequence[str]) -> list[Column]:
    return [column.alias(name) for column, name in zip(columns, names, strict=True)]


def common_keys(*fields: Field) -> tuple[Column, ...]:
    """Cast id columns to one type, giving null where the cast would lose something."""
    kinds = list({field.type.simpleString(): field.type for field in fields}.values())
    if len(kinds) == 1:
        is_text = kinds[0].simpleString() == "string"
        return tuple(
            without_exponent(id_part.column) if is_text else id_part.column for id_part in fields
        )
    if not all(isinstance(kind, T.NumericType | T.StringType) for kind in kinds):
        raise InputError(
            f"Column {fields[0].name!r} ({option_text('id_col')}) is {kinds[0].simpleString()} in "
            f"one table and {kinds[1].simpleString()} in the other. Cast one of them."
        )
    if any(isinstance(kind, T.DecimalType) for kind in kinds):
        return tuple(as_decimal(field, 38) for field in fields)
    return tuple(map(as_long, fields))


def saved_as_floats(one: DataFrame, other: DataFrame) -> str:
    """Return advice if an `id` is written like 1 in one table and like 1.0 in the other, or ""."""
    whole = F.regexp_replace("id", r"(?<=\d)\.0+(?=$|[/,])", "").alias("whole")
    left = one.select(whole, F.col("id").alias("a"))
    right = other.select(whole, F.col("id").alias("b"))
    examples = left.join(right, "whole").where("a != b").take(1)
    if not examples:
        return ""
    row = examples[0]
    return (
        f"One table has {row.a!r} where the other has {row.b!r}: pandas saves whole numbers "
        "with .0 if their column has a gap. Save the ids as text, or with astype('Int64')."
    )


class _Side(NamedTuple):
    """One table of a join, with its id columns as given and as the keys that are compared."""

    title: str
    df: DataFrame
    ids: Sequence[Field]
    keys: Sequence[Column]

    def keyed(self) -> DataFrame:
        """Return each row's `key`, null if any part of it is, and its `id` as it is spelt."""
        key = self.keys[0]
        text = self.ids[0].column.cast("string")
        if len(self.keys) > 1:
            is_complete = reduce(
                lambda first, second: first & second, (part.isNotNull() for part in self.keys)
            )
            parts = (part.alias(f"k{place}") for place, part in enumerate(self.keys))
            key = F.when(is_complete, F.struct(*parts))
            texts = [text]
            for field in self.ids[1:]:
                texts += [F.lit(", "), field.column.cast("string")]
            text = F.concat(*texts)
        return self.df.select(key.alias("key"), text.alias("id"))

    def __str__(self) -> str:
        return (
            f"Column {', '.join(repr(field.name) for field in self.ids)} "
            f"({option_text('id_col')}) of {self.title}"
        )


def _examples(keyed: DataFrame) -> list[str]:
    return sorted(repr(row.id) for row in keyed.select("id").dropna().distinct().limit(3).collect())


def _check_ids(*tables: _Side) -> dict[str, Score]:
    """Count the ids that only one table has. Raise if ids are null or repeated, or none matches."""
    keyed = [table.keyed() for table in tables]
    tagged = [keyed[i].select("key", F.lit(i).alias("side")) for i in (0, 1)]
    by_key = tagged[0].union(tagged[1]).groupBy("key")
    key = F.col("key")
    left = F.col("n0")
    right = F.col("n1")
    counted = by_key.agg(*(count_if(F.col("side") == i).alias(f"n{i}") for i in (0, 1)))
    totals = counted.agg(
        *(F.sum(F.when(key.isNull(), F.col(f"n{i}"))).alias(f"null{i}") for i in (0, 1)),
        *(count_if(F.col(f"n{i}") > 1).alias(f"repeats{i}") for i in (0, 1)),
        count_if((left > 0) & (right > 0)).alias("both"),
        count_if(right == 0).alias("n_only_in_input"),
        count_if(left == 0).alias("n_only_in_truth"),
    ).collect()[0]
    for i, table in enumerate(tables):
        if totals[f"null{i}"]:
            shown = _examples(keyed[i].where(key.isNull()))
            fault = f"fails the cast to the other table's whole numbers ({', '.join(shown)})"
            raise InputError(
                f"{table} {fault if shown else 'is null'} in {rows_phrase(totals[f'null{i}'])}. "
                "Correct or filter them."
            )
        if totals[f"repeats{i}"]:
            first = counted.where(F.col(f"n{i}") > 1).agg(F.min(key).alias("repeated"))
            shown = _examples(keyed[i].join(first, key == F.col("repeated"), "left_semi"))
            fault = "collide as numbers" if len(shown) > 1 else "is repeated"
            raise InputError(
                f"{table}: {' and '.join(shown)} {fault}, so a join would multiply rows. "
                f"Ids in several rows: {totals[f'repeats{i}']:,}. Keep one row an id, or give "
                f"{option_text('id_col')} all the columns that make up the id."
            )
    if not totals.both:
        shown = [
            f"{table.title} has {', '.join(_examples(rows)) or 'no rows'}"
            for table, rows in zip(tables, keyed, strict=True)
        ]
        names = ", ".join(repr(field.name) for field in tables[0].ids)
        remedy = saved_as_floats(*keyed)
        cause = f"No id in {names} ({option_text('id_col')}) matches: {'; '.join(shown)}."
        raise InputError(f"{cause} {remedy}".strip())
    return {name: Score(totals[name]) for name in ("n_only_in_input", "n_only_in_truth")}


def _unmatched(tables: Sequence[_Side], counts: Mapping[str, Score]) -> str:
    """Return a message that counts the ids that only one table has, with examples."""
    sides = []
    for table, other, count in zip(tables, tables[::-1], counts.values(), strict=True):
        if count.value:
            other_keys = other.keyed().select(F.col("key").alias("theirs"))
            alone = table.keyed().join(other_keys, F.col("key") == F.col("theirs"), "left_anti")
            shown = ", ".join(_examples(alone))
            sides.append(f"{count.value:,.0f} only in {table.title}, such as {shown}")
    return f"Some ids did not match: {'; '.join(sides)}. Check how they are spelt."
