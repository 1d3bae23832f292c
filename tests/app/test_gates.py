import logging
from datetime import datetime

import pytest

from spark_clustereval import InputError
from spark_clustereval.app.flags import add_output_options
from spark_clustereval.app.gate_log import explain
from spark_clustereval.app.gates import judge, parse_gate
from spark_clustereval.app.history import read_history
from spark_clustereval.app.parser import Parser
from spark_clustereval.app.tables import columns_of, ddl_of


def stored(spark, table, rows):
    names = ["run_id", *columns_of(table), "run_key"]
    full = [row | {"run_key": row["run_id"]} for row in rows]
    return spark.createDataFrame([[row.get(n) for n in names] for row in full], ddl_of(table))


def metric(run_id, name, value, day=9, **more):
    row = {"run_id": run_id, "created_at": datetime(2026, 1, day), "metric": name, "value": value}
    return row | {"dataset": "d", "clustering": "c", "method": "exact"} | more


def finished(run_id, day=1, **more):
    row = {"run_id": run_id, "created_at": datetime(2026, 1, day), "status": "succeeded"}
    return row | {"job": "evaluate", "dataset": "d", "options": "{}"} | more


def verdicts(spark, gates, metrics, runs):
    history = read_history(stored(spark, "runs", runs), "evaluate", "d", "now", {})
    return judge(list(map(parse_gate, gates)), stored(spark, "metrics", metrics), history, "now")


def explained(spark, gates, metrics, runs):
    return explain(list(map(parse_gate, gates)), verdicts(spark, gates, metrics, runs))


def test_verdicts(spark):
    metrics = [
        metric("now", "silhouette", 0.5, ci_low=0.45, ci_high=0.55),
        metric("now", "sse", None, note="undefined: why"),
        metric("now", "purity", 0.8),
        metric("now", "bcubed_f1", 0.9),
        metric("now", "bcubed_f1", 0.4, slice_col="month", slice="may"),
        metric("oldest", "purity", 1.0, 1),
        metric("last", "purity", 0.9, 2),
        metric("last", "bcubed_f1", 0.3, 2, slice_col="month", slice="may"),
        metric("unfinished", "purity", 0.0, 3),
        metric("other", "purity", 0.0, 4, clustering="x"),
        metric("elsewhere", "purity", 0.0, 4, dataset="x"),
        *(metric(name, "purity", 0.0, 5) for name in ("weighted", "trial", "failed", "sweep")),
    ]
    runs = [
        *map(finished, ("oldest", "last", "other", "now")),
        finished("elsewhere", dataset="x"),
        finished("weighted", options='{"weight_col": "w"}'),
        finished("trial", options='{"trial": true}'),
        finished("failed", status="failed_gates"),
        finished("sweep", job="sweep"),
    ]
    expected = {
        "silhouette >= 0.45": [True],
        "silhouette >= 0.46": [False],
        "silhouette<=0.54": [False],
        "sse <= 1e9": [False],
        "sse rise <= 1": [False],
        "rand >= 0": [False],
        "purity drop <= 0.1": [True],
        "purity drop <= 0.09": [False],
        "bcubed_f1 >= 0.5": [False, True],
        "overall bcubed_f1 >= 0.5": [True],
        "bcubed_f1 rise <= 0.05": [False, True],
    }
    rows = verdicts(spark, expected, metrics, runs).collect()
    assert {gate: sorted(r.passed for r in rows if r.gate == gate) for gate in expected} == expected


def test_of_many_failing_slices_the_log_shows_the_worst_few_and_the_total(spark):
    metrics = [metric("now", "bcubed_f1", i / 100, slice_col="s", slice=str(i)) for i in range(51)]
    metrics.append(metric("now", "silhouette", 0.5, ci_low=0.45, ci_high=0.55))
    gates = ["silhouette >= 0.4", "bcubed_f1 >= 0.5", "rand >= 0", "bcubed_f1 >= 0.5"]
    assert explained(spark, gates, metrics, []) == [
        (logging.INFO, "silhouette >= 0.4 passes for c: 0.45 (an end of the interval around 0.5)"),
        *((logging.ERROR, f"bcubed_f1 >= 0.5 fails for c, s = {i}: {i / 100:g}") for i in range(5)),
        (logging.ERROR, "bcubed_f1 >= 0.5 fails for 50 of 51 values; the table `gates` has all."),
        (logging.INFO, "bcubed_f1 >= 0.5 passes for c, s = 50: 0.5"),
        (logging.ERROR, "rand >= 0 fails for the run: this run has no such metric"),
    ]


@pytest.mark.parametrize(
    ("runs", "level", "reason"),
    [
        ([], logging.INFO, "no earlier run to compare with"),
        ([finished("old", dataset="e")], logging.WARNING, "set --dataset"),
        ([finished("without purity")], logging.WARNING, "no earlier run of dataset 'd' has this"),
        ([finished("old", status="failed_gates")], logging.WARNING, "'old', failed its gates"),
    ],
)
def test_a_gate_without_a_baseline_says_why(spark, runs, level, reason):
    metrics = [metric("now", "purity", 0.1), metric("old", "purity", 0.9, 1)]
    (line,) = explained(spark, ["purity drop <= 0"], metrics, runs)
    assert line.level == level
    assert reason in line.text


def test_a_flag_given_twice_keeps_both_gates():
    parser = Parser("job", None)
    add_output_options(parser)
    assert parser.parse(["--gates=a >= 1", "--gates=b <= 2"]).gates == ["a >= 1", "b <= 2"]


@pytest.mark.parametrize("text", ["purity > 1", "purity drop >= 1", "purty >= 1"])
def test_mistakes_name_the_key(text):
    with pytest.raises(InputError, match=r"gates: .*purity"):
        parse_gate(text)
