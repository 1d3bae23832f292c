"""Joining a second table, of truth or of an earlier clustering, by id."""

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
from spark_clustereval.options import IdCol, LabelOptions
from spark_clustereval.results.scores import Score

_WHOLE_TEXT = r"^\s*([+-]?\d+)(\.0*)?\s*$"
_EXPONENT = r"^\s*[+-]?\d(\.\d{1,15})?[eE]\+?\d{1,2}\s*$"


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
        return name and self.names.get(name, name)

    def renamed(self, options: LabelOptions) -> LabelOptions:
        """Return the options with the label column called what it is after the join."""
        return options.replace(label_col=self.column(options.label_col))

    @contextmanager
    def explaining_gaps(self) -> Iterator[None]:
        """Name unmatched ids as the cause where they leave rows without a cluster or a label."""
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
    """Join the labels of a separate truth, if there is one, and its draws if it has them."""
    if truth is None:
        return Matched(df, {})
    require_truth_options(truth, options)
    assert options.id_col
    assert options.label_col
    wanted = [
        options.label_col,
        *([draws_col] if draws_col and has_column(truth, draws_col) else []),
    ]
    ids = joining_ids(df, truth, options, options.truth_id_col)
    return match_table(df, truth, "truth", wanted, *ids, options.weight_col, options)


def joining_ids(
    df: DataFrame, other: DataFrame, options: LabelOptions, other_id_col: IdCol | None
) -> tuple[list[str], list[str] | None]:
    """Return each table's id columns. An id counts within its group, if both tables name that."""
    ids = names_in(options.id_col)
    theirs = names_in(other_id_col)
    groups = [
        name
        for name in names_in(options.group_col)
        if has_column(df, name) and has_column(other, name)
        if not any(same_column(name, each) for each in ids)
    ]
    return [*ids, *groups], [*theirs, *groups] if theirs else None


def check_columns(df: DataFrame, truth: DataFrame | None, options: LabelOptions) -> None:
    """Look the columns up at once, so that a misspelt one does not wait for a long pass."""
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
    """Join the `wanted` columns of `other`, and those of its others whose names `df` lacks.

    Every column of `df` stays. Where it has a wanted column's name, that one gets another. The
    ids that `groups` names in its `group_col` match as its `group_spelling` says.
    """
    columns = {name: find(other, name, f"in the {role} table").column for name in wanted}
    ids = names_in(id_col), names_in(other_id_col or id_col)
    id_option = option_text("id_col")
    other_option = option_text(f"{role}_id_col")
    if len(ids[0]) != len(ids[1]):
        raise InputError(f"{id_option} and {other_option} must name the same number of columns.")
    option = other_option if other_id_col else f"{id_option}; or give {other_option} for this table"
    sides = (
        [id_field(df, n, "id_col") for n in ids[0]],
        [id_field(other, n, option) for n in ids[1]],
    )
    respelt = ([as_grouped(field, groups or LabelOptions()) for field in side] for side in sides)
    keys = list(zip(*map(common_keys, *respelt), strict=True))
    tables = (
        _Side("the input", df, sides[0], keys[0]),
        _Side(f"the {role} table", other, sides[1], keys[1]),
    )
    counts = _check_ids(*tables)
    names = {n: free_name(f"{n} ({role})", df, other) if has_column(df, n) else n for n in wanted}
    taken = {name.lower() for name in (*df.columns, *wanted, *ids[1])}
    extra = [name for name in other.columns if name.lower() not in taken]
    lefts, rights, spelt = (
        [free_name(f"_{prefix}{i}", df, other) for i in range(len(ids[0]))]
        for prefix in ("left", "right", "id")
    )
    left = df.select(*map(quoted, df.columns), *map(_named, keys[0], lefts))
    right = other.select(
        *(column.alias(names[name]) for name, column in columns.items()),
        *map(quoted, extra),
        *map(_named, keys[1], rights),
        *map(_named, (field.column for field in sides[1]), spelt),
    )
    equal = (F.col(one) == F.col(two) for one, two in zip(lefts, rights, strict=True))
    joined = left.join(right, reduce(lambda first, second: first & second, equal), "full")
    for i, field in enumerate(sides[0]):
        identity = F.coalesce(lefts[i], rights[i])
        if isinstance(field.type, T.StringType):
            identity = F.coalesce(field.column, F.col(spelt[i]).cast("string"))
        joined = joined.withColumn(field.name, identity)
    if weight_col is not None:
        absent = F.isnull(lefts[0] if has_column(df, weight_col) else rights[0])
        weight = find(joined, weight_col, "weight_col")
        one = F.lit(1).cast(weight.type)
        joined = joined.withColumn(weight_col, F.when(absent, one).otherwise(weight.column))
    joined = joined.drop(*lefts, *rights, *spelt)
    return Matched(joined, counts, names, lambda: _unmatched(tables, counts), role)


def _named(column: Column, name: str) -> Column:
    return column.alias(name)


def common_keys(*fields: Field) -> tuple[Column, ...]:
    """Cast id columns to one type, giving null where the cast would lose something."""
    kinds = list({field.type.simpleString(): field.type for field in fields}.values())
    if len(kinds) == 1:
        is_text = kinds[0].simpleString() == "string"
        return tuple(_without_exponent(f.column) if is_text else f.column for f in fields)
    if not all(isinstance(kind, T.NumericType | T.StringType) for kind in kinds):
        raise InputError(
            f"Column {fields[0].name!r} ({option_text('id_col')}) is {kinds[0].simpleString()} in "
            f"one table and {kinds[1].simpleString()} in the other. Cast one of them."
        )
    if any(isinstance(kind, T.DecimalType) for kind in kinds):
        return tuple(_whole(field, 38) for field in fields)
    return tuple(map(_as_long, fields))


def _as_long(field: Field) -> Column:
    if isinstance(field.type, T.IntegralType):
        return field.column.cast("long")
    whole = _whole(field, 19)
    return F.when(whole.between(-(2**63), 2**63 - 1), whole.cast("long"))


def _whole(field: Field, digits: int) -> Column:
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


def _without_exponent(text: Column) -> Column:
    """Spell out ids that R wrote with an exponent, such as 1e+05, and leave others alone.

    Between two tables of text only that spelling counts, because 1e5 may be a hexadecimal id.
    """
    return F.coalesce(F.when(text.contains("e+"), _spelt_out(text)), text)


def saved_as_floats(one: DataFrame, other: DataFrame) -> str:
    """Name the cause if texts in the two tables' columns `id` differ only as 1 and 1.0 do."""
    whole = F.regexp_replace("id", r"(?<=\d)\.0+(?=$|[/,])", "").alias("whole")
    left, right = (df.select(whole, F.col("id").alias(n)) for df, n in ((one, "a"), (other, "b")))
    for row in left.join(right, "whole").where("a != b").take(1):
        return (
            f"One table has {row.a!r} where the other has {row.b!r}: pandas saves whole numbers "
            "with .0 if their column has a gap. Save the ids as text, or with astype('Int64')."
        )
    return ""


class _Side(NamedTuple):
    title: str
    df: DataFrame
    ids: Sequence[Field]
    keys: Sequence[Column]

    def keyed(self) -> DataFrame:
        """Return each row's `key`, null if any part of it is, and its `id` as it is spelt."""
        key = self.keys[0]
        text = self.ids[0].column.cast("string")
        if self.keys[1:]:
            whole = reduce(lambda a, b: a & b, (each.isNotNull() for each in self.keys))
            key = F.when(whole, F.struct(*(k.alias(f"k{i}") for i, k in enumerate(self.keys))))
            parts = (part for f in self.ids for part in (F.lit(", "), f.column.cast("string")))
            text = F.concat(*list(parts)[1:])
        return self.df.select(key.alias("key"), text.alias("id"))

    def __str__(self) -> str:
        return (
            f"Column {', '.join(repr(field.name) for field in self.ids)} "
            f"({option_text('id_col')}) of {self.title}"
        )


def _examples(keyed: DataFrame) -> list[str]:
    return sorted(repr(row.id) for row in keyed.select("id").dropna().distinct().limit(3).collect())


def _check_ids(*tables: _Side) -> dict[str, Score]:
    keyed = [table.keyed() for table in tables]
    tagged = [keyed[i].select("key", F.lit(i).alias("side")) for i in (0, 1)]
    by_key = tagged[0].union(tagged[1]).groupBy("key")
    key = F.col("key")
    left = F.col("n0")
    right = F.col("n1")
    counted = by_key.agg(*(count_if(F.col("side") == i).alias(f"n{i}") for i in (0, 1)))
    found = counted.agg(
        *(F.sum(F.when(key.isNull(), F.col(f"n{i}"))).alias(f"null{i}") for i in (0, 1)),
        *(count_if(F.col(f"n{i}") > 1).alias(f"repeats{i}") for i in (0, 1)),
        count_if((left > 0) & (right > 0)).alias("both"),
        count_if(right == 0).alias("n_only_in_input"),
        count_if(left == 0).alias("n_only_in_truth"),
    ).collect()[0]
    for i, table in enumerate(tables):
        if found[f"null{i}"]:
            shown = _examples(keyed[i].where(key.isNull()))
            fault = f"fails the cast to the other table's whole numbers ({', '.join(shown)})"
            raise InputError(
                f"{table} {fault if shown else 'is null'} in {rows_phrase(found[f'null{i}'])}. "
                "Correct or filter them."
            )
        if found[f"repeats{i}"]:
            first = counted.where(F.col(f"n{i}") > 1).agg(F.min(key).alias("repeated"))
            shown = _examples(keyed[i].join(first, key == F.col("repeated"), "left_semi"))
            raise InputError(
                f"{table}: {' and '.join(shown)} "
                f"{'collide as numbers' if shown[1:] else 'is repeated'}, so a join would multiply "
                f"rows. Ids in several rows: {found[f'repeats{i}']:,}. Keep one row an id, or give "
                f"{option_text('id_col')} all the columns that make up the id."
            )
    if not found.both:
        shown = [
            f"{table.title} has {', '.join(_examples(rows)) or 'no rows'}"
            for table, rows in zip(tables, keyed, strict=True)
        ]
        names = ", ".join(repr(field.name) for field in tables[0].ids)
        remedy = saved_as_floats(*keyed)
        cause = f"No id in {names} ({option_text('id_col')}) matches: {'; '.join(shown)}."
        raise InputError(f"{cause} {remedy}".strip())
    return {name: Score(found[name]) for name in ("n_only_in_input", "n_only_in_truth")}


def _unmatched(tables: Sequence[_Side], counts: Mapping[str, Score]) -> str:
    sides = []
    for table, other, count in zip(tables, tables[::-1], counts.values(), strict=True):
        if count.value:
            theirs = other.keyed().select(F.col("key").alias("theirs"))
            alone = table.keyed().join(theirs, F.col("key") == F.col("theirs"), "left_anti")
            shown = ", ".join(_examples(alone))
            sides.append(f"{count.value:,.0f} only in {table.title}, such as {shown}")
    return f"Some ids did not match: {'; '.join(sides)}. Check how they are spelt."
