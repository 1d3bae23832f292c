"""The kinds of run. Each file here says what the runs of one or two jobs store and show."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame

from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.inputs.columns import has_column
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.scores import Scores
from spark_clustereval.results.stability import Stability
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.review.estimates import unanswered
from spark_clustereval.review.labelling import LabellingSample
from spark_clustereval.runs.kinds.assignments import ASSIGN_IDS
from spark_clustereval.runs.kinds.comparisons import COMPARE
from spark_clustereval.runs.kinds.curves import THRESHOLDS
from spark_clustereval.runs.kinds.drift import DRIFT
from spark_clustereval.runs.kinds.evaluations import EVALUATE, Evaluations
from spark_clustereval.runs.kinds.kind import Kind
from spark_clustereval.runs.kinds.reviews import REVIEW, SCORE_PAIRS
from spark_clustereval.runs.kinds.sweeps import STABILITY, SWEEP

KINDS = {
    kind.job: kind
    for kind in (
        EVALUATE,
        COMPARE,
        DRIFT,
        SWEEP,
        STABILITY,
        THRESHOLDS,
        SCORE_PAIRS,
        REVIEW,
        ASSIGN_IDS,
    )
}

# What `write_run` takes. A DataFrame is a sample of pairs that waits for its review.
Result = (
    Evaluation
    | Sequence[Evaluation]
    | Comparison
    | Drift
    | Assignment
    | LabellingSample
    | Sweep
    | ThresholdCurve
    | Stability
    | Scores
    | DataFrame
)


def find_kind(result: object) -> Kind | None:
    """Return the kind that has the result's type, if one has."""
    return next((kind for kind in KINDS.values() if type(result) in kind.result_types), None)


def with_kind(result: Any) -> tuple[Kind, Any]:
    """Return the kind of a result of `write_run`, and the result in the form that `add` takes."""
    if isinstance(result, Evaluation):
        result = Evaluations([result])
    elif isinstance(result, list | tuple) and set(map(type, result)) == {Evaluation}:
        result = Evaluations(result)
    elif hasattr(type(result), "columns") and has_column(result, "n_pairs"):
        result = unanswered(result)
    kind = find_kind(result)
    if kind is None:
        raise InputError(
            "write_run takes an Evaluation, or a list of them, or the result of compare, drift, "
            "sweep, threshold_curve, stability, score_pairs, assign_ids, sample_for_review or "
            f"estimate_from_review; got a {type(result).__name__}. Other scores do not say what "
            "they measured, so give the Evaluation itself."
        )
    return kind, result
