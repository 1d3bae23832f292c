"""A column that no option names, and a secret in a path, reach no table, report, sheet or log."""

import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from spark_clustereval.definitions import STORED_BREAKDOWNS
from tests.support.jobs import fails, run

MARKER, NUMBER = "zqsecret", 987654321
# As a glob, a path with this signature finds the local file that has it in its name.
SIGNATURE = f"?sv=1&sig={MARKER}"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, ids = tmp_path_factory.mktemp("private"), np.arange(40)
    # They come first, where a report that took the first few columns would find them.
    private = {"email": [f"{MARKER}{i % 2}@example.com" for i in ids], "ssn": NUMBER + ids % 2 / 8}
    rows = pd.DataFrame(private | {"id": ids, "prediction": ids // 10, "old": ids // 8})
    rows = rows.assign(city=np.where(ids < 20, "Leeds", "York"), title=[f"w{i // 10}" for i in ids])
    rows["features"] = [[i // 10 * 5 + i % 3, NUMBER / 1e9] for i in ids]
    rows.to_parquet(folder / "rows.parquet")
    label = np.where(ids == 3, 1, ids // 20)
    pd.DataFrame({"note": MARKER, "id": ids, "label": label}).to_parquet(folder / "truth.parquet")
    pairs = {"why": MARKER, "id_l": ids[:-1], "id_r": ids[1:], "score": (ids[1:] % 10 + 1) / 10}
    pd.DataFrame(pairs).to_parquet(folder / "pairs.parquet")
    for file in list(folder.iterdir()):
        shutil.copy(file, f"{file}{SIGNATURE}")
    return folder


def everything_in(folder):
    """All that the files of a folder say, as text."""
    texts = []
    for file in (path for path in folder.rglob("*") if path.is_file()):
        if file.suffix == ".parquet":
            texts.append(pd.read_parquet(file).to_csv())
        elif file.suffix == ".xlsx":
            with zipfile.ZipFile(file) as book:
                texts += [book.read(name).decode() for name in book.namelist()]
        else:
            texts.append(file.read_text("latin-1"))
    return "\n".join(texts)


def assert_private(text):
    assert [secret for secret in (MARKER, str(NUMBER), "9.87654321") if secret in text] == []


JOBS = {
    "evaluate": {
        "tables": ",".join(STORED_BREAKDOWNS),
        "features_col": "FEATURES",
        "text_col": "title",
        "show_cols": "city",
        "stability_cols": "old",
        "slice_col": "city",
    },
    "compare": {"baseline": "rows", "baseline_col": "old", "tables": "id_map,moved_items"},
    "sweep": {"assignments": "rows", "cluster_cols": "4=prediction,5=old"},
    "thresholds": {"pairs": "pairs", "weak_links": 0.2},
    "review": {"show_cols": "city", "size": 5},
}


@pytest.mark.parametrize("job", JOBS)
def test_no_job_shows_what_was_not_named(spark, files, tmp_path, capfd, job):
    options = {"input": "rows", "id_col": "id", "output": tmp_path / "out"} | JOBS[job]
    options |= {"report": tmp_path / "report.html", "store_report": True, "gates": "n_rows >= 0"}
    if job == "review":
        options["sheet"] = tmp_path / "sheet.xlsx"
    else:
        options |= {"truth": "truth", "label_col": "label"}
    for role in {"input", "truth", "baseline", "assignments", "pairs"} & options.keys():
        options[role] = f"{files}/{options[role]}.parquet{SIGNATURE}"
        options[f"{role}_format"] = "parquet"
    run(job, **options)
    run("history", output=tmp_path / "out")
    written = everything_in(tmp_path)
    assert "rows.parquet" in written
    assert ("Leeds" in written) == ("show_cols" in options)
    assert_private(written + "".join(capfd.readouterr()))


def test_a_report_shows_the_columns_that_are_named(spark, files):
    df = spark.read.parquet(str(files / "rows.parquet"))
    ev = ce.Evaluation(df, label_col="old", features_col="features")
    assert_private(ev.report() + ce.report(df) + ce.report(df, label_col="old"))
    assert "Leeds" not in ev.report()
    assert "give id_col or show_cols" in ev.report()
    assert f"{MARKER}1@example.com" in ev.report(show_cols=["EMAIL"])
    with pytest.raises(ce.InputError, match=r"'e-mail' \(show_cols\) does not exist"):
        ev.report(show_cols=["e-mail"])


def test_a_stored_table_needs_its_columns_named(spark, files, tmp_path, capsys):
    options = {"input": files / "rows.parquet", "label_col": "old", "output": tmp_path}
    assert "--id-col or --show-cols" in fails(capsys, "evaluate", tables="per_item", **options)
    assert "--cols" in fails(capsys, "evaluate", tables="describe_clusters", **options)
    sheet = {"input": options["input"], "id_col": "id", "sheet": tmp_path / "sheet.xlsx"}
    assert "--show-cols" in fails(capsys, "review", output=tmp_path, **sheet)
    run("evaluate", tables="per_item,describe_clusters", show_cols="city", cols="city", **options)
    assert set(pd.read_parquet(tmp_path / "per_item").row) == {
        '{"city":"Leeds"}',
        '{"city":"York"}',
    }
    assert set(pd.read_parquet(tmp_path / "describe_clusters").column) == {"city"}


@pytest.mark.parametrize(
    "last_row", [f"{MARKER},1,1,extra", f'"{MARKER}"x",1,1', f'1,1,"{MARKER}', f"{MARKER},1"]
)
def test_the_error_for_a_malformed_row_does_not_quote_it(spark, tmp_path, capsys, last_row):
    (tmp_path / "rows.csv").write_text(f"email,prediction,label\n{MARKER},0,0\n{last_row}\n")
    options = {"input": tmp_path / "rows.csv", "label_col": "label", "output": tmp_path / "out"}
    message = fails(capsys, "evaluate", **options)
    assert "rows.csv" in message
    assert_private(message)
