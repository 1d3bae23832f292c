from datetime import datetime, timezone

import pytest

from spark_clustereval import InputError
from spark_clustereval.cli.flags import add_output_options
from spark_clustereval.cli.parser import Parser
from spark_clustereval.options import RunOptions
from spark_clustereval.results.gates import Baselines, Measurement, judge, parse_gates
from spark_clustereval.results.verdicts import sentences
from spark_clustereval.runs.history.baselines import gated_values
from spark_clustereval.runs.history.comparability import settings_of
from spark_clustereval.runs.history.dataset_history import DatasetHistory
from spark_clustereval.runs.history.summaries import RunSummary
from spark_clustereval.runs.store.tables import columns_of, ddl_of


def stored(spark, table, rows):
    names = ["run_id", *columns_of(table), "run_key"]
    full = [row | {"run_key": row["run_id"]} for row in rows]
    return spark.createDataFrame([[row.get(n) for n in names] for row in full], ddl_of(table))


class InMemory(dict):
    """An output whose tables are DataFrames, and which cannot list their files."""

    exists, read = dict.__contains__, dict.__getitem__

    def files_of_runs(self):
        return None

    def rows_of(self, table, keys):
        return self[table].where(self[table].run_key.isin(list(keys)))


def metric(run_id, name, value, day=9, **more):
    row = {"run_id": run_id, "created_at": datetime(2026, 1, day), "metric": name, "value": value}
    return row | {"dataset": "d", "clustering": "c", "method": "exact"} | more


def finished(run_id, day=1, **more):
    row = {"run_id": run_id, "created_at": datetime(2026, 1, day), "status": "succeeded"}
    return row | {"job": "evaluate", "dataset": "d", "options": "{}", "format_version": 2} | more


def verdicts(spark, gates, metrics, runs, job="evaluate", **options):
    time = datetime(2026, 1, 9, tzinfo=timezone.utc)
    settings = settings_of(job, options | {"dataset": "d"})
    now = RunSummary("now", "now", job, "d", "rows", time, time, True, settings)
    output = InMemory(runs=stored(spark, "runs", runs), metrics=stored(spark, "metrics", metrics))
    output.spark = spark
    earlier = DatasetHistory(output, now, RunOptions(dataset="d")).baseline_candidates()
    whole = [
        Measurement(**{name: row[name] for name in Measurement._fields if name in row})
        for row in metrics
        if row["run_id"] == "now" and "slice" not in row
    ]
    slices = output.rows_of("metrics", ["now"]).where("slice_col IS NOT NULL")
    baselines = Baselines("new_baseline" in options, earlier.lack, earlier.remedy, job == "sweep")
    parsed = parse_gates(gates)
    return judge(parsed, gated_values(parsed, whole, slices, output.rows_of, earlier), baselines)


def explained(spark, gates, metrics, runs):
    return sentences(verdicts(spark, gates, metrics, runs))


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
        *map(finished, ("oldest", "last", "other", "now"), (1, 2, 4, 9)),
        finished("elsewhere", 4, dataset="x"),
        finished("weighted", 5, options='{"weight_col": "w"}'),
        finished("trial", 5, options='{"trial": true}'),
        finished("failed", 5, status="failed_gates"),
        finished("sweep", 5, job="sweep"),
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
        "bcubed_f1 rise <= 0.05": [False, False],
    }
    rows = verdicts(spark, expected, metrics, runs)
    assert {gate: sorted(r.passed for r in rows if r.gate == gate) for gate in expected} == expected


def test_of_many_failing_slices_the_log_shows_the_worst_few_and_the_total(spark):
    metrics = [metric("now", "bcubed_f1", i / 100, slice_col="s", slice=str(i)) for i in range(51)]
    metrics.append(metric("now", "silhouette", 0.5, ci_low=0.45, ci_high=0.55))
    gates = ["silhouette >= 0.4", "bcubed_f1 >= 0.5", "rand >= 0", "bcubed_f1 >= 0.5"]
    assert explained(spark, gates, metrics, []) == [
        (True, "silhouette >= 0.4 passes for c: 0.45 (an end of the interval around 0.5)"),
        *((False, f"bcubed_f1 >= 0.5 fails for c, s = {i}: {i / 100:g}") for i in range(5)),
        (False, "bcubed_f1 >= 0.5 fails for 50 of 51 values; the table `gates` has all."),
        (True, "bcubed_f1 >= 0.5 passes for c, s = 50: 0.5"),
        (False, "rand >= 0 fails for the run: this run has no such metric"),
    ]


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        ([], "holds no earlier run of dataset 'd'"),
        ([finished("old", dataset="e", input="e")], "such as dataset='e'"),
        ([finished("without purity")], "no earlier run of dataset 'd' has this"),
        ([finished("old", status="failed_gates")], "'old', failed its gates"),
        ([finished("old", options='{"trial": true}')], "'old', was a trial"),
        ([finished("old", options='{"weight_col": "w"}')], "weight_col was 'w'"),
        ([finished("old", options='{"as_of": "2026-02-01T00:00:00+00:00"}')], "a later as_of"),
    ],
)
def test_a_gate_without_a_baseline_fails_and_says_why(spark, runs, reason):
    metrics = [metric("now", "purity", 0.1), metric("old", "purity", 0.9, 1)]
    ((passed, text),) = explained(spark, ["purity drop <= 1"], metrics, runs)
    assert passed is False
    assert reason in text
    assert text.endswith("give new_baseline=True once.")


def outcomes(spark, gates, metrics, **options):
    rows = verdicts(
        spark, gates, metrics, [finished("old", job=options.get("job", "evaluate"))], **options
    )
    return {(r.gate, r.clustering, r.slice or r.parameter): r.passed for r in rows}


def test_what_the_baseline_lacks_is_not_judged_unless_nothing_is(spark):
    gate, slices = "purity drop <= 0", {"slice_col": "s"}
    metrics = [
        metric("old", "purity", 0.5, 1),
        metric("now", "purity", 0.5),
        metric("now", "purity", 0.1, slice="new", **slices),
        metric("now", "purity", 0.9, clustering="renamed"),
        metric("old", "purity", 0.5, 1, clustering="curve", parameter=0.1),
        *(metric("now", "purity", 0.5, clustering="curve", parameter=t) for t in (0.1, 0.2)),
        metric("now", "purity", 0.5, clustering="k9", parameter=9.0),
    ]
    expected = {
        (gate, "c", None): True,
        (gate, "c", "new"): None,
        (gate, "renamed", None): False,
        (gate, "curve", 0.1): True,
        (gate, "curve", 0.2): None,
        (gate, "k9", 9): False,
    }
    assert outcomes(spark, [gate], metrics) == expected
    in_a_sweep = expected | {(gate, "renamed", None): None, (gate, "k9", 9): None}
    assert outcomes(spark, [gate], metrics, job="sweep") == in_a_sweep
    assert outcomes(spark, [gate], metrics, new_baseline=True) == dict.fromkeys(expected)


def test_a_flag_given_twice_keeps_both_gates():
    parser = Parser("job", None)
    add_output_options(parser)
    assert parser.parse(["--gates=a >= 1", "--gates=b <= 2"]).gates == ["a >= 1", "b <= 2"]


@pytest.mark.parametrize("text", ["purity > 1", "purity drop >= 1", "purty >= 1"])
def test_mistakes_name_the_key(text):
    with pytest.raises(InputError, match=r"gates: .*purity"):
        parse_gates(text)
