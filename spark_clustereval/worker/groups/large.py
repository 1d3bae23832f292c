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
from spark_clustereval.worker.sampling.growing import Growth, Interval, Round, grow
from spark_clustereval.worker.sampling.intervals import Estimate, Sample, estimate_mean
from spark_clustereval.worker.sampling.references import references_of_group

# The values of the rows that are scored at once, and of the whole sample.
_QUERY_VALUES = 2**20
_SAMPLE_VALUES = 2**23
_FIRST_ROUND = 1000
# With more clusters, comparing every row with every centroid costs more than it saves.
_MAX_CONTROLLED_CLUSTERS = 1024


class LargeGroup:
    """Scores one large group, exactly if that is affordable and otherwise from a sample.

    `blocks` must be sorted by cluster, and must allow being read many times.
    """

    def __init__(self, blocks: Iterable[Block], plan: GroupPlan) -> None:
        self._blocks = blocks
        self._plan = plan
        self._distance = plan.distance
        self._rows = 0
        keys = 0
        totals: list[Totals] = []
        parts = []
        spreads = []
        for clusters in cluster_groups(blocks):
            totals = [reduce(Totals.merged, totals, totals_of(clusters.moments))]
            self._rows += int(clusters.moments.rows.sum())
            keys += len(clusters.moments.keys)
            if keys <= plan.max_clusters:
                parts.append(clusters.moments)
                if plan.with_davies_bouldin:
                    spreads.append(clusters.spreads())
        self._totals = totals[0]
        # The moments of the rows as given, and of the rows as the silhouette sees them, which
        # differ under cosine. Both are None if the clusters are too many.
        self._raw: Moments | None = None
        self._moments: Moments | None = None
        if keys <= plan.max_clusters:
            self._raw = cluster_moments.chain(parts)
            self._moments = self._raw
            if plan.distance.on_unit_sphere and plan.with_silhouette:
                self._moments = cluster_moments.chain([part.moments for part in self._clusters()])
        self._spreads: Array | None = None
        self._terms: Array | None = None
        if self._raw is not None and plan.with_davies_bouldin:
            self._spreads = np.concatenate(spreads)
            self._terms = davies_bouldin_terms(
                self._raw, self._spreads, [(self._raw, self._spreads)]
            )

    def geometry(self) -> GroupGeometry:
        """Return the group's scores, with one number in each field."""
        totals = self._totals
        davies_bouldin = math.nan
        if self._raw is not None and self._terms is not None:
            davies_bouldin = float(np.average(self._terms, weights=self._raw.copies))
        means = [Estimate(0.0, 0.0)] * 2
        sampled = 0
        if self._plan.with_silhouette and totals.clusters > 1:
            if self._is_exact:
                means = self._means(self._exact_values)
            else:
                means, sampled = self._sampled()
        by_row, by_cluster = means
        fields = [
            totals.clusters,
            totals.singletons,
            totals.largest,
            totals.weight,
            totals.within,
            totals.between,
            davies_bouldin,
            by_row.value,
            by_cluster.value,
            by_row.half_width,
            by_cluster.half_width,
            sampled,
        ]
        return GroupGeometry(*np.array(fields, float)[:, None])

    def scored_rows(self, references: int) -> Iterator[ScoredRows]:
        """Yield every row of the group with its scores, a block at a time.

        If the group is too large to score exactly, about `references` rows stand for each cluster.
        """
        exact = self._is_exact or self._distance.closed_form or self._totals.largest <= references
        with closing(Spool()) as drawn:
            moments = []
            if not exact:
                for clusters in self._clusters():
                    moments.append(clusters.moments)
                    drawn.add(references_of_group(clusters, references))
            for block in self._queries():
                if exact:
                    neighbours = self._neighbours(block)
                else:
                    sampled_clusters = zip(moments, drawn, strict=True)
                    neighbours = estimate(block, sampled_clusters, self._distance.name)
                spreads = np.full(block.rows, np.nan)
                terms = np.full(block.rows, np.nan)
                if self._raw is not None and self._spreads is not None and self._terms is not None:
                    (codes,) = block.recoded([self._raw.keys])
                    spreads = self._spreads[codes]
                    terms = self._terms[codes]
                owners = np.zeros(block.rows, int)
                yield ScoredRows(block, owners, spreads, terms, neighbours, exact)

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
        clusters = ((part.moments, part.blocks()) for part in self._clusters())
        if self._has_closed_form and self._moments is not None:
            clusters = [(self._moments, ())]
        return search(queries, clusters, self._distance.name)

    def _exact_values(self, queries: Block) -> tuple[Array, Array]:
        """Return the rows' silhouettes, and the sizes of their clusters."""
        neighbours = self._neighbours(queries)
        return neighbours.silhouette, neighbours.sizes

    def _control_values(self, queries: Block) -> tuple[Array, Array]:
        """Return the rows' centroid-based silhouettes, and the sizes of their clusters.

        These are close to the exact silhouettes and cheap for every row, so they correct a sample.
        """
        assert self._moments is not None
        to_own, sizes, separation, _ = search(queries, [(self._moments, ())], "sqeuclidean")
        return silhouettes(np.sqrt(to_own), np.sqrt(separation), sizes), sizes

    def _means(self, values_of: Callable[[Block], tuple[Array, Array]]) -> list[Estimate]:
        """Return the exact means of a value of every row: over the rows, and over the clusters."""
        by_row = 0.0
        by_cluster = 0.0
        for block in self._queries():
            values, sizes = values_of(block)
            by_row += float(block.weights @ values) / self._totals.weight
            by_cluster += float(block.weights @ (values / sizes)) / self._totals.clusters
        return [Estimate(by_row, 0.0), Estimate(by_cluster, 0.0)]

    def _sampled(self) -> tuple[list[Estimate], int]:
        """Score ever more random rows against all rows, up to the tolerance or the size limit.

        Return the mean silhouettes over rows and over clusters, and the number of sampled rows.
        That number is 0 if all rows were scored.
        """
        plan = self._plan
        drawn, priorities, rates = self._draw()
        controls = np.zeros(drawn.rows)
        known = [Estimate(0.0, 0.0)] * 2
        few = self._moments is not None and len(self._moments.keys) <= _MAX_CONTROLLED_CLUSTERS
        if few and self._distance.has_centroids:
            controls = self._control_values(drawn)[0]
            known = self._means(self._control_values)
        values = np.empty(0)
        sizes = np.empty(0)

        def score(wanted: list[int]) -> list[Round]:
            nonlocal values, sizes
            (size,) = wanted
            new_rows = drawn.take(slice(len(values), size)).trimmed()
            new_values, new_sizes = self._exact_values(new_rows)
            values = np.append(values, new_values)
            sizes = np.append(sizes, new_sizes)
            cutoff = priorities[size] if size < drawn.rows else np.inf
            chances = np.minimum(1, rates[:size] * cutoff)
            stands_for = drawn.weights[:size] / chances
            sample = Sample(values, controls[:size], np.zeros(size, int), stands_for, chances)
            mean = estimate_mean(sample, np.ones(1), known[0])
            macro = estimate_mean(sample._replace(weights=stands_for / sizes), np.ones(1), known[1])
            return [Round(Interval.of(mean), macro, size)]

        # The last row that was kept only marks where the draw ends.
        most = drawn.rows - 1 if drawn.rows < self._rows else drawn.rows
        (last,) = grow(score, [_FIRST_ROUND], Growth(plan.tolerance, most, self._rows))
        sampled_rows = last.size if last.size < self._rows else 0
        return [last.mean.estimate, last.macro], sampled_rows

    def _draw(self) -> tuple[Block, Array, Array]:
        """Draw a random sample of the group's rows, and return it with its priorities and rates.

        The rows are in order of priority, so the first n of them are a random sample too. A row's
        chance of being in that is its rate times the priority of the first row left out. The rows
        of small clusters have a higher rate, since the mean over clusters needs them.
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
                boosted = whole._replace(priorities=whole.priorities / boost, tags=None)
                held.append(boosted.take(early).trimmed())
                boosts = np.append(boosts, boost[early])
                if len(boosts) > 2 * room:
                    held[:], boosts = _first(held, boosts, int(room) + 1)
                    last = held[0].priorities[-1]
        (drawn,), boosts = _first(held, boosts, int(room) + 1)
        return drawn, drawn.priorities, drawn.weights * boosts


def _first(blocks: list[Block], boosts: Array, count: int) -> tuple[list[Block], Array]:
    """Return the `count` rows of lowest priority as a list of one block, and their `boosts`.

    A boost is the factor by which a row's chance of being drawn was raised.
    """
    whole = concatenate(blocks)
    order = np.argsort(whole.priorities, kind="stable")[:count]
    return [whole.take(order).trimmed()], boosts[order]
