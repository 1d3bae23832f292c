"""Where float32 is precise enough."""

from __future__ import annotations

import numpy as np

from spark_clustereval.worker.passes.first_pass import FeatureSummary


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
