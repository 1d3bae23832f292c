"""The error of every sampled silhouette, and how often its interval holds the true value."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import silhouette_samples, silhouette_score
from threadpoolctl import threadpool_limits

import spark_clustereval as ce
from benchmarks import public_data
from benchmarks.harness import load, once, points_frame
from benchmarks.shapes import TOLERANCE, row_silhouettes, sampled_silhouette, shapes
from spark_clustereval.features.chance import chance_of
from spark_clustereval.results.chance import beats_chance
from spark_clustereval.results.scores import Score, Scores

ROWS, SEEDS = 30_000, int(os.environ.get("SEEDS", "1000"))
# A table this large begins with the smallest first round, which is the hardest case.
AS_IF_ROWS = 10**7


def every_shape():
    public = {"birch1": public_data.birch1()} if "PUBLIC_DATA" in os.environ else {}
    return shapes(ROWS) | public


def exact_silhouettes(points, clusters):
    """By scikit-learn, whose matrix products would leave rounding between equal rows."""
    repeats = len(np.unique(points[:2000], axis=0)) < len(points[:2000]) / 10
    return silhouette_samples(points, clusters, metric="minkowski" if repeats else "euclidean")


class Coverage(NamedTuple):
    """Each array has a row for each seed, and columns for the mean and the macro mean."""

    errors: np.ndarray
    half_widths: np.ndarray
    sizes: list[int]
    second_passes: float

    @property
    def covered(self):
        return (self.errors <= self.half_widths).mean(axis=0)

    @property
    def near(self):
        """The share of the runs within twice the tolerance, or with a note that they stopped."""
        warned = self.half_widths[:, 0] > TOLERANCE
        return ((self.errors[:, 0] <= 2 * TOLERANCE) | warned).mean()


def coverage_of(points, clusters, seeds, one_pass=True):
    exact = exact_silhouettes(points.astype(float), clusters)
    truth = exact.mean(), np.mean([exact[clusters == c].mean() for c in np.unique(clusters)])
    results = [
        sampled_silhouette(points, clusters, seed, AS_IF_ROWS, one_pass) for seed in range(seeds)
    ]
    values, half_widths = np.array([result[:2] for result in results]).transpose(2, 0, 1)
    sizes, second = zip(*((result.size, result.second_pass) for result in results), strict=True)
    return Coverage(abs(values - truth), half_widths, sizes, np.mean(second))


def _coverage_row(item):
    name, (points, clusters) = item
    with threadpool_limits(1):
        found = coverage_of(points, clusters, SEEDS)
    errors, warned = found.errors[:, 0], (found.half_widths[:, 0] > TOLERANCE).mean()
    cells = f"{found.covered[0]:.1%} | {found.near:.1%} | {warned:.1%} | {errors.mean():.5f}"
    cells += f" | {errors.max():.4f} | {np.median(found.sizes):,.0f} | {found.covered[1]:.1%}"
    cells += f" | {found.second_passes:.1%}"
    return f"| {name} | {cells} |"


def coverage():
    with ProcessPoolExecutor(2) as pool:
        for row in pool.map(_coverage_row, reversed(every_shape().items())):
            print(row, flush=True)


def without_groups(kind, rows, seed):
    rng = np.random.default_rng(seed)
    if kind == "a stretched Gaussian":
        return rng.standard_normal((rows, 6)) * [8, 3, 1, 1, 1, 1]
    return rng.random((rows, 3)) * [3, 2, 1]


def judged(points, clusters, seed=0, distance="euclidean"):
    """The silhouette of all rows or of 5,000 of them, and its yardstick."""
    some = np.random.default_rng(seed).permutation(len(points))[:10_000]
    value = silhouette_score(points[some[:5000]], clusters[some[:5000]], metric=distance)
    count = len(np.unique(clusters))
    chance = chance_of(points[some], np.ones(len(some)), len(points), count, distance, seed)
    return Scores({"silhouette": Score(value), "silhouette_chance": chance})


def false_alarms(kind, rows, k):
    """In how many of 10 seeds k-means on rows without groups is called better than chance."""
    tables = [without_groups(kind, rows, seed) for seed in range(10)]
    fits = (KMeans(k, n_init=1, random_state=0).fit_predict(points) for points in tables)
    return sum(map(beats_chance, map(judged, tables, fits, range(10))))


def chance():
    for kind in ("a stretched Gaussian", "a uniform box"):
        for rows, k in ((300, 3), (5000, 2), (5000, 8), (2000, 100)):
            print(f"| {kind} | {rows:,} in {k} | {false_alarms(kind, rows, k)} of 10 |", flush=True)
    digits = load_digits().data
    tables = {"digits": points_frame(digits, KMeans(10, random_state=0).fit_predict(digits))}
    if "PUBLIC_DATA" in os.environ:
        tables["s1"] = points_frame(*public_data.s1())
    tables |= {name: load(name) for name in ("descriptions-50", "descriptions-1000")}
    for name, df in tables.items():
        distance = "cosine" if name.startswith("descriptions") else "euclidean"
        options = {"features_col": "features", "metrics": ["silhouette", "silhouette_chance"]}
        seconds, scores = once(partial(ce.evaluate, df, distance=distance, **options))
        low, high = scores.interval("silhouette_chance")
        cells = f"{scores['silhouette']:.3f} | {low:.3f} to {high:.3f} | {beats_chance(scores)}"
        print(f"| {name}, {distance} | {cells} | {seconds:.1f} s |", flush=True)


def row_errors():
    for name, (points, clusters) in shapes(ROWS).items():
        exact = row_silhouettes(points, clusters)
        errors = np.array(
            [row_silhouettes(points, clusters, 512, seed) - exact for seed in range(5)]
        )
        print(f"| {name} | {abs(errors).mean():.3f} | {np.quantile(abs(errors), 0.99):.3f} |")


def sql_errors():
    for name, (points, clusters) in list(shapes(ROWS).items())[:4]:
        truth, df = row_silhouettes(points, clusters).mean(), points_frame(points, clusters)
        found = [ce.silhouette(df, engine="sql", seed=seed, progress=False) for seed in range(3)]
        errors = " ".join(f"{scores['silhouette'] - truth:+.3f}" for scores in found)
        widths = " ".join(f"±{np.ptp(scores.interval('silhouette')) / 2:.3f}" for scores in found)
        print(f"| {name} | {errors} | {widths} |", flush=True)


def birch1_error(seeds=20):
    import silhouette_scalable

    points, clusters = public_data.birch1()
    truth, df = row_silhouettes(points, clusters).mean(), points_frame(points, clusters)
    codes = np.unique(clusters, return_inverse=True)[1]

    def scalable(seed):
        return silhouette_scalable.compute_global(points, codes, seed=seed)["global_silhouette"]

    contenders = {
        "ours": lambda seed: ce.silhouette(df, seed=seed)["silhouette"],
        "scikit-learn": lambda seed: silhouette_score(
            points, codes, sample_size=10_000, random_state=seed
        ),
        "silhouette-scalable": scalable,
    }
    for name, score in contenders.items():
        runs = [once(lambda score=score, seed=seed: score(seed)) for seed in range(seeds)]
        error = np.mean([abs(run.result - truth) for run in runs])
        print(
            f"| {name} | {error:.1e} | {np.median([run.seconds for run in runs]):.1f} s |",
            flush=True,
        )
