"""Finding the sample that a filled-in sheet was written from, among the stored runs."""

from __future__ import annotations

from typing import Any

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.options import IdCol
from spark_clustereval.review.labelling import Draw
from spark_clustereval.review.labelling_sheets import labels_of_sheet, read_labelling_rows
from spark_clustereval.review.review_sheets import with_answers
from spark_clustereval.review.sampling import MAX_DRAWS
from spark_clustereval.review.sheet_files import read_answers, sample_name
from spark_clustereval.runs.history.finished_metrics import counting_rows
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.keys import PREFIX_LENGTH
from spark_clustereval.runs.store.tables import columns_of


def stored_with_answers(destination: Destination, path: str, encoding: str) -> DataFrame:
    """Return the stored pairs of a review sheet, with the sheet's answers in the column `match`.

    The column `dataset` names the dataset of the run that stored the pairs. It is null if several
    datasets hold the same sample, because the sheet does not say which of them is meant.
    """
    answers = read_answers(path, encoding)
    any_code = next(iter(answers))
    columns = {
        name: kind for name, kind in columns_of("review_pairs").items() if name != "is_match"
    }
    rows: list[Row] = []
    if destination.exists("review_pairs"):
        stored = _rows_of_sample(destination, "review_pairs", "pair", any_code)
        dataset = F.when(F.min("dataset") == F.max("dataset"), F.min("dataset"))
        latest = F.max_by(F.struct(*columns), "created_at").alias("latest")
        by_pair = stored.groupBy("pair").agg(latest, dataset.alias("dataset"))
        rows = by_pair.select("latest.*", "dataset").take(MAX_DRAWS)
    if not rows:
        raise InputError(
            f"{destination.title} does not hold the pairs of {path}. Give the output of the run "
            "that drew them. If that run was replaced, draw it again with the same input and seed."
        )
    fields = ", ".join(f"{name} {kind}" for name, kind in columns.items())
    sample = driver_table(destination.spark, rows, f"{fields}, dataset string")
    # The stored column `pair` holds the code, which ends in the pair's place in the sample.
    sample = sample.withColumnRenamed("pair", "code")
    place = F.substring_index("code", "-", -1).cast("long")
    return with_answers(sample.withColumn("pair", place), answers)


def stored_labels(
    destination: Destination, df: DataFrame, id_col: IdCol, path: str, encoding: str
) -> tuple[dict[str, Any], str]:
    """Return the options that `read_labelling_sheet` gives, and the dataset of the sheet's run."""
    sheet_rows = read_labelling_rows(path, encoding)
    any_code = sheet_rows[0].cells["draw"].lower()
    stored: list[Row] = []
    if destination.exists("labelling_draws"):
        of_sample = _rows_of_sample(destination, "labelling_draws", "code", any_code)
        began = F.expr("unix_micros(created_at) AS began")
        stored = of_sample.select("code", "record", "draws", "run_key", "dataset", began).collect()
    if not stored:
        raise InputError(
            f"{destination.title} does not hold the draws of {path}. Give the output of the run "
            "that drew them."
        )
    # Several runs may have the same draws, from a table that grew in between. The person has
    # surely seen only the population of the first.
    first = min(stored, key=lambda row: row.began)
    draws = {
        row.code: Draw(row.code, row.record, row.draws)
        for row in stored
        if row.run_key == first.run_key
    }
    population = destination.rows_of("labelling_population", [first.run_key]).select("record")
    return labels_of_sheet(sheet_rows, draws, population, df, id_col, path), first.dataset


def _rows_of_sample(destination: Destination, table: str, code_col: str, code: str) -> DataFrame:
    """Return a table's rows of the sample that has this code, from finished runs only.

    Each row also gets the `dataset` and `created_at` of its run. The join is on `run_key`, because
    several attempts of a run share its `run_id`.
    """
    rows = destination.read(table).where(F.col(code_col).startswith(f"{sample_name(code)}-"))
    run_keys = [row.run_key for row in rows.select("run_key").distinct().collect()]
    # A job that died just after its commit has left the attempt that it replaced.
    prefixes = {key[:PREFIX_LENGTH] for key in run_keys}
    of_same_ids = [key for key in destination.keys_in("runs") if key[:PREFIX_LENGTH] in prefixes]
    runs = counting_rows(destination.rows_of("runs", of_same_ids))
    return rows.join(runs.select("run_key", "dataset", "created_at"), "run_key")
