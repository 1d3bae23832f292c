"""What each kind of work on the features costs, in seconds of one core.

The figures were measured on the machine of docs/performance.md. They serve to choose between
ways to the same answer, where a factor of two does little harm.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from spark_clustereval.worker.passes.first_pass import FeatureSummary

_A_QUERY = 0.4
_A_TASK = 0.03
_A_ROW = 5e-7
_A_VALUE = 4e-8
_A_PAIR = 3e-9
_A_PAIRS_VALUE = 5e-11
# Sorting and shuffling the rows by cluster, as a multiple of reading them.
_SHUFFLING = 3


def pair_seconds(width: float) -> float:
    """Return the seconds for one distance in a matrix product of rows with `width` values each."""
    return _A_PAIR + _A_PAIRS_VALUE * width


def gathered_pair_seconds(width: float) -> float:
    """Return the seconds for one distance that is computed by itself, not in a matrix product."""
    return 3e-8 + 6e-10 * width


class Shape(NamedTuple):
    """Holds the dimensions of a table. Its properties are costs, in seconds of one core."""

    rows: int
    # The mean number of values that a row stores.
    width: float
    clusters: float
    partitions: int
    has_moments: bool = True

    @classmethod
    def of(cls, summary: FeatureSummary, clusters: float | None = None) -> Shape:
        """Return the dimensions of the table that a first pass summarised.

        If neither `clusters` nor the summary gives the number of clusters, each row counts as one.
        """
        clusters = clusters or summary.clusters or summary.rows
        width = summary.values / summary.rows
        return cls(summary.rows, width, clusters, summary.partitions, summary.moments is not None)

    @property
    def reading(self) -> float:
        """The cost of moving every row to Python."""
        return self.rows * (_A_ROW + _A_VALUE * self.width)

    @property
    def scan(self) -> float:
        """The cost of one pass over all rows."""
        return _A_QUERY + _A_TASK * self.partitions + self.reading

    @property
    def shuffle(self) -> float:
        """The cost of one pass that first sends each row to its cluster's task."""
        return self.scan + _A_QUERY + _SHUFFLING * self.reading

    @property
    def against_rows(self) -> float:
        """The cost of one row's exact silhouette, if no cluster can be ruled out."""
        return (self.rows + self.clusters) * pair_seconds(self.width)

    @property
    def against_centroids(self) -> float:
        """The cost of one row's centroid-based silhouette."""
        return (self.clusters + 40) * pair_seconds(self.width)

    def fewer_tasks(self, work: float) -> int | None:
        """Return how many tasks should share a pass, or None to keep the table's partitions.

        `work` is the pass's computing time in seconds of one core. Many small tasks are wasteful,
        because each unpacks the centroids and returns sums for every cluster.
        """
        tasks = max(4, math.ceil(self.reading + work))
        return tasks if self.partitions > 4 * tasks else None
