"""How a column of `per_group` is spread over the groups, and which groups come first by it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting.wording import clipped, fixed, shown
from spark_clustereval.results.comparison import ROUNDING
from spark_clustereval.spark.first_rows import first_rows

_MAX_BARS = 25


class Spread:
    """Counts the groups in narrow ranges of one column, in one query.

    The ranges end at round numbers, so the count below such a number is exact, whatever ties there
    are. Groups at the value `usual`, such as a perfect score, are counted apart as `n_usual`.
    `cost` is the sum of the expression of that name over all groups.
    """

    def __init__(
        self, table: DataFrame, column: str, mean: float, usual: float | None, cost: Column
    ) -> None:
        self._mean = mean
        self._scale = 10.0 ** (4 - math.ceil(math.log10(max(1, abs(mean)))))
        value = F.col(column)
        # Without the rounding, a sum that should be 0.9 could fall just below it.
        step = F.floor(F.round(value * self._scale, 8))
        is_usual = F.lit(False) if usual is None else F.abs(value - usual) < ROUNDING
        ranges = table.groupBy(step.alias("step"), is_usual.alias("is_usual")).agg(
            F.count("*").alias("groups"),
            F.min(value).alias("low"),
            F.max(value).alias("high"),
            F.sum(cost).alias("cost"),
        )
        rows = ranges.collect()
        self._ranges = [row for row in rows if row.step is not None]
        self.cost: float = sum(row.cost or 0 for row in rows)
        self.count: int = sum(row.groups for row in self._ranges)
        self.n_usual: int = sum(row.groups for row in self._ranges if row.is_usual)
        self.low: float = min(row.low for row in self._ranges)
        self.high: float = max(row.high for row in self._ranges)

    def below(self, bound: float) -> int:
        """Return how many groups have a value below a round number."""
        return sum(row.groups for row in self._ranges if row.step < round(bound * self._scale))

    def figures(self, title: str, axis: str, usual: str) -> list[Any]:
        """Return a histogram of the groups that are not at the usual value, if there are any.

        `usual` is what a group at that value is, such as "perfect". Their bar would dwarf the rest.
        """
        from spark_clustereval.reporting.charts.group_charts import draw_spread

        ranges = [row for row in self._ranges if not row.is_usual]
        if not ranges:
            return []
        steps = np.array([row.step for row in ranges])
        widths = (digit * 10**power for power in range(1, 19) for digit in (1, 2, 5))
        width = next(width for width in widths if np.ptp(steps) < width * _MAX_BARS)
        bars = steps // width
        counts = np.bincount(bars - bars.min(), [row.groups for row in ranges])
        edges = np.arange(bars.min(), bars.max() + 2) * width / self._scale
        left_out = ""
        if self.n_usual:
            groups = "group" if self.n_usual == 1 else "groups"
            left_out = f"The bars leave out {self.n_usual:,} {usual} {groups}."
        return [draw_spread(title, axis, edges, counts, self._mean, left_out)]


def first_groups(lists: Mapping[str, tuple[DataFrame, Column, int]]) -> dict[str, list[Row]]:
    """Collect, in one query, the first groups of several lists.

    Each list is some rows of one table of groups, their order as a value whose highest comes first,
    and their number. A row gets `key`, its group as `text_of` spells it, and `parts`, a text for
    each column of `group_col`.
    """
    firsts = []
    for name, (table, value, count) in lists.items():
        group = F.col("group_id")
        kind = table.schema["group_id"].dataType
        parts = [group.getField(part) for part in getattr(kind, "names", [])] or [group]
        ranked = table.withColumn("rank_by", F.round(value, 10))
        first = first_rows(ranked, [F.desc("rank_by"), F.desc("n_rows"), "group_id"], count)
        texts = F.array(*(part.cast("string") for part in parts))
        firsts.append(
            first.withColumns({"list": F.lit(name), "key": text_of(group, kind), "parts": texts})
        )
    rows = reduce(lambda one, other: one.unionByName(other), firsts).drop("group_id").collect()
    rows.sort(key=lambda row: (-row.rank_by, -row.n_rows, row.key))
    return {name: [row for row in rows if row.list == name] for name in lists}


def group_cells(
    rows: Sequence[Row], columns: Mapping[str, Sequence[Any]], options: LabelOptions
) -> list[list[str]]:
    """Return a header and a line for each group. `columns` has the values under each heading."""
    filled = {
        heading: values
        for heading, values in columns.items()
        if any(value is not None for value in values)
    }
    cells = [[" / ".join(_names(options)), *filled]]
    for place, row in enumerate(rows):
        values = (shown(values[place]) for values in filled.values())
        cells.append([shown(" / ".join(row.parts)), *values])
    return cells


def group_phrase(row: Row, options: LabelOptions) -> str:
    """Return the words that name a group in a sentence."""
    parts = zip(_names(options), row.parts, strict=False)
    return "the group with " + " and ".join(f"{name} “{clipped(part, 60)}”" for name, part in parts)


def score_text(score: float) -> str:
    """Spell a score, with as many digits as keep one that is not perfect from showing as 1."""
    if 0.999 < score < 1 - ROUNDING:
        return fixed(score, math.ceil(-math.log10(1 - score)))
    return shown(round(score, 12))


def signed(change: float) -> str:
    """Spell a change with its sign, unless it is so small that it is shown as 0."""
    if abs(change) >= 0.001:
        return fixed(change, 3, "+")
    return f"+{shown(change)}" if change >= 1e-9 else shown(change)


def _names(options: LabelOptions) -> list[str]:
    return list(dict.fromkeys(names_in(options.group_col)))
