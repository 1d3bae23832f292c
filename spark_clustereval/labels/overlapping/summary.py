"""What a report shows of items that have several clusters: how they spread, and who is in each."""

from __future__ import annotations

from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import weight_column
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.labels.cells import largest
from spark_clustereval.labels.overlapping.sets import class_sets, cluster_sets
from spark_clustereval.labels.overlapping.soft import memberships
from spark_clustereval.options import KindOptions, LabelOptions
from spark_clustereval.spark.first_rows import first_rows

LISTED_CLUSTERS = 60


class MembershipSummary(NamedTuple):
    """The collected rows from which a report describes soft or overlapping clusters."""

    # Whether an item counts in a cluster by a share, and not in full.
    by_degree: bool
    # The weight of the items by their number of `clusters` and of `classes`, and by the `tenth` in
    # which their largest share lies.
    items: list[Any]
    # The largest clusters: `cluster`, `size`, `shared`, `main_class` and `main_class_share`.
    clusters: list[Any]


def summarise_memberships(
    df: DataFrame, options: LabelOptions, form: KindOptions
) -> MembershipSummary:
    """Return how items spread over clusters, and the largest clusters, from two scans.

    The rows must have been scored already, because they are not checked here.
    """
    by_degree = form.membership_col is not None and form.threshold is None
    degrees = None
    if form.membership_col is None:
        ids = cluster_sets(df, options).members
        keys = F.transform(ids, lambda key: key.substr(F.lit(2), F.length(key)))
    else:
        entries, kind, _ = memberships(df, options, form.threshold)
        keys = F.transform(entries, lambda entry: text_of(entry.key, kind))
        if by_degree:
            degrees = F.transform(entries, lambda entry: entry.value.cast("double"))
    if degrees is None:
        degrees = F.array_repeat(F.lit(1.0), F.size(keys))
    items = df.select(
        F.coalesce(keys, F.array()).alias("keys"),
        degrees.alias("degrees"),
        class_sets(df, options).members.alias("labels"),
        weight_column(df, options.weight_col).alias("weight"),
    ).where("weight > 0")
    items = items.withColumn(
        "total", F.expr("aggregate(degrees, 0D, (a, b) -> a + b)" if by_degree else "1D")
    )
    sizes = "least(size(keys), 10) AS clusters", "least(size(labels), 10) AS classes"
    tenth = (
        "IF(size(keys) > 0, least(9, floor(10 * array_max(degrees) / total + 1e-9)), NULL) AS tenth"
    )
    spread = items.groupBy(*map(F.expr, (*sizes, tenth))).agg(F.sum("weight").alias("weight"))
    parts = items.selectExpr("*", "posexplode(keys) AS (place, cluster)").selectExpr(
        "cluster",
        "weight * degrees[place] / total AS mass",
        "size(keys) > 1 AND (degrees[place] < array_max(degrees) OR NOT "
        + f"{by_degree}) AS shared",
        # The null stands for the item itself, whatever its labels.
        "explode(concat(array(string(NULL)), labels)) AS label",
    )
    cells = parts.groupBy("cluster", "label").agg(
        F.expr("sum(mass) AS mass"), F.expr("sum(IF(shared, mass, 0)) AS shared")
    )
    totals = (
        "max(mass) AS size",
        "max(shared) AS shared",
        f"{largest('mass', 'label', 'label IS NOT NULL')} AS main",
    )
    clusters = (
        cells.groupBy("cluster")
        .agg(*map(F.expr, totals))
        .selectExpr(
            "cluster",
            "size",
            "shared / size AS shared",
            "substring(main.id, 2) AS main_class",
            "-main.minus / size AS main_class_share",
        )
    )
    return MembershipSummary(
        by_degree,
        spread.collect(),
        first_rows(clusters, [F.desc("size"), "cluster"], LISTED_CLUSTERS).collect(),
    )
