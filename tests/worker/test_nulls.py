"""The rows without groups that a table is compared with."""

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score

from spark_clustereval.worker.chance.null_rows import ColumnNull
from spark_clustereval.worker.chance.sparse_rows import SparseNull, most_common_first
from spark_clustereval.worker.chance.unimodal import unimodal
from spark_clustereval.worker.geometry.k_medoids import k_medoids

ROWS = 3000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def drawn_like(points, random, weights=None, **options):
    weights = np.ones(len(points)) if weights is None else weights
    return ColumnNull(points, weights, ROWS, **options).draw(random)


def test_a_column_with_one_mode_stays_as_it_is(random):
    columns = [
        random.lognormal(size=ROWS),
        random.standard_t(2, ROWS),
        random.poisson(6, ROWS).astype(float),
        np.log1p(random.geometric(0.2, ROWS)),
        random.lognormal(3, 0.3, ROWS) * (random.random(ROWS) < 0.2),
    ]
    for column in columns:
        fitted = unimodal(np.sort(column))
        assert stats.ks_2samp(fitted, column, method="asymp").statistic < 0.02
        assert fitted.std() == pytest.approx(column.std(), rel=0.03)


@pytest.mark.parametrize("decimals", [0, 6])
def test_the_gap_between_two_modes_is_filled(random, decimals):
    column = np.sort(random.normal(random.choice([20, 60], ROWS), 3).round(decimals))
    assert np.mean(abs(column - 40) < 5) == 0
    assert np.mean(abs(unimodal(column) - 40) < 5) > 0.1


def test_amounts_keep_their_correlation_and_flags_lose_theirs(random):
    normal = random.normal(size=(ROWS, 1)) + 0.5 * random.normal(size=(ROWS, 4))
    points = np.hstack([np.exp(normal[:, :2]), normal[:, 2:] > 0.5])
    drawn = drawn_like(points, random)
    correlations = stats.spearmanr(drawn)[0]
    assert correlations[0, 1] == pytest.approx(stats.spearmanr(points)[0][0, 1], abs=0.03)
    assert abs(correlations[2, [0, 1, 3]]).max() < 0.06
    assert (drawn[:, 2:].sum(axis=0) == points[:, 2:].sum(axis=0)).all()


@pytest.mark.parametrize("raised", [9, 2])
def test_a_one_hot_category_is_shuffled_as_one_column(random, raised):
    codes = random.integers(3, size=ROWS)
    points = np.where(np.hstack([np.eye(3)[codes], np.eye(3)[codes]]), raised, 5.0)
    drawn = drawn_like(points, random) == raised
    assert (drawn[:, :3].sum(axis=1) == 1).all()
    assert (drawn[:, 3:].sum(axis=1) == 1).all()
    assert abs(np.corrcoef(drawn[:, 0], drawn[:, 3])[0, 1]) < 0.06


def test_a_table_without_rows_of_zeros_gets_none(random):
    flags = random.random((ROWS, 4)) < 0.3
    points = flags[flags.any(axis=1)].astype(float)
    raised = drawn_like(points, random).sum(axis=1)
    assert raised.min() == 1
    assert np.mean(raised == 1) == pytest.approx(np.mean(points.sum(axis=1) == 1), abs=0.03)


def test_weights_count_as_repeated_rows(random):
    points = np.column_stack([random.lognormal(size=1000), random.random(1000) < 0.5])
    weights = np.where(points[:, 1] > 0, 5, 1)
    weighted = drawn_like(points, np.random.default_rng(1), weights)
    repeated = drawn_like(points.repeat(weights, axis=0), np.random.default_rng(1))
    assert np.sort(weighted, axis=0) == pytest.approx(np.sort(repeated, axis=0))


def test_nulls_stay_together_and_do_not_weaken_a_correlation(random):
    points = random.normal(size=(ROWS, 1)) + 0.5 * random.normal(size=(ROWS, 4))
    points[random.random(ROWS) < 0.4, 1:3] = np.nan
    points[:, 3] = np.nan
    drawn = drawn_like(points, random)
    assert (np.isnan(drawn).sum(axis=0) == np.isnan(points).sum(axis=0)).all()
    assert (np.isnan(drawn[:, 1]) == np.isnan(drawn[:, 2])).all()
    known = drawn[~np.isnan(drawn[:, 1])]
    assert np.corrcoef(known[:, 0], known[:, 1])[0, 1] == pytest.approx(0.8, abs=0.04)


def test_sparse_draws_keep_common_columns_and_the_rows_shares_of_rare_ones(random):
    lengths = random.choice([2, 20], 500)
    points = np.zeros((500, 4000))
    for row, length in zip(points, lengths, strict=True):
        row[random.choice(3999, length, replace=False)] = random.random(length)
    points[:, -1] = random.random(500) < 0.4
    ordered = most_common_first(sparse.csr_matrix(points))
    drawn = SparseNull(ordered, np.ones(500), 500).draw(random)
    assert drawn[:, 0].sum() == points[:, -1].sum()
    assert drawn.toarray().sum(axis=0) == pytest.approx(ordered.toarray().sum(axis=0))
    assert np.count_nonzero(drawn[:, 1:].getnnz(axis=1) > 10) == np.count_nonzero(lengths == 20)
    products = (drawn[:, 1:] @ ordered[:, 1:].T).toarray()
    assert products.diagonal().sum() < 0.05 * ordered[:, 1:].power(2).sum()


def test_k_medoids_finds_groups_of_unequal_size(random):
    groups = np.repeat(np.arange(4), [200, 50, 10, 5])
    values = 20 * groups + random.normal(size=len(groups))
    assert adjusted_rand_score(groups, k_medoids(abs(values[:, None] - values), 4, random)) == 1
