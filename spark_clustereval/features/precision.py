"""Where float32 is precise enough."""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.geometry.moments import Moments
from spark_clustereval.worker.passes.first_pass import FeatureSummary


def float32_suffices(summary: FeatureSummary, tolerance: float) -> bool:
    """Return whether a sample may be scored in float32, which halves a wide matrix product.

    That rounds a silhouette by about a millionth, unless squares overflow or underflow.
    """
    block = summary.priority_sample.block
    if block.points.dtype != np.float32 or block.points.shape[1] < 64 or tolerance < 1e-4:
        return False
    if summary.priority_sample.complete:
        return False
    return all(_squares_fit_float32(moments) for moments in summary.moments or ())


def _squares_fit_float32(moments: Moments) -> bool:
    """Tell whether any cluster's rows differ, and squared distances lie well within float32."""
    centroids = moments.centroids
    largest = max(moments.squares.max(), centroids.max() ** 2, centroids.min() ** 2)
    smallest = moments.variances.min(initial=1, where=moments.squares > 0)
    return bool(largest < 1e25 and smallest > 1e-20 and moments.squares.any())
