"""A filter keeps the same rows of a CSV file as of a typed table."""

import pytest

from spark_clustereval import InputError
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source

TABLE = """id,w,x,label,code,day,sure,big,gap,tag
1,9,10,007,7,2024-01-01,true,9007199254740993,10,a
2,0.7,0.5,7,7,2024-01-02,false,9007199254740992,NA,7
3,,2,7.0,8,2023-12-31,true,1,1,b
4,10,9,8,8,2024-01-01,false,2,9,8
"""


def kept(spark, tmp_path, where, table=TABLE, **settings):
    (tmp_path / "rows.csv").write_text(table)
    df = Reader(spark).read(Source(str(tmp_path), where=where, **settings), ids=["id", "label"])
    assert {kind for _, kind in df.dtypes} == {"string"}
    return "".join(sorted(row.id for row in df.collect()))


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("w > x", "24"),
        ("coalesce(w, 0) > 0", "124"),
        ("coalesce(w, x) > 0", "1234"),
        ("x > 0 AND `W` > x", "24"),
        ("greatest(w, x) = 10", "14"),
        ("0 < (w)", "124"),
        ("w - 1 < 0", "2"),
        ("code > 7.5 AND id >= 3.4", "4"),
        ("label = '007' OR w > x", "124"),
        ("tag != 'w > 1 or tag > 1'", "1234"),
    ],
)
@pytest.mark.runtime
@pytest.mark.slow
def test_numbers_are_compared_as_numbers_wherever_they_stand(spark, tmp_path, where, ids):
    assert kept(spark, tmp_path, where) == ids


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("label = '007'", "1"),
        ("label IN ('007', '8') AND id > 1", "4"),
        ("label LIKE '7%'", "23"),
        ("label = code", "24"),
        ("tag = code", "24"),
        ("day = '2024-01-01'", "14"),
        ("year(day) = 2024 AND day > date'2024-01-01'", "2"),
        ("sure = true", "13"),
        ("big = 9007199254740993", "1"),
        ("substr(label, 1, 2) = '00' OR trim(w) = '9.0'", "1"),
        ("string(w) > string(x)", "12"),
        ("id % 2 = 0 AND w IS NOT NULL", "24"),
    ],
)
@pytest.mark.runtime
def test_text_dates_and_long_ids_are_compared_as_written(spark, tmp_path, where, ids):
    assert kept(spark, tmp_path, where) == ids


@pytest.mark.parametrize("where", ["w > x", "cast(w AS double) > 0.6 AND id != 1"])
@pytest.mark.runtime
def test_a_filter_reads_decimal_commas(spark, tmp_path, where):
    assert kept(spark, tmp_path, where, TABLE.replace(",", ";").replace("0.", "0,")) == "24"


@pytest.mark.parametrize(
    ("where", "ids"),
    [("gap > w", "1"), ("coalesce(gap, 0) > 9", "1"), ("try_cast(gap AS double) > 5", "14")],
)
@pytest.mark.runtime
def test_text_among_compared_numbers_is_refused_until_it_is_named(spark, tmp_path, where, ids):
    with pytest.raises(InputError, match=r"'gap'.*'NA'.*--truth-null"):
        kept(spark, tmp_path, where, role="truth")
    assert kept(spark, tmp_path, where, null=["NA"]) == ids
