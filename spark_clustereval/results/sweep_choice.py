"""The rule by which a sweep recommends a clustering, or none."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from spark_clustereval.results.chance import beats_chance
from spark_clustereval.results.elbow import CLEAR, sharpest_bend, sse_curve
from spark_clustereval.results.sweep_ranking import ZERO_MEANS_NO_STRUCTURE, Key, Ranking

# Where chance is not known, a silhouette must reach this. Noise in a square scores 0.41.
_GOOD_SILHOUETTE = 0.5


class Reason(Enum):
    """Why a sweep recommends its candidate, or why it recommends nothing."""

    # Why the candidate is recommended.
    METRIC = auto()
    ELBOW = auto()
    SILHOUETTE = auto()
    # Why nothing is.
    NOT_POSITIVE = auto()
    ELBOW_BY_CHANCE = auto()
    SILHOUETTE_BY_CHANCE = auto()
    TIED = auto()
    UNSETTLED = auto()


class Choice(NamedTuple):
    """The clustering that a sweep considered, if any, and the reason to recommend it or not."""

    reason: Reason
    candidate: Key = None

    @property
    def recommended(self) -> Key:
        is_sound = self.reason in (Reason.METRIC, Reason.ELBOW, Reason.SILHOUETTE)
        return self.candidate if is_sound else None


class Line(NamedTuple):
    """Holds the curve of SSE against k in a sweep, and its elbow.

    `ranking` has only the clusterings whose SSE can be compared. `clarity` says how sharp the
    sharpest bend is, and `elbow` is the k of that bend, or None if it is not sharp enough.
    """

    ranking: Ranking
    # How many different numbers of clusters have an SSE.
    points: int
    elbow: Key
    clarity: float

    @classmethod
    def of(cls, ranking: Ranking) -> Line:
        """Return the SSE curve of the clusterings with as much noise as the best by silhouette.

        SSE leaves noise out, so it compares only clusterings with equal noise. A clustering that
        loses and has other noise then neither makes nor hides an elbow.
        """
        leader = ranking.best("silhouette")
        if leader is None:
            leader = min(ranking.scores, key=lambda k: ranking.coverage[k].noise)
        alike = ranking.with_the_noise_of(leader)
        curve = sse_curve(alike.scores, alike.coverage)
        bend, clarity = sharpest_bend(curve)
        return cls(alike, len(curve), bend if clarity >= CLEAR else None, clarity)


def by_metric(ranking: Ranking, metric: str) -> Choice:
    """Choose the best clustering by a metric that the user named."""
    order = ranking.in_order(metric)
    if order and metric in ZERO_MEANS_NO_STRUCTURE and ranking.merits(metric)[order[0]] <= 0:
        return Choice(Reason.NOT_POSITIVE)
    return Choice(Reason.METRIC, order[0]) if order else Choice(Reason.UNSETTLED)


def by_elbow(ranking: Ranking, elbow: Key) -> Choice:
    """Choose the elbow, unless its silhouette is no better than chance, or is not positive."""
    if beats_chance(ranking.scores[elbow]) is False:
        return Choice(Reason.ELBOW_BY_CHANCE, elbow)
    if ranking.merits("silhouette")[elbow] <= 0:
        return Choice(Reason.NOT_POSITIVE)
    return Choice(Reason.ELBOW, elbow)


def by_silhouette(
    ranking: Ranking, line: Line | None, tied: list[Key], has_centroids: bool
) -> Choice:
    """Choose the clustering with the best silhouette, if it beats chance and ties with no other.

    `tied` holds that clustering and then those that tie with it. If the sweep has a curve of SSE
    against k, given as `line`, Calinski-Harabasz must prefer the same one. Where chance is not
    known, a distance with centroids needs a high silhouette instead, and others a positive one.
    """
    if not tied or ranking.merits("silhouette")[tied[0]] <= 0:
        return Choice(Reason.UNSETTLED)
    best = tied[0]
    if line and (len(ranking.scores) < 2 or line.ranking.best("calinski_harabasz") != best):
        return Choice(Reason.UNSETTLED)
    is_above_chance = beats_chance(ranking.scores[best])
    if is_above_chance is False:
        return Choice(Reason.UNSETTLED if line else Reason.SILHOUETTE_BY_CHANCE, best)
    if is_above_chance is None and has_centroids and not _is_good_anyway(ranking, best):
        return Choice(Reason.UNSETTLED)
    return Choice(Reason.TIED if len(tied) > 1 else Reason.SILHOUETTE, best)


def _is_good_anyway(ranking: Ranking, k: Key) -> bool:
    """Tell whether a silhouette is high enough to trust without knowing what chance would score.

    It must reach 0.5. Under the squared Euclidean or the cosine distance, no value is enough.
    """
    is_squared = ranking.scores[k].method("silhouette").endswith(("sqeuclidean", "cosine"))
    return not is_squared and ranking.merits("silhouette")[k] >= _GOOD_SILHOUETTE
