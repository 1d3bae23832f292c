"""What a task is told to find in the features of each group, and what it finds."""

from __future__ import annotations

from typing import NamedTuple

from spark_clustereval.definitions import Distance
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.silhouette import Neighbours
from spark_clustereval.worker.rows.blocks import Block


class GroupPlan(NamedTuple):
    """Which scores a task computes for each group, and within what limits."""

    distance: Distance
    with_silhouette: bool
    with_davies_bouldin: bool
    # A larger group is sampled, unless its distance has a closed form.
    max_exact_rows: float
    # The most clusters of one group that are held in memory and compared with each other.
    max_clusters: int
    tolerance: float
    max_sample_size: int


class GroupGeometry(NamedTuple):
    """What was measured in the features, with a number for each group in every field.

    `within` and `between` are sums of squares. The silhouettes leave out the noise.
    """

    clusters: Array
    singletons: Array
    largest: Array
    weight: Array
    within: Array
    between: Array
    davies_bouldin: Array
    silhouette: Array
    silhouette_macro: Array
    # All three are 0 where the silhouettes are exact.
    half_width: Array
    macro_half_width: Array
    sampled_rows: Array


class GroupCounts(NamedTuple):
    """The rows of each group: all of them, and those with each fault. Each field is by group."""

    rows: Array
    unclustered: Array
    bad_weight: Array
    zero_weight: Array
    fractional: Array
    invalid_features: Array
    unclustered_weight: Array


class ScoredRows(NamedTuple):
    """A block of rows with what is needed for their silhouettes and their clusters' scores."""

    block: Block
    # For each row: the number of its group, and its cluster's spread and Davies-Bouldin term.
    owners: Array
    spreads: Array
    terms: Array
    # `nearest` holds the clusters' keys.
    neighbours: Neighbours
    exact: bool
