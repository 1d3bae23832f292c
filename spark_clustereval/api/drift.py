"""The one-call function that tells whether the clusters of a fitted model still fit new rows."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.drift.details import table_of_topics
from spark_clustereval.drift.measuring import measure_drift
from spark_clustereval.options import DriftArguments, DriftRecord
from spark_clustereval.reporting.drift_names import descriptions_of, require_describable, with_names
from spark_clustereval.results.drift import Description, Drift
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
    "id_col": "The column of unique ids, or several, which example rows show. With it, the samples "
    "in which new topics are found are the same on any partitioning.",
    "text_col": "The column of text, or of arrays of words, whose words name the clusters and the "
    "new topics. Both tables must have it, and naming takes one more scan.",
    "cols": "The columns of numbers and categories whose traits name the clusters and the new "
    "topics. Both tables must have them, and they share the scan of text_col.",
    "show_cols": "Further columns of both tables that example rows show.",
}


@public_with(DriftArguments, {"baseline": REQUIRED}, **DRIFT_HELP)
def drift(df: DataFrame, options: DriftArguments) -> Drift:
    """Tell how the clusters of new rows differ from those of other rows, such as the training set.

    The result has the change in the clusters' shares and, with features, how far their centroids
    moved and how many rows are outliers. Each is corrected for what sampling alone would show. With
    features it also lists the new topics, which are kinds of row that the baseline lacks. For two
    clusterings of the same rows, use `compare`.

    >>> result = ce.drift(df, baseline=df, features_col="embedding")
    >>> result.scores["population_stability"]
    >>> result.clusters.show(5)
    >>> result.new_topics.show()
    """
    assert options.baseline is not None, "The call's check requires it."
    require_describable(df, options)
    measured = measure_drift(df, options.baseline, options)
    descriptions: dict[str, Description] = {}
    for rows in measured.to_name:
        descriptions |= descriptions_of(rows, options)
    details = measured.details._replace(descriptions=descriptions)
    topics = None
    if options.features_col is not None:
        topics = table_of_topics(df.sparkSession, details, measured.baseline_id_type)
    result = Drift(measured.scores, measured.clusters, DriftRecord.of(options), topics, details)
    return with_names(result, options.names)
