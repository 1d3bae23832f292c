"""The one-call function that scores a matcher's pairs at every threshold."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from pyspark.sql import DataFrame

from spark_clustereval.api.curve_clusters import clusters_of_curve
from spark_clustereval.api.helps import ID_HELP
from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.evaluation import EvaluationStates
from spark_clustereval.inputs.columns import find, free_name, names_in
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.labels.kinds import Labels
from spark_clustereval.options import (
    CurveArguments,
    CurveRecord,
    EvaluationArguments,
    PairOptions,
)
from spark_clustereval.pairs.curve_search import curve_of
from spark_clustereval.pairs.judged import JudgedPairs
from spark_clustereval.pairs.rules import rules_of
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.signatures import REQUIRED, public_with


class _Curve(CurveArguments):
    pairs: DataFrame
    thresholds: Iterable[float] | None = None


@public_with(
    _Curve,
    {"id_col": REQUIRED},
    id_col=ID_HELP,
    thresholds=(
        "The thresholds to score. By default, every score of a pair is tried, and the curve keeps "
        "each metric's best, about 100 others, and the round values in the scores' range."
    ),
    unclustered=(
        "What to do with ids that only the truth has: refuse them (error, as by default), make "
        "each a cluster of its own (singletons), or leave them out (drop)."
    ),
)
def threshold_curve(df: DataFrame, options: _Curve) -> ThresholdCurve:
    """Score the connected components of the pairs at every threshold, all at once.

    With labels, each threshold has its exact BCubed and pairwise scores. With `design`, they are
    estimates with intervals. With `judged`, it has the scores of `score_pairs`. Without any of
    these, it has the number and the sizes of the clusters, which show where a giant one forms.
    `conflict_cols` and `show_cols` are for the suspect clusters in its report. With `decisions` or
    `one_per`, the clusters at each threshold are those that `clusters_from_pairs` makes with them.

    >>> curve = ce.threshold_curve(df, pairs=pairs, id_col="id", label_col="person")
    >>> curve.scores[curve.best("bcubed_f1")]
    """
    require_choice("unclustered", options.unclustered or "error", ("error", "singletons", "drop"))
    singletons = _labels_of_singletons(df, options)
    for name in names_in(options.conflict_cols):
        find(df, name, "conflict_cols")
    for name in names_in(options.show_cols):
        find(df, name, "show_cols")
    columns = PairOptions.of(options)
    judged = None
    if options.judged is not None:
        if options.label_col is not None:
            raise InputError("Give either label_col or judged.")
        judged = JudgedPairs(
            df, options.judged, options.id_col, columns, options.match_col, options.missing_records
        )
    return curve_of(
        df,
        options.pairs,
        singletons,
        columns,
        options.thresholds,
        judged,
        options.staging,
        rules=rules_of(df, options),
        recorded_options=CurveRecord.of(options),
        clusters_at=partial(clusters_of_curve, df, options.pairs, options),
    )


def _labels_of_singletons(df: DataFrame, options: CurveArguments) -> Labels:
    """Return the labels' state for the clustering before any link, with each item alone."""
    tables = [df] if options.truth is None else [df, options.truth]
    alone = free_name("_alone", *tables)
    rows = df.withColumn(alone, compact_key(item_id(df, options.id_col)))
    # Whatever an item's id is, it marks no noise.
    arguments = EvaluationArguments.of(options).replace(
        cluster_col=alone, noise_label=[], staging=None
    )
    return EvaluationStates.without_scores(rows, arguments).labels
