"""Reading a job's table of pairs, whose columns may have Splink's names in place of the flags'."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyspark.sql import DataFrame

from spark_clustereval.cli.parser import Options
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.options import EndArguments, PairOptions
from spark_clustereval.pairs import column_names
from spark_clustereval.pairs.column_names import end_names, has_columns, splink_ends
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from spark_clustereval.sources.wanted import Wanted


def read_scored_pairs(
    reader: Reader, source: Source, options: Options, texts: Sequence[str] = ()
) -> DataFrame:
    """Return the scored pairs. `texts` names any further columns that the job needs of them."""
    columns = PairOptions.of(vars(options))
    named = Wanted([*end_names(columns), *texts], names_in(columns.score_col))
    others = Wanted(
        end_names(splink_ends(options.id_col)) if column_names.has_default_ends(columns) else [],
        [column_names.SPLINK_SCORE] if columns.score_col == PairOptions.score_col else [],
    )

    def needed_of(pairs: DataFrame) -> list[str]:
        found = column_names.resolved(pairs, options.id_col, columns)
        return [*end_names(found), *names_in(found.score_col), *texts]

    return _read(reader, source, named, others, needed_of)


def read_answered_pairs(
    reader: Reader, source: Source, options: Options, match_col: str
) -> DataFrame:
    """Return pairs with a person's answers, in any columns that `JudgedPairs` finds."""
    columns = PairOptions.of(vars(options))
    named = Wanted([*end_names(columns), match_col])
    usual_ends = [*end_names(EndArguments()), *end_names(splink_ends(options.id_col))]
    others = Wanted([*usual_ends, column_names.SPLINK_ANSWER])

    def needed_of(pairs: DataFrame) -> list[str]:
        ends = column_names.judged_ends(pairs, options.id_col, columns)
        return [*end_names(ends), column_names.answer_name(pairs, match_col)]

    return _read(reader, source, named, others, needed_of)


def _read(
    reader: Reader,
    source: Source,
    named: Wanted,
    others: Wanted,
    needed_of: Callable[[DataFrame], list[str]],
) -> DataFrame:
    """Read whichever of the `named` columns and the `others` the source has.

    If those are not all that is needed, it is read again with the named columns required. They
    then pick out a header or a sheet, or appear in the error.
    """
    ids = list(dict.fromkeys([*named.ids, *others.ids]))
    numbers = [*named.numbers, *others.numbers]
    fault = None
    if others.names:
        try:
            pairs = reader.read(source, ids=ids, numbers=numbers, optional=[*ids, *numbers])
        except InputError as error:
            fault = error
        else:
            if has_columns(pairs, needed_of(pairs)):
                return pairs
    try:
        return reader.read(source, ids=named.ids, numbers=named.numbers)
    except InputError as error:
        # A bad value under one of Splink's names is the cause, and not the lack of the flag's name.
        raise fault or error from None
