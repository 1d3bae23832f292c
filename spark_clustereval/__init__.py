"""How good is a clustering, and where does it go wrong? Scores for tables of any size, on Spark."""

from __future__ import annotations

import importlib
from types import ModuleType

from spark_clustereval.api.drift import drift
from spark_clustereval.api.evaluations import (
    bcubed,
    cluster_examples,
    cluster_profiles,
    compare,
    contingency,
    describe_clusters,
    estimate_from_sample,
    evaluate,
    join_truth,
    merge_candidates,
    misplaced_rows,
    overlapping_bcubed,
    per_class,
    per_cluster,
    per_group,
    per_item,
    per_slice,
    report,
    silhouette,
    silhouette_samples,
    similar_clusters,
    soft_bcubed,
    split_candidates,
    suspect_labels,
)
from spark_clustereval.api.pairs import (
    assign_ids,
    clusters_from_pairs,
    score_pairs,
    suspect_clusters,
    threshold_curve,
    weak_links,
    wrong_pairs,
)
from spark_clustereval.api.reviews import (
    estimate_from_review,
    sample_for_labelling,
    sample_for_review,
)
from spark_clustereval.api.runs import read_registry, read_runs, repair_runs, write_run
from spark_clustereval.api.sheets import (
    read_labelling_sheet,
    read_review_sheet,
    write_labelling_sheet,
    write_review_sheet,
)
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
    "clusters_from_pairs",
    "compare",
    "contingency",
    "describe_clusters",
    "drift",
    "estimate_from_review",
    "estimate_from_sample",
    "evaluate",
    "join_truth",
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
    """`plots` needs Matplotlib and `ml` needs `pyspark.ml`, so each loads on first use."""
    if name in ("plots", "ml"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
