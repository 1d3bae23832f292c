"""How good is a clustering, and where does it go wrong? Scores for tables of any size, on Spark."""

import importlib
from types import ModuleType

from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import bcubed, evaluate, silhouette
from spark_clustereval.extrinsic.comparison import Comparison, compare
from spark_clustereval.extrinsic.items import per_item, suspect_labels
from spark_clustereval.extrinsic.merging import merge_candidates
from spark_clustereval.extrinsic.overlapping import overlapping_bcubed
from spark_clustereval.extrinsic.sampled_truth import estimate_from_sample
from spark_clustereval.extrinsic.soft import soft_bcubed
from spark_clustereval.extrinsic.tables import contingency, per_class, per_cluster, per_slice
from spark_clustereval.frames.matching import join_truth
from spark_clustereval.intrinsic.profiles import cluster_profiles
from spark_clustereval.intrinsic.samples import cluster_examples, silhouette_samples
from spark_clustereval.reporting.page import Report
from spark_clustereval.reporting.reports import report
from spark_clustereval.scores import Scores
from spark_clustereval.selection import sweep
from spark_clustereval.verdict import Sweep
from spark_clustereval.version import __version__

__all__ = [
    "Comparison",
    "InputError",
    "Report",
    "Scores",
    "Sweep",
    "__version__",
    "bcubed",
    "cluster_examples",
    "cluster_profiles",
    "compare",
    "contingency",
    "estimate_from_sample",
    "evaluate",
    "join_truth",
    "merge_candidates",
    "overlapping_bcubed",
    "per_class",
    "per_cluster",
    "per_item",
    "per_slice",
    "report",
    "silhouette",
    "silhouette_samples",
    "soft_bcubed",
    "suspect_labels",
    "sweep",
]


def __getattr__(name: str) -> ModuleType:
    """`plots` needs Matplotlib and `ml` needs `pyspark.ml`, so each loads on first use."""
    if name in ("plots", "ml"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
