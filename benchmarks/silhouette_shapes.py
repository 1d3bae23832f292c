"""The silhouette on wide rows, on many clusters and on many partitions."""

import contextlib
from functools import partial
from itertools import pairwise

import spark_clustereval as ce
from benchmarks.harness import REPEATS, as_long, in_turn, load, once, race, session, warm_up
from benchmarks.without_labels import bare_pass
from benchmarks.workloads import CLUSTER_STEPS

euclidean = partial(ce.silhouette, progress=False)
CONTENDERS = {
    "Euclidean": euclidean,
    "sampled cosine": partial(euclidean, distance="cosine", method="sampled"),
    "exact cosine": partial(euclidean, distance="cosine"),
}


def described(scores):
    low, high = scores.interval("silhouette") or (0, 0)
    return f"{scores['silhouette']:.5f} ±{(high - low) / 2:.5f}, {scores.note('silhouette')}"


def beside_the_floor(workload, targets):
    targets = dict(zip(CONTENDERS, targets, strict=False))
    times = race({n: CONTENDERS[n] for n in targets} | {"floor": bare_pass}, load(workload))
    for name, target in targets.items():
        as_long(f"{workload}, {name}, beside one bare pass", times[name], times["floor"], target)
        print(described(times[name].result))


def wide_rows():
    for clusters in (100, 1000, 5000):
        beside_the_floor(f"768-wide-{clusters}", (2, 2, None))


def real_embeddings():
    for clusters in (50, 1000):
        beside_the_floor(f"jittered-{clusters}", [2.5])


@contextlib.contextmanager
def a_partition_a_file():
    """Keeps Spark from packing small files together."""
    session().conf.set("spark.sql.files.openCostInBytes", "1g")
    yield
    session().conf.unset("spark.sql.files.openCostInBytes")


def many_partitions():
    contenders = {"auto": euclidean, "exact": partial(euclidean, method="exact")}
    for files in (2, 40, 400):
        with a_partition_a_file():
            df = load(f"{files}-files")
            assert df.rdd.getNumPartitions() == files
            times = race(contenders, df)
        as_long(f"{files} partitions, beside the exact value", times["auto"], times["exact"], 1.5)
        print(*(described(each.result) for each in times.values()), sep="\n")


def many_clusters():
    tables = {k: load(f"{k}-clusters") for k in CLUSTER_STEPS}
    warm_up(euclidean, tables[1000])
    times = in_turn({k: partial(euclidean, df) for k, df in tables.items()}, REPEATS)
    for fewer, more in pairwise(CLUSTER_STEPS):
        as_long(f"{more:,} clusters, beside {fewer:,}", times[more], times[fewer], 4)
        print(described(times[more].result))


def report_on_many_clusters():
    df = load("300k-of-1m")
    report = once(lambda: ce.report(df, label_col="label", features_col="features"))
    clusters = df.select("prediction").distinct().count()
    print(f"A report on {clusters:,} clusters: {report.seconds:.0f} s")
    for table in (ce.silhouette_samples, ce.cluster_profiles):

        def refusal(table=table):
            try:
                return table(df)
            except ce.InputError as error:
                return error

        print("{:.1f} s: {}".format(*once(refusal)))
