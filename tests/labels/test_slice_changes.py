"""The slices of a comparison, against a listing of every row's companions."""

import pickle
import random

import pytest

import spark_clustereval as ce
from spark_clustereval.labels import slice_changes
from spark_clustereval.results.discounts import slice_discount
from spark_clustereval.results.scores import Score
from spark_clustereval.results.slices import Slice, SlicedScores, Slices
from tests.support.jobs import fails

SCHEMA = "id int, old int, prediction int, label int, country string, weight double, shop int"
BCUBED = ["bcubed_precision", "bcubed_recall", "bcubed_f1"]
MEANS = ("split_rate", "merge_rate", "jaccard_distance")
MEANS += ("bcubed_precision_change", "bcubed_recall_change")


def random_rows(seed):
    rng = random.Random(seed)
    return [
        (
            item,
            rng.choice([-1, 0, 1, 2, 3]),
            rng.choice([-1, 0, 1, 2]),
            rng.randrange(4),
            rng.choice(["DE", "FR", None]),
            rng.choice([0.0, 0.5, 1.0, 2.5]),
            rng.randrange(2),
        )
        for item in range(60)
    ]


def brute_force(rows, weighted=False, grouped=False, pooled_noise=False):
    """Each slice's scores, as means of its rows' scores among all the rows."""
    weight = {row[0]: row[5] if weighted else 1 for row in rows}

    def companions(row, place):
        if row[place] == -1 and not pooled_noise:
            return {row[0]}
        near = [other for other in rows if other[6] == row[6] or not grouped]
        return {other[0] for other in near if other[place] == row[place]}

    def share(part, whole):
        return sum(map(weight.get, part)) / sum(map(weight.get, whole))

    def of_row(row):
        old, new, true = (companions(row, place) for place in (1, 2, 3))
        rates = [share(old - new, old), share(new - old, new), share(old ^ new, old | new)]
        return rates + [share(run & true, of) for run in (old, new) for of in (run, true)]

    expected = {}
    for country in {row[4] for row in rows}:
        members = [row for row in rows if row[4] == country]
        scored = [(weight[row[0]], of_row(row)) for row in members if weight[row[0]]]
        total = sum(mass for mass, _ in scored)
        means = [sum(mass * values[i] for mass, values in scored) / total for i in range(7)]
        scores = dict(zip(MEANS[:3], means, strict=False)) | {"n_compared": len(members)}
        old, new = ([p, r, 2 * p * r / (p + r)] for p, r in (means[3:5], means[5:]))
        for name, before, after in zip(BCUBED, old, new, strict=True):
            scores |= {name: after, f"{name}_change": after - before}
        expected[country] = scores | ({"total_weight": total} if weighted else {})
    return expected


def assert_slices(change, expected, size="n_compared"):
    found = {row.slice: row.asDict() for row in change.per_slice.collect()}
    assert found.keys() == expected.keys()
    for country, scores in expected.items():
        assert found[country] == pytest.approx(scores | {"slice": country})
    assert sum(row[size] for row in found.values()) == pytest.approx(change.scores[size])
    for name in MEANS:
        total = sum(row[size] * row[name] for row in found.values())
        assert total / change.scores[size] == pytest.approx(change.scores[name])


@pytest.mark.slow
@pytest.mark.runtime
def test_weighted_slices_beside_a_baseline_table_equal_brute_force_and_add_up(spark):
    rows = random_rows(1)
    df = spark.createDataFrame(rows, SCHEMA).coalesce(1)
    change = ce.compare(
        df.where("id >= 5").drop("old"),
        baseline=df.where("id < 55").selectExpr("id", "old AS prediction"),
        id_col="id",
        weight_col="weight",
        slice_col="country",
        label_col="label",
    )
    assert_slices(change, brute_force(rows[5:55], weighted=True), "total_weight")


@pytest.mark.slow
def test_slices_lie_across_groups_and_follow_the_policy_for_noise(spark):
    rows = random_rows(2)
    df = spark.createDataFrame(rows, SCHEMA).coalesce(1)
    evaluation = ce.Evaluation(
        df, label_col="label", metrics=BCUBED, group_col="shop", unclustered="one_cluster"
    )
    change = evaluation.compare(baseline_col="old", slice_col="country")
    assert_slices(change, brute_force(rows, grouped=True, pooled_noise=True))
    verdicts = change.scores.check("each split_rate <= 1", "split_rate <= 1")
    assert [verdict.slice_col for verdict in verdicts] == ["shop", None, *["country"] * 3]


@pytest.fixture(scope="module")
def countries(spark):
    """The new run mends DE, splits FR, calls half of IT noise, and is the first to have PT."""
    rows = [(item, item, item // 10, item // 10, "DE") for item in range(40)]
    rows += [(item, 50, item, 50, "FR") for item in (50, 51)]
    rows += [(item, item, -1 if item < 62 else item, item, "IT") for item in range(60, 64)]
    rows += [(70, None, 70, 70, "PT")]
    rows = [(*row, 1.0, 0) for row in rows]
    return spark.createDataFrame(rows, SCHEMA).coalesce(1)


@pytest.fixture(scope="module")
def change(countries):
    return ce.compare(countries, baseline_col="old", slice_col="country", label_col="label")


def failed(verdicts):
    return {(each.metric, each.slice): each.judged for each in verdicts if each.passed is False}


GATES = "bcubed_f1_change >= -0.01, bcubed_precision_change >= -0.01"
FAILING = {
    ("bcubed_f1_change", "FR"): -1 / 3,
    # No precision changed, but two rows became noise: 2 of the 4 in IT, and 2 of all 46.
    ("bcubed_precision_change", "IT"): -2 / 4,
    ("bcubed_precision_change", None): -2 / 46,
}


@pytest.mark.slow
def test_a_gate_names_the_country_that_got_worse_though_the_whole_is_better(change):
    assert change.verdict == "better"
    with pytest.raises(ce.GatesFailed, match=r"fails for country = FR: -0\.333") as failure:
        change.scores.check(GATES)
    assert failed(failure.value.verdicts) == pytest.approx(FAILING)
    assert len(change.scores.check("overall bcubed_f1_change >= -0.01")) == 1
    remark, _, *lines = str(change).rpartition("\n\n")[2].splitlines()
    assert [line.split()[0] for line in lines] == ["FR", "IT", "DE", "PT"]
    assert "No row could be scored in 1 of the slices" in remark
    assert '<td style="text-align:left">FR</td>' in change._repr_html_()
    assert "runs from -0.333 for &#8220;FR&#8221; to +0.818 for &#8220;DE" in ce.report(change)


@pytest.mark.slow
def test_a_stored_run_judges_the_slices_as_check_does(spark, change, tmp_path):
    place = {"output": str(tmp_path), "dataset": "people"}
    with pytest.raises(ce.InputError, match="sliced by 'country' already"):
        ce.write_run(spark, change, slice_col="shop", **place)
    with pytest.raises(ce.GatesFailed, match="country = FR") as failure:
        ce.write_run(spark, change, gates=GATES, **place)
    assert failed(failure.value.verdicts) == pytest.approx(FAILING)
    stored = ce.read_runs(spark, output=str(tmp_path)).where("metric = 'n_compared'").collect()
    assert {(row.baseline, row.slice_col, row.slice): row.value for row in stored} == {
        ("old", None, None): 46,
        ("old", "country", "DE"): 40,
        ("old", "country", "FR"): 2,
        ("old", "country", "IT"): 4,
        ("old", "country", "PT"): 0,
    }


@pytest.mark.slow
def test_write_run_slices_a_comparison_and_a_lost_slice_fails(spark, countries, tmp_path):
    # With the runs swapped, the new one lacks PT.
    plain = ce.compare(countries, cluster_col="old", baseline_col="prediction")
    with pytest.raises(ce.InputError, match="per_slice needs slice_col"):
        plain.per_slice  # noqa: B018
    place = {"output": str(tmp_path), "dataset": "people"}
    with pytest.raises(ce.GatesFailed, match="country = PT: undefined: the baseline") as failure:
        ce.write_run(spark, plain, slice_col="country", gates="merge_rate <= 0.1", **place)
    expected = {("merge_rate", "FR"): 0.5, ("merge_rate", "PT"): None}
    assert failed(failure.value.verdicts) == expected


@pytest.mark.slow
def test_the_job_takes_slices(countries, tmp_path, capsys):
    countries.write.parquet(str(tmp_path / "rows"))
    options = {"input": tmp_path / "rows", "output": tmp_path / "out", "baseline_col": "old"}
    options |= {"slice_col": "country", "gates": "split_rate <= 0.1"}
    assert "fails for prediction, country = FR: 0.5" in fails(capsys, "compare", 3, **options)
    message = fails(capsys, "compare", design="uniform", label_col="label", **options)
    assert "takes no --slice-col with --design" in message


def test_what_cannot_be_sliced_is_refused(countries, monkeypatch):
    monkeypatch.setattr(slice_changes, "MAX_SLICES", 3)
    df = countries.selectExpr("*", "map(1, 2) AS tags")
    refusals = {
        "takes no slice_col with design": {"design": "uniform", "label_col": "label"},
        "'land' \\(slice_col\\) does not exist": {"slice_col": "land"},
        "holds a map": {"slice_col": "tags"},
        "has more than 3 values": {},
    }
    for message, options in refusals.items():
        with pytest.raises(ce.InputError, match=message):
            ce.compare(df, baseline_col="old", **{"slice_col": "country"} | options)
    with pytest.raises(TypeError, match="unexpected keyword argument 'slice_col'"):
        ce.drift(df, baseline=df, slice_col="country")


@pytest.mark.parametrize(
    ("noise", "earlier_noise", "discount"),
    [(0.5, 0.25, 0.8 * 0.5 - 0.6 * 0.25), (0.1, 0.5, 0), (0, 0.5, None)],
)
def test_a_change_in_precision_is_discounted_only_for_more_noise(noise, earlier_noise, discount):
    scores = {"bcubed_precision": 0.8, "scored_noise_share": noise}
    scores["scored_noise_share_change"] = noise - earlier_noise
    assert slice_discount("bcubed_precision_change", 0.2, scores) == pytest.approx(discount)
    assert slice_discount("bcubed_f1_change", 0.2, scores) is None


def test_many_slices_are_cut_short_in_print_but_not_in_a_gate_or_a_pickle():
    parts = [
        Slice(str(i), str(i), ce.Scores({"n_compared": Score(1), "jaccard_distance": Score(i)}))
        for i in range(12)
    ]
    slices = Slices("country", parts, has_labels=False)
    assert [row[0] for row in slices.cells(3)] == ["slice", "11", "10", "9"]
    assert "These are 3 of 12." in slices.remark(3)
    scores = SlicedScores(ce.Scores({"jaccard_distance": Score(5)}), slices)
    assert len(pickle.loads(pickle.dumps(scores)).check("jaccard_distance <= 11")) == 13
