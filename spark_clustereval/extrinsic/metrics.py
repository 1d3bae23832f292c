"""Every score with labels, read off the contingency state."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from numbers import Real

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.catalog import METRICS, is_count
from spark_clustereval.errors import InputError
from spark_clustereval.extrinsic.state import Contingency, gather
from spark_clustereval.frames.columns import free_name
from spark_clustereval.frames.placeholders import lookalikes
from spark_clustereval.frames.policies import Rows
from spark_clustereval.kernels import agreement
from spark_clustereval.kernels.agreement import f_score, group_count, total_mass
from spark_clustereval.scores import FRACTIONAL, NO_CREDIT, Score, cautioned

_WITH_LABELS = [
    name for name, metric in METRICS.items() if metric.needs == "labels" and not is_count(name)
]


def check_beta(beta: float) -> None:
    if not isinstance(beta, Real) or not 0 < beta < math.inf:
        raise InputError(f"beta must be a positive number; got {beta!r}.")


def bcubed_scores(precision: float, recall: float, beta: float = 1.0) -> dict[str, float]:
    values = {
        "bcubed_precision": precision,
        "bcubed_recall": recall,
        "bcubed_f1": f_score(precision, recall),
    }
    return values if beta == 1 else values | {"bcubed_fbeta": f_score(precision, recall, beta)}


def label_scores(
    df: DataFrame, rows: Rows, wanted: Collection[str], beta: float, include_self: bool
) -> dict[str, Score]:
    """The wanted metrics that labels allow, and the counts."""
    check_beta(beta)
    state = gather(df, rows, include_self)
    scores = _agreement(state, rows, wanted, beta)
    if state.fractional and not include_self:
        scores |= {name: FRACTIONAL for name in scores if name.startswith("bcubed_")}
    scores = cautioned(scores, _cautions(state, rows))
    scores |= cautioned(_counts(state, rows), _size_cautions(state, rows))
    return {name: score for name, score in scores.items() if name in wanted or is_count(name)}


def size_scores(df: DataFrame, rows: Rows, wanted: Collection[str]) -> dict[str, Score]:
    """Return the counts and the sizes of the clusters, which need neither labels nor features."""
    constant = free_name("label", df)
    one_class = replace(rows, label_col=constant, min_class_size=1)
    scores = label_scores(df.withColumn(constant, F.lit(0)), one_class, wanted, 1.0, True)
    return {name: score for name, score in scores.items() if METRICS[name].needs == "clusters"}


def _cautions(state: Contingency, rows: Rows) -> list[str]:
    found = rows.cautions(state.counts, state.small_class_rows)
    labels = (cell["listed_label"] for cell in state.listed or ())
    if pair := lookalikes(label for label in labels if label is not None):
        # Letters that look the same can be told apart only by their escapes.
        shown = ascii if len({unicodedata.normalize("NFKC", each) for each in pair}) < 2 else repr
        found.append(
            f"Column {rows.label_col!r} holds both {shown(pair[0])} and {shown(pair[1])}, scored "
            "as different classes. If they are one class, spell them alike."
        )
    return found


def _size_cautions(state: Contingency, rows: Rows) -> list[str]:
    """The sizes are of all clustered rows, so what concerns the labels does not concern them."""
    return replace(rows, label_col=None).cautions(
        state.counts._replace(unlabelled=0, odd_labels=())
    )


def _agreement(
    state: Contingency, rows: Rows, wanted: Collection[str], beta: float
) -> dict[str, Score]:
    def share(name: str, whole: float) -> float:
        return 1.0 if identical else min(1.0, state.sums[name] / whole)

    uncredited = (rows.unclustered == "no_credit" and state.counts.unclustered) or (
        rows.unlabelled == "no_credit" and state.counts.unlabelled
    )
    sizes = (state.clusters, state.classes, state.cells)
    identical = not uncredited and len(set(map(group_count, sizes))) == 1
    items, classes = total_mass(state.classes), group_count(state.classes)
    values = bcubed_scores(
        share("precision", total_mass(state.clusters)), share("recall", items), beta
    )
    if not uncredited:
        values |= {
            "bcubed_precision_macro": share("precision_macro", classes),
            "bcubed_recall_macro": share("recall_macro", classes),
            "bcubed_f1_macro": share("f1_macro", classes),
            "best_cluster_recall_macro": share("top_macro", classes),
            "purity": share("purity", items),
            "inverse_purity": share("top", items),
            **agreement.information_scores(*sizes),
        }
        if not state.fractional:
            values |= agreement.pair_scores(*sizes)
            if "adjusted_mutual_info" in wanted:
                values["adjusted_mutual_info"] = agreement.adjusted_mutual_info(*sizes)
    missing = NO_CREDIT if uncredited else FRACTIONAL
    return {name: missing for name in _WITH_LABELS if name != "bcubed_fbeta"} | {
        name: Score(value) for name, value in values.items()
    }


def _counts(state: Contingency, rows: Rows) -> dict[str, Score]:
    clustered = total_mass(state.all_clusters)
    scores = rows.count_scores(state.counts) | {
        "n_clusters": Score(group_count(state.all_clusters)),
        "n_classes": Score(group_count(state.classes)),
        "largest_cluster_size": Score(state.largest_cluster),
        "largest_cluster_share": Score(min(1.0, state.largest_cluster / clustered)),
        "singleton_share": FRACTIONAL if state.fractional else Score(state.singletons / clustered),
    }
    if rows.min_class_size > 1:
        scores["n_small_class_rows"] = Score(state.small_class_rows)
    if rows.weight_col is not None:
        scores["total_weight"] = Score(state.total_weight)
    return scores
