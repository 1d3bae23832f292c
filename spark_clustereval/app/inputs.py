"""A job's input, with the columns that its options name."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import DataFrame

from spark_clustereval.app.options import source_of
from spark_clustereval.app.reading import read
from spark_clustereval.app.run import Run, phase


def read_input(run: Run, cluster_cols: Sequence[str]) -> DataFrame:
    options = vars(run.options)

    def named(*keys: str) -> list[str]:
        return [options[key] for key in keys if options.get(key)]

    source = source_of(run.options, "input")
    assert source is not None
    with phase("Reading the input"):
        df = read(
            run.spark,
            source,
            ids=[*cluster_cols, *named("label_col", "id_col")],
            numbers=[*named("weight_col"), *(options.get("feature_cols") or ())],
            vectors=named("features_col"),
        )
    with phase("Checking the output"):
        run.store.check()
    return df
