"""Comments and totals below the rows, and the rows that only look like them."""

import pytest

from spark_clustereval import InputError
from spark_clustereval.review.sheet_files import read_answers
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from tests.sources.test_workbooks import saved

CLEAN = "name,cluster,x\nShell,0,1.5\nBP,1,2\nEni,1,4\n"
NAMES = ["Shell", "BP", "Eni"]


def names_in(spark, tmp_path, text, ending="csv", **settings):
    path = tmp_path / f"rows.{ending}"
    if ending == "csv":
        path.write_text(text)
    else:
        saved(path, S=[line.split(",") for line in text.splitlines()])
    df = Reader(spark).read(Source(str(path), **settings), ids=["name", "cluster"])
    return [row.name for row in df.select("name").collect()]


@pytest.mark.runtime
@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_comments_are_skipped_wherever_they_stand(spark, tmp_path, ending):
    amid = CLEAN.replace("BP", "# checked\nBP")
    text = f"# ---\n{amid}#Source: sales\n# by hand,,\n# ---\n"
    if ending == "csv":
        text += "# May 1, 2024\n"
    assert names_in(spark, tmp_path, text, ending) == NAMES


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_ids_may_begin_with_a_hash(spark, tmp_path, ending):
    text = "name,cluster\n#a,0\n# 2,0\nb,1\n#c,\n#N/A,1\n# 3,1\n# the end\n"
    names = names_in(spark, tmp_path, text, ending, null=["#N/A"])
    assert names == ["#a", "# 2", "b", "#c", None, "# 3"]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_last_line_that_may_be_a_row_is_not_dropped(spark, tmp_path, ending):
    with pytest.raises(InputError, match=r"rows\.(csv|xlsx), a line .* a comment or a row"):
        names_in(spark, tmp_path, f"{CLEAN}# Install notes,1,5\n", ending)


def test_a_cut_row_whose_id_begins_with_a_hash_is_no_comment(spark, tmp_path):
    with pytest.raises(InputError, match=r"1 row without the header's 3 fields.* row 6 of"):
        names_in(spark, tmp_path, f"{CLEAN}# a comment\n#12,1\n")


@pytest.mark.parametrize(
    ("text", "ending", "evidence"),
    [
        (f"{CLEAN}Total,2,7.5\n# the end\n", "csv", "sum of column 'x'. It is row 5 of rows.csv"),
        (f"{CLEAN}TOTAL:,,\n", "csv", "nothing in column 'cluster'"),
        ("cluster,name\n0,a\n1,b\nGrand Total,2\n", "csv", "the only text in column 'cluster'"),
        (f"{CLEAN}\n,Total,7.5\n", "xlsx", "'Total' and .* row 6 of sheet 'S'"),
    ],
)
def test_a_last_row_of_totals_is_refused(spark, tmp_path, text, ending, evidence):
    with pytest.raises(InputError, match=evidence):
        names_in(spark, tmp_path, text, ending)


@pytest.mark.runtime
def test_the_filter_leaves_totals_out_or_keeps_them(spark, tmp_path):
    text = f"{CLEAN}Total,,7.5\n"
    with pytest.raises(InputError, match=r"--truth-where \"name IS DISTINCT FROM 'Total'\""):
        names_in(spark, tmp_path, text, role="truth", where="x > 0")
    assert names_in(spark, tmp_path, text, where="name IS DISTINCT FROM 'Total'") == NAMES
    assert names_in(spark, tmp_path, text, where="true") == [*NAMES, "Total"]


@pytest.mark.parametrize(
    "text",
    [
        # The cluster's id equals the sum of the others by chance.
        f"{CLEAN}Total,2,3\n",
        "cluster,name,note\nBP,a,\nTotal,b,x\nEni,c,\nTotal,d,\n",
    ],
)
def test_a_record_or_a_cluster_may_be_called_total(spark, tmp_path, text):
    assert len(names_in(spark, tmp_path, text)) == 4


def test_each_file_of_a_folder_has_a_last_row(spark, tmp_path):
    (tmp_path / "a.csv").write_text(f"{CLEAN}Total,2,7.5\n")
    (tmp_path / "b.csv").write_text(CLEAN)
    with pytest.raises(InputError, match=r"row 5 of a\.csv"):
        Reader(spark).read(Source(str(tmp_path)), ids=["name"])


def test_a_sheet_of_answers_may_end_in_comments_but_not_in_totals(tmp_path):
    path = tmp_path / "answers.csv"
    answers = "pair,match\np0123456789-1,yes\n"
    path.write_text(f"{answers}# done\n# by Ann, in May\n")
    assert list(read_answers(str(path), "UTF-8")) == ["p0123456789-1"]
    path.write_text(f"{answers}Total,1\n")
    with pytest.raises(InputError, match=r"Row 3 .* 'total'"):
        read_answers(str(path), "UTF-8")
