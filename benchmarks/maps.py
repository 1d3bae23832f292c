"""Whether the default map of the rows shows the clusters, beside principal components."""

from functools import partial

import numpy as np

import spark_clustereval as ce
from benchmarks.harness import REPEATS, as_long, in_turn, load
from spark_clustereval.reporting.charts.style import data_uri
from tests.support.maps import dots_of, nearest_centroids, share_among_own, share_kept_near

SEEDS = 3
AMONG_OWN = 0.8
KEPT_NEAR = 0.7


def _cell(values, target):
    verdict = "" if target is None else f", {'met' if min(values) >= target else 'MISSED'}"
    return f"{min(values):.0%} to {max(values):.0%}{verdict}"


def _evaluation(df, seed):
    return ce.Evaluation(df, features_col="features", distance="cosine", seed=seed, progress=False)


def default_map():
    """Measure the dots of the figure, for the descriptions in 80 topics and a few seeds."""
    df = load("descriptions-80")
    table = df.select("prediction", "features").toArrow()
    points = table["features"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    points = points / np.linalg.norm(points, axis=1, keepdims=True)
    by_centroid = nearest_centroids(points, table["prediction"].to_numpy())
    shares = {None: [], "pca": []}
    for seed in range(SEEDS):
        ev = _evaluation(df, seed)
        profiles = ev.cluster_profiles().collect()
        by_profile = {str(row.cluster): str(row.nearest_cluster) for row in profiles}
        for projection, measured in shares.items():
            dots = dots_of(ev.plots.points(projection=projection))
            kept_near = [share_kept_near(dots, nearest) for nearest in (by_centroid, by_profile)]
            measured.append([share_among_own(dots), *kept_near])
    print("| map | dots among their cluster | nearest centroid kept near | nearest_cluster too |")
    for projection, measured in shares.items():
        targets = [None] * 3 if projection else [AMONG_OWN, KEPT_NEAR, KEPT_NEAR]
        cells = map(_cell, zip(*measured, strict=True), targets)
        print(f"| {projection or 'default'} | {' | '.join(cells)} |", flush=True)


def cost_of_the_map():
    """Time placing and drawing the rows as a report does, after the passes that it runs anyway."""
    df = load("descriptions-80")
    waiting = [_evaluation(df, 0) for _ in range(2 * REPEATS)]
    for ev in waiting:
        ev.plots.silhouette()

    def draw(projection):
        return data_uri(waiting.pop().plots.points(projection=projection))

    times = in_turn({"default": partial(draw, None), "pca": partial(draw, "pca")})
    as_long("The default map of 80 topics, beside PCA", times["default"], times["pca"])
