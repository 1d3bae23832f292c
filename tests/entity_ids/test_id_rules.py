"""Whose id is whose: the rules in plain Python, and Spark against them."""

import random

import pytest

import spark_clustereval as ce
from spark_clustereval.entity_ids import registry as registries
from spark_clustereval.entity_ids.assignment import EVENTS
from tests.support.id_oracle import IdOracle, clusters_in, groups_of

# A record's letter is its person. After the last night, each person has the id that they had when
# they were first in a cluster of their own, and no id that was first another's. "-a" forgets a.
STORIES = {
    "strangers arrive in a cluster": ["a", "a b1 b2", "a | b1 b2"],
    "a wrong merge": ["a | b1 b2", "a b1 b2", "a | b1 b2"],
    "arrivals during a wrong merge": ["a | b", "a b", "a b b2 b3 a2", "a a2 | b b2 b3"],
    "a repair in steps": ["a | b | c1 c2", "a b c1 c2", "a b | c1 c2", "a | b | c1 c2"],
    "a repair that also splits": ["a1 a2 | b1 b2 b3", "a1 a2 b1 b2 b3", "a1 | a2 | b1 b2 b3"],
    "the owner misses a night": ["a", "a b", "b", "a | b"],
    "the owner leaves for a larger cluster": [
        "a | c1 c2",
        "a b | c1 c2",
        "a c1 c2 | b",
        "a | b | c1 c2",
    ],
    "the owner goes after the repair": ["a | c", "a b | c", "a | c b", "c | b"],
    "the owner is forgotten after the repair": ["a | c", "a b | c", "a | c b", "c b -a", "c | b"],
    "the oldest record goes after the repair": ["a1", "a1 b", "a1 | b", "a1 a2 | b", "a2 | b"],
    "a link comes and goes": ["a1 | z", "a1 a2 b", "a2 a1 | b", "a2 b b2 b3", "a2 | b b2 b3"],
}


def read(text, prefix=""):
    """Return a night's clusters, and the records that it forgets."""
    words = clusters_in(text)
    clusters = {prefix + r: f"{prefix}{n}" for r, n in words.items() if not r.startswith("-")}
    return clusters, [prefix + r[1:] for r in words if r.startswith("-")]


@pytest.mark.parametrize("story", STORIES)
def test_no_id_ends_with_another_person(story):
    oracle = IdOracle()
    owners = {}
    first_ids = {}
    for text in STORIES[story]:
        ids = oracle.night(*read(text))
        for entity, records in groups_of(ids).items():
            people = {record[0] for record in records}
            if len(people) == 1:
                owners.setdefault(entity, min(people))
                first_ids.setdefault(min(people), entity)
    assert all(owners[entity] == record[0] for record, entity in ids.items())
    assert {first_ids[record[0]] for record in ids} <= set(ids.values())


def test_after_thirty_runs_size_decides():
    for nights, keeper in ((28, "a"), (29, "b1")):
        oracle = IdOracle()
        first = oracle.night(clusters_in("a"))
        for n in range(nights + 1):
            oracle.night(clusters_in(f"a b1 b2 | x{n}"))
        assert oracle.night(clusters_in("a | b1 b2"))[keeper] == first["a"]


def test_wrong_merges_of_any_length_are_repaired_while_records_arrive():
    for seed in range(300):
        rng = random.Random(seed)
        people = {f"r{n}": n % 6 for n in range(6)} | {f"s{n}": rng.randrange(6) for n in range(6)}
        oracle = IdOracle()
        ids = oracle.night(people)
        own = {people[record]: entity for record, entity in ids.items()}
        for night in range(12):
            people |= {f"t{night}{n}": rng.randrange(6) for n in range(rng.randrange(4))}
            merged = {person: rng.choice([person, rng.randrange(6)]) for person in range(6)}
            if night % 4 == 3:
                assert oracle.night(people) == {r: own[person] for r, person in people.items()}
            else:
                oracle.night({record: merged[person] for record, person in people.items()})


def test_any_one_bad_night_leaves_no_trace():
    for seed in range(500):
        rng = random.Random(seed)
        oracle = IdOracle()
        for _ in range(4):
            good = {f"r{n}": rng.randrange(5) for n in range(12) if rng.random() < 0.8}
            before = oracle.night(good)
        oracle.night({record: rng.randrange(4) for record in good if rng.random() < 0.8} | {"x": 0})
        assert oracle.night(good) == before, seed


def random_history(seed, nights):
    """Yield the nights of a few records, which merge, split, move, go, return and are forgotten."""
    rng = random.Random(seed)
    labels = {f"r{n}": rng.randrange(4) for n in range(rng.randrange(1, 6))}
    for night in range(nights):
        forget = [record for record in labels if night % 2 and rng.random() < 0.1]
        one, other = rng.randrange(4), rng.randrange(4)
        labels = {r: one if n == other else n for r, n in labels.items() if r not in forget}
        labels |= {record: rng.randrange(4) for record in labels if rng.random() < 0.3}
        labels |= {f"n{night}{n}": rng.randrange(4) for n in range(rng.randrange(3))}
        there = {f"{seed}/{r}": f"{seed}/{n}" for r, n in labels.items() if rng.random() < 0.85}
        yield there, [f"{seed}/{record}" for record in forget]


def assert_as_the_oracle(spark, oracle, clusters, forget, registry, existing=None):
    rows = [(record, cluster, (existing or {}).get(record)) for record, cluster in clusters.items()]
    result = ce.assign_ids(
        spark.createDataFrame(rows, "id string, prediction string, old string"),
        id_col="id",
        registry=registry,
        existing_id_col="old" if existing else None,
        forget=spark.createDataFrame([[r] for r in forget], "id string") if forget else None,
    )
    ids = {row.id: row.entity_id for row in result.rows.collect()}
    assert ids == oracle.night(clusters, forget, existing, lambda records: ids[min(records)])
    events = result.events.collect()
    assert {row.entity_id: (row.event, row.other_id) for row in events} == oracle.events
    assert len(events) == len(oracle.events)
    counts = {score: sum(row.event == name for row in events) for name, score in EVENTS.items()}
    expected = oracle.scores | counts
    assert {name: result.scores[name] for name in expected} == pytest.approx(expected)
    stored = result.registry.collect()
    assert {(r.record, r.entity_id): (r.runs, r.born) for r in stored} == oracle.registry()
    return result.registry


@pytest.mark.slow
def test_spark_follows_the_rules_in_many_histories_at_once(spark, monkeypatch):
    monkeypatch.setattr(registries, "REMEMBERED_RUNS", 5)
    histories = [list(random_history(seed, 8)) for seed in range(200)]
    histories += [[read(text, name) for text in story] for name, story in STORIES.items()]
    oracle = IdOracle(remembered=5)
    registry = None
    seen = set()
    for night in range(8):
        tonight = [history[night] for history in histories if night < len(history)]
        clusters = {record: name for part, _ in tonight for record, name in part.items()}
        forget = [record for _, part in tonight for record in part]
        rng = random.Random(0)
        existing = None
        if night == 0:
            known = [record for record in clusters if "/" in record and rng.random() < 0.7]
            existing = {r: f"old {r.partition('/')[0]} {rng.randrange(3)}" for r in known}
        registry = assert_as_the_oracle(spark, oracle, clusters, forget, registry, existing)
        seen |= {event for event, _ in oracle.events.values()}
    assert seen == EVENTS.keys()
