import itertools

import numpy as np
import pandas as pd
import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from pyspark.sql import functions as F

import spark_clustereval as ce
from tests.support.oracles import item_bcubed, labelled, noisy_labels, partitions, table

LOOSELY = {"ignore_row_order": True, "ignore_nullable": True}


@pytest.mark.runtime
@pytest.mark.smoke
def test_per_class_and_per_cluster_by_hand(spark):
    df = partitions(spark, "abcd ef", "abc def")
    classes = [
        (0, 4, 5 / 6, 5 / 8, 5 / 7, 2, 0, 0.75, 0.25, 1.0),
        (1, 2, 2 / 3, 1.0, 0.8, 1, 1, 1.0, 0.0, 0.0),
    ]
    schema = """label int, size long, precision double, recall double, f1 double, n_clusters long,
        main_cluster int, main_cluster_share double, lost_recall double, lost_recall_share double"""
    assert_approx_df_equality(ce.per_class(df), table(spark, classes, schema), 1e-12, **LOOSELY)
    mirrored = ce.per_cluster(df, cluster_col="label", label_col="prediction")
    assert " ".join(mirrored.columns) == (
        "cluster size precision recall f1 n_classes main_class main_class_share lost_precision "
        "lost_precision_share"
    )
    swapped = mirrored.select("cluster", "size", "recall", "precision", *mirrored.columns[4:])
    assert np.array(sorted(swapped.collect())) == pytest.approx(np.array(classes))


def with_gaps(spark, seed):
    clusters, labels = noisy_labels(seed)
    df = labelled(spark, clusters, labels, id=range(60), w=np.arange(60) % 4)
    return df.withColumn("label", F.expr("IF(id % 11 = 0, NULL, label)"))


OPTIONS = [
    {"unclustered": "drop", "unlabelled": "drop", "min_class_size": 9},
    {"unclustered": "singletons", "unlabelled": "drop", "weight_col": "w", "include_self": False},
    {"unclustered": "one_cluster", "unlabelled": "no_credit", "weight_col": "w"},
    {"unclustered": "no_credit", "unlabelled": "no_credit"},
]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.slow
def test_breakdowns_add_up(spark, options):
    df, options = with_gaps(spark, 1), options | {"noise_label": 2}
    scores = ce.bcubed(df, **options)
    expected = pytest.approx((scores["bcubed_precision"], scores["bcubed_recall"]))
    classes, clusters = (f(df, **options).toPandas() for f in (ce.per_class, ce.per_cluster))
    sizes = clusters["size"].sum(), classes["size"].sum()
    for groups in (classes, clusters):
        assert groups["size"] @ groups[["precision", "recall"]].to_numpy() / sizes == expected
    assert (1 - clusters.lost_precision.sum(), 1 - classes.lost_recall.sum()) == expected
    assert classes.lost_recall_share.sum() == pytest.approx(1)
    items = ce.per_item(df, **options).toPandas()
    weights = items.w.to_numpy() if "weight_col" in options else 1
    assert len(items) == 60
    assert (items.iloc[:, -2:].fillna(0).T * weights).sum(axis=1).to_numpy() / sizes == expected
    (whole,) = ce.per_slice(df.withColumn("all", F.lit(1)), slice_col="all", **options).collect()
    assert (whole.precision, whole.recall) == expected


@pytest.mark.runtime
def test_items_and_slices_against_brute_force(spark):
    clusters, labels = noisy_labels(2)
    country = np.array(["fr", "de", None])[np.arange(60) % 3]
    df = labelled(spark, clusters, labels, id=range(60), country=country)
    values = np.array(item_bcubed(clusters, labels), dtype=float).T
    items = ce.per_item(df)
    assert_df_equality(items.select(*df.columns), df, **LOOSELY)
    assert items.toPandas().sort_values("id").iloc[:, -2:].to_numpy() == pytest.approx(values)
    slices = ce.per_slice(df, slice_col="country").collect()
    assert len(slices) == 3
    for row in slices:
        assert (row.precision, row.recall) == pytest.approx(values[country == row.slice].mean(0))


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.slow
def test_slices_are_the_means_of_their_items(spark, options):
    df = with_gaps(spark, 4).withColumn("third", F.col("id") % 3)
    options = options | {"noise_label": 2}
    weight = F.col("w") if "weight_col" in options else F.lit(1)
    means = (
        (F.sum(weight * value) / F.sum(F.when(value.isNotNull(), weight))).alias(name)
        for name in ("precision", "recall")
        for value in [F.col(f"bcubed_{name}")]
    )
    expected = ce.per_item(df, **options).groupBy(F.col("third").alias("slice")).agg(*means)
    found = ce.per_slice(df, slice_col="third", **options).select(*expected.columns)
    assert_approx_df_equality(found, expected, 1e-12, **LOOSELY)


@pytest.mark.runtime
def test_suspect_labels(spark):
    df = partitions(spark, "abcd efgh ij", "abcde fgij h")
    expected = table(
        spark,
        [("e", 0, 1, 0, 1.0, 5)],
        "id string, prediction int, label int, suggested_label int, cluster_purity double, "
        "cluster_size long",
    )
    assert_df_equality(ce.suspect_labels(df), expected, **LOOSELY)


def bcubed_of(clusters, labels):
    p, r = (float(sum(each) / len(each)) for each in item_bcubed(clusters, labels))
    return np.array([p, r, 2 * p * r / (p + r)])


@pytest.mark.parametrize(("seed", "widest"), [(0, 20), (1, 2), (2, 3)])
@pytest.mark.runtime
@pytest.mark.slow
def test_every_merge_changes_the_scores_as_promised(spark, seed, widest):
    clusters, labels = noisy_labels(seed)
    found = ce.merge_candidates(labelled(spark, clusters, labels), clusters_per_class=widest)
    rows = found.collect()
    for row in rows:
        merged = np.where(clusters == row.cluster_b, row.cluster_a, clusters)
        assert row[-3:] == pytest.approx(bcubed_of(merged, labels) - bcubed_of(clusters, labels))
        assert (row.size_a, row.size_b) == tuple(np.bincount(clusters)[list(row[:2])])
    assert [row.f1_change for row in rows] == sorted((row.f1_change for row in rows), reverse=True)
    cells = pd.DataFrame({"c": clusters, "l": labels}).value_counts().rename("n").reset_index()
    largest = cells.sort_values(["n", "c"], ascending=[False, True]).groupby("l").head(widest)
    pairs = {p for _, c in largest.groupby("l").c for p in itertools.combinations(sorted(c), 2)}
    assert sorted(row[:2] for row in rows) == sorted(pairs)


@pytest.mark.parametrize("options", [OPTIONS[0], OPTIONS[1], OPTIONS[3]])
@pytest.mark.slow
def test_a_merge_under_policies(spark, options):
    df = with_gaps(spark, 3)
    options = {k: v for k, v in options.items() if k != "include_self"} | {"noise_label": 2}
    (best,) = ce.merge_candidates(df, limit=1, **options).collect()
    merged = df.replace(best.cluster_b, best.cluster_a, "prediction")
    before, after = (ce.bcubed(each, **options) for each in (df, merged))
    names = ("bcubed_precision", "bcubed_recall", "bcubed_f1")
    assert best[-3:] == pytest.approx([after[name] - before[name] for name in names])


def test_bad_input_fails_at_the_call(spark):
    df = with_gaps(spark, 0)
    with pytest.raises(ce.InputError, match="gives no label to 6 rows"):
        ce.per_class(df)
    with pytest.raises(ce.InputError, match="fractions"):
        ce.per_item(
            df.withColumn("w", F.lit(0.5)), weight_col="w", include_self=False, unlabelled="drop"
        )


@pytest.mark.parametrize(
    "cluster",
    [
        "array('a', 'A', 'b', 'B')[i] COLLATE UTF8_LCASE",
        "double(array('0.0', '-0.0', '1', '1.0')[i])",
    ],
)
@pytest.mark.slow
def test_equal_ids_share_a_cell_however_they_are_spelled(spark, cluster):
    if "COLLATE" in cluster and spark.version < "4":
        pytest.skip("Collations came with Spark 4")
    df = spark.range(4).selectExpr("int(id) AS i").selectExpr(f"{cluster} AS prediction", "0 label")
    assert [row.n for row in ce.contingency(df).collect()] == [2, 2]
    assert [row.bcubed_recall for row in ce.per_item(df).collect()] == [0.5] * 4
    assert [row.recall_change for row in ce.merge_candidates(df).collect()] == [0.5]
