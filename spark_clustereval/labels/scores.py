"""The scores with labels as the user gets them: with their notes and the counts of rows."""

from __future__ import annotations

from collections.abc import Collection

from pyspark.sql import DataFrame

from spark_clustereval.inputs.policies import count_scores, row_cautions
from spark_clustereval.inputs.truth import Matched

# Importing these modules registers their metrics.
from spark_clustereval.labels import bcubed, entity_scores, information, pair_counting, purity  # noqa: F401
from spark_clustereval.labels.contingency import group_count
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import LabelOptions
from spark_clustereval.registry import FUNCTIONS, METRICS, Metric, is_count
from spark_clustereval.results.scores import FRACTIONAL, NO_CREDIT, Score, cautioned

# The only scores that have a standard meaning for rows under "no_credit".
_OF_THE_CONLL_SCORER = (
    *("bcubed_precision", "bcubed_recall", "bcubed_f1", "bcubed_fbeta"),
    *(name for name in METRICS if name.startswith(("muc_", "ceaf_", "lea_"))),
)


def label_scores(labels: LabelState, wanted: Collection[str]) -> dict[str, Score]:
    """Return the wanted metrics that the cells allow, and the counts."""
    state = labels.contingency
    options, counts = state.options, state.counts

    def computed(needs: str) -> dict[str, Score]:
        chosen = (m for m in METRICS.values() if m.needs == needs and m.name in wanted)
        return {m.name: _score(m, labels) for m in chosen if not is_count(m.name)}

    # The sizes are of all clustered rows, so what concerns the labels does not concern them.
    of_clusters = counts._replace(unlabelled=0), options.replace(label_col=None)
    scores = cautioned(computed("clusters"), row_cautions(*of_clusters))
    scores |= count_scores(counts, options) | {"n_clusters": Score(state.sizes.clusters)}
    if options.weight_col is not None:
        scores["total_weight"] = Score(state.sizes.weight)
    if options.label_col is not None:
        cautions = row_cautions(counts, options, state.small_class_rows)
        scores |= cautioned(computed("labels"), cautions) | labels.matched.counts
        scores["n_classes"] = Score(group_count(state.classes))
        if options.min_class_size > 1:
            scores["n_small_class_rows"] = Score(state.small_class_rows)
    return scores


def scores_of_table(
    df: DataFrame, options: LabelOptions, wanted: Collection[str]
) -> dict[str, Score]:
    """Score rows that already have their labels, in one scan."""
    return label_scores(LabelState(lambda: Matched(df, {}), options), wanted)


def _score(metric: Metric, labels: LabelState) -> Score:
    state = labels.contingency
    counts_others = metric.name.startswith("bcubed_") and not state.options.include_self
    if state.fractional and counts_others:
        return FRACTIONAL
    if state.uncredited and metric.needs == "labels" and metric.name not in _OF_THE_CONLL_SCORER:
        return NO_CREDIT
    if state.fractional and metric.whole_weights:
        return FRACTIONAL
    found = FUNCTIONS[metric.name](labels if metric.on_request else state)
    return found if isinstance(found, Score) else Score(found)
