"""A generated table of customers, with skewed amounts, missing values and segments."""

import numpy as np
import pandas as pd

from spark_clustereval.worker.geometry.k_medoids import k_medoids

NUMBERS = ["age", "income", "spend", "orders", "refunds"]
CATEGORIES = ["plan", "channel", "region"]
_FITTED_ROWS = 2000


def customers(rows, random):
    """Draw customers. Wealth and age shape most columns, and the region depends on nothing."""
    wealth = random.standard_normal(rows)
    age = (18 + random.gamma(3, 8, rows)).clip(max=90).round()
    keenness = wealth + random.standard_normal(rows)
    plan = np.array(["free", "basic", "plus"])[np.digitize(keenness, [-0.3, 1.1])]
    habit = age + random.normal(0, 12, rows)
    orders = random.poisson(random.lognormal(1 + 0.6 * keenness, 0.5))
    income = random.lognormal(10.4 + 0.6 * wealth, 0.4).round(-2)
    income[random.random(rows) < np.where(plan == "free", 0.35, 0.05)] = np.nan
    region = random.choice(["north", "south", "west"], rows, p=[0.6, 0.25, 0.15])
    return pd.DataFrame(
        {
            "age": age,
            "income": income,
            "spend": (orders * random.lognormal(3 + 0.3 * wealth, 0.8)).round(2),
            "orders": orders,
            "refunds": random.binomial(orders, 0.05),
            "plan": plan,
            "channel": np.array(["app", "web", "store"])[np.digitize(habit, [33, 52])],
            "region": np.where(random.random(rows) < 0.05, None, region),
        }
    )


def segmented_customers(rows=20_000, segments=8, seed=0):
    """Return customers with a `prediction`: their nearest of some medoids by Gower's distance."""
    random = np.random.default_rng(seed)
    table = customers(rows, random)
    ranges = table[NUMBERS].max() - table[NUMBERS].min()
    fitted = table[:_FITTED_ROWS]
    distances = _gower(fitted, fitted, ranges)
    clusters = k_medoids(distances, segments, random)
    medoids = []
    for cluster in np.unique(clusters):
        members = np.flatnonzero(clusters == cluster)
        medoids.append(members[distances[np.ix_(members, members)].sum(axis=1).argmin()])
    return table.assign(prediction=_gower(table, fitted.iloc[medoids], ranges).argmin(axis=1))


def _gower(left, right, ranges):
    """Return the mean difference of each two rows, over the columns that both have."""
    total = np.zeros((len(left), len(right)))
    counted = np.zeros_like(total)
    for name in NUMBERS + CATEGORIES:
        first = left[name].to_numpy()[:, None]
        second = right[name].to_numpy()
        known = pd.notna(first) & pd.notna(second)
        gaps = abs(first - second) / ranges[name] if name in NUMBERS else first != second
        total += np.where(known, gaps, 0)
        counted += known
    return total / counted
