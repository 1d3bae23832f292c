"""Refusing decisions that cannot all hold, with the chain of answers that shows why."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field
from spark_clustereval.pairs.links import Links
from spark_clustereval.worker.graphs.graph import adjacency, components

# A longer chain is shown by its two ends.
_SHOWN_RECORDS = 20


class Decision(NamedTuple):
    """An answer on two records, and their values of `one_per`."""

    key: int
    other: int
    match: bool
    value: Hashable = None
    other_value: Hashable = None


class Contradiction(NamedTuple):
    """A shortest chain of records, each judged to match the next, whose ends must stay apart."""

    chain: list[int]
    # Whether the ends were judged no. Otherwise they have the same value of `one_per`.
    is_judged: bool
    # The number of groups of matches that hold a contradiction of either kind.
    groups: int


def refuse_contradictions(decided: DataFrame, links: Links, one_per: Field | None) -> None:
    """Raise if the matches join two records that a rule keeps apart."""
    rows = decided.select(*Decision._fields).collect()
    found = first_contradiction(sorted(map(Decision._make, rows)))
    if found is None:
        return
    chain = found.chain
    half = _SHOWN_RECORDS // 2
    shown = chain if len(chain) <= _SHOWN_RECORDS else chain[:half] + chain[-half:]
    value = F.lit(None) if one_per is None else one_per.column
    records = links.items(links.ids.column.cast("string"), value.cast("string"))
    by_key = {key: texts for key, *texts in records.where(F.col("key").isin(shown)).collect()}
    ids = [by_key[key][0] for key in shown]
    if len(shown) < len(chain):
        ids.insert(half, f"({len(chain) - len(shown):,} more)")
    if found.is_judged or one_per is None:
        opening = "The decisions contradict each other"
        why = "were judged no"
    else:
        opening = f"The decisions contradict {option_text('one_per')}"
        why = f"both have {by_key[chain[0]][1]!r} in column {one_per.name!r}"
    others = ""
    if found.groups > 1:
        others = f" In all, {found.groups:,} groups of matches hold a contradiction."
    raise InputError(
        f"{opening}: the answers of yes join {' = '.join(ids)}, but {ids[0]} and {ids[-1]} {why}. "
        f"Correct or remove one of these answers.{others}"
    )


def first_contradiction(decisions: Sequence[Decision]) -> Contradiction | None:
    """Return a contradiction among the decisions, or None if all of them can hold."""
    from scipy.sparse.csgraph import breadth_first_order

    ends = np.array([(decision.key, decision.other) for decision in decisions], np.int64)
    keys, positions = np.unique(ends.ravel(), return_inverse=True)
    left, right = positions.reshape(-1, 2).T
    is_yes = np.array([decision.match for decision in decisions], bool)
    groups = components(len(keys), left[is_yes], right[is_yes])
    broken = np.flatnonzero(~is_yes & (groups[left] == groups[right]))
    clashes = list(zip(left[broken], right[broken], strict=True))
    holders: dict[tuple[int, Hashable], int] = {}
    for place in np.flatnonzero(is_yes).tolist():
        decision = decisions[place]
        for record, value in ((left[place], decision.value), (right[place], decision.other_value)):
            if value is not None:
                holder = holders.setdefault((groups[record], value), record)
                if holder != record:
                    clashes.append((holder, record))
    if not clashes:
        return None
    first, last = clashes[0]
    matches = adjacency(len(keys), left[is_yes], right[is_yes])
    _, towards_last = breadth_first_order(matches, last, directed=False)
    chain = [first]
    while chain[-1] != last:
        chain.append(towards_last[chain[-1]])
    count = len({groups[record] for record, _ in clashes})
    return Contradiction(keys[chain].tolist(), len(broken) > 0, count)
