"""The result of comparing two clusterings."""

from __future__ import annotations

from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from spark_clustereval.scores import Scores


@dataclass(frozen=True, repr=False)
class Comparison:
    """What changed between two clusterings: `scores`, and the lazy tables `splits` and `merges`.

    The rows that moved most items come first.

    `splits` has `baseline_cluster`, `size`, `n_clusters`, `main_cluster` and `moved`, the items
    outside that main cluster. `merges` has `cluster`, `size`, `n_baseline_clusters`,
    `main_baseline_cluster` and `moved`.
    """

    scores: Scores
    splits: DataFrame = field(compare=False)
    merges: DataFrame = field(compare=False)

    def __repr__(self) -> str:
        return repr(self.scores)

    def _repr_html_(self) -> str:
        return self.scores._repr_html_()


def table_sizes(scores: Scores) -> dict[str, int]:
    """Return how many rows `splits` and `merges` have."""
    splits = scores["n_split_only"] + scores["n_split_and_merged"]
    return {"splits": int(splits), "merges": int(scores["n_merged_clusters"])}
