"""The result of giving clusters ids that last."""

from __future__ import annotations

from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from spark_clustereval.options import AssignmentRecord
from spark_clustereval.results.scores import Scores

# Each event, and the score that counts it.
EVENTS = {
    "kept": "n_kept_ids",
    "new": "n_new_ids",
    "split_from": "n_split_ids",
    "revived": "n_revived_ids",
    "merged_into": "n_merged_ids",
    "retired": "n_retired_ids",
}


@dataclass(frozen=True, repr=False)
class Assignment:
    """Holds lasting ids for a clustering, and what became of the earlier ones.

    `assign_ids` returns it. In `events`, an id of this run is "kept", "new", "split_from" the
    `other_id`, or "revived" from an older run. An id that has just ended is "merged_into" the
    `other_id`, or "retired" because none of its records is left.

    Attributes:
        rows: The input's rows, with each one's entity id.
        registry: The table to store, and to give to the next call.
        events: A row for each id of this run or of the last: `entity_id`, `event` and `other_id`.
        scores: `changed_id_share`, `missing_record_share`, `arrival_link_share`,
            `largest_cluster_size`, and the number of ids that had each event.

    Example:
        >>> ce.assign_ids(df, id_col="id").events.show(5)
    """

    rows: DataFrame = field(compare=False)
    registry: DataFrame = field(compare=False)
    events: DataFrame = field(compare=False)
    scores: Scores
    # What it was made with, for a stored run to record.
    options: AssignmentRecord = field(compare=False)
    # The column `record` of the ids that a stored run must not hold, if any were given.
    forgotten: DataFrame | None = field(compare=False, default=None)

    def __repr__(self) -> str:
        return repr(self.scores)

    def _repr_html_(self) -> str:
        return self.scores._repr_html_()
