"""The result of comparing new rows with those that a clustering was made for."""

from __future__ import annotations

from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from spark_clustereval.options import DriftRecord
from spark_clustereval.results.scores import Scores


@dataclass(frozen=True, repr=False)
class Drift:
    """Holds how the clusters of new rows differ from those of a baseline. `drift` returns it.

    `clusters` has `cluster`, `baseline_cluster`, `size`, `baseline_size`, `share`,
    `baseline_share`, `population_stability`, `centroid_shift`, `outlier_share`, `change`,
    `evidence` and `rank`. The row in which both clusters are null is the noise.

    `evidence` says by how many standard deviations the cluster's share, centroid or spread differs
    from what chance gives, whichever differs most. Where that rules chance out, `change` names it:
    "grew", "shrank", "new", "emptied", "moved", "spread" or "tightened". Otherwise it is null.

    Attributes:
        scores: The scores of the whole table, and the counts.
        clusters: A row for each cluster of either table, the strongest evidence first.

    Example:
        >>> ce.drift(df, baseline=df).clusters.show(5)
    """

    scores: Scores
    clusters: DataFrame = field(compare=False)
    # What it was made with, for a stored run to record.
    options: DriftRecord = field(compare=False)

    def __repr__(self) -> str:
        return repr(self.scores)

    def _repr_html_(self) -> str:
        return self.scores._repr_html_()
