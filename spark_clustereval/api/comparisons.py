"""The one-call function that compares two clusterings of the same rows."""

from __future__ import annotations

from pyspark.sql import DataFrame

from spark_clustereval.evaluation import EvaluationStates
from spark_clustereval.options import (
    ComparisonArguments,
    ComparisonOptions,
    DesignArguments,
    EvaluationArguments,
    LabelArguments,
)
from spark_clustereval.options.comparisons import SLICE_HELP
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.signatures import public_with


class _Compare(LabelArguments, DesignArguments, ComparisonArguments): ...


@public_with(_Compare, slice_col=SLICE_HELP)
def compare(df: DataFrame, options: _Compare) -> Comparison:
    """Tell what changed between an earlier clustering and a new one.

    The result has the split rate, the merge rate and the Jaccard distance, and tables of the splits
    and the merges. With `label_col`, it also has each score's change, as `<metric>_change`, and
    a `verdict`, which is "tied" if BCubed F1 changed by at most `bcubed_f1_change_margin`. If
    only sampled classes are labelled, give `design`, and each change has a paired 95% interval.
    With `group_col`, so has each `<metric>_group_mean_change`, and `per_group` tells which groups
    got better and which worse. With `slice_col`, `per_slice` has the rates and the changes in
    BCubed for each value of that column, such as each country, and gates cover those too.

    Give `baseline_col` if both runs are in `df`, where a null says that a run lacks the row. Give
    `baseline` and `id_col` if the earlier run has a table of its own. A row that only one run holds
    counts as added or removed. A noise row is a cluster of its own, so a row that became noise has
    been split off.

    >>> change = ce.compare(df, baseline_col="yesterday")
    >>> change.scores["split_rate"]
    >>> change.merges.show(5)
    """
    earlier = ComparisonOptions.of(options)
    return EvaluationStates(df, EvaluationArguments.of(options)).compare(earlier)
