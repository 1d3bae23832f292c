"""How much of a table the scores from features describe."""

from __future__ import annotations

from typing import NamedTuple

from spark_clustereval.errors import percent
from spark_clustereval.scores import Scores


class Coverage(NamedTuple):
    """Holds how many rows, clusters and how much weight the scores from features describe."""

    rows: float
    scored: float
    clusters: float
    weight: float

    @classmethod
    def of(cls, scores: Scores, unclustered: str) -> Coverage:
        # The counts include ids that only the truth has, though those have no features.
        absent = scores.get("n_only_in_truth", 0)
        rows, missing = scores["n_rows"] - absent, scores.get("n_unclustered", 0) - absent
        kept = unclustered in ("singletons", "one_cluster")
        scored = rows - (0 if kept else missing) - scores.get("n_invalid_features", 0)
        made_up = {"singletons": absent, "one_cluster": bool(absent and not missing)}
        clusters = scores["n_clusters"] - made_up.get(unclustered, 0)
        weight = scores["total_weight"] - absent * kept if "total_weight" in scores else scored
        return cls(rows, scored, clusters, weight)

    @property
    def caveat(self) -> str:
        """Return a clause that says how many rows were scored, or "" if all of them were."""
        if self.scored == self.rows:
            return ""
        share = percent(self.scored / self.rows)
        return (
            f", but only {share} of the rows were scored ({self.scored:,.0f} of {self.rows:,.0f})"
        )
