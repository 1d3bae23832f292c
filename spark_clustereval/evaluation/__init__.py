"""One evaluation: its input and options, and the states that all its answers are read from."""

from spark_clustereval.evaluation.public_class import Evaluation
from spark_clustereval.evaluation.shared_passes import share_passes
from spark_clustereval.evaluation.states import EvaluationStates

__all__ = ["Evaluation", "EvaluationStates", "share_passes"]
