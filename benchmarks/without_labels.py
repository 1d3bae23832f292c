"""The silhouette, beside MLlib's and beside the cost of moving the rows to Python once."""

from functools import partial
from pathlib import Path

import numpy as np
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.functions import array_to_vector
from sklearn.metrics import silhouette_score

import spark_clustereval as ce
from benchmarks.harness import as_fast, as_long, load, once, race, session
from benchmarks.workloads import DATA


def bare_pass(df, columns=("features",)):
    def swallow(batches):
        for _ in batches:
            pass
        yield from ()

    df.select("prediction", *columns).mapInArrow(swallow, "nothing int").collect()


def on_vectors(workload, score):
    """Scores a copy of each file that already holds MLlib's vectors, as MLlib needs."""

    def copy_of(file):
        return DATA / f"{workload}-vectors" / Path(file).stem

    for file in load(workload).inputFiles():
        if not (copy_of(file) / "_SUCCESS").exists():
            vectors = (
                session().read.parquet(file).withColumn("features", array_to_vector("features"))
            )
            vectors.coalesce(1).write.mode("overwrite").parquet(str(copy_of(file)))
    return lambda df: score(
        session().read.parquet(*(str(copy_of(file)) for file in df.inputFiles()))
    )


def mllib(workload, distance):
    return on_vectors(
        workload, lambda df: ClusteringEvaluator(distanceMeasure=distance).evaluate(df)
    )


def blobs():
    contenders = {
        "squared": lambda df: ce.silhouette(df, distance="sqeuclidean"),
        "euclidean": ce.silhouette,
        "everything": lambda df: ce.evaluate(df, features_col="features"),
        "vectors": on_vectors("blobs", ce.silhouette),
        "mllib": mllib("blobs", "squaredEuclidean"),
        "floor": bare_pass,
    }
    times = race(contenders, load("blobs"))
    as_fast("blobs, squared Euclidean, beside MLlib", times["squared"], times["mllib"], 3)
    as_fast("blobs, Euclidean, beside MLlib", times["euclidean"], times["mllib"], 7)
    as_fast("blobs as ML vectors, Euclidean, beside MLlib", times["vectors"], times["mllib"], 4)
    for name in ("squared", "euclidean", "everything"):
        as_long(f"blobs, {name}, beside one bare pass", times[name], times["floor"])
    print("Difference from MLlib:", times["squared"].result["silhouette"] - times["mllib"].result)
    print(times["euclidean"].result)


def embeddings():
    contenders = {
        "ours": lambda df: ce.silhouette(df, distance="cosine"),
        "mllib": mllib("embeddings", "cosine"),
        "floor": bare_pass,
    }
    times = race(contenders, load("embeddings"))
    as_fast("embeddings, cosine, beside MLlib", times["ours"], times["mllib"], 3)
    as_long("embeddings, beside one bare pass", times["ours"], times["floor"])
    print("Difference from MLlib:", times["ours"].result["silhouette"] - times["mllib"].result)


def exact():
    df = load("blobs-100k")
    times = race({"ours": lambda df: ce.silhouette(df, method="exact"), "floor": bare_pass}, df)
    local = df.toPandas()
    points = np.stack(local.features).astype(float)
    peer = once(lambda: silhouette_score(points, local.prediction))
    as_fast("100,000 x 32, exact, beside scikit-learn", times["ours"], peer, 3)
    as_long("100,000 x 32, beside one bare pass", times["ours"], times["floor"])
    print("Difference from scikit-learn:", times["ours"].result["silhouette"] - peer.result)


def gower():
    columns = [f"c{i}" for i in range(20)]
    contenders = {
        "ours": partial(ce.silhouette, features_col=columns, distance="gower"),
        "floor": partial(bare_pass, columns=columns),
    }
    times = race(contenders, load("customers"))
    as_long("2M customers, Gower, beside one bare pass", times["ours"], times["floor"], 4)
    print(times["ours"].result)


def dbcv():
    ours = partial(ce.evaluate, features_col="features", metrics=["dbcv"], progress=False)
    times = race({"ours": ours, "floor": bare_pass}, load("dense-5000"))
    as_long("DBCV in 5,000 clusters, beside one bare pass", times["ours"], times["floor"], 30)
    print(times["ours"].result)


def noise():
    """The same rows, with none and with 30% of them marked -1. No option says so."""
    contenders = {
        "scores": lambda df, name: ce.evaluate(
            df, cluster_col=name, label_col="label", features_col="features"
        ),
        "silhouette": lambda df, name: ce.silhouette(df, cluster_col=name),
        "comparison": lambda df, name: ce.compare(df, cluster_col=name, baseline_col="label"),
        "report": lambda df, name: ce.report(
            df, cluster_col=name, label_col="label", features_col="features"
        ),
    }
    for title, work in contenders.items():
        columns = {name: partial(work, name=name) for name in ("noisy", "prediction")}
        times = race(columns, load("noisy"))
        as_long(f"30% noise, {title}, beside none", times["noisy"], times["prediction"], 1.5)


def ten_columns():
    columns = {k: f"k{k}" for k in range(2, 12)}
    times = race(
        {
            "ten": lambda df: ce.sweep(df, cluster_cols=columns),
            "one": lambda df: ce.sweep(df, cluster_cols={8: "k8"}),
        },
        load("k-means-sweep"),
    )
    as_long("a sweep of ten columns, beside one", times["ten"], times["one"], 4)
    print(times["ten"].result)
