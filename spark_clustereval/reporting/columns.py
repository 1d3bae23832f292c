"""What a page reads off a table's cells: which columns a search skips, and how wide they are."""

from __future__ import annotations

import re
from collections.abc import Sequence

from spark_clustereval.definitions import METRICS
from spark_clustereval.reporting.page import Table

# A heading that ends in one of these is of ids, as "main class" is.
_ID_WORDS = {
    "cluster",
    "class",
    "label",
    "group",
    "id",
    "item",
    "record",
    "entity",
    "key",
    "a",
    "b",
}
_ID_WORDS |= {"l", "r", "left", "right"}
_MEASURE_WORDS = {"size", "share", "score", "change", "loss", "lost", "moved", "value", "count"}
_MEASURE_WORDS |= {"precision", "recall", "f1", "silhouette", "stability", "evidence", "rank"}
_MEASURE_WORDS |= {"rows", "items", "records", "clusters", "classes", "groups", "pairs", "links"}
_MEASURE_WORDS |= {"pieces", "entities", "threshold", "before", "now", "after", "weight"}
_NUMBER = re.compile(r"[-+]?(\d[\d,.]*|inf|nan)%?([ (±].*)?|\(none\)|undefined|")
# A page writes no id with a percent sign, with commas between thousands, or rounded.
_ROUNDED = re.compile(r"[-+]?(\d[\d,.]*%|\d\.\d{3}|\d{1,3}(,\d{3})+)")
# In print, a longer word is broken.
_LONGEST_WORD = 30
_PADDED_TO = 24


def search_modes(table: Table) -> list[str]:
    """Return for each column how a search reads it: "skip", "prose", or "" for as it is.

    A search for an id must not find a score, a size, or the cluster that has that id as its
    neighbour. In prose it skips the numbers that are not in quotes.
    """
    modes = []
    for place, (heading, *cells) in enumerate(zip(*table.cells, strict=True)):
        if heading in ("nearest", "nearest cluster"):
            modes.append("skip")
        elif heading == "what is in it":
            modes.append("prose")
        elif place and place not in table.linked and _is_measure(heading, cells):
            modes.append("skip")
        else:
            modes.append("")
    return modes


def _is_measure(heading: str, cells: Sequence[str]) -> bool:
    words = re.findall(r"[^\W_]+", heading.lower())
    if not words or words[-1] in _ID_WORDS or not all(map(_NUMBER.fullmatch, cells)):
        return False
    if "_".join(words) in METRICS or _MEASURE_WORDS.intersection(words):
        return True
    return any(map(_ROUNDED.fullmatch, cells))


def least_letters(table: Table) -> int:
    """Return how many letters wide a table is, if its cells wrap between all their words."""
    width = 0
    for column in zip(*table.cells, strict=True):
        longest = max(map(len, " ".join(column).split()), default=0)
        width += min(longest, _LONGEST_WORD) + 1
    return width


def as_lines(table: Table) -> str:
    """Return a table as aligned lines of text, with " | " between the cells."""
    rows = [[" ".join(cell.split()) for cell in row] for row in table.cells]
    widths = [min(_PADDED_TO, max(map(len, column))) for column in zip(*rows, strict=True)]
    return "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
