"""The state that every score with labels is a function of."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.policies import RowCounts, check_rows, nothing_left
from spark_clustereval.options import LabelOptions
from spark_clustereval.worker.labels.totals import LabelTotals

# Doubles hold every whole number up to here.
MAX_WHOLE_WEIGHT = 2**53


class Contingency(NamedTuple):
    """The table of clusters by classes, reduced to a few sums."""

    options: LabelOptions
    counts: RowCounts
    totals: LabelTotals
    # The cells with their ids as text, if they are very few.
    listed: Sequence[Mapping[str, Any]] | None = None


def checked_contingency(
    totals: LabelTotals, options: LabelOptions, spellings: Iterable[str], ungrouped: int = 0
) -> Contingency:
    """Raise for bad rows. `spellings` are the labels that were sampled to find look-alikes."""
    rows = totals.rows, totals.unclustered, totals.unlabelled, totals.bad_weight, totals.zero_weight
    counts = RowCounts(*map(round, rows))._replace(ungrouped=ungrouped)
    counts = counts.with_signs(round(totals.signs), spellings, options.is_grouped)
    check_rows(counts, options)
    if not (totals.clusters and totals.classes):
        raise nothing_left(counts, options, round(totals.small_class_rows))
    if max(totals.weight, totals.labelled) > MAX_WHOLE_WEIGHT:
        raise InputError(
            f"The weights in column {options.weight_col!r} add up to more than 2^53. Scale them "
            "down."
        )
    return Contingency(options, counts, totals)
