"""Joining a second table, of truth or of an earlier clustering, by id."""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.frames.columns import Field, count_if, find, id_field, quoted
from spark_clustereval.scores import Score

_WHOLE_TEXT = r"^\s*([+-]?\d+)(\.0*)?\s*$"


class Matched(NamedTuple):
    df: DataFrame
    counts: dict[str, Score]


def join_truth(
    df: DataFrame,
    *,
    truth: DataFrame,
    id_col: str,
    label_col: str = "label",
    weight_col: str | None = None,
) -> DataFrame:
    """`df` with the labels of `truth`, and with its other columns where `df` has none so named.

    An id on one side only gives a row without a label or without a cluster, for the row policies
    to settle; if it lacks `weight_col` too, it weighs 1. Text ids match numeric ids of equal value.
    One scan refuses ids that are null or repeated, that fail or collide in that cast, or that
    never match.
    """
    return match_truth(df, truth, id_col, label_col, weight_col).df


def match_truth(
    df: DataFrame,
    truth: DataFrame,
    id_col: str | None,
    label_col: str | None,
    weight_col: str | None,
    role: str = "truth",
) -> Matched:
    if id_col is None or label_col is None:
        raise InputError(f"A {role} table needs id_col and label_col.")
    label = find(truth, label_col, f"in the {role} table")
    sides = id_field(df, id_col, "id_col"), id_field(truth, id_col, f"id_col of the {role} table")
    keys = _common_keys(*sides)
    counts = _check_ids(df, truth, sides, keys, role)
    own = [name for name in df.columns if name.lower() != label_col.lower()]
    taken = {name.lower() for name in (*own, label_col)}
    extra = [name for name in truth.columns if name.lower() not in taken]
    left = df.select(*map(quoted, own), keys[0].alias("_left"))
    right = truth.select(
        label.column.alias(label_col),
        *map(quoted, extra),
        keys[1].alias("_right"),
        sides[1].column.alias("_right_id"),
    )
    joined = left.join(right, F.col("_left") == F.col("_right"), "full")
    identity = F.coalesce("_left", "_right")
    if isinstance(sides[0].type, T.StringType):
        identity = F.coalesce(sides[0].column, F.col("_right_id").cast("string"))
    joined = joined.withColumn(id_col, identity)
    if weight_col is not None:
        absent = F.col(
            "_right" if weight_col.lower() in map(str.lower, extra) else "_left"
        ).isNull()
        weight = find(joined, weight_col, "weight_col")
        one = F.lit(1).cast(weight.type)
        joined = joined.withColumn(weight_col, F.when(absent, one).otherwise(weight.column))
    return Matched(joined.drop("_left", "_right", "_right_id"), counts)


def _common_keys(left: Field, right: Field) -> tuple[Column, Column]:
    """Both ids in one type. Null where the cast would lose something."""
    kinds = (left.type, right.type)
    if kinds[0].simpleString() == kinds[1].simpleString():
        return left.column, right.column
    if not all(isinstance(kind, T.NumericType | T.StringType) for kind in kinds):
        raise InputError(
            f"Column {left.name!r} (id_col) is {kinds[0].simpleString()} in one table and "
            f"{kinds[1].simpleString()} in the other. Cast one of them."
        )
    if any(isinstance(kind, T.DecimalType) for kind in kinds):
        return _whole(left, 38), _whole(right, 38)
    return _as_long(left), _as_long(right)


def _as_long(field: Field) -> Column:
    if isinstance(field.type, T.IntegralType):
        return field.column.cast("long")
    whole = _whole(field, 19)
    return F.when(whole.between(-(2**63), 2**63 - 1), whole.cast("long"))


def _whole(field: Field, digits: int) -> Column:
    column = field.column
    if isinstance(field.type, T.FloatType | T.DoubleType):
        # Past this, neighbouring ids have already been rounded into one.
        exact = 2 ** (24 if isinstance(field.type, T.FloatType) else 53)
        column = F.when((F.abs(column) < exact) & (column == F.rint(column)), column.cast("long"))
    text = F.regexp_extract(column.cast("string"), _WHOLE_TEXT, 1)
    return F.when(text.rlike(rf"^[+-]?0*\d{{1,{digits}}}$"), text.cast(f"decimal({digits},0)"))


def _check_ids(
    df: DataFrame,
    other: DataFrame,
    sides: tuple[Field, Field],
    keys: tuple[Column, Column],
    role: str,
) -> dict[str, Score]:
    tables, names = (df, other), ("the input", f"the {role} table")
    tagged = [tables[i].select(keys[i].alias("key"), F.lit(i).alias("side")) for i in (0, 1)]
    by_key = tagged[0].union(tagged[1]).groupBy("key")
    key, left, right = F.col("key"), F.col("n0"), F.col("n1")
    counted = by_key.agg(*(count_if(F.col("side") == i).alias(f"n{i}") for i in (0, 1)))
    found = counted.agg(
        *(F.sum(F.when(key.isNull(), F.col(f"n{i}"))).alias(f"null{i}") for i in (0, 1)),
        *(count_if(F.col(f"n{i}") > 1).alias(f"repeats{i}") for i in (0, 1)),
        count_if((left > 0) & (right > 0)).alias("both"),
        count_if(right == 0).alias("n_only_in_input"),
        count_if(left == 0).alias("n_only_in_truth"),
    ).collect()[0]

    def examples(i: int, rows: DataFrame) -> list[str]:
        spelt = rows.select(sides[i].column.cast("string").alias("id")).dropna().distinct()
        return sorted(repr(row.id) for row in spelt.limit(3).collect())

    for i, name in enumerate(names):
        column = f"Column {sides[i].name!r} (id_col) of {name}"
        if found[f"null{i}"]:
            shown = examples(i, tables[i].where(keys[i].isNull()))
            fault = f"fails the cast to the other table's whole numbers ({', '.join(shown)})"
            raise InputError(
                f"{column} {fault if shown else 'is null'} in {rows_phrase(found[f'null{i}'])}. "
                "Correct or filter them."
            )
        if found[f"repeats{i}"]:
            first = counted.where(F.col(f"n{i}") > 1).agg(F.min(key).alias("_repeated"))
            shown = examples(i, tables[i].join(first, keys[i] == F.col("_repeated"), "left_semi"))
            raise InputError(
                f"{column}: {' and '.join(shown)} "
                f"{'collide as numbers' if shown[1:] else 'is repeated'}, so a join would multiply "
                f"rows. Ids in several rows: {found[f'repeats{i}']:,}. Keep one row an id."
            )
    if not found.both:
        shown = [f"{names[i]} has {', '.join(examples(i, tables[i])) or 'no rows'}" for i in (0, 1)]
        raise InputError(f"No id in {sides[0].name!r} (id_col) matches: {'; '.join(shown)}.")
    return {name: Score(found[name]) for name in ("n_only_in_input", "n_only_in_truth")}
