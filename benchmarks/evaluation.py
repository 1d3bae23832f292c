"""What a second question costs: the report and a breakdown, beside the scores alone."""

import importlib
import io
import os
import subprocess
import sys
import tarfile
from functools import cache, partial

import spark_clustereval as ce
from benchmarks.harness import REPEATS, as_long, drain, in_turn, load, once, race
from benchmarks.workloads import DATA

BOTH = {"label_col": "label", "features_col": "features"}
RELEASE = "7cf22c2"


@cache
def release(commit=RELEASE):
    """That commit's package under another name, so that both can run in one process."""
    archive = subprocess.check_output(["git", "archive", commit, "spark_clustereval"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for member in filter(tarfile.TarInfo.isfile, files):
            path = DATA / member.name.replace("spark_clustereval", f"release_{commit}")
            path.parent.mkdir(parents=True, exist_ok=True)
            text = files.extractfile(member).read()
            path.write_bytes(text.replace(b"spark_clustereval", f"release_{commit}".encode()))
    sys.path.append(str(DATA))
    return importlib.import_module(f"release_{commit}")


def beside_the_release(function, workload, target, repeats=REPEATS, **options):
    packages = {"ours": ce, "release": release()}
    contenders = {
        name: partial(getattr(package, function), progress=False, **options)
        for name, package in packages.items()
    }
    times = race(contenders, load(workload), repeats)
    as_long(f"{workload}, {function} beside {RELEASE}", times["ours"], times["release"], target)


def report_cost(workload, target, repeats, staging=None, **options):
    contenders = {
        "report": lambda df: ce.report(df, staging=staging, progress=False, **options),
        "evaluate": lambda df: ce.evaluate(df, progress=False, **options),
    }
    times = race(contenders, load(workload), repeats)
    as_long(f"{workload}, report beside evaluate", times["report"], times["evaluate"], target)


def evaluate_beside_the_release():
    beside_the_release("evaluate", "labelled-2k", 1.1, 5 * REPEATS, **BOTH)
    beside_the_release("evaluate", "topics", 1.1, 3 * REPEATS, label_col="label")
    beside_the_release("evaluate", "labelled-blobs", 1.1, **BOTH)
    beside_the_release("evaluate", "entities", 1.1, label_col="label")


def report_beside_a_commit():
    """Whether a change has slowed the report. BESIDE names the commit, by default the release."""
    commit = os.environ.get("BESIDE", RELEASE)
    features = {"features_col": "features"}
    cases = [
        ("labelled-2k", BOTH),
        ("labelled-2m", features),
        ("labelled-2m", BOTH),
        ("descriptions-50", features | {"distance": "cosine", "text_col": "description"}),
    ]
    for workload, options in cases:
        reports = {
            name: partial(package.report, progress=False, **options)
            for name, package in (("ours", ce), (commit, release(commit)))
        }
        times = race(reports, load(workload))
        as_long(
            f"{workload} with {', '.join(options)}, report beside {commit}", *times.values(), 1.3
        )


def report_on_blobs():
    report_cost("labelled-blobs", 3, REPEATS, **BOTH)


def report_on_entities():
    report_cost("entities", 3, REPEATS, staging=DATA / "staging", label_col="label")


def report_on_small():
    report_cost("labelled-2k", 4, 3 * REPEATS, **BOTH)


def second_question():
    df = load("labelled-2k")
    evaluations = []

    def first():
        evaluations.append(ce.Evaluation(df, **BOTH))
        return evaluations[-1].scores()

    contenders = {"scores": first, "per_class": lambda: evaluations[-1].per_class().collect()}
    for work in contenders.values():
        once(work)
    times = in_turn(contenders, 3 * REPEATS)
    as_long("labelled-2k, per_class after scores", times["per_class"], times["scores"], 0.2)


def descriptions():
    def bare_count(df):
        words = df.selectExpr("prediction", "explode(split(lower(text), ' ')) AS word")
        drain(words.groupBy("prediction", "word").count())

    contenders = {
        "ours": lambda df: ce.describe_clusters(df, text_col="text").collect(),
        "count": bare_count,
    }
    times = race(contenders, load("texts"))
    as_long("2M documents, describe_clusters beside a count", times["ours"], times["count"], 2)
