"""Drift's false alarms between two samples of one population, and the changes that it finds."""

import numpy as np
from pyspark.sql import types as T

from benchmarks.scorecard.rates import Rate
from benchmarks.scorecard.shapes import Table
from spark_clustereval.drift.clusters import PairedClusters
from spark_clustereval.drift.evidence import stability_by_chance
from spark_clustereval.drift.first_scan import Census
from spark_clustereval.drift.pairing import paired_clusters
from spark_clustereval.drift.refitting import refuse_other_ids
from spark_clustereval.drift.second_scan import Shapes
from spark_clustereval.drift.statistics import MODERATE_INSTABILITY
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.policies import RowCounts
from spark_clustereval.worker.drift.row_scores import pool
from spark_clustereval.worker.geometry import moments
from spark_clustereval.worker.passes import drift as passes
from spark_clustereval.worker.rows.blocks import NAMED, Block

ROWS_A_CLUSTER = 200
POPULATION = 100_000


def block_of(table, distance):
    ids, codes = np.unique(table.clusters, return_inverse=True)
    ones = np.ones(len(codes))
    block = Block([[f"{NAMED}{each}" for each in ids]], codes[None], table.points, ones, ones)
    return block.on_unit_sphere() if distance == "cosine" else block


def census_of(block):
    (gathered,) = moments.of_block(block.grouped())
    return Census(
        T.LongType(), RowCounts(block.rows), gathered.keys, gathered.weights, None, gathered
    )


def limits_of(batch, sizes):
    """Pick each cluster's limit for outliers, for which `drift` has Spark sort the distances."""
    copies = batch["copies"].to_numpy()
    clusters, from_top, distances = (
        np.repeat(batch[name].to_numpy(), copies) for name in ("cluster", "from_top", "distance")
    )
    order = np.lexsort((-distances, clusters))
    places = np.arange(1, len(order) + 1) - (np.cumsum(sizes) - sizes)[clusters[order]]
    at_limit = order[places == from_top[order]]
    limits = np.full(len(sizes), np.nan)
    limits[clusters[at_limit]] = distances[at_limit]
    return limits


def drift_of(table, baseline, distance="euclidean"):
    """Run the passes of `drift` on tables in memory."""
    block = block_of(table, distance)
    baseline_block = block_of(baseline, distance)
    now = census_of(block)
    before = census_of(baseline_block)
    in_input, in_baseline = paired_clusters(now, before, "id")
    clusters = PairedClusters(now, before, in_input, in_baseline, keeps_noise=True)
    both = (in_input >= 0) & (in_baseline >= 0)
    new = now.moments.take(in_input[both])
    old = before.moments.take(in_baseline[both])
    pooled = pool(new, old)
    distances, last = passes.measure_baseline([baseline_block], pooled)
    limits = limits_of(distances, old.weights)
    sums, outliers = passes.measure_input([block], pooled, new.keys, limits)
    baseline_sums = last.columns[-1].flatten().to_numpy().reshape(sums.shape)
    outliers[np.isnan(limits)] = np.nan
    clusters.add_shapes(Shapes(new, old, sums, baseline_sums, outliers))
    refuse_other_ids(now, before, clusters)
    return clusters


def alarms(table, baseline, distance="euclidean"):
    """Tell whether anything speaks of drift: a cluster, the report's words, or a refusal."""
    try:
        clusters = drift_of(table, baseline, distance)
    except InputError:
        return True
    by_chance = stability_by_chance(len(clusters.in_input), len(table.points), len(baseline.points))
    index = clusters.scores["population_stability"].value
    return any(clusters.changes()) or index >= max(MODERATE_INSTABILITY, by_chance)


def is_refused(table, baseline, distance="euclidean"):
    try:
        drift_of(table, baseline, distance)
    except InputError:
        return True
    return False


class Population:
    """Rows of one shape, from which the two tables of each trial are drawn."""

    def __init__(self, shape):
        self.distance = shape.distance
        self.points, ids = shape.with_groups(POPULATION, np.random.default_rng(0))
        _, self.clusters = np.unique(ids, return_inverse=True)
        self.members = [np.flatnonzero(self.clusters == each) for each in np.unique(self.clusters)]

    def table(self, rows):
        return Table(self.points[rows], self.clusters[rows])

    def split(self, rows, baseline_rows, random):
        """Return two tables that share no row. A small population is split in that ratio."""
        chosen = random.permutation(len(self.points))[: rows + baseline_rows]
        cut = len(chosen) * rows // (rows + baseline_rows)
        return self.table(chosen[:cut]), self.table(chosen[cut:])

    def draw(self, sizes, random):
        """Draw so many rows of each cluster with replacement, since a real one may have fewer."""
        rows = map(random.choice, self.members, sizes)
        return self.table(np.concatenate(list(rows)))

    def halves(self, random):
        rows = ROWS_A_CLUSTER * len(self.members)
        return self.split(rows, rows, random)

    def of_any_sizes(self, random):
        rows, baseline_rows = (50 * 100 ** random.random(2)).astype(int)
        return self.split(rows, baseline_rows, random)

    def finds(self, change, random):
        """Plant a change in one cluster, and tell whether that cluster gets that name."""
        cluster = random.integers(len(self.members))
        sizes = np.full(len(self.members), ROWS_A_CLUSTER)
        baseline = self.draw(sizes, random)
        sizes[cluster] *= {"grew": 2, "shrank": 0.5}.get(change, 1)
        table = self.draw(sizes, random)
        changed = table.clusters == cluster
        members = self.points[self.members[cluster]]
        centroid = members.mean(axis=0)
        if change == "moved":
            direction = random.standard_normal(len(centroid))
            spread = np.sqrt(members.var(axis=0).sum())
            table.points[changed] += 0.5 * spread * direction / np.linalg.norm(direction)
        elif change in ("spread", "tightened"):
            factor = 2 if change == "spread" else 0.5
            table.points[changed] = centroid + factor * (table.points[changed] - centroid)
        clusters = drift_of(table, baseline, self.distance)
        (place,) = np.flatnonzero(clusters.in_input == cluster)
        return clusters.changes()[place] == change

    def with_other_ids(self, random):
        table, baseline = self.split(2000, 2000, random)
        ids = np.arange(len(self.members))
        while (ids == np.arange(len(ids))).all():
            random.shuffle(ids)
        return Table(table.points, ids[table.clusters]), baseline

    def with_a_far_move(self, random):
        """Move one cluster halfway to another, onto it, or as far again."""
        table, baseline = self.split(2000, 2000, random)
        cluster, other = random.choice(len(self.members), 2, replace=False)
        start, end = (self.points[self.members[each]].mean(axis=0) for each in (cluster, other))
        table.points[table.clusters == cluster] += random.choice([0.5, 1, 2]) * (end - start)
        return table, baseline


def rates(shapes, seeds=500):
    """Measure the false alarms of calm splits over all seeds, and the rest over two in five."""
    for shape in shapes:
        yield from _rates_of(shape, seeds)


def _rates_of(shape, seeds):
    population = Population(shape)
    fewer = 2 * seeds // 5
    other_changes = ("grew", "shrank", "spread", "tightened")

    def judging(judge, tables):
        return lambda random: judge(*tables(random), shape.distance)

    def finds_another(random):
        return population.finds(random.choice(other_changes), random)

    trials = [
        ("drift", "false", seeds, judging(alarms, population.halves)),
        ("drift", "found", fewer, lambda random: population.finds("moved", random)),
        ("drift, any sizes", "false", seeds, judging(alarms, population.of_any_sizes)),
        ("drift of share or spread", "found", fewer, finds_another),
        ("other ids", "false", fewer, judging(is_refused, population.with_a_far_move)),
        ("other ids", "found", fewer, judging(is_refused, population.with_other_ids)),
    ]
    for stream, (verdict, kind, count, trial) in enumerate(trials):
        hits = sum(trial(np.random.default_rng([stream, seed])) for seed in range(count))
        yield Rate(verdict, shape.name, kind, hits, count)
