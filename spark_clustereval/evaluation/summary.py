"""The table `cluster_summary`, which has a row for each cluster with its name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import computes
from spark_clustereval.descriptions.given_names import require_named_cluster
from spark_clustereval.evaluation.requirements import require_breakdown
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.labels.highlights import cluster_rows, largest_clusters
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.reporting.cards import MAX_LISTED

if TYPE_CHECKING:
    from spark_clustereval.evaluation.states import EvaluationStates


@computes
def cluster_summary(states: EvaluationStates, options: BreakdownOptions) -> DataFrame:
    """Return each cluster's name, size and share, and whatever else its columns allow.

    Only the names and descriptions pass through the driver, for up to `MAX_LISTED` clusters.
    """
    has_features = states.features is not None
    if has_features:
        require_breakdown("cluster_profiles", states.options)
    states.check_description(options)
    states.prepare(["cluster_summary"], report=False)
    if states.features is not None:
        states.features.require_tables_in_reach("cluster_summary")
    labels = states.labels
    table = labels.breakdown("per_cluster", options).where("cluster IS NOT NULL")
    id_text = text_of(F.col("cluster"), table.schema["cluster"].dataType)
    table = table.withColumn("id", id_text).join(F.broadcast(_texts(states, options)), "id", "left")
    share = F.col("size") / F.lit(float(labels.contingency.totals.clustered))
    name = F.coalesce("name", "id").alias("name")
    columns: list[Column | str] = ["cluster", name, "size", share.alias("share")]
    undescribed = F.lit(f"not described: only the {MAX_LISTED:,} largest clusters are")
    if options.text_col is not None:
        columns.append(F.coalesce("words", undescribed).alias("words"))
    if states.describer(options).has_traits:
        columns.append(F.coalesce("traits", undescribed).alias("traits"))
    if has_features:
        profiles = states.stored_table("cluster_profiles", options)
        profiles = profiles.select("cluster", "silhouette", "nearest_cluster")
        table = table.join(profiles, "cluster", "left")
        columns += ["silhouette", "nearest_cluster"]
    if labels.options.label_col is not None:
        columns += ["main_class", "main_class_share"]
    return table.select(*columns)


def _texts(states: EvaluationStates, options: BreakdownOptions) -> DataFrame:
    """Return the `name`, `words` and `traits` of the described or named clusters, by `id`."""
    labels = states.reported_labels
    given = states.given_names(options)
    require_named_cluster(labels.cells.frame, given)
    chosen = None
    if labels.contingency.totals.real_clusters > MAX_LISTED:
        chosen = largest_clusters(labels, MAX_LISTED)
    described = states.describer(options).descriptions(cluster_rows(labels, chosen), given)
    rows = [(id_, name, None, None) for id_, name in given.items() if id_ not in described]
    texts = [(id_, each.name or None, each.words, each.traits) for id_, each in described.items()]
    schema = "id string, name string, words string, traits string"
    return driver_table(states.df.sparkSession, [*rows, *texts], schema)
