"""Scores with labels, beside the group-by that any tool must do."""

import spark_clustereval as ce
from benchmarks.harness import REPEATS, as_long, drain, load, race


def bare_group_by(df):
    drain(df.groupBy("prediction", "label").count())


def all_scores(workload, repeats):
    contenders = {"ours": lambda df: ce.evaluate(df, label_col="label"), "bare": bare_group_by}
    times = race(contenders, load(workload), repeats)
    as_long(f"{workload}, all scores with labels", times["ours"], times["bare"], 2)


def topics():
    all_scores("topics", 3 * REPEATS)


def entities():
    all_scores("entities", REPEATS)
