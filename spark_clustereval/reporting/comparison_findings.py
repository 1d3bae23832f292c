"""Plain sentences about what changed between two clusterings."""

from __future__ import annotations

import math
from collections.abc import Iterator

from spark_clustereval.errors import percent
from spark_clustereval.results.scores import Scores


def of_comparison(scores: Scores) -> Iterator[str]:
    n = {name[2:]: f"{value:,.0f}" for name, value in scores.items() if name.startswith("n_")}
    yield (
        f"Of {n['baseline_clusters']} baseline clusters in the rows compared, {n['unchanged']} are "
        f"unchanged, {n['split_only']} only split, {n['merged_only']} only merged, and "
        f"{n['split_and_merged']} both."
    )
    if scores["n_unclustered"]:
        yield (
            f"In the new run, {n['unclustered']} rows have no cluster, which is "
            f"{percent(scores['noise_share'])} of its rows."
        )
    if scores["n_added"]:
        yield (
            f"Of {n['added']} added rows, {n['added_to_old_clusters']} joined clusters that hold "
            f"rows of the baseline, and {n['added_to_new_clusters']} are in wholly new clusters."
        )
    if not math.isnan(scores.get("bcubed_f1_change", math.nan)):
        p, r, f = (scores[f"bcubed_{name}_change"] for name in ("precision", "recall", "f1"))
        among = (
            " among the labelled rows alone"
            if ("unlabelled='drop'" in (scores.note("bcubed_f1_change") or ""))
            else ""
        )
        yield (
            f"BCubed F1 changed by {f:+.3f}{among}: precision by {p:+.3f}, and recall by {r:+.3f}."
        )
        if (interval := scores.interval("bcubed_f1_change")) is not None:
            low, high = interval
            verdict = "is better" if low > 0 else "is worse" if high < 0 else "may be no different"
            yield (
                f"That is an estimate, from {low:+.4f} to {high:+.4f}, so the new clustering "
                f"{verdict}."
            )
