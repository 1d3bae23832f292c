"""What the calls that most users make take, in floors, and the others beside the last release."""

import tempfile
from contextlib import redirect_stdout
from functools import partial
from io import StringIO

import spark_clustereval as ce
from benchmarks.evaluation import release
from benchmarks.harness import as_long, in_turn, load, race
from benchmarks.without_labels import bare_pass
from benchmarks.workloads import path_of
from spark_clustereval.cli.main import main

LAST_RELEASE = "b171072"
FEATURES = {"features_col": "features", "progress": False}
SCORES = {
    "silhouette": partial(ce.silhouette, **FEATURES),
    "evaluate": partial(ce.evaluate, **FEATURES),
}
REPORTS = {
    "Euclidean report": partial(ce.report, **FEATURES),
    "cosine report": partial(ce.report, distance="cosine", **FEATURES),
}


def in_floors(workload, contenders, targets):
    times = race(contenders | {"floor": bare_pass}, load(workload))
    for name, target in zip(contenders, targets, strict=True):
        as_long(f"{workload}, {name}, beside one bare pass", times[name], times["floor"], target)


def default_scores():
    for workload in ("embeddings-400k", "embeddings-1m"):
        in_floors(workload, SCORES, [1.8, 2.7])


def default_reports():
    for workload in ("embeddings-400k", "embeddings-1m"):
        in_floors(workload, REPORTS, [8, 8])


def reports_on_5000_clusters():
    in_floors("768-wide-5000", REPORTS, [20, 20])


def default_job():
    """The job `evaluate` in a warm session: it reads, scores, and stores the run."""

    def job():
        with tempfile.TemporaryDirectory() as output, redirect_stdout(StringIO()):
            table = path_of("embeddings-1m")
            main(["evaluate", "--input", table, "--features-col", "features", "--output", output])

    times = in_turn({"job": job, "floor": partial(bare_pass, load("embeddings-1m"))})
    as_long("embeddings-1m, the job, beside one bare pass", times["job"], times["floor"])


def beside_the_last_release(function, df, **options):
    packages = {"ours": ce, LAST_RELEASE: release(LAST_RELEASE)}
    calls = {name: partial(getattr(each, function), **options) for name, each in packages.items()}
    return race(calls, df).values()


def other_silhouettes():
    cases = {
        "heavy-tails": {},
        "customers": {"features_col": [f"c{i}" for i in range(20)], "distance": "gower"},
        "tenants": {"group_col": "group"},
    }
    for workload, options in cases.items():
        times = beside_the_last_release("silhouette", load(workload), progress=False, **options)
        as_long(f"{workload}, beside {LAST_RELEASE}", *times, 1.1)


def the_curve():
    """On a fifth of the blocks of the benchmark `thresholds`."""
    df = load("matched-rows").where("id < 999996")
    pairs = load("scored-pairs").where("id_l < 999996")
    options = {"pairs": pairs, "id_col": "id", "label_col": "label"}
    packages = {"ours": ce, LAST_RELEASE: release(LAST_RELEASE)}
    calls = {name: partial(each.threshold_curve, df, **options) for name, each in packages.items()}
    for call in calls.values():
        call(pairs=pairs.where("id_l < 12000"))
    as_long(f"the curve of 2M pairs, beside {LAST_RELEASE}", *in_turn(calls).values(), 1.1)
