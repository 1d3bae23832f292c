"""The words and the example rows of both halves of a candidate to split, on its card."""

from __future__ import annotations

import math

import numpy as np

from spark_clustereval.descriptions.samples import ClusterSample
from spark_clustereval.descriptions.words import best_words
from spark_clustereval.errors import percent
from spark_clustereval.inputs.examples import ROWS_A_CASE, Texts
from spark_clustereval.reporting.cards import Cards
from spark_clustereval.reporting.example_tables import ExampleRows
from spark_clustereval.reporting.wording import clipped
from spark_clustereval.worker.arrays import Array

_HALVES = ("larger half", "smaller half")
_WORDS_A_HALF = 4


def show_halves(rows: ExampleRows, cards: Cards) -> dict[str, list[str]]:
    """Add both halves to each candidate's card, and return their words by the cluster's key.

    Without a text column the result is empty.
    """
    if rows.halved is None or not rows.of_halves:
        return {}
    words = {}
    for key, halves in rows.halved.halves.items():
        card = cards.by_id[key[1:]]
        examples = []
        for kind, half in zip(_HALVES, halves, strict=True):
            examples += [(kind, row) for row in _examples_of(half, rows)]
        remark = f"Its two halves, in a sample of {sum(map(len, halves)):,} of its rows."
        card.rows.append(rows.card_table(examples)._replace(title="The two halves", remark=remark))
        if rows.words_of_halves:
            words[key] = _words_of(halves, rows.words_of_halves, rows.halved.block.weights)
            for kind, listed in zip(_HALVES, words[key], strict=True):
                card.traits[f"words of the {kind}"] = listed
    return words


def _words_of(halves: tuple[Array, Array], words: list[list[str]], weights: Array) -> list[str]:
    """Return the words that tell each half from the other, with the share of its rows for each."""
    if not all(map(len, halves)):
        return ["too few sampled rows"] * 2
    rows = np.concatenate(halves)
    sample = ClusterSample(
        _HALVES,
        codes=np.repeat([0, 1], list(map(len, halves))),
        weights=weights[rows],
        repeats=np.ones(len(rows)),
        words=[words[row] for row in rows],
    )
    best = best_words(sample, _WORDS_A_HALF)
    texts = []
    for kind in _HALVES:
        listed = best[kind].listed if kind in best and best[kind].are_distinctive else []
        parts = [f"{clipped(word, 24)} ({percent(share)})" for word, share in listed]
        texts.append(", ".join(parts) or "none sets it apart")
    return texts


def _examples_of(half: Array, rows: ExampleRows) -> list[Texts]:
    """Return a few different rows, spread over the part of a half that is farther from the cut."""
    found = (rows.of_halves[row] for row in half[: (len(half) + 1) // 2])
    distinct = list(dict.fromkeys(tuple(row) for row in found if row is not None))
    step = max(1, math.ceil(len(distinct) / ROWS_A_CASE))
    # From the inner end, since the rows that lie farthest from the cut are often outliers.
    return [list(row) for row in distinct[::-step]]
