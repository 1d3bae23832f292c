"""Taking the first rows of an order, or of a draw, must not take as many of every partition."""

import numpy as np
import pytest
from pyspark.sql import functions as F

import spark_clustereval as ce
from spark_clustereval.review import sampling as review_sample
from spark_clustereval.spark import first_rows as module
from spark_clustereval.spark.first_rows import first_rows


def test_few_tasks_send_their_first_rows(spark, runtime, monkeypatch):
    if runtime == "connect":
        pytest.skip("needs the status tracker")
    monkeypatch.setattr(module, "MAX_MERGED_ROWS", 30)
    monkeypatch.setattr(module, "MIN_TASKS", 2)
    order = [F.col("id") % 100, "id"]
    # The table's own order must not cost a sort.
    df = spark.range(0, 1000, 1, 50).orderBy(*order)
    context = spark.sparkContext
    context.setLocalProperty("spark.jobGroup.id", "first rows")
    try:
        found = first_rows(df, order, 10).collect()
    finally:
        context.setLocalProperty("spark.jobGroup.id", None)
    assert [row.id for row in found] == list(range(0, 1000, 100))
    context._jsc.sc().listenerBus().waitUntilEmpty()
    tracker = context.statusTracker()
    (job,) = tracker.getJobIdsForGroup("first rows")
    assert [tracker.getStageInfo(n).numTasks for n in tracker.getJobInfo(job).stageIds] == [3]


@pytest.mark.parametrize(
    "draw",
    [
        lambda df: ce.sample_for_labelling(df, id_col="id", size=200),
        lambda df: ce.sample_for_review(df, id_col="id", size=200),
        # One row has left the only cluster, so nearly every weight is tiny.
        lambda df: ce.sample_for_review(
            df.selectExpr("id", "IF(id = 0, 5, 6) AS prediction", "6 AS old"),
            id_col="id",
            size=200,
            baseline_col="old",
        ),
    ],
)
@pytest.mark.slow
def test_a_draw_sorts_few_rows_and_is_that_of_all_rows(spark, monkeypatch, draw):
    df = spark.range(0, 5000, 1, 2).selectExpr("id", "id % 700 AS prediction")
    lowest = review_sample._lowest
    compared = []

    def beside_all_rows(table, turn, bound, tie_break):
        found = lowest(table, turn, bound, tie_break)
        every = np.sort([row[0] for row in table.where(turn.isNotNull()).select(turn).collect()])
        compared.append((every, [row[0] for row in found.select(turn).collect()]))
        return found

    monkeypatch.setattr(review_sample, "_lowest", beside_all_rows)
    draw(df)
    ((every, kept),) = compared
    assert 200 <= len(kept) <= 500
    assert kept == every[: len(kept)].tolist()
