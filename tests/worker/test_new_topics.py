"""New topics in two samples, without Spark."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from spark_clustereval.worker.drift.new_topics import find_new_topics, smallest_topic

pytestmark = pytest.mark.filterwarnings("error")


def noise(rows, width=4, seed=0):
    return np.random.default_rng([seed, rows]).standard_normal((rows, width))


def found(new, baseline, seed=0):
    return [topic.tolist() for topic in find_new_topics(new, baseline, seed)]


def span(start, stop):
    return list(range(start, stop))


def texts(rows, first_word, seed, width=2**24):
    """Each row has 8 of 40 words, which are scattered over the columns."""
    words = first_word + np.random.default_rng(seed).random((rows, 40)).argsort(axis=1)[:, :8]
    parts = np.full(words.size, 8**-0.5), words.ravel() * 7919 % width, 8 * np.arange(rows + 1)
    return sparse.csr_matrix(parts, (rows, width))


@pytest.mark.parametrize("width", [1, 4, 300])
def test_two_topics_are_kept_apart_and_the_larger_comes_first(width):
    new = noise(1000, width)
    new[:80] += 20
    new[80:280] += 50
    first, second = found(new, noise(1000, width, seed=1))
    # A stray row that has a cell to itself may be left out.
    assert set(first) <= set(span(80, 280))
    assert set(second) <= set(span(0, 80))
    assert len(first) + len(second) >= 278


def test_a_topic_of_many_cells_is_one_topic():
    new = noise(2000, 2)
    new[:1200] = new[:1200] * [5, 1] + 50
    assert found(new, noise(2000, 2, seed=1)) == [span(0, 1200)]


def test_tables_with_nothing_in_common_are_all_new():
    assert found(noise(300) + 30, noise(300, seed=1)) == [span(0, 300)]


def test_a_kind_that_vanished_is_no_new_topic():
    baseline = noise(1000, seed=1)
    baseline[:300] += 20
    assert found(noise(1000), baseline) == []


def test_a_cluster_that_tripled_is_not_new_but_the_same_rows_are_if_the_baseline_lacks_them():
    new = noise(2000)
    new[:600] += 20
    baseline = noise(2000, seed=1)
    assert found(new, baseline) == [span(0, 600)]
    baseline[:200] += 20
    assert found(new, baseline) == []


@pytest.mark.parametrize(("rows", "baseline_rows"), [(300, 3000), (3000, 300)])
def test_samples_of_unequal_sizes(rows, baseline_rows):
    new = noise(rows)
    baseline = noise(baseline_rows, seed=1)
    assert found(new, baseline) == []
    new[: rows // 5] += 20
    assert found(new, baseline) == [span(0, rows // 5)]


@pytest.mark.parametrize(("scale", "offset"), [(1e-60, 0), (1e60, 0), (1, 1e12)])
def test_the_unit_and_the_origin_do_not_matter(scale, offset):
    new = noise(600)
    new[:60] += 20
    assert found(new * scale + offset, noise(600, seed=1) * scale + offset) == [span(0, 60)]


def test_a_few_huge_rows_hide_no_topic():
    new = noise(1000, 100)
    new[:100] += 3
    new[-5:] *= 1e15
    assert found(new, noise(1000, 100, seed=1)) == [span(0, 100)]


def test_repeated_rows_are_new_only_if_the_baseline_has_none_like_them():
    flags = (noise(1000, 3) > 0).astype(float)
    baseline = (noise(1000, 3, seed=1) > 0).astype(float)
    assert found(flags + 0.01, baseline) == []
    flags[:50, 0] = 2
    flags[:50, 1:] = 0
    assert found(flags, baseline) == [span(0, 50)]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("width", [2, 100])
@pytest.mark.parametrize("value", [0.0, 0.1])
def test_a_baseline_of_one_repeated_row(form, width, value):
    baseline = np.full((200, width), value)
    assert found(form(baseline), form(baseline)) == []
    new = baseline.copy()
    new[:40] += 1
    assert found(form(new), form(baseline)) == [span(0, 40)]


def test_very_wide_sparse_rows_need_little_memory():
    baseline = sparse.vstack([texts(300, 40 * kind, kind) for kind in range(3)], format="csr")
    new = sparse.vstack([texts(100, 120, 9), baseline], format="csr")
    assert found(new, baseline) == [span(0, 100)]
    tracemalloc.start()
    found(new, baseline)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


def test_a_topic_is_found_among_very_many_rare_words():
    common = sparse.vstack([texts(100, 40, 0), texts(1900, 0, 1)], format="csr")
    columns = np.random.default_rng(0).integers(2**24, size=200_000)
    rare = sparse.csr_matrix((np.full(200_000, 0.05), columns, 100 * np.arange(2001)), common.shape)
    rows = common + rare
    assert found(rows[:1000], rows[1000:]) == [span(0, 100)]


def test_the_same_rows_give_the_same_topics_and_are_left_as_they_were():
    new = noise(1500, 80)
    new[:200, :4] += 2.5
    baseline = noise(1500, 80, seed=1)
    before = new.copy()
    assert found(new, baseline, seed=-3) == found(new, baseline, seed=-3) != []
    assert np.array_equal(new, before)


@pytest.mark.parametrize("sizes", [(0, 0), (0, 500), (500, 0), (1, 1), (15, 15), (5000, 5)])
def test_samples_that_are_too_small_say_so(sizes):
    assert smallest_topic(*sizes) is None
    assert found(noise(sizes[0]) + 100, noise(sizes[1], seed=1)) == []


@pytest.mark.parametrize("sizes", [(60, 60), (100, 2000), (500, 500)])
def test_the_smallest_topic_is_a_close_bound(sizes):
    def with_topic(rows):
        new = noise(sizes[0])
        new[:rows] = 100
        return found(new, noise(sizes[1], seed=1))

    smallest = smallest_topic(*sizes)
    assert with_topic(smallest - 1) == []
    assert with_topic(smallest + 3) == [span(0, smallest + 3)]
