"""Seeded benchmark tables, written once as Parquet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.cluster import KMeans, MiniBatchKMeans

from benchmarks.descriptions import embed, packages

DATA = Path(__file__).parent / "data"
FILES = 8
LABELLED_ROWS = 20_000_000

CLUSTER_STEPS = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)

Parts = Iterator[pa.Table]


def topics() -> Parts:
    """1,000 classes, each spread over 50 clusters: 50,000 cells."""
    rng = np.random.default_rng(0)
    for _ in range(FILES):
        label = rng.integers(0, 1000, LABELLED_ROWS // FILES)
        shift = np.where(rng.random(len(label)) < 0.7, 0, rng.integers(0, 50, len(label)))
        yield pa.table({"prediction": (label + shift) % 1000, "label": label})


def entities(giant: bool = False) -> Parts:
    """5M classes in random row order, with 10% of the rows in a random cluster.

    The giant cluster takes every other row, which splits nearly every class.
    """
    rng = np.random.default_rng(0)
    classes = 5_000_000
    for label in np.split(rng.permutation(LABELLED_ROWS) % classes, FILES):
        misplaced = rng.random(len(label)) < 0.1
        cluster = np.where(misplaced, rng.integers(0, classes, len(label)), label)
        if giant:
            cluster[::2] = 0
        yield pa.table({"prediction": cluster, "label": label})


def tagged(rows: int) -> Parts:
    """1 to 3 of 100 labels an item. Its clusters are its labels, a fifth of them redrawn."""
    rng = np.random.default_rng(0)
    for _ in range(FILES):
        offsets = np.cumsum([0, *rng.integers(1, 4, rows // FILES)], dtype=np.int32)
        label, other = rng.integers(0, 100, (2, offsets[-1]), dtype=np.int32)
        sets = {"prediction": np.where(rng.random(len(label)) < 0.2, other, label), "label": label}
        yield pa.table({name: pa.ListArray.from_arrays(offsets, v) for name, v in sets.items()})


def blobs(rows: int, width: int, clusters: int, files: int = FILES) -> Parts:
    """Unit Gaussians of float32 around centres drawn from a Gaussian twice as wide."""
    rng = np.random.default_rng(0)
    centres = 2 * rng.standard_normal((clusters, width), dtype=np.float32)
    for _ in range(files):
        cluster = rng.integers(0, clusters, rows // files, dtype=np.int32)
        points = centres[cluster] + rng.standard_normal((len(cluster), width), dtype=np.float32)
        yield pa.table({"prediction": cluster, "features": as_lists(points)})


def heavy_tails() -> Parts:
    """2M x 24 in 50 clusters, with Student's t of 2 degrees around each centre."""
    rng = np.random.default_rng(0)
    centres = 4 * rng.standard_normal((50, 24))
    for _ in range(FILES):
        cluster = rng.integers(0, 50, 2_000_000 // FILES, dtype=np.int32)
        points = (centres[cluster] + rng.standard_t(2, (len(cluster), 24))).astype(np.float32)
        yield pa.table({"prediction": cluster, "features": as_lists(points)})


def with_noise(parts: Parts) -> Parts:
    """Adds `noisy`: the same clusters, with 30% of the rows marked -1."""
    rng = np.random.default_rng(2)
    for part in parts:
        noisy = np.where(rng.random(len(part)) < 0.3, np.int32(-1), part["prediction"].to_numpy())
        yield part.append_column("noisy", pa.array(noisy))


def labelled(parts: Parts, classes: int) -> Parts:
    """Adds a label that is the row's cluster, but for a tenth of the rows."""
    rng = np.random.default_rng(1)
    for part in parts:
        cluster = part["prediction"].to_numpy()
        other = rng.integers(0, classes, len(part))
        yield part.append_column("label", [np.where(rng.random(len(part)) < 0.1, other, cluster)])


def one_giant() -> Parts:
    """The blobs, with 99% of the rows in one cluster."""
    for part in blobs(4_000_000, 32, 50):
        cluster = np.where(np.arange(len(part)) % 100, 0, part["prediction"].to_numpy())
        yield part.set_column(0, "prediction", pa.array(cluster))


def k_means_sweep() -> Parts:
    """4M x 32 around 8 centres, with columns k2 to k11 from k-means fitted on 20,000 rows."""
    fits: dict[str, KMeans] = {}
    for part in blobs(4_000_000, 32, 8):
        points = part["features"].chunk(0).flatten().to_numpy().reshape(-1, 32).copy()
        fits = fits or {
            f"k{k}": KMeans(k, random_state=0).fit(points[:20_000]) for k in range(2, 12)
        }
        columns = {name: fit.predict(points) for name, fit in fits.items()}
        yield pa.table({"features": part["features"], **columns})


def documents(rows: int = 200_000, terms: int = 100, clusters: int = 200) -> Parts:
    """Sparse vectors of 2^18 columns. Half of a row's terms come from its cluster's 1,000."""
    rng = np.random.default_rng(0)
    for _ in range(FILES):
        cluster = rng.integers(0, clusters, rows // FILES)
        shape = (len(cluster), terms // 2)
        # One term from each stretch of columns keeps a row's indices distinct and in order.
        own = 1000 * cluster[:, None] + 20 * np.arange(shape[1]) + rng.integers(0, 20, shape)
        common = 200_000 + 1200 * np.arange(shape[1]) + rng.zipf(1.3, shape) % 1200
        vectors = {
            "type": np.zeros(len(cluster), np.int8),
            "size": np.full(len(cluster), 2**18, np.int32),
            "indices": as_lists(np.hstack([own, common]).astype(np.int32)),
            "values": as_lists(rng.random((len(cluster), terms))),
        }
        features = pa.StructArray.from_arrays(list(vectors.values()), list(vectors))
        yield pa.table({"prediction": cluster, "features": features})


def descriptions(clusters: int) -> Parts:
    """Debian's package descriptions as embeddings, clustered by k-means."""
    table = pq.read_table(path_of("embedded-descriptions"))
    points = table["features"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    fit = MiniBatchKMeans(clusters, batch_size=4096, n_init=1, random_state=0).fit(points.copy())
    table = table.append_column("prediction", [fit.labels_])
    size = -(-len(table) // FILES)
    return (table.slice(start, size) for start in range(0, len(table), size))


def jittered(clusters: int, rows: int = 500_000) -> Parts:
    """Those embeddings and their clusters, repeated. Each copy moves by a tenth of its length."""
    table = pq.read_table(path_of(f"descriptions-{clusters}"))
    rng = np.random.default_rng(0)
    points = table["features"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    for chosen in np.split(rng.permutation(rows) % len(table), FILES):
        moved = rng.standard_normal((len(chosen), 384), dtype=np.float32) * (0.1 / 384**0.5)
        features = as_lists(points[chosen] + moved)
        yield pa.table({"prediction": table["prediction"].take(chosen), "features": features})


def customers() -> Parts:
    """2M rows in 50 segments: 10 numbers, 8 texts of 12 values, and 2 booleans."""
    rng = np.random.default_rng(0)
    size = 2_000_000 // FILES
    means = 2 * rng.standard_normal((10, 50))
    usual = rng.integers(0, 12, (10, 50))
    names = pa.array([f"value {n}" for n in range(12)])
    for _ in range(FILES):
        cluster = rng.integers(0, 50, size, dtype=np.int32)
        numbers = means[:, cluster] + rng.standard_normal((10, size))
        kinds = np.where(
            rng.random((10, size)) < 0.7, usual[:, cluster], rng.integers(0, 12, (10, size))
        )
        columns = [*numbers, *map(names.take, kinds[:8]), *(kinds[8:] < 6)]
        yield pa.table({"prediction": cluster} | {f"c{i}": c for i, c in enumerate(columns)})


def embedded_descriptions() -> Parts:
    table = packages()
    yield table.append_column("features", as_lists(embed(table["description"].to_pylist())))


def matched_rows() -> Parts:
    """5M rows in classes of 4. Their components are blocks of 3 classes, in random order."""
    for ids in np.split(np.random.default_rng(0).permutation(5_000_000), FILES):
        yield pa.table({"id": ids, "label": ids // 4, "prediction": ids // 6, "block": ids // 12})


def scored_pairs() -> Parts:
    """10M pairs inside those blocks, of which the true ones score higher."""
    rng = np.random.default_rng(1)
    for _ in range(FILES):
        left = rng.integers(0, 4_999_992, 10_000_000 // FILES)
        span = np.where(rng.random(len(left)) < 0.8, 4, 12)
        right = left - left % span + (left + rng.integers(1, span)) % span
        true = left // 4 == right // 4
        yield pa.table({"id_l": left, "id_r": right, "score": rng.beta(2 + 6 * true, 3)})


def graph(pairs: int, giant: bool, records: bool) -> Parts:
    """Half as many records as pairs, in blocks of 12 or anywhere. The ids are scattered."""
    rng = np.random.default_rng(0)
    count = pairs // 24 * 12
    files = pairs // 10_000_000 * FILES

    def scattered(ids: np.ndarray) -> np.ndarray:
        return ids * 2_654_435_761 % 2**40

    for ids in np.array_split(np.arange(count), files):
        left = rng.integers(0, count, pairs // files)
        right = (
            rng.integers(0, count, len(left))
            if giant
            else left - left % 12 + rng.integers(0, 12, len(left))
        )
        ends = {"id_l": scattered(left), "id_r": scattered(right), "score": rng.random(len(left))}
        yield pa.table({"id": scattered(ids), "label": ids // 4} if records else ends)


def texts() -> Parts:
    """2M documents of 20 words from 200,000, in 100 clusters that each favour 500 of them."""
    rng = np.random.default_rng(0)
    vocabulary = pa.array([f"Word{n:x}" for n in range(200_000)])
    for _ in range(FILES):
        cluster = rng.integers(0, 100, 2_000_000 // FILES)
        shape = (len(cluster), 20)
        own = 1000 + 500 * cluster[:, None] + rng.zipf(1.3, shape) % 500
        words = np.where(rng.random(shape) < 0.3, own, rng.zipf(1.3, shape) % 200_000)
        lists = pa.ListArray.from_arrays(as_lists(words).offsets, vocabulary.take(words.ravel()))
        yield pa.table({"prediction": cluster, "text": pc.binary_join(lists, " ")})


def name_blocks(giant: bool = False) -> Parts:
    """20M rows in 1M groups, each with 5 classes, and a fifth of the rows in a random cluster.

    The ids start again in each group, and the `unique_` columns make them unique. The giant group
    takes every other row, in classes of the same size.
    """
    rng = np.random.default_rng(0)
    for rows in np.split(rng.permutation(20_000_000), FILES):
        group = rows // 20
        label = rng.integers(0, 5, len(rows))
        cluster = np.where(rng.random(len(rows)) < 0.2, rng.integers(0, 5, len(rows)), label)
        unique = {"unique_prediction": 5 * group + cluster, "unique_label": 5 * group + label}
        if giant:
            cluster, label = (
                np.where(group % 2, *each)
                for each in zip(unique.values(), (cluster, label), strict=True)
            )
            group = np.where(group % 2, 1, group)
        yield pa.table({"group": group, "prediction": cluster, "label": label, **unique})


def tenants(giant: bool = False) -> Parts:
    """2M x 32 in 20,000 groups of 5 clusters. The giant group takes every other row."""
    rng = np.random.default_rng(1)
    for part in blobs(2_000_000, 32, 5):
        group = rng.integers(0, 20_000, len(part))
        yield part.append_column("group", [np.where(group % 2 * giant, 1, group)])


def as_lists(points: np.ndarray) -> pa.Array:
    offsets = np.arange(0, points.size + 1, points.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, points.ravel())


WORKLOADS: dict[str, Callable[[], Parts]] = {
    "topics": topics,
    "entities": entities,
    "entities-giant": lambda: entities(giant=True),
    "tagged-20k": lambda: tagged(20_000),
    "tagged-10m": lambda: tagged(10_000_000),
    "blobs": lambda: blobs(4_000_000, 32, 50),
    "labelled-blobs": lambda: labelled(blobs(4_000_000, 32, 50), 50),
    "noisy": lambda: with_noise(labelled(blobs(1_000_000, 16, 50), 50)),
    "labelled-2k": lambda: labelled(blobs(2000, 32, 10, files=2), 10),
    "blobs-100k": lambda: blobs(100_000, 32, 50),
    "blobs-40m": lambda: blobs(40_000_000, 32, 50, files=10 * FILES),
    "embeddings": lambda: blobs(500_000, 384, 200),
    "embeddings-1m": lambda: blobs(1_000_000, 384, 200),
    "embeddings-400k": lambda: blobs(400_000, 512, 150),
    "wide": lambda: blobs(100_000, 1536, 50),
    "documents": documents,
    "small-clusters": lambda: blobs(1_000_000, 32, 200_000),
    "k-means-sweep": k_means_sweep,
    "one-giant": one_giant,
    "matched-rows": matched_rows,
    "scored-pairs": scored_pairs,
    "name-blocks": name_blocks,
    "name-blocks-giant": partial(name_blocks, giant=True),
    "tenants": tenants,
    "tenants-giant": partial(tenants, giant=True),
    **{f"records-{n}m": partial(graph, n * 10**6, False, True) for n in (10, 50)},
    **{f"blocks-{n}m": partial(graph, n * 10**6, False, False) for n in (10, 50)},
    **{f"giant-{n}m": partial(graph, n * 10**6, True, False) for n in (10, 50)},
    "texts": texts,
    "embedded-descriptions": embedded_descriptions,
    **{f"descriptions-{k}": partial(descriptions, k) for k in (14, 50, 80, 1000)},
    **{f"jittered-{k}": partial(jittered, k) for k in (14, 50, 80, 1000)},
    "customers": customers,
    "labelled-2m": lambda: labelled(blobs(2_000_000, 24, 50), 50),
    "heavy-tails": heavy_tails,
    "dense-5000": lambda: blobs(1_000_000, 16, 5000),
    **{f"768-wide-{k}": partial(blobs, 200_000, 768, k) for k in (100, 1000, 5000)},
    **{f"{n}-files": partial(blobs, 30_000, 16, 2000, files=n) for n in (2, 40, 400)},
    **{f"{k}-clusters": partial(blobs, 300_000, 16, k) for k in CLUSTER_STEPS},
    "300k-of-1m": lambda: labelled(blobs(1_000_000, 16, 310_000), 310_000),
}


def path_of(name: str) -> str:
    folder = DATA / name
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for index, part in enumerate(WORKLOADS[name]()):
            pq.write_table(part, folder / f"part-{index:03}.parquet")
        (folder / "_SUCCESS").touch()
    return str(folder)
