"""The sentences that say what a table, a search and a printed page cover."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from spark_clustereval.reporting.page import ClusterCard, Section, Table
from spark_clustereval.reporting.wording import counted

_MOST_CARDS = 40
# About a dozen sheets of cards are printed. A card's heading, scores and traits take some lines.
_LINES_OF_CARDS = 450
_LINES_ABOVE_ROWS = 10


class Printed(NamedTuple):
    """Holds how many cards, rows of a table, and rows with their records are printed."""

    cards: int
    rows: int = 100
    records: int = 5


def printed_of(sections: Sequence[Section]) -> Printed:
    """Return how much a page prints, which is fewer cards if they have many example rows."""
    most = _MOST_CARDS
    for section in sections:
        lines = [
            _LINES_ABOVE_ROWS + sum(len(table.cells) for table in card.rows)
            for card in section.clusters
            if card.has_panel
        ]
        fitting = sum(total <= _LINES_OF_CARDS for total in accumulate(lines))
        if fitting < len(lines):
            most = min(most, max(2, fitting))
    return Printed(most)


def _is_cut(table: Table) -> bool:
    return table.total is not None and table.total > len(table.cells) - 1


def remark_of(table: Table) -> str:
    """Return a table's remark, which ends with the length of the whole list if that is cut."""
    if not _is_cut(table) or f"{table.total:,}" in table.remark:
        return table.remark
    return f"{table.remark} Shows {len(table.cells) - 1:,} of {table.total:,} rows.".strip()


def summary_of(records: Sequence[Table]) -> str:
    """Return the line that opens a row's records, such as "Records (5 of 120)"."""
    parts = []
    for table in records:
        whole = f" of {table.total:,}" if _is_cut(table) else ""
        parts.append(f"{table.title or 'Records'} ({len(table.cells) - 1:,}{whole})")
    return "; ".join(parts)


def searched_in_table(table: Table) -> str:
    """Return what the search of a table covers, as the object of a sentence."""
    count = len(table.cells) - 1
    if table.title.startswith("Example rows"):
        return f"only the {counted(count, 'example row')} here"
    rows = f"the {counted(count, 'row')} of this table"
    if _is_cut(table):
        rows = f"only the {count:,} rows here, of {table.total:,}"
    records = sum(len(each.cells) - 1 for tables in table.records for each in tables)
    if records:
        return f"{rows}, and only the {counted(records, 'record')} listed beneath"
    return rows


def searched_in_cards(cards: Sequence[ClusterCard]) -> str:
    """Return what the search of these cards covers, as the object of a sentence."""
    records = sum(len(table.cells) - 1 for card in cards for table in card.rows)
    these = f"the {counted(len(cards), 'card')} here"
    if not records:
        return f"{these}, which list no records"
    return f"{these}, and of the records only their {counted(records, 'example row')}"
