"""What the scores of a sweep say about k."""

from __future__ import annotations

import html
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from spark_clustereval.errors import InputError, percent
from spark_clustereval.registry import FLATTERED_BY_NOISE, METRICS, OF_CENTROIDS, SILHOUETTES
from spark_clustereval.results.chance import beats_chance
from spark_clustereval.results.coverage import Coverage
from spark_clustereval.results.elbow import CLEAR, sharpest_bend, sse_curve
from spark_clustereval.results.scores import (
    ROW_SCHEMA,
    Scores,
    format_number,
    html_table,
    metric_rows,
    text_table,
    with_half_width,
)

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

INDICES = ("silhouette", "calinski_harabasz", "davies_bouldin")
# Where chance is not known, a silhouette must reach this. Noise in a square scores 0.41.
_GOOD_SILHOUETTE = 0.5
_ZERO_MEANS_NO_STRUCTURE = (*SILHOUETTES, "dbcv")
_PURE = ("purity", "mutual_info")
# A clustering goes by a number, such as its k, or by a name.
Key = Any
_SHOWN = (
    "n_clusters",
    "noise_share",
    "sse",
    *INDICES,
    "silhouette_chance",
    "dbcv",
    "bcubed_f1",
    "adjusted_rand",
)


class Sweep:
    """Holds the scores of each k, and recommends a k from them. `sweep` returns it.

    Attributes:
        scores: The `Scores` of each k, or of each name.
        models: The fitted model of each k, if the sweep fitted them. A pickle leaves them out.
        elbow: The k at which SSE clearly stops falling fast, or None.
        elbow_clarity: How many times as steeply it falls into its sharpest bend as after. From 4,
            the bend is an elbow.
        recommended: The best by `metric`, if there is one. Otherwise the elbow; or the k that the
            silhouette and Calinski-Harabasz both prefer; or None. Those two must be better
            than chance.
        indices_agree: Whether those two and Davies-Bouldin prefer one k.
        notes: The same in sentences, with whatever calls for caution.

    Example:
        >>> ce.sweep(df, cluster_cols={2: "k2", 3: "k3"}, features_col="features").recommended
    """

    def __init__(
        self,
        scores: Mapping[Key, Scores],
        *,
        unclustered: str | None = None,
        minimised_sse: bool = False,
        remarks: Sequence[str] = (),
        metric: str | None = None,
        parameter_name: str = "k",
        models: Mapping[Key, Any] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """Find the elbow and the recommended k, and write the notes.

        Args:
            scores: The `Scores` of each k.
            unclustered: The policy for rows without a cluster that the scores were made under.
            minimised_sse: Whether the sweep fitted models that aim at the lowest SSE.
            remarks: Further sentences for `notes`.
            metric: The score to recommend by, in place of the elbow.
            parameter_name: What the numbers that the clusterings go by are called.
            models: The fitted model of each k.
            options: What the sweep was made with, for a stored run to record.
        """
        self.options = dict(options or {})
        self.scores: Mapping[Key, Scores] = MappingProxyType(dict(scores))
        self.models: Mapping[Key, Any] = dict(models or {})
        self._metric, self._parameter = metric, parameter_name
        self._coverage = {k: Coverage.of(each, unclustered) for k, each in scores.items()}
        self._drops_noise = unclustered == "drop"
        # Named clusterings lie on no line, so nothing can bend between them.
        on_a_line = self._has_features and not is_named(self) and self._equal_noise
        curve = sse_curve(scores, self._coverage) if on_a_line else {}
        bend, self.elbow_clarity = sharpest_bend(curve)
        self.elbow = bend if self.elbow_clarity >= CLEAR else None
        preferred = {next(iter(self._leaders(name)), None) for name in INDICES}
        self.indices_agree = len(preferred) == 1 and None not in preferred
        self.recommended = self.elbow if self.elbow is not None else self._by_indices()
        if metric is not None:
            self.recommended = self.best(metric)
        self._unfounded = self._without_structure(self.recommended)
        if self._unfounded:
            self.recommended = None
        self.notes = (
            self._recommendation(can_bend=len(curve) >= 3),
            *remarks,
            *self._against_chance(),
            *(self._preferences() if self._has_features else ()),
            *(self._rises(minimised_sse) if curve else ()),
            *self._cautions(),
        )

    def __getstate__(self) -> dict[str, Any]:
        # A read-only view cannot be pickled.
        return vars(self) | {"scores": dict(self.scores), "models": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, scores=MappingProxyType(state["scores"]))

    def best(self, metric: str) -> Key:
        """Return the k at which a metric is best, or the smallest such k if several tie.

        Rows that a clustering gave up on count as 0, even under "drop". SSE, Davies-Bouldin and
        Calinski-Harabasz cannot count them, so those rank only the clusterings with least noise.
        The result is None if the metric is undefined or infinitely bad, or can rank nothing.

        Args:
            metric: The name of a score of this sweep that has a better and a worse direction.

        Example:
            >>> result.best("silhouette")
        """
        direction = METRICS[metric].larger_is_better if metric in METRICS else None
        if direction is None or metric not in next(iter(self.scores.values())):
            raise InputError(f"{metric!r} is not a score of this sweep that has a best value.")
        return next(iter(self._leaders(metric)), None)

    def to_df(self, spark: SparkSession) -> DataFrame:
        """Return the rows of every k's `Scores.to_df`, with k in the column `parameter`.

        Named clusterings have a further column, `clustering`, and a null `parameter`.

        Args:
            spark: The session in which to create the DataFrame.

        Example:
            >>> result.to_df(spark).where("metric = 'sse'").show()
        """
        rows = [(k, *row) for k, each in self.scores.items() for row in metric_rows(each)]
        if is_named(self):
            named = [(name, None, *row) for name, *row in rows]
            return spark.createDataFrame(
                named, f"clustering string, parameter double, {ROW_SCHEMA}"
            )
        rows = [(float(row[0]), *row[1:]) for row in rows]
        return spark.createDataFrame(rows, f"parameter double, {ROW_SCHEMA}")

    def __repr__(self) -> str:
        return "\n".join([text_table(sweep_cells(self)), "", *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        return f"{html_table(sweep_cells(self))}<ul>{notes}</ul>"

    @property
    def _has_features(self) -> bool:
        return "sse" in next(iter(self.scores.values()))

    def _called(self, k: Key) -> str:
        return key_text(k) if isinstance(k, str) else f"{self._parameter} = {k:g}"

    def _by_indices(self) -> Key:
        k = next(iter(self._leaders("silhouette")), None)
        if k is None or len(self.scores) < 2:
            return None
        if self._equal_noise and k != self.best("calinski_harabasz"):
            return None
        if (better := beats_chance(self.scores[k])) is None:
            squared = self.scores[k].method("silhouette").endswith(("sqeuclidean", "cosine"))
            better = not squared and self._merits("silhouette")[k] >= _GOOD_SILHOUETTE
        return k if better and self._merits("silhouette")[k] > 0 else None

    @property
    def _equal_noise(self) -> bool:
        return len({each.noise for each in self._coverage.values()}) == 1

    def _merits(self, metric: str) -> dict[Key, float]:
        """Return the value by which each clustering is ranked, for those that can be."""
        values = {k: each.get(metric, math.nan) for k, each in self.scores.items()}
        # DBCV counts the noise under every policy.
        dropped = self._drops_noise and metric != "dbcv"
        if metric in FLATTERED_BY_NOISE or (dropped and not METRICS[metric].larger_is_better):
            least = min(each.noise for each in self._coverage.values())
            alike = {k: v for k, v in values.items() if self._coverage[k].noise == least}
            return alike if len(alike) > 1 or self._equal_noise else {}
        # Alone, a noise row is a pure cluster.
        pure = any(word in metric for word in ("precision", "homogeneity")) or metric in _PURE
        if dropped or pure:
            return {k: value * self._coverage[k].clustered_share for k, value in values.items()}
        return values

    def _without_structure(self, k: Key) -> str | None:
        """Say why nothing is recommended, if the scores of the first choice show no clusters."""
        if self._metric is None and k is not None and beats_chance(self.scores[k]) is False:
            return (
                f"Nothing is recommended: SSE bends at {self._called(k)}, but those clusters are "
                "no better than chance."
            )
        name = self._metric or "silhouette"
        if name not in _ZERO_MEANS_NO_STRUCTURE:
            return None
        values = self._merits(name)
        candidates = [*filter(math.isfinite, values.values() if k is None else [values[k]])]
        if not candidates or max(candidates) > 0 or (k is None and self._metric is None):
            return None
        return f"Nothing is recommended: a {name} of 0 or less shows no clusters worth keeping."

    def _leaders(self, metric: str) -> list[Key]:
        """Return every k that has the metric's best value."""
        sign = 1 if METRICS[metric].larger_is_better else -1
        values = {k: sign * value for k, value in self._merits(metric).items()}
        top = max((value for value in values.values() if value > -math.inf), default=None)
        if top is not None and top <= 0 and metric in _ZERO_MEANS_NO_STRUCTURE:
            # Below 0, giving up on more rows would only bring a clustering closer to the top.
            top = top if self._equal_noise else None
        return sorted(k for k, value in values.items() if value == top)

    def _recommendation(self, can_bend: bool) -> str:
        k = self.recommended
        if self._unfounded:
            return self._unfounded
        if self._metric is not None:
            if k is None and not self._merits(self._metric):
                return (
                    f"Nothing can be recommended: {self._metric} ranks only clusterings with "
                    "equal noise. Choose by metric='silhouette' or 'dbcv'."
                )
            if k is None:
                why = next(iter(self.scores.values())).note(self._metric) or "infinite"
                return f"Nothing can be recommended: {self._metric} is {why}."
            value, tied = (
                format_number(self.scores[k][self._metric]),
                self._leaders(self._metric)[1:],
            )
            ties = f" It ties with {', '.join(map(key_text, tied))}." if (tied) else ""
            return (
                f"Recommended: {self._called(k)}, by its {self._metric} of "
                f"{value}{self._coverage[k].caveat}.{ties}"
            )
        if not self._equal_noise and k is not None:
            return f"Recommended: {self._called(k)}, by the silhouette, in which noise counts as 0."
        if is_named(self) or not self._equal_noise:
            if k is not None:
                return (
                    f"Recommended: {self._called(k)}, by the silhouette and "
                    f"Calinski-Harabasz{self._coverage[k].caveat}."
                )
            return (
                "None is clearly best by the scores for round clusters. Choose by one score with "
                "metric=, such as 'dbcv' for clusters of any shape."
            )
        clarity = f"clarity {self.elbow_clarity:.1f}; from {CLEAR:g} it is clear"
        no_elbow = f"SSE has no elbow ({clarity})"
        if not can_bend:
            no_elbow = "an elbow needs at least three different numbers of clusters"
        if k is not None:
            why = f"though {no_elbow}" if self.elbow is None else f"the elbow of SSE ({clarity})"
            return f"Recommended: {self._called(k)}, {why}{self._coverage[k].caveat}."
        if self.best("sse") is None:
            return (
                f"No {self._parameter} can be recommended: SSE is "
                f"{self.scores[min(self.scores)].note('sse')}."
            )
        if not can_bend:
            return f"No {self._parameter} can be recommended: {no_elbow}."
        if any(map(beats_chance, self.scores.values())):
            return (
                f"No {self._parameter} stands out: {no_elbow}, and the indices do not settle it. "
                "Choose by one score with metric=, or by how fine you want the clusters."
            )
        return (
            f"There is no clear structure in this range: {no_elbow}. "
            "These scores look for round clusters, and can miss other shapes."
        )

    def _against_chance(self) -> Iterator[str]:
        verdicts = {k: beats_chance(each) for k, each in self.scores.items()}
        better = [k for k, verdict in verdicts.items() if verdict]
        if (k := self.recommended) is not None and verdicts[k] is not None:
            value, chance = (self.scores[k][name] for name in ("silhouette", "silhouette_chance"))
            yield (
                f"Its silhouette of {value:.3f} is {'' if verdicts[k] else 'no '}better than "
                f"chance, which scores {chance:.3f}."
            )
        elif better:
            which = ", ".join(map(key_text, better[:10])) + (" and more" if better[10:] else "")
            yield f"The silhouette is better than chance for {which}."
        elif False in verdicts.values():
            yield "No silhouette here is better than chance."
        elif k is not None and "silhouette_chance" in self.scores[k]:
            yield (
                "What chance would score is not known here, so this ranks the clusterings but "
                "does not show that the rows have groups."
            )

    def _preferences(self) -> Iterator[str]:
        leaders = {name: self._leaders(name) for name in INDICES}
        preferred = {name: ks[0] for name, ks in leaders.items() if 0 < len(ks) < len(self.scores)}
        listed = ", ".join(f"{name} prefers {key_text(k)}" for name, k in preferred.items())
        if len(preferred) > 1:
            subject = "The indices" + (
                " that have a preference" if (len(preferred) < len(INDICES)) else ""
            )
            agree = len(set(preferred.values())) == 1
            yield f"{subject} {'agree' if agree else 'disagree'}: {listed}."
        elif preferred:
            yield f"Only one index has a preference: {listed}."
        values = [each["davies_bouldin"] for each in self.scores.values()]
        if math.inf in values and not leaders["davies_bouldin"]:
            yield (
                "davies_bouldin has no preference: it is infinite wherever it is defined, "
                "because two clusters share a centroid."
            )

    def _rises(self, minimised_sse: bool) -> Iterator[str]:
        scores, coverage = self.scores, self._coverage
        reading = (
            "that fit is poor. Try another seed"
            if minimised_sse
            else "more clusters, yet less compact. That is a fault only if they should be round"
        )
        in_order = sorted(scores, key=lambda k: coverage[k].clusters)
        for before, after in itertools.pairwise(in_order):
            one, other = coverage[before], coverage[after]
            # More rows add to SSE, and only more clusters should lower it.
            comparable = other.scored <= one.scored and other.clusters > one.clusters
            if comparable and scores[after]["sse"] > scores[before]["sse"] * (1 + 1e-9):
                yield f"SSE rises from {self._called(before)} to {self._called(after)}: {reading}."

    def _cautions(self) -> Iterator[str]:
        coverage = self._coverage
        for k, each in coverage.items():
            if each.clusters == 1 and self._has_features:
                yield f"{self._called(k)} gives only one cluster, so its indices are undefined."
        for edge in (
            (min(coverage), max(coverage)) if len(coverage) > 1 and not is_named(self) else ()
        ):
            chosen_by = INDICES if self._metric is None else [self._metric]
            names = [name for name in chosen_by if self._leaders(name) == [edge]]
            two = coverage[edge].clusters <= 2
            # An elbow at two clusters has already been measured against one cluster.
            if names and not (two and edge == self.elbow):
                yield (
                    f"The best {self._parameter} by {', '.join(names)}, {edge:g}, is at the edge "
                    "of the range: "
                    f"{'not clustering may do as well' if two else 'look beyond it'}."
                )
        if not self._equal_noise:
            shares = sorted(each.noise / each.rows for each in coverage.values())
            yield (
                f"From {percent(shares[0])} to {percent(shares[-1])} of the rows are noise. The "
                "ranking gives no clustering credit for rows that it gave up on, so it does not "
                "compare SSE, Davies-Bouldin or Calinski-Harabasz across different noise."
            )


def is_named(sweep: Sweep) -> bool:
    return isinstance(next(iter(sweep.scores)), str)


def parameter_of(sweep: Sweep) -> str:
    """Return what the sweep chooses, such as "k", for a title."""
    return "clustering" if is_named(sweep) else sweep._parameter


def key_text(k: Key) -> str:
    return k if isinstance(k, str) else f"{k:g}"


def shown_metrics(sweep: Sweep) -> list[str]:
    first = next(iter(sweep.scores.values()))
    sides = () if "sse" in first else ("bcubed_precision", "bcubed_recall")
    names = dict.fromkeys([*_SHOWN[:-2], *sides, *_SHOWN[-2:], *filter(None, [sweep._metric])])
    if not any(each.get("noise_share") for each in sweep.scores.values()):
        del names["noise_share"]
    if "sse" in first and all(math.isnan(each["sse"]) for each in sweep.scores.values()):
        names = {name: None for name in names if name not in (*OF_CENTROIDS, "silhouette_chance")}
    return [name for name in names if any(name in each for each in sweep.scores.values())]


def sweep_cells(sweep: Sweep) -> list[list[str]]:
    names = shown_metrics(sweep)
    rows = (
        [key_text(k), *(with_half_width(each, name) if name in each else "0" for name in names)]
        for k, each in sweep.scores.items()
    )
    return [[parameter_of(sweep), *names], *rows]
