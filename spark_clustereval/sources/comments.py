"""Telling a comment below the header from a row whose first value begins with #.

A line is *full* if it has the header's fields, and a value beyond the first where there are more.
A spreadsheet fills a comment up with empty fields.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.missing_ids import NUMBER_GAP

# The kinds of line. A "spaced" one begins like "# text", and a "tight" one like "#text".
PLAIN, FULL_TIGHT, FULL_SPACED, SHORT_TIGHT, SHORT_SPACED = range(5)
_SPACED = r"^#+(\s|$)"
_NUMBERED = r"^#\d"


def kind_of_line(first: Column, is_full: Column) -> Column:
    """Return the kind of a line of a CSV file, given its first field."""
    return (
        F.when(first.isNull() | ~first.startswith("#") | first.rlike(NUMBER_GAP), PLAIN)
        .when(first.rlike(_SPACED), F.when(is_full, FULL_SPACED).otherwise(SHORT_SPACED))
        .when(is_full | first.rlike(_NUMBERED), FULL_TIGHT)
        .otherwise(SHORT_TIGHT)
    )


def kind_of_row(first: str, is_full: bool) -> int:
    """Do the same for a row of a sheet."""
    if not first.startswith("#") or re.match(NUMBER_GAP, first):
        return PLAIN
    if re.match(_SPACED, first):
        return FULL_SPACED if is_full else SHORT_SPACED
    return FULL_TIGHT if is_full or re.match(_NUMBERED, first) else SHORT_TIGHT


def comment_kinds(files: Sequence[tuple[str, list[int]]]) -> set[int]:
    """Return the kinds of line that are comments, given each file's name and kinds in order."""
    if any(FULL_TIGHT in kinds for _, kinds in files):
        # Ids begin with # here, so a short line of that form is a row that lacks something.
        return {SHORT_SPACED}

    def follow_the_rows(kinds: list[int]) -> bool:
        first = kinds.index(FULL_SPACED)
        return PLAIN in kinds[:first] and PLAIN not in kinds[first:]

    # A comment may hold as many separators as a row, by chance.
    doubtful = [(name, kinds) for name, kinds in files if FULL_SPACED in kinds]
    if doubtful and all(follow_the_rows(kinds) for _, kinds in doubtful):
        raise InputError(
            f"After the other rows of {min(doubtful)[0]}, a line begins with '# ' and has all of "
            "the header's fields, so it may be a comment or a row. If it is a comment, remove it. "
            "If it is a row, move it above the last of the others."
        )
    return {SHORT_SPACED, SHORT_TIGHT}
