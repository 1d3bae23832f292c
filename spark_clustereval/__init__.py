"""How good is a clustering, and where does it go wrong? Scores for tables of any size, on Spark."""

from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import bcubed, evaluate, silhouette
from spark_clustereval.extrinsic.tables import contingency
from spark_clustereval.scores import Scores
from spark_clustereval.version import __version__

__all__ = [
    "InputError",
    "Scores",
    "__version__",
    "bcubed",
    "contingency",
    "evaluate",
    "silhouette",
]
