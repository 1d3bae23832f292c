"""Sets, dates and booleans in text files score as they do with their types."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_score

import spark_clustereval as ce
from spark_clustereval.sources.reading import Reader
from spark_clustereval.sources.source import Source
from tests.support.jobs import fails, metric_values, run

CLUSTERS = [0, 0, 1, 1]


def saved(folder, ending="csv", **columns):
    table, path = pd.DataFrame({"prediction": CLUSTERS, **columns}), folder / f"rows.{ending}"
    if ending == "csv":
        table.to_csv(path, index=False)
    else:
        table.to_json(path, orient="records", lines=True)
    return path


def read(spark, path, *mixed):
    return Reader(spark).read(Source(str(path)), mixed=mixed)


@pytest.mark.runtime
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[1,20]", [1, 20]),
        ("[ 1 20]", [1, 20]),
        ("[1. 0.5]", [1.0, 0.5]),
        ("[True, False]", [True, False]),
        ('["red wine", "a, b", null]', ["red wine", "a, b", None]),
        ("['tea' \"it's\"]", ["tea", "it's"]),
        ("[12345678901234567890123]", ["12345678901234567890123"]),
    ],
)
def test_a_list_keeps_the_type_of_its_items(spark, tmp_path, text, value):
    rows = read(spark, saved(tmp_path, x=[text, "[]", None, text]), "x").collect()
    assert repr([row.x for row in rows]) == repr([value, [], None, value])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["[red wine]"] * 4, "no whole list"),
        (["[1 ... 9]"] * 4, "no whole list"),
        (["[1]", "[2]", "[3]", "4"], "'4', which is no whole list"),
        (["[0.5]", "['a']"] * 2, "different types"),
        (["15 Jan 24", "Feb 3, 2024"] * 2, "'15 Jan 24' is not written as"),
        (["13/01/2024", "01/13/2024"] * 2, "'13/01/2024' begins with the day and '01/13/2024'"),
        (["2024.1.2", "2024.2.1"] * 2, "category_cols"),
        (["31", "35", "52", "4 8x"], "mostly numbers, but also '4 8x'"),
        (["01/02/2024"] * 4, "'01/02/2024' may begin with the day or with the month"),
        (["2024-02-01", "2024-02-31"] * 2, "'2024-02-31' is not written as"),
        (["2024-02-01", "NA"] * 2, "'NA' is not written as.*--input-null"),
    ],
)
def test_doubtful_text_is_refused(spark, tmp_path, values, cause):
    with pytest.raises(ce.InputError, match=cause):
        read(spark, saved(tmp_path, x=values), "x")


@pytest.mark.parametrize("ending", ["csv", "json"])
def test_dates_lie_near_or_far(spark, tmp_path, ending):
    days = np.array([1, 3, 20, 11])
    dates, times = ([f"2024-01-{day:02}{time}" for day in days] for time in ("", " 10:30:00"))
    df = read(spark, saved(tmp_path, ending, joined=dates, seen=times), "joined", "seen")
    found = ce.silhouette(df, features_col=["joined", "seen"], distance="gower")
    assert found["silhouette"] == pytest.approx(silhouette_score(days[:, None], CLUSTERS))


@pytest.mark.runtime
def test_dates_that_have_one_reading_are_read(spark, tmp_path):
    days = pd.to_datetime(["2024-01-13 09:30", "2024-02-01 00:00", None, "2023-12-05 23:59"])
    forms = ["%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%b-%Y", "%B %d, %Y"]
    forms += ["%d/%m/%Y %H:%M", "%d %b %Y %H:%M:%S"]
    columns = {f"c{n}": days.strftime(form) for n, form in enumerate(forms)}
    columns["short"] = ["1/13/2024", "2/1/2024", None, "12/5/2023"]
    df = read(spark, saved(tmp_path, **columns), *columns)
    texts = df.selectExpr(*(f"string({name}) AS {name}" for name in columns)).collect()
    for name, form in zip(columns, [*forms, ""], strict=True):
        expected = days if "%H" in form else days.normalize()
        assert [row[name] for row in texts] == [None if d is pd.NaT else str(d) for d in expected]


def test_a_job_refuses_amounts_and_keeps_declared_codes(spark, tmp_path, capsys):
    amounts = ["$1.50", "$2.50", "$10.50", "$1,011.50"]
    # As numbers, the two versions would be one.
    path = saved(tmp_path, price=amounts, version=["1.1", "1.1", "1.10", "1.10"])
    given = {"input": path, "output": tmp_path / "out", "distance": "gower"}
    assert "--category-cols price" in fails(capsys, "evaluate", feature_cols="price", **given)
    run("evaluate", feature_cols="version", category_cols="Version", **given)
    assert metric_values(spark, tmp_path / "out")["silhouette"] == 1


def test_a_text_for_missing_is_named_for_any_format(spark, tmp_path):
    path = tmp_path / "rows.parquet"
    pd.DataFrame({"city": ["a", "NA"]}).to_parquet(path)
    df = Reader(spark).read(Source(str(path), null=["NA"]), mixed=["city"])
    assert [row.city for row in df.collect()] == ["a", None]


@pytest.mark.parametrize(
    ("columns", "flag"),
    [
        ({"x": ["[1,2]", "[1,3]", "[7,8]", "[7,9]"]}, "features_col"),
        ({"x": [["a", "b"], ["a", "c"], ["x", "y"], ["x", "z"]]}, "features_col"),
        (
            dict(zip("abcxyz", np.kron(np.eye(2), [[1, 1], [1, 0], [0, 1]]) > 0, strict=True)),
            "feature_cols",
        ),
    ],
)
def test_a_job_scores_sets_from_csv(spark, tmp_path, columns, flag):
    files = {"input": saved(tmp_path, **columns), "output": tmp_path / "out"}
    run("evaluate", distance="jaccard", **{flag: ",".join(columns)}, **files)
    # Each row shares one of three tokens with its own cluster, and none with the other.
    assert metric_values(spark, tmp_path / "out")["silhouette"] == pytest.approx(1 / 3)


def test_a_job_sends_categories_to_gower(spark, tmp_path, capsys):
    files = {"input": saved(tmp_path, city=list("aabb")), "output": tmp_path / "out"}
    assert "--distance gower" in fails(capsys, "evaluate", feature_cols="city", **files)
    run("evaluate", feature_cols="city", distance="gower", **files)
    assert metric_values(spark, tmp_path / "out")["silhouette"] == 1


def test_a_number_that_is_also_an_id_stays_a_number(spark, tmp_path):
    ages = np.array([1, 3, 20, 11])
    files = {"input": saved(tmp_path, age=ages), "output": tmp_path / "out"}
    run("evaluate", feature_cols="age", id_col="age", distance="gower", **files)
    found = metric_values(spark, tmp_path / "out")["silhouette"]
    assert found == pytest.approx(silhouette_score(ages[:, None], CLUSTERS))


def test_hamming_takes_any_text_as_it_is(spark, tmp_path):
    path = saved(
        tmp_path, rooms=["1", "1", "1", "4+"], day=["1/2/24", "1/2/24", "3/2/24", "3/2/24"]
    )
    run("evaluate", feature_cols="rooms,day", distance="hamming", input=path, output=tmp_path / "o")
    expected = silhouette_score([[0, 0], [0, 0], [0, 1], [1, 1]], CLUSTERS, metric="hamming")
    assert metric_values(spark, tmp_path / "o")["silhouette"] == pytest.approx(expected)
