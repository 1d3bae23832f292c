"""The sentences that say what a table, a search and a printed page cover."""

from __future__ import annotations

from collections.abc import Sequence

from spark_clustereval.reporting.page import ClusterCard, Table
from spark_clustereval.reporting.wording import counted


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
