"""The columns that a job reads from one table, and the types to which their text is converted."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple


class Wanted(NamedTuple):
    """The names of the columns that a job reads, grouped by how their text is converted."""

    # Text, even if it looks like numbers.
    ids: Sequence[str] = ()
    numbers: Sequence[str] = ()
    # Lists of numbers, or single numbers.
    vectors: Sequence[str] = ()
    # Numbers if all of the values are numbers, and otherwise text.
    either: Sequence[str] = ()
    # Columns among the above that the table may lack, since a table joined to it may have them.
    optional: Collection[str] = ()

    @property
    def names(self) -> list[str]:
        return [*self.ids, *self.numbers, *self.vectors, *self.either]

    @property
    def needed(self) -> list[str]:
        """The columns that a header must have."""
        return [name for name in self.names if name not in self.optional]

    def among(self, present: Collection[str]) -> Wanted:
        """Return a copy that asks only for the columns named in `present`."""

        def kept(names: Sequence[str]) -> list[str]:
            return [name for name in names if name in present]

        return self._replace(
            ids=kept(self.ids),
            numbers=kept(self.numbers),
            vectors=kept(self.vectors),
            either=kept(self.either),
        )
