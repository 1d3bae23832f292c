"""A job's truth that lists the pairs that match, as a table of labels."""

from __future__ import annotations

import re
from typing import Any, cast

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.api.pairs import clusters_from_pairs
from spark_clustereval.cli.flags import source_of
from spark_clustereval.cli.parser import Options
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import find, quoted
from spark_clustereval.inputs.item_ids import id_parts
from spark_clustereval.log import phase
from spark_clustereval.pairs.column_names import end_names, splink_ends
from spark_clustereval.pairs.match_columns import other_fields, surveyed
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from spark_clustereval.spark.staging import Staging


def truth_of_pairs(df: DataFrame, reader: Reader, options: Options, staging: Staging) -> DataFrame:
    """Return the ids of `df` with their classes, which are null for the rows in no pair."""
    source = source_of(options, "truth")
    ends = options.truth_pairs
    assert source is not None
    pairs = reader.read(source, ids=ends)
    if pairs.isEmpty():
        remedy = f"Check {source.flag('where')}." if source.where else "Check what wrote it."
        raise InputError(f"{source} is empty: it lists 0 pairs. {remedy}")
    _require_only_matches(pairs, ends, source)
    items = df.select(*(field.column.alias(field.name) for field in id_parts(df, options.id_col)))
    id_width = len(options.id_col)
    end_fields = id_parts(pairs, ends, "--truth-pairs")
    pairs = pairs.select(*(field.column.alias(field.name) for field in end_fields))
    classes = clusters_from_pairs(
        items,
        pairs=pairs,
        id_col=options.id_col,
        left_col=ends[:id_width],
        right_col=ends[id_width:],
        score_col=None,
        output_col=options.label_col,
        unpaired="null",
        staging=cast(Any, staging),
    )
    truth = staging.put(classes)
    if options.unlabelled == "error" and not getattr(options, "design", None):
        _require_every_row_listed(truth, options.label_col, source)
    return truth


def _require_every_row_listed(truth: DataFrame, label_col: str, source: Source) -> None:
    rows, listed = truth.agg(F.count("*"), F.count(quoted(label_col))).collect()[0]
    if listed < rows:
        raise InputError(
            f"The pairs of {source} leave out {rows - listed:,} of the {rows:,} rows, which "
            "so have no label. If the list has every true pair, give --unlabelled singletons: "
            "each such row is then a class of its own. If it has only some classes, each of "
            "them whole, give --unlabelled drop to score those rows alone."
        )


def judged_pairs(reader: Reader, options: Options, names: list[str]) -> DataFrame:
    """Return the pairs of --truth with their answers, and with their ids under these names."""
    source = source_of(options, "truth")
    ends = options.truth_pairs
    answers = options.truth_match_col
    assert source is not None
    if len(names) != len(ends):
        # The default names are of one column each, and the id has several.
        names = end_names(splink_ends(options.id_col))
    with phase("Reading the judged pairs"):
        pairs = reader.read(source, ids=[*ends, answers])
    end_fields = id_parts(pairs, ends, "--truth-pairs")
    ids = [field.column.alias(name) for field, name in zip(end_fields, names, strict=True)]
    return pairs.select(*ids, find(pairs, answers, "--truth-match-col").column.alias(answers))


def _require_only_matches(pairs: DataFrame, ends: list[str], source: Source) -> None:
    """Refuse a list of true pairs in which a column seems to say that some do not match."""
    columns = surveyed(pairs, other_fields(pairs, ends))
    doubting = [column for column in columns if column.doubts]
    if source.where:
        filtered = [column for column in columns if _mentions(source.where, column.name)]
        if not filtered or any(column.holds_verdicts for column in filtered):
            return
        # A filter on some other column may have left the rejected pairs in.
        doubting = [column for column in doubting if column.no]
    if doubting:
        column = doubting[0]
        name = f"`{column.name}`"
        raise InputError(
            f"Column {column.name!r} of {source} looks like a verdict on each pair, and only "
            f"{column.yes:,} of its {column.rows:,} values mean yes, but every pair would count as "
            f"a match. Select the matches by that column with {source.flag('where')}, as in "
            f'"{name} = 1" or "{name} = \'yes\'". If all the pairs do match, give it the '
            "condition true. To score the pairs with their answers, give --truth-match-col."
        )


def _mentions(condition: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", condition, re.IGNORECASE) is not None
