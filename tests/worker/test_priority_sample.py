"""The partitions' samples merge into the sample of the whole table, from ever smaller shares."""

import numpy as np
import pytest

from benchmarks.shapes import block_of
from spark_clustereval.worker.geometry import nearest_clusters
from spark_clustereval.worker.passes.first_pass import (
    FirstPassPlan,
    SummaryMerger,
    summarise_blocks,
)

PLAN = FirstPassPlan(2000)


def table(seed, rows=60_000):
    rng = np.random.default_rng(seed)
    return block_of(rng.random((rows, 2)), rng.zipf(1.5, rows) % 60, seed)


def by_partitions(block, parts):
    summaries = [summarise_blocks([block.take(rows)], PLAN, n) for n, rows in parts.items()]
    merger = SummaryMerger(PLAN)
    for each in summaries:
        merger.add(each)
    return merger.summary(), [each.priority_sample.block.rows for each in summaries]


def expected_priorities(block):
    """The 2,000 lowest, and the 33 lowest of each cluster."""
    lowest = [np.sort(block.priorities[block.codes[0] == code])[:33] for code in range(60)]
    return np.unique(np.concatenate([np.sort(block.priorities)[:2000], *lowest]))


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_even_partitions_send_less_and_less_and_lose_nothing(seed, is_sorted):
    block = table(seed)
    order = np.argsort(block.codes[0], kind="stable") if is_sorted else np.arange(block.rows)
    summary, sent = by_partitions(block, dict(enumerate(np.split(order, 20))))
    assert not summary.lacks_sampled_rows
    assert summary.priority_sample.block.priorities.tolist() == expected_priorities(block).tolist()
    assert sent[-1] < 0.6 * sent[0]


@pytest.mark.parametrize("rows", [1500, 60_000])
def test_a_late_partition_that_holds_most_rows_is_noticed(rows):
    summary, _ = by_partitions(table(0, rows), {0: np.arange(100), 90: np.arange(100, rows)})
    assert summary.lacks_sampled_rows


def test_so_is_a_small_cluster_that_one_late_partition_holds():
    rng = np.random.default_rng(0)
    clusters = rng.integers(0, 900, 200_000)
    clusters[-40:] = 900
    block = block_of(rng.random((200_000, 2)), clusters)
    summary, _ = by_partitions(block, dict(enumerate(np.split(np.arange(block.rows), 40))))
    assert summary.priority_sample.cutoff < summary.sent_up_to.cutoff
    assert summary.lacks_sampled_rows


@pytest.mark.parametrize("most_pairs", [10**6, 100])
def test_the_most_frequent_neighbour_survives_a_bound_on_the_pairs(monkeypatch, most_pairs):
    monkeypatch.setattr(nearest_clusters, "MAX_PAIRS", most_pairs)
    rng = np.random.default_rng(0)
    parts = []
    for _ in range(5):
        own = rng.integers(0, 20, 4000)
        nearest = np.where(rng.random(4000) < 0.2, (own + 7) % 20, rng.integers(0, 20, 4000))
        parts.append(nearest_clusters.nearest_clusters(20, own, nearest, np.ones(4000)))
    whole = nearest_clusters.merged(parts)
    assert len(whole.pairs) <= most_pairs
    assert whole.most_frequent().tolist() == [(own + 7) % 20 for own in range(20)]


def test_a_share_of_the_far_rows_says_how_far_the_others_may_be():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((20_000, 4))
    points[-300:] *= 20
    block = block_of(points, np.zeros(20_000, int))
    plan = PLAN._replace(far_rows=True)
    merger = SummaryMerger(plan)
    for number, rows in enumerate(np.split(np.arange(block.rows), 20)):
        merger.add(summarise_blocks([block.take(rows)], plan, number))
    far = merger.summary().far_rows
    missed = ~np.isin(block.priorities, far.block.priorities)
    assert missed[-300:].sum() > 200
    assert (points[missed] ** 2).sum(axis=1).max() == pytest.approx(far.unsent, rel=0.1)
