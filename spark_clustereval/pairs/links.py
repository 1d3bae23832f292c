"""Checking a table of pairs against the items, and sending its links to tasks by group."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import Field, id_field
from spark_clustereval.inputs.item_ids import id_parts, item_id
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.inputs.missing_ids import label_field
from spark_clustereval.inputs.truth import common_keys
from spark_clustereval.options import IdCol, LabelOptions, PairOptions
from spark_clustereval.pairs.pair_scores import (
    PairScore,
    Spread,
    refuse_a_distance,
    require_threshold,
)

MAX_LINKS_A_GROUP = 20_000_000
# Whether a pair is of one class under each policy for unlabelled items, or null if that is unknown.
_SAME_CLASS = {
    "singletons": "coalesce(label_l = label_r, false)",
    "no_credit": "IF(label_l IS NULL AND label_r IS NULL, NULL, label_l <=> label_r)",
}


class Crossing(NamedTuple):
    """Holds the links whose two items are not in one group."""

    links: int
    closest: float | None
    # Naming a few costs a pass.
    examples: Callable[[], str]


class Links:
    """The pairs that reach a threshold, with what `df` says of their two items.

    In the tables made here, the column `score` holds the closeness of `PairScore`.

    Args:
        threshold: With None every pair links, and pairs that have scores are refused.
        group: The items' groups. By default they are those of `component_col`, or else one.
    """

    def __init__(
        self,
        df: DataFrame,
        pairs: DataFrame,
        id_col: IdCol | None,
        options: PairOptions,
        threshold: float | None,
        group: Field | None = None,
    ) -> None:
        self.df, self.ids, self._pairs, self._options = df, item_id(df, id_col), pairs, options
        threshold = None if threshold is None else require_threshold("threshold", threshold)
        if group is None and options.component_col is not None:
            group = id_field(df, options.component_col, "component_col")
        self._group, self._own = group, id_parts(df, id_col)
        self._ends = {
            "l": id_parts(pairs, options.left_col, "left_col, in the pairs"),
            "r": id_parts(pairs, options.right_col, "right_col, in the pairs"),
        }
        if any(len(parts) != len(self._own) for parts in self._ends.values()):
            raise InputError("id_col, left_col and right_col must name as many columns each.")
        self.score = PairScore.of(pairs, options, threshold is not None)
        self._cutoff = None if threshold is None else self.score.cutoff(threshold)

    def check(self, labels: LabelOptions | None = None) -> Crossing:
        """Raise for no pairs, a missing score, an unknown id or too large a group, in one read.

        With the options of `labels` in `df`, also raise if they show the score to be a distance.
        """
        self._require_distinct_keys()
        if self._group is None:
            # Without the joins, so that the refusal is quick.
            self._require_small(self._pairs.where(self._linking(self.score.closeness)).count())
        pair = F.format_string("(%s, %s)", "spelt_l", "spelt_r")
        linking = self._linking(F.col("score")) & F.expr("id_l != id_r")
        together = F.coalesce(F.expr("group_l = group_r"), F.lit(False))
        faults = {
            "unscored": F.isnull("score") & F.lit(self._cutoff is not None),
            "unknown": F.expr("id_l IS NULL OR id_r IS NULL"),
            "crossing": linking & ~together,
        }
        # Each is an aggregate of one group, with the function that combines those of all groups.
        totals = [
            (F.count("*"), "sum"),
            (F.count(F.when(linking & together, 1)), "max"),
            (F.max(F.when(faults["crossing"], F.col("score"))), "max"),
            *((F.count(F.when(fault, 1)), "sum") for fault in faults.values()),
        ]
        known = {}
        if labels is not None and self._options.higher_is_closer is None:
            known["label"] = label_field(self.df, labels).column
            same = _SAME_CLASS.get(labels.unlabelled, "label_l = label_r")
            for among in (f"id_l != id_r AND {same}", f"id_l != id_r AND NOT ({same})"):
                totals += [(F.expr(sql), over) for sql, over in Spread.aggregates("score", among)]
        by_group = self._joined(known).groupBy("group_l")
        found = (
            by_group.agg(*(total.alias(f"total{i}") for i, (total, _) in enumerate(totals)))
            .selectExpr(*(f"{over}(total{i})" for i, (_, over) in enumerate(totals)))
            .collect()[0]
        )
        pairs, largest, closest, unscored, unknown, crossing, *spreads = found

        def examples(fault: str) -> str:
            rows = self._joined({}).where(faults[fault]).orderBy(F.desc("score"), pair)
            lacking = F.format_string(
                "%s in %s", F.expr("IF(id_l IS NULL, spelt_l, spelt_r)"), pair
            )
            shown = lacking if fault == "unknown" else pair
            return ", ".join(row[0] for row in rows.select(shown).take(3))

        if not pairs:
            raise InputError(
                "The table of pairs is empty: it has 0 rows, so every item would be alone. Check "
                "the step that wrote the pairs, and any filter on them."
            )
        if unscored:
            raise InputError(
                f"Column {self._options.score_col!r} (score_col) is null or NaN in {unscored:,} of "
                f"the pairs, such as {examples('unscored')}. Correct or filter them."
            )
        if unknown:
            raise InputError(
                f"Column {self.ids.name!r} (id_col) lacks an id of {unknown:,} of the pairs, such "
                f"as {examples('unknown')}. Filter those pairs, or check how the ids are spelt."
            )
        if spreads:
            half = len(spreads) // 2
            true, false = Spread(*spreads[:half]), Spread(*spreads[half:])
            refuse_a_distance(self._options.score_col, true, false)
        self._require_small(largest)
        return Crossing(crossing, closest, lambda: examples("crossing"))

    def _require_distinct_keys(self) -> None:
        """Text ids such as 007 and 7 become one if the pairs hold numbers. That takes a scan."""
        # The two ends nearly always have the same types, and then share the scan.
        by_types = {tuple(part.type for part in parts): parts for parts in self._ends.values()}
        for parts in by_types.values():
            both = list(zip(self._own, parts, strict=True))
            if not any(isinstance(a.type, T.StringType) and a.type != b.type for a, b in both):
                continue
            keys = [common_keys(*two)[0].alias(f"key{i}") for i, two in enumerate(both)]
            spelt = self.df.select(*keys, _spelt(self._own).alias("spelt")).dropna()
            ends = spelt.groupBy(spelt.columns[:-1]).agg(
                F.min("spelt").alias("first"), F.max("spelt").alias("last")
            )
            for row in ends.where("first != last").take(1):
                raise InputError(
                    f"Column {self.ids.name!r} (id_col) has {row.first!r} and {row.last!r}, which "
                    "collide as numbers, and the pairs' ids are numbers. Give those as text."
                )

    def refuse(self, crossing: Crossing) -> InputError:
        remedy = "Give groups that no link leaves"
        if crossing.closest is not None:
            remedy += f", or use only thresholds {self.score.stricter_than(crossing.closest)}"
        return InputError(
            f"Pairs link items that are not in one group of column {self._options.component_col!r} "
            f"(component_col), such as {crossing.examples()}. {remedy}."
        )

    def by_group(self, known: Mapping[str, Column] = {}, self_pairs: bool = False) -> DataFrame:
        """Return the links inside the groups, sorted by group, with these columns of each item."""
        joined = self._joined(known).where("group_l = group_r")
        if not self_pairs:
            joined = joined.where("id_l != id_r")
        names = [f"{name}_{end}" for name in ("id", *known) for end in "lr"]
        links = joined.where(self._linking(F.col("score")))
        links = links.select(F.col("group_l").alias("group"), "score", *names)
        if self._group is None:
            return links.repartition(1)
        return links.repartition("group").sortWithinPartitions("group")

    def _linking(self, score: Column) -> Column:
        return F.lit(True) if self._cutoff is None else score >= self._cutoff

    def _require_small(self, links: int) -> None:
        if links <= MAX_LINKS_A_GROUP:
            return
        limit = f"{links:,} pairs, where one task takes at most {MAX_LINKS_A_GROUP:,}"
        if self._group is None:
            raise InputError(
                f"There are {limit}. Give component_col: a column that groups the items so that no "
                "link leaves a group, such as your own clusters at the loosest threshold, from "
                "GraphFrames or Splink. Each group is then solved in a task of its own."
            )
        raise InputError(
            f"One group of column {self._group.name!r} has {limit}. Use a stricter threshold, with "
            "the clusters at that threshold as the groups."
        )

    def _joined(self, known: Mapping[str, Column]) -> DataFrame:
        group = F.lit(0) if self._group is None else compact_key(self._group)
        known = {"id": compact_key(self.ids), "group": group, **known}
        keys = {
            end: {
                f"key_{end}{i}": common_keys(*two)
                for i, two in enumerate(zip(self._own, parts, strict=True))
            }
            for end, parts in self._ends.items()
        }
        joined = self._pairs.select(
            self.score.closeness.alias("score"),
            *(theirs.alias(name) for each in keys.values() for name, (_, theirs) in each.items()),
            *(_spelt(parts).alias(f"spelt_{end}") for end, parts in self._ends.items()),
        )
        for end, each in keys.items():
            items = self.df.select(
                *(ours.alias(name) for name, (ours, _) in each.items()),
                *(column.alias(f"{name}_{end}") for name, column in known.items()),
            )
            joined = joined.join(items, list(each), "left")
        return joined


def _spelt(parts: list[Field]) -> Column:
    texts = (F.coalesce(part.column.cast("string"), F.lit("null")) for part in parts)
    return F.concat_ws("/", *texts)


def class_columns(df: DataFrame, options: LabelOptions, in_class: Column) -> dict[str, Column]:
    """Return each item's label and the size of its class, as `worker.graphs.links.Graph` has them.

    `in_class` is false for the rows that the policy `unclustered` leaves out.
    """
    label = label_field(df, options)
    if_unlabelled = {"singletons": 1, "no_credit": 0}.get(options.unlabelled, -1)
    # Rows without a label have nothing to do with each other, so they need not share a task.
    spread = F.when(label.column.isNull(), compact_key(item_id(df, options.id_col)))
    size = F.count(F.when(in_class, 1)).over(Window.partitionBy(label.column, spread))
    return {
        "label": compact_key(label),
        "size": F.when(label.column.isNull(), if_unlabelled).otherwise(size),
    }
