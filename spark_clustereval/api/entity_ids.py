"""The one-call function that gives clusters ids which last from run to run."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.api.helps import ID_HELP
from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.entity_ids.lasting_ids import lasting_ids
from spark_clustereval.errors import require_choice
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.options import (
    AssignmentRecord,
    ClusterArguments,
    LabelOptions,
    StagingArguments,
)
from spark_clustereval.signatures import REQUIRED, public_with
from spark_clustereval.spark.lineage import Lineage


class _AssignIds(ClusterArguments, StagingArguments):
    registry: DataFrame | None = None
    output_col: str = "entity_id"


@public_with(
    _AssignIds,
    {"id_col": REQUIRED},
    id_col=ID_HELP,
    registry="The `registry` of the last result, as you stored it. Leave it out the first time.",
    output_col="The name for the new column of entity ids.",
    unclustered=(
        "What to do with rows that have no cluster. By default, a noise row is an entity of its "
        "own, and a null, NaN or blank cluster is refused. To treat both kinds alike: refuse them "
        "(error), make each an entity (singletons), or give them no id (drop)."
    ),
    staging=(
        "A folder, or a schema that exists, in which the steps are written once. The result then "
        "reads two tables there. Without it, the steps are kept on the executors, where the "
        "platform allows that."
    ),
)
def assign_ids(df: DataFrame, options: _AssignIds) -> Assignment:
    """Give each cluster an id that lasts from run to run, whatever the clusters are called.

    A cluster that has exactly the members of one in the last 30 runs gets that id back, so one bad
    run leaves no trace. Otherwise an id follows its largest overlap, and the older id wins a tie.
    Store the result's `registry` in a new place, and give it to the next call.

    >>> first = ce.assign_ids(df, id_col="id")
    >>> ce.assign_ids(df, id_col="id", registry=first.registry).rows.show(5)
    """
    require_choice("unclustered", options.unclustered or "error", ("error", "singletons", "drop"))
    rows = LabelOptions.of(options)
    recorded = AssignmentRecord.of(options).replace(output_col=options.output_col)
    # A wrong id column is refused before anything is staged.
    item_id(df, rows.id_col)
    lineage = Lineage(df.sparkSession, options.staging)
    return lineage.surviving_executors(
        lambda: lasting_ids(df, options.registry, rows, recorded, lineage)
    )
