from datetime import datetime

import pytest

from spark_clustereval import InputError
from spark_clustereval.app.gates import judge, parse_gate
from spark_clustereval.app.options import Parser, add_output_options
from spark_clustereval.app.tables import columns_of, ddl_of


def stored(spark, table, rows):
    names = ["run_id", *columns_of(table), "run_key"]
    full = [row | {"run_key": row["run_id"]} for row in rows]
    return spark.createDataFrame([[row.get(n) for n in names] for row in full], ddl_of(table))


def metric(run_id, name, value, day=9, **more):
    row = {"run_id": run_id, "created_at": datetime(2026, 1, day), "metric": name, "value": value}
    return row | {"dataset": "d", "clustering": "c", "method": "exact"} | more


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
        *(
            metric("other", "purity", 0.0, 4, **{k: "x"})
            for k in ("dataset", "clustering", "method")
        ),
    ]
    runs = [{"run_id": name, "status": "succeeded"} for name in ("oldest", "last", "other", "now")]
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
    tables = stored(spark, "metrics", metrics), stored(spark, "runs", runs)
    rows = judge(list(map(parse_gate, expected)), *tables, "now").collect()
    assert {gate: sorted(r.passed for r in rows if r.gate == gate) for gate in expected} == expected


def test_a_flag_given_twice_keeps_both_gates():
    parser = Parser("job", None)
    add_output_options(parser)
    assert parser.parse(["--gates=a >= 1", "--gates=b <= 2"]).gates == ["a >= 1", "b <= 2"]


@pytest.mark.parametrize("text", ["purity > 1", "purity drop >= 1", "purty >= 1"])
def test_mistakes_name_the_key(text):
    with pytest.raises(InputError, match=r"gates: .*purity"):
        parse_gate(text)
