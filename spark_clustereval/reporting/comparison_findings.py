"""Plain sentences about what changed between two clusterings."""

from __future__ import annotations

import math
from collections.abc import Iterator

from spark_clustereval.scores import Scores


def of_comparison(scores: Scores) -> Iterator[str]:
    n = {name[2:]: f"{value:,.0f}" for name, value in scores.items() if name.startswith("n_")}
    yield (
        f"Of {n['baseline_clusters']} baseline clusters in the rows compared, {n['unchanged']} are "
        f"unchanged, {n['split_only']} only split, {n['merged_only']} only merged, and "
        f"{n['split_and_merged']} both."
    )
    if not math.isnan(scores.get("bcubed_f1_change", math.nan)):
        p, r, f = (scores[f"bcubed_{name}_change"] for name in ("precision", "recall", "f1"))
        among = " among the labelled rows alone" * (
            "unlabelled='drop'" in (scores.note("bcubed_f1_change") or "")
        )
        yield (
            f"BCubed F1 changed by {f:+.3f}{among}: precision by {p:+.3f}, and recall by {r:+.3f}."
        )
