"""What must hold for every entry of the registry, so that a new one is tested once it is there."""

import numpy as np
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.definitions import BREAKDOWNS, FUNCTIONS, METRICS, is_count
from tests.support.oracles import blobs, noisy_labels, points_table

ROWS = 60
# These count rows of the table, and so tell a weight from repeated rows.
OF_ROWS = ["n_rows", "n_compared", "n_added", "n_removed", "n_in_neither"]
# These are scores of other things than one clustering, and have tests of their own.
OF_OTHER_RESULTS = ("drift", "judged", "ids", "review")
SCORES = [n for n, m in METRICS.items() if not is_count(n) and m.needs not in OF_OTHER_RESULTS]


def every_metric(df, **options):
    metrics = [
        name for name in METRICS if METRICS[name].needs in ("labels", "features", "clusters")
    ]
    columns = {"label_col": "label", "features_col": "features"}
    scores = ce.evaluate(df, metrics=metrics, beta=2, **columns, **options)
    runs = ce.stability(df, cluster_cols=["prediction", "old"], **options).scores
    scores = {**scores, "stability_adjusted_rand": runs["adjusted_rand"]}
    return dict(ce.compare(df, baseline_col="old", **options).scores) | dict(scores)


@pytest.fixture(scope="module")
def results(spark):
    """The metrics of one table, and of three that mean the same."""
    (clusters, labels), (old, _) = noisy_labels(0, ROWS), noisy_labels(1, ROWS)
    clusters[0], weights = 50, 1 + np.arange(ROWS) % 3
    weighted = points_table(spark, blobs(0, ROWS)[0], clusters, label=labels, old=old, w=weights)
    df = weighted.withColumn("copy", F.expr("explode(sequence(1, w))"))
    renamed = {n: F.expr(f"md5(concat('{n}', {n}))") for n in ("prediction", "label", "old")}
    return {
        "original": every_metric(df),
        "renamed": every_metric(df.withColumns(renamed)),
        "reordered": every_metric(
            df.repartition(5, "id", "copy").sortWithinPartitions(F.desc("id"))
        ),
        "weighted": every_metric(weighted, weight_col="w"),
    }


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.slow
def test_a_metric_ignores_names_order_partitions_and_how_repeats_are_written(results, name):
    original = results["original"][name]
    assert np.isfinite(original)
    assert [each[name] for each in results.values()] == pytest.approx([original] * 4, rel=1e-9)


@pytest.mark.slow
def test_so_do_the_counts(results):
    counts = {name: value for name, value in results["original"].items() if is_count(name)}
    for change, found in results.items():
        kept = [name for name in counts if change != "weighted" or name not in OF_ROWS]
        assert [found[name] for name in kept] == [counts[name] for name in kept]
    assert results["weighted"]["total_weight"] == counts["n_rows"]


def test_every_entry_has_its_function_and_every_breakdown_its_method():
    # A comparison computes all its scores in one query, and so does a stability.
    computed = {name for name in SCORES if METRICS[name].needs not in ("baseline", "runs")}
    assert set(FUNCTIONS) == computed | set(BREAKDOWNS)
    assert [name for name in BREAKDOWNS if not hasattr(ce.Evaluation, name)] == []
    assert set(BREAKDOWNS) <= set(ce.__all__)
