"""What the yardstick of the silhouette costs, beside the release that drew from a Gaussian."""

import importlib
from functools import partial

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.evaluation import release
from benchmarks.harness import as_long, in_turn
from spark_clustereval.features.chance import chance_of
from spark_clustereval.worker.chance.trials import Sample

RELEASE = "b171072"
# A table of a million rows hands over a sample of this many.
SAMPLED = 10_000
ROWS = 10**6


def samples():
    """Yield a title, rows, the number of clusters and the distance."""
    random = np.random.default_rng(0)

    def around_centres(count, width, apart):
        centres = apart * random.standard_normal((count, width))
        return centres[random.integers(count, size=SAMPLED)] + random.normal(size=(SAMPLED, width))

    yield "8 columns", around_centres(5, 8, 3), 5, "euclidean"
    yield "8 flags", (around_centres(5, 8, 3) > 1).astype(float), 5, "euclidean"
    # Their variance falls from axis to axis, as that of real embeddings does.
    embeddings = around_centres(50, 384, 0.5) / np.sqrt(np.arange(10, 394))
    embeddings = embeddings @ np.linalg.qr(random.standard_normal((384, 384)))[0]
    yield "embeddings of 384", embeddings.astype(np.float32), 50, "cosine"
    yield "16 columns", around_centres(1000, 16, 3), 1000, "euclidean"


def cost_of_chance():
    """The draws run on the driver and take no scan, so they are timed without Spark."""
    released = importlib.import_module(f"{release(RELEASE).__name__}.features.chance").chance_of
    for title, points, count, distance in samples():
        weights = np.full(SAMPLED, ROWS / SAMPLED)
        clusters = KMeans(count, init="random", n_init=1, random_state=0).fit_predict(points)
        table = (ROWS, count, distance, 0)
        contenders = {
            "ours": partial(chance_of, Sample(points, weights, clusters), *table),
            "release": partial(released, points, weights, *table),
        }
        times = in_turn(contenders)
        title = f"{title} in {count:,} clusters, chance beside {RELEASE}"
        as_long(title, times["ours"], times["release"], 1.3)
