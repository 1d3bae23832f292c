"""Draw pairs into a sheet for a person to review, or estimate precision from its answers."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from spark_clustereval.app import flags, review_sheet
from spark_clustereval.app.log import log, phase
from spark_clustereval.app.parser import Options, Parser
from spark_clustereval.app.run import Run, storable
from spark_clustereval.app.tables import SCHEMAS, columns_of
from spark_clustereval.errors import InputError, require_count
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.options import OPTIONS, LabelOptions
from spark_clustereval.pairs.review_estimate import scores_of_answers
from spark_clustereval.pairs.review_sample import MAX_DRAWS, pairs_to_review
from spark_clustereval.reporting.sections import of_review
from spark_clustereval.scores import Score, Scores

_OF_ROWS = ("id_col", "noise_label", "unclustered")
# A sheet is made on the driver, and read by a person.
MAX_SHEET_CELLS = 2_000_000


def add_options(parser: Parser) -> None:
    left_out = [name for name in LabelOptions.declared() if name not in ("cluster_col", *_OF_ROWS)]
    flag = parser.add_options("drawing the pairs", LabelOptions, left_out)
    flag("--baseline-col", "The column of an earlier clustering, to estimate the change from it.")
    flag("--size", "The number of pairs to draw.", int, default=400)
    flag("--seed", OPTIONS["seed"].help, int, default=0)
    flag("--show-cols", "The columns that the reviewer sees. The sheet holds no others.", list)
    flag("--sheet", "Write the pairs to this new .xlsx file on the driver.", metavar="FILE")
    flag = parser.add_flags_under("reading the answers")
    flag(
        "--answers",
        "The sheet with its answers, as .xlsx or CSV on the driver. Give the same output as when "
        "it was drawn. The input is not read.",
        metavar="FILE",
    )
    flag(
        "--answers-encoding",
        "The text encoding of a CSV file of answers.",
        default="UTF-8",
        metavar="NAME",
    )


def check(options: Options, parser: Parser) -> None:
    if options.answers:
        return
    if not (options.sheet and options.id_col):
        parser.error("Give --sheet and --id-col to draw pairs, or --answers to score them")
    if not options.show_cols:
        parser.error("Give --show-cols: the columns that the reviewer may see, and judges by")
    require_count("--size", options.size, 1, MAX_DRAWS)
    review_sheet.require_openpyxl()
    review_sheet.check_sheet_path(options.sheet)


def execute(run: Run) -> None:
    run.planned_tables.append("review_pairs")
    (_score if run.options.answers else _draw)(run)


def _draw(run: Run) -> None:
    options, source = run.options, flags.source_of(run.options, "input")
    assert source is not None
    clusterings = list(filter(None, (options.cluster_col, options.baseline_col)))
    with phase("Reading the input"):
        df = run.reader.read(source, ids=[*clusterings, *options.id_col, *options.show_cols])
    shown = list({name.lower(): name for name in (*options.id_col, *options.show_cols)}.values())
    for name in shown:
        find(df, name, "--show-cols")
    if 2 * len(shown) * options.size > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet takes {MAX_SHEET_CELLS:,} cells. Lower --size, or give fewer --show-cols."
        )
    run.check_output()
    with phase("Drawing the pairs"):
        rows = flags.label_options(options, options.cluster_col)
        pairs = pairs_to_review(df, rows, options.baseline_col, options.size, options.seed)
        found = _with_records(pairs, df, options.id_col, shown).collect()
    found.sort(key=lambda row: row.place)
    # The same sample gets the same codes, and any other sample others.
    sample = hashlib.sha256(repr([run.dataset, clusterings, *(row.pair for row in found)]).encode())
    codes = [
        f"p{sample.hexdigest()[:10]}-{n:0{len(str(len(found)))}}" for n in range(1, len(found) + 1)
    ]
    scope = {"clustering": options.cluster_col, "baseline": options.baseline_col}
    stored = [
        row.pair.asDict() | scope | {"pair": code} for row, code in zip(found, codes, strict=True)
    ]
    _add_pairs(run, stored)
    counts = {"n_reviewed": Score(0), "n_unanswered": Score(len(found))}
    run.add_scores(Scores(counts), options.cluster_col, options.baseline_col, show=False)
    if run.gates:
        log.info("The gates wait for the answers.")
        run.gates = []

    def hand_out() -> None:
        sides = (
            [value for both in zip(row.left, row.right, strict=True) for value in both]
            for row in found
        )
        review_sheet.write_sheet(
            options.sheet, shown, ([c, *v] for c, v in zip(codes, sides, strict=True))
        )
        print(
            f"\n{options.sheet} has {len(found):,} pairs. Answer yes or no in its column match, "
            "and then run this job with --answers in place of --sheet.\n"
        )

    # Nobody should answer a sheet whose pairs were not stored.
    run.once_stored.append(hand_out)


def _with_records(
    pairs: DataFrame, df: DataFrame, id_col: Sequence[str], shown: Sequence[str]
) -> DataFrame:
    """Return each pair's `place`, the `pair` as it is stored, and the texts of its two records."""
    stored = F.struct(
        *(storable(f).cast(columns_of("review_pairs")[f.name]).alias(f.name) for f in pairs.schema)
    )
    found = pairs.select(
        "id_l", "id_r", stored.alias("pair"), F.monotonically_increasing_id().alias("place")
    )
    most = review_sheet.MAX_CELL_CHARACTERS + 1
    texts = F.array(
        *(F.substring(find(df, n, "column").column.cast("string"), 1, most) for n in shown)
    )
    for key, side in (("id_l", "left"), ("id_r", "right")):
        records = df.select(item_id(df, id_col).column.alias(key), texts.alias(side))
        found = records.join(F.broadcast(found), key)
    return found


def _add_pairs(run: Run, pairs: Sequence[dict[str, object]]) -> None:
    rows = [tuple(map(pair.get, columns_of("review_pairs"))) for pair in pairs]
    run.add_table("review_pairs", run.spark.createDataFrame(rows, SCHEMAS["review_pairs"]))


def _score(run: Run) -> None:
    options = run.options
    answers = review_sheet.read_answers(options.answers, options.answers_encoding)
    samples = {code.partition("-")[0] for code in answers}
    if len(samples) != 1:
        problem = "pairs of several sheets. Score one at a time" if samples else "no pairs"
        raise InputError(f"--answers {options.answers} holds {problem}.")
    run.check_output()
    pairs = _stored_pairs(run, samples.pop())
    for code in answers.keys() - {pair.pair for pair in pairs}:
        raise InputError(f"{answers[code].row} has the code {code}, which that sheet did not have.")
    matches = [answers[pair.pair].match if pair.pair in answers else None for pair in pairs]
    scores, first = scores_of_answers(pairs, matches), pairs[0]
    run.dataset = options.dataset or first.dataset
    run.add_scores(scores, first.clustering, first.baseline)
    _add_pairs(run, [p.asDict() | {"is_match": m} for p, m in zip(pairs, matches, strict=True)])
    if run.wants_report:
        run.sections.append(of_review(scores, pairs, matches))


def _stored_pairs(run: Run, sample: str) -> list[Row]:
    destination, pairs = run.store.destination, []
    if destination.exists("review_pairs"):
        runs = destination.read("runs").select("run_id", "dataset")
        stored = destination.read("review_pairs").where(F.col("pair").startswith(f"{sample}-"))
        pairs = stored.join(runs, "run_id").dropDuplicates(["pair"]).orderBy("pair").collect()
    if not pairs:
        raise InputError(
            f"{run.store.flag} does not hold the pairs of {run.options.answers}. Give the output "
            "of the job that drew them. If that run was replaced, draw it again with the same "
            "input "
            "and seed."
        )
    return pairs
