"""The state that every score with labels is a function of."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from spark_clustereval.inputs.policies import RowCounts
from spark_clustereval.options import LabelOptions
from spark_clustereval.results.cluster_sizes import ClusterSizes


class SizeBin(NamedTuple):
    """All groups of one whole size or, where `size` is None, all groups of fractional size."""

    size: int | None
    groups: int
    mass: float
    mass_log_size: float


Sizes = Sequence[SizeBin]


def group_count(sizes: Sizes) -> int:
    return sum(bin.groups for bin in sizes)


def total_mass(sizes: Sizes) -> float:
    return math.fsum(bin.mass for bin in sizes)


def histogram(sizes: Sizes) -> dict[int, int]:
    """Return the number of groups of each whole size."""
    return {bin.size: bin.groups for bin in sizes if bin.size is not None}


@dataclass(frozen=True)
class Contingency:
    """The table of clusters by classes, reduced to histograms of sizes and a few sums."""

    options: LabelOptions
    counts: RowCounts
    small_class_rows: int
    # Whether any weight is a fraction.
    fractional: bool
    # The sizes of the clusters, of the classes, and of the cells in which they meet.
    clusters: Sizes
    classes: Sizes
    cells: Sizes
    # These include the rows that only the scores with labels leave out.
    sizes: ClusterSizes
    # Over items: precision, recall, purity, top. Over classes: those that end in _macro.
    sums: Mapping[str, float]
    # The rows of the table of cells, and their ids as text if they are very few.
    n_cells: int
    listed: Sequence[Mapping[str, Any]] | None

    @property
    def uncredited(self) -> bool:
        """Whether some rows count on one side only, under "no_credit"."""
        return bool(
            (self.options.unclustered == "no_credit" and self.counts.unclustered)
            or (self.options.unlabelled == "no_credit" and self.counts.unlabelled)
        )

    @property
    def identical(self) -> bool:
        """Whether the clusters and the classes are the same partition."""
        groups = set(map(group_count, (self.clusters, self.classes, self.cells)))
        return len(groups) == 1 and not self.uncredited

    def share(self, name: str, whole: float) -> float:
        """Return one of the sums as a share, which rounding keeps neither above 1 nor from it."""
        return 1.0 if self.identical else min(1.0, self.sums[name] / whole)
