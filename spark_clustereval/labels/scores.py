"""The scores with labels as the user gets them: with their notes and the counts of rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection

from pyspark.sql import DataFrame

from spark_clustereval.definitions import FUNCTIONS, METRICS, Metric, is_count
from spark_clustereval.inputs.policies import count_scores, row_cautions
from spark_clustereval.inputs.truth import Matched
from spark_clustereval.labels import entity_scores
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.discounts import scores_every_row_alike
from spark_clustereval.results.scores import FRACTIONAL, NO_CREDIT, Score, cautioned, undefined
from spark_clustereval.worker.labels.scoring import obstacles
from spark_clustereval.worker.labels.totals import LabelTotals


def label_scores(
    labels: LabelState,
    wanted: Collection[str],
    score: Callable[[Metric], dict[str, Score]] | None = None,
) -> dict[str, Score]:
    """Return the wanted metrics that the cells allow, and the counts.

    `score` gives the entries of one metric, where that is not just its value on the whole table.
    """
    score = score or (lambda metric: {metric.name: _of_whole_table(metric, labels)})
    options, counts, totals, _ = labels.contingency

    def computed(needs: str) -> dict[str, Score]:
        chosen = (m for m in METRICS.values() if m.needs == needs and m.name in wanted)
        return {n: v for m in chosen if not is_count(m.name) for n, v in score(m).items()}

    # The sizes are of all clustered rows, so what concerns the labels does not concern them.
    of_clusters = counts._replace(unlabelled=0), options.replace(label_col=None)
    scores = cautioned(computed("clusters"), row_cautions(*of_clusters))
    scores |= count_scores(counts, options) | {"n_clusters": Score(totals.real_clusters)}
    if options.weight_col is not None:
        scores["total_weight"] = Score(totals.weight)
        if options.unclustered is None and counts.unclustered:
            scores["noise_weight"] = Score(totals.noise)
    if options.label_col is not None:
        cautions = row_cautions(counts, options, round(totals.small_class_rows))
        scores |= cautioned(computed("labels"), cautions) | labels.matched.counts
        scores["n_classes"] = Score(totals.classes)
        has_noise = options.unclustered is None and counts.unclustered
        if has_noise and not scores_every_row_alike(options):
            scores["scored_noise_share"] = Score(totals.scored_noise / totals.clustered)
        if options.min_class_size > 1:
            scores["n_small_class_rows"] = Score(totals.small_class_rows)
    return scores


def scores_of_table(
    df: DataFrame, options: LabelOptions, wanted: Collection[str]
) -> dict[str, Score]:
    """Score rows that already have their labels, in one scan."""
    return label_scores(LabelState(lambda: Matched(df, {}), options), wanted)


def _of_whole_table(metric: Metric, labels: LabelState) -> Score:
    totals = labels.contingency.totals
    include_self = labels.options.include_self
    if why := why_undefined(metric, totals, include_self):
        return why
    for query in entity_scores.queries_for([metric.name]):
        totals = totals._replace(**entity_scores.whole_table_sums(labels, query))
    return score_of_totals(metric, totals, include_self)


def score_of_totals(metric: Metric, totals: LabelTotals, include_self: bool) -> Score:
    if why := why_undefined(metric, totals, include_self):
        return why
    value = float(FUNCTIONS[metric.name](totals))
    return adjusted_score(value) if metric.name == "bcubed_f1_adjusted" else Score(value)


def adjusted_score(value: float) -> Score:
    """Return `bcubed_f1_adjusted`, with the reason if it has no value."""
    if math.isnan(value):
        return undefined("the labels are one class, or all different, so doing nothing is perfect")
    return Score(value)


def why_undefined(metric: Metric, totals: LabelTotals, include_self: bool) -> Score | None:
    cells = entity_scores.MAX_MATCHED_CELLS
    tangle = entity_scores.MAX_MATCHED_GROUP
    reasons = {
        "fractional": FRACTIONAL,
        "uncredited": NO_CREDIT,
        "too_many_cells": undefined(f"more than {cells:,} cells would have to be matched"),
        "too_tangled": undefined(f"more than {tangle:,} clusters and classes are tangled together"),
    }
    return next((reasons[n] for n in obstacles(metric, include_self) if getattr(totals, n)), None)
