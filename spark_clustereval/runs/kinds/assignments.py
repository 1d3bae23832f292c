"""What a run stores of lasting ids: each record's id, each id's events, and the registry."""

from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.inputs.columns import find, parts_of, quoted
from spark_clustereval.inputs.item_ids import BETWEEN_PARTS, item_id
from spark_clustereval.inputs.keys import text_of
from spark_clustereval.reporting.lasting_ids import of_assignment
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.kinds.kind import Kind


def _add_assignment(contents: RunContents, result: Assignment) -> None:
    options = result.options
    clustering = options.cluster_col
    contents.add_scores(result.scores, clustering)
    ids = result.rows.select(
        item_id(result.rows, options.id_col).column.alias("id"),
        find(result.rows, clustering, "cluster_col").column.alias("cluster"),
        quoted(options.output_col).alias("entity_id"),
    )
    if result.forgotten is not None:
        ids = _without_forgotten_names(ids, result.forgotten)
    contents.add_table("entity_ids", ids, clustering=clustering)
    contents.add_table("id_events", result.events, clustering=clustering)
    contents.add_table("id_registry", result.registry)
    contents.continued_registry = options.parent
    contents.is_registry = True
    contents.printed.append(str(result))
    if contents.wants_report:
        contents.sections.append(of_assignment(result))


def _without_forgotten_names(ids: DataFrame, forgotten: DataFrame) -> DataFrame:
    """Blank each cluster name that is a forgotten id. Matchers name a cluster after a record."""
    parts = parts_of(find(ids, "cluster", "cluster_col"))
    name = F.concat_ws(BETWEEN_PARTS, *(text_of(part.column, part.type) for part in parts))
    marked = ids.join(forgotten.distinct(), name == F.col("record"), "left")
    cluster = F.when(F.col("record").isNull(), F.col("cluster"))
    return marked.select("id", cluster.alias("cluster"), "entity_id")


ASSIGN_IDS = Kind(
    job="assign_ids",
    result_types=(Assignment,),
    add=_add_assignment,
    tables=("entity_ids", "id_events", "id_registry"),
    section=lambda result, _: of_assignment(result),
)
