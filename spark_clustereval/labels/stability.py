"""Whether the same clusters come back in other runs (Hennig, 2007)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_choice, require_count
from spark_clustereval.inputs.columns import weight_column
from spark_clustereval.inputs.keys import id_of, key_of, with_text_ids
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.policies import check_rows, count_rows_of_each, row_cautions
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.scores import FRACTIONAL, Score, Scores, cautioned
from spark_clustereval.results.stability import DISSOLVED, Stability
from spark_clustereval.worker.labels.pair_counting import adjusted_rand_of

MAX_RUNS = 50
_MAX_DRIVER_CLUSTERS = 20_000


def stability_of(
    df: DataFrame, options: LabelOptions, columns: Sequence[str], checked: bool = False
) -> Stability:
    """Return how well the clusterings in these columns agree, overall and for each cluster.

    The clusters are those of the first column. `checked` skips the scan that checks the rows, for a
    caller who knows that they meet the `unclustered` policy.
    """
    require_count("The number of runs", len(columns), 2, MAX_RUNS)
    policies = "error", "singletons", "one_cluster", "drop"
    require_choice("unclustered", options.unclustered_with_labels, policies)
    ids = [cluster_field(df, options, name, "cluster_cols") for name in columns]
    cautions = []
    sides = [options.replace(cluster_col=name, label_col=None) for name in columns]
    if not checked:
        for side, counts in zip(sides, count_rows_of_each(df, sides), strict=True):
            check_rows(counts, side)
            cautions += row_cautions(counts, side)
    weight = weight_column(df, options.weight_col)
    # Most rows agree with many others in every run, so one scan leaves few combinations.
    joint = df.where(weight > 0).select(
        F.array(*map(key_of, ids)).alias("keys"), weight.alias("weight")
    )
    joint = joint.groupBy("keys").agg(F.sum("weight").alias("n"))
    all_pairs = list(itertools.combinations(range(len(ids)), 2))
    values = _adjusted_rands(_cells(joint, all_pairs), options)
    clusters = _jaccards(_cells(joint, [(0, other) for other in range(1, len(ids))]))
    clusters = clusters.withColumn("cluster", id_of(F.col("cluster"), ids[0].type))
    rows = with_text_ids(clusters, "cluster").take(_MAX_DRIVER_CLUSTERS + 1)
    if len(rows) <= _MAX_DRIVER_CLUSTERS:
        clusters = local_table(
            df.sparkSession, rows, {field.name: field.dataType for field in clusters.schema}
        )
    total, dissolved = clusters.selectExpr(
        "count(*)", f"count_if(jaccard <= {DISSOLVED})"
    ).collect()[0]
    if len(values) < math.comb(len(ids), 2) or not total:
        raise InputError(f"No row has a cluster in some two of the columns {', '.join(columns)}.")
    note = f"the mean over {len(values)} pairs of runs, from {min(values):.3f} to {max(values):.3f}"
    mean = Score(sum(values) / len(values), note=note if len(values) > 1 else None)
    scores = {"adjusted_rand": FRACTIONAL if math.isnan(mean.value) else mean}
    scores |= {
        "n_runs": Score(len(ids)),
        "n_clusters": Score(total),
        "n_dissolved": Score(dissolved),
    }
    return Stability(
        Scores(cautioned(scores, dict.fromkeys(cautions))),
        clusters.orderBy("jaccard", "cluster"),
        options.replace(cluster_col=columns[0]),
    )


def _cells(joint: DataFrame, pairs: Sequence[tuple[int, int]]) -> DataFrame:
    """Return the weight `n` of the rows in cluster `x` of one run and cluster `y` of another.

    `pairs` lists the pairs of runs by their positions in `joint.keys`, and `pair` numbers them.
    """
    structs = (
        f"named_struct('pair', {n}, 'x', keys[{i}], 'y', keys[{j}])"
        for n, (i, j) in enumerate(pairs)
    )
    listed = joint.selectExpr("n", f"inline(array({', '.join(structs)}))")
    return listed.groupBy("pair", "x", "y").agg(F.sum("n").alias("n"))


def _with_sizes(cells: DataFrame) -> DataFrame:
    """Add the sizes of each cell's clusters: `a` in the pair's first run, and `b` in its second."""
    return cells.selectExpr(
        "*", "sum(n) OVER (PARTITION BY pair, x) AS a", "sum(n) OVER (PARTITION BY pair, y) AS b"
    )


def _adjusted_rands(cells: DataFrame, options: LabelOptions) -> list[float]:
    """Return the adjusted Rand index of each pair of runs, or NaN where weights are fractional."""
    cells = _with_sizes(cells.dropna() if options.unclustered == "drop" else cells)
    alone = options.unclustered_with_labels == "singletons"
    sizes = {"a": "x IS NULL", "b": "y IS NULL", "n": "x IS NULL OR y IS NULL"}
    twice = (
        f"sum(IF({alone} AND ({none}), 0, CAST(n AS decimal(17, 0)) * CAST({size} - 1 AS "
        "decimal(17, 0))))"
        for size, none in sizes.items()
    )
    totals = cells.groupBy("pair").agg(*map(F.expr, ("sum(n)", "max(n != rint(n))", *twice)))
    indices = []
    for _, items, fractional, *ordered_pairs in totals.collect():
        if fractional:
            indices.append(math.nan)
            continue
        in_first, in_second, in_both = (int(count) // 2 for count in ordered_pairs)
        indices.append(adjusted_rand_of(in_first, in_second, in_both, math.comb(round(items), 2)))
    return indices


def _jaccards(cells: DataFrame) -> DataFrame:
    """Return, for each cluster of the first run, how well the other runs reproduce it.

    In each other run, the cluster with the highest Jaccard overlap is taken. `jaccard` is the mean
    of those overlaps, and `lowest_jaccard` the least. Rows without a cluster never count as one
    here, so a cluster that became noise has an overlap of 0.
    """
    best = (
        _with_sizes(cells)
        .groupBy("pair", "x")
        .agg(F.expr("max(a) AS size"), F.expr("max(IF(y IS NULL, 0D, n / (a + b - n))) AS best"))
    )
    totals = "max(size) AS size", "avg(best) AS jaccard", "min(best) AS lowest_jaccard"
    return best.dropna(subset="x").groupBy(F.col("x").alias("cluster")).agg(*map(F.expr, totals))
