"""A table of pairs and the items that it refers to, with a whole number as each item's key."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping
from functools import cached_property, reduce
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, id_field
from spark_clustereval.inputs.item_ids import count_unique_ids, id_parts, item_id
from spark_clustereval.inputs.missing_ids import label_field
from spark_clustereval.inputs.truth import common_keys, saved_as_floats
from spark_clustereval.options import IdCol, LabelOptions, PairOptions
from spark_clustereval.pairs.column_names import resolved
from spark_clustereval.pairs.other_columns import OtherColumns
from spark_clustereval.pairs.pair_scores import (
    PairScore,
    Spread,
    refuse_a_distance,
    require_threshold,
)
from spark_clustereval.pairs.score_scales import Scale

# The positions of the items' id and of the pairs' two ids, in `Links._parts` and `Links._common`.
_ITEMS = 0
_LEFT = 1
_RIGHT = 2
# A hash that still clashes after so many new salts is of two ids that Spark reads as one.
_MAX_SALT = 3
# About so many pairs are enough to tell whether the scores point the wrong way.
_SAMPLED_PAIRS = 100_000
# Whether a pair is of one class under each policy for unlabelled items, or null if that is unknown.
_SAME_CLASS = {
    "singletons": "coalesce(label_l = label_r, false)",
    "no_credit": "IF(label_l IS NULL AND label_r IS NULL, NULL, label_l <=> label_r)",
}


class PairCounts(NamedTuple):
    pairs: int
    # The pairs that reach the threshold.
    links: int
    # The least closeness of all, if there are scores.
    lowest: float
    # This is None if no score is finite.
    scale: Scale | None


class Links:
    """The pairs, and which of them reach a threshold.

    An id that is a whole number is its own key. Any other id is hashed, so that neither a join nor
    the id's length costs anything, and `check` makes sure that no two ids share a key. In the
    tables made here, the column `score` holds the closeness of `PairScore`.

    Args:
        options: The attribute of this name has the columns' names as they were found in `pairs`.
        threshold: With None every pair links, and pairs that have scores are refused.
    """

    def __init__(
        self,
        df: DataFrame,
        pairs: DataFrame,
        id_col: IdCol | None,
        options: PairOptions,
        threshold: float | None,
    ) -> None:
        self.df = df
        self.ids = item_id(df, id_col)
        self._pairs = pairs
        options = resolved(pairs, id_col, options)
        self.options = options
        if threshold is not None:
            threshold = require_threshold("threshold", threshold)
        self.id_col = id_col
        self._salt = 0
        if options.component_col is not None:
            id_field(df, options.component_col, "component_col")
        self._parts = [
            id_parts(df, id_col),
            id_parts(pairs, options.left_col, f"{option_text('left_col')}, in the pairs"),
            id_parts(pairs, options.right_col, f"{option_text('right_col')}, in the pairs"),
        ]
        if len(set(map(len, self._parts))) > 1:
            raise InputError(
                f"{option_text('id_col')}, {option_text('left_col')} and "
                f"{option_text('right_col')} must name as many columns each."
            )
        # For the items and for each end, the parts of the id in the type that all three share.
        self._common = list(zip(*map(common_keys, *self._parts), strict=True))
        self._types = [field.dataType for field in df.select(*self._common[_ITEMS]).schema]
        self.score = PairScore.of(pairs, options, threshold is not None)
        self.is_scored = threshold is not None
        self._threshold = threshold
        self._others = OtherColumns(pairs, id_col, options, self.is_scored)
        self.cutoff = -math.inf if threshold is None else self.score.cutoff(threshold)

    @classmethod
    def of_all_scores(
        cls, df: DataFrame, pairs: DataFrame, id_col: IdCol | None, options: PairOptions
    ) -> Links:
        """Return the pairs under a threshold that every score reaches."""
        loosest = math.inf if options.higher_is_closer is False else -math.inf
        return cls(df, pairs, id_col, options, loosest)

    @property
    def ids_are_keys(self) -> bool:
        """Whether the ids are whole numbers in both tables, and so serve as keys unhashed."""
        return all(isinstance(kind, T.IntegralType) for kind in (self.ids.type, *self._types))

    @property
    def key(self) -> Column:
        """The key of each row of `df`, or of another table that has its id columns."""
        if self.ids_are_keys:
            return self._key(_ITEMS)
        # No pair can name a text such as "x" by a number, but that row needs a key too.
        unlinkable = F.when(
            self.ids.column.isNotNull(), F.xxhash64(F.lit(~self._salt), self.ids.column)
        )
        return F.coalesce(self._key(_ITEMS), unlinkable)

    def items(self, *columns: Column) -> DataFrame:
        """Return each item's `key`, and the given columns of `df`."""
        return self.df.select(self.key.alias("key"), *columns)

    def pairs(self, more: Mapping[str, Column] = {}) -> DataFrame:
        """Return every pair as `key`, `other` and `score`. A key is null if the id is."""
        columns = {
            "key": self._key(_LEFT),
            "other": self._key(_RIGHT),
            "score": self.score.closeness,
            **more,
        }
        if not any("collate" in kind.simpleString() for kind in self._types):
            return self._pairs.select(*(column.alias(name) for name, column in columns.items()))
        # Texts that a collation holds equal hash differently, so the items' own spelling is used.
        ends = {"key": F.struct(*self._common[_LEFT]), "other": F.struct(*self._common[_RIGHT])}
        columns |= ends
        pairs = self._pairs.select(*(column.alias(name) for name, column in columns.items()))
        for end in ends:
            known = self.df.select(
                F.struct(*self._common[_ITEMS]).alias("id"), self.key.alias("known")
            )
            pairs = pairs.join(known, F.col(end) == F.col("id"), "left")
            pairs = pairs.withColumn(end, F.col("known")).drop("id", "known")
        return pairs

    def linking(self) -> DataFrame:
        """Return the pairs that reach the threshold."""
        return self.pairs().where(self._reaches(F.col("score")))

    @cached_property
    def counts(self) -> PairCounts:
        """The counts of the pairs, from one scan that shuffles nothing.

        Reading them raises if there is no pair, if a pair lacks its score, if the threshold is off
        the scores' scale, and for what `OtherColumns` refuses.
        """
        self._require_distinct_keys()
        score = self.score.closeness
        finite = F.when(F.abs(score) < math.inf, score)
        totals = (
            F.count("*"),
            F.count(F.when(self._reaches(score), 1)),
            F.min(score),
            F.count(score),
            F.min(finite),
            F.max(finite),
            *self._others.aggregates(self._key(_LEFT) == self._key(_RIGHT)),
        )
        row = self._pairs.agg(*totals).collect()[0]
        pairs, links, lowest, scored, loosest, closest, *of_others = row
        if not pairs:
            raise InputError(
                "The table of pairs is empty: it has 0 rows, so every item would be alone. Check "
                "the step that wrote the pairs, and any filter on them."
            )
        if self.is_scored and scored < pairs:
            shown = _examples(self._spelt_pairs().where("score IS NULL"), F.col("pair"))
            raise InputError(
                f"Column {self.options.score_col!r} ({option_text('score_col')}) is null or NaN in "
                f"{pairs - scored:,} of the pairs, such as {shown}. Correct or filter them."
            )
        self._others.check(*of_others)
        scale = None
        if self._threshold is not None and loosest is not None:
            scale = self.score.scale(str(self.options.score_col), loosest, closest)
            scale.require(self._threshold)
        return PairCounts(pairs, links, lowest, scale)

    def require_on_scale(self, thresholds: Iterable[float]) -> None:
        """Check the pairs as `counts` does, and raise if a threshold is off the scores' scale."""
        scale = self.counts.scale
        if scale is not None:
            for threshold in thresholds:
                scale.require(threshold)

    def round_cutoffs(self, floor: float | None = None) -> list[float]:
        """Return the cutoffs of the round thresholds in the scores' range, from `floor` up."""
        scale = self.counts.scale
        if scale is None:
            return []
        cutoffs = map(self.score.cutoff, scale.round_values())
        return sorted(cutoff for cutoff in cutoffs if floor is None or cutoff >= floor)

    def check(self) -> int:
        """Check the pairs and the ids, and return the number of items.

        It raises for what `counts` refuses, and for ids that are null, repeated or unknown. If two
        ids share a hash, every key changes, so read `key` only after this check.
        """
        rows, has_unknown_ids = self.check_items()
        if has_unknown_ids:
            raise self.unknown_ids(self.without_item())
        return rows

    def check_keys(self) -> None:
        """Do as `check`, but only if some item's key is null, or is that of another item."""
        by_key = self.items().groupBy("key").count()
        (n_bad,) = by_key.selectExpr("count_if(count > 1 OR key IS NULL)").collect()[0]
        if n_bad:
            self.check()

    def check_items(self) -> tuple[int, bool]:
        """Do as `check`, but only tell whether some pair has an id that no item has."""
        self.counts  # noqa: B018
        ends = self.pairs().selectExpr("explode(array(key, other)) AS key", "0 AS items")
        by_key = self.items(F.lit(1).alias("items")).union(ends).groupBy("key")
        totals = by_key.agg(F.sum("items").alias("items")).selectExpr(
            "sum(items)",
            "count_if(items > 1 OR (items > 0 AND key IS NULL))",
            "count_if(items = 0)",
        )
        rows, repeated_or_null, unknown = totals.collect()[0]
        if repeated_or_null or not rows:
            try:
                count_unique_ids(self.df, self.ids)
            except InputError as error:
                if rows and self._others.has_unused_source:
                    raise InputError(f"{error} {self._others.source_advice()}") from None
                raise
            if self._salt == _MAX_SALT:
                raise InputError(
                    f"Column {self.ids.name!r} ({option_text('id_col')}) has ids that differ only "
                    "in how a number is written, such as 1e+05 and 100000. Write each id in one "
                    "way."
                )
            # The ids are sound, so two of them share a hash: at a billion ids, one time in forty.
            self._salt += 1
            return self.check_items()
        return rows, unknown > 0

    def without_item(self) -> DataFrame:
        """Return the pairs with an id that no item has, as `_spelt_pairs` gives them."""
        pairs = self._spelt_pairs()
        for end in ("key", "other"):
            pairs = pairs.join(self.items(F.lit(True)).toDF(end, f"has_{end}"), end, "left")
        return pairs.where("has_key IS NULL OR has_other IS NULL")

    def unknown_ids(
        self, pairs: DataFrame, advice: str = "Filter those pairs, or check how the ids are spelt."
    ) -> InputError:
        """Return the error for some rows of `without_item`."""
        lacking = F.format_string("%s in %s", F.expr("IF(has_key, spelt_r, spelt_l)"), "pair")
        examples = _examples(pairs, lacking)
        records = self.df.select(_spelt(self._parts[_ITEMS]).alias("id"))
        ends = pairs.selectExpr("IF(has_key, spelt_r, spelt_l) AS id")
        return InputError(
            f"Column {self.ids.name!r} ({option_text('id_col')}) lacks an id of {pairs.count():,} "
            f"of the pairs, such as {examples}. {saved_as_floats(records, ends) or advice}"
        )

    def require_similarity(self, labelled: DataFrame, options: LabelOptions) -> None:
        """Raise if the labels show that the score is a distance, and no option says so."""
        if self.options.higher_is_closer is not None or not self.is_scored:
            return
        one_in = math.ceil(self.counts.pairs / _SAMPLED_PAIRS)
        sample = self.pairs().where(f"key != other AND pmod(xxhash64(key, other), {one_in}) = 0")
        ends = sample.selectExpr("*", "explode(array(key, other)) AS end")
        labels = labelled.select(
            self.key.alias("end"), label_field(labelled, options).column.alias("label")
        )
        sides = (
            F.expr("max(IF(end = key, label, NULL)) AS label_l"),
            F.expr("max(IF(end = other, label, NULL)) AS label_r"),
        )
        pairs = labels.join(F.broadcast(ends), "end").groupBy("key", "other", "score").agg(*sides)
        same = _SAME_CLASS.get(options.unlabelled, "label_l = label_r")
        spreads = [
            F.struct(*map(F.expr, Spread.aggregates("score", among)))
            for among in (same, f"NOT ({same})")
        ]
        true, false = pairs.agg(*spreads).collect()[0]
        refuse_a_distance(self.options.score_col, Spread(*true), Spread(*false))

    def _key(self, table: int) -> Column:
        """Return the key of the id at `_ITEMS`, `_LEFT` or `_RIGHT`, or null if a part is null."""
        parts = self._common[table]
        if len(parts) == 1 and isinstance(self._types[0], T.IntegralType):
            return parts[0].cast("long")
        is_whole = reduce(operator.and_, (part.isNotNull() for part in parts))
        return F.when(is_whole, F.xxhash64(F.lit(self._salt), *parts))

    def _reaches(self, score: Column) -> Column:
        return score >= self.cutoff if self.is_scored else F.lit(True)

    def _spelt_pairs(self) -> DataFrame:
        """Return the pairs with their ids as text: `spelt_l`, `spelt_r`, and both in `pair`.

        `has_null` says whether a part of either id is null.
        """
        left = _spelt(self._parts[_LEFT])
        right = _spelt(self._parts[_RIGHT])
        nulls = (part.column.isNull() for part in (*self._parts[_LEFT], *self._parts[_RIGHT]))
        return self.pairs(
            {
                "spelt_l": left,
                "spelt_r": right,
                "pair": F.format_string("(%s, %s)", left, right),
                "has_null": reduce(operator.or_, nulls),
            }
        )

    def _require_distinct_keys(self) -> None:
        """Raise if text ids such as 007 and 7 become one key, because the pairs hold numbers.

        The check takes a scan, and only if the items' ids are text and the pairs' ids are not.
        """
        casts_text = any(
            isinstance(part.type, T.StringType) and part.type != common_type
            for part, common_type in zip(self._parts[_ITEMS], self._types, strict=True)
        )
        if not casts_text:
            return
        keys = (key.alias(f"key{i}") for i, key in enumerate(self._common[_ITEMS]))
        spelt = self.df.select(*keys, _spelt(self._parts[_ITEMS]).alias("spelt")).dropna()
        spellings = spelt.groupBy(spelt.columns[:-1]).agg(
            F.min("spelt").alias("first"), F.max("spelt").alias("last")
        )
        clash = spellings.where("first != last").first()
        if clash is not None:
            raise InputError(
                f"Column {self.ids.name!r} ({option_text('id_col')}) has {clash.first!r} and "
                f"{clash.last!r}, which collide as numbers, and the pairs' ids are numbers. Give "
                "those as text."
            )


def _examples(pairs: DataFrame, shown: Column) -> str:
    """Return the text of `shown` for the three closest pairs, for a message."""
    rows = pairs.orderBy(F.desc("score"), "pair").select(shown).take(3)
    return ", ".join(text for (text,) in rows)


def _spelt(parts: list[Field]) -> Column:
    """Return an id as text for a message, with a slash between its parts."""
    texts = (F.coalesce(part.column.cast("string"), F.lit("null")) for part in parts)
    return F.concat_ws("/", *texts)


def smaller_id_first(name: str) -> list[str]:
    """Return SQL for the columns `<name>_l` and `<name>_r`, swapped unless `id_l` < `id_r`."""
    return [
        f"IF(id_l < id_r, {name}_l, {name}_r) AS {name}_l",
        f"IF(id_l < id_r, {name}_r, {name}_l) AS {name}_r",
    ]


def class_columns(
    df: DataFrame, options: LabelOptions, key: Column, in_class: Column
) -> list[Column]:
    """Return each item's `label` and the `size` of its class, as the workers' `Graph` has them.

    The label is the smallest key in the class. `in_class` is false for the rows that the policy
    `unclustered` leaves out. An unlabelled item has the size 1 if it is a class by itself, 0 if it
    gets no credit, and otherwise -1.
    """
    label = label_field(df, options).column
    if_unlabelled = {"singletons": 1, "no_credit": 0}.get(options.unlabelled, -1)
    # Rows without a label have nothing to do with each other, so they need not share a task.
    same_class = Window.partitionBy(label, F.when(label.isNull(), key))
    size = F.when(label.isNull(), if_unlabelled).otherwise(
        F.count(F.when(in_class, 1)).over(same_class)
    )
    return [
        F.when(label.isNotNull(), F.min(key).over(same_class)).alias("label"),
        size.alias("size"),
    ]
