"""The one-call function that tells whether the clusters of a fitted model still fit new rows."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.drift.measuring import measure_drift
from spark_clustereval.options import (
    DriftArguments,
)
from spark_clustereval.results.drift import Drift
from spark_clustereval.signatures import REQUIRED, public_with

DRIFT_HELP = {
    "baseline": "The rows to measure from, such as those that the model was fitted on, with their "
    "clusters. It need share no row with the input.",
    "baseline_col": "The baseline's column of clusters, if it is not named like cluster_col.",
    "features_col": "The features, named alike in both tables: a column of arrays or ML vectors, "
    "or a list of numeric columns. Without them, only the clusters' shares are compared.",
    "distance": "The distance that the clustering used. Under cosine, rows are scaled to length 1.",
    "unclustered": "What to do with rows that have no cluster. By default, noise is compared as "
    "one more share, and a null, NaN or blank cluster is refused. To treat both kinds alike: "
    "refuse them (error), leave them out (drop), or count them as noise (any other).",
}


@public_with(DriftArguments, {"baseline": REQUIRED}, **DRIFT_HELP)
def drift(df: DataFrame, options: DriftArguments) -> Drift:
    """Tell how the clusters of new rows differ from those of other rows, such as the training set.

    The result has the change in the clusters' shares and, with features, how far their centroids
    moved and how many rows are outliers. Each is corrected for what sampling alone would show. For
    two clusterings of the same rows, use `compare`.

    >>> result = ce.drift(df, baseline=df, features_col="embedding")
    >>> result.scores["population_stability"]
    >>> result.clusters.show(5)
    """
    assert options.baseline is not None, "The call's check requires it."
    return measure_drift(df, options.baseline, options)
