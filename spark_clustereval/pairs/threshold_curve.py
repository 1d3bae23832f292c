"""Every threshold's scores, from the changes that the merges make.

The curve starts from singletons. Sums of the changes, from the highest threshold down, give the
rest, and only one row for each threshold reaches the driver.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_count
from spark_clustereval.features.executors import explaining_missing_packages, map_batches
from spark_clustereval.inputs.columns import free_name, id_field
from spark_clustereval.inputs.item_ids import count_unique_ids, item_id
from spark_clustereval.inputs.policies import count_scores, row_cautions
from spark_clustereval.inputs.sharing import shuffled_once
from spark_clustereval.inputs.truth import match_truth
from spark_clustereval.labels.bcubed import f_score
from spark_clustereval.labels.contingency import Contingency, group_count, histogram, total_mass
from spark_clustereval.labels.sampled_truth import ClassSample
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import LabelOptions, PairOptions, VariantOptions
from spark_clustereval.pairs.links import Links, class_columns, require_threshold
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.scores import NO_CREDIT, Score, Scores, cautioned
from spark_clustereval.worker.graphs.kruskal import CLASS_SUMS, MERGES, class_sums, merges

MAX_THRESHOLDS, DEFAULT_THRESHOLDS = 1000, 100
# With a design, each sampled class has a few sums on the driver for each threshold.
MAX_CLASS_SUMS = 2_000_000


class Totals(NamedTuple):
    """Holds the sums of `MERGES` over the merges down to one threshold."""

    merges: int = 0
    singletons: int = 0
    precision: float = 0.0
    recall: float = 0.0
    predicted: int = 0
    shared: int = 0
    largest: int = 1


def checked_thresholds(thresholds: Iterable[float] | None) -> list[float] | None:
    if thresholds is None:
        return None
    if not isinstance(thresholds, Iterable) or isinstance(thresholds, str):
        raise InputError(f"thresholds must be a list of numbers; got {thresholds!r}.")
    given = [require_threshold("Each threshold", t) for t in islice(thresholds, MAX_THRESHOLDS + 1)]
    require_count("The number of thresholds", len(given), 1, MAX_THRESHOLDS)
    return sorted(set(given))


def curve_of(
    df: DataFrame,
    pairs: DataFrame,
    truth: DataFrame | None,
    options: LabelOptions,
    columns: PairOptions,
    variant: VariantOptions,
    thresholds: Iterable[float] | None,
) -> ThresholdCurve:
    given = checked_thresholds(thresholds)
    if variant.design is not None and options.label_col is None:
        raise InputError("design needs label_col.")
    lowest, ids = given[0] if given else -math.inf, item_id(df, options.id_col)
    links = Links(df, pairs, options.id_col, columns, lowest)
    if options.label_col is not None:
        id_field(df if truth is None else truth, options.label_col, "label_col")
    rows = count_unique_ids(df, ids)
    crossing = links.check()
    if crossing.links and given:
        raise links.refuse(crossing)
    floor = crossing.highest_score
    if options.label_col is None and truth is None:
        totals = _totals(links.by_group(), given, floor)
        return _curve({t: _sizes(each, rows) for t, each in totals.items()}, floor)

    # Scored as singletons, the rows give the classes' sizes, and meet the usual checks.
    alone = free_name("_alone", df, *([] if truth is None else [truth]))
    matched = match_truth(df.withColumn(alone, ids.column), truth, options, variant.draws_col)
    options = matched.renamed(replace(options, cluster_col=alone))
    kept = F.col(alone).isNotNull() | F.lit(options.unclustered != "drop")
    extra = matched.counts.get("n_only_in_truth", Score(0)).value
    rows += int(extra) * (options.unclustered != "drop")
    with matched.explaining_gaps():
        if variant.design is None:
            start = LabelState(lambda: matched, options).contingency
        else:
            draws = replace(variant, draws_col=matched.column(variant.draws_col))
            sample = ClassSample(matched.df, options, draws)
            options = sample.options
    labelled = Links(matched.df, pairs, options.id_col, columns, lowest)
    by_group = labelled.by_group(class_columns(matched.df, options, kept))
    if variant.design is None:
        totals = _totals(by_group, given, floor)
        scores = [_exact(each, start) for each in totals.values()]
    else:
        totals = _totals(links.by_group(), given, floor)
        scores = list(_estimated(by_group, list(totals), sample))
    found = zip(totals.items(), scores, strict=True)
    return _curve({t: _sizes(each, rows) | own | matched.counts for (t, each), own in found}, floor)


def _curve(scores: dict[float, dict[str, Score]], floor: float | None) -> ThresholdCurve:
    remarks = [
        f"The thresholds stay above {floor!r}, the highest score of a pair that leaves its group "
        "of component_col."
    ]
    in_order = {threshold: Scores(scores[threshold]) for threshold in sorted(scores)}
    return ThresholdCurve(in_order, remarks=remarks * (floor is not None))


def _totals(
    links: DataFrame, given: Sequence[float] | None, floor: float | None
) -> dict[float, Totals]:
    """Return the totals at each threshold, from the highest down."""
    changes = map_batches(links, merges, MERGES)
    if given:
        changes = changes.withColumn("thresholds", F.array(*map(F.lit, given)))
    else:
        # The quantiles and the sums read one shuffle, so that the links are solved once.
        changes = changes if floor is None else changes.where(F.col("score") > floor)
        changes = shuffled_once(changes.withColumn("part", F.expr("hash(score) % 1024")), "part")
        shares = np.linspace(0, 1, DEFAULT_THRESHOLDS).tolist()
        quantiles = F.array_distinct(F.percentile_approx("score", shares)).alias("thresholds")
        changes = changes.crossJoin(F.broadcast(changes.agg(quantiles)))
    # A binary search for the highest threshold that the merge's score reaches.
    changes = changes.withColumn("step", F.lit(0))
    for power in reversed(range(len(given or range(DEFAULT_THRESHOLDS)).bit_length())):
        further = f"step + {2**power}"
        changes = changes.withColumn(
            "step", F.expr(f"IF(get(thresholds, {further}) <= score, {further}, step)")
        )
    sums = (F.count("*"), *map(F.sum, Totals._fields[1:-1]), F.max("size"))
    with explaining_missing_packages():
        rows = changes.groupBy(F.expr("thresholds[step]")).agg(*sums).collect()
    steps = {threshold: Totals(*step) for threshold, *step in rows}
    if not (given or steps):
        above = "" if floor is None else f" above {floor!r}, where a pair leaves its component_col"
        raise InputError(
            f"No pair links two different items{above}, so there is no threshold to try."
        )
    totals, running = {}, Totals()
    for threshold in sorted(given or steps, reverse=True):
        step = steps.get(threshold, Totals())
        added = (before + more for before, more in zip(running[:-1], step[:-1], strict=True))
        totals[threshold] = running = Totals._make([*added, max(running.largest, step.largest)])
    return totals


def _sizes(totals: Totals, rows: int) -> dict[str, Score]:
    return {
        "n_rows": Score(rows),
        "n_clusters": Score(rows - totals.merges),
        "largest_cluster_size": Score(totals.largest),
        "largest_cluster_share": Score(totals.largest / rows),
        "singleton_share": Score(1 - totals.singletons / rows),
    }


def _exact(totals: Totals, start: Contingency) -> dict[str, Score]:
    true = sum(math.comb(size, 2) * count for size, count in histogram(start.classes).items())
    precision = (start.sums["precision"] + totals.precision) / total_mass(start.clusters)
    recall = (start.sums["recall"] + totals.recall) / total_mass(start.classes)
    # Whole counts say when a score is 1, which a long sum of fractions might miss.
    precision = 1.0 if totals.shared == totals.predicted and not start.uncredited else precision
    sides = {
        "bcubed": (precision, 1.0 if totals.shared == true else recall),
        "pairwise": tuple(totals.shared / n if n else 1.0 for n in (totals.predicted, true)),
    }
    scores = {
        f"{kind}_{name}": NO_CREDIT if start.uncredited and kind == "pairwise" else Score(value)
        for kind, (p, r) in sides.items()
        for name, value in {"precision": p, "recall": r, "f1": f_score(p, r)}.items()
    }
    scores = cautioned(scores, row_cautions(start.counts, start.options))
    counts = count_scores(start.counts, start.options)
    return scores | counts | {"n_classes": Score(group_count(start.classes))}


def _estimated(
    links: DataFrame, thresholds: list[float], sample: ClassSample
) -> Iterator[dict[str, Score]]:
    labels, start = sample.classes_of(sample.options.cluster_col)
    if len(labels) * len(thresholds) > MAX_CLASS_SUMS:
        raise InputError(
            f"{len(labels):,} sampled classes at {len(thresholds):,} thresholds are more than the "
            f"{MAX_CLASS_SUMS:,} sums that the driver takes. Give fewer thresholds."
        )
    changes = map_batches(links, lambda batches: class_sums(batches, thresholds), CLASS_SUMS)
    totals = changes.groupBy("step", "label").sum("precision", "squares", "predicted")
    added = np.zeros((len(thresholds), 3, len(labels)))
    position = {label: index for index, label in enumerate(labels)}
    for step, label, *sums in totals.collect():
        added[step, :, position[label]] = sums
    for precision, squares, predicted in added:
        yield sample.scores(
            start._replace(
                precision=start.precision + precision,
                squares=start.squares + squares,
                predicted_pairs=start.predicted_pairs + predicted,
            )
        )
