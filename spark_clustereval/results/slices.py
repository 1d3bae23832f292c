"""The slices of a comparison: their scores, how they are shown, and how gates judge them.

A slice is the rows that have one value in the column `slice_col`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from spark_clustereval.results.discounts import slice_discount
from spark_clustereval.results.gates import Measurement, check_bounds
from spark_clustereval.results.scores import (
    Scores,
    entries_of,
    format_number,
    metric_rows,
    score_of,
    with_noise_of,
)
from spark_clustereval.results.verdicts import Verdict

SLICE_RATES = ("split_rate", "merge_rate", "jaccard_distance")
SLICE_BCUBED = ("bcubed_precision", "bcubed_recall", "bcubed_f1")
_LONGEST_NAME = 60


class Slice(NamedTuple):
    """The scores of the rows that have one value in the column of the slices."""

    # The value as a run stores it, and as `text_of` spells it, from which it can be restored.
    name: str | None
    key: str | None
    # A slice that has nothing to score lacks those scores, and so no gate on them covers it.
    scores: Scores

    @property
    def shown_name(self) -> str:
        if self.name is None:
            return "(none)"
        return self.name[:_LONGEST_NAME] + ("…" if len(self.name) > _LONGEST_NAME else "")


class Slices(NamedTuple):
    """All slices of a comparison by one column."""

    column: str
    parts: Sequence[Slice]
    has_labels: bool

    @property
    def ranked_by(self) -> str:
        """The score by which the slices are listed."""
        return "bcubed_f1_change" if self.has_labels else "jaccard_distance"

    def ranked(self) -> list[Slice]:
        """Return the slices that lost most F1, or without labels those that changed most, first.

        A slice whose score is undefined leads, as it fails a gate. One without a score is last.
        """

        def place(part: Slice) -> tuple[float, str]:
            if self.ranked_by not in part.scores:
                return math.inf, part.name or ""
            value = part.scores[self.ranked_by] * (1 if self.has_labels else -1)
            return -math.inf if math.isnan(value) else value, part.name or ""

        return sorted(self.parts, key=place)

    def cells(self, count: int, number: Callable[[float], str] = format_number) -> list[list[str]]:
        """Return the first `count` slices as rows of text, below a header."""
        names = ["n_compared", *SLICE_RATES]
        if self.has_labels:
            changes = [f"bcubed_{name}_change" for name in ("f1", "precision", "recall")]
            names = ["n_compared", *changes, "split_rate", "merge_rate"]
        rows = [["slice", *names]]
        for part in self.ranked()[:count]:
            values = (number(part.scores[name]) if name in part.scores else "" for name in names)
            rows.append([part.shown_name, *values])
        return rows

    def remark(self, count: int) -> str:
        """Return what a reader must know of a table of the first `count` slices."""
        end = "lowest" if self.has_labels else "highest"
        text = f"The slices by {self.column!r}, with the {end} {self.ranked_by} first."
        if len(self.parts) > count:
            text += f" These are {count:,} of {len(self.parts):,}."
        if self.has_labels:
            text += " A slice's change has no margin, and in a small slice it may be chance."
        unscored = sum(self.ranked_by not in part.scores for part in self.parts)
        if unscored:
            text += (
                f" No row could be scored in {unscored:,} of the slices, so no gate on "
                f"{self.ranked_by} judges those."
            )
        return text

    def measurements(self) -> Iterator[Measurement]:
        """Yield every score of every slice, in the form that gates judge."""
        for part in self.parts:
            for name, value, _, _, _, note in metric_rows(part.scores):
                yield Measurement(
                    name,
                    value,
                    note=note,
                    slice_col=self.column,
                    slice=part.name,
                    discount=slice_discount(name, value, part.scores),
                )


class SlicedScores(Scores):
    """The scores of a whole comparison, whose `check` judges its slices too."""

    __slots__ = ("_whole", "slices")

    def __init__(self, whole: Scores, slices: Slices) -> None:
        super().__init__(entries_of(whole))
        self._whole = whole
        self.slices = slices

    def check(self, *gates: str | Sequence[str]) -> list[Verdict]:
        """Raise `GatesFailed` unless the whole table and every slice meet every gate.

        This is `Scores.check`, and it returns the verdicts too.

        Args:
            gates: Floors and ceilings. One that begins with "overall" spares the slices.

        Example:
            >>> change.scores.check("bcubed_f1_change >= -0.01")
        """
        values = [
            with_noise_of(score_of(self, name), Measurement(name, value, low, high, note))
            for name, value, low, high, _, note in metric_rows(self)
        ]
        values += self.slices.measurements()
        return check_bounds(gates, values, self._whole._of_groups())

    def __reduce__(self) -> tuple[Any, ...]:
        return SlicedScores, (self._whole, self.slices)
