"""Small data of awkward shapes, and the product's kernels run on it without Spark."""

import numpy as np
from sklearn.cluster import KMeans

from spark_clustereval.features.cross_join import REFERENCE_BYTES
from spark_clustereval.worker.geometry.among_references import estimate
from spark_clustereval.worker.geometry.moments import of_block
from spark_clustereval.worker.geometry.silhouette import search
from spark_clustereval.worker.rows.blocks import Block
from spark_clustereval.worker.rows.cluster_groups import cluster_groups
from spark_clustereval.worker.sampling.references import (
    draw_references,
    quotas_within,
    weigh_references,
)

TOLERANCE = 0.002


def shapes(rows):
    """Points and their clusters, by name."""
    rng = np.random.default_rng(0)
    centres = 2 * rng.standard_normal((40, 8))
    cluster = rng.integers(0, 10, rows)
    noise = rng.standard_normal((rows, 8))
    clean = centres[cluster] + noise
    uniform = rng.random((rows, 4))
    zipf = rng.choice(40, rows, p=(p := np.arange(1.0, 41) ** -1.5) / p.sum())
    copied = np.where(rng.random(rows) < 0.9, rng.integers(0, 30, rows), np.arange(rows))
    order = np.argsort(cluster)
    half = np.arange(rows) % 2
    return {
        "clean blobs": (clean, cluster),
        "k-means on uniform noise": (
            uniform,
            KMeans(8, n_init=1, random_state=0).fit_predict(uniform),
        ),
        "heavy tails": (centres[cluster] + rng.standard_t(2, (rows, 8)), cluster),
        "ten far outliers": (clean + 1000 * noise * (np.arange(rows) < 10)[:, None], cluster),
        "Zipf-sized clusters": (centres[zipf] + noise, zipf),
        "90% duplicates": (clean[copied], cluster[copied]),
        "sorted by cluster": (clean[order], cluster[order]),
        "embeddings with far outliers": _embeddings_with_outliers(rng, rows),
        "2,000 small clusters": _small_clusters(rng, rows),
        "rare rows of huge norm": (clean * _rare_scales(rng, rows), cluster),
        "clusters that are two far blobs": (4 * centres[cluster + 10 * half] + noise, cluster),
        "clusters of duplicates": _clusters_of_duplicates(rng, centres, rows),
    }


def _embeddings_with_outliers(rng, rows, width=256, clusters=300):
    cluster = rng.integers(0, clusters, rows)
    noise = rng.standard_normal((rows, width), dtype=np.float32)
    noise[:5] *= 100
    return rng.standard_normal((clusters, width), dtype=np.float32)[cluster] + noise, cluster


def _small_clusters(rng, rows, width=16):
    cluster = rng.integers(0, rows // 15, rows)
    centres = 2 * rng.standard_normal((rows // 15, width))
    return centres[cluster] + rng.standard_normal((rows, width)), cluster


def _rare_scales(rng, rows):
    """One row in 500 is 10 to 10,000 times as long."""
    return np.where(rng.random((rows, 1)) < 0.002, 10 ** rng.uniform(1, 4, (rows, 1)), 1)


def _clusters_of_duplicates(rng, centres, rows):
    """Two clusters are the same point. In half of the others, 1% of the rows are strays."""
    cluster = rng.integers(0, 20, rows)
    stray = (cluster >= 10) & (rng.random(rows) < 0.01)
    return centres[np.where(stray, rng.integers(0, 40, rows), cluster.clip(1))], cluster


def block_of(points, clusters, seed=0):
    names, codes = np.unique(clusters, return_inverse=True)
    priorities = np.random.default_rng(seed).random(len(points))
    return Block([[f"={n}" for n in names]], codes[None], points, np.ones(len(points)), priorities)


def row_silhouettes(points, clusters, references=0, seed=0):
    whole = block_of(points, clusters, seed)
    runs = cluster_groups([whole.grouped()])
    if not references:
        return search(whole, ((run.moments, run.blocks()) for run in runs), "euclidean").silhouette
    (moments,) = of_block(whole.grouped())
    budget = REFERENCE_BYTES / (points[0].nbytes + 24)
    quotas = quotas_within(budget, references, moments)
    samples = weigh_references(draw_references([whole], moments, quotas), moments, quotas)
    return estimate(whole, [(moments, samples)], "euclidean").silhouette
