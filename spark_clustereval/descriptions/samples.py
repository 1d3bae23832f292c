"""A bounded random sample of each cluster's rows, from which its words and traits are found."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.descriptions.terms import words_of
from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.sharing import driver_table, local_table
from spark_clustereval.worker.arrays import Array

# One more row is drawn, and up to 1,000 Spark cuts each partition down before it shuffles.
MAX_ROWS_A_CLUSTER = 999
_MIN_ROWS_A_CLUSTER = 20
_ROWS_IN_ALL = 80_000
_VALUES_IN_ALL = 4_000_000
_WORDS_IN_ALL = 8_000_000
_LONGEST_VALUE = 200

ValueKind = Literal["number", "time", "category"]


class Values(NamedTuple):
    """One column of the sampled rows. A missing number or time is NaN, and a category None."""

    name: str
    kind: ValueKind
    values: Array


@dataclass(frozen=True)
class ClusterSample:
    """Holds some rows of each cluster, and some of all other rows to compare them with.

    Attributes:
        ids: The clusters' ids, as text.
        codes: Each row's position in `ids`. The other rows have `len(ids)`.
        weights: The weight in the whole table that each row stands for.
        repeats: How many observations each row is, which is more than 1 for a whole weight.
        partial: The ids of the clusters that have more rows than are here.
        columns: The numbers, times and categories.
        words: Each row's different words, if there is a text.
        word_limit: How many words a row kept, if some row had more.
    """

    ids: Sequence[str]
    codes: Array
    weights: Array
    repeats: Array
    partial: Collection[str] = ()
    columns: Sequence[Values] = field(default_factory=list)
    words: Sequence[Sequence[str]] | None = None
    word_limit: int | None = None

    @cached_property
    def members(self) -> dict[str, Array]:
        """The positions of each cluster's rows."""
        order = np.argsort(self.codes, kind="stable")
        ends = np.searchsorted(self.codes[order], np.arange(1, len(self.ids) + 1))
        return dict(zip(self.ids, np.split(order, ends), strict=False))

    def sums(self, values: Array) -> Array:
        """Return the sum of a value over the rows of each cluster, and last over the other rows."""
        return np.bincount(self.codes, values, len(self.ids) + 1)

    def only(self, ids: Sequence[str]) -> ClusterSample:
        """Return the rows of these clusters alone, to compare them with one another."""
        members = [self.members[id_] for id_ in ids]
        rows = np.concatenate(members)
        return replace(
            self,
            ids=ids,
            codes=np.repeat(np.arange(len(ids)), [len(positions) for positions in members]),
            weights=self.weights[rows],
            repeats=self.repeats[rows],
            columns=[column._replace(values=column.values[rows]) for column in self.columns],
            words=None if self.words is None else [self.words[row] for row in rows],
        )


def repeats_of(weights: Array) -> Array:
    """Return how many observations each row is. Whole weights count as rows, and others do not."""
    if (weights % 1 == 0).all():
        return weights
    return np.ones_like(weights)


def draw_sample(
    df: DataFrame,
    cluster: Field,
    sizes: Mapping[str, float],
    *,
    weight: Column | None = None,
    text: Field | None = None,
    fields: Sequence[Field] = (),
    other_rows: float = 0,
) -> ClusterSample:
    """Draw rows of each cluster in `sizes`, and of all other rows, in one scan.

    `sizes` has each cluster's number of rows by its id as text, and `other_rows` counts the rest.
    They only spare work, so a lower bound will do. A row's chance follows its weight.
    """
    ids = sorted(sizes)
    in_all = min(_ROWS_IN_ALL, _VALUES_IN_ALL // max(1, len(fields)))
    most = int(np.clip(in_all // (len(ids) + 1), _MIN_ROWS_A_CLUSTER, MAX_ROWS_A_CLUSTER))
    columns = {f"value{place}": _value_of(each) for place, each in enumerate(fields)}
    if text is not None:
        columns["text"] = text.column
    rows = df.select(
        cluster.column.alias("cluster"),
        (F.lit(1) if weight is None else weight).cast("double").alias("weight"),
        F.rand(0).alias("random"),
        *(column.alias(name) for name, column in columns.items()),
    )
    listed = [(id_, code, sizes[id_]) for code, id_ in enumerate(ids)]
    kinds = {"cluster": cluster.type, "code": T.IntegerType(), "size": T.DoubleType()}
    rows = rows.join(F.broadcast(local_table(df.sparkSession, listed, kinds)), "cluster", "left")
    if weight is None:
        # This leaves far more rows than are needed, and saves sorting the rest.
        size = F.coalesce("size", F.lit(float(other_rows)))
        rows = rows.where(F.col("random") * size <= 2 * most + 100)
    rows = rows.where("weight > 0").selectExpr(
        f"coalesce(code, {len(ids)}) AS code", "weight", "random / weight AS priority", *columns
    )
    rank = F.expr("row_number() OVER (PARTITION BY code ORDER BY priority)")
    rows = rows.withColumn("rank", rank).where(F.col("rank") <= most + 1)
    word_limit = _WORDS_IN_ALL // (most * (len(ids) + 1))
    if text is not None:
        words = F.array_distinct(words_of(text._replace(column=F.col("text"))))
        words = F.filter(words, lambda word: F.length(word).between(1, _LONGEST_VALUE))
        rows = rows.withColumn("text", F.slice(words, 1, word_limit + 1))
    drawn = sorted(rows.collect(), key=lambda row: (row[0], row[2]))

    # The first row that is left out tells how rarely the cluster's other rows were drawn.
    cutoffs = np.full(len(ids) + 1, np.inf)
    for row in drawn:
        if row[-1] > most:
            cutoffs[row[0]] = row[2]
    kept = [row for row in drawn if row[-1] <= most]
    codes = np.array([row[0] for row in kept], dtype=np.intp)
    weights = np.array([row[1] for row in kept], dtype=np.float64)
    sample = ClusterSample(
        ids,
        codes,
        weights=np.maximum(weights, 1 / cutoffs[codes]),
        repeats=repeats_of(weights),
        partial={id_ for id_, cutoff in zip(ids, cutoffs, strict=False) if cutoff < np.inf},
        columns=[
            _values(each, [row[3 + place] for row in kept]) for place, each in enumerate(fields)
        ],
    )
    if text is None:
        return sample
    return _with_words(sample, [row[-2] or [] for row in kept], word_limit)


def sample_of_texts(
    spark: SparkSession, texts: Mapping[str, Sequence[str | None]], rest: Sequence[str | None] = ()
) -> ClusterSample:
    """Return a sample of named sets of texts from the driver. `rest` is only compared with."""
    rows: list[tuple[str | None, str | None]] = [(None, text) for text in rest]
    rows += [(id_, text) for id_, members in texts.items() for text in members]
    df = driver_table(spark, rows, "cluster string, text string")
    cluster, text = (Field(name, F.col(name), T.StringType()) for name in df.columns)
    return draw_sample(df, cluster, dict.fromkeys(texts, 0), text=text)


def as_category(column: Field) -> Field:
    """Return a column as text, so that it is described by its values even if they are numbers."""
    return Field(column.name, column.column.cast(T.StringType()), T.StringType())


def _kind_of(column: Field) -> ValueKind:
    if isinstance(column.type, T.NumericType):
        return "number"
    if isinstance(column.type, T.DateType | T.TimestampType | T.TimestampNTZType):
        return "time"
    return "category"


def _value_of(column: Field) -> Column:
    """Return a number as a double, a time as its day since 1970, and any other value as text."""
    kind = _kind_of(column)
    if kind == "number":
        return column.column.cast("double")
    if kind == "time":
        return F.unix_date(column.column.cast("date")).cast("double")
    if isinstance(column.type, T.BinaryType):
        return F.substring(F.hex(column.column), 1, _LONGEST_VALUE)
    return F.substring(column.column.cast(T.StringType()), 1, _LONGEST_VALUE)


def _values(column: Field, values: list[Any]) -> Values:
    kind = _kind_of(column)
    return Values(column.name, kind, np.array(values, object if kind == "category" else float))


def _with_words(sample: ClusterSample, words: list[list[str]], limit: int) -> ClusterSample:
    if all(len(held) <= limit for held in words):
        return replace(sample, words=words)
    return replace(sample, words=[held[:limit] for held in words], word_limit=limit)
