"""Telling a comment below the header from a row whose first value begins with #.

A line is *full* if it has as many fields as the header and, unless the header has only one, a value
in some field after the first. Any other line is *short*. Counting fields would not be enough,
because a spreadsheet pads a comment with empty fields.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.missing_ids import NUMBER_GAP

# The kinds of line. A "spaced" line begins like "# text", and a "tight" line like "#text". A plain
# line does not begin with #, or begins with a spreadsheet's missing value, such as #N/A.
PLAIN = 0
FULL_TIGHT = 1
FULL_SPACED = 2
SHORT_TIGHT = 3
SHORT_SPACED = 4
_SPACED = r"^#+(\s|$)"
# A line that begins like "#12" counts as full, since that is an id and no comment.
_NUMBERED = r"^#\d"


def kind_of_line(first: Column, is_full: Column) -> Column:
    """Return `PLAIN`, `FULL_TIGHT` or another of the kinds above for each line of a CSV file.

    `first` is the line's first field, and `is_full` tests whether it is full, as the module
    defines.
    """
    return (
        F.when(first.isNull() | ~first.startswith("#") | first.rlike(NUMBER_GAP), PLAIN)
        .when(first.rlike(_SPACED), F.when(is_full, FULL_SPACED).otherwise(SHORT_SPACED))
        .when(is_full | first.rlike(_NUMBERED), FULL_TIGHT)
        .otherwise(SHORT_TIGHT)
    )


def kind_of_row(first: str, is_full: bool) -> int:
    """Return the kind of a workbook's row, given its first cell, by `kind_of_line`'s rules."""
    if not first.startswith("#") or re.match(NUMBER_GAP, first):
        return PLAIN
    if re.match(_SPACED, first):
        return FULL_SPACED if is_full else SHORT_SPACED
    return FULL_TIGHT if is_full or re.match(_NUMBERED, first) else SHORT_TIGHT


def comment_kinds(files: Sequence[tuple[str, list[int]]]) -> set[int]:
    """Return the kinds of line that are comments in these files, or raise if that is unclear.

    `files` has each file's name, and the kinds of its lines in their order.
    """
    if any(FULL_TIGHT in kinds for _, kinds in files):
        # Ids begin with # here, so a short line of that form is a row that lacks something.
        return {SHORT_SPACED}
    # A comment may hold as many separators as a row, by chance.
    doubtful = [(name, kinds) for name, kinds in files if FULL_SPACED in kinds]
    if doubtful and all(_full_spaced_lines_come_last(kinds) for _, kinds in doubtful):
        file = min(name for name, _ in doubtful)
        raise InputError(
            f"After the other rows of {file}, a line begins with '# ' and has all of "
            "the header's fields, so it may be a comment or a row. If it is a comment, remove it. "
            "If it is a row, move it above the last of the others."
        )
    return {SHORT_SPACED, SHORT_TIGHT}


def _full_spaced_lines_come_last(kinds: list[int]) -> bool:
    """Tell whether a file has `PLAIN` lines, and all come before its first `FULL_SPACED` line."""
    first = kinds.index(FULL_SPACED)
    return PLAIN in kinds[:first] and PLAIN not in kinds[first:]
