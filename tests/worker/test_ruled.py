"""Links taken under rules, and contradictions among decisions, without Spark."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from spark_clustereval.pairs.contradictions import Decision, first_contradiction
from spark_clustereval.worker.graphs import ruled
from tests.support.link_rules import Case, groups_in, random_case, ruled_clusters, without_sources

SCHEMA = pa.schema(
    {
        "key": pa.int64(),
        "group_id": pa.int64(),
        "place": pa.int32(),
        "value": pa.int64(),
        "other": pa.int64(),
        "score": pa.float64(),
        "match": pa.bool_(),
    }
)
# Multiplying by this modulo a prime gives keys in another order than the ids.
FACTOR = 7919
PRIME = 10_007


def key_of(record):
    return record * FACTOR % PRIME


def record_of(key):
    return key * pow(FACTOR, -1, PRIME) % PRIME


def plain_components(case):
    matches = [decision for decision in case.decisions if decision[2]]
    return ruled_clusters(without_sources(case)._replace(decisions=matches), -np.inf)


def batches_of(case, seed):
    """The rows by component, in any order within one, and in batches of any size."""
    rng = np.random.default_rng(seed)
    groups = plain_components(case)
    rows = [
        {"key": record, "place": record, "value": source and ord(source)}
        for record, source in case.sources.items()
    ]
    rows += [{"key": left, "other": right, "score": score} for left, right, score in case.pairs]
    rows += [
        {"key": left, "other": right, "score": 1.0, "match": match}
        for left, right, match in case.decisions
    ]
    for row in rows:
        row["group_id"] = groups[row["key"]]
        row.update({end: key_of(row[end]) for end in ("key", "other") if end in row})
    rng.shuffle(rows)
    rows.sort(key=lambda row: row["group_id"])
    return pa.Table.from_pylist(rows, SCHEMA).to_batches(int(rng.choice([3, 40, 1000])))


def rows_of(batches):
    return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


@pytest.mark.parametrize("seed", range(30))
def test_the_links_taken_are_those_of_the_sequential_way_at_every_threshold(seed, monkeypatch):
    monkeypatch.setattr(ruled, "_FEW_MARKS", seed % 2 * 32)
    monkeypatch.setattr(ruled, "_AT_ONCE", 7)
    case = random_case(seed, graphs=6, size=(5, 10, 30)[seed % 3])
    batches = batches_of(case, seed)
    roots = {record_of(key): root for key, root in rows_of(ruled.ruled_roots(batches))}
    assert groups_in(roots) == groups_in(ruled_clusters(case, 0))
    assert set(roots) == set().union(*groups_in(roots))
    taken = [(record_of(a), record_of(b), s) for a, b, s in rows_of(ruled.taken_links(batches))]
    forest = Case(dict.fromkeys(case.sources), taken, [])
    for threshold in (0.2, 0.4, 0.6, 0.8, 1):
        assert ruled_clusters(forest, threshold) == ruled_clusters(case, threshold)


def test_a_yes_comes_before_an_infinite_score():
    case = Case({1: "a", 2: None, 3: "a"}, [(1, 2, np.inf)], [(2, 3, True)])
    roots = dict(rows_of(ruled.ruled_roots(batches_of(case, 0))))
    assert set(map(record_of, roots)) == {2, 3}


@pytest.mark.parametrize("seed", range(60))
def test_a_contradiction_is_found_if_there_is_one_and_its_chain_holds(seed):
    rng = np.random.default_rng(seed)
    sources = dict(enumerate(rng.choice([None] * 6 + list("abc"), 12)))
    ends = {tuple(sorted(rng.choice(12, 2, replace=False).tolist())) for _ in range(12)}
    answers = {pair: bool(rng.random() < 0.55) for pair in sorted(ends)}
    case = Case(sources, [], [(*pair, match) for pair, match in answers.items()])
    groups = plain_components(case)
    broken = {
        groups[a]
        for a in range(12)
        for b in range(a + 1, 12)
        if groups[a] == groups[b]
        and (answers.get((a, b)) is False or (sources[a] and sources[a] == sources[b]))
    }
    found = first_contradiction(
        [Decision(a, b, match, sources[a], sources[b]) for a, b, match in case.decisions]
    )
    assert (found.groups if found else 0) == len(broken)
    if found:
        assert all(answers[tuple(sorted(step))] for step in pairwise(found.chain))
        first, last = sorted([found.chain[0], found.chain[-1]])
        if found.is_judged:
            assert answers[first, last] is False
        else:
            assert first != last
            assert sources[first] == sources[last] is not None
