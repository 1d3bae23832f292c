"""Whether the advice finds planted faults, and what it costs."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.datasets import load_digits

import spark_clustereval as ce
from benchmarks.harness import REPEATS, as_long, in_turn, load, session, warm_up
from benchmarks.without_labels import bare_pass
from benchmarks.workloads import DATA, as_lists, path_of
from tests.support.planting import found_by, plant

SEEDS = 20


def _planted(name, points, clusters, **options):
    found = []
    path = DATA / "planted.parquet"
    for seed in range(SEEDS):
        planted = plant(points, clusters, seed, at_random=bool(seed % 2))
        columns = {
            "id": np.arange(len(points)),
            "prediction": planted.clusters,
            "features": as_lists(points),
        }
        pq.write_table(
            pa.table(columns), path, row_group_size=16_384, compression="none", use_dictionary=False
        )
        df = session().read.parquet(str(path))
        ev = ce.Evaluation(
            df, features_col="features", id_col="id", seed=seed, progress=False, **options
        )
        found.append(found_by(ev, planted))
    fused, cut, moved = np.mean(found, axis=0)
    print(f"| {name} | {fused:.0%} | {cut:.0%} | {moved:.1%} |", flush=True)


def planted_faults():
    _planted("digits", *load_digits(return_X_y=True))
    table = pq.read_table(path_of("descriptions-50"))
    points = table["features"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    _planted("package descriptions", points, table["prediction"].to_numpy(), distance="cosine")


def cost_of_advice():
    def scored(df):
        ev = ce.Evaluation(df, features_col="features", progress=False)
        ev.states.features.summary  # noqa: B018
        return ev

    def by_cluster(ev):
        return ev.split_candidates().count() + ev.similar_clusters().count()

    def misplaced(df):
        return (
            ce.misplaced_rows(df, progress=False).select("suggested_cluster", "features").collect()
        )

    df = load("embeddings-1m")
    for work in (bare_pass, lambda part: by_cluster(scored(part)), misplaced):
        warm_up(work, df)
    # Only their first pass is done, which every answer of an evaluation shares.
    waiting = [scored(df) for _ in range(REPEATS)]
    times = in_turn(
        {
            "bare": partial(bare_pass, df),
            "tables": lambda: by_cluster(waiting.pop()),
            "rows": partial(misplaced, df),
        }
    )
    as_long("1M x 384, the two tables by cluster", times["tables"], times["bare"], 1)
    as_long("1M x 384, misplaced_rows with its first pass", times["rows"], times["bare"], 8)
    print(f"Advised on these clean blobs: {times['tables'].result} and {len(times['rows'].result)}")
