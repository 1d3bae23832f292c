"""The jobs on public data with known scores. Set PUBLIC_DATA to the folder that holds it."""

import contextlib
import io
import json
import os
import tempfile
from fractions import Fraction
from functools import partial
from pathlib import Path

import bcubed
import numpy as np
import pandas as pd

import spark_clustereval as ce
from benchmarks.harness import session
from benchmarks.sampled_truth import print_coverage
from spark_clustereval.cli.main import main
from tests.support.oracles import entity_metrics


def folder():
    return Path(os.environ["PUBLIC_DATA"])


def birch1():
    frame = pd.read_csv(folder() / "birch1/points.csv.gz")
    return frame[["x0", "x1"]].to_numpy(float), frame.pred_kmeans.to_numpy()


def s1():
    frame = pd.read_csv(folder() / "s1/points.csv")
    return frame[["x0", "x1"]].to_numpy(float), frame.pred_kmeans.to_numpy()


def run_job(*arguments):
    """The job's metrics table, by metric."""
    spark = session()
    with tempfile.TemporaryDirectory() as output, contextlib.redirect_stdout(io.StringIO()):
        main([*map(str, arguments), "--output", output])
        return {row.metric: row for row in spark.read.parquet(f"{output}/metrics").collect()}


def known_scores():
    for name, case in json.loads((folder() / "expected.json").read_text()).items():
        found = run_job(
            *("evaluate", "--input", folder() / case["file"], "--id-col", "id"),
            *("--cluster-col", case["cluster_col"], "--label-col", case["label_col"]),
            *("--feature-cols", ",".join(f"x{i}" for i in range(8 if name == "yeast" else 2))),
        )
        errors = {
            metric: abs(found[metric].value - value) for metric, value in case["scores"].items()
        }
        exact = [errors[m] / case["scores"][m] for m in errors if found[m].ci_low is None]
        silhouette = f"{found['silhouette'].method}, off by {errors['silhouette']:.1e}"
        print(f"| {name} | {max(exact):.1e} | {silhouette} |")


def circles():
    nodes = pd.read_csv(folder() / "circles/ego348.csv").groupby("node").circle.agg(set)
    sides = nodes.map(lambda each: {min(each)}).to_dict(), nodes.to_dict()
    df = session().createDataFrame([(min(c), sorted(c)) for c in nodes], ["prediction", "label"])
    print("Ours:", *list(ce.overlapping_bcubed(df).values())[:2])
    print("python-bcubed:", bcubed.precision(*sides), bcubed.recall(*sides))


def conll():
    mentions = session().read.csv(str(folder() / "conll/mentions.csv"), header=True)
    cases = pd.read_csv(folder() / "conll/expected_bcubed.csv", dtype=str)
    for case in cases[cases.repeated_response_rows == "0"].itertuples():
        key, response = (
            mentions.where((mentions.case == case.case) & (mentions.side == side))
            for side in ("key", "response")
        )
        evaluation = partial(
            ce.evaluate,
            response.withColumnRenamed("entity", "prediction"),
            truth=key,
            id_col="mention",
            label_col="entity",
            unclustered="no_credit",
            unlabelled="no_credit",
        )
        scores = evaluation()
        errors = (
            abs(scores[f"bcubed_{name}"] - Fraction(getattr(case, f"{name}_exact")))
            for name in ("precision", "recall", "f1")
        )
        groups = (side.toPandas().groupby("entity").mention.agg(set) for side in (response, key))
        expected = entity_metrics(*map(list, groups))
        found = evaluation(metrics=list(expected))
        # The matched accuracy is undefined under this policy.
        others = [abs(found[n] - expected[n]) for n in expected if n != "matched_accuracy"]
        print(f"| {case.case} | {max(errors):.0e} | {np.max(others):.0e} |")


def conll_documents():
    """The scorer's cases as the documents of one table, against its sums over them."""
    cases = pd.read_csv(folder() / "conll/expected_bcubed.csv", dtype=str).set_index("case")
    cases = cases[cases.repeated_response_rows == "0"]
    mentions = session().read.csv(str(folder() / "conll/mentions.csv"), header=True)
    mentions = mentions.where(mentions.case.isin(list(cases.index)))
    key, response = (mentions.where(mentions.side == side) for side in ("key", "response"))
    scores = ce.bcubed(
        response.withColumnRenamed("entity", "prediction"),
        truth=key,
        id_col="mention",
        label_col="entity",
        group_col="case",
        unclustered="no_credit",
        unlabelled="no_credit",
    )
    for name, side in {"precision": response, "recall": key}.items():
        sizes = dict(side.groupBy("case").count().collect())
        total = sum(Fraction(cases[f"{name}_exact"][case]) * size for case, size in sizes.items())
        error = abs(scores[f"bcubed_{name}"] - total / sum(sizes.values()))
        print(f"| {name} of {scores['n_groups']:.0f} documents | {error:.0e} |")


def patentsview():
    predictions = folder() / "patentsview/predictions.parquet"
    found = run_job(
        *("evaluate", "--input", predictions, "--truth", folder() / "patentsview/truth.parquet"),
        *("--id-col", "id", "--cluster-col", "release_2022", "--label-col", "inventor"),
        *("--design", "by_size"),
    )
    for name, row in found.items():
        if row.ci_low is not None:
            print(
                f"| {name} | {row.value:.5f} | {row.ci_low:.3f} to {row.ci_high:.3f} | {row.note} |"
            )
    both = pd.read_parquet(predictions).dropna(subset="release_2021")
    print_coverage(both.release_2021.to_numpy(int), both.release_2022.to_numpy(int))


def sweeps():
    for name in ("s1", "unbalance"):
        found = run_job(
            *("sweep", "--input", folder() / name / "points.csv", "--feature-cols", "x0,x1"),
            *("--assignments", folder() / name / "kmeans_sweep.csv", "--id-col", "id"),
            *("--cluster-cols", ",".join(f"k{k}" for k in range(2, 17))),
        )
        print(f"{name}: {found['recommended_k'].note}")
