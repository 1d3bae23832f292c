"""The one-call function that tells why a matcher's clusters have pairs wrong."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import DataFrame

from spark_clustereval.api.helps import ID_HELP
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.evaluation import EvaluationStates
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.options import ClusterArguments, PairArguments, PairOptions, TruthArguments
from spark_clustereval.pairs.link_errors import count_link_errors
from spark_clustereval.signatures import REQUIRED, public_with


class _LinkErrors(ClusterArguments, TruthArguments, PairArguments):
    pairs: DataFrame
    threshold: float | None = None
    by: str | Sequence[str] | None = None

    not_taken = ("component_col",)


@public_with(
    _LinkErrors,
    {"id_col": REQUIRED, "label_col": REQUIRED},
    id_col=ID_HELP,
    threshold=(
        "The threshold that made the clusters. Without it every pair links, so pairs that have a "
        "score are refused unless score_col is None."
    ),
    by=(
        "Columns of the pairs that divide the counts further, such as Splink's match_key. They are "
        "null for the pairs that have no score."
    ),
)
def link_errors(df: DataFrame, options: _LinkErrors) -> DataFrame:
    """Count the pairs of records that the clusters have wrong, by their cause.

    The columns are `cause`, those of `by`, and `n_pairs`. A pair of one class that is not in one
    cluster was `never_scored`, `scored_too_low`, or `kept_apart` though it reaches the threshold.
    A pair of two classes in one cluster is a `wrong_link` if it reaches the threshold, and was
    otherwise `joined_through_others`. These add up to the errors behind `pairwise_recall` and
    `pairwise_precision`. Give all the scored pairs, also those below your threshold.

    >>> ce.link_errors(df, pairs=pairs, id_col="id", label_col="person", threshold=0.9).show()
    """
    if options.label_col is None:
        raise InputError(f"link_errors needs the true classes, in {option_text('label_col')}.")
    labels = EvaluationStates.without_scores(df, options).labels
    errors = count_link_errors(
        labels, options.pairs, PairOptions.of(options), options.threshold, names_in(options.by)
    )
    return errors.to_df(df.sparkSession)
