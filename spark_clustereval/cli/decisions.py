"""A job's decisions: a table of judged pairs, or a review sheet that was filled in."""

from __future__ import annotations

from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.cli import flags
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.item_ids import id_parts, item_id
from spark_clustereval.log import phase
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


def check_decisions(options: Options, parser: Parser) -> None:
    if not (options.decisions or options.decisions_table):
        for setting in ("pairs", "where", "version"):
            if getattr(options, f"decisions_{setting}"):
                parser.error(f"--decisions-{setting} needs --decisions or --decisions-table")
    if options.decisions_pairs and len(options.decisions_pairs) != 2 * len(options.id_col):
        parser.error("--decisions-pairs names the columns of both ids")


def read_decisions(job: Job, df: DataFrame, ends: list[str], match_col: str) -> DataFrame | None:
    """Return the decisions with their ids under the names `ends`, if the flags name any.

    Their answers are in `match_col`. `df` holds the records.
    """
    options = job.options
    source = flags.source_of(options, "decisions")
    if source is None:
        return None
    with phase("Reading the decisions"):
        if _is_review_sheet(source):
            pairs = stored_with_answers(job.stored_runs(), str(source.path), source.encoding)
            pairs = keep_rows(pairs, source)
            ids = [*_id_of(pairs.id_l, df, options), *_id_of(pairs.id_r, df, options)]
            answer = F.col("match")
        else:
            names = options.decisions_pairs or ends
            pairs = job.reader.read(source, ids=[*names, options.decisions_match_col])
            ids = [field.column for field in id_parts(pairs, names, "--decisions-pairs")]
            answer = find(pairs, options.decisions_match_col, "--decisions-match-col").column
    named = (column.alias(name) for column, name in zip(ids, ends, strict=True))
    return pairs.select(*named, answer.alias(match_col))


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


def _id_of(stored: Column, df: DataFrame, options: Options) -> list[Column]:
    """Return the parts of the record's id that a stored table spells as this text."""
    kind = item_id(df, options.id_col).type
    if isinstance(kind, T.StructType):
        whole = F.from_json(stored, kind)
        return [whole[name] for name in kind.names] if len(options.id_col) > 1 else [whole]
    if isinstance(kind, T.BinaryType):
        return [F.unhex(stored)]
    # Texts are matched with numbers as they are, which also names any that is no number.
    return [stored if isinstance(kind, T.StringType | T.IntegralType) else stored.cast(kind)]
