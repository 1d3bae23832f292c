"""A notebook stores and gates runs by the same path as a job."""

import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import spark_clustereval as ce
from spark_clustereval.runs.store.tables import SCHEMAS
from tests.support.jobs import fails, run
from tests.support.oracles import partitions

GATES = ["bcubed_f1 >= 0.5", "bcubed_f1 drop <= 0.01"]


@pytest.mark.runtime
@pytest.mark.slow
def test_a_notebook_keeps_a_history_that_a_job_continues(spark, place, capsys):
    where = {key.removeprefix("output_"): value for key, value in place.output.items()}
    where |= {"dataset": "d", "gates": GATES, "output_format": place.format}
    good, bad = (partitions(spark, "ab cd", each) for each in ("ab cd", "abc d"))
    first = ce.write_run(spark, ce.Evaluation(good, label_col="label"), new_baseline=True, **where)
    assert [each.passed for each in first.verdicts] == [True, None]
    second = ce.write_run(spark, ce.Evaluation(good, label_col="label"), **where)
    assert (second.passed, second.verdicts[1].previous_run_id) == (True, first.run_id)
    with pytest.raises(ce.GatesFailed, match=r"drop <= 0.01 fails for prediction: 0.29") as failure:
        ce.write_run(spark, ce.Evaluation(bad, label_col="label"), **where)
    third = failure.value.run
    assert (third.passed, failure.value.verdicts) == (False, third.verdicts)
    assert place.finished("runs", third.run_id).first().status == "failed_gates"
    options = place.options | place.source("rows", bad) | {"gates": GATES[1]}
    assert f"in run {second.run_id!r}" in fails(capsys, "evaluate", code=3, **options)


@pytest.fixture(scope="module")
def inputs(spark, tmp_path_factory):
    folder, ids = tmp_path_factory.mktemp("inputs"), np.arange(24)
    rows = pd.DataFrame({"id": ids, "prediction": ids // 6, "old": ids // 8, "label": ids // 4})
    rows.assign(x=ids // 6 * 9.0 + ids % 3, city=ids % 2).to_parquet(folder / "rows.parquet")
    scores = np.where(ids[1:] % 4, 0.9, 0.2) + ids[1:] / 1000
    pairs = pd.DataFrame({"id_l": ids[:-1], "id_r": ids[1:], "score": scores})
    pairs.to_parquet(folder / "pairs.parquet")
    return folder, *(spark.read.parquet(f"{folder}/{name}.parquet") for name in ("rows", "pairs"))


def stored(output):
    """Every table but `runs`, without what must differ between two runs."""
    tables = (path for path in output.iterdir() if path.name in SCHEMAS and path.name != "runs")
    found = {}
    for path in tables:
        frame = pd.read_parquet(path).drop(
            columns=["run_id", "run_key", "created_at"], errors="ignore"
        )
        found[path.name] = sorted(frame.round(9).to_csv(index=False).splitlines())
    return found


def assert_same_run(spark, tmp_path, job, result, flags, gate, **own):
    """The job and the notebook store the same tables, and measure from each other's run."""
    own |= {"dataset": "d", "gates": gate, "new_baseline": True}
    as_flags = {key: ",".join(v) if isinstance(v, list) else v for key, v in own.items()}
    run(job, output=tmp_path / "job", **flags, **as_flags)
    ce.write_run(spark, result, output=tmp_path / "python", **own)
    tables = stored(tmp_path / "job")
    assert tables == stored(tmp_path / "python")
    assert {"metrics", "gates", *own.get("tables", ())} <= tables.keys()
    again = ce.write_run(spark, result, output=tmp_path / "job", dataset="d", gates=gate)
    assert {each.judged for each in again.verdicts} == {0}


@pytest.mark.slow
def test_the_evaluate_job(spark, inputs, tmp_path):
    folder, df, _ = inputs
    options = {"label_col": "label", "features_col": "x", "id_col": "id"}
    both = [ce.Evaluation(df, cluster_col=name, **options) for name in ("prediction", "old")]
    flags = options | {"input": folder / "rows.parquet", "cluster_col": "prediction,old"}
    tables = ["per_class", "per_item", "cluster_profiles"]
    gate = "silhouette drop <= 0"
    assert_same_run(spark, tmp_path, "evaluate", both, flags, gate, tables=tables, slice_col="city")


@pytest.mark.slow
def test_the_compare_job(spark, inputs, tmp_path):
    folder, df, _ = inputs
    options = {"baseline_col": "old", "label_col": "label", "id_col": "id"}
    flags, tables = options | {"input": folder / "rows.parquet"}, ["id_map", "moved_items"]
    result, gate = ce.compare(df, **options), "split_rate rise <= 0"
    assert_same_run(spark, tmp_path, "compare", result, flags, gate, tables=tables)


def test_the_sweep_job(spark, inputs, tmp_path):
    folder, df, _ = inputs
    result = ce.sweep(df, cluster_cols={3: "old", 4: "prediction"}, features_col="x")
    flags = {"input": folder / "rows.parquet", "features_col": "x"}
    flags["cluster_cols"] = "3=old,4=prediction"
    assert_same_run(spark, tmp_path, "sweep", result, flags, "best_k_silhouette drop <= 0")


@pytest.mark.slow
def test_the_thresholds_job(spark, inputs, tmp_path):
    folder, df, pairs = inputs
    options = {"id_col": "id", "label_col": "label"}
    flags = options | {"input": folder / "rows.parquet", "pairs": folder / "pairs.parquet"}
    curve, gate = ce.threshold_curve(df, pairs=pairs, **options), "best_bcubed_f1 drop <= 0"
    assert_same_run(spark, tmp_path, "thresholds", curve, flags, gate, weak_links=0.5)


@pytest.mark.slow
def test_only_a_choice_and_no_question_changes_what_a_curve_stores(spark, inputs, tmp_path):
    _, df, pairs = inputs
    curve = ce.threshold_curve(df, pairs=pairs, id_col="id", label_col="label")
    options = {"dataset": "d", "tables": "suspect_clusters"}
    ce.write_run(spark, curve, output=tmp_path / "before", **options)
    assert curve.best(where="bcubed_precision >= 2") is None
    ce.write_run(spark, curve, output=tmp_path / "after", **options)
    assert stored(tmp_path / "after") == stored(tmp_path / "before")

    choice = {"best": "bcubed_precision", "best_where": "bcubed_recall >= 0.5"}
    ce.write_run(spark, curve, output=tmp_path / "chosen", **options, **choice)
    threshold = curve.best(choice["best"], where=choice["best_where"])
    suspects = pd.read_parquet(tmp_path / "chosen" / "suspect_clusters")
    assert threshold != curve.best()
    assert set(suspects.parameter) == {threshold}


def answer(path):
    book = openpyxl.load_workbook(path)
    for row in book.active.iter_rows(min_row=2):
        row[1].value = "yes" if row[4].value == row[5].value else "no"
    book.save(path)
    return list(book.active.values)


@pytest.mark.runtime
@pytest.mark.slow
def test_the_review_job(spark, inputs, tmp_path):
    folder, df, _ = inputs
    flags = {"id_col": "id", "show_cols": "label", "size": 20, "sheet": tmp_path / "job.xlsx"}
    run("review", input=folder / "rows.parquet", output=tmp_path / "job", dataset="d", **flags)
    sample, sheet = (
        ce.sample_for_review(df, id_col="id", size=20, seed=np.int64(0)),
        tmp_path / "python.xlsx",
    )
    ce.write_run(spark, sample, output=tmp_path / "python", dataset="d")
    ce.write_review_sheet(sample, sheet, records=df, id_col="id", show_cols=["label"])
    assert answer(sheet) == answer(flags["sheet"])
    scores = ce.estimate_from_review(ce.read_review_sheet(spark, sheet, sample=sample))
    by_the_store = ce.read_review_sheet(spark, sheet, output=tmp_path / "job")
    assert ce.estimate_from_review(by_the_store) == scores
    low, high = scores.interval("bcubed_precision")
    assert low < ce.bcubed(df)["bcubed_precision"] < high
    gate = "bcubed_precision drop <= 0"
    assert_same_run(spark, tmp_path, "review", scores, {"answers": sheet}, gate)


def test_a_stability_a_report_and_a_date(spark, inputs, tmp_path):
    result = ce.stability(inputs[1], cluster_cols=["prediction", "old"])
    day = datetime.date(2026, 5, 1)
    found = ce.write_run(
        spark, result, output=tmp_path, dataset="d", report=True, as_of=day, run_id=day
    )
    assert "Least stable clusters" in found.report
    (record,) = pd.read_parquet(tmp_path / "runs").itertuples()
    assert (record.run_id, record.job) == ("2026-05-01", "stability")
    assert json.loads(record.options)["as_of"] == "2026-05-01T00:00:00+00:00"
    assert len(pd.read_parquet(tmp_path / "stability")) == 4


def test_mistakes_are_named_as_python_spells_them(spark, inputs, tmp_path):
    df, where = inputs[1], {"output": tmp_path, "dataset": "d"}
    ev = ce.Evaluation(df, label_col="label")
    for result, options, message in [
        (ev, {"tables": ["per_item"]}, "needs id_col or show_cols"),
        (ev, {"schema": "default"}, "either output or schema"),
        (ev, {"weak_links": 0.5}, "takes no weak_links"),
        (ev, {"as_of": "May"}, "ISO 8601"),
        (df, {}, "takes an Evaluation"),
        (ev.scores(), {}, "give the Evaluation itself"),
        ([ev, ce.Evaluation(df, cluster_col="old")], {}, "differ in cluster_col and in nothing"),
    ]:
        with pytest.raises(ce.InputError, match=message):
            ce.write_run(spark, result, **where | options)
    with pytest.raises(ce.GatesFailed, match="give new_baseline=True once"):
        ce.write_run(spark, ev, gates=GATES, **where)


def test_an_evaluation_serves_on_after_its_run_and_keeps_its_secrets(spark, inputs, tmp_path):
    df, staging = inputs[1], tmp_path / "scratch?sig=hunter22"
    options = {"label_col": "label", "features_col": "x", "id_col": "id", "seed": np.int64(1)}
    with ce.Evaluation(
        df.drop("label"), truth=df.select("id", "label"), staging=staging, **options
    ) as ev:
        ce.write_run(spark, ev, output=tmp_path / "out", dataset="d")
        page = ev.report()
    stored_options = pd.read_parquet(tmp_path / "out" / "runs").options[0]
    assert json.loads(stored_options)["seed"] == 1
    assert "hunter22" not in stored_options + page
