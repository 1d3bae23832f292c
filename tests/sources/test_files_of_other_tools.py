"""Files as Spark, pandas, NumPy and R save them."""

import datetime
import decimal
import logging

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spark_clustereval import InputError
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from tests.support.jobs import fails, metric_values, run


def rows_of(spark, path, needed=None, **settings):
    df = Reader(spark).read(Source(str(path), **settings), **needed or {"ids": ["id", "label"]})
    return sorted(map(tuple, df.collect()))


def saved(tmp_path, text):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    return tmp_path / "rows.csv"


@pytest.mark.parametrize("label", ['the "old" town', '5"', '5", wide', 'a\\"\nb', '"'])
def test_quotes_that_spark_wrote_need_the_escape_option(spark, tmp_path, label):
    rows = [("1", label), ("2", "c:\\"), ("3", "a,b")]
    frame = spark.createDataFrame(rows, "id string, label string").coalesce(1)
    frame.write.csv(str(tmp_path / "rows"), header=True)
    assert rows_of(spark, tmp_path / "rows", escape="\\") == rows
    with pytest.raises(InputError, match="--truth-escape"):
        rows_of(spark, tmp_path / "rows", role="truth")


def test_an_escape_is_one_character(spark, tmp_path):
    with pytest.raises(InputError, match="--input-escape must be one character"):
        rows_of(spark, saved(tmp_path, "id,label\n1,a\n"), escape="\\\\")


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_row_names_without_a_header_are_named(spark, tmp_path, separator):
    text = '"id" "label"\n"1" 7 "a"\n"2" 8 "b"\n'.replace(" ", separator)
    with pytest.raises(InputError, match=r"row names.*row\.names=FALSE"):
        rows_of(spark, saved(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        "id,label\r\n1,a\n2,b\n",
        "id,label\r\n1,a\r\n2,b\n3,c\n",
        "id\r\n1\n2\r\n3\r\n",
        'id,label\n1,"a"\r\n2,b\n',
        "id,label\r1,a\r2,b\r",
    ],
    ids=["after-the-header", "among-the-rows", "one-column", "quoted", "old-mac"],
)
def test_any_line_ends_and_a_mix_of_crlf_and_lf_are_read(spark, tmp_path, text):
    ids = rows_of(spark, saved(tmp_path, text), {"ids": ["id"]})
    assert ids == [tuple(line.split(",")) for line in text.replace('"', "").splitlines()[1:]]


@pytest.mark.parametrize("text", ["id,label\n1,a\r2,b\r", "id,label\r1,a\n2,b\n"])
def test_a_mix_with_cr_alone_is_named(spark, tmp_path, text):
    with pytest.raises(InputError, match="one kind of line end") as refusal:
        rows_of(spark, saved(tmp_path, text), {"ids": ["id"]})
    assert "encoding" not in str(refusal.value)


def test_a_line_that_is_not_data_does_not_blame_quoting(spark, tmp_path):
    with pytest.raises(InputError, match=r"row 4 of rows.csv.*remove lines that are not data\.$"):
        rows_of(spark, saved(tmp_path, "```csv\nid,label\n1,a\n```\n"))


@pytest.mark.parametrize("kind", ["numbers", "vectors"])
@pytest.mark.parametrize("value", ["n/a", "$1.5"])
def test_text_in_a_feature_does_not_blame_the_decimal_mark(spark, tmp_path, kind, value):
    with pytest.raises(InputError, match="--input-null") as refusal:
        rows_of(spark, saved(tmp_path, f"id,x\n1,0.5\n2,{value}\n"), {kind: ["x"]})
    assert repr(value) in str(refusal.value)
    assert "decimal" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_one_probability_a_row_is_no_membership(spark, tmp_path, capsys, format):
    path = tmp_path / f"rows.{format}"
    getattr(pd.DataFrame({"p": [0.9, 0.2], "label": ["a", "b"]}), f"to_{format}")(path, index=False)
    options = {"membership_col": "p", "label_col": "label", "output": tmp_path / "out"}
    assert "must hold ML vectors, arrays" in fails(capsys, "evaluate", input=path, **options)


def vectors_of(spark, tmp_path, texts, format):
    frame, path = pd.DataFrame({"id": range(len(texts)), "v": texts}), tmp_path / f"rows.{format}"
    settings = {"orient": "records", "lines": True} if format == "json" else {"index": False}
    getattr(frame, f"to_{format}")(path, **settings)
    return [row[1] for row in rows_of(spark, path, {"vectors": ["v"]})]


@pytest.mark.parametrize("format", ["csv", "parquet", "json"])
@pytest.mark.runtime
def test_vectors_that_were_printed_are_read(spark, tmp_path, format):
    long = np.arange(900) / 4
    texts = ["[ 1.   -0.25]", "[0,.5]", "[1.e-05 2.e+03]", str(long), "[1, null, -inf]", "[]", None]
    expected = [[1, -0.25], [0, 0.5], [1e-5, 2e3], list(long), [1, None, -np.inf], [], None]
    assert vectors_of(spark, tmp_path, texts, format) == expected


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize("text", [str(np.zeros(2000)), "[0,5 1,5]", "[[1], [2]]", "[1,,2]", "0.5"])
def test_other_text_is_refused_as_no_list(spark, tmp_path, text, format):
    with pytest.raises(InputError, match=r"'v'.*no list of numbers.* 1 row") as refusal:
        vectors_of(spark, tmp_path, ["[1, 2]", text], format)
    assert ("cut short" in str(refusal.value)) == ("..." in text)
    assert "decimal" not in str(refusal.value)


NANOSECONDS = pa.array([1, 2], pa.timestamp("ns"))
UNREADABLE = {"seen": NANOSECONDS, "nested": pa.array([[1], [2]], pa.list_(NANOSECONDS.type))}
UNREADABLE["hour"] = pa.array([datetime.time(1)] * 2)
if int(pa.__version__.split(".")[0]) >= 15:
    UNREADABLE["half"] = pa.array(np.ones(2, "float16"))
READABLE = {
    "id": pa.array([1, 2**64 - 1], pa.uint64()),
    "label": pa.array(["a", "b"]).dictionary_encode(),
    "small": pa.array([1, 255], pa.uint8()),
    "features": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
    "text": pa.array(["a", None], pa.large_string()),
    "shares": pa.array([[("a", 1.0)], []], pa.map_(pa.string(), pa.float64())),
    "point": pa.array([{"x": 1}, {"x": 2}]),
    "day": pa.array([datetime.date(2024, 1, 1)] * 2),
    "local": pa.array([0, 1], pa.timestamp("us")),
    "utc": pa.array([0, 1], pa.timestamp("ms", "UTC")),
    "lasted": pa.array([0, 1], pa.duration("ns")),
    "price": pa.array([decimal.Decimal("1.5")] * 2),
    "nothing": pa.array([None, None]),
}


@pytest.mark.parametrize("on_the_driver", [True, False])
@pytest.mark.runtime
def test_unreadable_parquet_columns_change_no_other(
    spark, tmp_path, caplog, monkeypatch, on_the_driver
):
    for name, columns in {"plain": READABLE, "mixed": UNREADABLE | READABLE}.items():
        (tmp_path / name / "part=7").mkdir(parents=True)
        pq.write_table(pa.table(columns), tmp_path / name / "part=7" / "my [1] 100%.parquet")
    if not on_the_driver:
        monkeypatch.setattr("os.path.isfile", lambda _: False)
    with caplog.at_level(logging.INFO, "spark_clustereval"):
        mixed = Reader(spark).read(Source(str(tmp_path / "mixed")), ids=["id", "label"])
    plain = spark.read.parquet(str(tmp_path / "plain"))
    assert (mixed.dtypes, mixed.collect()) == (plain.dtypes, plain.collect())
    assert all(repr(name) in caplog.text for name in UNREADABLE)


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_needed_unreadable_parquet_column_is_named(spark, tmp_path, name):
    pq.write_table(pa.table({"id": [1, 2], name: UNREADABLE[name]}), tmp_path / "rows.parquet")
    with pytest.raises(InputError, match=rf"'{name}' of --baseline.*astype"):
        rows_of(spark, tmp_path, {"ids": [name.upper()]}, role="baseline")
    with pytest.raises(InputError, match=rf"'{name}' of --input.*astype"):
        rows_of(spark, tmp_path, {"mixed": [name]})
    with pytest.raises(InputError, match=rf"--input-where.*cannot read {name}.*astype"):
        rows_of(spark, tmp_path, where=f"{name} IS NULL")


def test_a_job_with_rows_and_a_report_ignores_nanoseconds(spark, tmp_path):
    table = pa.table({"prediction": [0, 0], "label": ["a", "b"], "seen": NANOSECONDS})
    pq.write_table(table, tmp_path / "rows.parquet")
    options = {"tables": "per_item", "report": tmp_path / "report.html", "output": tmp_path / "out"}
    options["show_cols"] = "label"
    run("evaluate", input=tmp_path / "rows.parquet", label_col="label", **options)
    assert metric_values(spark, tmp_path / "out")["purity"] == 0.5
    assert len(pd.read_parquet(tmp_path / "out" / "per_item")) == 2
    assert (tmp_path / "report.html").exists()
