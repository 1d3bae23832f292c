"""The result of comparing two clusterings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from pyspark.sql import DataFrame

from spark_clustereval.results.scores import Scores


class _Tables(Protocol):
    def shown(self, name: str) -> DataFrame: ...

    def stored(self, name: str) -> DataFrame:
        """Return the table with the group's columns, if there are any, as one `group_id`."""

    def largest(self, name: str, count: int) -> list[Any]:
        """Return the first splits or merges, with `own`, `size`, `moved` and `pieces`."""

    def compared_rows(self) -> Any:
        """Return the rows, their new and their old clusters, and the options."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """Holds what changed between two clusterings. `compare` returns it.

    Its tables are lazy. With `group_col`, each of them has the group's columns too.

    Attributes:
        scores: The split and merge rates, the counts, and with labels the change in each score.

    Example:
        >>> ce.compare(df, baseline_col="last_week").splits.show(5)
    """

    scores: Scores
    _tables: _Tables = field(compare=False)
    # What it was made with, for a stored run to record.
    options: Mapping[str, Any] = field(compare=False)

    @property
    def splits(self) -> DataFrame:
        """A row for each baseline cluster whose items are now in several, the most moved first.

        It has `baseline_cluster`, `size`, `n_clusters`, `main_cluster` and `moved`, the items
        outside that main cluster.
        """
        return self._tables.shown("splits")

    @property
    def merges(self) -> DataFrame:
        """A row for each cluster that holds items of several baseline clusters, the most first.

        It has `cluster`, `size`, `n_baseline_clusters`, `main_baseline_cluster` and `moved`.
        """
        return self._tables.shown("merges")

    @property
    def per_group(self) -> DataFrame:
        """With `group_col`, a row for each group: its compared rows as `n_rows`, and its rates.

        With labels, it also has each metric of the new clustering, and its `<metric>_change`.
        """
        return self._tables.shown("per_group")

    @property
    def id_map(self) -> DataFrame:
        """A row for each cluster of either run: `cluster`, `baseline_cluster`, `status`, `overlap`.

        Two clusters share a row, with the status "kept", if each is the other's largest overlap.
        Any other cluster is "new" or "retired", and has an overlap of 0.

        The last column, `entity_id`, is the id to publish: the baseline's for a kept or a retired
        cluster, and one that was never used for a new cluster. It is a long if the baseline's ids
        are whole numbers, and otherwise text.
        """
        return self._tables.shown("id_map")

    @property
    def moved_items(self) -> DataFrame:
        """The compared rows whose two clusters are not a kept pair, so that their id changes."""
        return self._tables.shown("moved_items")

    def __repr__(self) -> str:
        return repr(self.scores)

    def _repr_html_(self) -> str:
        return self.scores._repr_html_()


def table_sizes(scores: Scores) -> dict[str, int]:
    """Return how many rows `splits` and `merges` have."""
    splits = scores["n_split_only"] + scores["n_split_and_merged"]
    return {"splits": int(splits), "merges": int(scores["n_merged_clusters"])}
