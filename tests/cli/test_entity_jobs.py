"""The jobs for judged pairs, a chosen threshold, labelled entities and lasting ids."""

import openpyxl
import pandas as pd
import pytest

import spark_clustereval as ce
from tests.support.jobs import fails, metric_values, run

IDS = [f"{n:03}" for n in range(60)]


def save(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


@pytest.fixture
def records(tmp_path):
    clusters = [(n + 1) // 3 for n in range(60)]
    return save(
        tmp_path / "records.csv",
        key=IDS,
        prediction=clusters,
        born=[n // 3 for n in range(60)],
        secret="private",
    )


@pytest.mark.slow
def test_judged_pairs_in_both_jobs(spark, records, tmp_path, capsys):
    same = [n % 3 < 2 for n in range(59)]
    truth = save(
        tmp_path / "judged.csv",
        a=IDS[:-1],
        b=IDS[1:],
        verdict=["Yes" if each else "no" for each in same],
    )
    options = {
        "input": records,
        "id_col": "key",
        "truth": truth,
        "truth_pairs": "a,b",
        "truth_match_col": "verdict",
    }
    message = fails(
        capsys, "evaluate", 3, output=tmp_path / "one", gates="judged_recall >= 0.9", **options
    )
    assert "judged_recall >= 0.9 fails for prediction: 0.5" in message
    assert spark.read.parquet(str(tmp_path / "one/wrong_pairs")).count() == 39
    assert "does not go with" in fails(
        capsys, "evaluate", output=tmp_path / "one", slice_col="born", **options
    )
    scores = [0.9 - n / 1000 if each else 0.3 for n, each in enumerate(same)]
    pairs = save(tmp_path / "pairs.csv", id_l=IDS[:-1], id_r=IDS[1:], score=scores)
    choice = {
        "best": "judged_recall",
        "best_where": "judged_precision >= 0.99",
        "conflict_cols": "born",
    }
    shown = {"tables": "suspect_clusters", "report": tmp_path / "page.html"}
    run(
        "thresholds",
        pairs=pairs,
        output=tmp_path / "two",
        gates="best_judged_f1 >= 1",
        **options,
        **choice,
        **shown,
    )
    assert (
        metric_values(spark, tmp_path / "two", "parameter IS NULL")["chosen_threshold"]
        == scores[-1]
    )
    suspects = spark.read.parquet(str(tmp_path / "two/suspect_clusters")).orderBy("rank")
    assert (suspects.count(), suspects.first().cluster) == (20, "057")
    assert "private" not in (tmp_path / "page.html").read_text()
    assert not list((tmp_path / "two").glob("_*"))


def label(sheet, draws=None):
    """Fill the sheet in as a person would, for whom each three records are one entity."""
    book, wanted, done = openpyxl.load_workbook(sheet), set(), 0
    for _, match, role, key, *_ in book.active.iter_rows(min_row=2):
        if role.value == "drawn":
            if (done := done + 1) > (draws or done):
                break
            wanted, match.value = set(IDS[int(key.value) // 3 * 3 :][:3]) - {key.value}, "yes"
        elif role.value == "same?":
            match.value = "y" if key.value in wanted else "n"
            wanted.discard(key.value)
        elif wanted:
            key.value = wanted.pop()
    book.save(sheet)


@pytest.mark.slow
def test_labelled_entities_remember_their_population(spark, records, tmp_path, capsys):
    sheet, output = tmp_path / "label.xlsx", tmp_path / "out"
    options = {"input": records, "id_col": "key", "output": output}
    run("review", entities=True, size=40, show_cols="born", sheet=sheet, **options)
    assert "No draw" in fails(capsys, "review", answers=sheet, **options)
    label(sheet)
    run("review", answers=sheet, run_id="then", **options)
    then = metric_values(spark, output, "run_id = 'then'")
    assert then["bcubed_recall"] == pytest.approx(5 / 9)
    rows = pd.read_csv(records, dtype=str)
    pd.concat([rows, rows.assign(key="new" + rows.key)]).to_csv(records, index=False)
    run("review", answers=sheet, run_id="now", gates="bcubed_precision drop <= 0", **options)
    now = metric_values(spark, output, "run_id = 'now'")
    assert (now["bcubed_precision"], now["n_added_since_labelling"]) == (
        pytest.approx(then["bcubed_precision"]),
        60,
    )
    book = openpyxl.load_workbook(sheet)
    book.active.append([book.active["A2"].value, None, None, "typo"])
    book.save(sheet)
    assert "'typo', which no record has or had" in fails(capsys, "review", answers=sheet, **options)
    book.active["C2"] = "done"
    book.save(sheet)
    assert "in the column role" in fails(capsys, "review", answers=sheet, **options)


def test_the_same_from_python_with_a_sheet_that_is_half_done(spark, tmp_path):
    df = spark.createDataFrame(pd.DataFrame({"key": IDS, "prediction": range(60), "name": "=1+1"}))
    sheet, place = tmp_path / "label.xlsx", {"id_col": "key", "output": tmp_path / "out"}
    ce.write_labelling_sheet(df, sheet, show_cols=["name"], dataset="people", size=30, **place)
    label(sheet, draws=10)
    scores = ce.estimate_from_sample(df, **ce.read_labelling_sheet(df, sheet, **place))
    assert (scores["bcubed_precision"], scores["bcubed_recall"]) == pytest.approx((1, 1 / 3))
    assert scores["n_classes"] <= 10


@pytest.mark.slow
def test_the_registry_outlasts_bad_runs(spark, records, tmp_path, capsys, monkeypatch):
    output = tmp_path / "out"
    options = {
        "id_col": "key",
        "output": output,
        "dataset": "people",
        "gates": "changed_id_share <= 0.1",
    }
    broken = save(tmp_path / "broken.csv", key=IDS, prediction=0)

    def registry():
        return sorted(ce.read_registry(spark, output=output, dataset="people").collect())

    assert "--new-baseline" in fails(capsys, "assign_ids", input=records, **options)
    run("assign_ids", input=records, run_id=1, new_baseline=True, **options)
    first = registry()
    fails(capsys, "assign_ids", 3, input=broken, run_id=2, **options)
    with monkeypatch.context() as patch:
        patch.setattr("spark_clustereval.runs.store.attempts.Attempt.commit", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run("assign_ids", input=broken, **options | {"gates": "n_rows >= 1"})
    assert registry() == first
    grown = pd.read_csv(records, dtype=str)
    pd.concat([grown, grown[:1].assign(key="x")]).to_csv(records, index=False)
    run("assign_ids", input=records, run_id=3, **options)
    third = registry()
    assert {row.entity_id for row in third} == {row.entity_id for row in first}
    assert spark.read.parquet(str(output / "entity_ids")).where("run_id = '3'").count() == 61
    assert "stay as they are" in fails(capsys, "assign_ids", 3, input=broken, run_id=3, **options)
    assert registry() == third
    df = spark.read.csv(str(records), header=True)
    with pytest.raises(ce.InputError, match="of run '3', but its ids were made without"):
        ce.write_run(spark, ce.assign_ids(df, id_col="key"), output=output, dataset="people")
