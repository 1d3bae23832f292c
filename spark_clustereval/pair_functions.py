"""The one-call functions for a matcher's pairs, and for choosing what a person should review."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from pyspark.sql import DataFrame

from spark_clustereval.errors import require_choice
from spark_clustereval.functions import evaluation_of
from spark_clustereval.inputs.columns import find, free_name, names_in
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.options import (
    ClusterArguments,
    CurveArguments,
    IdCol,
    LabelOptions,
    PairArguments,
    PairOptions,
    SeedArguments,
    TruthArguments,
    recordable,
)
from spark_clustereval.pairs.components import with_components
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.review_estimate import scores_of_review
from spark_clustereval.pairs.review_sample import pairs_to_review, rows_to_label
from spark_clustereval.pairs.threshold_curve import curve_of
from spark_clustereval.pairs.weak_links import bridges_in_clusters
from spark_clustereval.results.scores import Scores
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.signatures import REQUIRED, public_with

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Links(ClusterArguments, TruthArguments, PairArguments): ...


class _Review(ClusterArguments, SeedArguments): ...


REVIEW_SIZE = 400
_ID = "The column of unique ids, or several columns that are an id together."
_THRESHOLD = (
    "A pair links if its score is at least this, or at most this for a distance. Without it every "
    "pair links, so pairs that have a score or a verdict are refused unless score_col is None."
)
_SIZE = "The number of draws. What is drawn twice is returned once, so there may be fewer rows."


@public_with(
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
    **options: Unpack[PairArguments],
) -> DataFrame:
    """Return `df` with each row's connected component, named by the smallest id in it.

    Given the pairs that truly match and `unpaired="null"`, this makes labels.
    An id that is blank, -1, -2 or -3 names a component only if it has no other.
    The result is lazy, so write it to a table if you will use it more than once.

    >>> ce.clusters_from_pairs(df, pairs=pairs, id_col="id", threshold=0.9)
    """
    links = Links(df, pairs, id_col, PairOptions(**options), threshold)
    return with_components(links, output_col, unpaired)


@public_with(
    {"id_col": REQUIRED},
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
    thresholds: Iterable[float] | None = None,
    **options: Unpack[CurveArguments],
) -> ThresholdCurve:
    """Score the connected components of the pairs at every threshold, all at once.

    With labels, each threshold has its exact BCubed and pairwise scores. With `design`, they are
    estimates with intervals. Without labels, it has the number and the sizes of the clusters, which
    show where a giant one forms.

    >>> curve = ce.threshold_curve(df, pairs=pairs, id_col="id", label_col="person")
    >>> curve.scores[curve.best("bcubed_f1")]
    """
    require_choice(
        "unclustered", options["unclustered"] or "error", ("error", "singletons", "drop")
    )
    truth = options["truth"]
    alone = free_name("_alone", df, *([] if truth is None else [truth]))
    rows = df.withColumn(alone, compact_key(item_id(df, options["id_col"])))
    # Whatever an item's id is, it marks no noise.
    singletons = evaluation_of(rows, options, cluster_col=alone, noise_label=[], metrics=[])
    curve = curve_of(df, pairs, singletons.label_state, PairOptions.of(options), thresholds)
    curve.options = recordable(options) | {
        "thresholds": None if thresholds is None else [*curve.scores]
    }
    curve.weak_links_at = partial(_weak_links_at, df, pairs, options)
    return curve


@public_with({"id_col": REQUIRED}, without=["component_col"], id_col=_ID, threshold=_THRESHOLD)
def weak_links(
    df: DataFrame, *, pairs: DataFrame, threshold: float | None = None, **options: Unpack[_Links]
) -> DataFrame:
    """Return each link whose removal would split its cluster in two.

    The columns are `id_l`, `id_r`, `cluster`, `score`, and `size_l` and `size_r`, the items on the
    two sides. The links that hold the most together come first. With labels, there are also the
    exact `precision_change`, `recall_change` and `f1_change` of that one cut, and the best cuts
    come first. Give the threshold that made the clusters. Pairs between clusters play no part.

    >>> ce.weak_links(df, pairs=pairs, id_col="id", threshold=0.9).show(5)
    """
    labels = evaluation_of(df, options, metrics=[]).label_state
    return bridges_in_clusters(labels, pairs, PairOptions.of(options), threshold)


def _weak_links_at(
    df: DataFrame,
    pairs: DataFrame,
    options: Mapping[str, Any],
    threshold: float,
    stage: Callable[[DataFrame], DataFrame],
) -> DataFrame:
    """Return the weak links of a curve's clusters at one threshold. `stage` stores the clusters."""
    if options["design"]:
        # Most rows have no label, so what a cut does to F1 is not known.
        options = {**options, "label_col": None, "truth": None, "design": None, "draws_col": None}
    own_labels = options["label_col"] if options["truth"] is None else None
    names = (options["id_col"], own_labels, options["component_col"])
    needed = dict.fromkeys(name for each in names for name in names_in(each))
    items = df.select(*(find(df, name, "column").column.alias(name) for name in needed))
    columns, name = PairOptions.of(options), free_name("cluster", items)
    clusters = with_components(Links(items, pairs, options["id_col"], columns, threshold), name)
    # The clusters are named by the items' ids, which mark no noise.
    found = evaluation_of(stage(clusters), options, cluster_col=name, noise_label=[], metrics=[])
    return bridges_in_clusters(found.label_state, pairs, columns, threshold)


@public_with(id_col=_ID, size=_SIZE)
def sample_for_labelling(
    df: DataFrame, *, id_col: IdCol, size: int = 200, **options: Unpack[SeedArguments]
) -> DataFrame:
    """Return random rows, for each of which a person then finds every other row of its class.

    It adds `draws`, how often the row was drawn. Give each class the sum of its rows' draws, and
    score it with `design="by_size"` and `draws_col`.

    >>> ce.sample_for_labelling(df, id_col="id", size=200).show(5)
    """
    return rows_to_label(df, id_col, size, options["seed"])


@public_with(
    {"id_col": REQUIRED},
    id_col=_ID,
    size=_SIZE,
    baseline_col=(
        "The column of an earlier clustering. With it, the sample is for the change in precision."
    ),
)
def sample_for_review(
    df: DataFrame,
    *,
    size: int = REVIEW_SIZE,
    baseline_col: str | None = None,
    **options: Unpack[_Review],
) -> DataFrame:
    """Return pairs `id_l` and `id_r`, for a person to say whether each is one and the same thing.

    Add the answers as a column, keep the other columns as they are, and pass the rows to
    `estimate_from_review`. Those columns say how the pairs were drawn, so the reviewer need not see
    them. A reviewer who may stop early should answer in the order of the column `pair`.
    `write_review_sheet` puts the pairs into a spreadsheet.

    >>> ce.sample_for_review(df, id_col="id").select("id_l", "id_r").show(5)
    """
    return pairs_to_review(df, LabelOptions.of(options), baseline_col, size, options["seed"])


@public_with(
    reviewed="The rows of `sample_for_review`, with a column of answers.",
    match_col=(
        "The column of answers: yes or no, y or n, true or false, or 1 or 0, in any case. An "
        "empty answer widens the interval: a little after the last answer in the order of `pair`, "
        "and before it by enough to hold either answer."
    ),
)
def estimate_from_review(reviewed: DataFrame, *, match_col: str = "match") -> Scores:
    """Estimate the whole table's `bcubed_precision` from reviewed pairs, with a 95% interval.

    A sample that was drawn with a baseline gives `bcubed_precision_change` instead. Pairs inside
    clusters say nothing about recall.

    >>> ce.estimate_from_review(reviewed).interval("bcubed_precision")
    """
    return scores_of_review(reviewed, match_col)
