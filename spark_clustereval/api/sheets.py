"""The one-call functions that write a sheet for a person to fill in, and read the answers back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.api.reviews import LABELLING_SIZE
from spark_clustereval.api.runs import opened_output, write_run
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.item_ids import id_parts
from spark_clustereval.options import (
    ClusterArguments,
    IdCol,
    LabellingRecord,
    Place,
    PlaceArguments,
    SeedArguments,
    ShownArguments,
)
from spark_clustereval.review.labelling_sheets import labelling_sample, write_sample
from spark_clustereval.review.review_sheets import code_column, with_answers, write_pairs_sheet
from spark_clustereval.review.sheet_files import read_answers
from spark_clustereval.runs.stored_reviews import stored_labels, stored_with_answers
from spark_clustereval.signatures import REQUIRED, public, public_with


@public(
    sample="The result of `sample_for_review`.",
    path="A new .xlsx file on the driver.",
    records="The DataFrame that the sample was drawn from.",
    id_col="The id columns that the sample was drawn with.",
    show_cols="The columns that the reviewer sees. The sheet holds no others, but for the ids.",
)
def write_review_sheet(
    sample: DataFrame, path: Place, *, records: DataFrame, id_col: IdCol, show_cols: Sequence[str]
) -> None:
    """Write a spreadsheet with a row for each pair, and its two records side by side.

    The reviewer fills in the column `match`. To read the answers you need the sample, so keep it:
    in a table of your own, or with `write_run`. It needs the extra `review`.

    >>> ce.write_review_sheet(sample, "review.xlsx", records=df, id_col="id", show_cols=["name"])
    """
    write_pairs_sheet(sample, path, records, id_col, show_cols)


class _ReadReview(PlaceArguments):
    sample: DataFrame | None = None
    encoding: str = "UTF-8"


@public_with(
    _ReadReview,
    path="The sheet with its answers, as .xlsx or CSV on the driver.",
    sample="The result of `sample_for_review` that the sheet was written from.",
    encoding="The text encoding of a CSV file.",
    output="In place of sample, the folder in which `write_run` or the review job stored it.",
    schema="In place of sample, the schema in which it was stored.",
)
def read_review_sheet(spark: SparkSession, path: Place, options: _ReadReview) -> DataFrame:
    """Return the sample with the sheet's answers in a column `match`, for `estimate_from_review`.

    The sheet may have been sorted, have further columns, or have been saved as CSV.

    >>> reviewed = ce.read_review_sheet(spark, "review.xlsx", sample=sample)
    >>> ce.estimate_from_review(reviewed).interval("bcubed_precision")
    """
    sample = options.sample
    encoding = options.encoding
    if (sample is not None) == bool(options.output or options.schema):
        raise InputError("Give either sample, or the output or schema in which it was stored.")
    if sample is not None:
        code_column(sample)
        return with_answers(sample, read_answers(str(path), encoding))
    with opened_output(spark, options, "read") as destination:
        return stored_with_answers(destination, str(path), encoding)


class _WriteLabelling(ClusterArguments, SeedArguments, ShownArguments, PlaceArguments):
    dataset: str
    size: int = LABELLING_SIZE


@public_with(
    _WriteLabelling,
    {"id_col": REQUIRED, "show_cols": REQUIRED},
    path="A new .xlsx file on the driver.",
    dataset="The name under which the draws and the population are stored, as a run of `review`.",
    size="The number of draws.",
    show_cols="The columns that the person sees. The sheet holds no others, but for the ids.",
)
def write_labelling_sheet(df: DataFrame, path: Place, options: _WriteLabelling) -> None:
    """Draw random records into a spreadsheet, for a person to find each one's whole entity.

    Below each drawn record are the others of its cluster, to answer yes or no, and empty rows for
    the ids of further ones. The ids of all rows are stored, so that `read_labelling_sheet` can
    leave later records out. It needs the extra `review`.

    >>> ce.write_labelling_sheet(
    ...     df, "label.xlsx", id_col="id", show_cols=["name"], output="results", dataset="people"
    ... )
    """
    sample = labelling_sample(df, path, LabellingRecord.of(options).replace(size=options.size))
    # In this order, because nobody should fill in a sheet whose draws were not stored.
    write_run(
        df.sparkSession,
        sample,
        dataset=options.dataset,
        output=options.output,
        schema=options.schema,
    )
    write_sample(sample, path)


class _ReadLabelling(PlaceArguments):
    id_col: IdCol
    encoding: str = "UTF-8"


@public_with(
    _ReadLabelling,
    df="The records as they are now, which may have changed since the sheet was written.",
    path="The sheet with its answers, as .xlsx or CSV on the driver.",
    id_col="The id columns that the sheet was written with.",
    encoding="The text encoding of a CSV file.",
    output="The folder in which `write_labelling_sheet` or the review job stored the draws.",
    schema="In place of output, the schema in which they were stored.",
)
def read_labelling_sheet(df: DataFrame, path: Place, options: _ReadLabelling) -> dict[str, Any]:
    """Return the sheet's labels as options for `estimate_from_sample`, `compare` or a curve.

    They are `truth`, `label_col`, `design`, `draws_col`, `population` and `id_col`.

    >>> labels = ce.read_labelling_sheet(df, "label.xlsx", id_col="id", output="results")
    >>> ce.estimate_from_sample(df, **labels).interval("bcubed_recall")
    """
    id_parts(df, options.id_col)
    with opened_output(df.sparkSession, options, "read") as destination:
        labels, _ = stored_labels(destination, df, options.id_col, str(path), options.encoding)
        return labels
