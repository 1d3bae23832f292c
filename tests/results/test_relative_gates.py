"""Gates on a drop or a rise in percent of the baseline's value."""

import math
from itertools import product

import pytest

import spark_clustereval as ce
from spark_clustereval.cli.main import main
from spark_clustereval.results.gates import Baselines, Measurement, judge, parse_gates
from spark_clustereval.results.groups import deciding_groups
from spark_clustereval.results.scores import Score
from spark_clustereval.results.verdicts import DISCOUNTED
from tests.support.jobs import fails, run


def verdict(gate, before, after, *other_gates, **fields):
    gates = parse_gates([gate, *other_gates])
    value = Measurement(gates[0].metric, after, previous_value=before, previous_run_id="monday")
    return judge(gates, [value._replace(**fields)], Baselines())[0]


@pytest.mark.parametrize(
    ("gate", "before", "after", "judged", "passed"),
    [
        ("n_rows drop <= 10%", 200, 180, 10, True),
        ("n_rows drop<=10 %", 200, 179, 10.5, False),
        ("n_rows drop <= 10%", 200, 300, -50, True),
        ("purity drop <= 10%", 0.9, 0.81, 10, True),
        ("overall sse rise <= 2.5%", 40, 42, 5, False),
        ("sse rise <= -10%", 40, 38, -5, False),
        ("silhouette drop <= 10%", -0.2, -0.3, 50, False),
        ("silhouette drop <= 10%", -0.2, -0.1, -50, True),
        ("n_unclustered rise <= 10%", 0, 0, 0, True),
        ("n_unclustered rise <= 1000%", 0, 1, math.inf, False),
        ("n_unclustered drop <= 10%", 0, 1, -math.inf, True),
        ("adjusted_rand drop <= 10%", 1e-17, -1e-17, 0, True),
        ("calinski_harabasz drop <= 10%", math.inf, 5, 100, False),
        ("calinski_harabasz drop <= 10%", math.inf, math.inf, 0, True),
    ],
)
def test_a_change_is_judged_in_percent_of_the_baseline(gate, before, after, judged, passed):
    found = verdict(gate, before, after)
    assert (found.judged, found.passed) == (pytest.approx(judged), passed)


def test_a_verdict_shows_its_unit():
    found = verdict("n_rows drop <= 10%", 200, 150)
    assert (found.kind, found.bound, found.judged, found.value) == ("percent_drop", 10, 25, 150)
    assert str(found).endswith("fails for the run: 25% (from 200 in run 'monday' to 150)")
    assert verdict("n_rows drop <= 10", 200, 150).kind == "drop"
    assert "more than any percent of 0" in str(verdict("n_unclustered rise <= 10%", 0, 3))


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("purity >= 80%", "a floor cannot be a percent.*such as 0.8 "),
        ("noise_share <= 5%", "a ceiling cannot be a percent.*such as 0.05 "),
        ("bcubed_f1_change drop <= 5%", "itself a difference"),
        ("n_rows drop >= 5%", "cannot read"),
        ("n_rows drop <= 5%%", "cannot read"),
        ("n_rows drop <= 5%", "needs an earlier run"),
    ],
)
def test_a_percent_without_a_meaning_is_refused(gate, message):
    with pytest.raises(ce.InputError, match=message):
        ce.Scores({"purity": Score(1)}).check(gate)


def test_noise_discounts_both_runs_and_never_makes_up_for_a_drop():
    gate = "purity drop <= 10%"
    # The noise grew from 50% to 60%, so the clustered share fell by a fifth.
    noisier = {"discount": 0.6, "previous_discount": 0.5}
    found = verdict(gate, 1, 1, **noisier)
    assert (found.judged, found.passed) == (pytest.approx(20), False)
    assert DISCOUNTED in found.note
    assert verdict(gate, 1, 1, "noise_share rise <= 50%", **noisier).judged == 0
    cleaner = verdict(gate, 1, 0.8, discount=0.08, previous_discount=0.5)
    assert (cleaner.judged, cleaner.note) == (pytest.approx(20), None)
    assert verdict(gate, 1, 1, discount=1, previous_discount=1).judged == 0


@pytest.mark.runtime
@pytest.mark.parametrize("text", ["each purity drop <= 10%", "each silhouette rise <= 10%"])
def test_the_groups_that_fail_are_those_that_fail_when_judged_one_by_one(spark, text):
    (gate,) = parse_gates(text)
    is_purity = gate.metric == "purity"
    values = (0.0, 0.5, 0.54, 1.0) if is_purity else (-0.5, -0.48, 0.0, 0.5, math.inf)
    noise = (0, 5, 10) if is_purity else (0,)
    cases = list(product(values, values, noise, noise))
    rows = [
        (str(place), after, 10, now, before, before * then / 10 if then else 0.0, "monday")
        for place, (before, after, then, now) in enumerate(cases)
    ]
    both = spark.createDataFrame(
        rows,
        f"group_id string, {gate.metric} double, n_rows long, n_unclustered long, "
        "previous_value double, previous_discount double, previous_run_id string",
    ).coalesce(1)
    alone = [
        verdict(
            text.removeprefix("each "),
            before,
            after,
            discount=after * now / 10 if is_purity else None,
            previous_discount=previous_discount,
        )
        for _, after, _, now, before, previous_discount, _ in rows
    ]
    failed = sorted((found.judged for found in alone if not found.passed), reverse=True)
    mean = Measurement(gate.metric, 0.5, discount=0.1 if is_purity else None)
    groups = both.select(both.columns[:4])
    earlier = both.select("group_id", *both.columns[4:])
    worst = deciding_groups(gate, mean, groups, "shop", earlier)
    assert f"the worst of {len(rows)} groups, with {len(failed)} failing" == worst[0].standing
    assert [alone[int(group.slice)].judged for group in worst] == pytest.approx(failed[:5])


@pytest.mark.slow
def test_a_job_stores_a_relative_gate_of_each_slice_and_history_shows_it(spark, tmp_path, capsys):
    rows = spark.range(0, 40, 1, 1).selectExpr(
        "id", "id % 2 AS label", "id % 2 AS prediction", "IF(id < 30, 'DE', 'FR') AS country"
    )
    rows.write.parquet(str(tmp_path / "rows"))
    options = {"input": tmp_path / "rows", "output": tmp_path / "out", "label_col": "label"}
    options |= {"metrics": "purity", "slice_col": "country", "gates": "n_rows drop <= 10%"}
    run("evaluate", run_id="monday", new_baseline=True, **options)
    log = fails(capsys, "evaluate", 3, run_id="tuesday", input_where="id < 38", **options)
    assert "fails for prediction, country = FR: 20% (from 10 in run 'monday' to 8)" in log
    gates = spark.read.parquet(str(tmp_path / "out" / "gates")).where("run_id = 'tuesday'")
    assert {
        row.slice: (row.kind, row.bound, row.judged, row.passed) for row in gates.collect()
    } == {
        None: ("percent_drop", 10, 5, True),
        "DE": ("percent_drop", 10, 0, True),
        "FR": ("percent_drop", 10, 20, False),
    }
    main(["history", f"--output={tmp_path / 'out'}"])
    printed = capsys.readouterr().out
    assert "-2 (-5%)" in printed
    assert "n_rows drop <= 10% FAILS in 1 of the slices" in printed
