"""The first pass over the features: row counts, cluster moments and the priority sample."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spark_clustereval.worker.geometry import moments
from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.rows.blocks import Block, stored_values
from spark_clustereval.worker.sampling.priority_sample import PrioritySample, keep_lowest

# Past these, per-cluster state is too large to send to every task: rows go to their cluster.
MAX_BROADCAST_CLUSTERS = 2048
MAX_BROADCAST_VALUES = 2**20
_PER_CLUSTER = 33
_MAX_WAITING = 8


class FirstPassPlan(NamedTuple):
    capacity: int
    max_clusters: int = MAX_BROADCAST_CLUSTERS
    cosine: bool = False
    dispersion: bool = False
    # If false, the priority sample is kept only while it is the whole table.
    sampling: bool = True


class FeatureSummary(NamedTuple):
    rows: int
    values: int
    priority_sample: PrioritySample
    # One for each clustering, in the silhouette's space. None where they would be too large.
    moments: list[Moments] | None
    # Under cosine, the moments before normalisation, if dispersion is wanted. Otherwise empty.
    raw_moments: list[Moments]


def summarise_blocks(blocks: Iterable[Block], plan: FirstPassPlan) -> FeatureSummary | None:
    # The summary so far, then those of the blocks that wait. Merging each block at once would
    # copy the whole priority sample every time.
    parts: list[FeatureSummary] = []
    for block in blocks:
        admitted = block.take(parts[0].priority_sample.admits(block)) if parts else block
        fits = not block.sparse and (not parts or parts[0].moments is not None)
        silhouette_space, raw = _moments(block.grouped(), plan) if fits else (None, [])
        values = int(stored_values(block.points).sum())
        priority_sample = PrioritySample(admitted, np.inf, _PER_CLUSTER)
        parts.append(FeatureSummary(block.rows, values, priority_sample, silhouette_space, raw))
        held, *waiting = (part.priority_sample.block.rows for part in parts)
        if not waiting or sum(waiting) > held or len(waiting) == _MAX_WAITING:
            parts = [merge_summaries(parts, plan)]
    return merge_summaries(parts, plan) if parts[1:] else next(iter(parts), None)


def _moments(block: Block, plan: FirstPassPlan) -> tuple[list[Moments], list[Moments]]:
    if not plan.cosine:
        return moments.of_block(block), []
    raw = moments.of_block(block) if plan.dispersion else []
    return moments.of_block(block.on_unit_sphere()), raw


def merge_summaries(parts: Sequence[FeatureSummary], plan: FirstPassPlan) -> FeatureSummary:
    held = [part.moments for part in parts if part.moments is not None]
    merged = [moments.merge(each) for each in zip(*held, strict=True)]
    clusters = sum(len(each.keys) for each in merged)
    values = clusters * parts[0].priority_sample.block.points.shape[1]
    fits = len(held) == len(parts) and clusters <= plan.max_clusters
    fits = fits and values <= MAX_BROADCAST_VALUES
    raw = zip(*(part.raw_moments for part in parts), strict=True) if fits else ()
    priority_sample = keep_lowest(
        [part.priority_sample.block for part in parts],
        min(part.priority_sample.cutoff for part in parts),
        plan.capacity,
        min(_PER_CLUSTER, 3 * MAX_BROADCAST_VALUES // values) if fits else 0,
    )
    if not plan.sampling and not priority_sample.complete:
        priority_sample = PrioritySample(priority_sample.block.take(np.arange(0)).trimmed(), 0.0, 0)
    return FeatureSummary(
        sum(part.rows for part in parts),
        sum(part.values for part in parts),
        priority_sample,
        merged if fits else None,
        [moments.merge(each) for each in raw],
    )
