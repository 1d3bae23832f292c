"""The metrics that need only the sizes of the clusters, whether labels or features gave them.

Each formula takes the numbers of one table, or arrays with a number for each group.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from spark_clustereval.definitions import Metric, computes


class ClusterSizes(NamedTuple):
    """Holds the number of clusters, and the weights that the metrics of size are computed from."""

    clusters: float
    # These are weights: of the items that are alone, of the largest cluster, and of all clusters.
    singletons: float
    largest: float
    weight: float
    # The weight of the noise under the default policy. It is in no cluster, but among the items.
    noise: float = 0.0


class HasSizes(Protocol):
    """Any state, of labels or of features, that knows the sizes of its clusters."""

    @property
    def sizes(self) -> ClusterSizes: ...


def obstacles(metric: Metric, sizes: ClusterSizes, fractional: Any) -> dict[str, Any]:
    """Return each cause that could leave a metric from features undefined, and whether it holds.

    The main cause comes first. `fractional` tells whether any weight is not a whole number.
    """
    causes = {}
    if metric.whole_weights:
        causes["fractional"] = fractional
    if metric.several_clusters:
        causes["one_cluster"] = sizes.clusters < 2
        causes["only_singletons"] = sizes.singletons >= sizes.weight
    return causes


def clustered_share(weight: Any, noise: Any) -> Any:
    """Return the clustered items' share of all weight, from their `weight` and that of `noise`.

    Noise scores 0, so this turns a mean over the clustered rows into the mean over all rows.
    """
    return weight / (weight + noise)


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
