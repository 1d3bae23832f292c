"""The later passes, which measure sampled rows against all rows, and all rows against centroids."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spark_clustereval.features import shuffled
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.geometry.dispersion import Totals
from spark_clustereval.worker.geometry.pair_sums import pairs_of
from spark_clustereval.worker.geometry.silhouette import (
    Neighbours,
    candidates,
    from_pair_means,
    joined,
    search,
)
from spark_clustereval.worker.passes.distance_sums import (
    DistanceSums,
    DistanceSumsPlan,
    Wanted,
    sum_distances,
)
from spark_clustereval.worker.passes.first_pass import FeatureSummary
from spark_clustereval.worker.rows.blocks import Block, stored_values
from spark_clustereval.worker.rows.cluster_groups import cluster_groups

# Each task of a pass returns one sum for each pair of a sampled row and a cluster near it.
MAX_PAIRS_A_PASS = 2**22
# With the pairs and the centroids, this keeps what a pass sends to its tasks under 100 MB.
_MAX_VALUES_A_PASS = 2**22
# One shuffle of the rows costs about as much as this many passes.
_MAX_PASSES = 4


class Request(NamedTuple):
    """Says what a later pass is to find."""

    wanted: Wanted = Wanted()
    # The positions, in the priority sample, of the rows to measure against all rows.
    rows: Array = np.zeros(0, np.intp)

    def together_with(self, other: Request) -> Request:
        """Return a request for all that either request asks for."""
        return Request(self.wanted.together_with(other.wanted), np.union1d(self.rows, other.rows))


class Gathered(NamedTuple):
    """Holds what a pass found beside the scores of its sampled rows."""

    sums: DistanceSums | None = None
    # A pass that shuffles the rows by cluster finds these on its way.
    totals: Totals | None = None


class Scorer:
    """Runs the passes after the first, and remembers the scores of the first pass's sampled rows.

    A row's scores are its mean distances to its cluster and to the nearest other cluster.
    """

    def __init__(
        self, table: FeatureTable, summary: FeatureSummary, plan: DistanceSumsPlan
    ) -> None:
        self._table = table
        self._summary = summary
        self._plan = plan
        self._block = summary.priority_sample.block
        self._is_scored = np.zeros(self._block.rows, bool)
        self._scores = [_unscored(self._block.rows) for _ in self._block.keys]

    @cached_property
    def centroids(self) -> Centroids:
        return Centroids(self._plan.moments, self._plan.rounds_estimates)

    def run(self, request: Request) -> Gathered:
        """Run the passes that `request` needs, and keep the scores of its rows.

        A row that has been scored before is not measured again.
        """
        rows = request.rows[~self._is_scored[request.rows]]
        scores, gathered = self.measure(self._block.take(rows).trimmed(), request.wanted)
        for kept, new in zip(self._scores, scores, strict=True):
            _fill(kept, rows, new)
        self._is_scored[rows] = True
        return gathered

    def scores_of(self, rows: Array, index: int = 0) -> Neighbours:
        """Return the scores of these rows of the sample. A row that has none yet costs a pass."""
        if not self._is_scored[rows].all():
            self.run(Request(rows=rows))
        return Neighbours._make(field[rows] for field in self._scores[index])

    def measure(self, queries: Block, wanted: Wanted) -> tuple[list[Neighbours], Gathered]:
        """Measure the rows `queries` against all rows, and return their scores for each clustering.

        That may take several passes. The sums that `wanted` asks for are gathered once, and are
        returned beside the scores.
        """
        scores = [_unscored(queries.rows) for _ in queries.keys]
        if not self._plan.moments:
            if not queries.rows:
                return scores, Gathered()
            totals, neighbours = self._without_centroids(queries)
            return [neighbours], Gathered(totals=totals)
        may_shuffle = len(scores) == 1 and not self._summary.priority_sample.complete
        sums = None
        start = 0
        while start < queries.rows:
            rest = queries.take(slice(start, None))
            count, pairs = self._pairs_of_one_pass(rest)
            if may_shuffle and count * _MAX_PASSES < rest.rows:
                _, shuffled_scores = shuffled.neighbours(self._table, rest)
                _fill(scores[0], slice(start, None), shuffled_scores)
                break
            fitting = rest.take(slice(0, count))
            still_wanted = wanted if sums is None else Wanted()
            measured, pass_sums = self._in_one_pass(fitting, pairs, still_wanted)
            for kept, new in zip(scores, measured, strict=True):
                _fill(kept, slice(start, start + count), new)
            if sums is None:
                sums = pass_sums
            start += count
        if sums is None and any(wanted):
            sums = self._pass(self._plan._replace(wanted=wanted))
        return scores, Gathered(sums)

    def _pass(self, plan: DistanceSumsPlan) -> DistanceSums:
        """Run one pass: on the driver if it holds all rows and none are sampled, or in Spark."""
        if self._summary.priority_sample.complete and not plan.wanted.drawn:
            return sum_distances([self._block], plan)
        return self._table.sum_distances(plan, self._summary)

    def _without_centroids(self, queries: Block) -> tuple[Totals | None, Neighbours]:
        """Score `queries` against all rows, when the first pass could not keep the centroids.

        It takes a shuffle, which also gives the clusters' totals. If the driver holds all rows, it
        takes none, and the totals are None.
        """
        if not self._summary.priority_sample.complete:
            return shuffled.neighbours(self._table, queries)
        whole = self._block
        if self._table.options.cosine:
            queries = queries.on_unit_sphere()
            whole = whole.on_unit_sphere()
        groups = ((group.moments, group.blocks()) for group in cluster_groups([whole.grouped()]))
        return None, search(queries, groups, self._plan.distance)

    def _pairs_of_one_pass(self, queries: Block) -> tuple[int, list[tuple[Array, Array]]]:
        """Return how many of the first queries fit one pass, and their pairs in each clustering.

        A pair is a cluster and a query whose mean distance the pass must measure.
        """
        moments = self._plan.moments
        distance = self._plan.distance
        room = np.searchsorted(np.cumsum(stored_values(queries.points)), _MAX_VALUES_A_PASS)
        queries = queries.take(slice(0, max(1, int(room))))
        all_codes = queries.recoded([clustering_moments.keys for clustering_moments in moments])
        unbounded = np.full(queries.rows, np.inf)
        limit = MAX_PAIRS_A_PASS // len(moments)
        pairs = []
        for clustering_moments, codes in zip(moments, all_codes, strict=True):
            batches = candidates(clustering_moments, queries.points, codes, distance, unbounded)
            pairs.append(joined(_up_to(limit, batches)))
        count = int(min(rows[-1] for _, rows in pairs)) + 1
        return count, [(clusters[rows < count], rows[rows < count]) for clusters, rows in pairs]

    def _in_one_pass(
        self, queries: Block, candidate_pairs: list[tuple[Array, Array]], wanted: Wanted
    ) -> tuple[list[Neighbours], DistanceSums]:
        """Return the queries' scores in each clustering, and the `wanted` sums, from one pass."""
        all_moments = self._plan.moments
        spans = self.centroids.ranges
        numbered = (
            (clusters + span.start, rows)
            for (clusters, rows), span in zip(candidate_pairs, spans, strict=True)
        )
        pairs = pairs_of(*joined(numbered), self.centroids.count)
        sums = self._pass(self._plan._replace(wanted=wanted, queries=queries.points, pairs=pairs))
        all_clusters = pairs.clusters
        all_codes = queries.recoded([moments.keys for moments in all_moments])
        scores = []
        for moments, span, codes in zip(all_moments, spans, all_codes, strict=True):
            part = slice(pairs.bounds[span.start], pairs.bounds[span.stop])
            clusters = all_clusters[part] - span.start
            means = sums.distances[part] / moments.weights[clusters]
            rows = pairs.queries[part]
            to_own, separation, nearest = from_pair_means(means, clusters, rows, codes)
            keys = np.array(moments.keys, dtype=object)
            scores.append(Neighbours(to_own, moments.sizes[codes], separation, keys[nearest]))
        return scores, sums._replace(distances=np.zeros(0))


def _unscored(rows: int) -> Neighbours:
    """Return blank scores for so many rows, for `_fill` to write into."""
    return Neighbours(np.zeros(rows), np.zeros(rows), np.zeros(rows), np.empty(rows, dtype=object))


def _fill(scores: Neighbours, rows: Array | slice, new: Neighbours) -> None:
    """Write the `new` scores into these rows of `scores`."""
    for field, values in zip(scores, new, strict=True):
        field[rows] = values


def _up_to(limit: int, batches: Iterator[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
    """Yield batches of (cluster, row) pairs, and stop once they hold `limit` pairs or more."""
    for clusters, rows in batches:
        yield clusters, rows
        limit -= len(rows)
        if limit <= 0:
            return
