"""Metrics and their values as the sentences of a page spell them."""

from __future__ import annotations

import math

import numpy as np

from spark_clustereval.definitions import GROUP_MEAN, HEADLINES, describe
from spark_clustereval.errors import threshold_text
from spark_clustereval.reporting.wording import clipped, shown
from spark_clustereval.results.trend import Subject

_WHOLE_NAMES = {
    "calinski_harabasz": "Calinski-Harabasz",
    "davies_bouldin": "Davies-Bouldin",
    "fowlkes_mallows": "Fowlkes-Mallows",
    "v_measure": "V-measure",
}
_SPELLINGS = {
    "bcubed": "BCubed",
    "f1": "F1",
    "fbeta": "F-beta",
    "rand": "Rand index",
    "info": "information",
    "jaccard": "Jaccard",
    **{word: word.upper() for word in ("muc", "ceaf", "lea", "sse", "dbcv")},
}
_DIGITS = 3
_MOST_DIGITS = 12


def metric_name(metric: str) -> str:
    """Return a metric's name in words, such as "BCubed F1" or "number of clusters"."""
    if metric.endswith("_change"):
        return f"change in {metric_name(metric.removesuffix('_change'))}"
    if metric.endswith(GROUP_MEAN):
        return f"groups' mean {metric_name(metric.removesuffix(GROUP_MEAN))}"
    if metric.startswith("n_"):
        counted = HEADLINES.get(metric, "").lower() or describe(metric).removeprefix("The ")
        return f"number of {counted.removesuffix('.').removesuffix(' of this run')}"
    if metric in _WHOLE_NAMES:
        return _WHOLE_NAMES[metric]
    spelt = (_SPELLINGS.get(word, word) for word in metric.replace("ceaf_e", "ceaf").split("_"))
    *words, last = spelt
    is_adjective = last in ("adjusted", "trivial", "macro", "chance")
    return " ".join([last, *words] if is_adjective else [*words, last])


def place_name(subject: Subject, parameter_name: str) -> str:
    """Return which k, threshold, slice or group a value is of, or "" if it is of none."""
    if subject.parameter is not None:
        return f"{parameter_name} = {threshold_text(subject.parameter)}"
    if subject.slice_col is not None:
        return f"{clipped(subject.slice_col, 30)} {quoted(subject.slice)}"
    return ""


def subject_name(subject: Subject, parameter_name: str) -> str:
    """Return a phrase such as "the purity of “prediction” for country “FR”"."""
    name = f"the {metric_name(subject.metric)}"
    if subject.clustering is not None:
        name += f" of {quoted(subject.clustering)}"
    place = place_name(subject, parameter_name)
    return f"{name} for {place}" if place else name


def quoted(text: str | None) -> str:
    return f"“{clipped(shown(text), 40)}”"


def number(value: float, *others: float | None) -> str:
    """Spell a number with three digits, or with as many as tell it from each of `others`."""
    if not math.isfinite(value):
        return "infinite"
    rivals = [other for other in others if other is not None and math.isfinite(other)]
    distinct = [other for other in rivals if not math.isclose(other, value, rel_tol=1e-11)]
    digits = max(_DIGITS, len(f"{abs(value):.0f}"))
    while digits < _MOST_DIGITS and any(
        _rounded(value, digits) == _rounded(other, digits) for other in distinct
    ):
        digits += 1
    # What is below the twelfth decimal is rounding, and adding 0 turns -0.0 into 0.0.
    rounded = round(_rounded(value, digits), _MOST_DIGITS) + 0.0
    if abs(rounded) >= 1000:
        return f"{rounded:,}".removesuffix(".0")
    return np.format_float_positional(rounded, trim="-")


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
