"""SQL that adds up, over all groups, the columns that `GroupScorer` gives each group."""

from __future__ import annotations

from collections.abc import Sequence

from spark_clustereval.definitions import SILHOUETTES
from spark_clustereval.worker.groups.geometry import GroupCounts
from spark_clustereval.worker.groups.score_columns import SILHOUETTE_FIELDS

_ADDED = ("clusters", "singletons", "weight", "within", "between", "sampled_rows")


def totals_over_groups(metrics: Sequence[str]) -> dict[str, str]:
    """Return the SQL aggregates, by name, from which the scores over all groups are computed.

    They read a table with a row for each group and the columns of `GroupScorer.names`. There, a
    group's counts and measurements have the prefix `own_`, and its finished scores have none.
    """
    totals = {name: f"sum(own_{name})" for name in (*GroupCounts._fields, *_ADDED)} | {
        "largest": "max(own_largest)",
        "most_clusters": "max(own_clusters)",
        "sampled_groups": "count_if(own_sampled_rows > 0)",
        "signs": "bit_or(signs)",
        "widths": "collect_set(width)",
    }
    for name in set(metrics) & set(SILHOUETTES):
        half_width_field, size_field = SILHOUETTE_FIELDS[name]
        half_width = f"own_{half_width_field}"
        size = f"own_{size_field}"
        total = f"sum(IF({name} IS NULL, 0, own_{name} * {size}))"
        # The groups are sampled independently, so their half widths add up as squares.
        squares = f"sum(IF({name} IS NULL, 0, pow({half_width} * {size}, 2)))"
        # A group of one cluster, or of only singletons, has no value, and counts as 0.
        totals[f"pooled {name}"] = f"array({total}, {squares}, sum({size}))"
        totals[f"groups of {name}"] = "count_if(counts_in_means = 1)"
        totals[f"squares of {name}"] = (
            f"sum(IF({name} IS NULL, 0, pow({half_width} * clustered_share, 2)))"
        )
    return totals
