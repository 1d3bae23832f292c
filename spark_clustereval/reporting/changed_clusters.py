"""A comparison's largest splits and merges, each with its verdict, its pieces and some rows.

A piece is the part of a split or merged cluster that lies in one cluster of the other run.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import cast

from pyspark.sql import Row

from spark_clustereval.errors import option_text, require_count
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.examples import MAX_SHOWN_COLUMNS, ShownColumns
from spark_clustereval.labels.comparison_pairs import labels_needed
from spark_clustereval.labels.comparison_tables import ChangeTables
from spark_clustereval.labels.kinds import SampledLabels
from spark_clustereval.reporting.change_records import listed_cells, tally_and_largest
from spark_clustereval.reporting.example_tables import cells_of_row
from spark_clustereval.reporting.page import Table
from spark_clustereval.reporting.wording import clipped, shown
from spark_clustereval.results.comparison import Comparison, table_sizes, tables_of

_LISTED = 10
# So many of the wrong ones are listed, even if they are not among the largest.
_WRONG = 5
_HEADINGS = {"splits": ("baseline cluster", "now in"), "merges": ("new cluster", "came from")}
_RATES = {"splits": "split_rate", "merges": "merge_rate"}
_WORDS = {"right": "right", "wrong": "wrong", "even": "half right", "unjudged": "not judged"}
# For "splits" and "merges", how many of them have each verdict.
Verdicts = dict[str, dict[str, int]]


def change_tables(comparison: Comparison) -> ChangeTables:
    """Return a comparison's tables, with the rows and the states that a page reads."""
    return cast(ChangeTables, tables_of(comparison))


def tally_text(counts: Mapping[str, int]) -> str:
    """Return the counts of the verdicts in brackets, or nothing if there are none."""
    parts = [f"{counts[name]:,} {word}" for name, word in _WORDS.items() if counts.get(name)]
    return f" ({', '.join(parts)})" if parts else ""


class ChangedClusters:
    """Lists the largest splits and merges of a comparison, from two scans.

    `names` are the caller's names for the new clusters. `directions` are the groups that the page
    lists, as `ChangedGroups` gives them.

    Attributes:
        verdicts: The counts of right and wrong changes. It is empty without labels.
        tables: The splits and the merges. The kind with the higher rate comes first.
        records_of_groups: For each group of `directions`, the tables of a few of its changes.
        remarks: Sentences on what right means, and on the options that would show more.
    """

    def __init__(
        self,
        comparison: Comparison,
        show_cols: Sequence[str] | None,
        names: Mapping[str, str],
        directions: Mapping[str, int],
    ) -> None:
        self._source = source = change_tables(comparison)
        self._names = names
        self._has_labels = source.after is not None
        self._columns = _shown_columns(source, show_cols)
        self.verdicts: Verdicts = {}
        self.tables: list[Table] = []
        self.records_of_groups: dict[str, list[Table]] = {key: [] for key in directions}
        self.remarks: list[str] = []
        scores = comparison.scores
        sizes = table_sizes(scores)
        if not any(sizes.values()):
            return
        tally, largest = tally_and_largest(source, _LISTED)
        kinds = sorted(sizes, key=lambda kind: -scores[_RATES[kind]])
        changes = [change for kind in kinds for change in _chosen(largest, kind)]
        cells = listed_cells(source, changes, directions, self._columns.columns)
        for kind in kinds:
            listed = [
                (change, [cell for cell in cells if cell.change == place])
                for place, change in enumerate(changes)
                if change.kind == kind
            ]
            self.tables.append(self._list(kind, listed, sizes[kind]))
        in_groups = sorted((cell for cell in cells if cell.place), key=_group_and_place)
        keys = list(directions)
        for (group, _), of_change in groupby(in_groups, _group_and_place):
            self.records_of_groups[keys[group]].append(self._records(list(of_change)))
        if self._has_labels:
            for row in tally:
                self.verdicts.setdefault(row.kind, {})[row.verdict] = row.changes
            self.remarks.append(_definition(source))
        if not (source.options.id_col or show_cols):
            self.remarks.append(_how_to_name_the_rows())

    def _list(self, kind: str, listed: Sequence[tuple[Row, list[Row]]], total: int) -> Table:
        cluster_heading, pieces_heading = _HEADINGS[kind]
        is_grouped = self._source.options.is_grouped
        header = [cluster_heading]
        if self._has_labels:
            header += ["by the labels", "pairs that share a label"]
        header += ["moved", *(["group"] if is_grouped else []), "size", pieces_heading]
        lines = [header]
        # An id of the baseline may be that of another cluster in the new run.
        own_names, other_names = (self._names, {}) if kind == "merges" else ({}, self._names)
        for change, cells in listed:
            own = change.merged if kind == "merges" else change.split
            line = [shown(own) + _name(own, own_names)]
            if self._has_labels:
                line += [_WORDS[change.verdict], _pairs(change)]
            line.append(shown(change.moved))
            if is_grouped:
                line.append(shown(change.group_id))
            lines.append([*line, shown(change["size"]), _pieces(change, cells, other_names)])
        remark = (
            "Moved items are those outside the main piece. Each piece has its size in brackets."
        )
        if len(listed) > _LISTED:
            remark += f" The {_LISTED} largest are followed by the largest wrong ones."
        records = [[self._records(cells)] if cells else [] for _, cells in listed]
        return Table(f"Largest {kind}", remark, lines, records=records, total=total)

    def _records(self, cells: Sequence[Row]) -> Table:
        """Return the example rows of one merge or split, under a title that gives its verdict."""
        first = cells[0]
        lines = [[*_HEADINGS[first.kind], *self._columns, "items like it"]]
        for cell in cells:
            ids = [shown(id_) for id_ in _own_and_other(cell)]
            examples = map(self._columns.rounded, cell.examples)
            lines += [[*ids, *cells_of_row(row), shown(cell.mass)] for row in examples]
        name = clipped(shown(_own_and_other(first)[0]), 60)
        title = f"The merge into “{name}”" if first.kind == "merges" else f"The split of “{name}”"
        if self._has_labels:
            title += f" is {_WORDS[first.verdict]}"
        return Table(title, "", lines)


def _shown_columns(source: ChangeTables, show_cols: Sequence[str] | None) -> ShownColumns:
    require_count("The number of show_cols", len(names_in(show_cols)), 0, MAX_SHOWN_COLUMNS)
    label = None if source.after is None else source.after.options.label_col
    ids = names_in(source.options.id_col)
    labels = names_in(label)
    return ShownColumns(source.rows, [*ids, *names_in(show_cols), *labels], [*ids, *labels])


def _chosen(largest: Sequence[Row], kind: str) -> list[Row]:
    """Return the largest changes of one kind, followed by the largest wrong ones that they lack."""
    rows = [row for row in largest if row.kind == kind]
    further = [row for row in rows[_LISTED:] if row.verdict == "wrong" and row.rank <= _WRONG]
    return [*rows[:_LISTED], *further]


def _group_and_place(cell: Row) -> tuple[int, int]:
    return cell.group, cell.place


def _own_and_other(cell: Row) -> tuple[str | None, str | None]:
    """Return the cluster that merged or split, and the cell's cluster in the other run."""
    return (cell.new, cell.old) if cell.kind == "merges" else (cell.old, cell.new)


def _name(cluster: str | None, names: Mapping[str, str]) -> str:
    """Return what follows a cluster's id if it has a name."""
    return f" · {names[cluster]}" if cluster is not None and cluster in names else ""


def _pairs(change: Row) -> str:
    if change.verdict == "unjudged":
        return "not known"
    return f"{shown(change.matching)} of {shown(change.judged)}"


def _pieces(change: Row, cells: Sequence[Row], names: Mapping[str, str]) -> str:
    """Spell the clusters of the other run that share a cluster's items, each with its size."""
    sizes = {_own_and_other(cell)[1]: cell.piece_size for cell in cells}
    parts = []
    for other, size in sorted(sizes.items(), key=lambda piece: -piece[1]):
        name = "no cluster"
        if other is not None:
            name = f"“{clipped(shown(other), 40)}{_name(other, names)}”"
        parts.append(f"{name} ({shown(size)})")
    rest = change["size"] - sum(sizes.values())
    if rest > 1e-9:
        parts.append(f"others ({shown(rest)})")
    return ", ".join(parts)


def _definition(source: ChangeTables) -> str:
    """Return the sentences that say when a merge or a split is right."""
    text = (
        "A merge is right if most of the pairs of rows that it joined share a label, and wrong if "
        "most do not. A split is wrong if most of the pairs that it parted share a label, and "
        "right if most do not."
    )
    text += {
        0: " A row without a label matches no other row.",
        1: " A pair is judged if one of its rows has a label, as sampled classes are whole.",
        2: " A pair is judged if both of its rows have a label.",
    }[labels_needed(source)]
    if isinstance(source.after, SampledLabels):
        text += " The counts describe the sample, and are no estimates for the whole table."
    return text


def _how_to_name_the_rows() -> str:
    id_col = option_text("id_col")
    show_cols = option_text("show_cols")
    # A job has flags in place of the two calls.
    how = f"{id_col} or {show_cols}"
    if not id_col.startswith("--"):
        how = f"{id_col} to compare(), or {show_cols} to report() or write_run()"
    return f"To tell which records a merge or a split opens to, give {how}."
