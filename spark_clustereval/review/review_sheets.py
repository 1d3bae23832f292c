"""Putting a sample's pairs before a reviewer, and joining the answers back to the sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_clustereval.api.runs import normalised_options
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import find, names_in
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.options import IdCol, Place, PlaceArguments
from spark_clustereval.review import sheet_files as workbooks
from spark_clustereval.review.sampling import MAX_DRAWS
from spark_clustereval.review.sheet_cells import require_openpyxl
from spark_clustereval.runs.store.destinations import Destination, open_destination
from spark_clustereval.runs.store.tables import columns_of
from spark_clustereval.signatures import public_with

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A sheet is made on the driver, and read by a person.
MAX_SHEET_CELLS = 2_000_000
_OF_THE_SAMPLE = "of sample_for_review; draw the sample again"


@public_with(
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
    code = find(sample, "code", _OF_THE_SAMPLE).column
    size = sample.select(code).count()
    shown = sheet_columns(path, records, id_col, show_cols, size)
    most = workbooks.MAX_CELL_CHARACTERS + 1
    texts = [
        F.substring(find(records, n, "show_cols").column.cast("string"), 1, most) for n in shown
    ]
    found = sample.select(
        *(find(sample, n, _OF_THE_SAMPLE).column for n in ("code", "id_l", "id_r"))
    )
    for key, side in (("id_l", "left"), ("id_r", "right")):
        values = records.select(
            item_id(records, id_col).column.alias(key), F.array(*texts).alias(side)
        )
        found = values.join(F.broadcast(found), key)
    rows = sorted(found.select("code", "left", "right").take(size + 1), key=lambda row: row.code)
    if len({row.code for row in rows}) != size or len(rows) != size:
        raise InputError(
            "records must have one row for each id of the sample. Give the DataFrame and the "
            f"{option_text('id_col')} that the sample was drawn with."
        )
    cells = ([code, *(v for both in zip(a, b, strict=True) for v in both)] for code, a, b in rows)
    workbooks.write_pairs(str(path), shown, cells)


def sheet_columns(
    path: Place, records: DataFrame, id_col: IdCol, show_cols: Sequence[str], pairs: int
) -> list[str]:
    """Return the columns that a sheet will show, or raise if it could not be written."""
    if not show_cols:
        raise InputError(
            f"Give {option_text('show_cols')}: the columns that the reviewer may see, and judges "
            "by."
        )
    require_openpyxl()
    workbooks.check_sheet_path(str(path))
    shown = list({n.lower(): n for n in (*names_in(id_col), *names_in(show_cols))}.values())
    for name in shown:
        find(records, name, "show_cols")
    if 2 * len(shown) * pairs > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet takes {MAX_SHEET_CELLS:,} cells. Lower {option_text('size')}, or give fewer "
            f"{option_text('show_cols')}."
        )
    return shown


@public_with(
    path="The sheet with its answers, as .xlsx or CSV on the driver.",
    sample="The result of `sample_for_review` that the sheet was written from.",
    encoding="The text encoding of a CSV file.",
    output="In place of sample, the folder in which `write_run` or the review job stored it.",
    schema="In place of sample, the schema in which it was stored.",
)
def read_review_sheet(
    spark: SparkSession,
    path: Place,
    *,
    sample: DataFrame | None = None,
    encoding: str = "UTF-8",
    **options: Unpack[PlaceArguments],
) -> DataFrame:
    """Return the sample with the sheet's answers in a column `match`, for `estimate_from_review`.

    The sheet may have been sorted, have further columns, or have been saved as CSV.

    >>> reviewed = ce.read_review_sheet(spark, "review.xlsx", sample=sample)
    >>> ce.estimate_from_review(reviewed).interval("bcubed_precision")
    """
    if (sample is not None) == any(options.values()):
        raise InputError("Give either sample, or the output or schema in which it was stored.")
    if sample is not None:
        find(sample, "code", _OF_THE_SAMPLE)
        return with_answers(sample, workbooks.read_answers(str(path), encoding))
    with normalised_options(options) as own:
        return stored_with_answers(open_destination(spark, own, "read"), str(path), encoding)


def stored_with_answers(destination: Destination, path: str, encoding: str) -> DataFrame:
    """Find a sheet's sample among the stored runs. It also has the `dataset` of its run."""
    answers = workbooks.read_answers(path, encoding)
    spark = destination.spark
    name = next(iter(answers)).partition("-")[0]
    columns = {n: kind for n, kind in columns_of("review_pairs").items() if n != "is_match"}
    rows = []
    if destination.exists("review_pairs"):
        stored = destination.read("review_pairs").where(F.col("pair").startswith(f"{name}-"))
        runs = runs_behind(stored, destination).select("run_id", "dataset", "created_at")
        # If two datasets hold the same sample, the sheet does not say which it is of.
        dataset = F.when(F.min("dataset") == F.max("dataset"), F.min("dataset"))
        latest = F.max_by(F.struct(*columns), "created_at").alias("latest")
        found = stored.join(runs, "run_id").groupBy("pair").agg(latest, dataset.alias("dataset"))
        rows = found.select("latest.*", "dataset").take(MAX_DRAWS)
    if not rows:
        raise InputError(
            f"{destination.title} does not hold the pairs of {path}. Give the output of the run "
            "that drew them. If that run was replaced, draw it again with the same input and seed."
        )
    schema = ", ".join(f"{n} {kind}" for n, kind in (columns | {"dataset": "string"}).items())
    sample = driver_table(spark, rows, schema).withColumnRenamed("pair", "code")
    place = F.substring_index("code", "-", -1).cast("long")
    return with_answers(sample.withColumn("pair", place), answers)


def runs_behind(rows: DataFrame, destination: Destination) -> DataFrame:
    """Return the rows of `runs` of the finished runs that these stored rows are of."""
    keys = rows.select("run_key").distinct().collect()
    return destination.rows_of("runs", [key for (key,) in keys])


def with_answers(sample: DataFrame, answers: dict[str, workbooks.Answer]) -> DataFrame:
    column = find(sample, "code", _OF_THE_SAMPLE).column
    codes = {row[0] for row in sample.select(column).take(MAX_DRAWS)}
    for code in sorted(answers.keys() - codes):
        raise InputError(
            f"{answers[code].row} has the code {code}, which that sample did not have."
        )
    rows = [(code, answer.match) for code, answer in answers.items()]
    given = driver_table(sample.sparkSession, rows, "code string, match boolean")
    return sample.drop("match").join(F.broadcast(given), "code", "left")
