"""A comparison's largest splits and merges, each with its pieces and some of their rows.

A piece is the part of a split or merged cluster that lies in one cluster of the other run.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_clustereval.errors import require_count
from spark_clustereval.inputs.columns import find, has_column, names_in
from spark_clustereval.inputs.examples import MAX_SHOWN_COLUMNS, example_rows
from spark_clustereval.inputs.groups import group_columns
from spark_clustereval.reporting.example_tables import cells_of_row
from spark_clustereval.reporting.faults import has_id
from spark_clustereval.reporting.page import Table
from spark_clustereval.reporting.wording import clipped, shown
from spark_clustereval.results.comparison import Comparison, table_sizes, tables_of

_LISTED = 10
_WITH_ROWS = 3
_ROWS_A_PIECE = 2
_PIECES_WITH_ROWS = 3
_HEADINGS = {"splits": ("baseline cluster", "now in"), "merges": ("new cluster", "came from")}
_RATES = {"splits": "split_rate", "merges": "merge_rate"}


def changed_clusters(
    comparison: Comparison, show_cols: Sequence[str] | None, names: Mapping[str, str]
) -> list[Table]:
    """Return tables of the largest splits and merges, each followed by a table of example rows.

    Of splits and merges, the kind with the higher rate comes first. `names` are the caller's names
    for the new clusters.
    """
    sizes = table_sizes(comparison.scores)
    scores = comparison.scores
    kinds = sorted(sizes, key=lambda kind: -scores[_RATES[kind]])
    largest = {
        kind: tables_of(comparison).largest(kind, _LISTED) if sizes[kind] else [] for kind in kinds
    }
    examples = _examples(comparison, largest, show_cols)
    is_grouped = bool(comparison.options.group_col)
    tables = []
    for kind, rows in largest.items():
        remark = (
            "Moved items are those outside the main piece. Each piece has its size in brackets."
        )
        if sizes[kind] > _LISTED:
            remark += f" These are the {_LISTED} largest of {sizes[kind]:,}."
        if not examples[kind].has_rows:
            remark += " To see their rows, give id_col or show_cols."
        tables.append(Table(f"Largest {kind}", remark, _cells(kind, rows, is_grouped, names)))
        tables.append(examples[kind])
    return tables


def _cells(
    kind: str, rows: Sequence[Any], is_grouped: bool, names: Mapping[str, str]
) -> list[list[str]]:
    """Return a header, and a line for each of the largest "splits" or "merges"."""
    cluster_heading, pieces_heading = _HEADINGS[kind]
    group_heading = ["group"] if is_grouped else []
    cells = [[cluster_heading, "moved", *group_heading, "size", pieces_heading]]
    for row in rows:
        group = [shown(row.group_id)] if is_grouped else []
        # An id of the baseline may be that of another cluster in the new run.
        cluster = shown(row.own) + _name(row.own, names if kind == "merges" else {})
        pieces = _pieces(row, names if kind == "splits" else {})
        cells.append([cluster, shown(row.moved), *group, shown(row.size), pieces])
    return cells


def _name(cluster: str, names: Mapping[str, str]) -> str:
    """Return what follows a cluster's id if it has a name."""
    return f" · {names[cluster]}" if cluster in names else ""


def _pieces(row: Any, names: Mapping[str, str]) -> str:
    """Spell the clusters of the other run that share a cluster's items, each with its size."""
    parts = []
    for piece in row.pieces:
        name = "no cluster"
        if piece.other is not None:
            name = f"“{clipped(shown(piece.other), 40)}{_name(piece.other, names)}”"
        parts.append(f"{name} ({shown(piece.mass)})")
    rest = row.size - sum(piece.mass for piece in row.pieces)
    if rest > 1e-9:
        parts.append(f"others ({shown(rest)})")
    return ", ".join(parts)


def _examples(
    comparison: Comparison, largest: dict[str, list[Any]], show_cols: Sequence[str] | None
) -> dict[str, Table]:
    """Return example rows of the first few splits and of the first few merges, from one scan."""
    require_count("The number of show_cols", len(names_in(show_cols)), 0, MAX_SHOWN_COLUMNS)
    df, (new, old), options = tables_of(comparison).compared_rows()
    label = [options.label_col] if options.label_col and has_column(df, options.label_col) else []
    names = list(dict.fromkeys([*names_in(options.id_col), *names_in(show_cols), *label]))
    columns = [find(df, name, "show_cols").column for name in names]
    pieces = []
    cases = list[Column]()
    if names:
        for kind, rows in largest.items():
            changed = old if kind == "splits" else new
            other = new if kind == "splits" else old
            for row in rows[:_WITH_ROWS]:
                for piece in row.pieces[:_PIECES_WITH_ROWS]:
                    case = has_id(changed, row.own) & has_id(other, piece.other)
                    for group in group_columns(df, options).values():
                        case &= group.cast("string") == F.lit(row.group_id)
                    pieces.append((kind, shown(row.own), shown(piece.other)))
                    cases.append(case)
    cells = {kind: [[*_HEADINGS[kind], *names]] for kind in largest}
    for (kind, *ids), texts in zip(pieces, example_rows(df, columns, cases), strict=True):
        cells[kind] += [[*ids, *cells_of_row(row)] for row in texts[:_ROWS_A_PIECE]]
    remark = f"Up to {_ROWS_A_PIECE} rows of each main piece of the first {_WITH_ROWS}."
    return {
        kind: Table(f"Example rows of those {kind}", remark, kind_cells)
        for kind, kind_cells in cells.items()
    }
