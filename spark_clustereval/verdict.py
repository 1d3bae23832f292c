"""What the scores of a sweep say about k."""

from __future__ import annotations

import html
import itertools
import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from spark_clustereval.catalog import METRICS
from spark_clustereval.errors import InputError
from spark_clustereval.kernels.elbow import CLEAR, clarities
from spark_clustereval.scores import (
    ROW_SCHEMA,
    Scores,
    format_number,
    html_table,
    metric_rows,
    text_table,
)

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

INDICES = ("silhouette", "calinski_harabasz", "davies_bouldin")
# The usual floor for "reasonable structure". Uniform noise in a square scores 0.41.
_GOOD_SILHOUETTE = 0.5


class Sweep:
    """Scores by k, and a reading of them.

    Attributes:
        scores: The `Scores` of each k.
        elbow: The k at which SSE clearly stops falling fast, or None.
        elbow_clarity: How many times as steeply it falls into its sharpest bend as after. From 4,
            the bend is an elbow.
        recommended: The elbow; or the k that the silhouette and Calinski-Harabasz both prefer, if
            that silhouette is at least 0.5; or None.
        indices_agree: Whether those two and Davies-Bouldin prefer one k.
        notes: The same in sentences, with whatever calls for caution.
    """

    def __init__(self, scores: Mapping[float, Scores]) -> None:
        self.scores: Mapping[float, Scores] = MappingProxyType(dict(scores))
        bend, self.elbow_clarity = _sharpest_bend(scores)
        self.elbow = bend if self.elbow_clarity >= CLEAR else None
        preferred = {self.best(name) for name in INDICES}
        self.indices_agree = len(preferred) == 1 and None not in preferred
        self.recommended = self.elbow if self.elbow is not None else self._by_indices()
        self.notes = (*self._reading(), *self._cautions())

    def best(self, metric: str) -> float | None:
        """The k that this metric prefers: the smallest, of equals. None if it is never defined."""
        direction = METRICS[metric].larger_is_better if metric in METRICS else None
        if direction is None or metric not in next(iter(self.scores.values())):
            raise InputError(f"{metric!r} is not a score of this sweep that has a best value.")
        values = {k: s[metric] for k, s in self.scores.items() if not math.isnan(s[metric])}
        return (max if direction else min)(values, key=values.__getitem__, default=None)

    def to_df(self, spark: SparkSession) -> DataFrame:
        """The rows of each `Scores.to_df`, with k as `parameter`."""
        rows = [(float(k), *row) for k, each in self.scores.items() for row in metric_rows(each)]
        return spark.createDataFrame(rows, f"parameter double, {ROW_SCHEMA}")

    def __repr__(self) -> str:
        return "\n".join([text_table(sweep_cells(self)), "", *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        return f"{html_table(sweep_cells(self))}<ul>{notes}</ul>"

    def _by_indices(self) -> float | None:
        k = self.best("silhouette")
        if k is None or k != self.best("calinski_harabasz") or len(self.scores) < 2:
            return None
        plain = has_plain_silhouette(self.scores[k])
        return k if plain and self.scores[k]["silhouette"] >= _GOOD_SILHOUETTE else None

    def _reading(self) -> list[str]:
        clarity = f"clarity {self.elbow_clarity:.1f}; from {CLEAR:g} it is clear"
        if self.elbow is not None:
            verdict = f"Recommended: k = {self.elbow:g}, the elbow of SSE ({clarity})."
        elif self.recommended is not None:
            verdict = f"Recommended: k = {self.recommended:g}, though SSE has no elbow ({clarity})."
        elif self.best("sse") is None:
            verdict = (
                f"No k can be recommended: SSE is {self.scores[min(self.scores)].note('sse')}."
            )
        else:
            verdict = f"There is no clear structure in this range: SSE has no elbow ({clarity})."
        preferred = {name: self.best(name) for name in INDICES}
        listed = ", ".join(
            f"{name} prefers {k:g}" for name, k in preferred.items() if k is not None
        )
        agreement = f"The indices {'agree' if self.indices_agree else 'disagree'}: {listed}."
        return [verdict, agreement] if listed else [verdict]

    def _cautions(self) -> list[str]:
        scores = self.scores
        notes = [
            f"k = {k:g} gives only one cluster, so its indices are undefined."
            for k, each in scores.items()
            if each["n_clusters"] == 1
        ]
        in_order = sorted(scores, key=lambda k: scores[k]["n_clusters"])
        for before, after in itertools.pairwise(in_order):
            if scores[after]["sse"] > scores[before]["sse"] * (1 + 1e-9):
                notes.append(
                    f"SSE rises from k = {before:g} to k = {after:g}: that fit is poor. "
                    "Try another seed."
                )
        for edge in dict.fromkeys((min(scores), max(scores))):
            names = [name for name in INDICES if self.best(name) == edge]
            if names:
                advice = (
                    "look beyond it"
                    if scores[edge]["n_clusters"] > 2
                    else "not clustering may do as well"
                )
                notes.append(
                    f"The best k by {', '.join(names)}, {edge:g}, is at the edge of the range: "
                    f"{advice}."
                )
        if len({each["n_unclustered"] for each in scores.values()}) > 1:
            notes.append(
                "The clusterings leave out different rows, which favours those that leave more."
            )
        return notes


def has_plain_silhouette(scores: Scores) -> bool:
    """Squared and cosine distances give noise a high silhouette, so no floor applies to them."""
    plain = (" euclidean", " manhattan")
    return "silhouette" in scores and scores.method("silhouette").endswith(plain)


def _sharpest_bend(scores: Mapping[float, Scores]) -> tuple[float | None, float]:
    """Measured against the clusters that each k really gave, because a k may be any setting."""
    curve: dict[float, tuple[float, float | None]] = {}
    defined = {k: each for k, each in scores.items() if not math.isnan(each["sse"])}
    for k, each in sorted(defined.items(), key=lambda item: item[1]["sse"]):
        curve.setdefault(each["n_clusters"], (each["sse"], k))
    two = curve.get(2, (0, None))[1]
    whole = two is not None and not scores[two]["n_unclustered"]
    if two is not None and whole and math.isfinite(scores[two]["calinski_harabasz"]):
        # The SSE of one cluster follows from the index, and lets k = 2 be an elbow.
        each = scores[two]
        items = each.get("total_weight", each["n_rows"])
        curve.setdefault(
            1, (each["sse"] * (1 + each["calinski_harabasz"] / max(1, items - 2)), None)
        )
    counts = sorted(curve)
    found = zip(counts, clarities(counts, [curve[n][0] for n in counts]), strict=True)
    count, clarity = max(found, key=lambda item: item[1], default=(0, 0.0))
    return curve[count][1] if clarity else None, clarity


def sweep_cells(sweep: Sweep) -> list[list[str]]:
    first = next(iter(sweep.scores.values()))
    names = [n for n in ("n_clusters", "sse", *INDICES, "bcubed_f1", "adjusted_rand") if n in first]

    def cell(scores: Scores, name: str) -> str:
        low, high = scores.interval(name) or (0, 0)
        return format_number(scores[name]) + (f" ± {(high - low) / 2:.1g}" if high > low else "")

    rows = ([f"{k:g}", *(cell(each, name) for name in names)] for k, each in sweep.scores.items())
    return [["k", *names], *rows]
