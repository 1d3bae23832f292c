"""How often one of two equally good clusterings is named the winner, and a true lead is found.

A contest draws a sample of a population, and two clusterings of it that each make mistakes. With
equal rates of mistakes, neither is better. For the power, the second's rate is raised until its
mean loss is four times the deviation of that loss over the samples.
"""

from functools import partial

import numpy as np

from benchmarks.sampled_truth import class_sums
from benchmarks.scorecard.rates import Rate
from spark_clustereval.labels.margins import MAX_MERGED_CLASSES, Slopes
from spark_clustereval.labels.ratio_estimates import Classes, estimate_change
from spark_clustereval.results.comparison import margin_within, verdict_of
from spark_clustereval.results.scores import Score, Scores
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.worker.geometry.silhouette import from_means, silhouettes
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.sampling.influences import all_distances, influences_of
from spark_clustereval.worker.sampling.paired import InfluenceSums, paired_interval

BY_LABELS = "better by labels"
BY_SILHOUETTE = "better by silhouette"
LEAD = 4
MOST_EXTRA = 0.9


def codes_of(ids):
    return np.unique(ids, return_inverse=True)[1]


def total_over(codes, values):
    return np.bincount(codes, values)[codes]


def bcubed_influences(clusters, labels, weights):
    """Return the slopes; and each row's influence on F1, its cell's size and its merge's wrongs."""
    n = total_over(codes_of(clusters * (labels.max() + 1) + labels), weights)
    a = total_over(clusters, weights)
    b = total_over(labels, weights)
    precision = np.average(n / a, weights=weights)
    recall = np.average(n / b, weights=weights)
    slopes = Slopes.of(precision, recall, weights.sum(), weights.sum())
    on_precision = 2 * n / a - total_over(clusters, weights * n / a) / a - precision
    on_recall = 2 * n / b - total_over(labels, weights * n / b) / b - recall
    influences = slopes.by_precision * on_precision + slopes.by_recall * on_recall
    is_small = total_over(clusters, weights / n) < MAX_MERGED_CLASSES + 0.5
    return slopes, influences, n, (is_small & (a - n > 1e-9 * a)) * n * (a - n) / a


def change_and_margin(new, old, labels, weights=None):
    """Return what `compare` does, by sums that a test holds equal to those of Spark."""
    new = codes_of(new)
    old = codes_of(old)
    labels = codes_of(labels)
    weights = np.ones(len(labels)) if weights is None else np.asarray(weights, float)
    after, gains, new_cells, new_wrongs = bcubed_influences(new, labels, weights)
    before, losses, old_cells, old_wrongs = bcubed_influences(old, labels, weights)
    influences = gains - losses
    squares = np.where(weights % 1, weights**2, weights)
    sizes = np.bincount(labels, weights)

    # Each class joins the unit of the cluster that holds its worst merge, if it has one.
    owners = np.tile(labels, 2)
    wrongs = np.concatenate([old_wrongs, new_wrongs])
    merges = len(sizes) + np.concatenate([old, len(labels) + new])
    order = np.lexsort((merges, wrongs, owners))
    worst = order[np.append(np.diff(owners[order]) > 0, True)]
    units = np.where(wrongs[worst] > 0, merges[worst], np.arange(len(sizes)))
    by_unit = np.bincount(units[labels], weights * influences)

    is_larger = sizes**2 > np.bincount(labels, squares) * (1 + 1e-9)
    is_whole = np.bincount(labels, np.maximum(new_cells, old_cells) > sizes[labels] * (1 - 1e-9))
    sums = InfluenceSums(
        row_squares=squares @ influences**2,
        entity_squares=(by_unit**2).sum(),
        entity_fourth_powers=(by_unit**4).sum(),
        mass=weights.sum(),
        mass_squares=squares.sum(),
        classes=len(sizes),
        larger_classes=is_larger.sum(),
        whole_classes=(is_larger & (is_whole > 0)).sum(),
    )
    return after.f1 - before.f1, sums.margin(max(after.f1, before.f1))


def judged(change, margin):
    return change, verdict_of(change, margin)


def with_strays(clusters, rate, random):
    """Give some rows the cluster of a row that is drawn at random."""
    return np.where(random.random(len(clusters)) < rate, random.permutation(clusters), clusters)


def with_merges_and_splits(labels, rate, random, strays=0.0):
    """Merge some whole entities into others, and cut as many in two."""
    count = labels.max() + 1
    hosts = np.where(
        random.random(count) < rate / 2, random.integers(0, count, count), np.arange(count)
    )
    is_cut = (random.random(count) < rate / 2)[labels] & (random.random(len(labels)) < 0.5)
    return with_strays(np.where(is_cut, count + labels, hosts[labels]), strays, random)


def of_topics(shape, extra, random, rows=1000, weighted=False):
    labels = shape.with_groups(rows, random).clusters
    weights = random.lognormal(0, 0.75, len(labels)) if weighted else None
    new = with_strays(labels, 0.1, random)
    old = with_strays(labels, 0.1 + extra, random)
    return judged(*change_and_margin(new, old, labels, weights))


def of_entities(sizes, extra, random, rate=0.1, strays=0.0):
    drawn = sizes(random)
    labels = np.repeat(np.arange(len(drawn)), drawn)
    new = with_merges_and_splits(labels, rate, random, strays)
    old = with_merges_and_splits(labels, rate + extra, random, strays)
    return judged(*change_and_margin(new, old, labels))


def of_sampled_classes(extra, random, classes=2000, drawn=300):
    labels = np.repeat(np.arange(classes), random.geometric(0.25, classes))
    runs = (with_merges_and_splits(labels, rate, random) for rate in (0.1 + extra, 0.1))
    samples = (Classes(*(sums[:drawn] for sums in class_sums(run, labels))) for run in runs)
    change = estimate_change(*samples, by_size=False)["bcubed_f1"]
    return judged(change.value, margin_within(change.value, change.interval))


def of_groups(count, extra, random, changing=0.5):
    changes = random.normal(extra / 2, 0.1, count) * (random.random(count) < changing)
    moments = changes.mean(), changes.var(), abs(changes).max(), np.count_nonzero(changes)
    interval = paired_interval(count, *moments)
    return judged(changes.mean(), margin_within(changes.mean(), interval))


def silhouette_of(distances, clusters):
    sizes = np.bincount(clusters)
    members = clusters == np.arange(len(sizes))[:, None]
    to_own, separation, _ = from_means(members @ distances / sizes[:, None], clusters)
    return silhouettes(to_own, separation, sizes[clusters].astype(float)).mean()


def of_silhouettes(shape, extra, random, rows=300):
    points, truth = shape.with_groups(rows, random)
    ones = np.ones(len(truth))
    runs = np.array([codes_of(with_strays(truth, rate, random)) for rate in (0.1, 0.1 + extra)])
    distances = all_distances(Block([], runs, points.astype(float), ones, ones), shape.distance)
    influences = influences_of(distances, runs, ones, ones)
    values = [silhouette_of(distances, run) for run in runs]
    counts = {"n_rows": Score(len(truth)), "n_clusters": Score(truth.max() + 1)}
    scores = {k: Scores(counts | {"silhouette": Score(value)}) for k, value in enumerate(values)}
    sweep = Sweep(scores, metric="silhouette", margin=lambda *_: influences.margin(0, 1))
    return values[0] - values[1], "tied" if sweep.tied[1:] else ("better", "worse")[sweep.tied[0]]


def _sizes_by_power_law(random):
    return np.minimum(random.zipf(2, 1000), 1000)


def _sizes_up_to_a_thousand(random):
    return np.exp(random.uniform(0, np.log(1000), 200)).astype(int)


def _few_rows_each(count, random):
    return random.geometric(0.25, count)


# The margin's constants were chosen on the first two of these, and on the shapes for tuning.
ENTITIES = {
    "500 entities": partial(of_entities, partial(_few_rows_each, 500)),
    "entities by a power law": partial(of_entities, _sizes_by_power_law),
    "60 entities": partial(of_entities, partial(_few_rows_each, 60)),
    "entities of 1 to 1,000 rows": partial(of_entities, _sizes_up_to_a_thousand),
    "entities with stray rows": partial(of_entities, partial(_few_rows_each, 500), strays=0.05),
    "300 sampled entities": of_sampled_classes,
    "30 groups": partial(of_groups, 30),
    "300 groups": partial(of_groups, 300),
}


def outcomes(contest, extra, seeds, stream):
    trials = [contest(extra, np.random.default_rng([stream, seed])) for seed in range(seeds)]
    changes, verdicts = zip(*trials, strict=True)
    return np.array(changes), np.array(verdicts)


def verdicts_on_a_lead(contest, seeds):
    """Return the verdicts at the rate of mistakes that makes a lead of four standard errors.

    Among a few entities, or a few large ones, no rate does, and the result is None.
    """
    extra = 0.1
    for _ in range(8):
        changes, verdicts = outcomes(contest, extra, seeds, stream=1)
        lead = changes.mean() / changes.std(ddof=1)
        if abs(lead - LEAD) < 0.15:
            return verdicts
        if extra == MOST_EXTRA and lead < LEAD:
            return None
        # The errors grow with the rate too, so the lead grows more slowly than it.
        extra = min(extra * (LEAD / max(lead, 1)) ** 1.3, MOST_EXTRA)
    raise RuntimeError("The search for a lead of four standard errors did not settle.")


def measured(verdict, name, contest, seeds):
    _, verdicts = outcomes(contest, 0.0, seeds, stream=0)
    yield Rate(verdict, name, "false", np.count_nonzero(verdicts != "tied"), seeds)
    verdicts = verdicts_on_a_lead(contest, seeds // 3)
    if verdicts is not None:
        yield Rate(verdict, name, "found", np.count_nonzero(verdicts == "better"), len(verdicts))


def rates(shapes, seeds=1000):
    for shape in shapes:
        yield from measured(BY_LABELS, shape.name, partial(of_topics, shape), seeds)
        yield from measured(BY_SILHOUETTE, shape.name, partial(of_silhouettes, shape), seeds)
    weighted = partial(of_topics, shapes[0], weighted=True)
    yield from measured(BY_LABELS, "weighted rows", weighted, seeds)
    for name, contest in ENTITIES.items():
        yield from measured(BY_LABELS, name, contest, seeds)
