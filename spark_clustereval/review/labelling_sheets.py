"""The sheet in which a person labels whole entities, and the truth that comes back in it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.api.reviews import LABELLING_SIZE
from spark_clustereval.api.runs import normalised_options, write_run
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import free_name, name_beside, names_in
from spark_clustereval.inputs.item_ids import BETWEEN_PARTS, id_parts, record_text
from spark_clustereval.inputs.keys import from_text
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.log import log
from spark_clustereval.options import (
    ClusterArguments,
    IdCol,
    LabelOptions,
    Place,
    PlaceArguments,
    SeedArguments,
    ShownArguments,
    recordable,
)
from spark_clustereval.pairs.match_columns import parse_answer
from spark_clustereval.review import sheet_files as workbooks
from spark_clustereval.review.labelling import Draw, LabellingSample, draw_entities, entities_of
from spark_clustereval.review.review_sheets import runs_behind, sheet_columns
from spark_clustereval.runs.store.destinations import Destination, open_destination
from spark_clustereval.signatures import REQUIRED, public_with

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OWN_HEADINGS = ("draw", "match", "role")
_BLANK_ROWS = 3
_DRAWN = "drawn"
_CANDIDATE = "same?"
_ADDED = "add a record"


class _SheetArguments(ClusterArguments, SeedArguments, ShownArguments, PlaceArguments): ...


@public_with(
    {"id_col": REQUIRED, "show_cols": REQUIRED},
    path="A new .xlsx file on the driver.",
    dataset="The name under which the draws and the population are stored, as a run of `review`.",
    size="The number of draws.",
    show_cols="The columns that the person sees. The sheet holds no others, but for the ids.",
)
def write_labelling_sheet(
    df: DataFrame,
    path: Place,
    *,
    dataset: str,
    size: int = LABELLING_SIZE,
    **options: Unpack[_SheetArguments],
) -> None:
    """Draw random records into a spreadsheet, for a person to find each one's whole entity.

    Below each drawn record are the others of its cluster, to answer yes or no, and empty rows for
    the ids of further ones. The ids of all rows are stored, so that `read_labelling_sheet` can
    leave later records out. It needs the extra `review`.

    >>> ce.write_labelling_sheet(
    ...     df, "label.xlsx", id_col="id", show_cols=["name"], output="results", dataset="people"
    ... )
    """
    sample = labelling_sample(df, path, recordable(options) | {"size": size})
    # In this order, because nobody should fill in a sheet whose draws were not stored.
    write_run(
        df.sparkSession, sample, dataset=dataset, output=options["output"], schema=options["schema"]
    )
    write_sample(sample, path)


def labelling_sample(df: DataFrame, path: Place, options: Mapping[str, Any]) -> LabellingSample:
    ids = names_in(options["id_col"])
    columns = sheet_columns(path, df, ids, options["show_cols"], options["size"])
    # The ids are read back by their headings.
    for name in ids:
        if name.lower() in (*_OWN_HEADINGS, "pair"):
            raise InputError(f"The sheet has a heading {name!r} of its own. Rename that column.")
    given = {name: value for name, value in options.items() if name not in ("output", "schema")}
    return draw_entities(
        df, LabelOptions.of(options), columns[len(ids) :], given | {"columns": columns}
    )


def write_sample(sample: LabellingSample, path: Place) -> None:
    columns = sample.options["columns"]
    headings = [name_beside(name, (*_OWN_HEADINGS, "pair"), columns) for name in columns]
    table: list[Sequence[str | None]] = [[*_OWN_HEADINGS, *headings]]
    for code, records in sample.records.items():
        for place, (record, shown) in enumerate(records):
            role = _CANDIDATE if place else _DRAWN
            table.append([code, None, role, *record.split(BETWEEN_PARTS), *shown])
        table += [[code, None, _ADDED, *[None] * len(columns)]] * _BLANK_ROWS
    workbooks.write_sheet(str(path), "Entities", table, lambda row, _: table[row - 1][2] == _DRAWN)


@public_with(
    df="The records as they are now, which may have changed since the sheet was written.",
    path="The sheet with its answers, as .xlsx or CSV on the driver.",
    id_col="The id columns that the sheet was written with.",
    encoding="The text encoding of a CSV file.",
    output="The folder in which `write_labelling_sheet` or the review job stored the draws.",
    schema="In place of output, the schema in which they were stored.",
)
def read_labelling_sheet(
    df: DataFrame,
    path: Place,
    *,
    id_col: IdCol,
    encoding: str = "UTF-8",
    **options: Unpack[PlaceArguments],
) -> dict[str, Any]:
    """Return the sheet's labels as options for `estimate_from_sample`, `compare` or a curve.

    They are `truth`, `label_col`, `design`, `draws_col`, `population` and `id_col`.

    >>> labels = ce.read_labelling_sheet(df, "label.xlsx", id_col="id", output="results")
    >>> ce.estimate_from_sample(df, **labels).interval("bcubed_recall")
    """
    id_parts(df, id_col)
    with normalised_options(options) as own:
        destination = open_destination(df.sparkSession, own, "read")
        return stored_labels(destination, df, id_col, str(path), encoding)[0]


def stored_labels(
    destination: Destination, df: DataFrame, id_col: IdCol, path: str, encoding: str
) -> tuple[dict[str, Any], str]:
    """Return the options of `read_labelling_sheet`, and the dataset that the sheet is of."""
    rows = workbooks.read_rows(path, encoding)
    spark = df.sparkSession
    if not workbooks.is_for_labelling(rows):
        raise InputError(
            f"{path} has no rows under the headings draw and role of a sheet for labelling "
            "entities."
        )
    draws, population, dataset = _stored(destination, rows[0].cells["draw"].lower(), path)
    labelled = entities_of(_members(rows, draws, names_in(id_col), path))
    truth = driver_table(spark, labelled, "record string, entity string, draws bigint")
    known = population.union(df.select(record_text(df, id_col)))
    for row in truth.join(
        known.join(F.broadcast(truth), "record", "left_semi"), "record", "left_anti"
    ).take(1):
        shown = row.record.replace(BETWEEN_PARTS, "/")
        raise InputError(f"{path} has the id {shown!r}, which no record has or had. Correct it.")
    parts = F.split("record", BETWEEN_PARTS)
    ids = [
        from_text(parts[n], part.type).alias(part.name)
        for n, part in enumerate(id_parts(df, id_col))
    ]
    label_col = free_name("entity", df)
    draws_col = free_name("draws", df)
    return {
        "truth": truth.select(
            *ids, F.col("entity").alias(label_col), F.col("draws").alias(draws_col)
        ),
        "label_col": label_col,
        "design": "by_size",
        "draws_col": draws_col,
        "population": population.select(*ids),
        "id_col": id_col,
    }, dataset


def _stored(
    destination: Destination, code: str, path: str
) -> tuple[dict[str, Draw], DataFrame, str]:
    found = []
    if destination.exists("labelling_draws"):
        own = destination.read("labelling_draws").where(
            F.col("code").startswith(f"{code.partition('-')[0]}-")
        )
        runs = runs_behind(own, destination).selectExpr(
            "run_key", "dataset", "unix_micros(created_at) AS began"
        )
        found = own.join(runs, "run_key").collect()
    if not found:
        raise InputError(
            f"{destination.title} does not hold the draws of {path}. Give the output of the run "
            "that drew them."
        )
    # The same draws from a table that had grown meanwhile: only the first population is surely
    # seen.
    first = min(found, key=lambda row: row.began)
    draws = {r.code: Draw(r.code, r.record, r.draws) for r in found if r.run_key == first.run_key}
    population = destination.rows_of("labelling_population", [first.run_key])
    return draws, population.select("record"), first.dataset


def _members(
    rows: Sequence[workbooks.SheetRow], draws: Mapping[str, Draw], ids: Sequence[str], path: str
) -> dict[Draw, list[str]]:
    """Return the records that were found for each draw that is done."""
    found: dict[str, list[str]] = defaultdict(list)
    done = set()
    unanswered = {}
    for number, cells in rows:
        code = cells["draw"].lower()
        role = cells["role"].lower()
        where = f"Row {number} of {path}"
        if code not in draws:
            raise InputError(
                f"{where} has {code[:60]!r} in the column draw, which is no draw's code. Restore "
                "it."
            )
        if role not in (_DRAWN, _CANDIDATE, _ADDED, ""):
            raise InputError(
                f"{where} has {role[:60]!r} in the column role. Restore it, or leave it empty for "
                "a record that you add."
            )
        if lacking := [name for name in ids if name.lower() not in cells]:
            raise InputError(f"{path} has no column {lacking[0]!r} ({option_text('id_col')}).")
        parts = [cells[name.lower()] for name in ids]
        answer = parse_answer(cells["match"], where)
        if role == _DRAWN:
            done |= {code} if answer else set()
        elif role == _CANDIDATE and answer is None:
            unanswered[code] = where
        elif any(parts) and answer is not False:
            found[code].append(BETWEEN_PARTS.join(parts))
    for code in sorted(done & unanswered.keys()):
        raise InputError(
            f"{unanswered[code]} has no answer, but its draw is marked as done. Write yes or no."
        )
    _require_no_gaps(list(draws), done, path)
    return {draws[code]: found[code] for code in sorted(done)}


def _require_no_gaps(codes: Sequence[str], done: set[str], path: str) -> None:
    """Stopping early leaves a smaller random sample. Skipping the hard draws does not."""
    if not done:
        raise InputError(f"No draw of {path} is done. Write yes beside each drawn record that is.")
    in_order = sorted(codes, key=lambda code: int(code.rpartition("-")[2]))
    last = max(map(in_order.index, done))
    if skipped := [code for code in in_order[:last] if code not in done]:
        raise InputError(
            f"{path} skips {len(skipped):,} draws before the last one that is done, such as "
            f"{skipped[0]}. Those may be the hard ones, and leaving them out would flatter the "
            "scores. Finish them, and write yes beside each drawn record."
        )
    if len(done) < len(codes):
        log.warning(f"Only the first {len(done):,} of the {len(codes):,} draws of {path} are done.")
