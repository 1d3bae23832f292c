"""What the scores of a sweep say about k."""

from __future__ import annotations

import html
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from spark_clustereval.definitions import METRICS, OF_CENTROIDS
from spark_clustereval.errors import InputError
from spark_clustereval.options import OPTIONS, SweepRecord
from spark_clustereval.results.scores import (
    ROW_SCHEMA,
    Scores,
    html_table,
    metric_rows,
    text_table,
    with_half_width,
)
from spark_clustereval.results.sweep_choice import Line, by_elbow, by_metric, by_silhouette
from spark_clustereval.results.sweep_notes import Notes
from spark_clustereval.results.sweep_ranking import INDICES, Key, Margin, Ranking, key_text

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_SHOWN_FIRST = ("n_clusters", "noise_share", "sse", *INDICES, "silhouette_chance", "dbcv")


class Sweep:
    """Holds the scores of each k, and recommends a k from them. `sweep` returns it.

    Attributes:
        scores: The `Scores` of each k, or of each name.
        models: The fitted model of each k, if the sweep fitted them. A pickle leaves them out.
        elbow: The k at which SSE clearly stops falling fast, or None.
        elbow_clarity: How many times as steeply it falls into its sharpest bend as after. From 4,
            the bend is an elbow.
        recommended: The best by `metric`, if there is one. Otherwise the elbow; or the best
            silhouette, if it ties with no other and, among numbered clusterings, Calinski-Harabasz
            agrees; or None. Those two must be better than chance.
        tied: The best by `metric`, or else by the silhouette, and then each clustering that it does
            not clearly beat. A clear winner is alone in the list.
        indices_agree: Whether the silhouette, Calinski-Harabasz and Davies-Bouldin prefer one k.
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
        options: SweepRecord | None = None,
        has_centroids: bool = True,
        margin: Margin | None = None,
        tolerance: float = OPTIONS["tolerance"].default,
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
            has_centroids: Whether the distance has centroids, and so an SSE.
            margin: Returns the paired margin of a metric between two clusterings.
            tolerance: The largest lead in the silhouette that is a tie however many rows show it.
        """
        self.options = options or SweepRecord()
        self.scores: Mapping[Key, Scores] = MappingProxyType(dict(scores))
        self.models: Mapping[Key, Any] = dict(models or {})
        ranking = Ranking(scores, unclustered)
        self._ranking = ranking
        # Named clusterings lie on no line, so nothing can bend between them.
        on_a_line = ranking.has("sse") and has_centroids and not ranking.is_named
        line = Line.of(ranking) if on_a_line else None
        self.elbow = line.elbow if line else None
        self.elbow_clarity = line.clarity if line else 0.0
        preferred = {ranking.best(name) for name in INDICES}
        self.indices_agree = len(preferred) == 1 and None not in preferred
        self.tied = ranking.tied(metric or "silhouette", margin, tolerance)
        if metric is not None:
            choice = by_metric(ranking, metric)
        elif self.elbow is not None:
            choice = by_elbow(ranking, self.elbow)
        else:
            choice = by_silhouette(ranking, line, self.tied, has_centroids)
        self.recommended = choice.recommended
        self._notes = Notes(ranking, line, choice, self.tied, metric, parameter_name, has_centroids)
        self.notes = self._notes.sentences(remarks, minimised_sse)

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
        if direction is None or not self._ranking.has(metric):
            raise InputError(f"{metric!r} is not a score of this sweep that has a best value.")
        return self._ranking.best(metric)

    def to_df(self, spark: SparkSession) -> DataFrame:
        """Return the rows of every k's `Scores.to_df`, with k in the column `parameter`.

        Named clusterings have a further column, `clustering`, and a null `parameter`.

        Args:
            spark: The session in which to create the DataFrame.

        Example:
            >>> result.to_df(spark).where("metric = 'sse'").show()
        """
        rows: list[tuple[Any, ...]] = []
        for k, scores in self.scores.items():
            key_cells = (k, None) if is_named(self) else (float(k),)
            rows += [(*key_cells, *row) for row in metric_rows(scores)]
        schema = f"parameter double, {ROW_SCHEMA}"
        if is_named(self):
            schema = f"clustering string, {schema}"
        return spark.createDataFrame(rows, schema)

    def __repr__(self) -> str:
        return "\n".join([text_table(sweep_cells(self)), "", *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        return f"{html_table(sweep_cells(self))}<ul>{notes}</ul>"


def notes_of(sweep: Sweep) -> Notes:
    """Return what a sweep's notes were written from: its ranking, its metric and its choice."""
    return sweep._notes


def is_named(sweep: Sweep) -> bool:
    """Tell whether the sweep's clusterings go by names, and not by numbers such as k."""
    return notes_of(sweep).ranking.is_named


def parameter_of(sweep: Sweep) -> str:
    """Return what the sweep chooses, such as "k", for a title."""
    return "clustering" if is_named(sweep) else notes_of(sweep).parameter


def shown_metrics(sweep: Sweep) -> list[str]:
    """Return the names of the metrics that a sweep's table and plot show, in their order."""
    results = list(sweep.scores.values())
    has_sse = "sse" in results[0]
    names = list(_SHOWN_FIRST)
    if not has_sse:
        names += ["bcubed_precision", "bcubed_recall"]
    names += ["bcubed_f1", "adjusted_rand"]
    chosen_metric = notes_of(sweep).metric
    if chosen_metric and chosen_metric not in names:
        names.append(chosen_metric)
    if not any(scores.get("noise_share") for scores in results):
        names.remove("noise_share")
    if has_sse and all(math.isnan(scores["sse"]) for scores in results):
        names = [name for name in names if name not in OF_CENTROIDS]
    return [name for name in names if any(name in scores for scores in results)]


def sweep_cells(sweep: Sweep) -> list[list[str]]:
    """Return a sweep's table as text: a header, and then a row for each clustering."""
    names = shown_metrics(sweep)
    rows = [[parameter_of(sweep), *names]]
    for k, scores in sweep.scores.items():
        values = [with_half_width(scores, name) if name in scores else "0" for name in names]
        rows.append([key_text(k), *values])
    return rows
