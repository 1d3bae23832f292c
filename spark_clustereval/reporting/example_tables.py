"""The rows of the input that a report shows, all fetched in one scan."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.features.plot_sample import plot_sample, plotted_silhouettes
from spark_clustereval.features.sampled_rows import lookup_of
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.columns import names_in, same_column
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
Texts = list[str | None]


class Examples(NamedTuple):
    """Describes a table of example rows that are still to be fetched."""

    title: str
    remark: str
    # For each class or cluster, its odd rows and then its usual ones.
    cases: Sequence[tuple[Column, Column]]
    kinds: tuple[str, str]


class ExampleRows:
    """Fills the tables of examples and the cards. With features, it finds every plotted row too."""

    def __init__(
        self,
        tables: Sequence[Table | Examples],
        cards: Cards,
        labels: LabelState,
        features: FeatureState | None,
        asked: BreakdownOptions,
    ) -> None:
        df = labels.matched.df
        options = labels.options
        columns = shown_columns(df, options, asked)
        self._names = list(columns)
        self._cluster_col = options.cluster_col
        # A row that has only its cluster and its label tells a reader nothing new.
        telling = [
            n
            for n in columns
            if not any(same_column(n, own) for own in (options.cluster_col, options.label_col))
        ]
        lookup = None
        self.telling = telling
        if telling and cards.by_id:
            lookup = (
                _by_class(cards, labels)
                if features is None
                else lookup_of(features.table, plot_sample(features, PLOTTED_ROWS).block, df)
            )
        cases = [
            c
            for each in tables
            if isinstance(each, Examples)
            for both in each.cases[:WITH_EXAMPLES]
            for c in both
        ]
        cluster = ItemColumns.of(df, options).cluster
        for name in (name for name in columns if same_column(name, options.cluster_col)):
            # Spelt as the cards spell it, so that it finds its own.
            columns[name] = text_of(columns[name], cluster.type)
        found = example_rows(df, list(columns.values()), cases, lookup)
        floats = [kind in ("float", "double") for _, kind in df.select(*columns.values()).dtypes]
        found = [[list(map(_rounded, row, floats)) for row in rows] for rows in found]
        listed = iter(found)
        looked_up = found[len(cases) :]
        self._looked_up = looked_up
        self.tables = [
            self._filled(each, listed) if isinstance(each, Examples) else each for each in tables
        ]
        # For each plotted row, the value that best says what it is.
        self.plotted: list[str | None] = []
        if lookup is not None and features is not None:
            self._add_by_silhouette(cards, features, looked_up)
            wanted = asked.text_col or next(iter(names_in(asked.show_cols)), None)
            best = self._names.index(
                next((name for name in telling if same_column(name, wanted)), telling[0])
            )
            self.plotted = [
                f"{self._names[best]}: {rows[0][best]}" if rows else None for rows in looked_up
            ]
        elif lookup is not None:
            for card, *both in zip(
                cards.by_id.values(), looked_up[::2], looked_up[1::2], strict=True
            ):
                labelled = options.label_col and cards.main_classes[card.id] is not None
                kinds = ("typical", "odd one") if labelled else ("random", "")
                card.rows = [
                    self._card_table(
                        [
                            (kind, row)
                            for kind, rows in zip(kinds, both, strict=True)
                            for row in rows
                        ]
                    )
                ]

    def values_of_plotted(self, row: int) -> list[str]:
        """Return the `telling` columns of a row of the plotted sample."""
        found = self._looked_up[row] if self._looked_up else []
        return _cells(
            [found[0][self._names.index(name)] if found else None for name in self.telling]
        )

    def _filled(self, examples: Examples, found: Iterator[list[Texts]]) -> Table:
        cells = [
            [kind, *_cells(row)]
            for _ in examples.cases[:WITH_EXAMPLES]
            for kind, most in zip(examples.kinds, (ROWS_A_CASE, 1), strict=True)
            for row in next(found)[:most]
        ]
        of = f"of the first {WITH_EXAMPLES}" if examples.cases[WITH_EXAMPLES:] else "one"
        remark = f"{examples.remark} Up to {ROWS_A_CASE} are shown for each {of}."
        if not self.telling:
            remark += " To see which rows they are, give id_col or show_cols."
        linked = [
            place
            for place, name in enumerate(self._names, 1)
            if same_column(name, self._cluster_col)
        ]
        return Table(examples.title, remark, [["row", *self._names], *cells], linked)

    def _card_table(self, rows: Sequence[tuple[str, Texts]]) -> Table:
        kept = [
            place
            for place, name in enumerate(self._names)
            if not same_column(name, self._cluster_col)
        ]
        cells = ([kind, *_cells([row[place] for place in kept])] for kind, row in rows)
        return Table("Example rows", "", [["row", *(self._names[place] for place in kept)], *cells])

    def _add_by_silhouette(
        self, cards: Cards, features: FeatureState, found: Sequence[list[Texts]]
    ) -> None:
        block = plot_sample(features, PLOTTED_ROWS).block
        values = plotted_silhouettes(features, PLOTTED_ROWS)
        for code, key in enumerate(block.keys[0]):
            if key[0] != NAMED or key[1:] not in cards.by_id:
                continue
            members = np.flatnonzero(block.codes[0] == code)
            best_first = members[np.argsort(-values[members], kind="stable")]
            rows = [
                list(row)
                for row in dict.fromkeys(tuple(found[i][0]) for i in best_first if found[i])
            ]
            # From the upper half, since the very best rows are often near copies of each other.
            upper = rows[: (len(rows) + 1) // 2]
            typical = upper[:: -(-len(upper) // ROWS_A_CASE) or 1]
            borderline = rows[len(upper) :][::-1][:ROWS_A_CASE]
            kinds = [
                *(("typical", row) for row in typical),
                *(("borderline", row) for row in borderline),
            ]
            cards.by_id[key[1:]].rows = [self._card_table(kinds)]


def _cells(row: Texts) -> list[str]:
    return ["(none)" if text is None else clipped(text, MAX_LENGTH) for text in row]


def _rounded(text: str | None, is_float: bool) -> str | None:
    """Shorten a computed number, such as 0.30000000000000004, and leave any other value alone."""
    if text and is_float and re.fullmatch(r"-?\d{1,5}\.\d{7,}(E-\d+)?", text):
        return f"{float(text):.5g}"
    return text


def _by_class(cards: Cards, labels: LabelState) -> Lookup:
    """Return two cases for each card: the rows of its main class, and its other rows."""
    cluster, label, _ = ItemColumns.of(labels.matched.df, labels.options)

    def mark(df: DataFrame, name: str) -> DataFrame:
        own = f"{name}_cluster"
        main = f"{name}_class"
        rows = [(2 * n, *each) for n, each in enumerate(cards.main_classes.items())]
        wanted = local_table(
            df.sparkSession, rows, {name: T.IntegerType(), own: cluster.type, main: T.StringType()}
        )
        df = df.join(F.broadcast(wanted), cluster.column == F.col(own), "left")
        if label is None:
            return df
        odd = F.col(main).isNotNull() & (text_of(label.column, label.type) != F.col(main))
        return df.withColumn(name, F.col(name) + odd.cast("int"))

    return Lookup(range(2 * len(cards.by_id)), mark)
