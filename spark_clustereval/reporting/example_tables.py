"""The rows of the input that a report shows, all fetched in one scan."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.descriptions.terms import words_of
from spark_clustereval.features.plot_sample import plot_sample, plotted_silhouettes
from spark_clustereval.features.sampled_rows import lookup_of
from spark_clustereval.features.split_halves import HalvedRows
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.columns import find, names_in, same_column
from spark_clustereval.inputs.examples import (
    MAX_LENGTH,
    ROWS_A_CASE,
    Lookup,
    example_rows,
    shown_columns,
)
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.policies import ItemColumns
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import PLOTTED_ROWS, BreakdownOptions
from spark_clustereval.reporting.cards import Cards
from spark_clustereval.reporting.page import Table
from spark_clustereval.reporting.wording import clipped
from spark_clustereval.worker.rows.blocks import NAMED

WITH_EXAMPLES = 4
# The words of a half come from so many different words of each row, each up to so long.
_WORDS_A_ROW = 100
_LONGEST_WORD = 100
_BY_SILHOUETTE = (
    " The rows come from the plotted sample. Typical rows are from the half that fits its cluster "
    "best, by the silhouette, and borderline rows fit it worst. Neither word says how well."
)
_BY_CLASS = " Typical rows are any rows of the cluster's main class, and odd ones of other classes."
Texts = list[str | None]


class Examples(NamedTuple):
    """Describes a table of example rows that are still to be fetched."""

    title: str
    remark: str
    # For each class or cluster, its odd rows and then its usual ones.
    cases: Sequence[tuple[Column, Column]]
    kinds: tuple[str, str]


class ExampleRows:
    """Fetches the input rows that a section shows, and adds example rows to the clusters' panels.

    After that, `tables` holds the given tables, with each `Examples` replaced by a table of its
    rows. `telling` names the shown columns other than the cluster and the label. If there are such
    columns and features, `plotted` holds a tooltip for each row of the plotted sample. `remark`
    says how the panels' rows were chosen. `of_halves` has the values of each row of `halved`, or
    None for a row that was not found. With `text_col`, `words_of_halves` has their words.
    """

    def __init__(
        self,
        tables: Sequence[Table | Examples],
        cards: Cards,
        labels: LabelState,
        features: FeatureState | None,
        asked: BreakdownOptions,
        halved: HalvedRows | None = None,
    ) -> None:
        df = labels.matched.df
        options = labels.options
        columns = shown_columns(df, options, asked)
        self._names = list(columns)
        self.halved = halved
        self._cluster_col = options.cluster_col
        # A row that has only its cluster and its label tells a reader nothing new.
        self.telling = [
            name
            for name in columns
            if not (same_column(name, options.cluster_col) or same_column(name, options.label_col))
        ]
        lookup = None
        if self.telling and cards.by_id:
            if features is None:
                lookup = _by_class(cards, labels)
            else:
                lookup = lookup_of(features.table, plot_sample(features, PLOTTED_ROWS).block, df)
        cluster = ItemColumns.of(df, options).cluster
        for name in self._names:
            if same_column(name, options.cluster_col):
                # The id is spelt as the cards spell it, so that it links to its card.
                columns[name] = text_of(columns[name], cluster.type)

        cases = _cases_of(tables)
        lookups = [] if lookup is None else [lookup]
        end_of_lookup = len(cases) + (len(lookup.cases) if lookup else 0)
        words = []
        if halved is not None and self.telling and halved.block.rows:
            lookups.append(lookup_of(halved.table, halved.block, df))
            if asked.text_col is not None:
                words = [_words_as_json(df, asked.text_col)]
        whole = example_rows(df, list(columns.values()), cases, *lookups, uncut=words)
        fetched = _as_shown(whole, df, list(columns.values()))
        rows_by_case = iter(fetched[: len(cases)])
        self._looked_up = fetched[len(cases) : end_of_lookup]
        self.of_halves = [rows[0] if rows else None for rows in fetched[end_of_lookup:]]
        self.words_of_halves: list[list[str]] = []
        if words:
            texts = (rows[0][-1] if rows else None for rows in whole[end_of_lookup:])
            self.words_of_halves = [json.loads(text or "[]") for text in texts]
        self.tables = [
            self._filled(table, rows_by_case) if isinstance(table, Examples) else table
            for table in tables
        ]
        self.plotted: list[str | None] = []
        self.remark = ""
        if lookup is not None and features is not None:
            self.remark = _BY_SILHOUETTE
            self._add_by_silhouette(cards, features, self._looked_up)
            self.plotted = self._texts_of_plotted(asked)
        elif lookup is not None:
            self.remark = _BY_CLASS if options.label_col else ""
            self._add_by_class(cards, has_labels=bool(options.label_col))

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

    def _add_by_class(self, cards: Cards, has_labels: bool) -> None:
        """Add to each cluster's panel a few rows of its main class, and a few of other classes.

        The rows are picked by a hash of their values, which is as good as random. A cluster without
        labels gets any few of its rows.
        """
        of_main_class = self._looked_up[::2]
        of_other_classes = self._looked_up[1::2]
        for card, usual, odd in zip(
            cards.by_id.values(), of_main_class, of_other_classes, strict=True
        ):
            is_labelled = has_labels and cards.main_classes[card.id] is not None
            rows = [("typical" if is_labelled else "random", row) for row in usual]
            rows += [("odd one" if is_labelled else "", row) for row in odd]
            card.rows = [self.card_table(rows)]

    def _filled(self, examples: Examples, rows_by_case: Iterator[list[Texts]]) -> Table:
        """Return the table that `examples` describes, filled with the fetched rows.

        It takes two lists from `rows_by_case` for each class or cluster shown: the rows that stand
        out, and then the usual ones.
        """
        odd_kind, usual_kind = examples.kinds
        cells = []
        for _ in examples.cases[:WITH_EXAMPLES]:
            odd_rows = next(rows_by_case)
            usual_rows = next(rows_by_case)
            cells += [[odd_kind, *cells_of_row(row)] for row in odd_rows[:ROWS_A_CASE]]
            cells += [[usual_kind, *cells_of_row(row)] for row in usual_rows[:1]]
        which = f"of the first {WITH_EXAMPLES}" if len(examples.cases) > WITH_EXAMPLES else "one"
        remark = f"{examples.remark} Up to {ROWS_A_CASE} are shown for each {which}."
        if not self.telling:
            remark += " To see which rows they are, give id_col or show_cols."
        linked = [
            place
            for place, name in enumerate(self._names, 1)
            if same_column(name, self._cluster_col)
        ]
        return Table(examples.title, remark, [["row", *self._names], *cells], linked)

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


def _cases_of(tables: Sequence[Table | Examples]) -> list[Column]:
    """Return the condition of every set of rows that the tables of examples need, in order."""
    cases = []
    for table in tables:
        if isinstance(table, Examples):
            for odd, usual in table.cases[:WITH_EXAMPLES]:
                cases += [odd, usual]
    return cases


def _words_as_json(df: DataFrame, text_col: str) -> Column:
    words = F.array_distinct(words_of(find(df, text_col, "text_col")))
    words = F.filter(words, lambda word: F.length(word).between(1, _LONGEST_WORD))
    return F.to_json(F.slice(words, 1, _WORDS_A_ROW))


def _as_shown(
    fetched: list[list[Texts]], df: DataFrame, columns: list[Column]
) -> list[list[Texts]]:
    """Return the fetched rows with only the values of `columns`, and long decimals rounded."""
    is_float = [kind in ("float", "double") for _, kind in df.select(*columns).dtypes]
    return [
        [list(map(_rounded, row[: len(columns)], is_float)) for row in rows] for rows in fetched
    ]


def cells_of_row(row: Texts) -> list[str]:
    """Return a fetched row's values as a table shows them: clipped, and "(none)" for a null."""
    return ["(none)" if text is None else clipped(text, MAX_LENGTH) for text in row]


def _rounded(text: str | None, is_float: bool) -> str | None:
    """Shorten a computed number, such as 0.30000000000000004, and leave any other value alone."""
    if text and is_float and re.fullmatch(r"-?\d{1,5}\.\d{7,}(E-\d+)?", text):
        return f"{float(text):.5g}"
    return text


def _by_class(cards: Cards, labels: LabelState) -> Lookup:
    """Return a lookup that finds two sets of rows for each cluster that has a panel.

    The first set is the cluster's rows of its main class, and the second its rows of other classes.
    Without labels, all rows are in the first.
    """
    cluster, label, _ = ItemColumns.of(labels.matched.df, labels.options)

    def mark(df: DataFrame, name: str) -> DataFrame:
        cluster_column = f"{name}_cluster"
        class_column = f"{name}_class"
        rows = [
            (2 * place, id_, main_class)
            for place, (id_, main_class) in enumerate(cards.main_classes.items())
        ]
        wanted = local_table(
            df.sparkSession,
            rows,
            {name: T.IntegerType(), cluster_column: cluster.type, class_column: T.StringType()},
        )
        df = df.join(F.broadcast(wanted), cluster.column == F.col(cluster_column), "left")
        if label is None:
            return df
        odd = F.col(class_column).isNotNull() & (
            text_of(label.column, label.type) != F.col(class_column)
        )
        return df.withColumn(name, F.col(name) + odd.cast("int"))

    return Lookup(range(2 * len(cards.by_id)), mark)
