"""A comparison's largest splits and merges, each with its pieces and some of their rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_clustereval.errors import require_count
from spark_clustereval.inputs.columns import find, has_column, names_in
from spark_clustereval.inputs.examples import MAX_LENGTH, MAX_SHOWN_COLUMNS, example_rows
from spark_clustereval.inputs.groups import group_columns
from spark_clustereval.reporting.faults import has_id
from spark_clustereval.reporting.page import Table
from spark_clustereval.reporting.wording import clipped, shown
from spark_clustereval.results.comparison import Comparison, table_sizes

_LISTED = 10
_WITH_ROWS = 3
_ROWS_A_PIECE = 2
_HEADINGS = {"splits": ("baseline cluster", "now in"), "merges": ("new cluster", "came from")}


def changed_clusters(comparison: Comparison, show_cols: Sequence[str] | None) -> list[Table]:
    """Return the tables of the larger kind of change first."""
    sizes = table_sizes(comparison.scores)
    scores = comparison.scores
    kinds = sorted(sizes, key=lambda kind: -scores[f"{kind[:-1]}_rate"])
    found = {
        kind: comparison._tables.largest(kind, _LISTED) if sizes[kind] else [] for kind in kinds
    }
    examples = _examples(comparison, found, show_cols)
    tables = []
    for kind, rows in found.items():
        remark = (
            "Moved items are those outside the main piece. Each piece has its size in brackets."
        )
        remark += f" These are the {_LISTED} largest of {sizes[kind]:,}." * (sizes[kind] > _LISTED)
        remark += " To see their rows, give id_col or show_cols." * (not examples[kind].cells[1:])
        groups = ["group"] * bool(comparison.options["group_col"])
        cells = [[_HEADINGS[kind][0], "moved", *groups, "size", _HEADINGS[kind][1]]]
        cells += [
            [
                shown(row.own),
                shown(row.moved),
                *(shown(row.group_id) for _ in groups),
                shown(row.size),
                _pieces(row),
            ]
            for row in rows
        ]
        tables += [Table(f"Largest {kind}", remark, cells), examples[kind]]
    return tables


def _pieces(row: Any) -> str:
    parts = [
        f"{'no cluster' if each.other is None else f'“{clipped(shown(each.other), 40)}”'} "
        f"({shown(each.mass)})"
        for each in row.pieces
    ]
    if (rest := row.size - sum(each.mass for each in row.pieces)) > 1e-9:
        parts.append(f"others ({shown(rest)})")
    return ", ".join(parts)


def _examples(
    comparison: Comparison, found: dict[str, list[Any]], show_cols: Sequence[str] | None
) -> dict[str, Table]:
    """Fetch rows of the first few changes' pieces, in one scan."""
    require_count("The number of show_cols", len(names_in(show_cols)), 0, MAX_SHOWN_COLUMNS)
    df, (new, old), options = comparison._tables.compared_rows()
    label = [options.label_col] if options.label_col and has_column(df, options.label_col) else []
    names = list(dict.fromkeys([*names_in(options.id_col), *names_in(show_cols), *label]))
    columns = [find(df, name, "show_cols").column for name in names]
    pieces = []
    cases = list[Column]()
    for kind, rows in found.items() if names else ():
        own, other = (old, new) if kind == "splits" else (new, old)
        for row, piece in ((r, p) for r in rows[:_WITH_ROWS] for p in r.pieces[:3]):
            case = has_id(own, row.own) & has_id(other, piece.other)
            for group in group_columns(df, options).values():
                case &= group.cast("string") == F.lit(row.group_id)
            pieces.append((kind, shown(row.own), shown(piece.other)))
            cases.append(case)
    cells = {kind: [[*_HEADINGS[kind], *names]] for kind in found}
    for (kind, *ids), texts in zip(pieces, example_rows(df, columns, cases), strict=True):
        cells[kind] += [
            [*ids, *("(none)" if text is None else clipped(text, MAX_LENGTH) for text in row)]
            for row in texts[:_ROWS_A_PIECE]
        ]
    remark = f"Up to {_ROWS_A_PIECE} rows of each main piece of the first {_WITH_ROWS}."
    return {
        kind: Table(f"Example rows of those {kind}", remark, each) for kind, each in cells.items()
    }
