"""The contingency table as a lazy DataFrame."""

from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.extrinsic.cells import apply_policies, count_cells
from spark_clustereval.frames.columns import NoiseLabel
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled


def contingency(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    weight_col: str | None = None,
    min_class_size: float = 1,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered = "error",
    unlabelled: Unlabelled = "error",
) -> DataFrame:
    """One row for each cluster and class that share items: `cluster`, `label`, `n`.

    `n` is the count of rows, or their total weight. Rows that a policy keeps without a cluster or
    a label appear under null. The options are those of `bcubed`.
    """
    rows = Rows(
        cluster_col=cluster_col,
        label_col=label_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        min_class_size=min_class_size,
    )
    rows.check_before_lazy_work(df)
    cells = apply_policies(count_cells(df, rows), rows).where("in_cluster OR in_class")
    return cells.groupBy("cluster", "label").agg(F.sum("mass").alias("n"))
