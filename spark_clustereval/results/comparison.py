"""The result of comparing two clusterings."""

from __future__ import annotations

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from pyspark.sql import DataFrame

from spark_clustereval.definitions import F1_MARGIN
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.options import ComparisonRecord
from spark_clustereval.results.earned_by_noise import owes_its_lead_to_noise
from spark_clustereval.results.scores import (
    Scores,
    html_table,
    scores_as_html,
    scores_as_text,
    text_table,
)
from spark_clustereval.results.slices import SlicedScores, Slices

Outcome = Literal["better", "worse", "tied"]
# A smaller difference comes from the order of a sum, and is no change.
ROUNDING = 1e-12
# Fewer changed groups than this could all go one way by chance.
_ENOUGH_GROUPS = 6
_PRINTED_SLICES = 10
LEAD_BY_NOISE = (
    "That lead does not count: the run with the higher F1 has more noise, which raises precision, "
    "and it has both the lower adjusted Rand index and the lower AMI."
)


class _Tables(Protocol):
    """Builds the lazy tables of a comparison, each by its name, such as "splits"."""

    def shown(self, name: str) -> DataFrame:
        """Return a table as the user sees it, with the group's columns under their own names."""

    def stored(self, name: str) -> DataFrame:
        """Return the table with the group's columns, if there are any, as one `group_id`."""

    def first(self, name: str, count: int) -> DataFrame:
        """Return the `count` largest "splits" or "merges", with any group as `group_id`."""

    def slices(self, slice_col: str) -> Slices:
        """Compute what changed for the rows with each value of a column."""

    def per_slice(self, slices: Slices) -> DataFrame:
        """Return slices that have been computed as a table."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """Holds what changed between two clusterings. `compare` returns it.

    Its tables are lazy. With `group_col`, each of them has the group's columns too.

    Attributes:
        scores: The split and merge rates, the counts, and with labels the change in each score.
            With `slice_col`, their `check` judges every slice too.

    Example:
        >>> ce.compare(df, baseline_col="last_week").splits.show(5)
    """

    scores: Scores
    _tables: _Tables = field(compare=False)
    # What it was made with, for a stored run to record.
    options: ComparisonRecord = field(compare=False)

    @property
    def verdict(self) -> Outcome | None:
        """Whether the new clustering is "better" or "worse" by BCubed F1, or the two are "tied".

        They are tied if `bcubed_f1_change` lies within `bcubed_f1_change_margin` of 0. With
        `group_col`, the change that is judged is `bcubed_f1_group_mean_change`. The verdict is None
        if there is no such change, as without labels.

        Noise can raise F1. So they are also tied if the run that leads has more noise, and has both
        a lower adjusted Rand index and a lower AMI.
        """
        if math.isnan(self.scores.get(F1_MARGIN, math.nan)):
            return None
        if is_tied_by_noise(self.scores):
            return "tied"
        return verdict_of(self.scores[judged_change(self.scores)], self.scores[F1_MARGIN])

    @property
    def splits(self) -> DataFrame:
        """A row for each baseline cluster whose items are now in several, the most moved first.

        It has `baseline_cluster`, `size`, `n_clusters`, `main_cluster` and `moved`, the items
        outside that main cluster.
        """
        return self._tables.shown("splits")

    @property
    def merges(self) -> DataFrame:
        """A row for each cluster that holds items of several baseline clusters, the most first.

        It has `cluster`, `size`, `n_baseline_clusters`, `main_baseline_cluster` and `moved`.
        """
        return self._tables.shown("merges")

    @property
    def per_group(self) -> DataFrame:
        """With `group_col`, a row for each group: its compared rows as `n_rows`, and its rates.

        With labels, it also has each metric of the new clustering, and its `<metric>_change`.
        """
        return self._tables.shown("per_group")

    @property
    def per_slice(self) -> DataFrame:
        """With `slice_col`, a row for each of its values: `slice`, `n_compared`, and the rates.

        With labels, it also has the new clustering's `bcubed_precision`, `bcubed_recall` and
        `bcubed_f1`, each with its `<metric>_change`. Items keep the values that they have in the
        whole table, so a merge across two slices counts in both. Null is a slice like any other.
        """
        slices = slices_of(self)
        if slices is None:
            raise InputError(f"per_slice needs {option_text('slice_col')}. Give it to compare.")
        return self._tables.per_slice(slices)

    @property
    def id_map(self) -> DataFrame:
        """A row for each cluster of either run: `cluster`, `baseline_cluster`, `status`, `overlap`.

        Two clusters share a row, with the status "kept", if each is the other's largest overlap.
        Any other cluster is "new" or "retired", and has an overlap of 0.

        The last column, `entity_id`, is the id to publish: the baseline's for a kept or a retired
        cluster, and one that was never used for a new cluster. It is a long if the baseline's ids
        are whole numbers, and otherwise text.
        """
        return self._tables.shown("id_map")

    @property
    def moved_items(self) -> DataFrame:
        """The compared rows whose two clusters are not a kept pair, so that their id changes."""
        return self._tables.shown("moved_items")

    def __repr__(self) -> str:
        parts = [scores_as_text(self.scores, "comparison.scores")]
        if self.verdict is not None:
            parts.insert(0, self._headline())
        if slices := slices_of(self):
            remark = slices.remark(_PRINTED_SLICES)
            parts += ["", remark, text_table(slices.cells(_PRINTED_SLICES))]
        return "\n".join(parts)

    def _repr_html_(self) -> str:
        parts = [scores_as_html(self.scores, "comparison.scores")]
        if self.verdict is not None:
            parts.insert(0, f"<p>{html.escape(self._headline())}</p>")
        if slices := slices_of(self):
            remark = html.escape(slices.remark(_PRINTED_SLICES))
            parts.append(f'<p class="tex2jax_ignore mathjax_ignore">{remark}</p>')
            parts.append(html_table(slices.cells(_PRINTED_SLICES)))
        return "".join(parts)

    def _headline(self) -> str:
        name = judged_change(self.scores)
        by_noise = is_tied_by_noise(self.scores)
        place = "within" if self.verdict == "tied" and not by_noise else "beyond"
        # Adding 0 turns -0.0 into 0.0.
        change = round(self.scores[name], 12) + 0
        text = (
            f"Verdict: {self.verdict}. {name} is {change:+.3g}, {place} "
            f"the margin of {self.scores[F1_MARGIN]:.3g}."
        )
        if by_noise:
            return f"{text} {LEAD_BY_NOISE}"
        if has_too_few_groups(self):
            return f"{text} The runs differ in too few groups to tell."
        return text


def tables_of(comparison: Comparison) -> _Tables:
    """Return the builder of a comparison's tables, for a report or a stored run to read."""
    return comparison._tables


def slices_of(comparison: Comparison) -> Slices | None:
    """Return a comparison's slices, or None if it has no `slice_col`."""
    return comparison.scores.slices if isinstance(comparison.scores, SlicedScores) else None


def with_slices(comparison: Comparison, slice_col: str | None) -> Comparison:
    """Return the comparison with the slices of this column, computing them unless it has them."""
    if slice_col is None:
        return comparison
    slices = slices_of(comparison)
    if slices is None:
        scores = SlicedScores(comparison.scores, comparison._tables.slices(slice_col))
        options = comparison.options.replace(slice_col=slice_col)
        return replace(comparison, scores=scores, options=options)
    if slices.column.lower() != slice_col.lower():
        raise InputError(
            f"The comparison is sliced by {slices.column!r} already, and a run has one "
            f"{option_text('slice_col')}. Leave out {option_text('slice_col', slice_col)}."
        )
    return comparison


def judged_change(scores: Mapping[str, object]) -> str:
    """Return the name of the change in F1 that decides the verdict: the group mean, if any."""
    of_groups = "bcubed_f1_group_mean_change"
    return of_groups if of_groups in scores else "bcubed_f1_change"


def verdict_of(change: float, margin: float) -> Outcome:
    """Return "tied" if a change is within its margin of 0, and otherwise "better" or "worse"."""
    if abs(change) <= margin + ROUNDING:
        return "tied"
    return "better" if change > 0 else "worse"


def is_tied_by_noise(scores: Scores) -> bool:
    """Tell whether a change in F1 exceeds its margin, but counts as a tie because of noise.

    That is so if the run that leads has more noise, a lower adjusted Rand index and a lower AMI.
    """
    name = judged_change(scores)
    is_beyond = verdict_of(scores[name], scores[F1_MARGIN]) != "tied"
    return is_beyond and owes_its_lead_to_noise(scores, name)


def margin_within(change: float, interval: tuple[float, float]) -> float:
    """Return the distance from a change to the end of its interval that lies towards 0.

    The interval may be lopsided, so half its width would not do.
    """
    low, high = interval
    return change - low if change > 0 else high - change


def has_too_few_groups(comparison: Comparison) -> bool:
    """Tell whether two runs are tied only because they differ in too few groups to judge."""
    scores = comparison.scores
    if comparison.verdict != "tied" or "n_groups_better" not in scores or is_tied_by_noise(scores):
        return False
    changed = scores["n_groups_better"] + scores["n_groups_worse"]
    return changed < _ENOUGH_GROUPS and scores["jaccard_distance"] > 0


def table_sizes(scores: Scores) -> dict[str, int]:
    """Return how many rows `splits` and `merges` have."""
    splits = scores["n_split_only"] + scores["n_split_and_merged"]
    return {"splits": int(splits), "merges": int(scores["n_merged_clusters"])}
