"""A job's decisions: a table of judged pairs, or a review sheet that was filled in."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame

from spark_clustereval.cli import flags
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.pair_files import read_answered_pairs
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.item_ids import id_parts
from spark_clustereval.log import phase
from spark_clustereval.options import EndArguments
from spark_clustereval.pairs.column_names import (
    answer_name,
    end_names,
    has_default_ends,
    splink_ends,
)
from spark_clustereval.pairs.judged import answers_in
from spark_clustereval.review.sheet_files import PAIR_CODE, read_rows
from spark_clustereval.runs.stored_reviews import stored_with_answers
from spark_clustereval.sources.source import Source, keep_rows

_SHEET_SUFFIXES = (".xlsx", ".xlsm", ".csv", ".tsv", ".txt")


def add_decision_options(parser: Parser) -> None:
    flag = flags.add_source(
        parser, "decisions", "the judged pairs that the clusters must obey", is_joined=False
    )
    flag(
        "--decisions-pairs",
        "The columns of both ids, if they are not named as in the scored pairs. A filled-in sheet "
        "of the job review needs none, since its pairs are stored in the output.",
        list,
        metavar="LEFT,RIGHT",
    )
    flag(
        "--decisions-match-col",
        "The column that says yes or no of each pair, or Splink's clerical_match_score.",
        default="match",
    )
    parser.add_declared(parser.add_flags_under("further rules"), "one_per", "missing_records")


def check_decisions(options: Options, parser: Parser) -> None:
    if not (options.decisions or options.decisions_table):
        for setting in ("pairs", "where", "version"):
            if getattr(options, f"decisions_{setting}"):
                parser.error(f"--decisions-{setting} needs --decisions or --decisions-table")
        if options.missing_records != "error" and not options.truth_match_col:
            parser.error("--missing-records needs --decisions or --truth-match-col")
    if options.decisions_pairs and len(options.decisions_pairs) != 2 * len(options.id_col):
        parser.error("--decisions-pairs names the columns of both ids")


def decision_arguments(job: Job) -> dict[str, Any]:
    """Return `decisions` and `match_col` for a public function, or nothing without such flags."""
    options = job.options
    source = flags.source_of(options, "decisions")
    if source is None:
        return {}
    with phase("Reading the decisions"):
        if _is_review_sheet(source):
            answered = stored_with_answers(job.stored_runs(), str(source.path), source.encoding)
            pairs = keep_rows(answered, source)
            match_col = "match"
        else:
            pairs = _read_table(job, source)
            match_col = answer_name(pairs, options.decisions_match_col)
    find(pairs, match_col, "--decisions-match-col")
    if options.truth_match_col:
        # One option names the answers of the decisions and those of the judged pairs. They are
        # read before the renaming, because only Splink's name lets them be degrees.
        pairs = pairs.withColumn(options.truth_match_col, answers_in(pairs, match_col))
        match_col = options.truth_match_col
    return {"decisions": pairs, "match_col": match_col}


def _read_table(job: Job, source: Source) -> DataFrame:
    """Return the judged pairs, with their ids in columns that the library will find."""
    options = job.options
    match_col = options.decisions_match_col
    if not options.decisions_pairs:
        return read_answered_pairs(job.reader, source, options, match_col)
    pairs = job.reader.read(source, ids=[*options.decisions_pairs, match_col])
    ends = EndArguments.of(vars(options))
    names = end_names(splink_ends(options.id_col) if has_default_ends(ends) else ends)
    fields = id_parts(pairs, options.decisions_pairs, "--decisions-pairs")
    # If the scored pairs' flags name too few columns, the curve says so.
    ids = (field.column.alias(name) for field, name in zip(fields, names, strict=False))
    return pairs.select(
        *ids, find(pairs, match_col, "--decisions-match-col").column.alias(match_col)
    )


def _is_review_sheet(source: Source) -> bool:
    """Tell whether the source is a file on the driver that names its pairs by a review's codes."""
    path = Path(source.path or "")
    if path.suffix.lower() not in _SHEET_SUFFIXES or not path.is_file():
        return False
    try:
        rows = read_rows(str(path), source.encoding)
    except InputError:
        # It is then read as a table, which has its own errors.
        return False
    return any(PAIR_CODE.fullmatch(row.cells.get("pair", "").lower()) for row in rows)
