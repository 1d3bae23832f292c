"""The error of every sampled silhouette, and how often its interval holds the true value."""

import os
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
from sklearn.metrics import silhouette_samples, silhouette_score
from threadpoolctl import threadpool_limits

import spark_clustereval as ce
from benchmarks import public_data
from benchmarks.harness import once, points_frame
from benchmarks.in_memory import sampled_clusters, sampled_silhouette
from benchmarks.shapes import TOLERANCE, row_silhouettes, shapes
from benchmarks.workloads import path_of

ROWS = 30_000
SEEDS = int(os.environ.get("SEEDS", "1000"))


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
    results = [sampled_silhouette(points, clusters, seed, one_pass) for seed in range(seeds)]
    values, half_widths = np.array([result[:2] for result in results]).transpose(2, 0, 1)
    sizes, second = zip(*((result.size, result.second_pass) for result in results), strict=True)
    return Coverage(abs(values - truth), half_widths, sizes, np.mean(second))


def _coverage_row(item):
    name, (points, clusters) = item
    with threadpool_limits(1):
        found = coverage_of(points, clusters, SEEDS)
    errors = found.errors[:, 0]
    warned = (found.half_widths[:, 0] > TOLERANCE).mean()
    cells = f"{found.covered[0]:.1%} | {found.near:.1%} | {warned:.1%} | {errors.mean():.5f}"
    cells += f" | {errors.max():.4f} | {np.median(found.sizes):,.0f} | {found.covered[1]:.1%}"
    cells += f" | {found.second_passes:.1%}"
    return f"| {name} | {cells} |"


def coverage():
    with ProcessPoolExecutor(2) as pool:
        for row in pool.map(_coverage_row, reversed(every_shape().items())):
            print(row, flush=True)


class ClusterCoverage(NamedTuple):
    """Each array has a row for each seed, and a column for each cluster."""

    errors: np.ndarray
    half_widths: np.ndarray
    by_references: float

    @property
    def covered(self):
        # An exact cluster has no interval, and is right up to rounding.
        return (self.errors <= self.half_widths + 1e-6).mean()


def cluster_coverage_of(points, clusters, seeds):
    exact = exact_silhouettes(points.astype(float), clusters)
    codes = np.unique(clusters, return_inverse=True)[1]
    truth = np.bincount(codes, exact) / np.bincount(codes)
    results = [sampled_clusters(points, clusters, seed) for seed in range(seeds)]
    values, half_widths, by_references = map(np.array, zip(*results, strict=True))
    return ClusterCoverage(abs(values - truth), half_widths, by_references.mean())


def _cluster_coverage_row(item):
    name, (points, clusters) = item
    # About as many intervals for every shape, but from at least a few samples.
    seeds = max(5, SEEDS // len(np.unique(clusters)))
    with threadpool_limits(1):
        found = cluster_coverage_of(points, clusters, seeds)
    cells = f"{found.covered:.1%} | {found.errors.mean():.4f}"
    cells += f" | {np.median(found.half_widths):.4f} | {found.by_references:.0%}"
    return f"| {name} | {cells} |"


def cluster_coverage():
    real = {}
    for count in (50, 1000):
        table = pq.read_table(path_of(f"descriptions-{count}"))
        points = table["features"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
        real[f"the descriptions in {count:,} clusters"] = points, table["prediction"].to_numpy()
    with ProcessPoolExecutor(2) as pool:
        for row in pool.map(_cluster_coverage_row, reversed((every_shape() | real).items())):
            print(row, flush=True)


def row_errors():
    for name, (points, clusters) in shapes(ROWS).items():
        exact = row_silhouettes(points, clusters)
        errors = np.array(
            [row_silhouettes(points, clusters, 512, seed) - exact for seed in range(5)]
        )
        print(f"| {name} | {abs(errors).mean():.3f} | {np.quantile(abs(errors), 0.99):.3f} |")


def sql_errors():
    for name, (points, clusters) in list(shapes(ROWS).items())[:4]:
        truth = row_silhouettes(points, clusters).mean()
        df = points_frame(points, clusters)
        found = [ce.silhouette(df, engine="sql", seed=seed, progress=False) for seed in range(3)]
        errors = " ".join(f"{scores['silhouette'] - truth:+.3f}" for scores in found)
        widths = " ".join(f"±{np.ptp(scores.interval('silhouette')) / 2:.3f}" for scores in found)
        print(f"| {name} | {errors} | {widths} |", flush=True)


def birch1_error(seeds=20):
    import silhouette_scalable

    points, clusters = public_data.birch1()
    truth = row_silhouettes(points, clusters).mean()
    df = points_frame(points, clusters)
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
