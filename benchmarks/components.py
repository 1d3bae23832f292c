"""Connected components: their growth with the pairs, the rounds, and GraphFrames beside them."""

import tempfile
from functools import partial
from unittest.mock import patch

from pyspark.sql import DataFrame

import spark_clustereval as ce
from benchmarks.harness import as_long, load, once, session
from benchmarks.scale import peak_worker_memory
from spark_clustereval.pairs import tasks


def count_components(df, pairs):
    found = ce.clusters_from_pairs(df, pairs=pairs, id_col="id", threshold=0)
    return found.where("id = prediction").count()


def of_workload(shape, millions):
    work = partial(count_components, load(f"records-{millions}m"), load(f"{shape}-{millions}m"))
    with peak_worker_memory() as peak:
        timed = once(work)
    print(f"{shape}, {millions}M: {timed.result:,} components, workers of {peak[0] / 1e6:.0f} MB")
    return timed


def chain(items, score):
    pairs = (
        session().range(items - 1).selectExpr("id AS id_l", "id + 1 AS id_r", f"{score} AS score")
    )
    return session().range(items), pairs


def many_pairs():
    count_components(*chain(100_000, "1D"))
    for shape in ("blocks", "giant"):
        small = of_workload(shape, 10)
        as_long(f"50M pairs in {shape}, beside 10M", of_workload(shape, 50), small, 7)


def forced_rounds():
    """A task may take only a tenth of the items, as it would on a graph ten times its capacity."""
    with patch.object(tasks, "FOR_COMPONENTS", tasks.Capacity(500_000, 2_000_000)):
        for shape in ("blocks", "giant"):
            print(f"{of_workload(shape, 10).seconds:.0f} s")


def chains():
    small = tasks.Capacity(100_000, 100_000)
    for name, score in {"tied": "1D", "sorted": "id / 1e6"}.items():
        df, pairs = chain(1_000_000, score)
        with patch.object(tasks, "FOR_COMPONENTS", small):
            seconds, count = once(partial(count_components, df, pairs))
        print(f"| {name}: {count} component | {seconds:.0f} s |", flush=True)
        with patch.object(tasks, "FOR_MERGES", small):
            seconds, curve = once(partial(ce.threshold_curve, df, pairs=pairs, id_col="id"))
        loosest = next(iter(curve.scores.values()))["n_clusters"]
        print(
            f"| {name}: a curve of {len(curve.scores)}, down to {loosest:.0f} | {seconds:.0f} s |"
        )


def graphframes():
    """It needs Spark 3.5 and the package of GraphFrames, as docs/performance.md shows."""
    spark = session()
    df = load("records-10m")

    def theirs(df, pairs):
        edges = pairs.selectExpr("id_l AS src", "id_r AS dst")
        graph = spark._jvm.org.graphframes.GraphFrame.apply(df.select("id")._jdf, edges._jdf)
        found = DataFrame(graph.connectedComponents().run(), spark)
        return found.select("component").distinct().count()

    with tempfile.TemporaryDirectory() as folder:
        spark.sparkContext.setCheckpointDir(folder)
        for work in (count_components, theirs):
            work(*chain(5, "1D"))
        for shape in ("blocks", "giant"):
            ours, peer = (
                once(partial(work, df, load(f"{shape}-10m"))) for work in (count_components, theirs)
            )
            assert ours.result == peer.result
            as_long(f"10M pairs in {shape}, beside GraphFrames", ours, peer, 1)
            spark.catalog.clearCache()
