"""The rows of the input that a report shows, all fetched in one scan."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.descriptions.terms import words_of
from spark_clustereval.features.plot_sample import plot_sample, plotted_silhouettes
from spark_clustereval.features.sampled_rows import lookup_of
from spark_clustereval.features.split_halves import HalvedRows
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.columns import Field, find, names_in, same_column
from spark_clustereval.inputs.examples import (
    MAX_LENGTH,
    ROWS_A_CASE,
    ShownColumns,
    Texts,
    shown_columns,
)
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.policies import ItemColumns
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import PLOTTED_ROWS, BreakdownOptions
from spark_clustereval.reporting.cards import Cards
from spark_clustereval.reporting.page import Table
from spark_clustereval.reporting.spread_rows import Group, Spread, room_at
from spark_clustereval.reporting.wording import clipped
from spark_clustereval.worker.rows.blocks import NAMED

# The words of a half come from so many different words of each row, each up to so long.
_WORDS_A_ROW = 100
_LONGEST_WORD = 100
_BY_SILHOUETTE = (
    " The rows come from the plotted sample. Typical rows are from the half that fits its cluster "
    "best, by the silhouette, and borderline rows fit it worst. Neither word says how well."
)
_BY_CLASS = (
    " Typical rows are any rows of the cluster's main class, and odd ones of other classes. The "
    "rows cover as many classes as there is room for."
)


class WithRecords(NamedTuple):
    """Holds a table whose rows will open records, which are still to be fetched."""

    table: Table
    # Its rows of `per_class`, of `per_cluster` or of `merge_candidates`, the worst first. They may
    # go on past the end of the table.
    classes: Sequence[Any] = ()
    clusters: Sequence[Any] = ()
    merges: Sequence[Any] = ()


class ExampleRows:
    """Fetches the input rows that a section shows, and adds example rows to the clusters' panels.

    After that, `tables` holds the given tables, with the records of each `WithRecords` beneath its
    rows. `telling` names the shown columns other than the cluster and the label. If there are such
    columns and features, `plotted` holds a tooltip for each row of the plotted sample. `remark`
    says how the panels' rows were chosen. `of_halves` has the values of each row of `halved`, or
    None for a row that was not found. With `text_col`, `words_of_halves` has their words.
    """

    def __init__(
        self,
        tables: Sequence[Table | WithRecords],
        cards: Cards,
        labels: LabelState,
        features: FeatureState | None,
        asked: BreakdownOptions,
        halved: HalvedRows | None = None,
    ) -> None:
        df = labels.matched.df
        options = labels.options
        self._names = list(shown_columns(df, options, asked))
        self.halved = halved
        self._cluster_col = options.cluster_col
        # A row that has only its cluster and its label tells a reader nothing new.
        self.telling = [
            name
            for name in self._names
            if not (same_column(name, options.cluster_col) or same_column(name, options.label_col))
        ]
        has_panel_rows = bool(self.telling and cards.by_id)
        lists = [table for table in tables if isinstance(table, WithRecords)]
        clusters = _clusters_to_show(lists, cards, labels, has_panel_rows and features is None)
        classes = _classes_to_show(lists, labels)
        of_clusters, of_classes = _spreads(labels, len(self._names))
        lookups = {}
        if clusters:
            lookups["clusters"] = of_clusters.lookup(clusters)
        if classes and of_classes:
            lookups["classes"] = of_classes.lookup(classes)
        if has_panel_rows and features is not None:
            block = plot_sample(features, PLOTTED_ROWS).block
            lookups["plotted"] = lookup_of(features.table, block, df)
        # After its shown columns, a row has its cluster, its class, and perhaps its words.
        cluster, label, _ = ItemColumns.of(df, options)
        uncut = [_hash_of(cluster), _hash_of(label)]
        if halved is not None and self.telling and halved.block.rows:
            lookups["halves"] = lookup_of(halved.table, halved.block, df)
            if asked.text_col is not None:
                uncut.append(_words_as_json(df, asked.text_col))
        cases = iter(self._columns(labels).fetch([], *lookups.values(), uncut=uncut))
        fetched = {name: [next(cases) for _ in lookup.cases] for name, lookup in lookups.items()}

        self._looked_up = fetched.get("plotted", [])
        self.of_halves = [rows[0] if rows else None for rows in fetched.get("halves", [])]
        self.words_of_halves: list[list[str]] = []
        if "halves" in fetched and asked.text_col is not None:
            texts = (row[-1] if row else None for row in self.of_halves)
            self.words_of_halves = [json.loads(text or "[]") for text in texts]
        self._of_clusters = self._records(of_clusters, clusters, fetched.get("clusters", []))
        self._of_classes = {}
        if of_classes:
            self._of_classes = self._records(of_classes, classes, fetched.get("classes", []))
        self.tables = [
            self._filled(table, cards) if isinstance(table, WithRecords) else table
            for table in tables
        ]
        self.plotted: list[str | None] = []
        self.remark = ""
        if has_panel_rows and features is not None:
            self.remark = _BY_SILHOUETTE
            self._add_by_silhouette(cards, features, self._looked_up)
            self.plotted = self._texts_of_plotted(asked)
        elif has_panel_rows and options.label_col:
            self.remark = _BY_CLASS
        if has_panel_rows:
            self._add_by_class(cards)

    def _columns(self, labels: LabelState) -> ShownColumns:
        df = labels.matched.df
        options = labels.options
        ids = [*names_in(options.id_col), *names_in(options.label_col), options.cluster_col]
        shown = ShownColumns(df, self._names, ids)
        kind = ItemColumns.of(df, options).cluster.type
        for place, name in enumerate(self._names):
            if same_column(name, options.cluster_col):
                # The id is spelt as the cards spell it, so that it links to its card.
                shown.columns[place] = text_of(shown.columns[place], kind)
        return shown

    def values_of_plotted(self, row: int) -> list[str]:
        """Return a plotted row's shown values, without its cluster and its label.

        `row` is the row's position in the plotted sample.
        """
        matches = self._looked_up[row] if self._looked_up else []
        if not matches:
            return cells_of_row([None for _ in self.telling])
        return cells_of_row([matches[0][self._names.index(name)] for name in self.telling])

    def _texts_of_plotted(self, asked: BreakdownOptions) -> list[str | None]:
        """Return a tooltip for each plotted row, or None for a row that the scan did not find.

        It shows `text_col`, or else the first of `show_cols`, or else the first shown column that
        is neither the cluster nor the label.
        """
        wanted = asked.text_col or next(iter(names_in(asked.show_cols)), None)
        column = next((name for name in self.telling if same_column(name, wanted)), self.telling[0])
        place = self._names.index(column)
        return [f"{column}: {rows[0][place]}" if rows else None for rows in self._looked_up]

    def _records(
        self, spread: Spread, groups: Sequence[Group], cases: Sequence[list[Texts]]
    ) -> dict[str | None, Table]:
        """Return a table of example rows for each group, from the cases of the groups' lookup."""
        tables = {}
        for group, of_main, of_others in zip(groups, cases[::2], cases[1::2], strict=True):
            rows, remark = spread.chosen(group, of_main, of_others)
            if spread.piece_noun == "class":
                table = self.card_table(rows)
            else:
                cells = ([kind, *cells_of_row(row[: len(self._names)])] for kind, row in rows)
                is_cluster = [same_column(name, self._cluster_col) for name in self._names]
                linked = [1 + is_cluster.index(True)]
                table = Table("Example rows", "", [["row", *self._names], *cells], linked)
            tables[group.id] = table._replace(remark=remark, total=group.size if remark else None)
        return tables

    def _add_by_class(self, cards: Cards) -> None:
        """Add to the clusters' panels the rows that were chosen to cover their classes."""
        for id_, card in cards.by_id.items():
            table = self._of_clusters.get(id_)
            if table is None:
                continue
            if card.rows:
                remark = f"Rows of its different classes. {table.remark}".strip()
                table = table._replace(title="Rows by class", remark=remark)
            card.rows.append(table)

    def _filled(self, listed: WithRecords, cards: Cards) -> Table:
        """Return a table with the fetched records beneath each of its rows."""
        table = listed.table
        count = len(table.cells) - 1
        records = [[self._of_classes[row.label]] for row in listed.classes[:count]]
        records += [[self._of_clusters[row.cluster]] for row in listed.clusters[:count]]
        for row in listed.merges[:count]:
            records.append(
                [
                    self._of_clusters[id_]._replace(title=f"Rows of “{cards.name(id_)}”")
                    for id_ in (row.cluster_a, row.cluster_b)
                ]
            )
        remark = table.remark
        if not self.telling:
            remark += " To see which rows the examples are, give id_col or show_cols."
        return table._replace(remark=remark, records=records)

    def card_table(self, rows: Sequence[tuple[str, Texts]]) -> Table:
        """Return the table of example rows for a cluster's panel, without the cluster's column.

        Each of `rows` is a word for the first column, such as "typical", and the row's values.
        """
        kept = [
            place
            for place, name in enumerate(self._names)
            if not same_column(name, self._cluster_col)
        ]
        cells = ([kind, *cells_of_row([row[place] for place in kept])] for kind, row in rows)
        return Table("Example rows", "", [["row", *(self._names[place] for place in kept)], *cells])

    def _add_by_silhouette(
        self, cards: Cards, features: FeatureState, looked_up: Sequence[list[Texts]]
    ) -> None:
        """Add to each cluster's panel some of its plotted rows, chosen by their silhouettes.

        The "typical" rows are spread over the better half, and the "borderline" rows are the worst.
        """
        block = plot_sample(features, PLOTTED_ROWS).block
        values = plotted_silhouettes(features, PLOTTED_ROWS)
        for code, key in enumerate(block.keys[0]):
            if key[0] != NAMED or key[1:] not in cards.by_id:
                continue
            members = np.flatnonzero(block.codes[0] == code)
            best_first = members[np.argsort(-values[members], kind="stable")]
            silhouettes: dict[tuple[str | None, ...], float] = {}
            for member in best_first:
                if looked_up[member]:
                    silhouettes.setdefault(tuple(looked_up[member][0]), values[member])
            rows = [list(row) for row in silhouettes]
            # From the upper half, since the very best rows are often near copies of each other.
            upper = rows[: (len(rows) + 1) // 2]
            step = max(1, math.ceil(len(upper) / ROWS_A_CASE))
            typical = upper[::step]
            worst_first = rows[len(upper) :][::-1]
            borderline = worst_first[:ROWS_A_CASE]
            kinds = [
                *(("typical", row) for row in typical),
                *(("borderline", row) for row in borderline),
            ]
            misfits = sum(silhouettes[tuple(row)] < 0 for row in typical)
            remark = _of_misfits(misfits, len(typical))
            cards.by_id[key[1:]].rows = [self.card_table(kinds)._replace(remark=remark)]


def _of_misfits(misfits: int, typical: int) -> str:
    """Return a warning if some of a panel's typical rows have a negative silhouette."""
    if not misfits:
        return ""
    verb = "lies" if misfits == 1 else "lie"
    return f"Even of the typical rows, {misfits} of {typical} {verb} nearer to another cluster."


def _spreads(labels: LabelState, width: int) -> tuple[Spread, Spread | None]:
    """Return how to show clusters, and classes if there are any. Rows show `width` columns."""
    options = labels.options
    cluster, label, _ = ItemColumns.of(labels.matched.df, options)
    kinds = ("typical", "odd one", "random" if label is None else "no label")
    are_alone = options.unlabelled == "singletons"
    of_clusters = Spread(cluster, label, "class", kinds, width + 1, are_alone)
    if label is None:
        return of_clusters, None
    kinds = ("main piece", "split off", "no cluster")
    are_alone = options.unclustered_with_labels == "singletons"
    return of_clusters, Spread(label, cluster, "cluster", kinds, width, are_alone)


def _clusters_to_show(
    lists: Sequence[WithRecords], cards: Cards, labels: LabelState, with_panels: bool
) -> list[Group]:
    """Return the clusters that the lists name, and with `with_panels` all that have a panel."""
    rooms = {}
    if with_panels:
        ids = [id_ for id_, card in cards.by_id.items() if card.has_panel]
        has_labels = labels.options.label_col is not None
        rooms = {id_: room_at(at) if has_labels else ROWS_A_CASE for at, id_ in enumerate(ids)}
    class_counts: dict[str, int] = {}
    for listed in lists:
        count = len(listed.table.cells) - 1
        class_counts |= {row.cluster: row.n_classes for row in listed.clusters}
        places = [(row.cluster, place) for place, row in enumerate(listed.clusters[:count])]
        for row in listed.merges[:count]:
            places += [(row.cluster_a, 1), (row.cluster_b, 1)]
        for id_, place in places:
            rooms[id_] = max(rooms.get(id_, 0), room_at(place))
    are_rows = _sizes_count_rows(labels)
    groups = []
    for id_, room in rooms.items():
        size = round(cards.by_id[id_].size) if are_rows else None
        groups.append(Group(id_, cards.main_classes[id_], room, size, class_counts.get(id_)))
    return groups


def _classes_to_show(lists: Sequence[WithRecords], labels: LabelState) -> list[Group]:
    groups = []
    for listed in lists:
        for place, row in enumerate(listed.classes[: len(listed.table.cells) - 1]):
            size = round(row.size) if _sizes_count_rows(labels) else None
            groups.append(Group(row.label, row.main_cluster, room_at(place), size, row.n_clusters))
    return groups


def _sizes_count_rows(labels: LabelState) -> bool:
    """Tell whether a size is a number of input rows, so that none is weighted or left out."""
    options = labels.options
    counts = labels.check()
    drops_unlabelled = counts.unlabelled and options.unlabelled == "drop"
    drops_unclustered = counts.unclustered and options.unclustered == "drop"
    drops_rows = drops_unlabelled or drops_unclustered or options.min_class_size > 1
    return options.weight_col is None and not drops_rows


def _hash_of(ids: Field | None) -> Column:
    """Return a short text that tells the ids apart, and is null where there is none."""
    if ids is None:
        return F.lit(None).cast("string")
    return F.when(ids.column.isNotNull(), F.xxhash64(ids.column).cast("string"))


def _words_as_json(df: DataFrame, text_col: str) -> Column:
    words = F.array_distinct(words_of(find(df, text_col, "text_col")))
    words = F.filter(words, lambda word: F.length(word).between(1, _LONGEST_WORD))
    return F.to_json(F.slice(words, 1, _WORDS_A_ROW))


def cells_of_row(row: Texts) -> list[str]:
    """Return a fetched row's values as a table shows them: clipped, and "(none)" for a null."""
    return ["(none)" if text is None else clipped(text, MAX_LENGTH) for text in row]
