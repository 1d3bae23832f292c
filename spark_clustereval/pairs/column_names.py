"""The names of a table of pairs' columns: those in the options, or else those that Splink gives.

Each function returns the options' names if it finds no others, so that an error shows those.
"""

from __future__ import annotations

from collections.abc import Iterable

from pyspark.sql import DataFrame

from spark_clustereval.inputs.columns import has_column, names_in
from spark_clustereval.options import EndArguments, IdCol, MatchArguments, PairOptions

SPLINK_SCORE = "match_probability"
SPLINK_ANSWER = "clerical_match_score"
SPLINK_SOURCE = "source_dataset"


def resolved(pairs: DataFrame, id_col: IdCol | None, options: PairOptions) -> PairOptions:
    """Return the options with Splink's names, in place of default names that the pairs lack."""
    if options.score_col == PairOptions.score_col:
        score_col = _first_present(pairs, str(options.score_col), SPLINK_SCORE)
        options = options.replace(score_col=score_col)
    if not has_default_ends(options):
        return options
    parts = names_in(id_col)
    if len(parts) <= 1 and any(has_column(pairs, name) for name in end_names(options)):
        return options
    # The tables that this library makes hold an id of several columns as a struct.
    structs = EndArguments(
        left_col=[f"id_l.{part}" for part in parts], right_col=[f"id_r.{part}" for part in parts]
    )
    for ends in (splink_ends(id_col), structs):
        if parts and has_columns(pairs, end_names(ends)):
            return options.replace(left_col=ends.left_col, right_col=ends.right_col)
    return options


def judged_ends(judged: DataFrame, id_col: IdCol | None, scored: EndArguments) -> PairOptions:
    """Return the id columns of judged pairs, which need not be named as in the scored pairs."""
    named = PairOptions(left_col=scored.left_col, right_col=scored.right_col, score_col=None)
    if any(has_columns(judged, [name]) for name in end_names(named)):
        return resolved(judged, id_col, named)
    usual = resolved(judged, id_col, PairOptions(score_col=None))
    return usual if has_columns(judged, end_names(usual)) else named


def answer_name(judged: DataFrame, match_col: str) -> str:
    """Return the name of the column that holds the answers on judged pairs."""
    if match_col != MatchArguments.match_col:
        return match_col
    return _first_present(judged, match_col, SPLINK_ANSWER)


def splink_ends(id_col: IdCol | None) -> EndArguments:
    """Return the columns in which Splink puts these id columns of a pair's two records."""
    parts = [str(part).strip("`") for part in names_in(id_col)]
    return EndArguments(
        left_col=[f"{part}_l" for part in parts], right_col=[f"{part}_r" for part in parts]
    )


def end_names(ends: EndArguments) -> list[str]:
    """Return the columns of the left id, and then those of the right one."""
    return [*names_in(ends.left_col), *names_in(ends.right_col)]


def has_default_ends(ends: EndArguments) -> bool:
    return end_names(ends) == end_names(EndArguments())


def has_columns(pairs: DataFrame, names: Iterable[str]) -> bool:
    return all(isinstance(name, str) and has_column(pairs, name) for name in names)


def _first_present(pairs: DataFrame, default: str, splink: str) -> str:
    if not has_column(pairs, default) and has_column(pairs, splink):
        return splink
    return default
