"""What a release made public keeps working. Additions are allowed.

Each `fixtures/api-*.json` lists one release's names, and never changes. In a signature there, a
slash marks an argument that may be given by position. A job's option is [default, what it takes].
These tests use nothing but the public names, so they hold however the code behind them is laid out.
"""

import inspect
import json
import runpy
import sys
from functools import reduce
from pathlib import Path

import pandas as pd
import pytest

import spark_clustereval as ce
from spark_clustereval.cli.main import main

ROOT = Path(__file__).parent.parent
RELEASES = {
    name: json.loads((ROOT / f"tests/fixtures/api-{name}.json").read_text())
    for name in ("73181bb", "b171072")
}
FIRST = RELEASES["73181bb"]
# None means the estimator's own setting here, and the released default where there is none.
FOLLOW_THE_ESTIMATOR = {("sweep", "features_col"), ("sweep", "distance")}
# CHANGELOG.md has the upgrade steps for these defaults.
CHANGED = {"unclustered", "projection", "title"}
EXAMPLES = {
    "text": ["a"],
    "list": ["a,b"],
    "ks": ["2-4,7"],
    "int": ["60"],
    "float": ["1.0"],
    "numbers": ["0.5,0.9"],
    "moment": ["2026-04-01"],
    "switch": ["true", "false", "yes", "no"],
}
ROWS = {
    "prediction": [0, 0, 1, 1],
    "k3": [0, 1, 2, 2],
    "label": [0, 0, 0, 1],
    "x": [1.0, 2, 8, 9],
}
SMALLEST_RUNS = {
    "evaluate": {"label_col": "label"},
    "compare": {"baseline_col": "k3"},
    "sweep": {"features_col": "x", "cluster_cols": "k3"},
}


def each_of(kind):
    return [(release, name) for release, listed in RELEASES.items() for name in listed[kind]]


def flag(key):
    return "--" + key.replace("_", "-")


def refusal(capsys, arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 2
    return capsys.readouterr().err


def test_names():
    names = {name for _, name in each_of("names")}
    assert names <= set(ce.__all__)
    assert all(hasattr(ce, name) for name in names)
    for kind, attributes in RELEASES["b171072"]["attributes"].items():
        assert [name for name in attributes if not hasattr(getattr(ce, kind), name)] == []
    assert issubclass(ce.InputError, ValueError)
    assert issubclass(ce.Report, str)


@pytest.mark.parametrize(("release", "name"), each_of("functions"))
def test_arguments_and_defaults(release, name):
    function = reduce(getattr, name.split("."), ce)
    now = {n: p for n, p in inspect.signature(function).parameters.items() if n != "self"}
    released = []
    for position, entry in enumerate(RELEASES[release]["functions"][name]):
        argument, _, default = entry.lstrip("/").partition("=")
        released.append(argument)
        found = now[argument]
        assert found.kind in (found.KEYWORD_ONLY, found.POSITIONAL_OR_KEYWORD)
        if entry.startswith("/"):
            assert (list(now)[position], found.kind) == (argument, found.POSITIONAL_OR_KEYWORD)
        if (
            default
            and argument not in CHANGED
            and not ((name, argument) in FOLLOW_THE_ESTIMATOR and found.default is None)
        ):
            assert repr(found.default) == default, argument
    added = [p for n, p in now.items() if n not in released]
    named = [p for p in added if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    assert [p.name for p in named if p.default is p.empty] == []


@pytest.mark.slow
def test_results(spark):
    df = spark.createDataFrame(pd.DataFrame(ROWS)).selectExpr("*", "array(x) AS features")
    sweep = ce.sweep(df, cluster_cols={2: "prediction", 3: "k3"})
    for attribute in ("elbow", "elbow_clarity", "recommended", "indices_agree", "notes"):
        assert hasattr(sweep, attribute)
    assert sweep.scores[2].method("silhouette") == "exact, euclidean"
    columns = ["metric", "value", "ci_low", "ci_high", "method", "note"]
    assert sweep.scores[2].to_df(spark).columns == columns
    assert sweep.to_df(spark).columns == ["parameter", *columns]
    change = ce.compare(df, baseline_col="k3")
    assert change.scores["n_baseline_clusters"] == 3
    assert " ".join(change.splits.columns) == "baseline_cluster size n_clusters main_cluster moved"
    assert " ".join(change.merges.columns) == (
        "cluster size n_baseline_clusters main_baseline_cluster moved"
    )


def test_a_report_takes_every_option_of_evaluate(spark):
    entries = (entry.split("=") for entry in FIRST["functions"]["evaluate"][1:])
    options = {name: eval(default) for name, default in entries} | {"label_col": "missing"}
    with pytest.raises(ce.InputError, match="'missing'"):
        ce.report(spark.createDataFrame(pd.DataFrame(ROWS)), **options)


@pytest.mark.parametrize(("release", "name"), each_of("evaluators"))
def test_ml_params(release, name):
    evaluator = getattr(ce.ml, name)()
    of_evaluate = inspect.signature(ce.evaluate).parameters
    for param, default in RELEASES[release]["evaluators"][name].items():
        title = param[0].upper() + param[1:]
        if default is None:
            argument = "".join(f"_{c.lower()}" if c.isupper() else c for c in param)
            default = of_evaluate[argument].default
        else:
            assert param in CHANGED or getattr(evaluator, f"get{title}")() == default
        assert evaluator.extractParamMap().get(evaluator.getParam(param), default) == default
        changed = getattr(getattr(ce.ml, name)(), f"set{title}")(default)
        assert getattr(changed, f"get{title}")() == default
        assert getattr(ce.ml, name)(**{param: default}).getOrDefault(param) == default


@pytest.mark.parametrize(("release", "job"), each_of("jobs"))
def test_flags_and_config_keys(release, job, capsys, tmp_path):
    """Once an option has been understood, the job goes on to miss its input or its output."""
    for key, (_, takes) in RELEASES[release]["jobs"][job].items():
        values = takes if isinstance(takes, list) else EXAMPLES[takes]
        calls = [[f"{flag(key)}={value}"] for value in values] + [[flag(key), values[0]]]
        if takes == "switch":
            calls.append([flag(key)])
        lines = [f'{key}: "{values[0]}"', f'{key.replace("_", "-")}: "{values[0]}"']
        if takes in ("list", "ks", "numbers"):
            calls.append(2 * calls[0])
            lines.append(f"{key}: [{values[0]}]")
        # A config may not hold this one.
        for index, line in enumerate([] if key == "new_baseline" else lines):
            (tmp_path / f"{index}.yaml").write_text(line)
            calls.append(["--config", str(tmp_path / f"{index}.yaml")])
        missing = "Give --output" if key in ("input", "input_table", "answers") else "Give --input"
        if "input" not in RELEASES[release]["jobs"][job]:
            if key in ("output", "output_schema"):
                # With that, the command has all that it needs, and would run.
                continue
            missing = "Give --output"
        for arguments in calls:
            assert missing in refusal(capsys, [job, *arguments]), arguments


@pytest.mark.parametrize("job", RELEASES["b171072"]["jobs"])
def test_each_job_has_its_script(job):
    assert (ROOT / "jobs" / f"{job}.py").is_file()


def test_gates_know_every_metric(capsys):
    gates = ",".join(f"{name} >= 0" for _, name in each_of("metrics"))
    arguments = ["compare", "--input=a", "--output=b", f"--gates={gates}"]
    assert "Give --baseline-col" in refusal(capsys, arguments)


@pytest.mark.parametrize("job", FIRST["jobs"])
@pytest.mark.slow
def test_the_scripts_run_with_the_released_defaults(spark, job, tmp_path, monkeypatch):
    pd.DataFrame(ROWS).to_parquet(tmp_path / "rows.parquet")
    given = {"input": tmp_path / "rows.parquet", "output": tmp_path} | SMALLEST_RUNS[job]
    monkeypatch.setattr(sys, "argv", [job, *(f"{flag(key)}={v}" for key, v in given.items())])
    runpy.run_path(str(ROOT / "jobs" / f"{job}.py"), run_name="__main__")
    used = json.loads(pd.read_parquet(tmp_path / "runs").options[0])
    defaults = {key: v[0] for key, v in FIRST["jobs"][job].items() if key not in {*given, *CHANGED}}
    assert {key: used[key] for key in defaults} == defaults
