"""How much of a table the scores from features describe."""

from __future__ import annotations

from typing import NamedTuple

from spark_clustereval.errors import percent
from spark_clustereval.results.scores import Scores


class Coverage(NamedTuple):
    """Holds how many rows, clusters and how much weight the scores from features describe."""

    rows: float
    # The rows that count in the silhouette.
    scored: float
    clusters: float
    weight: float
    # The rows that the clustering gave up on, unless they were pooled into a cluster.
    noise: float
    # The share of the items that is not noise, by weight.
    clustered_share: float

    @classmethod
    def of(cls, scores: Scores, unclustered: str | None) -> Coverage:
        """Work out from the counts in `scores` how much of the table the features' scores cover.

        `unclustered` is the option that said how to count rows without a cluster.
        """
        # The counts include ids that only the truth has, though those have no features.
        absent = scores.get("n_only_in_truth", 0)
        rows = scores["n_rows"] - absent
        without_cluster = scores.get("n_unclustered", 0) - absent
        valid = rows - scores.get("n_invalid_features", 0)
        keeps_noise = unclustered in ("singletons", "one_cluster")
        clusters = scores["n_clusters"]
        if unclustered == "singletons":
            clusters -= absent
        elif unclustered == "one_cluster" and absent and not without_cluster:
            # The pooled cluster holds nothing but absent ids.
            clusters -= 1
        weight = valid if keeps_noise else valid - without_cluster
        if "total_weight" in scores:
            weight = scores["total_weight"] - (absent if keeps_noise else 0)
        noise = 0 if unclustered == "one_cluster" else without_cluster
        share = 1 - noise / rows
        if "scored_noise_share" in scores:
            share = 1 - scores["scored_noise_share"]
        elif "noise_weight" in scores:
            share = weight / (weight + scores["noise_weight"])
        scored = valid - without_cluster if unclustered == "drop" else valid
        return cls(rows, scored, clusters, weight, noise, share)

    @property
    def caveat(self) -> str:
        """Return a clause that says how many rows were scored, or "" if all of them were."""
        if self.scored == self.rows:
            return ""
        share = percent(self.scored / self.rows)
        return (
            f", but only {share} of the rows were scored ({self.scored:,.0f} of {self.rows:,.0f})"
        )
