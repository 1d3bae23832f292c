"""The one-call functions for choosing what a person should review, and scoring the answers."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.api.helps import ID_HELP
from spark_clustereval.options import (
    ClusterArguments,
    IdCol,
    LabelOptions,
    SeedArguments,
)
from spark_clustereval.results.scores import Scores
from spark_clustereval.review.estimates import scores_of_review
from spark_clustereval.review.sampling import pairs_to_review, rows_to_label
from spark_clustereval.signatures import REQUIRED, public, public_with

REVIEW_SIZE = 400
LABELLING_SIZE = 200
_SIZE_HELP = (
    "The number of draws. What is drawn twice is returned once, so there may be fewer rows."
)


class _Labelling(SeedArguments):
    id_col: IdCol
    size: int = LABELLING_SIZE


@public_with(_Labelling, id_col=ID_HELP, size=_SIZE_HELP)
def sample_for_labelling(df: DataFrame, options: _Labelling) -> DataFrame:
    """Return random rows, for each of which a person then finds every other row of its class.

    It adds `draws`, how often the row was drawn. Give each class the sum of its rows' draws, and
    score it with `design="by_size"` and `draws_col`.

    >>> ce.sample_for_labelling(df, id_col="id", size=200).show(5)
    """
    return rows_to_label(df, options.id_col, options.size, options.seed)


class _Review(ClusterArguments, SeedArguments):
    size: int = REVIEW_SIZE
    baseline_col: str | None = None


@public_with(
    _Review,
    {"id_col": REQUIRED},
    id_col=ID_HELP,
    size=_SIZE_HELP,
    baseline_col=(
        "The column of an earlier clustering. With it, the sample is for the change in precision."
    ),
)
def sample_for_review(df: DataFrame, options: _Review) -> DataFrame:
    """Return pairs `id_l` and `id_r`, for a person to say whether each is one and the same thing.

    Add the answers as a column, keep the other columns as they are, and pass the rows to
    `estimate_from_review`. Those columns say how the pairs were drawn, so the reviewer need not see
    them. A reviewer who may stop early should answer in the order of the column `pair`.
    `write_review_sheet` puts the pairs into a spreadsheet.

    >>> ce.sample_for_review(df, id_col="id").select("id_l", "id_r").show(5)
    """
    rows = LabelOptions.of(options)
    return pairs_to_review(df, rows, options.baseline_col, options.size, options.seed)


@public(
    reviewed="The rows of `sample_for_review`, with a column of answers.",
    match_col=(
        "The column of answers: yes or no, y or n, true or false, or 1 or 0, in any case. An "
        "empty answer widens the interval: a little after the last answer in the order of `pair`, "
        "and before it by enough to hold either answer."
    ),
)
def estimate_from_review(reviewed: DataFrame, *, match_col: str = "match") -> Scores:
    """Estimate the whole table's `bcubed_precision` from reviewed pairs, with a 95% interval.

    A sample that was drawn with a baseline gives `bcubed_precision_change` instead. Pairs inside
    clusters say nothing about recall.

    >>> ce.estimate_from_review(reviewed).interval("bcubed_precision")
    """
    return scores_of_review(reviewed, match_col)
