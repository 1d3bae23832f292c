"""How good is a clustering, and where does it go wrong? Scores for tables of any size, on Spark."""

from __future__ import annotations

import importlib
from types import ModuleType

from spark_clustereval.api.descriptions import describe_clusters
from spark_clustereval.api.feature_tables import (
    cluster_examples,
    cluster_profiles,
    silhouette_samples,
)
from spark_clustereval.api.label_tables import (
    contingency,
    merge_candidates,
    per_class,
    per_cluster,
    per_item,
    per_slice,
    suspect_labels,
)
from spark_clustereval.api.pairs import clusters_from_pairs, threshold_curve, weak_links
from spark_clustereval.api.reports import report
from spark_clustereval.api.review import (
    estimate_from_review,
    sample_for_labelling,
    sample_for_review,
)
from spark_clustereval.api.scores import bcubed, evaluate, silhouette
from spark_clustereval.api.truth import join_truth
from spark_clustereval.api.variants import (
    compare,
    estimate_from_sample,
    overlapping_bcubed,
    soft_bcubed,
)
from spark_clustereval.app.stored_runs import read_runs
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.reporting.page import Report
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.stability import Stability
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.scores import Scores
from spark_clustereval.selection.stability import stability
from spark_clustereval.selection.sweep import sweep
from spark_clustereval.version import __version__

__all__ = [
    "Comparison",
    "Evaluation",
    "InputError",
    "Report",
    "Scores",
    "Stability",
    "Sweep",
    "ThresholdCurve",
    "__version__",
    "bcubed",
    "cluster_examples",
    "cluster_profiles",
    "clusters_from_pairs",
    "compare",
    "contingency",
    "describe_clusters",
    "estimate_from_review",
    "estimate_from_sample",
    "evaluate",
    "join_truth",
    "merge_candidates",
    "overlapping_bcubed",
    "per_class",
    "per_cluster",
    "per_item",
    "per_slice",
    "read_runs",
    "report",
    "sample_for_labelling",
    "sample_for_review",
    "silhouette",
    "silhouette_samples",
    "soft_bcubed",
    "stability",
    "suspect_labels",
    "sweep",
    "threshold_curve",
    "weak_links",
]


def __getattr__(name: str) -> ModuleType:
    """`plots` needs Matplotlib and `ml` needs `pyspark.ml`, so each loads on first use."""
    if name in ("plots", "ml"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
