"""Scores with labels, beside the group-by that any tool must do."""

from functools import partial

import bcubed
from pyspark.sql import functions as F

import spark_clustereval as ce
from benchmarks.harness import REPEATS, as_fast, as_long, drain, in_turn, load, once, race, warm_up


def bare_group_by(df):
    drain(df.groupBy("prediction", "label").count())


def all_scores(workload, repeats):
    contenders = {"ours": lambda df: ce.evaluate(df, label_col="label"), "bare": bare_group_by}
    times = race(contenders, load(workload), repeats)
    as_long(f"{workload}, all scores with labels", times["ours"], times["bare"], 1.8)


def topics():
    all_scores("topics", 3 * REPEATS)


def entities():
    all_scores("entities", REPEATS)


def breakdowns():
    def slices(df):
        return ce.per_slice(df.withColumn("slice", F.col("label") % 20), slice_col="slice")

    lazy = (ce.per_class, ce.per_cluster, ce.per_item, ce.suspect_labels, ce.merge_candidates)
    ours = {f.__name__: lambda df, f=f: drain(f(df)) for f in (*lazy, slices)}
    ours["compare"] = lambda df: ce.compare(df, baseline_col="label")

    # The tables take turns, because a machine's speed drifts from minute to minute.
    def on_both(name, work):
        warm_up(work, load("entities"))
        tables = ("entities", "entities-giant")
        return in_turn({f"{name}, {each}": partial(work, load(each)) for each in tables}).values()

    bare, bare_skewed = on_both("bare", bare_group_by)
    as_long("entities-giant, the group-by, beside entities", bare_skewed, bare)
    for name, work in ours.items():
        even, skewed = on_both(name, work)
        as_long(f"entities, {name}, beside the group-by", even, bare, 4)
        as_long(f"entities-giant, {name}, beside entities", skewed, even, 1.5)


def overlapping():
    df = load("tagged-20k")
    ours = race({"ours": ce.overlapping_bcubed}, df, 3 * REPEATS)["ours"]
    sides = [dict(enumerate(map(set, side))) for side in zip(*df.collect(), strict=True)]
    peer = once(lambda: (bcubed.precision(*sides), bcubed.recall(*sides)))
    as_fast("20,000 tagged items, beside python-bcubed", ours, peer, 50)
    print("Ours, then theirs:", *list(ours.result.values())[:2], *peer.result)


def overlapping_10m():
    seconds, scores = once(lambda: ce.overlapping_bcubed(load("tagged-10m")))
    print(f"{seconds:.0f} s\n{scores}")
