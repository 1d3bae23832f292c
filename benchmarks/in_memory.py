"""The library's own plan and estimators for the silhouette, with its passes run without Spark."""

from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.shapes import block_of
from spark_clustereval.definitions import SILHOUETTES
from spark_clustereval.features.plan import Question, Route
from spark_clustereval.features.silhouette import against_all_rows, by_references, cluster_sample
from spark_clustereval.features.silhouette.by_cluster import on_the_driver
from spark_clustereval.features.silhouette.mean import last_rounds
from spark_clustereval.features.state import FeatureState
from spark_clustereval.features.table import SAMPLED_ROWS, FirstPass
from spark_clustereval.options import LabelOptions, SilhouetteOptions
from spark_clustereval.worker.arrays import slices
from spark_clustereval.worker.passes.distance_sums import sum_distances
from spark_clustereval.worker.passes.first_pass import FirstPassPlan, summarise_blocks
from spark_clustereval.worker.sampling.intervals import Estimate
from spark_clustereval.worker.sampling.priority_sample import Limits, SampleSize, sample_of


class InMemoryTable:
    """Stands for a `FeatureTable`. Its sample holds at most two thirds of the rows."""

    clustering = LabelOptions()
    options = SilhouetteOptions(method="sampled")

    def __init__(self, points, clusters, seed):
        self._whole = block_of(points, clusters, seed)
        priorities = np.random.default_rng([seed, 1]).random(len(points))
        self._later = self._whole._replace(priorities=priorities)

    def first_pass(self, dispersion, tagged):
        rows = self._whole.rows
        blocks = [self._whole.take(part) for part in slices(rows, 2**14)]
        plan = FirstPassPlan(min(SAMPLED_ROWS, 2 * rows // 3), far_rows=True)
        return FirstPass(summarise_blocks(blocks, plan), [], False)

    def sum_distances(self, plan, summary):
        return sum_distances([self._later], plan)

    def first_rows_of_clusters(self, limits, count):
        below = self._later.take(Limits(0.0, [limits]).admit(self._later))
        return sample_of([below], SampleSize(0, 0, count), 0.0).block


@contextmanager
def as_for_a_large_table(one_pass=True):
    """A small table gets more rows than it needs, because they are cheap. A large one does not."""
    with ExitStack() as patches:
        patches.enter_context(patch.object(against_all_rows, "_CHEAP_EXACT", 0))
        patches.enter_context(patch.object(cluster_sample, "_MIN_PAIRS", 0))
        if not one_pass:
            refusal = by_references.NeedsSecondPass
            patches.enter_context(
                patch.object(by_references, "mean_silhouette", side_effect=refusal)
            )
        yield


class Sampled(NamedTuple):
    mean: Estimate
    macro: Estimate
    size: int
    second_pass: bool


def sampled_silhouette(points, clusters, seed, one_pass=True):
    state = FeatureState(InMemoryTable(points, clusters, seed), Question(SILHOUETTES))
    with as_for_a_large_table(one_pass):
        (last,) = last_rounds(state)
    return Sampled(last.mean.estimate, last.macro, last.size, state.plan.mean is Route.ALL_ROWS)


def sampled_clusters(points, clusters, seed):
    """Return the clusters' silhouettes and half-widths, and whether references gave them."""
    question = Question(allows_tables=True, wants_profiles=True)
    state = FeatureState(InMemoryTable(points, clusters, seed), question)
    with as_for_a_large_table(), patch("spark_clustereval.features.plan.PLOTTED_ROWS", 1):
        rows = sorted(on_the_driver(state), key=lambda row: int(row.key[1:]))
    half_widths = [row.half_width or 0.0 for row in rows]
    return [row.silhouette for row in rows], half_widths, state.plan.clusters is Route.REFERENCES
