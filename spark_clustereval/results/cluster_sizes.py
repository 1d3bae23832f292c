"""The metrics that need only the sizes of the clusters. Labels and features both yield those."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from spark_clustereval.registry import computes


class ClusterSizes(NamedTuple):
    clusters: float
    # These are weights: of the items that are alone, of the largest cluster, and of all items.
    singletons: float
    largest: float
    weight: float


class HasSizes(Protocol):
    @property
    def sizes(self) -> ClusterSizes: ...


@computes
def largest_cluster_size(state: HasSizes) -> float:
    return state.sizes.largest


@computes
def largest_cluster_share(state: HasSizes) -> float:
    return min(1.0, state.sizes.largest / state.sizes.weight)


@computes
def singleton_share(state: HasSizes) -> float:
    return state.sizes.singletons / state.sizes.weight
