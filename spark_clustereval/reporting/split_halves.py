"""The words and the example rows of both halves of a candidate to split, on its card."""

from __future__ import annotations

import math

from spark_clustereval.inputs.examples import ROWS_A_CASE
from spark_clustereval.reporting.cards import Cards
from spark_clustereval.reporting.example_tables import ExampleRows, Texts
from spark_clustereval.worker.arrays import Array

_HALVES = ("larger half", "smaller half")


def show_halves(rows: ExampleRows, cards: Cards) -> dict[str, tuple[str, str]]:
    """Add both halves to each candidate's card, and return their words by the cluster's key."""
    if rows.halved is None or not rows.of_halves:
        return {}
    for key, halves in rows.halved.halves.items():
        card = cards.by_id[key[1:]]
        examples = [
            (kind, row)
            for kind, half in zip(_HALVES, halves, strict=True)
            for row in _examples_of(half, rows)
        ]
        remark = "It falls into two. These sampled rows lie clearly on either side of the cut."
        card.rows.append(rows.card_table(examples)._replace(title="The two halves", remark=remark))
    return {}


def _examples_of(half: Array, rows: ExampleRows) -> list[Texts]:
    """Return a few different rows, spread over the part of a half that is farther from the cut."""
    found = (rows.of_halves[row] for row in half[: (len(half) + 1) // 2])
    distinct = list(dict.fromkeys(tuple(row) for row in found if row is not None))
    step = max(1, math.ceil(len(distinct) / ROWS_A_CASE))
    # From the inner end, since the rows that lie farthest from the cut are often outliers.
    return [list(row) for row in distinct[::-step]]
