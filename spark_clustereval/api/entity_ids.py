"""The one-call function that gives clusters ids which last from run to run."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.api.helps import ID_HELP
from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.entity_ids.lasting_ids import lasting_ids
from spark_clustereval.errors import require_choice
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.options import AssignmentRecord, ClusterArguments, StagingArguments
from spark_clustereval.options.entity_ids import EntityIdArguments, EntityIdOptions
from spark_clustereval.signatures import REQUIRED, public_with
from spark_clustereval.spark.lineage import Lineage


class _AssignIds(ClusterArguments, EntityIdArguments, StagingArguments):
    registry: DataFrame | None = None
    output_col: str = "entity_id"
    forget: DataFrame | None = None


@public_with(
    _AssignIds,
    {"id_col": REQUIRED},
    id_col=ID_HELP,
    registry="The `registry` of the last result, as you stored it. Leave it out the first time.",
    output_col="The name for the new column of entity ids.",
    forget=(
        "A table of record ids that leave the registry now, with all their history. Its columns "
        "are named as in `id_col`, unless it has only one. `df` may not hold these records."
    ),
    existing_id_col=EntityIdArguments.declared["existing_id_col"].help,
    namespace=EntityIdArguments.declared["namespace"].help,
    unclustered=(
        "What to do with rows that have no cluster. By default, a noise row is an entity of its "
        "own, and a null, NaN or blank cluster is refused. To treat both kinds alike: refuse them "
        "(error), make each an entity (singletons), or give them no id (drop)."
    ),
    staging=(
        "A folder, or a schema that exists, in which the steps are written once. The result then "
        "reads two tables there. Without it, the steps are kept on the executors, where the "
        "platform allows that. The result then outlasts the loss of one executor on Spark 4, and "
        "of none on Spark 3.5."
    ),
)
def assign_ids(df: DataFrame, options: _AssignIds) -> Assignment:
    """Give each cluster an id that lasts from run to run, whatever the clusters are called.

    In a split, an id stays with the part that holds its longest-standing record. In a merge, the
    cluster takes the id that it had with exactly these members in the last 30 runs, or else the id
    of its largest part. When a wrong merge is repaired, each part gets its earlier id back.
    Store the result's `registry` in a new place, and give it to the next call.

    >>> first = ce.assign_ids(df, id_col="id")
    >>> ce.assign_ids(df, id_col="id", registry=first.registry).rows.show(5)
    """
    require_choice("unclustered", options.unclustered or "error", ("error", "singletons", "drop"))
    recorded = AssignmentRecord.of(options, EntityIdOptions.of(options))
    recorded = recorded.replace(
        output_col=options.output_col, has_forget=options.forget is not None
    )
    # A wrong id column is refused before anything is staged.
    item_id(df, options.id_col)
    lineage = Lineage(df.sparkSession, options.staging)
    return lineage.surviving_executors(
        lambda: lasting_ids(df, options.registry, options.forget, recorded, lineage)
    )
