"""Draw pairs into a sheet for a person to review, or estimate precision from its answers."""

from __future__ import annotations

from spark_clustereval.cli.job import Job
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.errors import InputError
from spark_clustereval.log import phase
from spark_clustereval.options import ClusterArguments, SeedArguments
from spark_clustereval.pair_functions import REVIEW_SIZE, estimate_from_review, sample_for_review
from spark_clustereval.runs.destinations import open_destination
from spark_clustereval.runs.review_sheets import (
    sheet_columns,
    stored_with_answers,
    write_review_sheet,
)


def add_options(parser: Parser) -> None:
    flag = parser.add_options("drawing the pairs", ClusterArguments, SeedArguments)
    flag("--baseline-col", "The column of an earlier clustering, to estimate the change from it.")
    flag("--size", "The number of pairs to draw.", int, default=REVIEW_SIZE)
    flag("--show-cols", "The columns that the reviewer sees. The sheet holds no others.", list)
    flag("--sheet", "Write the pairs to this new .xlsx file on the driver.", metavar="FILE")
    flag = parser.add_flags_under("reading the answers")
    flag(
        "--answers",
        "The sheet with its answers, as .xlsx or CSV on the driver. Give the same output as when "
        "it was drawn. The input is not read.",
        metavar="FILE",
    )
    flag("--answers-encoding", "The text encoding of a CSV file of answers.", default="UTF-8")


def check(options: Options, parser: Parser) -> None:
    if options.answers:
        return
    if not (options.sheet and options.id_col):
        parser.error("Give --sheet and --id-col to draw pairs, or --answers to score them")
    if not options.show_cols:
        parser.error("Give --show-cols: the columns that the reviewer may see, and judges by")


def execute(job: Job) -> None:
    (_score if job.options.answers else _draw)(job)


def _draw(job: Job) -> None:
    options = job.options
    df = job.read_input(list(filter(None, (options.cluster_col, options.baseline_col))))
    shown = {"records": df, "id_col": options.id_col, "show_cols": options.show_cols}
    sheet_columns(options.sheet, pairs=options.size, **shown)
    with phase("Drawing the pairs"):
        given = job.arguments(df, ClusterArguments, SeedArguments)
        sample = sample_for_review(
            df, size=options.size, baseline_col=options.baseline_col, **given
        )
    # In this order, because nobody should answer a sheet whose pairs were not stored.
    job.write(sample)
    write_review_sheet(sample, options.sheet, **shown)
    print(
        f"\n{options.sheet} has {sample.count():,} pairs. Answer yes or no in its column match, "
        "and then run this job with --answers in place of --sheet.\n"
    )


def _score(job: Job) -> None:
    options = job.options
    destination = open_destination(job.spark, vars(options), "read")
    reviewed = stored_with_answers(destination, options.answers, options.answers_encoding)
    options.dataset = options.dataset or reviewed.head(1)[0].dataset
    if options.dataset is None:
        raise InputError("Several datasets hold this sample. Say which is meant with --dataset.")
    job.write(estimate_from_review(reviewed))
