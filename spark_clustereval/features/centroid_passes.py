"""The passes in which every task holds the centroids, and the sums that they found."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.geometry.centroids import Centroids
from spark_clustereval.worker.passes.distance_sums import DistanceSums, DistanceSumsPlan
from spark_clustereval.worker.passes.first_pass import FeatureSummary

RunPass = Callable[[DistanceSumsPlan], DistanceSums]


class CentroidPasses:
    """Gathers each kind of sum once, and lets several kinds share a pass.

    `expect` asks the next pass for more, whoever starts it. Its arguments, and those of `run`,
    are fields of `DistanceSumsPlan`.
    """

    def __init__(self, run_pass: RunPass, plan: DistanceSumsPlan) -> None:
        self._run_pass, self.plan = run_pass, plan
        self._expected: dict[str, Any] = {}
        self._found: dict[str, DistanceSums] = {}

    @cached_property
    def centroids(self) -> Centroids:
        return Centroids(self.plan.moments, self.plan.float32)

    def expect(self, **parts: Any) -> None:
        self._expected |= {name: part for name, part in parts.items() if not self._has(name, part)}

    def _has(self, name: str, part: Any) -> bool:
        return part is True and name in self._found

    def run(self, **parts: Any) -> DistanceSums:
        parts = self._expected | parts
        sums = self._run_pass(self.plan._replace(**parts))
        self._expected = {}
        self._found |= dict.fromkeys(parts, sums._replace(distances=np.empty(0)))
        return sums

    def _sums(self, name: str) -> DistanceSums:
        if name in self._expected or name not in self._found:
            self.run(**{name: self._expected.get(name, True)})
        return self._found[name]

    @property
    def spreads(self) -> Array:
        return self._sums("spreads").spreads

    @property
    def every_row(self) -> DistanceSums:
        return self._sums("every_row")

    @property
    def drawn(self) -> Array:
        """The sums over the rows drawn at the `rates` that were last expected."""
        return self._sums("rates").drawn

    def cluster_means(self, sums: Array, index: int) -> Array:
        """Turn sums into a mean for each cluster of one clustering."""
        return sums[..., self.centroids.ranges[index]] / self.plan.moments[index].weights


def float32_suffices(summary: FeatureSummary, tolerance: float) -> bool:
    """Return whether a sample may be scored in float32, which halves a wide matrix product.

    That rounds a silhouette by about a millionth, unless squares overflow or underflow.
    """
    block = summary.priority_sample.block
    if block.points.dtype != np.float32 or block.points.shape[1] < 64 or tolerance < 1e-4:
        return False
    return not summary.priority_sample.complete and all(
        max(each.squares.max(), each.centroids.max() ** 2, each.centroids.min() ** 2) < 1e25
        and each.variances.min(initial=1, where=each.squares > 0) > 1e-20
        and each.squares.any()
        for each in summary.moments or ()
    )
