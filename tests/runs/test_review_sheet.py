"""The sheet as a person gets it, and as spreadsheets give it back."""

import pytest
from openpyxl import load_workbook

from spark_clustereval import InputError
from spark_clustereval.review.sheet_files import check_sheet_path, read_answers, write_pairs

A, B, C = (f"p0123456789-{n}" for n in "123")


def test_values_stay_text(tmp_path):
    path, values = str(tmp_path / "a.xlsx"), ["=1+1", "007", "1234567890123456789", "#N/A"]
    write_pairs(path, ["=x", "y"], [[A, *values], [B, "a\0b\uffff", None, None, None]])
    (sheet,) = (book := load_workbook(path)).worksheets
    assert [cell.value for cell in sheet[1]][:4] == ["pair", "match", "=x (A)", "=x (B)"]
    assert [(c.value, c.data_type, c.number_format) for c in sheet[2][2:]] == [
        (v, "s", "@") for v in values
    ]
    sheet["B2"], sheet["B3"] = True, 0
    book.save(path)
    assert [answer.match for answer in read_answers(path, "UTF-8").values()] == [True, False]
    with pytest.raises(InputError, match="may hold someone's answers"):
        check_sheet_path(path)


@pytest.mark.parametrize(
    "text",
    [
        f"pair,match\n{A},yes\n{B},no\n{C},\n",
        f'\ufeffMy review;;\r\n\r\nName;Match ;PAIR\r\n"a;\nb, c";n;{B}\r\n;;\r\n'
        f"é;TRUE;{A.upper()}\r\nx;;{C}\r\n",
        f"pair\tmatch\n{C}\n{A}\t1\n{B}\tFalse\n{A}\t\n",
    ],
)
def test_a_csv_file_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    found = read_answers(str(tmp_path / "a.csv"), "UTF-8")
    assert {code: answer.match for code, answer in found.items()} == {A: True, B: False, C: None}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f"pair,match\n{A},yes\n{B},maybe\n",
            rf"Row 3 of .*a.csv \(pair {B}\) has the answer 'maybe'",
        ),
        (f"pair,match\n{A},yes\n{A},no\n", "Row 2 .* and row 3 give"),
        ("pair,match\n,yes\n", "Row 2 .* no pair's code"),
        (f"pair,answer\n{A},yes\n", "no header with the columns pair and match"),
    ],
)
def test_bad_answers_name_their_row(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_answers(str(tmp_path / "a.csv"), "UTF-8")
