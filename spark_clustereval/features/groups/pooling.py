"""SQL that adds up, over all groups, the columns that `GroupScorer` gives each of them."""

from __future__ import annotations

from collections.abc import Sequence

from spark_clustereval.definitions import SILHOUETTES
from spark_clustereval.worker.groups.geometry import GroupCounts
from spark_clustereval.worker.groups.scoring import SILHOUETTE_FIELDS

_ADDED = ("clusters", "singletons", "weight", "within", "between", "sampled_rows")


def totals_over_groups(metrics: Sequence[str]) -> dict[str, str]:
    found = {name: f"sum(own_{name})" for name in (*GroupCounts._fields, *_ADDED)} | {
        "largest": "max(own_largest)",
        "most_clusters": "max(own_clusters)",
        "sampled_groups": "count_if(own_sampled_rows > 0)",
        "signs": "bit_or(signs)",
        "widths": "collect_set(width)",
    }
    for name in set(metrics) & set(SILHOUETTES):
        half, size = (f"own_{field}" for field in SILHOUETTE_FIELDS[name])
        # The groups are sampled independently, so their half widths add up as squares.
        terms = f"own_{name} * {size}", f"pow({half} * {size}, 2)"
        sums = (f"sum(IF({name} IS NULL, 0, {term}))" for term in terms)
        # A group of one cluster, or of only singletons, has no value, and counts as 0.
        found[f"pooled {name}"] = f"array({', '.join(sums)}, sum({size}))"
        found[f"groups of {name}"] = "count_if(counts_in_means = 1)"
        found[f"squares of {name}"] = (
            f"sum(IF({name} IS NULL, 0, pow({half} * clustered_share, 2)))"
        )
    return found
