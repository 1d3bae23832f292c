"""What a report advises without labels, read from the three tables of advice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.errors import percent
from spark_clustereval.features.advice import (
    ADVISING_DISTANCES,
    plotted_moves,
    similar_pairs,
    splits,
)
from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.references import TooManyClusters
from spark_clustereval.features.state import FeatureState
from spark_clustereval.options import PLOTTED_ROWS
from spark_clustereval.reporting.cards import MAX_LISTED, Cards
from spark_clustereval.reporting.example_tables import ExampleRows
from spark_clustereval.reporting.page import Finding, Table, table_of
from spark_clustereval.reporting.wording import counted, shown

_LISTED, _LISTED_ROWS = 8, 20
_SPLIT, _MERGE, _MOVE = "Candidates to split", "Candidates to merge", "Rows to move"


class Advice(NamedTuple):
    sentence: str
    findings: Sequence[str] = ()
    tables: Sequence[Table] = ()


def advise(state: FeatureState, cards: Cards, rows: ExampleRows, clusters: float) -> Advice:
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
        parts = [_splitting(state, cards), _merging(state, cards)]
        parts += [_moving(state, rows)] if clusters > 1 else []
    except TooManyClusters as error:
        return Advice(str(error))
    found = [each for each in parts if each is not None]
    if not found:
        return Advice(
            "Nothing is advised: no cluster falls into two sizeable parts, no two overlap, and no "
            "row that was checked lies in another."
        )
    *first, last = (each.sentence for each in found)
    text = f"Try {', '.join(first)}{', and ' * bool(first)}{last}."
    return Advice(
        Finding(text, found[0].tables[0].title),
        [finding for each in found for finding in each.findings],
        [table for each in found for table in each.tables],
    )


def _cut(remark: str, count: int, source: str) -> str:
    return remark + f" These are the first {_LISTED} of {count:,}; {source} has all." * (
        count > _LISTED
    )


def _splitting(state: FeatureState, cards: Cards) -> Advice | None:
    if not (found := splits(state)):
        return None
    cells = [each._asdict() | {"cluster": each.cluster[1:]} for each in found]
    for cell, each in zip(cells, found, strict=True):
        cell["halves"] = f"{percent(each.larger_share)} and {percent(each.smaller_share)}"
        cards.by_id[each.cluster[1:]].facts["falls into two"] = cell["halves"]
    remark = (
        "The gain is the share of the clustering's sum of squares that the cut removes, beyond "
        "chance."
    )
    table = table_of(
        _SPLIT,
        _cut(remark, len(found), "split_candidates"),
        cells[:_LISTED],
        ["cluster", "gain", "halves", "size"],
    )
    name = cards.name(cells[0]["cluster"])
    finding = f"Cluster “{name}” falls most clearly into two, of {cells[0]['halves']} of its rows."
    finding += f" In all, {len(found):,} clusters do." * bool(found[1:])
    return Advice(f"splitting “{name}”", [Finding(finding, _SPLIT)], [table])


def _merging(state: FeatureState, cards: Cards) -> Advice | None:
    if not (found := similar_pairs(state)):
        return None
    cells = [
        each._asdict() | {"cluster_a": each[0][1:], "cluster_b": each[1][1:]} for each in found
    ]
    remark = (
        "The overlap is 1 for two clusters that lie on top of each other, and 0.19 for the halves "
        "of one Gaussian. Read both cards before you merge."
    )
    columns = ["cluster_a", "cluster_b", "overlap", "size_a", "size_b"]
    table = table_of(_MERGE, _cut(remark, len(found), "similar_clusters"), cells[:_LISTED], columns)
    one, other = (cards.name(cells[0][name]) for name in columns[:2])
    finding = (
        f"Clusters “{one}” and “{other}” are the hardest to tell apart, with an overlap of "
        f"{found[0].overlap:.2f}."
    )
    return Advice(f"merging “{one}” with “{other}”", [Finding(finding, _MERGE)], [table])


def _moving(state: FeatureState, rows: ExampleRows) -> Advice | None:
    (found, _, shares), suggested = plotted_moves(state)
    if not len(found):
        return None
    sample = plot_sample(state, PLOTTED_ROWS)
    is_whole, share = (
        sample.block.rows == sample.rows,
        sample.weights[found].sum() / sample.weights.sum(),
    )
    amount = (
        counted(len(found), "row")
        if is_whole
        else f"{'about ' * bool(share >= 0.01)}{percent(share)} of the rows"
    )
    cells = [["cluster", "suggested cluster", "share", *rows.telling]]
    for place in np.argsort(-shares, kind="stable")[:_LISTED_ROWS]:
        own = sample.block.keys[0][sample.block.codes[0, found[place]]]
        values = rows.values_of_plotted(found[place])
        cells.append([own[1:], suggested[place][1:], shown(float(shares[place])), *values])
    remark = (
        "The share is that of a row's 10 nearest neighbours which are in the suggested cluster."
    )
    if not is_whole or len(found) > _LISTED_ROWS:
        remark += " These are the clearest of the plotted rows; misplaced_rows has all."
    remark += " To see which rows they are, give id_col or show_cols." * (not rows.telling)
    finding = f"Most of the nearest neighbours are in one other cluster for {amount}."
    return Advice(
        f"checking {amount} whose neighbours are in another cluster",
        [Finding(finding, _MOVE)],
        [Table(_MOVE, remark, cells, [0, 1])],
    )
