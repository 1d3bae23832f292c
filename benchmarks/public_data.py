"""The jobs on public data with known scores. Set PUBLIC_DATA to the folder that holds it."""

import contextlib
import io
import json
import os
import tempfile
from pathlib import Path

from benchmarks.harness import session
from spark_clustereval.app.cli import main


def folder():
    return Path(os.environ["PUBLIC_DATA"])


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
