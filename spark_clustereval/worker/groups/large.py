"""Scoring one group whose rows need not fit in memory. They are read again for each step."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import reduce

import numpy as np

from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry import moments as cluster_moments
from spark_clustereval.worker.geometry.among_references import estimate
from spark_clustereval.worker.geometry.dispersion import Totals, davies_bouldin_terms, totals_of
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.geometry.silhouette import Neighbours, search, silhouettes
from spark_clustereval.worker.groups.geometry import GroupGeometry, GroupPlan, ScoredRows
from spark_clustereval.worker.rows.blocks import Block, concatenate, enlarged, stored_values
from spark_clustereval.worker.rows.cluster_groups import ClusterGroup, cluster_groups
from spark_clustereval.worker.rows.spool import Spool
from spark_clustereval.worker.sampling import subsampling
from spark_clustereval.worker.sampling.growing import Growth, Interval, Round, grow
from spark_clustereval.worker.sampling.intervals import Estimate, Sample, estimate_mean

# The values of the rows that are scored at once, and of the whole sample.
_QUERY_VALUES = 2**20
_SAMPLE_VALUES = 2**23
_FIRST_ROUND = 1000
# With more clusters, comparing every row with every centroid costs more than it saves.
_MAX_CONTROLLED_CLUSTERS = 1024


class LargeGroup:
    """`blocks` can be read again and again, and is sorted by cluster."""

    def __init__(self, blocks: Iterable[Block], plan: GroupPlan) -> None:
        self._blocks = blocks
        self._plan = plan
        self._distance = plan.distance
        self._rows = keys = 0
        totals: list[Totals] = []
        parts = []
        spreads = []
        for clusters in cluster_groups(blocks):
            totals = [reduce(Totals.merged, totals, totals_of(clusters.moments))]
            self._rows += int(clusters.moments.rows.sum())
            if (keys := keys + len(clusters.moments.keys)) <= plan.max_clusters:
                parts.append(clusters.moments)
                spreads += [clusters.spreads()] if plan.with_davies_bouldin else []
        self._totals = totals[0]
        # The clusters as they are, and in the silhouette's space. None if they are too many.
        self._raw = self._moments = None
        if keys <= plan.max_clusters:
            self._raw = self._moments = cluster_moments.chain(parts)
            if plan.distance.on_unit_sphere and plan.with_silhouette:
                self._moments = cluster_moments.chain([each.moments for each in self._clusters()])
        self._spreads = self._terms = None
        if self._raw is not None and plan.with_davies_bouldin:
            self._spreads = np.concatenate(spreads)
            self._terms = davies_bouldin_terms(
                self._raw, self._spreads, [(self._raw, self._spreads)]
            )

    def geometry(self) -> GroupGeometry:
        totals = self._totals
        index = math.nan
        if self._raw is not None and self._terms is not None:
            index = float(np.average(self._terms, weights=self._raw.copies))
        means = [Estimate(0.0, 0.0)] * 2
        sampled = 0
        if self._plan.with_silhouette and totals.clusters > 1:
            means, sampled = (
                (self._means(self._exact_values), 0) if self._is_exact else self._sampled()
            )
        sizes = totals.clusters, totals.singletons, totals.largest, totals.weight
        squares = totals.within, totals.centroids.squares[0]
        found = (
            *sizes,
            *squares,
            index,
            *(each for both in zip(*means, strict=True) for each in both),
        )
        return GroupGeometry(*np.array([*found, sampled], float)[:, None])

    def scored_rows(self, references: int) -> Iterator[ScoredRows]:
        """Unless the group is scored exactly, so many rows stand for each large cluster."""
        exact = self._is_exact or self._distance.closed_form or self._totals.largest <= references
        with closing(Spool()) as drawn:
            moments = []
            for clusters in () if exact else self._clusters():
                moments.append(clusters.moments)
                drawn.add(subsampling.references(clusters, references))
            for block in self._queries():
                fewer = zip(moments, drawn, strict=True)
                found = (
                    self._neighbours(block)
                    if exact
                    else estimate(block, fewer, self._distance.name)
                )
                shapes = [np.full(block.rows, np.nan)] * 2
                if self._raw is not None and self._spreads is not None and self._terms is not None:
                    own = block.recoded([self._raw.keys])[0]
                    shapes = [self._spreads[own], self._terms[own]]
                yield ScoredRows(
                    block, np.zeros(block.rows, int), shapes[0], shapes[1], found, exact
                )

    @property
    def _has_closed_form(self) -> bool:
        return self._distance.closed_form and self._moments is not None

    @property
    def _is_exact(self) -> bool:
        return self._rows <= self._plan.max_exact_rows or self._has_closed_form

    def _scaled(self) -> Iterator[Block]:
        unit = self._distance.on_unit_sphere
        return (block.on_unit_sphere() if unit else block for block in self._blocks)

    def _clusters(self) -> Iterator[ClusterGroup]:
        return cluster_groups(self._scaled())

    def _queries(self) -> Iterator[Block]:
        return enlarged(self._scaled(), _QUERY_VALUES)

    def _neighbours(self, queries: Block) -> Neighbours:
        clusters: Iterable[tuple[Moments, Iterable[Block]]]
        clusters = ((each.moments, each.blocks()) for each in self._clusters())
        if self._has_closed_form and self._moments is not None:
            clusters = [(self._moments, ())]
        return search(queries, clusters, self._distance.name)

    def _exact_values(self, queries: Block) -> tuple[Array, Array]:
        """Return the rows' silhouettes, and the sizes of their clusters."""
        found = self._neighbours(queries)
        return found.silhouette, found.sizes

    def _control_values(self, queries: Block) -> tuple[Array, Array]:
        """Return the same from the centroids alone, which is close, and cheap for every row."""
        assert self._moments is not None
        own, sizes, separation, _ = search(queries, [(self._moments, ())], "sqeuclidean")
        return silhouettes(np.sqrt(own), np.sqrt(separation), sizes), sizes

    def _means(self, values_of: Callable[[Block], tuple[Array, Array]]) -> list[Estimate]:
        by_row = by_cluster = 0.0
        for block in self._queries():
            values, sizes = values_of(block)
            by_row += float(block.weights @ values) / self._totals.weight
            by_cluster += float(block.weights @ (values / sizes)) / self._totals.clusters
        return [Estimate(by_row, 0.0), Estimate(by_cluster, 0.0)]

    def _sampled(self) -> tuple[list[Estimate], int]:
        """Score ever more of a sample against all rows, until the interval is narrow enough."""
        plan, (drawn, turns, rates) = self._plan, self._draw()
        controls = np.zeros(drawn.rows)
        known = [Estimate(0.0, 0.0)] * 2
        few = self._moments is not None and len(self._moments.keys) <= _MAX_CONTROLLED_CLUSTERS
        if few and self._distance.has_centroids:
            controls = self._control_values(drawn)[0]
            known = self._means(self._control_values)
        values = sizes = np.empty(0)

        def score(wanted: list[int]) -> list[Round]:
            nonlocal values, sizes
            (size,) = wanted
            more = self._exact_values(drawn.take(slice(len(values), size)).trimmed())
            values = np.append(values, more[0])
            sizes = np.append(sizes, more[1])
            chances = np.minimum(1, rates[:size] * (turns[size] if size < drawn.rows else np.inf))
            stands_for = drawn.weights[:size] / chances
            sample = Sample(values, controls[:size], np.zeros(size, int), stands_for, chances)
            mean = estimate_mean(sample, np.ones(1), known[0])
            macro = estimate_mean(sample._replace(weights=stands_for / sizes), np.ones(1), known[1])
            return [Round(Interval.of(mean), macro, size)]

        # The last row that was kept only marks where the draw ends.
        most = drawn.rows - (drawn.rows < self._rows)
        (last,) = grow(score, [_FIRST_ROUND], Growth(plan.tolerance, most, self._rows))
        return [last.mean.estimate, last.macro], last.size if last.size < self._rows else 0

    def _draw(self) -> tuple[Block, Array, Array]:
        """Return the rows whose turn comes first, in order, with their turns and their rates.

        A row's chance is its rate times the turn at which the draw stops. The rows of small
        clusters have a higher rate, since the mean over clusters needs them.
        """
        usual = self._totals.weight / self._totals.clusters
        held = []
        last = np.inf
        boosts = np.empty(0)
        for clusters in self._clusters():
            of_cluster = np.maximum(1, 0.5 * usual / clusters.moments.sizes)
            for whole in clusters.blocks():
                room = min(
                    self._plan.max_sample_size,
                    _SAMPLE_VALUES / stored_values(whole.points).mean().clip(1),
                )
                boost = of_cluster[whole.codes[0]]
                early = whole.priorities / boost < last
                held.append(
                    whole._replace(priorities=whole.priorities / boost, tags=None)
                    .take(early)
                    .trimmed()
                )
                boosts = np.append(boosts, boost[early])
                if len(boosts) > 2 * room:
                    held[:], boosts = _first(held, boosts, int(room) + 1)
                    last = held[0].priorities[-1]
        (drawn,), boosts = _first(held, boosts, int(room) + 1)
        return drawn, drawn.priorities, drawn.weights * boosts


def _first(blocks: list[Block], boosts: Array, count: int) -> tuple[list[Block], Array]:
    whole = concatenate(blocks)
    order = np.argsort(whole.priorities, kind="stable")[:count]
    return [whole.take(order).trimmed()], boosts[order]
