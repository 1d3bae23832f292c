"""Workbooks as people keep them give what a clean CSV file gives."""

import datetime
import re
import zipfile

import pytest
from openpyxl import Workbook

from spark_clustereval import InputError, evaluate
from spark_clustereval.review import sheet_cells
from spark_clustereval.review.sheet_files import read_rows
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from tests.support.jobs import fails, metric_values, run


def saved(path, change=lambda sheet: None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(sheet)
    book.save(path)
    return str(path)


def read(spark, path, numbers=(), **settings):
    df = Reader(spark).read(Source(path, **settings), ids=["item_id", "label"], numbers=numbers)
    return [tuple(row) for row in df.select("item_id", "label", *numbers).collect()]


@pytest.mark.runtime
@pytest.mark.smoke
def test_ids_stay_as_the_sheet_shows_them(spark, tmp_path):
    def by_hand(sheet):
        sheet["B7"].number_format = "000"
        sheet["XFD1048576"] = "stray"

    rows = [
        ["Labels: item id, label"],
        [],
        [None, "Item ID", "LABEL ", "w"],
        [None, "007", "a", 0.5],
    ]
    rows += [
        [],
        [None, 7, True, "2"],
        [None, 8, datetime.date(2026, 5, 1), 1],
        [None, 9.0, "NA", 3],
    ]
    path = saved(tmp_path / "l.XLSX", by_hand, Notes=[["Read me"]], Labels=rows)
    assert read(spark, path, ["w"], null=["NA"]) == [
        ("007", "a", 0.5),
        ("7", "TRUE", 2),
        ("008", "2026-05-01", 1),
        ("9", None, 3),
    ]
    assert read(spark, path, where="w > 2") == [("9", "NA")]


def test_what_is_ambiguous_or_too_large_is_refused(spark, tmp_path, monkeypatch):
    header = ["item_id", "label"]
    two = saved(tmp_path / "two.xlsx", May=[header, [1, "a"]], June=[header, [2, "b"]])
    assert read(spark, two, sheet="june") == [("2", "b")]
    refused = {
        "'May', 'June'. Choose one with --input-sheet": two,
        "'label' is in no header.* are: item_id, kind": saved(
            tmp_path / "a.xlsx", S=[["item_id", "kind"]]
        ),
        "over 15 digits in row 2": saved(
            tmp_path / "b.xlsx", S=[header, [1234567890123456789, "a"]]
        ),
        "Row 3 .* repeats its header": saved(tmp_path / "c.xlsx", S=[header, [1, "a"], header]),
        "the error #N/A in row 2": saved(tmp_path / "e.xlsx", S=[header, [1, "#N/A"]]),
        "holds no data": saved(tmp_path / "d.xlsx", S=[]),
    }
    for message, path in refused.items():
        with pytest.raises(InputError, match=message):
            read(spark, path)
    for limit in ("MAX_CELLS", "MAX_UNPACKED_BYTES"):
        with monkeypatch.context() as patch:
            patch.setattr(sheet_cells, limit, 3)
            with pytest.raises(InputError, match=r"more than 3 .* Save it as CSV"):
                read(spark, two)


@pytest.mark.parametrize("lost", ["end", "xl/workbook.xml", "xl/worksheets/sheet1.xml"])
def test_a_damaged_workbook_is_bad_input(spark, tmp_path, capsys, lost):
    whole = saved(tmp_path / "whole.xlsx", S=[["pair", "match"], ["p0123456789-1", "yes"]])
    damaged = tmp_path / "damaged.xlsx"
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(damaged, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name)[: -40 if name == lost else None])
    damaged.write_bytes(damaged.read_bytes()[: -40 if lost == "end" else None])
    assert "it is damaged" in fails(capsys, "review", answers=damaged, output=tmp_path / "out")
    assert "it is damaged" in fails(capsys, "evaluate", input=damaged, output=tmp_path / "out")


def test_a_stray_cell_is_no_answer_and_fills_no_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet_cells, "MAX_CELLS", 20_000)
    rows = [["pair", "match"], ["p0123456789-1", "yes"]]
    path = saved(tmp_path / "a.xlsx", lambda sheet: sheet.cell(1_048_576, 16_384, "x"), S=rows)
    assert read_rows(path, "UTF-8") == [(2, {"pair": "p0123456789-1", "match": "yes"})]


def test_the_input_the_truth_and_the_pairs_of_a_job(spark, tmp_path):
    ids = ["007", "7", "x"]
    options = {
        "input": saved(tmp_path / "i.xlsx", S=[["id"], *([each] for each in ids)]),
        "truth": saved(tmp_path / "t.xlsx", S=[["id", "label"], *zip(ids, "aba", strict=True)]),
        "pairs": saved(
            tmp_path / "p.xlsx", S=[["id_l", "id_r", "score"], ["007", "x", 0.9], ["007", 7, 0.2]]
        ),
    }
    run(
        "thresholds",
        id_col="id",
        label_col="label",
        score_col="score",
        output=tmp_path / "out",
        **options,
    )
    assert metric_values(spark, tmp_path / "out", "parameter IS NULL")["best_bcubed_f1"] == 1


def with_results(path, result, asks_for_calculation):
    """Give each formula this saved result, as a program other than openpyxl would."""
    with zipfile.ZipFile(path) as old:
        parts = {name: old.read(name).decode() for name in old.namelist()}
    with zipfile.ZipFile(path, "w") as new:
        for name, text in parts.items():
            text = re.sub(r"</f><v ?(/>|></v>)", f"</f><v>{result}</v>", text)
            new.writestr(
                name, text if asks_for_calculation else text.replace('fullCalcOnLoad="1"', "")
            )


@pytest.mark.parametrize("result", ["", "0"], ids=["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_calculated_are_refused(spark, tmp_path, result):
    rows = [["item_id", "label", "w", "pair", "match"], [1, "a", "=1+1", "p0123456789-1", "=B2"]]
    path = saved(tmp_path / "a.xlsx", S=rows)
    with_results(path, result, asks_for_calculation=True)
    with pytest.raises(InputError, match=r"'w' .* row 2 that was never calculated"):
        read(spark, path, ["w"])
    with pytest.raises(InputError, match=r"'match' .* row 2 that was never calculated"):
        read_rows(path, "UTF-8")
    assert read(spark, path) == [("1", "a")]


@pytest.mark.parametrize(("result", "asks"), [("0", False), ("2", True)])
def test_a_saved_result_is_read(tmp_path, result, asks):
    path = saved(tmp_path / "a.xlsx", S=[["=1-1"]])
    with_results(path, result, asks)
    (sheet,) = sheet_cells.read_sheets((tmp_path / "a.xlsx").read_bytes(), "a.xlsx")
    assert sheet.rows == {1: [result]}


def test_minus_one_with_leading_zeros_is_no_cluster(spark, tmp_path):
    def padded(sheet):
        for (cell,) in sheet["B2:B3"]:
            cell.number_format = "000"

    path = saved(tmp_path / "a.xlsx", padded, S=[["item_id", "label"], [1, 7], [2, -1]])
    assert read(spark, path) == [("1", "007"), ("2", "-1")]
    # The same sheet, saved as CSV.
    df = spark.createDataFrame([("007", "a"), ("-01", "a")], ["prediction", "label"])
    with pytest.raises(InputError, match=r"noise_label=\['-001'\]"):
        evaluate(df, label_col="label")
    assert evaluate(df, label_col="label", noise_label=["-001"])["noise_share"] == 0.5
