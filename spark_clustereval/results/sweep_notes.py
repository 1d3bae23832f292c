"""The sentences in which a sweep explains its recommendation."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spark_clustereval.definitions import METRICS
from spark_clustereval.errors import percent
from spark_clustereval.results.chance import beats_chance
from spark_clustereval.results.elbow import CLEAR
from spark_clustereval.results.scores import format_number
from spark_clustereval.results.sweep_choice import Choice, Line, Reason
from spark_clustereval.results.sweep_ranking import INDICES, Key, Ranking, key_text

# The scores whose leads have a paired margin of their own.
WITH_A_MARGIN = ("silhouette", "bcubed_f1", "bcubed_f1_adjusted")
_LISTED = 10
_OTHER_SHAPES = "Choose by one score with metric=, such as 'dbcv' for clusters of any shape."


@dataclass(frozen=True)
class Notes:
    """Puts a sweep's outcome into words."""

    ranking: Ranking
    line: Line | None
    choice: Choice
    tied: Sequence[Key]
    metric: str | None
    parameter: str
    has_centroids: bool

    def called(self, k: Key) -> str:
        """Return how a sentence names a clustering: by its name, or as in "k = 3"."""
        return k if isinstance(k, str) else f"{self.parameter} = {k:g}"

    def sentences(self, remarks: Sequence[str], minimised_sse: bool) -> tuple[str, ...]:
        """Return all notes, the recommendation first, with the caller's `remarks` among them."""
        return (
            self._recommendation(),
            *self.of_the_labels(),
            *self._without_a_margin(),
            *remarks,
            *self._against_chance(),
            *self._preferences(),
            *self._rises(minimised_sse),
            *self._single_clusters(),
            *self._edges(),
            *self._noise(),
        )

    def of_the_labels(self) -> Iterator[str]:
        """Yield a sentence on the clustering of best BCubed F1, unless labels made the choice."""
        by_labels = self.metric is not None and METRICS[self.metric].needs == "labels"
        order = self.ranking.in_order("bcubed_f1")
        if by_labels or len(order) < 2:
            return
        merits = self.ranking.merits("bcubed_f1")
        best, second = order[:2]
        if merits[best] == merits[order[-1]]:
            yield f"The labels have no preference: BCubed F1 is {merits[best]:.3f} throughout."
            return
        if merits[best] == merits[second]:
            leaders = _listed(self.ranking.leaders("bcubed_f1"))
            yield f"The labels prefer {leaders} alike: each has a BCubed F1 of {merits[best]:.3f}."
            return
        yield (
            f"The labels prefer {self.called(best)}: its BCubed F1 is {merits[best]:.3f}, and the "
            f"next is {merits[second]:.3f}, for {self.called(second)}. To choose by the labels, "
            "and to see whether that lead is clear, set metric='bcubed_f1'."
        )

    def _recommendation(self) -> str:
        reason, k = self.choice
        if reason is Reason.NOT_POSITIVE:
            name = self.metric or "silhouette"
            return f"Nothing is recommended: a {name} of 0 or less shows no clusters worth keeping."
        if reason is Reason.UNSETTLED:
            return self._unsettled() if self.metric is None else self._unranked(self.metric)
        called = self.called(k)
        rivals = _listed(self.tied[1:])
        if reason is Reason.ELBOW_BY_CHANCE:
            return (
                f"Nothing is recommended: SSE bends at {called}, but those clusters are no better "
                "than chance."
            )
        if reason is Reason.SILHOUETTE_BY_CHANCE:
            advice = f" {_OTHER_SHAPES}" if self.has_centroids else ""
            return (
                f"Nothing is recommended: {called} has the best silhouette, but those clusters are "
                f"no better than chance.{advice}"
            )
        if reason is Reason.TIED:
            return (
                f"Nothing is recommended: {called} has the best silhouette, but it ties with "
                f"{rivals}. These scores cannot tell them apart, so take whichever suits you."
            )
        recommended = f"Recommended: {called}, {self._grounds()}{self.ranking.coverage[k].caveat}."
        if reason is Reason.METRIC and rivals:
            return f"{recommended} It ties with {rivals}, which it does not clearly beat."
        return recommended

    def _grounds(self) -> str:
        """Return the clause that says why the recommended clustering was chosen."""
        if self.metric is not None:
            value = self.ranking.scores[self.choice.candidate][self.metric]
            return f"by its {self.metric} of {format_number(value)}"
        if self.line and self.choice.reason is Reason.ELBOW:
            return f"the elbow of SSE ({_clarity(self.line)})"
        if not self.ranking.has_equal_noise:
            return "by the silhouette, in which noise counts as 0"
        return f"though {_no_elbow(self.line)}" if self.line else "by the silhouette"

    def _unranked(self, metric: str) -> str:
        """Return the sentence that says why a metric could rank no clustering."""
        if not self.ranking.merits(metric):
            return (
                f"Nothing can be recommended: {metric} ranks only clusterings with equal noise. "
                "Choose by metric='silhouette' or 'dbcv'."
            )
        why = next(iter(self.ranking.scores.values())).note(metric) or "infinite"
        return f"Nothing can be recommended: {metric} is {why}."

    def _unsettled(self) -> str:
        """Return the sentence for a sweep in which neither an elbow nor the silhouette decides."""
        ranking = self.ranking
        if not self.has_centroids:
            if not ranking.in_order("silhouette"):
                return self._unranked("silhouette")
            return "Nothing is recommended: no silhouette is above 0."
        if self.line is None or not ranking.has_equal_noise:
            return f"None is clearly best by the scores for round clusters. {_OTHER_SHAPES}"
        if ranking.best("sse") is None:
            why = ranking.scores[min(ranking.scores)].note("sse")
            return f"No {self.parameter} can be recommended: SSE is {why}."
        no_elbow = _no_elbow(self.line)
        if self.line.points < 3:
            return f"No {self.parameter} can be recommended: {no_elbow}."
        if any(map(beats_chance, ranking.scores.values())):
            return (
                f"No {self.parameter} stands out: {no_elbow}, and the indices do not settle it. "
                "Choose by one score with metric=, or by how fine you want the clusters."
            )
        return (
            f"There is no clear structure in this range: {no_elbow}. "
            "These scores look for round clusters, and can miss other shapes."
        )

    def _without_a_margin(self) -> Iterator[str]:
        """Yield a warning if the choice rests on a metric whose lead was not tested."""
        has_rivals = len(self.ranking.scores) > 1
        if self.choice.reason is Reason.METRIC and has_rivals and self.metric not in WITH_A_MARGIN:
            yield (
                f"The margin of {self.metric} is not known, so a narrow lead may not hold on other "
                "rows."
            )

    def _against_chance(self) -> Iterator[str]:
        """Yield a sentence on whether the silhouettes are better than chance."""
        scores = self.ranking.scores
        verdicts = {k: beats_chance(scores_of_k) for k, scores_of_k in scores.items()}
        better = [k for k, verdict in verdicts.items() if verdict]
        k = self.choice.recommended
        if k is not None and verdicts[k] is not None:
            yield (
                f"Its silhouette of {scores[k]['silhouette']:.3f} is "
                f"{'better' if verdicts[k] else 'no better'} than chance: rows with the same "
                f"columns and no groups score {scores[k]['silhouette_chance']:.3f}."
            )
        elif better:
            yield f"The silhouette is better than chance for {_listed(better)}."
        elif False in verdicts.values():
            yield "No silhouette here is better than chance."
        elif k is not None and "silhouette_chance" in scores[k]:
            yield (
                "What chance would score is not known here, so this ranks the clusterings but "
                "does not show that the rows have groups."
            )

    def _preferences(self) -> Iterator[str]:
        """Yield sentences on which clustering each index prefers, and whether they agree.

        The indices are the silhouette, Calinski-Harabasz and Davies-Bouldin.
        """
        scores = self.ranking.scores
        if not self.ranking.has("sse"):
            return
        leaders = {name: self.ranking.leaders(name) for name in INDICES}
        preferred = {
            name: best_keys[0]
            for name, best_keys in leaders.items()
            if 0 < len(best_keys) < len(scores)
        }
        listed = ", ".join(
            f"{name} prefers {' or '.join(map(key_text, leaders[name]))}" for name in preferred
        )
        if len(preferred) > 1:
            subject = "The indices"
            if len(preferred) < len(INDICES):
                subject += " that have a preference"
            agree = len(set(preferred.values())) == 1
            yield f"{subject} {'agree' if agree else 'disagree'}: {listed}."
        elif preferred:
            yield f"Only one index has a preference: {listed}."
        values = [scores_of_k["davies_bouldin"] for scores_of_k in scores.values()]
        if math.inf in values and not leaders["davies_bouldin"]:
            yield (
                "davies_bouldin has no preference: it is infinite wherever it is defined, "
                "because two clusters share a centroid."
            )

    def _rises(self, minimised_sse: bool) -> Iterator[str]:
        """Yield a sentence for each step at which SSE rises although there are more clusters.

        `minimised_sse` says that the models aim at the lowest SSE, so that a rise is a poor fit.
        """
        if self.line is None:
            return
        scores = self.line.ranking.scores
        coverage = self.line.ranking.coverage
        reading = (
            "that fit is poor. Try another seed"
            if minimised_sse
            else "more clusters, yet less compact. That is a fault only if they should be round"
        )
        in_order = sorted(scores, key=lambda k: coverage[k].clusters)
        for before, after in itertools.pairwise(in_order):
            # More rows add to SSE, and only more clusters should lower it.
            has_more_rows = coverage[after].scored > coverage[before].scored
            is_finer = coverage[after].clusters > coverage[before].clusters
            rises = scores[after]["sse"] > scores[before]["sse"] * (1 + 1e-9)
            if rises and is_finer and not has_more_rows:
                yield f"SSE rises from {self.called(before)} to {self.called(after)}: {reading}."

    def _single_clusters(self) -> Iterator[str]:
        for k, coverage in self.ranking.coverage.items():
            if coverage.clusters == 1 and self.ranking.has("sse"):
                yield f"{self.called(k)} gives only one cluster, so its indices are undefined."

    def _edges(self) -> Iterator[str]:
        """Yield a warning if a score is best at the lowest or the highest k that was tried."""
        coverage = self.ranking.coverage
        if len(coverage) < 2 or self.ranking.is_named:
            return
        chosen_by = INDICES if self.metric is None else [self.metric]
        elbow = self.line.elbow if self.line else None
        for edge in (min(coverage), max(coverage)):
            names = [name for name in chosen_by if self.ranking.leaders(name) == [edge]]
            is_coarsest = coverage[edge].clusters <= 2
            # An elbow at two clusters has already been measured against one cluster.
            if names and not (is_coarsest and edge == elbow):
                advice = "not clustering may do as well" if is_coarsest else "look beyond it"
                yield (
                    f"The best {self.parameter} by {', '.join(names)}, {edge:g}, is at the edge "
                    f"of the range: {advice}."
                )

    def _noise(self) -> Iterator[str]:
        """Yield sentences on the rankings that noise kept some clusterings out of."""
        unranked = self.ranking.near_chance_with_noise
        if unranked:
            yield (
                f"Not ranked by BCubed or its like: {_listed(unranked)}. Noise would lift them "
                "there, though their adjusted Rand index and AMI are near those of random clusters."
            )
        if not self.ranking.has_equal_noise:
            shares = sorted(
                coverage.noise / coverage.rows for coverage in self.ranking.coverage.values()
            )
            yield (
                f"From {percent(shares[0])} to {percent(shares[-1])} of the rows are noise. The "
                "ranking does not compare SSE, Davies-Bouldin or Calinski-Harabasz across "
                "different noise, since those leave it out."
            )


def _listed(keys: Sequence[Key]) -> str:
    names = ", ".join(map(key_text, keys[:_LISTED]))
    return f"{names} and more" if len(keys) > _LISTED else names


def _clarity(line: Line) -> str:
    return f"clarity {line.clarity:.1f}; an elbow needs {CLEAR:g}"


def _no_elbow(line: Line) -> str:
    if line.points < 3:
        return "an elbow needs at least three different numbers of clusters"
    return f"SSE has no elbow ({_clarity(line)})"
