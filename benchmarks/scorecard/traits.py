"""How often any cluster is given a trait: with the clusters shuffled, and with the true ones."""

import numpy as np
import pandas as pd

from benchmarks.customers import CATEGORIES, customers
from benchmarks.scorecard.rates import Rate
from spark_clustereval.descriptions.samples import ClusterSample, Values
from spark_clustereval.descriptions.standing_out import traits_of

VERDICT = "has a trait"
TRIALS = 200
_COLUMNS = 12


def sample_of(table, clusters, weights=None):
    """Return all rows of a pandas table as the sample from which traits are found."""
    ids, codes = np.unique(clusters, return_inverse=True)
    columns = []
    for name, values in table.items():
        if pd.api.types.is_numeric_dtype(values):
            columns.append(Values(str(name), "number", values.to_numpy(float)))
        else:
            columns.append(Values(str(name), "category", values.to_numpy(object)))
    ones = np.ones(len(table))
    weights = ones if weights is None else weights
    return ClusterSample([str(id_) for id_ in ids], codes, weights, ones, columns=columns)


def has_a_trait(table, clusters, weights=None):
    return any(traits_of(sample_of(table, clusters, weights)).values())


def false_alarms(table, trials, random):
    """Count the trials in which clusters that are dealt at random get any trait.

    They are 2 to 80 clusters of uneven sizes, and in every other trial the rows have weights.
    """
    alarms = 0
    for trial in range(trials):
        shares = random.dirichlet(np.ones(random.choice([2, 8, 80])))
        clusters = random.choice(len(shares), len(table), p=shares)
        weights = random.lognormal(size=len(table)) if trial % 2 else None
        alarms += has_a_trait(table, clusters, weights)
    return alarms


def rates(shapes, trials=TRIALS):
    random = np.random.default_rng(0)
    table = customers(1000, random)
    yield Rate(VERDICT, "customers", "false", false_alarms(table, trials, random), trials)
    draws = (customers(300, random) for _ in range(trials))
    found = sum(has_a_trait(each.drop(columns=CATEGORIES), each.plan) for each in draws)
    yield Rate(VERDICT, "customers", "found", found, trials)
    for shape in shapes:
        draws = [shape.with_groups(600, random) for _ in range(10)]
        tables = [(pd.DataFrame(points[:, :_COLUMNS]), clusters) for points, clusters in draws]
        each = trials // len(tables)
        alarms = sum(false_alarms(table, each, random) for table, _ in tables)
        yield Rate(VERDICT, shape.name, "false", alarms, each * len(tables))
        found = sum(has_a_trait(table, clusters) for table, clusters in tables)
        yield Rate(VERDICT, shape.name, "found", found, len(tables))
