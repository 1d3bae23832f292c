"""Every metric, breakdown and distance. The API, the jobs, the tables and the report look here.

An entry says what a thing is. The function that computes it stands in the file of its topic, has
the entry's name, and is tied to the entry by `@computes`.
"""

from spark_clustereval.definitions.breakdowns import (
    BREAKDOWNS,
    STORED_BREAKDOWNS,
    WITHOUT_GROUPS,
    Breakdown,
)
from spark_clustereval.definitions.distances import DISTANCES, Distance
from spark_clustereval.definitions.functions import FUNCTIONS, computes
from spark_clustereval.definitions.metric_families import (
    BCUBED,
    CURVE_RESULTS,
    DISCOUNTED_BY_NOISE,
    F1_MARGIN,
    FLATTERED_BY_NOISE,
    GROUP_MEAN,
    HEADLINES,
    NOT_BY_GROUP,
    OF_CENTROIDS,
    OF_DOING_NOTHING,
    OF_INFORMATION,
    ONLY_BY_GROUP,
    ONLY_POOLED,
    SILHOUETTES,
    SWEEP_RESULTS,
    base_metric,
    describe,
    is_count,
)
from spark_clustereval.definitions.metrics import METRICS, Metric, Needs

__all__ = [
    "BCUBED",
    "BREAKDOWNS",
    "CURVE_RESULTS",
    "DISCOUNTED_BY_NOISE",
    "DISTANCES",
    "F1_MARGIN",
    "FLATTERED_BY_NOISE",
    "FUNCTIONS",
    "GROUP_MEAN",
    "HEADLINES",
    "METRICS",
    "NOT_BY_GROUP",
    "OF_CENTROIDS",
    "OF_DOING_NOTHING",
    "OF_INFORMATION",
    "ONLY_BY_GROUP",
    "ONLY_POOLED",
    "SILHOUETTES",
    "STORED_BREAKDOWNS",
    "SWEEP_RESULTS",
    "WITHOUT_GROUPS",
    "Breakdown",
    "Distance",
    "Metric",
    "Needs",
    "base_metric",
    "computes",
    "describe",
    "is_count",
]
