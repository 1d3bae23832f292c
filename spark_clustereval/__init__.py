"""How good is a clustering, and where does it go wrong? Scores for tables of any size, on Spark."""

from __future__ import annotations

import importlib
from types import ModuleType

from spark_clustereval.api.breakdowns import (
    cluster_examples,
    cluster_profiles,
    cluster_summary,
    contingency,
    describe_clusters,
    merge_candidates,
    misplaced_rows,
    per_class,
    per_cluster,
    per_group,
    per_item,
    per_slice,
    silhouette_samples,
    similar_clusters,
    split_candidates,
    suspect_labels,
)
from spark_clustereval.api.comparisons import compare
from spark_clustereval.api.curves import threshold_curve

# Python binds the package `drift/` to this name only when it first loads it. `api.drift` does that,
# so from here on the name is the function.
from spark_clustereval.api.drift import drift
from spark_clustereval.api.entity_ids import assign_ids
from spark_clustereval.api.judged_pairs import score_pairs, wrong_pairs
from spark_clustereval.api.link_errors import link_errors
from spark_clustereval.api.pairs import clusters_from_pairs, suspect_clusters, weak_links
from spark_clustereval.api.reports import report
from spark_clustereval.api.reviews import (
    estimate_from_review,
    sample_for_labelling,
    sample_for_review,
)
from spark_clustereval.api.runs import read_registry, read_runs, repair_runs, write_run
from spark_clustereval.api.scores import (
    bcubed,
    estimate_from_sample,
    evaluate,
    overlapping_bcubed,
    silhouette,
    soft_bcubed,
)
from spark_clustereval.api.sheets import (
    read_labelling_sheet,
    read_review_sheet,
    write_labelling_sheet,
    write_review_sheet,
)
from spark_clustereval.api.truth import join_truth
from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.reporting.page import Report
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.scores import Scores
from spark_clustereval.results.stability import Stability
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.results.verdicts import GatesFailed, Run, Verdict
from spark_clustereval.selection.stability import stability
from spark_clustereval.selection.sweep import sweep
from spark_clustereval.version import __version__

__all__ = [
    "Assignment",
    "Comparison",
    "Drift",
    "Evaluation",
    "GatesFailed",
    "InputError",
    "Report",
    "Run",
    "Scores",
    "Stability",
    "Sweep",
    "ThresholdCurve",
    "Verdict",
    "__version__",
    "assign_ids",
    "bcubed",
    "cluster_examples",
    "cluster_profiles",
    "cluster_summary",
    "clusters_from_pairs",
    "compare",
    "contingency",
    "describe_clusters",
    "drift",
    "estimate_from_review",
    "estimate_from_sample",
    "evaluate",
    "join_truth",
    "link_errors",
    "merge_candidates",
    "misplaced_rows",
    "overlapping_bcubed",
    "per_class",
    "per_cluster",
    "per_group",
    "per_item",
    "per_slice",
    "read_labelling_sheet",
    "read_registry",
    "read_review_sheet",
    "read_runs",
    "repair_runs",
    "report",
    "sample_for_labelling",
    "sample_for_review",
    "score_pairs",
    "silhouette",
    "silhouette_samples",
    "similar_clusters",
    "soft_bcubed",
    "split_candidates",
    "stability",
    "suspect_clusters",
    "suspect_labels",
    "sweep",
    "threshold_curve",
    "weak_links",
    "write_labelling_sheet",
    "write_review_sheet",
    "write_run",
    "wrong_pairs",
]


def __getattr__(name: str) -> ModuleType:
    """Load `plots` or `ml` on first use, because they need Matplotlib and `pyspark.ml`."""
    if name in ("plots", "ml"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
