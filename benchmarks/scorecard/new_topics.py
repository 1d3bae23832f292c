"""New topics: false alarms where no kind of row is new, and planted kinds that are found."""

from functools import cache

import numpy as np
import pyarrow.parquet as pq

from benchmarks.scorecard.drift import Population
from benchmarks.scorecard.rates import Rate
from benchmarks.scorecard.shapes import DESCRIPTIONS, descriptions
from spark_clustereval.worker.drift.new_topics import SAMPLED_ROWS, find_new_topics, smallest_topic

# The constants were chosen on other sections of Debian than these.
SECTIONS = ("python", "perl", "haskell", "golang", "rust", "ruby", "gnu-r", "php", "fonts", "ocaml")
# The first topic is the planted one if at least this share of its rows were planted.
PURITY = 0.75


def topics_of(new, baseline, distance, random):
    if distance == "cosine":
        new = new / np.linalg.norm(new, axis=1, keepdims=True)
        baseline = baseline / np.linalg.norm(baseline, axis=1, keepdims=True)
    return find_new_topics(new, baseline, int(random.integers(2**32)))


def calm(population, rows, random):
    table, baseline = population.split(rows, rows, random)
    return table.points, baseline.points


def of_any_sizes(population, rows, random):
    """Draw 20 to `rows` rows a side. Samples that are too small for an alarm are drawn again."""
    while True:
        sizes = (20 * (rows / 20) ** random.random(2)).astype(int)
        table, baseline = population.split(*sizes, random)
        if smallest_topic(len(table.points), len(baseline.points)):
            return table.points, baseline.points


def grown(population, rows, random):
    """Keep a third of one cluster's rows in the baseline, so that the cluster grows threefold."""
    table, baseline = population.split(rows, rows, random)
    is_grown = baseline.clusters == random.choice(table.clusters)
    return table.points, baseline.points[~is_grown | (random.random(len(is_grown)) < 1 / 3)]


def shifted(population, rows, random):
    """Move all rows in one direction, by a tenth of the spread within the clusters."""
    table, baseline = population.split(rows, rows, random)
    ids, sizes = np.unique(table.clusters, return_counts=True)
    variances = [table.points[table.clusters == each].var(axis=0).sum() for each in ids]
    spread = np.sqrt(np.average(variances, weights=sizes))
    direction = random.standard_normal(table.points.shape[1])
    return table.points + 0.1 * spread * direction / np.linalg.norm(direction), baseline.points


def planted(points, is_topic, share, rows, distance, random):
    """Plant a topic as a share of the new rows, and keep it out of the baseline.

    Return how many rows the first topic has, how many of them were planted, and how many were
    planted in all. No row is drawn twice, so the tables are smaller where the rows run out.
    """
    topic = random.permutation(np.flatnonzero(is_topic))
    others = random.permutation(np.flatnonzero(~is_topic))
    rows = min(rows, len(others) // 2, int(len(topic) / share))
    count = round(share * rows)
    new = np.concatenate([topic[:count], others[: rows - count]])
    topics = topics_of(points[new], points[others[-rows:]], distance, random)
    first = topics[0] if topics else np.empty(0)
    return len(first), np.count_nonzero(first < count), count


def planted_rates(name, trials, suffix=""):
    flagged, right, count = np.array(trials).T
    found = (flagged > 0) & (right >= PURITY * flagged)
    yield Rate(f"new topic{suffix}", name, "found", found.sum(), len(trials))
    if flagged.any() and not suffix:
        yield Rate("flagged rows that were planted", name, "found", right.sum(), int(flagged.sum()))
        yield Rate("planted rows that are flagged", name, "found", right.sum(), int(count.sum()))


@cache
def sections():
    from benchmarks.workloads import path_of

    return pq.read_table(path_of("descriptions-50"), columns=["section"])["section"].to_numpy()


def section_rates(names=SECTIONS, seeds=10, rows=SAMPLED_ROWS):
    """Plant each of these sections of Debian as 5% of the new rows, and as 2%."""
    points = descriptions().points
    for stream, (share, suffix) in enumerate([(0.05, ""), (0.02, " of 2%")]):
        all_trials = []
        for index, name in enumerate(names):
            is_topic = sections() == name
            randoms = (np.random.default_rng([stream, index, seed]) for seed in range(seeds))
            trials = [planted(points, is_topic, share, rows, "cosine", each) for each in randoms]
            all_trials += trials
            yield from planted_rates(f"Debian's {name}", trials, suffix)
        yield from planted_rates("these sections together", all_trials, suffix)


def rates(shapes, seeds=100, rows=SAMPLED_ROWS):
    """Measure calm splits over all seeds, and the rest over one in five."""
    for shape in shapes:
        yield from shape_rates(shape, seeds, rows)
    if DESCRIPTIONS in shapes:
        yield from section_rates(rows=rows)


def shape_rates(shape, seeds, rows):
    population = Population(shape)
    fewer = seeds // 5
    trials = [
        ("new topic", seeds, calm),
        ("new topic, any sizes", seeds, of_any_sizes),
        ("new topic, after growth", fewer, grown),
        ("new topic, after a shift", fewer, shifted),
    ]
    for stream, (verdict, count, tables) in enumerate(trials):
        hits = 0
        for seed in range(count):
            random = np.random.default_rng([stream, seed])
            hits += bool(topics_of(*tables(population, rows, random), shape.distance, random))
        yield Rate(verdict, shape.name, "false", hits, count)

    def plant_a_group(seed):
        random = np.random.default_rng([len(trials), seed])
        is_topic = population.clusters == random.choice(population.clusters)
        return planted(population.points, is_topic, 0.05, rows, shape.distance, random)

    yield from planted_rates(shape.name, [plant_a_group(seed) for seed in range(fewer)])
