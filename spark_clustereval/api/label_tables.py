"""The public functions that return a breakdown of the scores with labels."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented
from spark_clustereval.evaluation import OneResult
from spark_clustereval.options import IdCol, LabelSpelling, NoiseLabel, Unclustered, Unlabelled


@documented
def contingency(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    min_class_size: float = 1,
) -> DataFrame:
    """Return a row for each cluster and class that share items: `cluster`, `label` and `n`.

    `n` is the count of rows, or their total weight. Rows that a policy keeps without a cluster or a
    label appear under null.

    The result is lazy. To ask for several things, `Evaluation.contingency` is faster.

    >>> ce.contingency(df).show()
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        label_col=label_col,
        truth=truth,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
    ).contingency()


@documented
def per_class(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    min_class_size: float = 1,
    include_self: bool = True,
) -> DataFrame:
    """Return a row for each class, with the mean BCubed values of its items.

    The columns are `label`, `size`, `precision`, `recall`, `f1`, `n_clusters`, `main_cluster`,
    `main_cluster_share`, `lost_recall` and `lost_recall_share`. Over all classes, `lost_recall`
    adds up to 1 - `bcubed_recall`, and its share adds up to 1.

    The result is lazy. To ask for several things, `Evaluation.per_class` is faster.

    >>> ce.per_class(df).orderBy("lost_recall", ascending=False).show(5)
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        label_col=label_col,
        truth=truth,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
        include_self=include_self,
    ).per_class()


@documented
def per_cluster(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    min_class_size: float = 1,
    include_self: bool = True,
) -> DataFrame:
    """Return a row for each cluster. This is the mirror image of `per_class`.

    The columns are `cluster`, `size`, `precision`, `recall`, `f1`, `n_classes`, `main_class`,
    `main_class_share`, `lost_precision` and `lost_precision_share`. The row whose cluster is null
    stands for all the rows that "singletons" or "one_cluster" kept.

    The result is lazy. To ask for several things, `Evaluation.per_cluster` is faster.

    >>> ce.per_cluster(df).orderBy("lost_precision", ascending=False).show(5)
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        label_col=label_col,
        truth=truth,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
        include_self=include_self,
    ).per_cluster()


@documented
def per_slice(
    df: DataFrame,
    *,
    slice_col: str,
    cluster_col: str = "prediction",
    label_col: str = "label",
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    min_class_size: float = 1,
    include_self: bool = True,
) -> DataFrame:
    """Return BCubed for each value of a column: `slice`, `size`, `precision`, `recall`, `f1`.

    Items keep the values that they have in the whole table, so a wrong merge across two slices
    counts against both. Null is a slice like any other.

    The result is lazy. To ask for several things, `Evaluation.per_slice` is faster.

    >>> ce.per_slice(df, slice_col="country").show()
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        label_col=label_col,
        truth=truth,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
        include_self=include_self,
    ).per_slice(slice_col=slice_col)


@documented
def per_item(
    df: DataFrame,
    *,
    cluster_col: str = "prediction",
    label_col: str = "label",
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    min_class_size: float = 1,
    include_self: bool = True,
) -> DataFrame:
    """Return every input row, with its own `bcubed_precision` and `bcubed_recall`.

    Both are null for rows that a policy leaves out.

    The result is lazy. To ask for several things, `Evaluation.per_item` is faster.

    >>> ce.per_item(df).where("bcubed_precision < 0.5").show()
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        label_col=label_col,
        truth=truth,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
        include_self=include_self,
    ).per_item()


@documented
def suspect_labels(
    df: DataFrame,
    *,
    min_purity: float = 0.9,
    cluster_col: str = "prediction",
    label_col: str = "label",
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    min_class_size: float = 1,
) -> DataFrame:
    """Return the rows whose label disagrees with an otherwise pure cluster.

    It adds `suggested_label`, which is the cluster's main class; `cluster_purity`, which is that
    class's share of the cluster's other items; and `cluster_size`.

    The result is lazy. To ask for several things, `Evaluation.suspect_labels` is faster.

    >>> ce.suspect_labels(df).show()
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        label_col=label_col,
        truth=truth,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
    ).suspect_labels(min_purity=min_purity)


@documented
def merge_candidates(
    df: DataFrame,
    *,
    limit: int = 1000,
    clusters_per_class: int = 20,
    cluster_col: str = "prediction",
    label_col: str = "label",
    truth: DataFrame | None = None,
    id_col: IdCol | None = None,
    truth_id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    min_class_size: float = 1,
) -> DataFrame:
    """Return the pairs of clusters whose merge would raise BCubed F1 most, best first.

    The columns are `cluster_a`, `cluster_b`, `size_a`, `size_b`, `label` (a class that they
    split), and the exact `precision_change`, `recall_change` and `f1_change` of that one merge.
    The changes are those of BCubed's usual form, in which an item counts itself.

    The result is lazy. To ask for several things, `Evaluation.merge_candidates` is faster.

    >>> ce.merge_candidates(df).show(5)
    """
    return OneResult(
        df,
        cluster_col=cluster_col,
        label_col=label_col,
        truth=truth,
        id_col=id_col,
        truth_id_col=truth_id_col,
        weight_col=weight_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
        min_class_size=min_class_size,
    ).merge_candidates(limit=limit, clusters_per_class=clusters_per_class)
