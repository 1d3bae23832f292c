"""The merges, the bridges and the matching, against SciPy, NetworkX and brute force."""

from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.optimize import linear_sum_assignment

from spark_clustereval.worker.graphs import bridges, forests, kruskal, matching, parts
from spark_clustereval.worker.graphs.hungarian import heaviest_partners
from tests.support.graphs import clusters_at, mean_bcubed, random_pairs


def solved(work, schema, labels, pairs):
    groups, sizes = clusters_at(len(labels), pairs, 0), np.bincount(labels)[labels]
    items = pd.DataFrame(
        {"group_id": groups, "key": range(len(labels)), "label": labels, "size": sizes}
    )
    edges = pairs.rename(columns={"id_l": "key", "id_r": "other"})
    table = pd.concat([edges.assign(group_id=groups[edges.key]), items]).sort_values("group_id")
    table = table.astype(dict.fromkeys(("other", "label", "size"), "Int64"))
    batches = pa.Table.from_pandas(table, preserve_index=False).to_batches(17)
    names = [field.split()[0] for field in schema.split(",")]
    return pa.Table.from_batches(work(batches)).rename_columns(names).to_pandas()


@pytest.fixture(autouse=True)
def few_links_at_once(monkeypatch):
    monkeypatch.setattr("spark_clustereval.worker.graphs.graph._LINKS_AT_ONCE", 10)
    monkeypatch.setattr(parts, "_LINKS_AT_ONCE", 7)
    monkeypatch.setattr(forests, "_AT_ONCE", 5)
    monkeypatch.setattr(forests, "_SORTED_LINKS", 0)
    monkeypatch.setattr(kruskal, "_ROWS_A_BATCH", 4)


@pytest.mark.parametrize("seed", range(30))
def test_the_merges_add_up_to_each_threshold_s_scores(seed):
    labels, pairs = random_pairs(seed, links=45 + 60 * (seed % 3))
    left, right = np.triu_indices(40, 1)
    judged = kruskal.Judged(left, right, labels[left] == labels[right])
    merges = solved(
        partial(kruskal.merges, cutoff=0, judged=judged), kruskal.JUDGED_MERGES, labels, pairs
    )
    # With every pair judged, those that a merge joins are the pairs that it predicts.
    assert (list(merges.joined), list(merges.joined_matches)) == (
        list(merges.predicted),
        list(merges.shared),
    )
    for threshold in set(pairs.score):
        clusters, done = clusters_at(40, pairs, threshold), merges[merges.score >= threshold]
        sizes, cells = np.bincount(clusters), np.bincount(40 * clusters + labels)
        found = 1 + done.precision.sum() / 40, (len(set(labels)) + done.recall.sum()) / 40
        assert found == pytest.approx(mean_bcubed(clusters, labels), abs=1e-12)
        assert (40 - done.merges.sum(), max([1, *done.largest])) == (len(sizes), sizes.max())
        assert 40 - done.singletons.sum() == (sizes == 1).sum()
        assert 2 * done.predicted.sum() == sizes @ (sizes - 1)
        assert 2 * done.shared.sum() == cells @ (cells - 1)


def test_the_merges_of_one_score_leave_a_task_summed_up(monkeypatch):
    monkeypatch.setattr("spark_clustereval.worker.graphs.graph._LINKS_AT_ONCE", 1000)
    monkeypatch.setattr(kruskal, "_ROWS_A_BATCH", 1000)
    ids = np.arange(200)
    # A chain of records, linked by two rules in turn.
    pairs = pd.DataFrame({"id_l": ids, "id_r": ids + 1, "score": 1 + ids % 2})
    merges = solved(partial(kruskal.merges, cutoff=0), kruskal.MERGES, np.arange(201) // 3, pairs)
    assert merges[["score", "merges", "largest"]].to_numpy().tolist() == [
        [1, 100, 201],
        [2, 100, 2],
    ]


@pytest.mark.parametrize("seed", range(30))
def test_bridges_are_those_of_networkx(seed):
    labels, pairs = random_pairs(seed, links=30 + 2 * seed)
    found = solved(bridges.bridges, bridges.BRIDGES.replace("key_", "id_"), labels, pairs)
    graph = nx.from_pandas_edgelist(pairs.query("id_l != id_r"), "id_l", "id_r")
    ends = sorted(map(sorted, zip(found.id_l, found.id_r, strict=True)))
    assert ends == sorted(map(sorted, nx.bridges(graph)))
    before = mean_bcubed(clusters_at(40, pairs, 0), labels)
    for link in found.itertuples():
        own = pairs[["id_l", "id_r"]].isin([link.id_l, link.id_r]).all(axis=1)
        own &= pairs.id_l != pairs.id_r
        clusters = clusters_at(40, pairs[~own], 0)
        assert link.score == pairs[own].score.max()
        assert [link.size_l, link.size_r] == list(
            np.bincount(clusters)[clusters[[link.id_l, link.id_r]]]
        )
        change = np.subtract(mean_bcubed(clusters, labels), before)
        assert [link.precision / 40, link.recall / 40] == pytest.approx(change, abs=1e-12)


@pytest.mark.parametrize("dense_entries", [0, 10**6], ids=["sparse", "dense"])
@pytest.mark.parametrize("seed", range(20))
def test_the_matching_is_that_of_the_whole_table(seed, dense_entries, monkeypatch):
    monkeypatch.setattr(matching, "_DENSE_ENTRIES", dense_entries)
    monkeypatch.setattr(matching, "_CELLS_AT_ONCE", 5)
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 60, 200)
    table = pd.crosstab(labels + rng.integers(0, 2 + seed % 3, 200), labels).to_numpy()
    for weights in (table, 2 * table / np.add.outer(table.sum(axis=1), table.sum(axis=0))):
        found = matching.best_matching(*np.nonzero(weights), weights[weights > 0] * 1.0, 1000)
        best = weights[linear_sum_assignment(-weights)].sum()
        assert weights[weights > 0][found.chosen].sum() == pytest.approx(best)


def test_a_tangle_past_the_limit_is_not_matched():
    chain = np.arange(20)
    assert matching.best_matching(chain // 2, (chain + 1) // 2, np.ones(20), 15).unsolved.all()


@pytest.mark.parametrize("levels", [3, 10**6])
def test_the_sparse_solver_on_a_tangle_of_misplaced_rows(levels):
    random = np.random.default_rng(levels)
    weights = random.integers(1, levels, (400, 300)) * (random.random((400, 300)) < 0.01)
    rows, columns = np.nonzero(weights)
    chosen = heaviest_partners(rows, columns, weights[rows, columns] * 1.0)[rows] == columns
    assert len(set(columns[chosen])) == chosen.sum()
    best = weights[linear_sum_assignment(weights, maximize=True)].sum()
    assert weights[rows, columns][chosen].sum() == best
