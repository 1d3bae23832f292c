"""Draw pairs or whole entities into a sheet for a person, or estimate scores from its answers."""

from __future__ import annotations

from spark_clustereval.api.reviews import (
    LABELLING_SIZE,
    REVIEW_SIZE,
    estimate_from_review,
    sample_for_review,
)
from spark_clustereval.api.sheets import write_review_sheet
from spark_clustereval.cli.job import Job
from spark_clustereval.cli.parser import Options, Parser
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.log import phase
from spark_clustereval.options import (
    ClusterArguments,
    LabellingRecord,
    SeedArguments,
)
from spark_clustereval.review.labelling_sheets import labelling_sample, write_sample
from spark_clustereval.review.review_sheets import sheet_columns
from spark_clustereval.review.sheet_files import is_for_labelling, read_rows
from spark_clustereval.runs.stored_reviews import stored_labels, stored_with_answers


def add_options(parser: Parser) -> None:
    flag = parser.add_options("drawing the pairs", ClusterArguments, SeedArguments)
    flag("--baseline-col", "The column of an earlier clustering, to estimate the change from it.")
    flag(
        "--entities",
        "Draw records, whose whole entities a person labels, in place of pairs. That gives recall "
        "too.",
        bool,
        default=False,
    )
    flag(
        "--size",
        f"The number of draws: by default {REVIEW_SIZE} pairs or {LABELLING_SIZE} entities.",
        int,
    )
    flag("--show-cols", "The columns that the reviewer sees. The sheet holds no others.", list)
    flag("--sheet", "Write the pairs to this new .xlsx file on the driver.", metavar="FILE")
    flag = parser.add_flags_under("reading the answers")
    flag(
        "--answers",
        "The sheet with its answers, as .xlsx or CSV on the driver. Give the same output as when "
        "it was drawn. For pairs, the input is not read. For entities, it is what is scored.",
        metavar="FILE",
    )
    flag("--answers-encoding", "The text encoding of a CSV file of answers.", default="UTF-8")


def check(options: Options, parser: Parser) -> None:
    if options.size is None:
        options.size = LABELLING_SIZE if options.entities else REVIEW_SIZE
    if options.entities and options.baseline_col:
        parser.error("--baseline-col is for pairs, and does not go with --entities")
    if options.answers:
        return
    if not (options.sheet and options.id_col):
        parser.error("Give --sheet and --id-col to draw pairs, or --answers to score them")
    if not options.show_cols:
        parser.error("Give --show-cols: the columns that the reviewer may see, and judges by")


def execute(job: Job) -> None:
    options = job.options
    if options.answers:
        sheet = read_rows(options.answers, options.answers_encoding)
        if is_for_labelling(sheet):
            _score_entities(job)
        else:
            _score_pairs(job)
    elif options.entities:
        _draw_entities(job)
    else:
        _draw_pairs(job)


def _draw_entities(job: Job) -> None:
    options = job.options
    df = job.read_input([options.cluster_col])
    with phase("Drawing the records"):
        sample = labelling_sample(df, options.sheet, LabellingRecord.of(vars(options)))
    job.write(sample)
    write_sample(sample, options.sheet)
    print(
        f"\nIn {options.sheet}, answer yes or no for the records below each drawn one, add the ids "
        "of any others of that entity, and then write yes beside the drawn record. Then run this "
        "job with --answers in place of --sheet.\n"
    )


def _score_entities(job: Job) -> None:
    options = job.options
    if not ((options.input or options.input_table) and options.id_col):
        raise InputError(
            "To score a sheet of entities, give --input or --input-table, and --id-col."
        )
    df = job.read_rows("input", [options.cluster_col])
    destination = job.stored_runs()
    labels, dataset = stored_labels(
        destination, df, options.id_col, options.answers, options.answers_encoding
    )
    # The config that drew the sheet may serve here too, but an estimate has no rows to show.
    options.dataset = options.dataset or dataset
    options.design = "by_size"
    options.show_cols = None
    job.write(Evaluation(df, **job.arguments(df, ClusterArguments) | labels))


def _draw_pairs(job: Job) -> None:
    options = job.options
    df = job.read_input([name for name in (options.cluster_col, options.baseline_col) if name])
    shown = {"records": df, "id_col": options.id_col, "show_cols": options.show_cols}
    # A sheet that could not be written is refused before anything is drawn.
    sheet_columns(options.sheet, pairs=options.size, **shown)
    with phase("Drawing the pairs"):
        arguments = job.arguments(df, ClusterArguments, SeedArguments)
        sample = sample_for_review(
            df, size=options.size, baseline_col=options.baseline_col, **arguments
        )
    # In this order, because nobody should answer a sheet whose pairs were not stored.
    job.write(sample)
    write_review_sheet(sample, options.sheet, **shown)
    print(
        f"\n{options.sheet} has {sample.count():,} pairs. Answer yes or no in its column match, "
        "and then run this job with --answers in place of --sheet.\n"
    )


def _score_pairs(job: Job) -> None:
    options = job.options
    destination = job.stored_runs()
    reviewed = stored_with_answers(destination, options.answers, options.answers_encoding)
    options.dataset = options.dataset or reviewed.head(1)[0].dataset
    if options.dataset is None:
        raise InputError("Several datasets hold this sample. Say which is meant with --dataset.")
    job.write(estimate_from_review(reviewed))
