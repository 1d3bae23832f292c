"""Turns the totals of a labelled table into named scores, with their notes and the counts of rows.

In comes a `LabelState`, whose `contingency` holds the totals. Each metric's formula is in
`worker.labels`, and is looked up by name in `definitions.FUNCTIONS`. Out goes a `Score` for each
name. `kinds.Labels.scores` hands them to `Evaluation`, and `runs` stores them as rows of metrics.
"""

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
from spark_clustereval.worker.labels.group_scores import obstacles
from spark_clustereval.worker.labels.totals import LabelTotals


def label_scores(
    labels: LabelState,
    wanted: Collection[str],
    score: Callable[[Metric], dict[str, Score]] | None = None,
) -> dict[str, Score]:
    """Return the `wanted` metrics that need only clusters or labels, and the counts of rows.

    By default a metric has one entry, its value on the whole table. A caller can pass `score` to
    give other entries for each metric, such as a mean over groups.
    """
    options, counts, totals, _ = labels.contingency

    def computed(needs: str) -> dict[str, Score]:
        entries = {}
        for metric in METRICS.values():
            if metric.needs != needs or metric.name not in wanted or is_count(metric.name):
                continue
            if score is None:
                entries[metric.name] = _of_whole_table(metric, labels)
            else:
                entries.update(score(metric))
        return entries

    # The sizes are of all clustered rows, so cautions about the labels do not concern them.
    size_cautions = row_cautions(counts._replace(unlabelled=0), options.replace(label_col=None))
    scores = cautioned(computed("clusters"), size_cautions)
    scores |= count_scores(counts, options) | {"n_clusters": Score(totals.real_clusters)}
    if options.weight_col is not None:
        scores["total_weight"] = Score(totals.weight)
        if options.unclustered is None and counts.unclustered:
            scores["noise_weight"] = Score(totals.noise)
    if options.label_col is not None:
        cautions = row_cautions(counts, options, round(totals.small_class_rows))
        scores |= cautioned(computed("labels"), cautions) | labels.matched.counts
        scores["n_classes"] = Score(totals.classes)
        has_noise = options.unclustered is None and counts.unclustered > 0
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
    """Return one metric's score, after any further query that it needs, as LEA and CEAF do."""
    totals = labels.contingency.totals
    include_self = labels.options.include_self
    undefined_score = why_undefined(metric, totals, include_self)
    if undefined_score is not None:
        return undefined_score
    for query in entity_scores.queries_for([metric.name]):
        totals = totals._replace(**entity_scores.whole_table_sums(labels, query))
    return score_of_totals(metric, totals, include_self)


def score_of_totals(metric: Metric, totals: LabelTotals, include_self: bool) -> Score:
    """Apply the metric's formula to the totals, or return NaN with the reason that it has none."""
    undefined_score = why_undefined(metric, totals, include_self)
    if undefined_score is not None:
        return undefined_score
    value = float(FUNCTIONS[metric.name](totals))
    return adjusted_score(value) if metric.name == "bcubed_f1_adjusted" else Score(value)


def adjusted_score(value: float) -> Score:
    """Return a value of `bcubed_f1_adjusted` as a score, with a note that says why if it is NaN."""
    if math.isnan(value):
        return undefined("the labels are one class, or all different, so doing nothing is perfect")
    return Score(value)


def why_undefined(metric: Metric, totals: LabelTotals, include_self: bool) -> Score | None:
    """Return a NaN score that says why these totals give the metric no value, or else None."""
    cells = entity_scores.MAX_MATCHED_CELLS
    tangle = entity_scores.MAX_MATCHED_GROUP
    reasons = {
        "fractional": FRACTIONAL,
        "uncredited": NO_CREDIT,
        "too_many_cells": undefined(f"more than {cells:,} cells would have to be matched"),
        "too_tangled": undefined(f"more than {tangle:,} clusters and classes are tangled together"),
    }
    for obstacle in obstacles(metric, include_self):
        if getattr(totals, obstacle):
            return reasons[obstacle]
    return None
