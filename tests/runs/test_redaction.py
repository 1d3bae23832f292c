"""Credentials appear nowhere, and the text of a filter only in `runs.options`."""

import traceback

import pytest

import spark_clustereval as ce
from spark_clustereval.cli.main import main
from spark_clustereval.runs.redaction import keeping_secrets, without_credentials
from spark_clustereval.sources.source import Source
from tests.support.jobs import fails, run

SECRET, PERSON = "SECRET0123", "ann.private"


@pytest.mark.parametrize(
    ("uri", "safe"),
    [
        ("s3a://key:se/cr+et@bucket/a@b", "s3a://bucket/a@b"),
        ("ftp://ann:p@ss@host:21/rows", "ftp://host:21/rows"),
        ("https://token@host/rows.csv?sv=1&sig=a/b%3D", "https://host/rows.csv"),
        ("abfss://box:key@account/rows?sig=x", "abfss://account/rows"),
        ("abfss://box@account/rows", None),
        ("hdfs://namenode:8020/user/ann@example.org/rows", None),
        ("data/day=2026-05-0?/hour=3/part-?.csv", None),
    ],
)
def test_only_credentials_are_removed_from_a_uri(uri, safe):
    assert without_credentials(uri) == Source(uri).name == (safe or uri)
    assert str(Source(uri)) == f"--input {safe or uri}"


def test_an_error_of_another_program_loses_only_the_secret():
    options = {"input": f"ftp://ann:{SECRET}%2F@host/rows", "input_table": None}
    with pytest.raises(RuntimeError, match="login refused") as failure, keeping_secrets(options):
        raise OSError(f"login refused for ann with {SECRET}/")
    assert SECRET not in "".join(traceback.format_exception(failure.value))
    with pytest.raises(OSError, match="no space"), keeping_secrets(options):
        raise OSError("no space")


def test_mistakes_in_the_options_show_no_credentials(tmp_path, capsys):
    uri = f"file://ann:{SECRET}@/rows"
    (tmp_path / "broken.yaml").write_text(f"input: {uri}: x")
    for flags in ([uri], [f"--config={tmp_path}/broken.yaml"], [f"--config={uri}"]):
        with pytest.raises(SystemExit):
            main(["evaluate", *flags])
        assert SECRET[:4] not in capsys.readouterr().err


@pytest.fixture
def signed(tmp_path):
    """A file whose name looks like a signed URI, and which a glob of that text finds."""
    path = tmp_path / f"rows.csv?sv=1&sig={SECRET}"
    path.write_text("id,prediction,label,who\n1,0,a,x\n2,0,a,x\n3,1,b,x\n4,1,a,x\n")
    return path


@pytest.mark.slow
def test_no_table_log_or_report_holds_a_secret(spark, signed, tmp_path, capsys):
    output, report = tmp_path / f"out?token={SECRET}", tmp_path / "report.html"
    options = {"id_col": "id", "label_col": "label", "output": output, "store_report": True}
    for role in ("input", "truth", "baseline"):
        options |= {role: signed, f"{role}_format": "csv"}
    options |= {"gates": "split_rate rise <= 0", "tables": "id_map,moved_items"}
    run("compare", new_baseline=True, **options)
    # A signature expires, and the history goes on.
    renewed = signed.rename(f"{signed}4")
    options |= dict.fromkeys(("input", "truth", "baseline"), renewed)
    run("compare", input_where=f"who != '{PERSON}'", report=report, **options)
    run("history", output=output)
    texts = [*capsys.readouterr(), report.read_text()]
    assert "--input-where differs" in texts[1]
    for table in output.iterdir():
        for row in spark.read.parquet(str(table).replace("?", r"\?")).collect():
            cells = row.asDict()
            assert SECRET not in str(cells)
            texts.append(str(cells | {"options": None}))
    assert [text for text in texts if SECRET in text or PERSON in text] == []
    assert PERSON in str(spark.read.parquet(f"{tmp_path}/out*/runs").select("options").collect())


@pytest.mark.runtime
def test_no_error_holds_a_secret(spark, signed, tmp_path, capsys):
    good = {"input": signed, "input_format": "csv", "output": tmp_path / "out"}
    spark.range(2).toDF("prediction").write.parquet(str(tmp_path / "rows"))
    plain = {"input": tmp_path / "rows", "input_format": "parquet"}
    for mistake in (
        {"input": f"{signed}/missing"},
        {"input": f"file://ann:{SECRET}@{tmp_path}/missing"},
        {"input_format": "parquet"},
        {"label_col": "missing"},
        {"output": f"file://ann:{SECRET}@{tmp_path}/out"},
        {"input_where": f"who = '{PERSON}' '"},
        {"input_where": f'`{PERSON}` = "{PERSON}"'},
        plain | {"input_where": f"array(1) = '{PERSON}'"},
        plain | {"input_where": f"prediction = 7 OR 1 '{PERSON}'"},
    ):
        message = fails(capsys, "evaluate", **good | mistake)
        assert SECRET not in message, mistake
        assert PERSON not in message, mistake
    with pytest.raises(ce.InputError, match=r"missing'? holds no finished run"):
        ce.read_runs(spark, output=f"{tmp_path}/missing?sig={SECRET}")
