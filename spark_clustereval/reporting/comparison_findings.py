"""Plain sentences about what changed between two clusterings."""

from __future__ import annotations

from collections.abc import Iterator

from spark_clustereval.scores import Scores


def of_comparison(scores: Scores) -> Iterator[str]:
    n = {name[2:]: f"{value:,.0f}" for name, value in scores.items() if name.startswith("n_")}
    yield (
        f"Of {n['baseline_clusters']} baseline clusters, {n['unchanged']} are unchanged, "
        f"{n['split_only']} only split, {n['merged_only']} only merged, and "
        f"{n['split_and_merged']} both."
    )
    if scores["n_added"] or scores["n_removed"]:
        yield f"Items added: {n['added']}. Removed: {n['removed']}. The scores leave both out."
    if "bcubed_f1_change" in scores:
        p, r, f = (scores[f"bcubed_{name}_change"] for name in ("precision", "recall", "f1"))
        yield f"BCubed F1 changed by {f:+.3f}: precision by {p:+.3f}, and recall by {r:+.3f}."
