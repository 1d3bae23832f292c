"""Tables of several clusterings, and the check that each group scores as it would alone."""

import math

import numpy as np
import pandas as pd

import spark_clustereval as ce
from spark_clustereval.definitions import METRICS, NOT_BY_GROUP, ONLY_POOLED, SILHOUETTES, is_count
from tests.support.oracles import assert_scores

WITH_LABELS = [
    n for n, m in METRICS.items() if m.needs in ("labels", "clusters") and not is_count(n)
]
WITH_FEATURES = [
    n
    for n, m in METRICS.items()
    if m.needs in ("features", "clusters") and not is_count(n) and n not in NOT_BY_GROUP
]


def grouped_rows(seed, sizes, noise=0.0, unlabelled=0.0):
    """Every group numbers its clusters, classes and ids from 0, and lies somewhere else."""
    rng, parts = np.random.default_rng(seed), []
    for group, size in enumerate(sizes):
        labels = rng.integers(0, 3, size)
        clusters = np.where(rng.random(size) < 0.7, labels, rng.integers(0, 4, size))
        points = (
            3 * labels[:, None] + rng.standard_normal((size, 3)) * (1 + group % 3) + 1e3 * group
        )
        columns = {
            "name": f"g{group}",
            "id": np.arange(size),
            "prediction": np.where(rng.random(size) < noise, -1, clusters),
            "old": np.where(rng.random(size) < 0.6, labels, rng.integers(0, 4, size)),
            "label": np.where(rng.random(size) < unlabelled, "", [f"c{n}" for n in labels]),
            "whole": rng.integers(0, 4, size),
            "part": rng.integers(1, 4, size) / (1 + group % 2),
            "features": points.tolist(),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sample(frac=1, random_state=seed)


def values_of(row):
    return {name: math.nan if value is None else value for name, value in row.asDict().items()}


def assert_each_as_alone(df, metrics, **options):
    rows = ce.per_group(df, group_col="name", metrics=metrics, **options).collect()
    assert len(rows) == df.select("name").distinct().count()
    for row in rows:
        try:
            alone = dict(ce.evaluate(df.where(df.name == row.name), metrics=metrics, **options))
        except ce.InputError as error:
            assert "is left to score" in str(error)  # noqa: PT017
            alone = {name: math.nan for name in metrics if name != "noise_share"}
        only_noise = row.n_unclustered == row.n_rows and "features_col" in options
        if only_noise and options.get("unclustered") in (None, "no_credit"):
            # A whole table of noise has no silhouette, while such a group scores 0.
            alone |= dict.fromkeys(SILHOUETTES, 0)
        columns = {*metrics, *row.asDict()}.difference(ONLY_POOLED)
        shared = [name for name in alone if name in columns]
        assert_scores(values_of(row), {name: alone[name] for name in shared}, rel=1e-8)
