"""The public function that says what is in each cluster."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented
from spark_clustereval.evaluation import OneResult
from spark_clustereval.options import IdCol, NoiseLabel, Unclustered


@documented
def describe_clusters(
    df: DataFrame,
    *,
    text_col: str | None = None,
    cols: Sequence[str] | None = None,
    top: int = 10,
    min_count: int = 5,
    cluster_col: str = "prediction",
    id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
) -> DataFrame:
    """Return the words, the numbers and the categories that set each cluster apart.

    The columns are `cluster`, `kind`, `column`, `value`, `in_cluster`, `overall`, `score` and
    `rank`.

    For a "term", `in_cluster` and `overall` are its shares of the words, and the score is its
    class-based TF-IDF. For a "number", they are means, and the score is their difference in
    standard deviations. For a "category", they are shares of the rows, and the score is their
    ratio. `rank` counts from 1 within each cluster and kind.

    >>> ce.describe_clusters(df, text_col="title", cols=["price", "brand"]).show()
    """
    evaluation = OneResult(
        df,
        cluster_col=cluster_col,
        id_col=id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
    )
    return evaluation.describe_clusters(text_col=text_col, cols=cols, top=top, min_count=min_count)
