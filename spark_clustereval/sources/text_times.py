"""Dates and times as people spell them. A column is parsed only if it is unambiguous."""

from __future__ import annotations

from pyspark.sql import Column, Row
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.missing_ids import NUMBER_GAP
from spark_clustereval.sources.source import Source

_CLOCK = r"((?:[T ]\d\d?:\d\d.*)?)$"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"({'|'.join(_MONTHS)})[a-z]*[.]?"
# With points, a month or a day of one digit would be a version, such as 2024.1.2.
_YEAR_FIRST = rf"^(\d{{4}})(?:[-/]|\.(?=\d\d\.\d\d))(\d\d?)[-./](\d\d?){_CLOCK}"
_YEAR_LAST = rf"^(\d\d?)[-./](\d\d?)[-./](\d{{4}}){_CLOCK}"
_DAY_AND_NAME = rf"(?i)^(\d\d?)[- .]+{_MONTH}[- ](\d{{4}}){_CLOCK}"
_NAME_AND_DAY = rf"(?i)^{_MONTH} (\d\d?),?[- ](\d{{4}}){_CLOCK}"
# This also finds the dates that are not read, such as those without a century.
_LIKE_A_TIME = (
    rf"(?i)^(\d\d?[-./]\d\d?[-./](\d\d|\d{{4}})|\d{{4}}[-./]\d\d?[-./]\d\d?){_CLOCK}"
    rf"|^(\d\d?[- .]+{_MONTH}|{_MONTH} \d\d?,?)[- ]\d{{2,4}}\b"
)


def time_survey(text: Column) -> Column:
    """Return a struct of the aggregates from which `as_times` tells how a column spells its dates.

    `holds_times` says whether every value that is not missing looks like a time. Each other field
    is null, or an example of a value that is unreadable, unreadable with the day first, unreadable
    with the month first, or a different date in these two readings.
    """
    like_time = text.rlike(_LIKE_A_TIME)
    day_first = F.when(like_time, _time(text, day_first=True))
    month_first = F.when(like_time, _time(text, day_first=False))

    def example(condition: Column) -> Column:
        return F.min(F.when(condition, F.substring(text, 1, 60)))

    return F.struct(
        (F.max(like_time) & F.min(like_time | text.rlike(NUMBER_GAP))).alias("holds_times"),
        example(day_first.isNull() & month_first.isNull()).alias("unreadable"),
        example(day_first.isNull()).alias("not_day_first"),
        example(month_first.isNull()).alias("not_month_first"),
        example(day_first != month_first).alias("ambiguous"),
    )


def as_times(text: Column, survey: Row, name: str, source: Source) -> Column:
    """Parse a text column as timestamps, given the result of its `time_survey`.

    Raise if a value is unreadable, or if it is unclear whether the day or the month comes first.
    """
    if survey.unreadable is not None:
        cause = f"{survey.unreadable!r} is not written as a date with a year of four digits"
    elif survey.not_day_first and survey.not_month_first:
        day_first = survey.not_month_first
        month_first = survey.not_day_first
        cause = f"{day_first!r} begins with the day and {month_first!r} does not"
    elif survey.ambiguous and not (survey.not_day_first or survey.not_month_first):
        cause = f"{survey.ambiguous!r} may begin with the day or with the month"
    else:
        return _time(text, day_first=not survey.not_day_first)
    raise InputError(
        f"Column {name!r} of {source} holds dates, but {cause}. Write them as 2024-12-31 or "
        f"2024-12-31 23:59:00. Name a text that stands for a missing value in "
        f"{source.flag('null')}. If the values are codes, give "
        f"{option_text('category_cols', [name])}."
    )


def _time(text: Column, day_first: bool) -> Column:
    """Parse the text as a timestamp, or give null. `day_first` decides a date like 01/02/2024."""

    def from_month_name(pattern: str, month: int, day: int) -> Column:
        """Respell the date with its year first. `month` and `day` number the pattern's groups."""
        month_name = F.lower(F.regexp_extract(text, pattern, month))
        # Each month takes four characters of the joined names.
        position = F.position(month_name, F.lit(" ".join(_MONTHS)))
        month_number = (position / 4 + 1).cast("int").cast("string")
        year = F.regexp_replace(text, pattern, "$3-")
        return F.concat(year, month_number, F.regexp_replace(text, pattern, f"-${day}$4"))

    order = "$3-$2-$1$4" if day_first else "$3-$1-$2$4"
    iso = (
        F.when(text.rlike(_YEAR_FIRST), F.regexp_replace(text, _YEAR_FIRST, "$1-$2-$3$4"))
        .when(text.rlike(_YEAR_LAST), F.regexp_replace(text, _YEAR_LAST, order))
        .when(text.rlike(_DAY_AND_NAME), from_month_name(_DAY_AND_NAME, month=2, day=1))
        .when(text.rlike(_NAME_AND_DAY), from_month_name(_NAME_AND_DAY, month=1, day=2))
    )
    return F.try_to_timestamp(iso)
