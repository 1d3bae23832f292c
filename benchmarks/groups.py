"""Many clusterings in one table, and drift."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import spark_clustereval as ce
from benchmarks.evaluation import release
from benchmarks.harness import Timed, as_long, drain, load, once, race
from benchmarks.scale import peak_worker_memory
from benchmarks.without_labels import bare_pass
from spark_clustereval.worker.sampling.paired import paired_interval
from spark_clustereval.worker.sampling.quantiles import student_95


def in_pandas(df, score, one_in):
    """Time applyInPandas on a part of the groups, and scale that to all of them."""

    def one(rows):
        return pd.DataFrame({"value": [score(rows)]})

    def run(step):
        drain(df.where(f"group % {step} = 0").groupBy("group").applyInPandas(one, "value double"))

    # A run on next to no group gives the cost of the scan, which does not scale.
    run(10**9)
    scan = once(lambda: run(10**9)).seconds
    part = once(lambda: run(one_in)).seconds
    return Timed(scan + one_in * (part - scan), None)


def with_a_giant(workload, score, even):
    df = load(f"{workload}-giant")
    with peak_worker_memory() as peak:
        skewed = once(lambda: score(df))
    as_long("half of the rows in one group, beside even groups", skewed, even, 2)
    print(f"Workers: {peak[0] / 1e6:.0f} MB")
    return skewed.result


def groups_with_labels():
    def scikit_learn(rows):
        from sklearn import metrics

        sides = rows.label, rows.prediction
        metrics.homogeneity_completeness_v_measure(*sides)
        metrics.adjusted_mutual_info_score(*sides)
        return metrics.adjusted_rand_score(*sides)

    grouped = partial(ce.evaluate, label_col="label", group_col="group")
    unique = partial(ce.evaluate, cluster_col="unique_prediction", label_col="unique_label")
    df = load("name-blocks")
    times = race({"grouped": grouped, "unique": unique}, df)
    ours, peer = times.values()
    assert abs(ours.result["bcubed_f1"] - peer.result["bcubed_f1"]) < 1e-9
    as_long("20M rows in 1M groups, beside unique ids", ours, peer, 3)
    as_long("applyInPandas with five scores, beside that", in_pandas(df, scikit_learn, 200), ours)
    with_a_giant("name-blocks", grouped, ours)


def groups_with_features():
    def scikit_learn(rows):
        from sklearn.metrics import silhouette_score

        return silhouette_score(np.stack(rows.features), rows.prediction)

    grouped = partial(ce.silhouette, group_col="group", progress=False)
    df = load("tenants")
    times = race({"grouped": grouped, "bare": bare_pass}, df)
    ours = times["grouped"]
    assert ours.result.interval("silhouette") is None
    as_long("2M x 32 in 20,000 groups, beside a bare pass", ours, times["bare"], 6)
    as_long("applyInPandas, beside that", in_pandas(df, scikit_learn, 2), ours)
    scores = with_a_giant("tenants", grouped, ours)
    print(scores.interval("silhouette"), scores.note("silhouette"))


def drift():
    def against_itself(df):
        return ce.drift(df, baseline=df, features_col="features", progress=False)

    times = race({"drift": against_itself, "bare": bare_pass}, load("blobs"))
    as_long("drift of 4M x 32 from as many, beside a bare pass", *times.values())


def drift_beside_the_release(commit="b171072", workloads=("noisy", "descriptions-50"), target=1.3):
    def against_itself(package, df):
        return package.drift(df, baseline=df, features_col="features", progress=False)

    packages = {"ours": ce, commit: release(commit)}
    contenders = {name: partial(against_itself, package) for name, package in packages.items()}
    for workload in workloads:
        times = race(contenders, load(workload))
        as_long(f"{workload}, drift beside {commit}", *times.values(), target)


def cost_of_new_topics():
    """Time drift of 4M x 32 beside the last commit that did not look for new topics."""
    drift_beside_the_release("a6a3f11", ["blobs"], 1.5)


def paired_coverage(seeds=2000):
    for groups, changing in product((10, 30, 3000), (1, 0.2)):
        found = []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            mean = 0.1 * changing
            changes = rng.exponential(0.1, groups) * (rng.random(groups) < changing)
            moments = changes.mean(), changes.var(), abs(changes).max(), np.count_nonzero(changes)
            low, high = paired_interval(groups, *moments)
            plain = student_95(groups - 1) * changes.std(ddof=1) / np.sqrt(groups)
            found.append(
                (low <= mean <= high, abs(changes.mean() - mean) <= plain, high - low, 2 * plain)
            )
        ours, theirs, width, plain_width = np.mean(found, axis=0)
        print(
            f"| {groups:,} | {changing:.0%} | {ours:.1%} | {theirs:.1%} | "
            f"{width / plain_width:.1f} |"
        )
