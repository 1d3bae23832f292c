"""Scaling the features within each group, as if the group were a separate table."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.inputs.categories import gower_codes, gower_ranges
from spark_clustereval.inputs.columns import free_name
from spark_clustereval.inputs.vectors import Features, filled_in


def within_group_ranges(
    df: DataFrame, features: Features, weight: Column, group: Column
) -> tuple[DataFrame, Features]:
    """Scale the features for Gower's distance, by each numeric column's range within its group.

    Return the rows joined to their group's ranges, and the features as expressions on those rows.
    """
    valid, ends = gower_ranges(df, features)
    if not ends:
        return df, features
    ranges = df.where((weight > 0) & valid).groupBy(group.alias("group_id"))
    joined, group_ends = _beside(df, group, ranges.agg(F.array(*ends).alias("scales")))
    return joined, gower_codes(df, features, [group_ends[place] for place in range(len(ends))])


def standardised_by_group(
    df: DataFrame, features: Features, weight: Column, group: Column
) -> tuple[DataFrame, Features]:
    """Return the rows joined to their group's means and deviations, and the scaled features."""
    values = filled_in(features)
    rows = df.where((weight > 0) & ~features.invalid(cosine=False))
    entries = rows.select(group.alias("group_id"), weight.alias("weight"), F.posexplode(values))
    parts = entries.groupBy("group_id", "pos", "weight").agg(
        F.expr("sum(double(weight)) AS mass"),
        F.expr("avg(col) AS mean"),
        F.expr("var_pop(col) AS variance"),
    )
    total = "sum({}) OVER (PARTITION BY group_id, pos)"
    centre = f"{total.format('mass * mean')} / {total.format('mass')} AS centre"
    spread = "sqrt(sum(mass * (variance + pow(mean - centre, 2))) / sum(mass)) AS deviation"
    centred = parts.selectExpr("*", centre).groupBy("group_id", "pos")
    columns = centred.agg(F.expr("max(centre) AS centre"), F.expr(spread))
    # A constant's deviation is only the rounding of its mean.
    scale = "IF(deviation <= 1e-14 * abs(centre), 1, deviation) AS scale"
    scales = F.expr(f"sort_array(collect_list(struct(pos, centre, {scale}))) AS scales")
    joined, group_scales = _beside(df, group, columns.groupBy("group_id").agg(scales))

    def scaled(value: Column, position: Column) -> Column:
        # A value that has no scale is invalid, and stays as it is for the pass to find.
        scaling = F.get(group_scales, position)
        return F.coalesce((value - scaling["centre"]) / scaling["scale"], value)

    return joined, features._replace(values=F.transform(values, scaled), indices=None)


def _beside(df: DataFrame, group: Column, by_group: DataFrame) -> tuple[DataFrame, Column]:
    """Return `df` joined to a table of each group's id and scales, and the column of scales."""
    key = free_name("_group", df)
    scales = free_name("_scales", df)
    return df.join(by_group.toDF(key, scales), group == F.col(key), "left"), F.col(scales)
