"""The verdicts of drift, on tables in memory."""

import numpy as np
import pytest
from scipy import sparse, stats

from benchmarks.scorecard.drift import drift_of, is_refused
from benchmarks.scorecard.shapes import OFFLINE, Table
from spark_clustereval.drift import evidence
from spark_clustereval.worker.drift import score_sums

COLUMNS = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "lognormal": lambda random, shape: random.lognormal(0, 1.5, shape),
    "rare flags": lambda random, shape: 1.0 * (random.random(shape) < 0.03),
    "ratings": lambda random, shape: 1.0 * random.binomial(4, 0.2, shape),
    "equal": lambda random, shape: np.full(shape, 0.1),
}


def alike(columns, clusters, rows, width, random):
    points = COLUMNS[columns](random, (clusters * rows, width))
    return Table(points, np.arange(clusters * rows) % clusters)


def apart(centres, rows, random):
    points, clusters = alike("normal", len(centres), rows, centres.shape[1], random)
    return Table(points + centres[clusters], clusters)


@pytest.mark.parametrize(
    ("size", "other_size", "rows", "other_rows"),
    [(1, 0, 100, 10**6), (3, 0, 100, 10**4), (2, 2, 10, 500), (10, 0, 10, 10), (60, 30, 900, 900)],
)
def test_the_evidence_of_growth_is_that_of_fishers_exact_test(size, other_size, rows, other_rows):
    table = np.array([[size, rows - size], [other_size, other_rows - other_size]])
    exact = stats.norm.isf(stats.fisher_exact(table, alternative="greater")[1])
    assert evidence.of_growth(*table.astype(float))[0] == pytest.approx(exact, abs=0.12)


@pytest.mark.parametrize("columns", ["normal", "lognormal", "rare flags"])
@pytest.mark.parametrize("rows", [8, 100])
def test_the_evidence_of_higher_scores_is_near_that_of_shuffling(columns, rows):
    random = np.random.default_rng(0)
    scores = COLUMNS[columns](random, 200)
    splits = random.permuted(np.tile(scores, (20_000, 1)), axis=1)
    totals = splits[:, :rows].sum(axis=1)
    rare = splits[np.argsort(totals)[-40]]
    shuffled = stats.norm.isf(np.mean(totals >= rare[:rows].sum()))
    sums = score_sums.no_sums(2, 1)
    score_sums.add_rows(sums, 1 * (np.arange(200) >= rows), rare[None])
    (approximated,) = evidence.of_higher_scores(sums[0], sums[1])
    assert shuffled - 1 < approximated < shuffled + 0.4


@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("width", [1, 16])
@pytest.mark.parametrize(("rows", "baseline_rows"), [(1, 1), (1, 60), (3, 60), (10, 10), (40, 2)])
def test_many_small_clusters_raise_no_alarm(columns, width, rows, baseline_rows):
    random = np.random.default_rng(0)
    now = alike(columns, 500, rows, width, random)
    before = alike(columns, 500, baseline_rows, width, random)
    assert not any(drift_of(now, before).changes())


@pytest.mark.parametrize("shape", OFFLINE, ids=lambda shape: shape.name)
def test_no_shape_drifts_from_itself(shape):
    table = shape.with_groups(1500, np.random.default_rng(0))
    assert drift_of(table, table).strongest()[0].max() < 1e-6


def test_two_ratings_in_forty_clusters_do_not_drift():
    random = np.random.default_rng(0)
    now, before = (alike("ratings", 40, 1000, 2, random) for _ in "ab")
    assert not any(drift_of(before, before).changes())
    assert not any(drift_of(now, before).changes())


def test_a_move_of_half_the_spread_is_found_in_a_single_feature():
    random = np.random.default_rng(0)
    found = []
    for _ in range(200):
        now, before = (alike("normal", 3, 200, 1, random) for _ in "ab")
        now.points[now.clusters == 0] += 0.5
        found.append(drift_of(now, before).changes()[0] == "moved")
    assert np.mean(found) >= 0.9


@pytest.mark.parametrize(("rows", "baseline_rows"), [(30, 3000), (3000, 30), (300, 300)])
@pytest.mark.parametrize(
    ("change", "shift", "factor"),
    [("moved", 1, 1), ("moved", 50, 1), ("spread", 0, 3), ("tightened", 0, 0.2)],
)
def test_a_change_has_its_name_whichever_table_is_larger(
    rows, baseline_rows, change, shift, factor
):
    random = np.random.default_rng(0)
    points, clusters = alike("normal", 1, rows, 4, random)
    before = alike("normal", 1, baseline_rows, 4, random)
    assert drift_of(Table(factor * points + shift, clusters), before).changes()[0] == change


@pytest.mark.parametrize("wild", [1e3, 1e5])
def test_one_wild_row_in_the_input_neither_hides_a_change_nor_makes_one(wild):
    random = np.random.default_rng(0)
    now, before = (alike("normal", 2, 1000, 8, random) for _ in "ab")
    now.points[now.clusters == 0] += 1
    now.points[:2] = wild
    assert list(drift_of(now, before).changes()) == ["spread", None]


def test_a_cluster_of_equal_rows_can_move():
    now, before = (Table(np.full((30, 2), value), np.zeros(30, int)) for value in (0.1, 0.2))
    assert drift_of(now, before).changes()[0] == "moved"


def test_sparse_rows_give_the_evidence_of_dense_ones():
    random = np.random.default_rng(0)
    tables = [alike("rare flags", 8, rows, 50, random) for rows in (30, 70)]
    for points, clusters in tables:
        points[clusters == 7] = 0.1 * (np.arange(50) < 5)
    tables[0].points[tables[0].clusters == 2, 0] = 1
    as_sparse = [Table(sparse.csr_matrix(points), clusters) for points, clusters in tables]
    result = drift_of(*as_sparse)
    assert result.strongest()[0] == pytest.approx(drift_of(*tables).strongest()[0], abs=1e-4)
    assert list(result.changes()) == [None, None, "moved", *[None] * 5]


@pytest.mark.parametrize(
    ("clusters", "rows", "width"), [(2, 100, 2), (30, 100, 2), (200, 3, 8), (3000, 20, 32)]
)
def test_other_ids_are_refused(clusters, rows, width):
    random = np.random.default_rng(0)
    centres = 10 * random.standard_normal((clusters, width))
    before = apart(centres, rows, random)
    assert is_refused(apart(np.roll(centres, 1, axis=0), rows, random), before)
    assert not is_refused(apart(centres, rows, random), before)


def test_a_large_cluster_under_the_id_of_a_tiny_one_is_refused():
    random = np.random.default_rng(0)
    clusters = np.repeat([0, 1, 2], [500, 500, 2])
    points, baseline = (3 * clusters[:, None] + random.standard_normal((1002, 8)) for _ in "ab")
    assert is_refused(Table(points, np.array([0, 2, 1])[clusters]), Table(baseline, clusters))


def test_two_swapped_ids_are_refused_where_every_cluster_also_moved():
    random = np.random.default_rng(0)
    centres = 10 * random.standard_normal((400, 8))
    swapped = centres[[1, 0, *range(2, 400)]]
    assert is_refused(apart(swapped + 1, 50, random), apart(centres, 50, random))


@pytest.mark.parametrize(
    "moved",
    [
        lambda centres: centres + np.array([10, 0]),
        lambda centres: centres * np.array([3, 0.5]),
        lambda centres: centres[[24, *range(1, 25)]],
        lambda centres: centres[[24, 23, *range(2, 25)]],
        lambda centres: centres[[24, 23, *range(2, 25)]] + 1,
    ],
    ids=["all by one place", "stretched", "one onto another", "two onto others", "and the rest"],
)
def test_real_moves_are_drift(moved):
    random = np.random.default_rng(0)
    grid = 10.0 * np.column_stack(np.divmod(np.arange(1, 26), 5))
    result = drift_of(apart(moved(grid), 100, random), apart(grid, 100, random))
    assert result.changes()[0] == "moved"
