"""Ranks that no single task sorts."""

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

from spark_clustereval.spark import ranking


@pytest.mark.runtime
def test_ranks_are_those_of_pandas_and_come_from_many_steps(spark, monkeypatch):
    rows = pd.DataFrame({"id": range(3000), "rule": np.random.default_rng(0).integers(0, 3, 3000)})
    df = spark.createDataFrame(rows).withColumn("place", F.struct("rule", "id"))
    with_step = ranking.with_step
    stepped = []
    monkeypatch.setattr(
        ranking, "with_step", lambda *a: stepped.append(with_step(*a)) or stepped[0]
    )
    found = ranking.with_rank(df, "place").select("id", "rank").toPandas().sort_values("rank")
    assert list(found.id) == list(rows.sort_values(["rule", "id"]).id)
    assert list(found["rank"]) == list(range(1, 3001))
    assert stepped[0].groupBy("step").count().toPandas()["count"].max() < 100
