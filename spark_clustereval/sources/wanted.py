"""The columns that a job asks of one table, by the type that text must be given."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple


class Wanted(NamedTuple):
    # Text, even if it looks like numbers.
    ids: Sequence[str] = ()
    numbers: Sequence[str] = ()
    vectors: Sequence[str] = ()
    # Numbers if all of the values are numbers, and otherwise text.
    either: Sequence[str] = ()
    # Those of the above that the table may lack, since a table joined to it may have them.
    optional: Collection[str] = ()

    @property
    def names(self) -> list[str]:
        return [*self.ids, *self.numbers, *self.vectors, *self.either]

    @property
    def needed(self) -> list[str]:
        """The columns that a header must have."""
        return [name for name in self.names if name not in self.optional]

    def among(self, present: Collection[str]) -> Wanted:
        """Return the columns that are `present`."""

        def kept(names: Sequence[str]) -> list[str]:
            return [name for name in names if name in present]

        return self._replace(
            ids=kept(self.ids),
            numbers=kept(self.numbers),
            vectors=kept(self.vectors),
            either=kept(self.either),
        )
