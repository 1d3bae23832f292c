import gzip

import pytest

from spark_clustereval import InputError
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source

CLEAN = "id,true_label,w\n1,007,1.5\n2,7,2\n3,7.0,0.25\n4,é,1\n5,,1\n"
ROWS = [("1", "007", 1.5), ("2", "7", 2.0), ("3", "7.0", 0.25), ("4", "é", 1.0), ("5", None, 1.0)]
EUROPEAN = CLEAN.replace(",", ";").replace("1.5", "1,5").replace("0.25", "0,25")


def rows_of(spark, path, **settings):
    df = Reader(spark).read(Source(str(path), **settings), ids=["id", "true_label"], numbers=["w"])
    return sorted(map(tuple, df.select("id", "true_label", "w").collect()))


def saved(tmp_path, content, name="my [1] 100%.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        '\ufeff"id"' + CLEAN[2:].replace("\n", "\r\n"),
        EUROPEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("007", '"007"'),
        CLEAN.replace("id,true_label,w", "ID,True Label,W"),
        CLEAN.replace("true_label", "true.label"),
        "\n" + CLEAN.replace("\n2", "\n\n,,\n  \n2") + ",,\n",
        '\ufeff"Labels, 2024"\nby the data team,,\n\n' + CLEAN,
    ],
    ids=["clean", "bom-crlf", "european", "tabs", "spaces", "case", "dots", "empty-rows", "title"],
)
@pytest.mark.runtime
def test_forms_give_the_clean_rows(spark, tmp_path, content):
    assert rows_of(spark, saved(tmp_path, content)) == ROWS


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16"])
@pytest.mark.runtime
def test_another_encoding_needs_its_option(spark, tmp_path, encoding):
    saved(tmp_path, CLEAN.encode(encoding))
    assert rows_of(spark, tmp_path, encoding=encoding) == ROWS
    with pytest.raises(InputError, match="--input-encoding"):
        rows_of(spark, tmp_path)


def test_a_folder_with_gzip_quotes_and_columns_in_another_order(spark, tmp_path):
    saved(tmp_path, gzip.compress(CLEAN.encode()), "a.csv.gz")
    saved(tmp_path, 'w;id;true_label\n3;6;"a ""b"";\nc\\"\n', "b.CSV")
    assert rows_of(spark, tmp_path) == [*ROWS, ("6", 'a "b";\nc\\', 3.0)]


@pytest.mark.runtime
def test_folder_names_are_text_columns(spark, tmp_path):
    (tmp_path / "true_label=007").mkdir()
    saved(tmp_path / "true_label=007", "id,w\n1,1.5\n")
    assert rows_of(spark, tmp_path) == ROWS[:1]


def test_a_mark_that_may_be_thousands_needs_its_option(spark, tmp_path):
    saved(tmp_path, "id;true_label;w\n1;a;1,234\n")
    with pytest.raises(InputError, match=r"'1,234'.*--input-decimal"):
        rows_of(spark, tmp_path)
    assert [rows_of(spark, tmp_path, decimal=mark)[0][2] for mark in ".,"] == [1234, 1.234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "6,a,1,extra\n", "1 row without the header's 3 fields. The first is row 7 of"),
        (CLEAN + "6,a\n", "1 row without the header's 3 fields"),
        ('w,id,true_label\n1,1,"a\n1,2,b\n', "never closed"),
        (CLEAN + '6,"a"b",1\n', "malformed row"),
        (CLEAN + "6,a,heavy\n", "'w'.*'heavy'.*1 row"),
        (CLEAN + CLEAN, "repeats its header"),
        (CLEAN.replace("true_label", "class"), "'true_label'.*id, class, w"),
        ("id,true_label,w,W\n1,a,1,2\n", "more than once"),
        ("", "holds no data"),
    ],
)
@pytest.mark.runtime
def test_faults_are_named(spark, tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        rows_of(spark, saved(tmp_path, content))


def test_features_as_lists(spark, tmp_path):
    saved(tmp_path, 'features\n"[1, 2.5]"\n')
    assert Reader(spark).read(Source(str(tmp_path)), vectors=["features"]).first()[0] == [1, 2.5]


@pytest.mark.runtime
def test_other_faults(spark, tmp_path):
    saved(tmp_path, '{"id": 1}\n{"id": \n', "a.json")
    with pytest.raises(InputError, match="one object a line"):
        rows_of(spark, tmp_path)
    saved(tmp_path, CLEAN, "b.csv")
    with pytest.raises(InputError, match="--input-format"):
        rows_of(spark, tmp_path)
    with pytest.raises(InputError, match=r"--input-where.*nothing"):
        rows_of(spark, tmp_path / "b.csv", where="nothing > 1")
    assert rows_of(spark, tmp_path / "*.csv", where="w > 1") == ROWS[:2]


def test_a_filter_compares_numbers_and_precedes_their_check(spark, tmp_path):
    saved(tmp_path, "id;true_label;w;Sure\n1;007;1,5;0,7\n2;a;heavy;0\n3;NA;2;1\n")
    found = rows_of(spark, tmp_path, where="sure > 0", null=["NA"])
    assert found == [("1", "007", 1.5), ("3", None, 2)]


def described(spark, tmp_path, values, **settings):
    saved(tmp_path, "id;x\n" + "".join(f"{i};{value}\n" for i, value in enumerate(values)))
    df = Reader(spark).read(Source(str(tmp_path), **settings), ids=["id"], either=["x"])
    return [row.x for row in df.orderBy("id").collect()]


@pytest.mark.parametrize("values", [["007", "12"], ["38", "XL"], ["NA", "EU"], ["NA", "none"]])
def test_a_described_column_of_codes_stays_text(spark, tmp_path, values):
    assert described(spark, tmp_path, values) == values


@pytest.mark.parametrize(
    ("values", "remedy", "numbers"),
    [
        (["1,5", "NA"], {"null": ["NA"]}, [1.5, None]),
        (["2", "#DIV/0!"], {"null": ["#DIV/0!"]}, [2, None]),
        (["1,234", "2"], {"decimal": "."}, [1234, 2]),
    ],
)
def test_described_numbers_never_become_categories(spark, tmp_path, values, remedy, numbers):
    with pytest.raises(InputError, match=f"'x'.*--input-{next(iter(remedy))}"):
        described(spark, tmp_path, values)
    assert described(spark, tmp_path, values, **remedy) == numbers
