"""Example rows that cover the classes of a cluster, or the clusters of a class.

A *group* is a cluster or a class, and its *pieces* are its classes or its clusters.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.examples import Lookup, Texts, by_piece
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.labels.highlights import WORST
from spark_clustereval.reporting.wording import counted


class Group(NamedTuple):
    """Describes a cluster or a class of which a page shows rows. Ids are text."""

    id: str | None
    main_piece: str | None
    # The most rows to show.
    room: int
    # The number of its rows and of its pieces, where they are known.
    size: int | None = None
    pieces: int | None = None


class Spread(NamedTuple):
    """Says how to show the rows of one kind of group: of clusters, or of classes."""

    ids: Field
    # None for clusters without labels.
    piece_ids: Field | None
    piece_noun: str
    # The words for a row of the main piece, of another piece, and of none.
    kinds: tuple[str, str, str]
    # Where a fetched row has the hash of its piece, which is null if it has none.
    place: int
    # Whether each row without a piece counts as a piece.
    counts_singletons: bool

    def lookup(self, groups: Sequence[Group]) -> Lookup:
        """Return a lookup with two cases for each group: its main piece, and its other pieces."""
        piece = self.piece_ids or Field("", F.lit(None).cast("string"), T.StringType())

        def mark(df: DataFrame, name: str) -> DataFrame:
            group_column = f"{name}_group"
            main_column = f"{name}_main"
            rows = [(2 * place, group.id, group.main_piece) for place, group in enumerate(groups)]
            kinds = {name: T.IntegerType(), group_column: self.ids.type, main_column: piece.type}
            wanted = F.broadcast(local_table(df.sparkSession, rows, kinds))
            df = df.join(wanted, self.ids.column.eqNullSafe(F.col(group_column)), "left")
            is_other = ~piece.column.eqNullSafe(F.col(main_column))
            return df.withColumn(name, F.col(name) + is_other.cast("int"))

        rooms = [group.room for group in groups for _ in range(2)]
        return Lookup(range(len(rooms)), mark, piece.column, rooms)

    def chosen(
        self, group: Group, of_main: Sequence[Texts], of_others: Sequence[Texts]
    ) -> tuple[list[tuple[str, Texts]], str]:
        """Return the rows that a group has room for, each with its kind, and a remark on the rest.

        The rows are those of the group's two cases. No piece gets a second row before every piece
        has one, and the rows of a piece stand together.
        """
        seen = Counter[str | None]()
        turns = []
        for row in (*of_main, *of_others):
            turns.append((seen[row[self.place]], row))
            seen[row[self.place]] += 1
        turns.sort(key=lambda turn: turn[0])
        rows = by_piece([row for _, row in turns[: group.room]], self.place)
        usual, odd, without = self.kinds
        kinds = {row[self.place]: usual for row in of_main} | {None: without}
        shown = [(kinds.get(row[self.place], odd), row) for row in rows]
        return shown, self._left_out(group, [row[self.place] for row in rows])

    def _left_out(self, group: Group, pieces: Sequence[str | None]) -> str:
        """Say how many rows and pieces are not shown. `pieces` has that of each row that is."""
        shown = len(pieces)
        if shown < group.room or (group.size is not None and group.size <= shown):
            return ""
        text = f"There is room for {shown} of its rows"
        if group.size is not None:
            text = f"These {shown} of its {group.size:,} rows leave out {group.size - shown:,}"
        if group.pieces is None or group.pieces < 2:
            return f"{text}."
        covered = len(set(pieces) - {None})
        if self.counts_singletons:
            covered += pieces.count(None)
        all_pieces = counted(group.pieces, self.piece_noun)
        if covered >= group.pieces:
            return f"{text}. They cover all its {all_pieces}."
        return f"{text}. They cover {covered} of its {all_pieces}."


def room_at(place: int) -> int:
    """Return how many rows to show of the group at this place of a list, the worst first."""
    if place == 0:
        return 24
    return 12 if place < WORST - 1 else 6
