"""A report's advice without labels: clusters to split or merge, and rows to move."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from spark_clustereval.errors import percent
from spark_clustereval.features.advice import (
    ADVISING_DISTANCES,
    SimilarPair,
    SplitCandidate,
    plotted_moves,
    similar_pairs,
    splits,
)
from spark_clustereval.features.cluster_rows import TooManyClusters
from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.split_halves import HalvedRows, halved_rows
from spark_clustereval.features.state import FeatureState
from spark_clustereval.options import PLOTTED_ROWS
from spark_clustereval.reporting.cards import MAX_LISTED, Cards
from spark_clustereval.reporting.example_tables import ExampleRows
from spark_clustereval.reporting.page import Finding, Table, table_of
from spark_clustereval.reporting.split_halves import show_halves
from spark_clustereval.reporting.wording import counted, plain_numbers, shown
from spark_clustereval.worker.advice.silhouette_change import Change, surest_rise

_LISTED = 8
_LISTED_ROWS = 20
_SPLIT = "Candidates to split"
_MERGE = "Candidates to merge"
_MOVE = "Rows to move"
_WORDS_OF_HALVES = ("words_of_the_larger_half", "words_of_the_smaller_half")
_Candidate = TypeVar("_Candidate", SplitCandidate, SimilarPair)


class Advice(NamedTuple):
    """Holds the sentence for a report's first screen, and the findings and tables behind it."""

    sentence: str
    findings: Sequence[str] = ()
    tables: Sequence[Table] = ()


class _Part(NamedTuple):
    """Holds the finding and the table for one kind of advice: to split, to merge or to move.

    `step` is the split or merge to try, in words and with its change in the silhouette. It is None
    if no candidate clearly raises the silhouette.
    """

    finding: str
    table: Table
    step: tuple[str, Change] | None = None


def halves_to_show(state: FeatureState, clusters: float) -> HalvedRows | None:
    """Return sampled rows of the candidates to split that `advise` will list, if there are any."""
    if state.options.distance not in ADVISING_DISTANCES or clusters > MAX_LISTED:
        return None
    try:
        listed, _ = _listed(splits(state))
    except TooManyClusters:
        return None
    return halved_rows(state, listed) if listed else None


def advise(state: FeatureState, cards: Cards, rows: ExampleRows, clusters: float) -> Advice:
    """Return the advice on a clustering, or only a sentence on why there can be none.

    `clusters` is the number of clusters. Each candidate to split is also marked on its panel in
    `cards`.
    """
    if state.options.distance not in ADVISING_DISTANCES:
        return Advice(
            "Advice on what to split, merge or move needs the Euclidean or the cosine distance."
        )
    if clusters > MAX_LISTED:
        return Advice(
            f"With over {MAX_LISTED:,} clusters this page gives no advice: call split_candidates, "
            "similar_clusters and misplaced_rows."
        )
    try:
        parts = [part for part in (_splitting(state, cards, rows), _merging(state, cards)) if part]
        moving = _moving(state, rows) if clusters > 1 else None
    except TooManyClusters as error:
        return Advice(str(error))
    sentence = _opening(state, parts, clusters)
    if moving is not None:
        parts.append(moving)
    if not parts:
        return Advice(f"{sentence} No row that was checked lies in another cluster.")
    leading = next((part for part in parts if part.step), parts[0])
    return Advice(
        Finding(sentence, leading.table.title),
        [Finding(part.finding, part.table.title) for part in parts],
        [part.table for part in parts],
    )


def _opening(state: FeatureState, parts: list[_Part], clusters: float) -> str:
    """Return the sentence that says which split or merge to try, or why there is none.

    Only a step that raises the silhouette is advised. Moving rows to their neighbours may lower it,
    so `parts` holds only splits and merges.
    """
    if not parts:
        return (
            "No split or merge is advised: no cluster clearly falls into two, and no two overlap "
            "enough."
        )
    candidates = splits(state) or similar_pairs(state)
    if candidates[0].change is None:
        return (
            "No split or merge is advised: what either does to the silhouette is not estimated "
            "with fractional weights, or where noise is scored as clusters."
        )
    effect = "raise the silhouette by" if clusters > 1 else "give a silhouette of"
    tries = []
    for part in parts:
        if part.step is not None:
            words, change = part.step
            amount = plain_numbers(f"{change.value:.2g}")
            tries.append(f"{words}, which would {effect} about {amount}")
    if not tries:
        return "No split or merge is advised: no candidate would clearly raise the silhouette."
    return f"Try {'; or '.join(tries)}."


def _splitting(state: FeatureState, cards: Cards, rows: ExampleRows) -> _Part | None:
    """Return the advice on clusters to split, or None if no cluster falls into two.

    The shares of each candidate's two halves are also written on its panel in `cards`. A listed
    candidate also gets the words and some rows of each half there.
    """
    candidates = splits(state)
    if not candidates:
        return None
    for candidate in candidates:
        cards.by_id[_id_of(candidate.cluster)].facts["falls into two"] = _halves(candidate)
    finding = (
        f"Cluster {_quoted(cards, candidates[0].cluster)} falls most clearly into two, of "
        f"{_halves(candidates[0])} of its rows."
    )
    if len(candidates) > 1:
        finding += f" In all, {len(candidates):,} clusters do."
    listed, advised = _listed(candidates)
    remark = (
        "The gain is the share of the clustering's sum of squares that the cut removes, beyond "
        f"chance. {_remark(len(listed), len(candidates), 'split_candidates')}"
    )
    cells = [_cells(candidate) | {"halves": _halves(candidate)} for candidate in listed]
    columns = ["cluster", "silhouette_change", "gain", "halves", "size"]
    words = show_halves(rows, cards)
    if words:
        columns[2:2] = _WORDS_OF_HALVES
        for row, candidate in zip(cells, listed, strict=True):
            row.update(zip(_WORDS_OF_HALVES, words[candidate.cluster], strict=True))
    if rows.telling:
        remark += " The card of each shows rows of both halves."
    else:
        remark += " To see what is in the halves, give text_col, id_col or show_cols."
    table = table_of(_SPLIT, remark, cells, columns)._replace(total=len(candidates))
    if advised is None or advised.change is None:
        return _Part(finding, table)
    return _Part(finding, table, (f"splitting {_quoted(cards, advised.cluster)}", advised.change))


def _merging(state: FeatureState, cards: Cards) -> _Part | None:
    """Return the advice to merge, or None if no two clusters overlap."""
    candidates = similar_pairs(state)
    if not candidates:
        return None
    first = candidates[0]
    finding = (
        f"Clusters {_quoted(cards, first.cluster_a)} and {_quoted(cards, first.cluster_b)} are the "
        f"hardest to tell apart, with an overlap of {first.overlap:.2f}."
    )
    listed, advised = _listed(candidates)
    remark = (
        "The overlap is 1 for two clusters that lie on top of each other, and 0.19 for the halves "
        "of one Gaussian. Read both cards before you merge. "
        f"{_remark(len(listed), len(candidates), 'similar_clusters')}"
    )
    columns = ["cluster_a", "cluster_b", "silhouette_change", "overlap", "size_a", "size_b"]
    table = table_of(_MERGE, remark, map(_cells, listed), columns)._replace(total=len(candidates))
    if advised is None or advised.change is None:
        return _Part(finding, table)
    words = f"merging {_quoted(cards, advised.cluster_a)} with {_quoted(cards, advised.cluster_b)}"
    return _Part(finding, table, (words, advised.change))


def _listed(candidates: list[_Candidate]) -> tuple[list[_Candidate], _Candidate | None]:
    """Return the first few candidates, and the one that most surely raises the silhouette.

    That one is added to the list if it is not among the first. It is None if no candidate's rise
    exceeds its margin of error.
    """
    listed = candidates[:_LISTED]
    place = surest_rise([candidate.change for candidate in candidates])
    if place is None:
        return listed, None
    if place >= _LISTED:
        listed.append(candidates[place])
    return listed, candidates[place]


def _cells(candidate: SplitCandidate | SimilarPair) -> dict[str, Any]:
    """Return a candidate's fields by column name, as a table shows them."""
    cells = candidate._asdict()
    cells |= {name: _id_of(key) for name, key in cells.items() if name.startswith("cluster")}
    cells["silhouette_change"] = candidate.change.value if candidate.change else None
    return cells


def _remark(listed: int, count: int, source: str) -> str:
    remark = "The silhouette change estimates what this one step would do to the mean silhouette."
    if count > listed:
        remark += f" {source} has all the candidates."
    return remark


def _halves(candidate: SplitCandidate) -> str:
    # Rounded once, so that the two add up to 100%.
    smaller = round(candidate.smaller_share, 2) or candidate.smaller_share
    return f"{percent(1 - smaller)} and {percent(smaller)}"


def _id_of(key: str) -> str:
    """Return the cluster's id in a key, which is the id as text after a one-character prefix."""
    return key[1:]


def _quoted(cards: Cards, key: str) -> str:
    return f"“{cards.name(_id_of(key))}”"


def _moving(state: FeatureState, rows: ExampleRows) -> _Part | None:
    """Return the advice on plotted rows whose neighbours are mostly in another cluster, if any."""
    moves, suggested = plotted_moves(state)
    moved, _, shares = moves
    if not len(moved):
        return None
    sample = plot_sample(state, PLOTTED_ROWS)
    is_whole = sample.block.rows == sample.rows
    share = sample.weights[moved].sum() / sample.weights.sum()
    if is_whole:
        amount = counted(len(moved), "row")
    elif share >= 0.01:
        amount = f"about {percent(share)} of the rows"
    else:
        amount = f"{percent(share)} of the rows"
    cells = [["cluster", "suggested cluster", "share", *rows.telling]]
    for place in np.argsort(-shares, kind="stable")[:_LISTED_ROWS]:
        row = moved[place]
        code = sample.block.codes[0, row]
        cluster = _id_of(sample.block.keys[0][code])
        values = rows.values_of_plotted(row)
        cells.append([cluster, _id_of(suggested[place]), shown(float(shares[place])), *values])
    neighbours = "nearest neighbours"
    if not state.is_small:
        neighbours += " in a sample"
    remark = f"The share is that of a row's 10 {neighbours} which are in the suggested cluster."
    if not is_whole or len(moved) > _LISTED_ROWS:
        remark += " These are the clearest of the plotted rows; misplaced_rows has all."
    if not rows.telling:
        remark += " To see which rows they are, give id_col or show_cols."
    finding = f"For {amount}, most of the {neighbours} are in one other cluster."
    total = len(moved) if is_whole else None
    return _Part(finding, Table(_MOVE, remark, cells, [0, 1], total=total))
