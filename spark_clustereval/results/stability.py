"""The result of comparing several runs of one clustering."""

from __future__ import annotations

from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from spark_clustereval.options import LabelOptions
from spark_clustereval.results.scores import Score, Scores, score_of

# Hennig (2007) calls a cluster dissolved up to this Jaccard similarity.
DISSOLVED = 0.5


@dataclass(frozen=True, repr=False)
class Stability:
    """Holds how well the clusters come back in other runs. `stability` returns it.

    Attributes:
        scores: `adjusted_rand`, the mean over all pairs of runs, and the counts.
        clusters: A row for each cluster of the first run, the least stable first: `cluster`,
            `size`, `jaccard` and `lowest_jaccard`. Those are the mean and the lowest, over the
            other runs, of its Jaccard similarity to the cluster most like it. Up to 0.5 it has
            dissolved, and from 0.75 it is stable.

    Example:
        >>> ce.stability(df, cluster_cols=["seed1", "seed2", "seed3"]).clusters.show(5)
    """

    scores: Scores
    clusters: DataFrame = field(compare=False)
    # What it was made with, for a stored run to record.
    options: LabelOptions = field(compare=False)

    def __repr__(self) -> str:
        return repr(self.scores)

    def _repr_html_(self) -> str:
        return self.scores._repr_html_()


def stability_scores(result: Stability) -> dict[str, Score]:
    """Return the scores of stability, renamed so that none clashes with an evaluation's score."""
    names = {
        "stability_adjusted_rand": "adjusted_rand",
        "n_runs": "n_runs",
        "n_dissolved": "n_dissolved",
    }
    return {name: score_of(result.scores, original_name) for name, original_name in names.items()}
