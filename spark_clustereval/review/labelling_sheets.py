"""The sheet in which a person labels whole entities, and the truth that comes back in it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import free_name, name_beside, names_in
from spark_clustereval.inputs.item_ids import BETWEEN_PARTS, id_parts, record_text
from spark_clustereval.inputs.keys import from_text
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.log import log
from spark_clustereval.options import IdCol, LabellingRecord, LabelOptions, Place
from spark_clustereval.pairs.match_columns import parse_answer
from spark_clustereval.review.labelling import Draw, LabellingSample, draw_entities, entities_of
from spark_clustereval.review.review_sheets import sheet_columns
from spark_clustereval.review.sheet_files import SheetRow, is_for_labelling, read_rows, write_sheet

_HEADINGS = ("draw", "match", "role")
# A heading `pair` would make the sheet pass for a sheet of pairs.
_RESERVED_HEADINGS = (*_HEADINGS, "pair")
_BLANK_ROWS = 3
# The values of the column `role`.
_DRAWN = "drawn"
_CANDIDATE = "same?"
_ADDED = "add a record"


def labelling_sample(df: DataFrame, path: Place, options: LabellingRecord) -> LabellingSample:
    """Check that a sheet could be written to `path`, and then draw the records for it."""
    ids = names_in(options.id_col)
    columns = sheet_columns(path, df, ids, options.show_cols, options.size)
    # The ids are read back by their headings.
    for name in ids:
        if name.lower() in _RESERVED_HEADINGS:
            raise InputError(f"The sheet has a heading {name!r} of its own. Rename that column.")
    show_cols = columns[len(ids) :]
    return draw_entities(df, LabelOptions.of(options), show_cols, options.replace(columns=columns))


def write_sample(sample: LabellingSample, path: Place) -> None:
    """Write a labelling sheet, in which a person marks the records of each drawn entity.

    Each drawn record is followed by other records of its cluster, and by blank rows for more ids.
    """
    columns = sample.options.columns
    headings = [name_beside(name, _RESERVED_HEADINGS, columns) for name in columns]
    table: list[Sequence[str | None]] = [[*_HEADINGS, *headings]]
    blanks = [None] * len(columns)
    drawn_rows = set()
    for code, records in sample.records.items():
        drawn_rows.add(len(table) + 1)
        for place, (record, shown) in enumerate(records):
            role = _DRAWN if place == 0 else _CANDIDATE
            table.append([code, None, role, *record.split(BETWEEN_PARTS), *shown])
        for _ in range(_BLANK_ROWS):
            table.append([code, None, _ADDED, *blanks])
    write_sheet(str(path), "Entities", table, is_shaded=lambda row, _: row in drawn_rows)


def read_labelling_rows(path: str, encoding: str) -> list[SheetRow]:
    """Return the rows of a sheet for labelling entities, or raise if it has none."""
    rows = read_rows(path, encoding)
    if not is_for_labelling(rows):
        raise InputError(
            f"{path} has no rows under the headings draw and role of a sheet for labelling "
            "entities."
        )
    return rows


def labels_of_sheet(
    rows: Sequence[SheetRow],
    draws: Mapping[str, Draw],
    population: DataFrame,
    df: DataFrame,
    id_col: IdCol,
    path: str,
) -> dict[str, Any]:
    """Return the labels in a filled-in sheet, as the options of `estimate_from_sample`.

    Args:
        rows: The rows of the sheet.
        draws: The draws that the sheet was written with, by their codes.
        population: The id of every record that could be drawn, as text in the column `record`.
        df: The records as they are now.
        id_col: The id columns of `df`.
        path: The name of the sheet, for messages.
    """
    labelled = entities_of(_members(rows, draws, names_in(id_col), path))
    truth = driver_table(df.sparkSession, labelled, "record string, entity string, draws bigint")
    records = population.union(df.select(record_text(df, id_col)))
    known = records.join(F.broadcast(truth), "record", "left_semi")
    unknown = truth.join(known, "record", "left_anti").first()
    if unknown is not None:
        shown = unknown.record.replace(BETWEEN_PARTS, "/")
        raise InputError(f"{path} has the id {shown!r}, which no record has or had. Correct it.")
    texts = F.split("record", BETWEEN_PARTS)
    ids = [
        from_text(texts[index], part.type).alias(part.name)
        for index, part in enumerate(id_parts(df, id_col))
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
    }


def _members(
    rows: Sequence[SheetRow], draws: Mapping[str, Draw], ids: Sequence[str], path: str
) -> dict[Draw, list[str]]:
    """Return the records that the person put into the entity of each finished draw.

    A draw is one sampled record with the rows below it in the sheet, and is finished if that record
    has a yes. Its members are the proposed records with a yes, and the records that the person
    added, unless they have a no.
    """
    members: dict[str, list[str]] = defaultdict(list)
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
        for name in ids:
            if name.lower() not in cells:
                raise InputError(f"{path} has no column {name!r} ({option_text('id_col')}).")
        parts = [cells[name.lower()] for name in ids]
        answer = parse_answer(cells["match"], where)
        if role == _DRAWN:
            if answer:
                done.add(code)
        elif role == _CANDIDATE and answer is None:
            unanswered[code] = where
        elif any(parts) and answer is not False:
            members[code].append(BETWEEN_PARTS.join(parts))
    unfinished = done & unanswered.keys()
    if unfinished:
        code = min(unfinished)
        raise InputError(
            f"{unanswered[code]} has no answer, but its draw is marked as done. Write yes or no."
        )
    _require_no_gaps(list(draws), done, path)
    return {draws[code]: members[code] for code in sorted(done)}


def _require_no_gaps(codes: Sequence[str], done: set[str], path: str) -> None:
    """Raise if no draw is finished, or if an unfinished draw comes before a finished one.

    Stopping early leaves a smaller random sample. Skipping the hard draws does not.
    """
    if not done:
        raise InputError(f"No draw of {path} is done. Write yes beside each drawn record that is.")
    in_order = sorted(codes, key=lambda code: int(code.rpartition("-")[2]))
    last = max(map(in_order.index, done))
    skipped = [code for code in in_order[:last] if code not in done]
    if skipped:
        raise InputError(
            f"{path} skips {len(skipped):,} draws before the last one that is done, such as "
            f"{skipped[0]}. Those may be the hard ones, and leaving them out would flatter the "
            "scores. Finish them, and write yes beside each drawn record."
        )
    if len(done) < len(codes):
        log.warning(f"Only the first {len(done):,} of the {len(codes):,} draws of {path} are done.")
