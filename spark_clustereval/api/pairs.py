"""The public functions for a matcher's scored pairs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented_with
from spark_clustereval.errors import require_choice
from spark_clustereval.evaluation import check_columns
from spark_clustereval.inputs.truth import match_truth
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import (
    Design,
    IdCol,
    LabelOptions,
    LabelSpelling,
    NoiseLabel,
    PairOptions,
    Unclustered,
    Unlabelled,
    VariantOptions,
)
from spark_clustereval.pairs.components import with_components
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.threshold_curve import curve_of
from spark_clustereval.pairs.weak_links import bridges_in_clusters
from spark_clustereval.results.threshold_curve import ThresholdCurve

_ID = (
    "The column of unique ids that the pairs refer to, or several columns that are an id together."
)
_THRESHOLD = (
    "A pair links if its score is at least this, or at most this for a distance. Without it every "
    "pair links, so pairs that have a score or a verdict are refused unless score_col is None."
)


@documented_with(
    id_col=_ID,
    threshold=_THRESHOLD,
    output_col="The name for the new column.",
    unpaired=(
        "What a row in no link gets: a cluster of its own (singletons), or null. Give null to make "
        "labels from true pairs, which say nothing about the rows that they leave out."
    ),
)
def clusters_from_pairs(
    df: DataFrame,
    *,
    pairs: DataFrame,
    id_col: IdCol,
    threshold: float | None = None,
    output_col: str = "prediction",
    unpaired: Literal["singletons", "null"] = "singletons",
    left_col: IdCol = "id_l",
    right_col: IdCol = "id_r",
    score_col: str | None = "score",
    higher_is_closer: bool | None = None,
    component_col: str | None = None,
) -> DataFrame:
    """Return `df` with each row's connected component, named by the smallest id in it.

    Given the pairs that truly match and `unpaired="null"`, this makes labels.
    An id that is blank, -1, -2 or -3 names a component only if it has no other.
    The result is lazy, so write it to a table if you will use it more than once.

    >>> ce.clusters_from_pairs(df, pairs=pairs, id_col="id", threshold=0.9)
    """
    columns = PairOptions(
        left_col=left_col,
        right_col=right_col,
        score_col=score_col,
        higher_is_closer=higher_is_closer,
        component_col=component_col,
    )
    return with_components(Links(df, pairs, id_col, columns, threshold), output_col, unpaired)


@documented_with(
    id_col=_ID,
    thresholds=(
        "The thresholds to score. By default, every score of a pair is tried, and the curve keeps "
        "each metric's best and about 100 others."
    ),
    unclustered=(
        "What to do with ids that only the truth has: refuse them (error, as by default), make "
        "each a cluster of its own (singletons), or leave them out (drop)."
    ),
)
def threshold_curve(
    df: DataFrame,
    *,
    pairs: DataFrame,
    id_col: IdCol,
    label_col: str | None = None,
    thresholds: Iterable[float] | None = None,
    design: Design | None = None,
    draws_col: str | None = None,
    truth: DataFrame | None = None,
    truth_id_col: IdCol | None = None,
    unclustered: Literal["error", "singletons", "drop"] | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    left_col: IdCol = "id_l",
    right_col: IdCol = "id_r",
    score_col: str = "score",
    higher_is_closer: bool | None = None,
    component_col: str | None = None,
) -> ThresholdCurve:
    """Score the connected components of the pairs at every threshold, all at once.

    With labels, each threshold has its exact BCubed and pairwise scores. With `design`, they are
    estimates with intervals. Without labels, it has the number and the sizes of the clusters, which
    show where a giant one forms.

    >>> curve = ce.threshold_curve(df, pairs=pairs, id_col="id", label_col="person")
    >>> curve.scores[curve.best("bcubed_f1")]
    """
    require_choice("unclustered", unclustered or "error", ("error", "singletons", "drop"))
    options = LabelOptions(
        label_col=label_col,
        id_col=id_col,
        truth_id_col=truth_id_col,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
    )
    columns = PairOptions(
        left_col=left_col,
        right_col=right_col,
        score_col=score_col,
        higher_is_closer=higher_is_closer,
        component_col=component_col,
    )
    variant = VariantOptions(design=design, draws_col=draws_col)
    return curve_of(df, pairs, truth, options, columns, variant, thresholds)


@documented_with(id_col=_ID, threshold=_THRESHOLD)
def weak_links(
    df: DataFrame,
    *,
    pairs: DataFrame,
    id_col: IdCol,
    cluster_col: str = "prediction",
    threshold: float | None = None,
    label_col: str | None = None,
    truth: DataFrame | None = None,
    truth_id_col: IdCol | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Unclustered | None = None,
    unlabelled: Unlabelled = "error",
    missing_label: NoiseLabel = None,
    label_spelling: LabelSpelling = "error",
    left_col: IdCol = "id_l",
    right_col: IdCol = "id_r",
    score_col: str | None = "score",
    higher_is_closer: bool | None = None,
) -> DataFrame:
    """Return each link whose removal would split its cluster in two.

    The columns are `id_l`, `id_r`, `cluster`, `score`, and `size_l` and `size_r`, the items on the
    two sides. The links that hold the most together come first. With labels, there are also the
    exact `precision_change`, `recall_change` and `f1_change` of that one cut, and the best cuts
    come first. Give the threshold that made the clusters. Pairs between clusters play no part.

    >>> ce.weak_links(df, pairs=pairs, id_col="id", threshold=0.9).show(5)
    """
    options = LabelOptions(
        cluster_col=cluster_col,
        label_col=label_col,
        id_col=id_col,
        truth_id_col=truth_id_col,
        noise_label=noise_label,
        unclustered=unclustered,
        unlabelled=unlabelled,
        missing_label=missing_label,
        label_spelling=label_spelling,
    )
    check_columns(df, truth, options)
    labels = LabelState(lambda: match_truth(df, truth, options), options)
    columns = PairOptions(
        left_col=left_col,
        right_col=right_col,
        score_col=score_col,
        higher_is_closer=higher_is_closer,
    )
    return bridges_in_clusters(labels, pairs, columns, threshold)
