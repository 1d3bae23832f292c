"""How often the intervals of `estimate_from_sample` hold the true value."""

import numpy as np
import pandas as pd

from spark_clustereval.labels.ratio_estimates import Classes, estimate, estimate_doing_nothing


def geometric_population(classes=100_000):
    """Sizes with a mean of 4, and 10% of the items in a random cluster."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(classes), rng.geometric(0.25, classes))
    misplaced = rng.random(len(labels)) < 0.1
    return np.where(misplaced, rng.integers(0, classes, len(labels)), labels), labels


def class_sums(clusters, labels):
    cells = pd.DataFrame({"cluster": clusters, "label": labels}).value_counts().astype(float)
    a = cells.groupby("cluster").transform("sum")
    terms = (cells, cells**2 / a, cells**2, cells * (a - 1))
    sums = [each.groupby("label").sum().to_numpy() for each in terms]
    return Classes(*sums, np.ones(len(sums[0])))


def coverage(clusters, labels, by_size, seeds=1000, size=300):
    population = class_sums(clusters, labels)
    count = len(population.sizes)
    rows = population.sizes.sum()

    def estimates(classes, *design):
        return estimate(classes, *design) | estimate_doing_nothing(classes, *design, rows)

    truth = estimates(population, False, 0)
    covered = dict.fromkeys(truth, 0)
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        if by_size:
            drawn = rng.choice(count, size, p=population.sizes / population.sizes.sum())
        else:
            drawn = rng.choice(count, size, replace=False)
        chosen, draws = np.unique(drawn, return_counts=True)
        sample = Classes(*(each[chosen] for each in population[:-1]), draws)
        share = 0 if by_size else sample.sizes.sum() / rows
        for name, found in estimates(sample, by_size, share).items():
            covered[name] += found.interval[0] <= truth[name].value <= found.interval[1]
    return {name: hits / seeds for name, hits in covered.items()}


def print_coverage(clusters, labels):
    uniform, by_size = (coverage(clusters, labels, design) for design in (False, True))
    for name in uniform:
        print(f"| {name} | {uniform[name]:.1%} | {by_size[name]:.1%} |")


def class_sample_coverage():
    print_coverage(*geometric_population())
