"""The metrics that need only the sizes of the clusters. Labels and features both yield those."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from spark_clustereval.registry import computes


class ClusterSizes(NamedTuple):
    clusters: float
    # These are weights: of the items that are alone, of the largest cluster, and of all clusters.
    singletons: float
    largest: float
    weight: float
    # The weight of the noise under the default policy. It is in no cluster, but among the items.
    noise: float = 0.0


class HasSizes(Protocol):
    @property
    def sizes(self) -> ClusterSizes: ...


@computes
def largest_cluster_size(state: HasSizes) -> float:
    return state.sizes.largest


@computes
def largest_cluster_share(state: HasSizes) -> float:
    return np.minimum(1.0, state.sizes.largest / (state.sizes.weight + state.sizes.noise))


@computes
def singleton_share(state: HasSizes) -> float:
    sizes = state.sizes
    return (sizes.singletons + sizes.noise) / (sizes.weight + sizes.noise)
