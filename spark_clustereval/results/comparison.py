"""The result of comparing two clusterings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from pyspark.sql import DataFrame

from spark_clustereval.results.scores import Scores


class _StableIds(Protocol):
    def id_map(self) -> DataFrame: ...

    def moved_items(self) -> DataFrame: ...


@dataclass(frozen=True, repr=False)
class Comparison:
    """Holds what changed between two clusterings. `compare` returns it.

    Its tables are lazy. In `splits` and `merges`, the rows that moved most items come first.

    `splits` has `baseline_cluster`, `size`, `n_clusters`, `main_cluster` and `moved`, the items
    outside that main cluster. `merges` has `cluster`, `size`, `n_baseline_clusters`,
    `main_baseline_cluster` and `moved`.

    Attributes:
        scores: The split and merge rates, the counts, and with labels the change in each score.
        splits: A row for each baseline cluster whose items are now in several clusters.
        merges: A row for each cluster whose items come from several baseline clusters.

    Example:
        >>> ce.compare(df, baseline_col="last_week").splits.show(5)
    """

    scores: Scores
    splits: DataFrame = field(compare=False)
    merges: DataFrame = field(compare=False)
    _ids: _StableIds = field(compare=False)
    # What it was made with, for a stored run to record.
    options: Mapping[str, Any] = field(compare=False)

    @property
    def id_map(self) -> DataFrame:
        """A row for each cluster of either run: `cluster`, `baseline_cluster`, `status`, `overlap`.

        Two clusters share a row, with the status "kept", if each is the other's largest overlap.
        Any other cluster is "new" or "retired", and has an overlap of 0.

        The last column, `entity_id`, is the id to publish: the baseline's for a kept or a retired
        cluster, and one that was never used for a new cluster. It is a long if the baseline's ids
        are whole numbers, and otherwise text.
        """
        return self._ids.id_map()

    @property
    def moved_items(self) -> DataFrame:
        """The compared rows whose two clusters are not a kept pair, so that their id changes."""
        return self._ids.moved_items()

    def __repr__(self) -> str:
        return repr(self.scores)

    def _repr_html_(self) -> str:
        return self.scores._repr_html_()


def table_sizes(scores: Scores) -> dict[str, int]:
    """Return how many rows `splits` and `merges` have."""
    splits = scores["n_split_only"] + scores["n_split_and_merged"]
    return {"splits": int(splits), "merges": int(scores["n_merged_clusters"])}
